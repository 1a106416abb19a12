#include "runtime/operations/staging.h"

#include <math.h>

#include "runtime/plan/iterations.h"
#include "runtime/plan/owners.h"
#include "runtime/plan/stages.h"

enum { SCRATCH_LEAST = 1 << 20, SCRATCH_ALIGNMENT = 512 };

/* Stages must take less than this part of the time of the launch as it is. */
static const double WORTH_STAGING = 0.9;

/* A launch lacks threads if that makes it take so many times its share, and so many seconds. */
static const double LACK_FACTOR = 1.5, LACK_SECONDS = 50e-6;

/*
 * Scratch memory is never freed, since placements may still name it. It at least doubles each time,
 * so the old blocks take no more than the new one. NULL if there is no room.
 */
static struct allocation *get_scratch(struct placer *placer, uint64_t bytes)
{
    if (placer->scratch && placer->scratch->size >= bytes)
        return placer->scratch;
    uint64_t size = SCRATCH_LEAST;
    while (size < bytes)
        size *= 2;
    struct allocation *scratch = coherence_allocate(placer->coherence, size, SCRATCH_ALIGNMENT,
                                                    coherence_is_oversubscribed(placer->coherence));
    return scratch ? (placer->scratch = scratch) : NULL;
}

static struct operation *make_stage(struct operation *operation, struct kernel *kernel,
                                    unsigned index, const struct stage_shape *shape)
{
    struct operation *stage = xcalloc(1, sizeof *stage);
    *stage = (struct operation){OPERATION_LAUNCH,
                                operation->first_slot + (index + 1) * OPERATIONS_MAX * PLANS_KEPT,
                                .runs = operation->runs,
                                .kernel = kernel,
                                .series = operation->series,
                                .parent = operation};
    stage->launch = stage_launch(operation->kernel->analysis.profile, &operation->launch,
                                 kernel->analysis.profile, shape->grids[index], &shape->parameter);
    return stage;
}

/* The program orders its work at home by the allocations that the launch itself uses. */
static bool keeps_to_claims(const struct operation *stage)
{
    VEC_EACH (claim, stage->whole->demand.claims) {
        const struct claim *own = demand_claim(&stage->parent->whole->demand, claim->allocation);
        if (claim->allocation != stage->parent->scratch && (!own || claim->writes > own->writes))
            return false;
    }
    return true;
}

/* Returns false if the ranks cannot run them. */
static bool survey_stages(struct placer *placer, struct operation *operation)
{
    VEC_EACH (each, operation->stages) {
        struct operation *stage = *each;
        placer_survey(placer, stage);
        if (stage->obstacle || !kernel_suits_ranks(stage->kernel) || !keeps_to_claims(stage))
            return false;
    }
    return true;
}

bool staging_still_holds(struct placer *placer, struct operation *operation)
{
    bool holds = survey_stages(placer, operation);
    VEC_EACH (stage, operation->stages)
        holds &= (*stage)->split != NULL;
    return holds;
}

/* What several ranks read has them all for owners, but must move whenever it has been written. */
static double bytes_from_owners(const struct operation *operation, const struct claim *claim)
{
    double shared = claim_bytes(claim) -
                    claim_bytes(demand_claim(&operation->whole->demand, claim->allocation));
    return fmax(owners_distance(claim), claim->writes ? 0 : shared / operation->split->ranks);
}

/* If so, a block's accumulators are combined on the rank that has made them. */
static bool keeps_blocks_whole(const struct operation *operation)
{
    const struct split *parts = operation->stages.at[LOOP_PARTS]->split;
    return scheme_table[operation->scheme->kind].has_loop && parts->ranks > 1 && parts->axis != 2;
}

/* What the busiest rank gets from the owners of its bytes, and from earlier stages. */
static double bytes_fetched(const struct operation *operation)
{
    const struct split *split = operation->split;
    const struct operation *parent = operation->parent;
    double bytes = 0;
    VEC_EACH (claim, split->demand.claims) {
        if (!parent || claim->allocation != parent->scratch)
            bytes += claim->allocation->owners ? bytes_from_owners(operation, claim) : 0;
        else if (operation != parent->stages.at[0] &&
                 !(keeps_blocks_whole(parent) && split->ranks > 1))
            bytes += claim_bytes(claim) / split->ranks;
    }
    return bytes;
}

