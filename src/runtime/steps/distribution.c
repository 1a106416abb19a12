#include "runtime/steps/distribution.h"

#include <math.h>

#include "runtime/plan/follow.h"
#include "runtime/plan/owners.h"
#include "runtime/steps/groups.h"
#include "runtime/steps/prefetch.h"

/* The owners are balanced if the busiest rank's load beyond the mean is this part of the step. */
static const double UNEVEN = 0.05;

/* Not following the owners moves more bytes, so it must take under this part of the time. */
static const double GREEDY_PART = 0.85;

/* Ranks that each have their own launches cannot even out their loads later, so that must take
 * under this part of the time. */
static const double GROUPED_PART = 0.85;

enum { BALANCING_ROUNDS = 2 };

/* Round borders are tried if the latency of small transfers is this part of the step, and it has
 * so few launches that placing them again is quick. */
static const double LATENCY_PART = 0.05;
enum { ROUNDED_LAUNCHES_MOST = 32 };

typedef VEC(struct item *) item_list;

static int compare_heaviest_first(const void *a, const void *b)
{
    const struct item *x = *(struct item *const *)a, *y = *(struct item *const *)b;
    return x->seconds != y->seconds ? (x->seconds < y->seconds) - (x->seconds > y->seconds)
                                    : (x > y) - (x < y);
}

static item_list list_launches(const struct window *window)
{
    item_list launches = {0};
    VEC_EACH (item, window->items) {
        if (item_is_launch_on_ranks(item) && (item->is_first || !item->operation->split))
            VEC_PUSH(launches, item);
    }
    if (launches.count)
        qsort(launches.at, launches.count, sizeof(struct item *), compare_heaviest_first);
    return launches;
}

/* Returns false if the forecast is given up. */
static bool place(struct window *window, const struct item *item)
{
    double start = clock_seconds();
    if (placer_still_holds(window->placer, item->operation))
        return true;
    placer_place(window->placer, item->operation);
    if (window_rewrites_indices(window, item) &&
        inspector_foresee_rewrites(&item->operation->evidence, &item->operation->ledger))
        placer_place(window->placer, item->operation);
    item->operation->planning = fmax(item->operation->planning, clock_seconds() - start);
    return !window_gives_up(window);
}

/* Moves to the front the first launch that can take its borders from earlier ones, if any can. */
static void bring_follower_forward(struct item **launches, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct item *item = launches[i];
        if (follow_has_borders(item->operation->whole)) {
            memmove(launches + 1, launches, i * sizeof(struct item *));
            launches[0] = item;
            return;
        }
    }
}

/*
 * A light launch may give owners to an allocation that a heavier one has used, so there are two
 * passes. Launches that choose their own round borders may still choose different ones, so with
 * those a launch leads only when no other is left that can follow.
 */
static bool place_all(struct window *window, const item_list *launches)
{
    item_list order = {0};
    VEC_EACH (item, *launches)
        VEC_PUSH(order, *item);
    bool goes_on = true;
    for (size_t i = 0; i < 2 * order.count && goes_on; i++) {
        if (window->placer->is_rounded && i < order.count)
            bring_follower_forward(order.at + i, order.count - i);
        goes_on = place(window, order.at[i % order.count]);
    }
    VEC_FREE(order);
    return goes_on;
}

/* Fills the ranks' seconds, and returns whether they are uneven. `step` may be 0. */
static bool weigh_ranks(const struct window *window, double step, double *loads)
{
    const struct placer *placer = window->placer;
    double sum = 0, most = 0;
    for (unsigned rank = 0; rank < placer->width; rank++) {
        loads[rank] = 0;
        VEC_EACH (item, window->items) {
            if (item_is_launch_on_ranks(item))
                loads[rank] +=
                    cost_on_rank(placer->machine, operation_main_stage(item->operation)->split,
                                 rank, item->seconds);
        }
        sum += loads[rank];
        most = fmax(most, loads[rank]);
    }
    double mean = sum / placer->width;
    return most - mean > UNEVEN * fmax(mean, step * window->steps);
}

/* Moves the borders in the leader's allocations, and forgets all other owners. */
static bool move_borders(struct window *window, const struct operation *leader)
{
    struct placer *placer = window->placer;
    const struct split *split = operation_main_stage(leader)->split;
    double loads[RANKS_MAX];
    if (split->boxes.count != placer->width || !weigh_ranks(window, 0, loads))
        return false;
    /* Between nodes, a sliver at each border costs more than slightly uneven shares. */
    bool spans_nodes = machine_near_ranks(placer->machine, placer->width) < placer->width;
    VEC(struct change) changes = {0};
    VEC_EACH (claim, split->demand.claims) {
        struct layout *owners =
            owners_balance(split, claim, loads, placer->shares.speeds, spans_nodes);
        if (owners)
            VEC_PUSH(changes, (struct change){claim->allocation, .after = owners});
    }
    bool moves = changes.count;
    if (moves)
        placer_restart(placer, placer->width);
    VEC_EACH (change, changes) {
        placer_set_owners(placer, change->allocation, change->after,
                          placer_seconds(placer, leader));
        layout_release(change->after);
    }
    VEC_FREE(changes);
    return moves;
}

