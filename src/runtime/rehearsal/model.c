/*
 * It follows executor/running.c. Phases run one after another, each as long as its slowest rank. A
 * rank's packets travel beside its kernels. Its copies are taken to share the kernels' stream,
 * though those of a halo have their own.
 */
#include "runtime/rehearsal/model.h"

#include <math.h>

#include "runtime/plan/interior.h"

/* What one rank does in a phase. */
struct load {
    double stream;         /* all its copies */
    double ends;           /* those of the first packet out and the last one in */
    double sent, received; /* bytes, through its node's link */
    bool waits;            /* for packets */
};

static double kernel_time(const struct model *model, const struct launch *launch, double blocks)
{
    double threads = blocks * (double)launch_block_threads(launch);
    return blocks > 0
               ? model->launch + model->alone * fmax(threads, model->fill) / launch_threads(launch)
               : 0;
}

double model_whole(const struct model *model, const struct launch *launch)
{
    struct box all = {.count = {launch->grid[0], launch->grid[1], launch->grid[2]}};
    return kernel_time(model, launch, box_blocks(&all)) - model->launch;
}

static double staging_time(const struct model *model, const struct packet *packet)
{
    return (double)packet->count * model->copy + (double)packet->bytes / model->host;
}

static struct load load_of(const struct model *model, const struct route *route)
{
    struct load load = {.waits = route->receives.count != 0};
    VEC_EACH (fragment, route->pulled)
        load.stream += model->copy + (double)region_bytes(fragment->region) / model->in_node;
    VEC_EACH (packet, route->sends) {
        load.stream += staging_time(model, packet);
        load.sent += (double)packet->bytes;
    }
    VEC_EACH (packet, route->receives) {
        load.stream += staging_time(model, packet);
        load.received += (double)packet->bytes;
    }
    if (route->sends.count)
        load.ends += staging_time(model, route->sends.at);
    if (route->receives.count)
        load.ends += staging_time(model, &VEC_LAST(route->receives));
    return load;
}

static double wire_time(const struct model *model, const struct load *loads, unsigned rank)
{
    double sent = 0, received = 0;
    unsigned first = rank - rank % model->fake->per_node;
    for (unsigned i = first; i < first + model->fake->per_node && i < model->fake->ranks.count;
         i++) {
        sent += loads[i].sent;
        received += loads[i].received;
    }
    return model->latency + fmax(sent, received) / model->network;
}

/* The kernels that run while a rank's packets travel, and those that run after them. */
struct kernel_times {
    double early, late;
};

static struct kernel_times kernel_times_of(const struct model *model, const struct command *step,
                                           unsigned rank, bool waits)
{
    const struct box *boxes = step->parts[PART_BOXES].data;
    const struct box *interiors = step->parts[PART_INTERIORS].data;
    if (rank >= step->parts[PART_BOXES].size / sizeof *boxes)
        return (struct kernel_times){0};
    const struct launch *launch = &step->head.launch;
    if (!waits || !step->parts[PART_INTERIORS].size || !box_blocks(&interiors[rank]))
        return (struct kernel_times){0, kernel_time(model, launch, box_blocks(&boxes[rank]))};
    struct box margins[2];
    interior_margins(&boxes[rank], &interiors[rank], margins);
    return (struct kernel_times){kernel_time(model, launch, box_blocks(&interiors[rank])),
                                 kernel_time(model, launch, box_blocks(&margins[0])) +
                                     kernel_time(model, launch, box_blocks(&margins[1]))};
}

static double phase_time(const struct model *model, const struct command *step, unsigned phase,
                         bool is_last)
{
    struct load loads[RANKS_MAX] = {0};
    struct route route = {0};
    for (unsigned rank = 0; rank < model->fake->ranks.count; rank++) {
        rehearsal_route(model->fake, &route, step, rank, phase);
        loads[rank] = load_of(model, &route);
    }
    route_clear(&route);
    double slowest = 0;
    for (unsigned rank = 0; rank < model->fake->ranks.count; rank++) {
        const struct load *load = &loads[rank];
        struct kernel_times kernels =
            is_last ? kernel_times_of(model, step, rank, load->waits) : (struct kernel_times){0};
        double packets = load->ends > 0 ? load->ends + wire_time(model, loads, rank) : 0;
        slowest = fmax(slowest, fmax(load->stream + kernels.early, packets) + kernels.late);
    }
    return slowest;
}

double model_step(const struct model *model, const struct command *step)
{
    const struct transfer *transfers = step->parts[PART_TRANSFERS].data;
    size_t count = step->parts[PART_TRANSFERS].size / sizeof *transfers;
    unsigned last = count ? transfers[count - 1].phase : 0;
    double seconds = model->crowding;
    for (unsigned phase = 0; phase <= last; phase++)
        seconds += phase_time(model, step, phase, phase == last);
    return seconds;
}
