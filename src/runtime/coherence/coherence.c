#include "runtime/coherence/backing.h"
#include "runtime/coherence/findings.h"
#include "runtime/coherence/host.h"
#include "runtime/plan/handover.h"
#include "runtime/plan/owners.h"

/* A layout with more bands than this, and so many more for each rank, gets tidied. */
enum { BANDS_MOST = 128, BANDS_PER_RANK = 8 };

/* Where needs_many_bands() holds, the limit is so many times as high. */
enum { MANY_BANDS_FACTOR = 16 };

struct coherence *coherence_create(struct ranks *ranks, const struct machine *machine, uint64_t cap,
                                   bool splits, struct coherence_hooks hooks)
{
    struct coherence *coherence = xcalloc(1, sizeof *coherence);
    *coherence = (struct coherence){
        ranks, machine, hooks, {ranks->heap.start, heap_end(ranks->heap)}, .home_may_write = true};
    coherence_plan_for(coherence, machine, ranks->count);
    coherence->backing = backing_create(coherence, cap, splits);
    ranks->host = (struct host_locator){host_locate, coherence};
    return coherence;
}

void coherence_destroy(struct coherence *coherence)
{
    coherence_clear(coherence);
    pager_destroy(coherence->pager);
    VEC_FREE(coherence->faults.waiting);
    VEC_FREE(coherence->faults.predicted);
    VEC_FREE(coherence->on_trial);
    free(coherence->backing);
    free(coherence);
}

const struct directory *coherence_directory(const struct coherence *coherence)
{
    return &coherence->directory;
}

bool coherence_is_remote(const struct coherence *coherence)
{
    return coherence->directory.spread || host_is_eager(coherence);
}

bool coherence_is_oversubscribed(const struct coherence *coherence)
{
    return coherence->is_oversubscribed;
}

void coherence_note_change(struct coherence *coherence, struct region region)
{
    coherence->changes[coherence->change_count++ % CHANGES_KEPT] = region;
}

bool coherence_still_holds(const struct coherence *coherence, uint64_t *stamp, const use_list *uses)
{
    uint64_t since = *stamp;
    *stamp = coherence->change_count;
    if (!uses || coherence->change_count - since > CHANGES_KEPT)
        return false;
    for (; since < coherence->change_count; since++) {
        VEC_EACH (use, *uses) {
            if (regions_may_meet(region_hull(use->region),
                                 coherence->changes[since % CHANGES_KEPT]))
                return false;
        }
    }
    return true;
}

static void give_to(struct coherence *coherence, struct allocation *allocation, unsigned holder)
{
    struct layout *layout = layout_held_by(holder, allocation->start, allocation->end);
    directory_set_layout(&coherence->directory, allocation, layout);
    layout_release(layout);
}

void coherence_discard(struct coherence *coherence, struct allocation *allocation)
{
    give_to(coherence, allocation, BLANK);
    allocation->version = ++coherence->directory.versions;
}

static void forget(struct coherence *coherence, struct allocation *allocation)
{
    host_forget(coherence, allocation);
    free(residence_of(allocation)->writes);
    free(allocation->data);
    coherence_note_change(coherence, allocation_span(allocation));
}

static void note_calm(struct coherence *coherence)
{
    if (!coherence->is_oversubscribed || coherence->directory.spread)
        return;
    coherence->is_oversubscribed = false;
    /* The program no longer tells of writes to allocations that no launch has used. */
    coherence->era++;
}

void coherence_free(struct coherence *coherence, struct allocation *allocation)
{
    uint64_t start = allocation->start, end = allocation->end;
    /* Rank 0 may still be copying to or from the host's copy. */
    if (residence_of(allocation)->store || residence_of(allocation)->predictor)
        ranks_wait(coherence->ranks);
    forget(coherence, allocation);
    directory_free(&coherence->directory, allocation);
    backing_release(coherence->backing, start, end);
    note_calm(coherence);
}

/* Once data have overflowed, the program is likely to need its next allocations at home too. */
static bool follows_overflow(struct coherence *coherence, const struct allocation *allocation)
{
    struct use all = {allocation_span(allocation), .rank = HOME};
    return backing_overflow_bytes(coherence->backing) && !coherence->is_oversubscribed &&
           backing_balance(coherence->backing, true) >= 0 &&
           backing_overflow(coherence->backing, &(use_list){.at = &all, .count = 1});
}