static bool place_and_simulate(struct window *window, const item_list *launches,
                               struct outlook *outlook)
{
    return place_all(window, launches) && simulation_run(window, outlook) &&
           (!prefetch_hoist(window) || simulation_run(window, outlook));
}

static bool start_anew(struct window *window, const item_list *launches, bool is_greedy,
                       struct outlook *outlook)
{
    placer_restart(window->placer, window->placer->width);
    window->placer->is_greedy = is_greedy;
    return place_and_simulate(window, launches, outlook);
}

/* Returns -1 if it gave up, and otherwise whether it has moved any border. */
static int balance(struct window *window, const item_list *launches, struct outlook *outlook)
{
    int rounds = 0;
    for (; rounds < BALANCING_ROUNDS && move_borders(window, launches->at[0]->operation); rounds++)
        if (!place_all(window, launches))
            return -1;
    return !rounds ? 0 : place_and_simulate(window, launches, outlook) ? 1 : -1;
}

/* The time of a step's transfers that are mostly latency. */
static double latency_of(const struct window *window)
{
    const struct placer *placer = window->placer;
    double latency = cost_of_bytes(placer->machine, placer->width, 1), sum = 0;
    VEC_EACH (item, window->items)
        sum += item->fetched.count && item->moving < 2 * latency ? item->moving : 0;
    return sum / window->steps;
}

/* Where launches have blocks of different sizes, each may fetch a sliver at each border. */
static bool choose_borders(struct window *window, const item_list *launches,
                           struct outlook *outlook)
{
    struct placer *placer = window->placer;
    placer->is_rounded = false;
    if (!start_anew(window, launches, false, outlook))
        return false;
    double exact = outlook->step, latency = latency_of(window);
    if (latency <= LATENCY_PART * exact || launches->count > ROUNDED_LAUNCHES_MOST)
        return true;
    placer->is_rounded = true;
    if (!start_anew(window, launches, false, outlook))
        return false;
    log_debug("the step would take %.3g s with round borders, and %.3g s without", outlook->step,
              exact);
    placer->is_rounded = outlook->step < exact && latency_of(window) < latency;
    return placer->is_rounded || start_anew(window, launches, false, outlook);
}

/* If following the owners leaves ranks idle, it tries moving the borders, and then not following.
 */
static bool choose(struct window *window, const item_list *launches, struct outlook *outlook)
{
    double loads[RANKS_MAX];
    if (!choose_borders(window, launches, outlook))
        return false;
    if (!launches->count || !weigh_ranks(window, outlook->step, loads))
        return true;
    double plain = outlook->step, moving = outlook->moving;
    int has_moved = balance(window, launches, outlook);
    if (has_moved < 0)
        return false;
    double balanced = outlook->step;
    if (has_moved && balanced < plain && !weigh_ranks(window, balanced, loads))
        return true;
    if (!start_anew(window, launches, true, outlook))
        return false;
    log_debug(
        "the step would take %.3g s by its owners, %.3g s by balanced ones, and %.3g s without",
        plain, balanced, outlook->step);
    bool is_no_worse = outlook->step <= fmin(plain, balanced) && outlook->moving <= moving;
    if (is_no_worse || outlook->step < GREEDY_PART * fmin(plain, balanced))
        return true;
    return start_anew(window, launches, false, outlook) &&
           (balanced >= plain || balance(window, launches, outlook) >= 0);
}

static bool place_by_groups(struct window *window, const item_list *launches,
                            struct outlook *outlook)
{
    placer_restart(window->placer, window->placer->width);
    window->placer->is_greedy = false;
    window->placer->is_grouped = true;
    groups_assign(window);
    return place_and_simulate(window, launches, outlook);
}

/* Whether the launches that are too small to fill all ranks take much of the step. */
static bool leaves_ranks_idle(const struct window *window)
{
    const struct placer *placer = window->placer;
    double small = 0, all = 0;
    VEC_EACH (item, window->items) {
        if (!item_is_launch_on_ranks(item))
            continue;
        const struct launch *launch = &item->operation->launch;
        double threads = launch_threads(launch),
               blocks = threads / (double)launch_block_threads(launch);
        all += item->seconds;
        small +=
            fmin(blocks, threads / placer->machine->threads) < placer->width ? item->seconds : 0;
    }
    return 2 * small > all;
}

/* Groups come first, since they seldom win, and the winner has to be placed last. */
static bool choose_with_groups(struct window *window, const item_list *launches,
                               struct outlook *outlook)
{
    if (!place_by_groups(window, launches, outlook))
        return false;
    double grouped = outlook->step;
    if (!choose(window, launches, outlook))
        return false;
    log_debug("the step would take %.3g s with a rank for each group of launches, and %.3g s split",
              grouped, outlook->step);
    return grouped >= GROUPED_PART * outlook->step || place_by_groups(window, launches, outlook);
}

bool distribution_choose(struct window *window, unsigned width, struct outlook *outlook)
{
    coherence_begin_guessing(window->placer->coherence);
    window->placer->width = width;
    item_list launches = list_launches(window);
    bool is_chosen = width > 1 && leaves_ranks_idle(window) && groups_count(window) > 1
                         ? choose_with_groups(window, &launches, outlook)
                         : choose(window, &launches, outlook);
    VEC_FREE(launches);
    return is_chosen;
}