/* In seconds, or with `in_bytes` as what the busiest rank moves. */
static double cost_of(const struct placer *placer, const struct operation *operation, bool in_bytes)
{
    const struct machine *machine = placer->machine;
    double cost = 0;
    for (size_t i = 0; i < operation_stage_count(operation); i++) {
        const struct operation *stage = operation_stage(operation, i);
        const struct split *split = stage->split;
        double bytes = bytes_fetched(stage);
        if (in_bytes)
            cost += bytes + (double)split->conflicts.busiest;
        else
            cost += (bytes > 0 ? cost_of_bytes(machine, placer->width, bytes) : 0) +
                    cost_of_merges(machine, split) + cost_of_fragments(split) +
                    fmax(cost_on_ranks(machine, split, placer_seconds(placer, stage)),
                         COST_OF_DISPATCH);
    }
    return cost;
}

/* The stages change the order of a thread's accesses, which must not show. */
static bool may_reorder(const struct placer *placer, const struct operation *operation)
{
    struct operation *const *stages = operation->stages.at;
    if (operation->scheme->kind == SCHEME_SLOTS)
        return stages_count_apart(stages[SLOTS_COUNT]->whole, stages[SLOTS_TAKE]->whole,
                                  operation->scratch, operation->counters);
    if (!scheme_table[operation->scheme->kind].has_loop ||
        !stage_writes(stages[LOOP_PARTS]->whole, operation->scratch))
        return true;
    /* The later stages run the code before the loop once more. */
    for (size_t i = LOOP_REST; i < operation->stages.count; i++)
        if (!stage_is_apart(stages[i]->whole, stages[LOOP_PARTS]->whole, operation->scratch))
            return false;
    struct series_storage storage;
    struct split_request request = placer_request(placer, stages[LOOP_PARTS], &storage);
    return iterations_are_independent(&request);
}

static bool place_beside_parts(const struct placer *placer, struct operation *rest)
{
    const struct split *parts = rest->parent->stages.at[LOOP_PARTS]->split;
    box_list boxes = {0};
    VEC_EACH (box, parts->boxes) {
        VEC_PUSH(boxes, *box);
        VEC_LAST(boxes).count[2] = box_blocks(box) > 0;
    }
    struct series_storage storage;
    struct split_request request = placer_request(placer, rest, &storage);
    rest->split = split_into(&request, boxes, parts->axis, NULL);
    rest->date = placer->clock;
    return rest->split;
}

static bool place_stages(struct placer *placer, struct operation *operation)
{
    if (!survey_stages(placer, operation) || !may_reorder(placer, operation))
        return false;
    double whole = cost_at_home(placer->machine, operation->whole);
    for (size_t i = 0; i < operation->stages.count; i++) {
        struct operation *stage = operation->stages.at[i];
        stage->weight = stage == operation_main_stage(operation)
                            ? 1
                            : fmin(cost_at_home(placer->machine, stage->whole) / whole, 1);
        if (i != LOOP_REST || stage->obstruction || !keeps_blocks_whole(operation) ||
            !place_beside_parts(placer, stage))
            placer_place(placer, stage);
    }
    return true;
}

static void set_reason(struct operation *operation, const char *reason)
{
    free(operation->reason);
    operation->reason = xstrdup(reason);
}

/* The launch as it is, which its stages have to beat. */
struct rival {
    bool must_split, lacks_threads;
    bool lacks_memory; /* so ranks that stride over an array must not each back all of it */
    double cost;
};