struct allocation *coherence_allocate(struct coherence *coherence, uint64_t size, uint64_t unit,
                                      bool may_spill)
{
    struct allocation *allocation = directory_allocate(&coherence->directory, size, unit);
    if (!allocation)
        return NULL;
    allocation->data = xmemdup(&(struct residence){allocation}, sizeof(struct residence));
    coherence_note_change(coherence, allocation_span(allocation));
    bool at_home =
        backing_at_home(coherence->backing, allocation) || follows_overflow(coherence, allocation);
    if (!at_home && (!may_spill || backing_balance(coherence->backing, true) < 0)) {
        coherence_free(coherence, allocation);
        return NULL;
    }
    coherence->is_oversubscribed |= !at_home;
    give_to(coherence, allocation, BLANK);
    return allocation;
}

struct room coherence_room(struct coherence *coherence, bool may_spill)
{
    return backing_room(coherence->backing, may_spill);
}

void coherence_clear(struct coherence *coherence)
{
    ranks_wait(coherence->ranks);
    DIRECTORY_EACH (allocation, &coherence->directory, 0, UINT64_MAX)
        forget(coherence, allocation);
    directory_clear(&coherence->directory);
    backing_release_all(coherence->backing);
    findings_clear(coherence);
    coherence->is_oversubscribed = false;
}

bool coherence_is_exported(const struct allocation *allocation)
{
    return residence_of(allocation)->is_exported;
}

int coherence_export(struct coherence *coherence, struct allocation *allocation, struct error *lack)
{
    struct demand demand = {0};
    demand_add(&demand, &coherence->directory,
               (struct use){allocation_span(allocation), TOUCH_WRITE});
    int status = coherence_fetch(coherence, &demand, NULL, lack);
    demand_clear(&demand);
    residence_of(allocation)->is_exported |= status == 0;
    coherence_note_change(coherence, allocation_span(allocation));
    return status;
}

bool coherence_reserve(struct coherence *coherence, const struct demand *demand)
{
    use_list uses = demand_uses(demand);
    bool has_room = backing_extend(coherence->backing, &uses);
    VEC_FREE(uses);
    return has_room;
}

int coherence_make_room(struct coherence *coherence, const struct demand *demand,
                        struct error *lack)
{
    use_list uses = demand_uses(demand);
    int status = backing_provide(coherence->backing, &uses, lack);
    VEC_FREE(uses);
    return status;
}

void coherence_acquire(struct coherence *coherence, const struct demand *demand)
{
    coherence->guesses += coherence->home_may_write;
    coherence->home_may_write = false;
    host_yield(coherence, demand);
}

void coherence_commit(struct coherence *coherence, const struct plan *plan)
{
    findings_commit(coherence, plan);
    if (plan->bytes || plan->host_bytes)
        coherence->hooks.moved(coherence->hooks.context, plan);
}

void coherence_move(struct coherence *coherence, struct plan *plan)
{
    if (plan->transfers.count) {
        struct command command = {COMMAND_RUN, SLOT_FOR_ONCE};
        COMMAND_PART(command, PART_TRANSFERS, plan->transfers);
        ranks_command(coherence->ranks, &command);
    }
    coherence_commit(coherence, plan);
    plan_destroy(plan);
}

/* Where bytes can always be put: home has memory for all of them, unless it is oversubscribed. */
static unsigned refuge(const struct coherence *coherence)
{
    return coherence->is_oversubscribed ? HOST : HOME;
}

/* Carries out a demand of one holder that has no strides, and clears it. */
static void collect(struct coherence *coherence, struct demand *demand)
{
    host_yield(coherence, demand);
    coherence_move(coherence, plan_make(demand, NULL));
    demand_clear(demand);
}

struct plan *coherence_draft(const struct coherence *coherence, const struct demand *demand)
{
    const uint32_t *nodes = coherence->spans_nodes ? coherence->machine->nodes : NULL;
    struct plan *plan = plan_make_across(demand, nodes, NULL);
    if (plan && nodes && coherence->machine->hands_over && refuge(coherence) == HOME)
        plan_hand_over(plan, nodes);
    return plan;
}

