#include "runtime/steps/simulation.h"

#include <math.h>

#include "runtime/plan/interior.h"
#include "runtime/plan/owners.h"
#include "runtime/plan/parts.h"
#include "runtime/steps/arrays.h"

struct simulation {
    struct coherence *coherence;
    const struct machine *machine;
    unsigned ranks;
    double host; /* when rank 0 has passed on the last operation */
    double clocks[RANKS_MAX];
    double arrivals[RANKS_MAX]; /* of the last transfers, which launches may be running beside */
    bool is_at_home;
    bool is_steady; /* the window has been played once */
    double moving;  /* all the time in transfers */
    transfer_list *transfers;
    struct map ways; /* of those */
};

static double latest(const struct simulation *simulation)
{
    double end = simulation->host;
    for (unsigned rank = 0; rank < simulation->ranks; rank++)
        end = fmax(end, fmax(simulation->clocks[rank], simulation->arrivals[rank]));
    return end;
}

/* Lets all ranks finish, and returns when that is. */
static double join(struct simulation *simulation)
{
    double end = latest(simulation);
    for (unsigned rank = 0; rank < simulation->ranks; rank++)
        simulation->clocks[rank] = end;
    return end;
}

static double seconds_for(const struct simulation *simulation, const struct plan *plan)
{
    return fmax(cost_of_transfers(simulation->machine, &plan->transfers),
                cost_of_sharing(simulation->machine, simulation->ranks, 2 * (double)plan->bytes));
}

static void await_arrivals(struct simulation *simulation)
{
    for (unsigned rank = 0; rank < simulation->ranks; rank++)
        simulation->clocks[rank] = fmax(simulation->clocks[rank], simulation->arrivals[rank]);
}

/* Whether they are halos between nodes, which the launch's interior is likely to run beside. */
static bool are_hidden(const struct machine *machine, const struct plan *plan,
                       const struct operation *launch)
{
    bool leaves_node = false;
    VEC_EACH (transfer, plan->transfers) {
        leaves_node |= transfer->from < HOST && transfer->to < HOST &&
                       machine->nodes[transfer->from] != machine->nodes[transfer->to];
    }
    return leaves_node && launch && !launch->kernel->routine &&
           interiors_are_likely(launch->split, (double)plan->bytes, machine->threads);
}

/* A rank gets its bytes only when their senders have come as far. The launch may be NULL. */
static void play_transfers(struct simulation *simulation, const struct plan *plan,
                           const struct operation *launch)
{
    if (!plan->transfers.count)
        return;
    await_arrivals(simulation);
    double seconds = seconds_for(simulation, plan);
    double *clocks = simulation->clocks, *arrivals = simulation->arrivals;
    simulation->moving += seconds;
    memcpy(arrivals, clocks, simulation->ranks * sizeof *clocks);
    VEC_EACH (transfer, plan->transfers) {
        if (transfer->from >= HOST || transfer->to >= HOST)
            arrivals[HOME] = fmax(arrivals[HOME], clocks[HOME] + seconds);
        else
            arrivals[transfer->to] =
                fmax(arrivals[transfer->to],
                     fmax(clocks[transfer->from], clocks[transfer->to]) + seconds);
    }
    if (!are_hidden(simulation->machine, plan, launch))
        await_arrivals(simulation);
}

/* Keeps one transfer for each pair of ranks and stretch of the heap. */
static void note_way(struct simulation *simulation, const struct transfer *transfer)
{
    const uint64_t way[] = {transfer->from, transfer->to, transfer->region.start / CHUNK_SIZE_USUAL,
                            region_end(transfer->region) / CHUNK_SIZE_USUAL};
    if (transfer->from < HOST && transfer->to < HOST &&
        !map_put(&simulation->ways, way, sizeof way, simulation))
        VEC_PUSH(*simulation->transfers,
                 (struct transfer){transfer->region, transfer->from, transfer->to});
}

/* A demand of NULL gathers everything. One that cannot be planned does too, as a bad case. */
static void play_demand(struct simulation *simulation, struct item *item,
                        const struct demand *demand, const struct operation *launch)
{
    struct plan *plan = coherence_try(simulation->coherence, demand);
    if (!plan && demand) {
        play_demand(simulation, item, NULL, NULL);
        plan = coherence_try(simulation->coherence, demand);
    }
    if (!plan)
        return;
    play_transfers(simulation, plan, launch);
    item->moved += plan->bytes;
    VEC_EACH (change, plan->changes) {
        if (change->bytes)
            VEC_PUSH(item->fetched, change->allocation);
    }
    VEC_EACH (transfer, plan->transfers)
        note_way(simulation, transfer);
    plan_destroy(plan);
}

/* The item's launch, or one of its stages, which takes `at_home` seconds there. */
static void play_stage(struct simulation *simulation, struct item *item,
                       const struct operation *stage, double at_home)
{
    const struct split *split = stage->split;
    struct demand recall = owners_recall(&split->demand);
    if (recall.claims.count)
        play_demand(simulation, item, &recall, NULL);
    demand_clear(&recall);
    play_demand(simulation, item, &split->demand, stage);
    /* Ranks that share a GPU wait for its memory, which overlaps only in part with their work. */
    double longest_wait =
        cost_of_sharing(simulation->machine, simulation->ranks, split_bytes(stage->whole));
    for (unsigned rank = 0; rank < simulation->ranks; rank++) {
        double work = cost_on_rank(simulation->machine, split, rank, at_home);
        if (!(work > 0))
            continue; /* the split may have no box for it */
        double wait = longest_wait * split->loads.at[rank] / split->share;
        simulation->clocks[rank] += fmin(hypot(work, wait), fmax(work, at_home));
    }
    simulation->host += cost_of_fragments(split);
    item->moved += split->conflicts.bytes;
    if (!split->conflicts.all.count)
        return;
    double merging = cost_of_merges(simulation->machine, split);
    double end = join(simulation) + merging;
    simulation->moving += merging;
    for (unsigned rank = 0; rank < simulation->ranks; rank++)
        simulation->clocks[rank] = end;
}

