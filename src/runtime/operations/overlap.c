#include "runtime/operations/overlap.h"

#include <math.h>

#include "runtime/plan/interior.h"

/* Each launch adds to the backlog that the next is compared with. */
enum { LAUNCHES_MAX = 16 };

/* A launch that follows now this one, now that, gets new interiors only so often. */
enum { JOINS_MAX = 4 };

/* Transfers in both directions, with their copies, take so many times as long as one on its own. */
static const double TRANSFER_SLACK = 3;

struct overlap_part {
    unsigned references;
    uint64_t number, follows; /* the second is that of the part that it joins, or 0 */
    unsigned launches;        /* in the overlap, up to this one */
    double unhidden;          /* the seconds of the transfers that those do not hide */
    box_list interiors;
    bool is_followed; /* by a launch that might join */
    bool has_backlog;
    struct backlog backlog; /* what may be left to do once its interiors have been launched */
};

void overlap_part_release(struct overlap_part *part)
{
    if (!part || --part->references)
        return;
    VEC_FREE(part->interiors);
    backlog_clear(&part->backlog);
    free(part);
}

void overlap_close(struct overlap *overlap)
{
    overlap_part_release(overlap->last);
    overlap->last = NULL;
}

static struct overlap_part *make_part(struct overlap *overlap, const struct placer *placer,
                                      const struct operation *operation,
                                      const struct backlog *backlog, double unhidden)
{
    const struct split *split = operation->split;
    struct series_storage storage;
    struct split_request request = placer_request(placer, operation, &storage);
    struct overlap_part *part = xcalloc(1, sizeof *part);
    *part = (struct overlap_part){1, ++overlap->parts_made, .launches = 1, unhidden};
    /* A launch that is whole on one rank may be so because its blocks depend on each other. */
    double fill = split->ranks == 1 ? INFINITY : overlap->is_eager ? 1 : placer->machine->threads;
    interiors_find(&request, split, backlog, fill, &part->interiors);
    if (split->ranks > 1 && !overlap->is_eager)
        part->unhidden -= placer_seconds(placer, operation) / placer->width;
    return part;
}

static const uint32_t *near_nodes(const struct overlap *overlap, const struct placer *placer)
{
    return overlap->near_is_direct ? placer->machine->nodes : NULL;
}

static struct overlap_part *make_opener(struct overlap *overlap, const struct placer *placer,
                                        const struct operation *operation, const struct plan *plan)
{
    struct backlog transfers = {0};
    backlog_add_transfers(&transfers, plan, near_nodes(overlap, placer));
    struct overlap_part *part =
        make_part(overlap, placer, operation, &transfers,
                  TRANSFER_SLACK * cost_of_transfers(placer->machine, &plan->transfers));
    backlog_clear(&transfers);
    return part;
}

static struct overlap_part *make_joiner(struct overlap *overlap, const struct placer *placer,
                                        const struct operation *operation)
{
    const struct overlap_part *last = overlap->last;
    struct overlap_part *part =
        make_part(overlap, placer, operation, &last->backlog, last->unhidden);
    part->follows = last->number;
    part->launches += last->launches;
    log_debug("kernel %u runs beside earlier transfers, as launch %u of their overlap",
              operation->kernel->number, part->launches);
    return part;
}

static void note_backlog(const struct overlap *overlap, const struct placer *placer,
                         const struct operation *operation, const struct kept_plan *kept)
{
    struct overlap_part *part = kept->overlap;
    struct series_storage storage;
    struct split_request request = placer_request(placer, operation, &storage);
    if (part->follows)
        backlog_join(&part->backlog, &overlap->last->backlog);
    else
        backlog_add_transfers(&part->backlog, kept->plan, near_nodes(overlap, placer));
    backlog_add_margins(&part->backlog, &request, operation->split, &part->interiors);
    part->has_backlog = true;
}

/* A routine's tile is one call, since its sum would replace that of an earlier part. */
static bool may_run_in_parts(const struct operation *operation)
{
    return !operation->kernel->routine && !operation->split->conflicts.all.count;
}

static bool may_open(const struct operation *operation, const struct plan *plan)
{
    return operation->split->ranks > 1 && may_run_in_parts(operation) &&
           !VEC_LAST(plan->transfers).phase &&
           margins_may_hold(operation->split, (double)plan->bytes);
}

/* What kernels print keeps its order. Stages share scratch memory that comes and goes. */
static bool may_change_order(const struct operation *operation)
{
    return !operation->parent && !operation->kernel->signature->prints;
}

/* Returns whether the launch joins. It may give the plan a new part for that. */
static bool join(struct overlap *overlap, const struct placer *placer,
                 const struct operation *operation, struct kept_plan *kept)
{
    struct overlap_part *last = overlap->last;
    if (!last || !may_run_in_parts(operation) || !may_change_order(operation))
        return false;
    if (kept->overlap && kept->overlap->follows == last->number)
        return true;
    last->is_followed = true;
    if (!last->has_backlog || kept->joins == JOINS_MAX)
        return false;
    kept->joins++;
    overlap_part_release(kept->overlap);
    kept->overlap = make_joiner(overlap, placer, operation);
    return true;
}

/* A rank whose box has no interior finishes all before it. One without a box does not. */
static bool may_leave_margins(const struct overlap_part *part, const struct placer *placer,
                              const struct split *split)
{
    for (unsigned rank = 0; rank < placer->width; rank++) {
        bool has_box = rank < split->boxes.count && box_blocks(&split->boxes.at[rank]);
        if (has_box ? box_blocks(&part->interiors.at[rank]) > 0 : part->follows != 0)
            return true;
    }
    return false;
}

void overlap_add_launch(struct overlap *overlap, const struct placer *placer,
                        const struct operation *operation, struct kept_plan *kept,
                        struct command *command)
{
    const transfer_list *transfers = &kept->plan->transfers;
    uint64_t parts_before = overlap->parts_made;
    if (!transfers->count)
        command->joins = join(overlap, placer, operation, kept);
    else if (command->type == COMMAND_RUN && may_open(operation, kept->plan))
        kept->overlap = make_opener(overlap, placer, operation, kept->plan);
    struct overlap_part *part = transfers->count || command->joins ? kept->overlap : NULL;
    if (overlap->parts_made != parts_before) {
        COMMAND_PART(*command, PART_INTERIORS, part->interiors);
        if (!may_leave_margins(part, placer, operation->split) || !may_change_order(operation) ||
            part->launches == LAUNCHES_MAX)
            part->unhidden = 0;
    }
    command->head.near_is_direct = overlap->near_is_direct;
    if (part && part->is_followed && !part->has_backlog)
        note_backlog(overlap, placer, operation, kept);
    command->stays_open = part && part->has_backlog;
    overlap_close(overlap);
    if (part && part->unhidden > 0) {
        overlap->last = part;
        part->references++;
    }
}