struct plan *coherence_plan(struct coherence *coherence, const struct demand *demand)
{
    struct plan *plan = coherence_draft(coherence, demand);
    if (plan)
        return plan;
    log_debug("strides have become too intricate, so %zu allocations are collected",
              demand->claims.count);
    struct demand whole = {0};
    VEC_EACH (claim, demand->claims)
        demand_all(&whole, claim->allocation, refuge(coherence));
    collect(coherence, &whole);
    return coherence_draft(coherence, demand);
}

bool coherence_supply(struct coherence *coherence, const struct demand *demand)
{
    coherence_acquire(coherence, demand);
    struct plan *plan = coherence_plan(coherence, demand);
    if (!plan)
        return false;
    coherence_move(coherence, plan);
    return true;
}

/* Demands the small bands. At most a quarter of the limit are large, so half of it remains. */
static void demand_small_bands(const struct coherence *coherence, struct allocation *allocation,
                               size_t limit, struct demand *demand)
{
    uint64_t small = (allocation->end - allocation->start) / (limit / 4);
    VEC_EACH (band, allocation->layout->bands) {
        if (band->end - band->start < small)
            demand_add(demand, &coherence->directory,
                       (struct use){region_span(band->start, band->end - band->start), TOUCH_WRITE,
                                    refuge(coherence)});
    }
}

bool coherence_recall(struct coherence *coherence, const struct demand *demand)
{
    struct demand recall =
        coherence->is_oversubscribed ? (struct demand){0} : owners_recall(demand);
    bool recalls = recall.claims.count && coherence_reserve(coherence, &recall);
    if (recalls)
        collect(coherence, &recall);
    demand_clear(&recall);
    return recalls;
}

/*
 * An arena needs a band for each rank in each of its arrays. An operation on most of any other
 * allocation may need one in each of its planes.
 */
static bool needs_many_bands(const struct claim *claim)
{
    struct extent all = uses_extent(&claim->uses, ALL_USES);
    return claim->allocation->is_arena ||
           (all.end > all.start && all.end - all.start > claim->allocation->size / 2);
}

void coherence_tidy(struct coherence *coherence, const struct demand *demand)
{
    size_t least = BANDS_MOST + BANDS_PER_RANK * coherence->ranks->count;
    struct demand small = {0};
    VEC_EACH (claim, demand->claims) {
        size_t limit = needs_many_bands(claim) ? MANY_BANDS_FACTOR * least : least;
        if (claim->allocation->layout->bands.count > limit)
            demand_small_bands(coherence, claim->allocation, limit, &small);
    }
    if (!small.claims.count)
        return;
    log_debug("%zu allocations lie in too many pieces, so the small ones are collected",
              small.claims.count);
    collect(coherence, &small);
}

static struct demand demand_everything(const struct coherence *coherence)
{
    struct demand demand = {0};
    for (struct allocation *each = directory_spread_from(&coherence->directory, 0); each;
         each = directory_spread_from(&coherence->directory, each->end))
        demand_all(&demand, each, HOME);
    return demand;
}

static bool overflow(struct coherence *coherence, const use_list *uses)
{
    if (!backing_overflow(coherence->backing, uses))
        return false;
    if (!coherence->has_told_of_overflow)
        log_line(
            "a kernel or call that cannot be split needs more data than fit one GPU, so %ju MiB "
            "now lie in host memory, which is slow",
            (uintmax_t)backing_overflow_bytes(coherence->backing) >> 20);
    coherence->has_told_of_overflow = true;
    return true;
}

/* What is at home already counts too, or that would make the room. NULL stands for everything. */
static int make_room_at_home(struct coherence *coherence, const struct demand *demand,
                             const struct region *overwritten, struct error *lack)
{
    if (!coherence->is_oversubscribed)
        return 0;
    use_list uses = demand ? demand_uses(demand) : (use_list){0};
    if (!demand) {
        DIRECTORY_EACH (each, &coherence->directory, 0, UINT64_MAX)
            VEC_PUSH(uses, (struct use){allocation_span(each)});
    }
    if (overwritten)
        VEC_PUSH(uses, (struct use){*overwritten, TOUCH_OVERWRITE, HOME});
    bool fits = backing_provide(coherence->backing, &uses, lack) == 0 || overflow(coherence, &uses);
    VEC_FREE(uses);
    return fits ? 0 : -1;
}

