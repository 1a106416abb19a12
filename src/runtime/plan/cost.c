#include "runtime/plan/cost.h"

#include <math.h>

/* Between a GPU and its host, as over PCIe. */
static const struct link_speed HOST_LINK = {20e-6, 20e9};

/* Each piece is a copy of its own, and cuts up the layout for the operations that follow. */
enum { FEW_USES = 32 };
static const double FRAGMENT_SECONDS = 2e-6;

/* A GPU's memory moves no less at once, and takes this long to answer while it is busy. */
enum { SECTOR_BYTES = 32 };
static const double LOAD_SECONDS = 1e-6;

/* A GPU holds so many times the threads that fill it. */
enum { RESIDENT_FILLS = 4 };

/* With tensor cores, a library does the work of so many of a model's instructions in one. */
enum { TENSOR_GAIN = 128 };

static double time_over(struct link_speed link, double bytes)
{
    return bytes > 0 ? link.latency + bytes / link.rate : 0;
}

static double time_at_peak(const struct machine *machine, double instructions, double bytes)
{
    return fmax(fmax(instructions / machine->instructions, bytes / machine->memory),
                COST_OF_LAUNCH);
}

double cost_at_home(const struct machine *machine, const struct split *split)
{
    return time_at_peak(machine, split->work, split_bytes(split));
}

double cost_of_routine(const struct machine *machine, const struct split *split)
{
    return time_at_peak(machine, split->work / TENSOR_GAIN, split_bytes(split));
}

static double time_for_load(const struct machine *machine, const struct split *split, double load,
                            double seconds)
{
    double fill = split->threads > 0 ? fmin(machine->threads / split->threads, 1) : 0;
    return load > 0 ? fmax(seconds * fmax(load, fill), fmin(seconds, COST_OF_LAUNCH)) : 0;
}

double cost_on_rank(const struct machine *machine, const struct split *split, unsigned rank,
                    double seconds)
{
    return time_for_load(machine, split, rank < split->loads.count ? split->loads.at[rank] : 0,
                         seconds);
}

double cost_on_ranks(const struct machine *machine, const struct split *split, double seconds)
{
    return time_for_load(machine, split, machine->takes_turns ? 1 : split->share, seconds);
}

double cost_of_sharing(const struct machine *machine, unsigned ranks, double bytes)
{
    return machine->sharers > 1
               ? bytes * fmin((double)machine->sharers / ranks, 1) / machine->memory
               : 0;
}

double cost_of_bytes(const struct machine *machine, unsigned ranks, double bytes)
{
    return time_over(machine->nodes[ranks - 1] ? machine->far : machine->near, bytes);
}

double cost_of_fragments(const struct split *split)
{
    size_t fragments = 0, few = (size_t)FEW_USES * split->ranks;
    VEC_EACH (claim, split->demand.claims)
        fragments += claim->uses.count > few && split->ranks > 1 ? claim->uses.count - few : 0;
    return (double)fragments * FRAGMENT_SECONDS;
}

/* One stage of a launch's merges, which all ranks go through at once. Starts as all zeros. */
struct stage {
    double seconds[RANKS_MAX], longest;
    double bytes; /* that all ranks read or write */
};

static void add_to_stage(struct stage *stage, unsigned rank, double seconds, double bytes)
{
    stage->longest = fmax(stage->longest, stage->seconds[rank] += seconds);
    stage->bytes += bytes;
}

static double bytes_in_memory(struct region region)
{
    return (double)region.count * fmax((double)region.length, SECTOR_BYTES);
}

/* Before the launch, the merger copies its twin, or the other writers fill in the identity. */
static void add_opening(const struct machine *machine, const struct conflict *conflict,
                        struct stage *stage)
{
    double bytes = bytes_in_memory(conflict->region);
    if (conflict->has_twin)
        add_to_stage(stage, conflict->merger, COST_OF_LAUNCH + 2 * bytes / machine->memory,
                     2 * bytes);
    if (!conflict->fresh)
        return;
    RANKSET_EACH (rank, &conflict->writers) {
        if ((unsigned)rank != conflict->merger)
            add_to_stage(stage, rank, COST_OF_LAUNCH + bytes / machine->memory, bytes);
    }
}

/*
 * A pass of the merge kernel loads the twin and some other writers' bytes, and writes the merger's.
 * All writers on the merger's node share one pass, and each other has its own. A thread waits for
 * each unit before it loads the next, so narrow units never reach the memory's rate.
 */
static void add_comparing(const struct machine *machine, const struct conflict *conflict,
                          struct stage *stage)
{
    unsigned near = 0, far = 0;
    RANKSET_EACH (rank, &conflict->writers) {
        bool is_near = machine->nodes[rank] == machine->nodes[conflict->merger];
        near += is_near && (unsigned)rank != conflict->merger;
        far += !is_near;
    }
    double passes = (near > 0) + far, loads = near + far + (conflict->has_twin ? passes : 0);
    loads += conflict->style.op == WRITE_STORE ? 0 : passes;
    double bytes = (loads + passes) * bytes_in_memory(conflict->region);
    double units = (double)region_bytes(conflict->region) / conflict->style.unit;
    double waiting = loads * units * LOAD_SECONDS / (RESIDENT_FILLS * machine->threads);
    add_to_stage(stage, conflict->merger,
                 passes * COST_OF_LAUNCH + fmax(bytes / machine->memory, waiting), bytes);
}

double cost_of_merges(const struct machine *machine, const struct split *split)
{
    const struct conflicts *conflicts = &split->conflicts;
    unsigned ranks = split->loads.count;
    if (!conflicts->all.count)
        return 0;
    struct stage opening = {0}, comparing = {0};
    VEC_EACH (conflict, conflicts->all) {
        add_opening(machine, conflict, &opening);
        add_comparing(machine, conflict, &comparing);
    }
    return fmax(opening.longest, cost_of_sharing(machine, ranks, opening.bytes)) +
           fmax(cost_of_bytes(machine, ranks, (double)conflicts->busiest),
                cost_of_sharing(machine, ranks, 2 * (double)conflicts->bytes)) +
           fmax(comparing.longest, cost_of_sharing(machine, ranks, comparing.bytes));
}

/* Starts as all zeros. */
struct load {
    double sent[RANKS_MAX], received[RANKS_MAX], busiest;
};

static void add_load(struct load *load, unsigned from, unsigned to, double bytes)
{
    load->busiest = fmax(load->busiest, load->sent[from] += bytes);
    load->busiest = fmax(load->busiest, load->received[to] += bytes);
}

double cost_of_transfers(const struct machine *machine, const transfer_list *transfers)
{
    if (!transfers->count)
        return 0;
    struct load near = {0}, far = {0}, by_node = {0};
    double with_host = 0;
    VEC_EACH (transfer, *transfers) {
        if (transfer->from == ZEROS)
            continue;
        unsigned from = rank_of(transfer->from), to = rank_of(transfer->to);
        double bytes = (double)region_bytes(transfer->region);
        with_host += transfer->from == HOST || transfer->to == HOST ? bytes : 0;
        if (machine->nodes[from] != machine->nodes[to]) {
            add_load(&far, from, to, bytes);
            add_load(&by_node, machine->nodes[from], machine->nodes[to], bytes);
        } else if (from != to) {
            add_load(&near, from, to, bytes);
        }
    }
    double far_bytes = fmax(far.busiest, by_node.busiest / link_streams(machine->far));
    return fmax(time_over(machine->far, far_bytes), time_over(machine->near, near.busiest)) +
           time_over(HOST_LINK, with_host);
}