static void play_launch(struct simulation *simulation, struct item *item)
{
    const struct operation *operation = item->operation;
    double copying =
        arrays_cost(simulation->machine, simulation->ranks, item, !simulation->is_steady);
    for (unsigned rank = 0; rank < simulation->ranks && copying > 0; rank++)
        simulation->clocks[rank] += copying;
    simulation->moving += copying;
    for (size_t i = 0; i < operation_stage_count(operation); i++) {
        const struct operation *stage = operation_stage(operation, i);
        simulation->host += i ? COST_OF_DISPATCH : 0;
        play_stage(simulation, item, stage, item->seconds * (stage->parent ? stage->weight : 1));
    }
    if (operation->scratch)
        coherence_try_discard(simulation->coherence, operation->scratch);
}

static void play_copy(struct simulation *simulation, struct item *item)
{
    const struct copy *copy = &item->operation->copy;
    struct split *parts = parts_cut(copy, coherence_directory(simulation->coherence), false);
    await_arrivals(simulation);
    play_demand(simulation, item, &parts->demand, NULL);
    double far_bytes = 0;
    bool is_staged = copy->kind == COPY_UPLOAD || copy->kind == COPY_DOWNLOAD;
    for (unsigned rank = 0; rank < parts->loads.count; rank++) {
        /* All of an upload or a download passes through one thread of the program. */
        if (is_staged && parts->loads.at[rank] > 0)
            simulation->clocks[rank] += item->seconds;
        else
            simulation->clocks[rank] +=
                cost_on_rank(simulation->machine, parts, rank, item->seconds);
        if (is_staged && simulation->machine->nodes[rank])
            far_bytes += parts->loads.at[rank] * (double)copy_bytes(copy);
    }
    if (far_bytes > 0)
        simulation->host =
            join(simulation) + cost_of_bytes(simulation->machine, simulation->ranks, far_bytes);
    split_destroy(parts);
}

static void play_on_ranks(struct simulation *simulation, struct item *item, bool is_planned)
{
    if (simulation->is_at_home)
        simulation->host = join(simulation) + COST_OF_ROUND_TRIP + simulation->machine->switching;
    simulation->is_at_home = false;
    simulation->host +=
        COST_OF_DISPATCH + (is_planned ? COST_OF_ROUND_TRIP + item->operation->planning : 0);
    for (unsigned rank = 0; rank < simulation->ranks; rank++)
        simulation->clocks[rank] = fmax(simulation->clocks[rank], simulation->host);
    if (item->operation->kind == OPERATION_LAUNCH)
        play_launch(simulation, item);
    else
        play_copy(simulation, item);
}

static void play_at_home(struct simulation *simulation, struct item *item)
{
    struct demand demand = {0};
    for (size_t i = 0; item->operation && i < item->operation->reach.count; i++)
        demand_add(&demand, coherence_directory(simulation->coherence),
                   item->operation->reach.at[i]);
    play_demand(simulation, item, item->place == PLACE_GATHERED ? NULL : &demand, NULL);
    demand_clear(&demand);
    bool fences = !simulation->is_at_home || item->fetched.count;
    simulation->host = join(simulation) + (fences ? COST_OF_ROUND_TRIP : 0) + item->seconds;
    simulation->is_at_home = true;
}

static bool play(struct simulation *simulation, struct window *window)
{
    VEC_EACH (item, window->items) {
        double before = latest(simulation), moving_before = simulation->moving;
        item->fetched.count = item->moved = 0;
        if (item->discards)
            coherence_try_discard(simulation->coherence, item->discards);
        if (item->place == PLACE_RANKS)
            play_on_ranks(simulation, item, window_plans_anew(window, item));
        else if (item->place != PLACE_NONE)
            play_at_home(simulation, item);
        if (item->waits && !simulation->is_at_home)
            simulation->host = join(simulation) + COST_OF_ROUND_TRIP;
        item->taken = latest(simulation) - before;
        item->moving = simulation->moving - moving_before;
        if (window_gives_up(window))
            return false;
    }
    return true;
}

bool simulation_run(struct window *window, struct outlook *outlook)
{
    const struct placer *placer = window->placer;
    struct simulation simulation = {placer->coherence, placer->machine, placer->shares.ranks,
                                    .transfers = &outlook->transfers};
    outlook->transfers.count = 0;
    bool is_whole = play(&simulation, window);
    double start = simulation.host = join(&simulation), first_moving = simulation.moving;
    simulation.is_steady = true;
    is_whole = is_whole && play(&simulation, window);
    outlook->step = (join(&simulation) - start) / window->steps;
    outlook->moving = (simulation.moving - first_moving) / window->steps;
    outlook->spread = fmax(2 * first_moving - simulation.moving, 0);
    struct plan *gather = is_whole ? coherence_try(placer->coherence, NULL) : NULL;
    outlook->gather = gather ? seconds_for(&simulation, gather) : 0;
    plan_destroy(gather);
    map_clear(&simulation.ways, NULL);
    coherence_undo_trials(placer->coherence);
    return is_whole;
}