/*
 * A launch at home may yet be refused by the driver, so the bytes that it would overwrite come too.
 * Without strides, a demand of home can always be planned.
 */
static struct plan *plan_for_home(const struct coherence *coherence, const struct demand *demand)
{
    struct demand safe = {0};
    VEC_EACH (claim, demand->claims) {
        VEC_EACH (use, claim->uses)
            demand_add_to(
                &safe, claim->allocation,
                (struct use){use->region, use->kind == TOUCH_READ ? TOUCH_READ : TOUCH_WRITE});
    }
    struct plan *plan = coherence_draft(coherence, &safe);
    if (!plan) {
        demand_coarsen(&safe);
        plan = coherence_draft(coherence, &safe);
    }
    demand_clear(&safe);
    return plan;
}

static void tidy_around(struct coherence *coherence, struct region region)
{
    struct demand demand = {0};
    demand_add(&demand, &coherence->directory, (struct use){region});
    coherence_tidy(coherence, &demand);
    demand_clear(&demand);
}

int coherence_fetch(struct coherence *coherence, const struct demand *demand,
                    const struct region *overwritten, struct error *lack)
{
    coherence_tidy(coherence, demand);
    if (overwritten && coherence->is_oversubscribed)
        tidy_around(coherence, *overwritten);
    if (make_room_at_home(coherence, demand, overwritten, lack) < 0)
        return -1;
    host_yield(coherence, demand);
    if (overwritten)
        host_yield_region(coherence, *overwritten);
    coherence_move(coherence, plan_for_home(coherence, demand));
    coherence->home_may_write = true;
    note_calm(coherence);
    return 0;
}

int coherence_gather(struct coherence *coherence, struct error *lack)
{
    if (make_room_at_home(coherence, NULL, NULL, lack) < 0)
        return -1;
    host_collect_all(coherence);
    struct demand all = demand_everything(coherence);
    collect(coherence, &all);
    coherence->home_may_write = true;
    coherence->era++;
    note_calm(coherence);
    return 0;
}

void coherence_overwritten(struct coherence *coherence, struct region span)
{
    struct demand demand = {0};
    demand_add(&demand, &coherence->directory, (struct use){span, TOUCH_OVERWRITE, HOME});
    coherence_move(coherence, plan_make(&demand, NULL));
    coherence->home_may_write = true;
    /* The new bytes may not have arrived yet, so they must not be taken from home. */
    if (refuge(coherence) == HOME)
        coherence_tidy(coherence, &demand);
    demand_clear(&demand);
    note_calm(coherence);
}

void coherence_plan_for(struct coherence *coherence, const struct machine *machine, unsigned ranks)
{
    coherence->machine = machine;
    coherence->spans_nodes = machine->nodes[ranks - 1];
}

void coherence_begin_guessing(struct coherence *coherence)
{
    coherence->home_may_write = true;
}

static void try_layout(struct coherence *coherence, struct allocation *allocation,
                       struct layout *layout)
{
    struct residence *residence = residence_of(allocation);
    if (!residence->true_layout) {
        residence->true_layout = layout_retain(allocation->layout);
        VEC_PUSH(coherence->on_trial, allocation);
    }
    directory_set_layout(&coherence->directory, allocation, layout);
}

struct plan *coherence_try(struct coherence *coherence, const struct demand *demand)
{
    struct demand all = demand ? (struct demand){0} : demand_everything(coherence);
    struct plan *plan = coherence_draft(coherence, demand ? demand : &all);
    for (size_t i = 0; plan && i < plan->changes.count; i++)
        try_layout(coherence, plan->changes.at[i].allocation, plan->changes.at[i].after);
    demand_clear(&all);
    return plan;
}

void coherence_try_discard(struct coherence *coherence, struct allocation *allocation)
{
    struct layout *blank = layout_held_by(BLANK, allocation->start, allocation->end);
    try_layout(coherence, allocation, blank);
    layout_release(blank);
}

void coherence_undo_trials(struct coherence *coherence)
{
    VEC_EACH (allocation, coherence->on_trial) {
        struct residence *residence = residence_of(*allocation);
        directory_set_layout(&coherence->directory, *allocation, residence->true_layout);
        layout_release(residence->true_layout);
        residence->true_layout = NULL;
    }
    coherence->on_trial.count = 0;
}