/* Leaves the stages in the operation, and returns NULL if they are better or else why not. */
static const char *try_scheme(struct placer *placer, struct operation *operation, size_t index,
                              struct rival plain)
{
    struct kernel *kernel = operation->kernel;
    size_t count;
    const struct scheme *scheme = &profile_schemes(kernel->analysis.profile, &count)[index];
    if (scheme->regroups && placer->settings->exact_sums)
        return reason_text(REASON_EXACT_SUMS);
    struct series_storage storage;
    struct split_request request = placer_request(placer, operation, &storage);
    struct stage_shape shape;
    if (!stages_shape(&request, scheme, plain.lacks_threads, &shape))
        return operation->reason ? operation->reason : "";
    if (shape.scratch_bytes && !(operation->scratch = get_scratch(placer, shape.scratch_bytes)))
        return reason_text(REASON_RESOURCES);
    shape.parameter.scratch = shape.scratch_bytes ? operation->scratch->start : 0;
    operation->scheme = scheme;
    operation->counters = region_span(shape.parameter.counters, shape.parameter.counter_bytes);
    for (unsigned i = 0; i < scheme_table[scheme->kind].stages; i++)
        VEC_PUSH(operation->stages,
                 make_stage(operation, kernel_stage(kernel, index, i), i, &shape));
    if (!place_stages(placer, operation))
        return operation->reason ? operation->reason : "";
    const struct operation *main = operation_main_stage(operation);
    if (main->reason)
        return main->reason;
    double staged = cost_of(placer, operation, plain.must_split);
    bool is_better = staged < WORTH_STAGING * plain.cost ||
                     (plain.must_split && operation->reason) ||
                     (plain.lacks_memory && scheme_table[scheme->kind].has_loop);
    log_debug("kernel %u %s in stages (%s), for %.3g %s against %.3g", kernel->number,
              is_better ? "runs" : "does not run", scheme_table[scheme->kind].name, staged,
              plain.must_split ? "bytes" : "s", plain.cost);
    return is_better ? NULL : reason_text(REASON_WHOLE_IS_FASTER);
}

/* An allocation's owners, with a reference to them. */
struct ownership {
    struct layout *owners;
    double weight;
    uint64_t date;
};

/* Takes away the owners that the launch as it is has chosen, so that its stages choose anew. */
static struct ownership *save_owners(const struct demand *demand, uint64_t since)
{
    struct ownership *saved = xcalloc(demand->claims.count + 1, sizeof *saved);
    for (size_t i = 0; i < demand->claims.count; i++) {
        struct allocation *allocation = demand->claims.at[i].allocation;
        saved[i] = (struct ownership){allocation->owners, allocation->owners_weight,
                                      allocation->owners_date};
        if (allocation->owners_date > since) {
            allocation->owners = NULL;
            allocation->owners_weight = 0;
        } else if (allocation->owners) {
            layout_retain(allocation->owners);
        }
    }
    return saved;
}

/* With `keeps_new`, only allocations that now have no owners get theirs back. */
static void restore_owners(const struct demand *demand, struct ownership *saved, bool keeps_new)
{
    for (size_t i = 0; i < demand->claims.count; i++) {
        struct allocation *allocation = demand->claims.at[i].allocation;
        if (keeps_new && allocation->owners) {
            layout_release(saved[i].owners);
            continue;
        }
        layout_release(allocation->owners);
        allocation->owners = saved[i].owners;
        allocation->owners_weight = saved[i].weight;
        allocation->owners_date = saved[i].date;
    }
    free(saved);
}

static bool lacks_threads(const struct placer *placer, const struct operation *operation)
{
    double seconds = placer_seconds(placer, operation);
    return cost_on_ranks(placer->machine, operation->split, seconds) >
           fmax(LACK_FACTOR * seconds / placer->width, LACK_SECONDS);
}

void staging_place(struct placer *placer, struct operation *operation, uint64_t since,
                   bool must_split)
{
    size_t count;
    profile_schemes(operation->kernel->analysis.profile, &count);
    if (!count || placer->width == 1)
        return;
    struct rival plain = {must_split,
                          operation->reason || (!must_split && lacks_threads(placer, operation)),
                          coherence_is_oversubscribed(placer->coherence)};
    if (!plain.lacks_threads && !plain.lacks_memory && !(bytes_fetched(operation) > 0))
        return;
    plain.cost = cost_of(placer, operation, must_split);
    for (size_t i = 0; i < count; i++) {
        struct ownership *saved = save_owners(&operation->whole->demand, since);
        const char *reason = try_scheme(placer, operation, i, plain);
        restore_owners(&operation->whole->demand, saved, !reason);
        if (!reason) {
            /* The launch as it is will not run, so to inspect it again would only take time. */
            evidence_settle(&operation->evidence);
            return;
        }
        if (operation->reason && reason != operation->reason)
            set_reason(operation, reason);
        operation_drop_stages(operation);
    }
}

const void *staging_arguments(struct operation *stage, const void *arguments)
{
    if (!stage->arguments)
        stage->arguments = xmemdup(stage->launch.args, stage->launch.args_size);
    stage_take_arguments(stage->parent->kernel->analysis.profile, stage->kernel->analysis.profile,
                         arguments, stage->arguments);
    return stage->arguments;
}
