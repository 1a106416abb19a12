#include "runtime/steps/window.h"

#include <math.h>

#include "runtime/plan/parts.h"

/* Buffers are often swapped, so a window has two steps. Series show only in the steps before. */
enum { WINDOW_STEPS = 2, STEPS_LOOKED_AT = 8, EVENTS_LOOKED_AT = 256 };

/* With so many events, one step shows enough, and two would take long to work through. */
enum { LONG_STEP = 128 };

/* A shorter launch mostly measures the launching. */
static const double SHORT_SECONDS = 50e-6;

void window_clear(struct window *window)
{
    VEC_EACH (item, window->items)
        VEC_FREE(item->fetched);
    VEC_FREE(window->items);
    window->work = window->jitter = 0;
    window->streams = 0;
}

static bool lacks_key(const struct event *event)
{
    return event->kernel && (event->kernel->state == KERNEL_UNKNOWN ||
                             (kernel_has_footprint(event->kernel) && !event->detail));
}

static struct operation *operation_of(struct table *table, const struct event *event)
{
    uint64_t position;
    if (event->kernel && event->detail)
        return table_launch(table, event->kernel, event->detail, event->detail_size, &position);
    const struct copy *copy = event->kind == EVENT_COPY ? event->detail : NULL;
    if (copy && parts_can_cut(copy, coherence_directory(table->placer->coherence)))
        return table_copy(table, copy);
    return NULL;
}

/* The first event of the last few steps, as far as they are kept. */
static uint64_t first_looked_at(const struct history *history)
{
    uint64_t steps = history_repeats_kept(history);
    return history->count -
           (steps < STEPS_LOOKED_AT ? steps : STEPS_LOOKED_AT) * history->step.period;
}

/* Of the times that were measured at one place in the step. Both are 0 if there is none. */
struct measured {
    double least, median;
};

static struct measured measured_at(const struct history *history, uint64_t number)
{
    uint64_t period = history->step.period, first = first_looked_at(history);
    double sorted[STEPS_LOOKED_AT] = {0};
    size_t count = 0;
    for (uint64_t at = first + (number - first) % period; at < history->count; at += period) {
        double seconds = history_at(history, at)->seconds;
        if (!(seconds > 0))
            continue;
        size_t place = count++;
        for (; place && sorted[place - 1] > seconds; place--)
            sorted[place] = sorted[place - 1];
        sorted[place] = seconds;
    }
    return (struct measured){sorted[0], sorted[count ? (count - 1) / 2 : 0]};
}

/* With too few steps to tell, it is taken to. */
static bool recurs(const struct history *history, uint64_t number)
{
    const struct event *event = history_at(history, number);
    uint64_t period = history->step.period, first = first_looked_at(history), compared = 0;
    for (uint64_t at = number; at >= first + period;) {
        const struct event *earlier = history_at(history, at -= period);
        if (earlier->detail && earlier->detail_size == event->detail_size &&
            memcmp(earlier->detail, event->detail, event->detail_size) == 0)
            return true;
        compared += earlier->detail != NULL;
    }
    return compared <= WINDOW_STEPS;
}

static enum item_place place_of(const struct event *event, const struct operation *operation)
{
    if (event->kind == EVENT_CALL || (event->kernel && (!operation || !operation->whole)))
        return PLACE_GATHERED;
    if (event->kind != EVENT_LAUNCH && event->kind != EVENT_COPY)
        return PLACE_NONE;
    if (!operation || event->stays_home || operation->obstacle ||
        (event->kernel && !kernel_suits_ranks(event->kernel)))
        return operation && operation_loads_pointers(operation) ? PLACE_GATHERED : PLACE_HOME;
    return PLACE_RANKS;
}

static void note_time(const struct placer *placer, struct operation *operation, double seconds)
{
    operation->measured = seconds;
    if (operation->whole && seconds > SHORT_SECONDS)
        operation->kernel->correction = seconds / cost_at_home(placer->machine, operation->whole);
}

static struct item item_for(const struct window *window, const struct history *history,
                            struct table *table, uint64_t number, double seconds)
{
    const struct event *event = history_at(history, number);
    struct item item = {.operation = operation_of(table, event), event->kernel, .seconds = seconds};
    struct operation *operation = item.operation;
    if (operation) {
        placer_survey(window->placer, operation);
        if (item.seconds > 0)
            note_time(window->placer, operation, item.seconds);
    } else if (!(item.seconds > 0) && event->kernel) {
        item.seconds = fmax(event->kernel->seconds_per_thread * event->size, COST_OF_LAUNCH);
    }
    item.small_threads = operation && event->stream ? event->size : 0;
    item.place = place_of(event, operation);
    bool downloads = operation && !event->kernel && operation->copy.kind == COPY_DOWNLOAD;
    item.waits =
        event->kind == EVENT_WAIT || (item.place == PLACE_RANKS && downloads && !event->goes_on);
    if (event->address)
        item.discards =
            directory_find(coherence_directory(window->placer->coherence), event->address);
    return item;
}

static void add_step_item(struct window *window, const struct history *history, struct table *table,
                          uint64_t number)
{
    struct measured measured = measured_at(history, number);
    struct item item = item_for(window, history, table, number, measured.least);
    window->streams |= event_stream_bit(history_at(history, number));
    window->jitter += (measured.median - measured.least) / window->steps;
    item.is_new =
        item.operation && item.kernel && !item.operation->series.count && !recurs(history, number);
    VEC_PUSH(window->items, item);
}

/* How many like it share the GPU at home for free, and so make none of them shorter. */
static double side_by_side(const struct window *window, const struct item *item)
{
    if (!(item->small_threads > 0))
        return 1;
    double room = window->placer->machine->threads / item->small_threads;
    return fmax(fmin(room, __builtin_popcountll(window->streams)), 1);
}

struct sum {
    double seconds;
    unsigned count;
};

static struct sum *sum_for(struct map *sums, const struct item *item)
{
    const uint64_t name[] = {(uintptr_t)item->kernel, (uint64_t)item->small_threads};
    if (!map_get(sums, name, sizeof name))
        map_put(sums, name, sizeof name, xcalloc(1, sizeof(struct sum)));
    return map_get(sums, name, sizeof name);
}

/* A launch's time has in it what other streams took meanwhile. So those alike get their mean. */
static void even_out(struct window *window)
{
    struct map sums = {0};
    VEC_EACH (item, window->items) {
        struct sum *sum = item->small_threads > 0 ? sum_for(&sums, item) : &(struct sum){0};
        sum->seconds += item->seconds;
        sum->count++;
    }
    VEC_EACH (item, window->items) {
        const struct sum *sum = item->small_threads > 0 ? sum_for(&sums, item) : NULL;
        item->seconds = sum ? sum->seconds / sum->count : item->seconds;
    }
    map_clear(&sums, free);
}

/* Estimates come last, when the measured launches have corrected the cost model. */
static void settle_times(struct window *window, double home_seconds)
{
    struct map seen = {0};
    VEC_EACH (item, window->items) {
        if (item->operation) {
            item->seconds = placer_seconds(window->placer, item->operation);
            item->is_first = !map_put(&seen, &item->operation, sizeof(struct operation *), item);
        }
        window->work += item->seconds / window->steps;
    }
    map_clear(&seen, NULL);
    if (__builtin_popcountll(window->streams) > 1)
        even_out(window);
    if (!(home_seconds > 0) || window->work <= home_seconds)
        return;
    VEC_EACH (item, window->items)
        item->seconds *= fmin(home_seconds / window->work * side_by_side(window, item), 1);
    window->work = home_seconds;
}

/* An upper bound, which keeps the window's own operations from being evicted while it is made. */
static size_t count_operations(const struct history *history, uint64_t first)
{
    struct map names = {0};
    for (uint64_t number = first; number < history->count && names.count <= OPERATIONS_MAX;
         number++) {
        const struct event *event = history_at(history, number);
        if (event->detail)
            map_put(&names, event->detail, event->detail_size, &names);
    }
    size_t count = names.count;
    map_clear(&names, NULL);
    return count;
}

enum window_status window_make(struct window *window, const struct history *history,
                               struct table *table, double home_seconds)
{
    window_clear(window);
    window->steps = history->step.period < LONG_STEP ? WINDOW_STEPS : 1;
    uint64_t first = history->count - window->steps * history->step.period;
    for (uint64_t number = first; number < history->count; number++)
        if (lacks_key(history_at(history, number)))
            return WINDOW_TOO_EARLY;
    if (count_operations(history, first) > OPERATIONS_MAX)
        return WINDOW_TOO_LARGE;
    uint64_t early = first_looked_at(history);
    for (uint64_t number = first - early > EVENTS_LOOKED_AT ? first - EVENTS_LOOKED_AT : early;
         number < history->count; number++) {
        if (number < first)
            operation_of(table, history_at(history, number));
        else
            add_step_item(window, history, table, number);
        if (window_gives_up(window))
            return WINDOW_GAVE_UP;
    }
    settle_times(window, home_seconds);
    return WINDOW_MADE;
}

void window_add_launch(struct window *window, struct operation *operation)
{
    window->steps = 1;
    VEC_PUSH(window->items, (struct item){PLACE_RANKS, .operation = operation, operation->kernel});
    settle_times(window, 0);
}

void window_of_event(struct window *window, const struct history *history, struct table *table,
                     uint64_t number)
{
    window->steps = 1;
    VEC_PUSH(window->items,
             item_for(window, history, table, number, history_at(history, number)->seconds));
    settle_times(window, 0);
}

static bool may_write(const struct window *window, struct region region)
{
    VEC_EACH (item, window->items) {
        if (item->operation && uses_may_write(&item->operation->reach, region))
            return true;
    }
    return false;
}

/* Few steps write the allocations of their lists, and those are much fewer than the lists' parts.
 */
bool window_rewrites_indices(const struct window *window, const struct item *item)
{
    const struct directory *directory = coherence_directory(window->placer->coherence);
    const struct evidence *evidence = &item->operation->evidence;
    bool is_near = false;
    VEC_EACH (witness, evidence->witnesses) {
        const struct allocation *indices = directory_find(directory, witness->address);
        is_near |= indices && may_write(window, region_span(indices->start, indices->size));
    }
    for (size_t i = 0; is_near && i < evidence->assumptions.count; i++) {
        if (may_write(window, evidence->assumptions.at[i].array.region))
            return true;
    }
    return false;
}

bool window_plans_anew(const struct window *window, const struct item *item)
{
    return item->is_new || window_rewrites_indices(window, item);
}
