#include "runtime/steps/projection.h"

#include <math.h>

#include "runtime/steps/appraisal.h"
#include "runtime/steps/distribution.h"
#include "runtime/steps/forecast.h"

/* Planning costs time, so work must have taken so long, and this part of all that was counted. */
static const double SECONDS_LEAST = 5e-3, PART_LEAST = 0.02;

/*
 * What a job on an H100 needs to start: once, to compile each kernel of the step, and to map each
 * byte of its arrays. Finding the step takes a few runs of it, or of a shorter one within it.
 */
static const double READY_SECONDS = 0.05, KERNEL_SECONDS = 6e-3, BYTE_SECONDS = 40e-12;
static const double STEPS_TO_FIND = 3, FINDING_SECONDS_MOST = 0.2;

/* Transfers take so many times their time at the links' peak rates, since ranks also wait. */
static const double MOVING_FACTOR = 2;

/* Clocks lie anywhere in a step, so a mean needs them so many steps apart. */
enum { MEAN_STEPS_LEAST = 8 };
static const double MEAN_EXCESS_MOST = 1.25;

/* Planning a step gets so long for up to 8 ranks, and more in proportion. */
static const double PLANNING_SECONDS = 4;

enum { PATTERNS_MAX = 1024 };

/* A step, or a long launch, which may run at several times in the program. */
struct pattern {
    double seconds, events; /* in all of them */
    VEC(uint32_t) entries;  /* for each event of a run: its kernel in the report, or 0 */
    double home;            /* for one run of it, or 0 before it has been planned */
    bool repeats, is_setup;
    double compiling, mapping; /* as long as a job would take for its kernels and arrays */
    struct plan_at {
        double step, once; /* on the ranks; `once` is for spreading and gathering its data */
        double planning;   /* as long as a job would take for that, while it runs on at home */
        uint64_t memory;
        struct losses losses;
    } at[SCALING_POINTS_MAX];
};

/* The history's events from `first` up to `end` were runs of a pattern. */
struct stretch {
    uint64_t first, end;
    struct pattern *pattern;
    double seconds;
};

struct projection {
    const struct history *history;
    struct table *table;
    struct trace *trace;
    struct scaling scaling;
    struct machine machine;
    uint32_t nodes[RANKS_MAX];

    struct map by_identity;
    VEC(struct pattern *) patterns;
    VEC(struct stretch) stretches; /* those that a longer step may yet turn out to cover */
    double seconds;                /* of all patterns */
};

struct projection *projection_create(struct cluster cluster, const struct history *history,
                                     struct table *table, struct trace *trace)
{
    struct projection *projection = xcalloc(1, sizeof *projection);
    *projection =
        (struct projection){history, table, trace, scaling_for(cluster), *table->placer->machine};
    for (unsigned rank = 0; rank < cluster.gpus; rank++)
        projection->nodes[rank] = rank - rank % cluster.per_node;
    projection->machine.nodes = projection->nodes;
    projection->machine.near.rate = cluster.link;
    projection->machine.far = (struct link_speed){projection->machine.far.latency, cluster.network};
    projection->machine.hands_over = false;
    /* Ranks that only take turns on a GPU stand for as many GPUs. */
    if (projection->machine.takes_turns)
        projection->machine.sharers = 1;
    projection->machine.takes_turns = false;
    return projection;
}

void projection_note_overhead(struct projection *projection, double seconds)
{
    projection->scaling.overhead += seconds;
}

static void note_planning(struct projection *projection, double start)
{
    trace_host(projection->trace, ACTIVITY_PLAN, FOR_NO_KERNEL, start);
    projection_note_overhead(projection, clock_seconds() - start);
}

/* The report is to say what would keep a launch whole, as it would after a run on the ranks. */
static void note_reasons(const struct window *window)
{
    VEC_EACH (item, window->items) {
        if (!item->kernel || !item->operation)
            continue;
        const char *reason = item->place == PLACE_RANKS
                                 ? operation_main_stage(item->operation)->reason
                                 : item->operation->obstacle;
        if (reason)
            kernel_set_reason(item->operation->kernel, reason);
    }
}

struct time_limit {
    struct deadline deadline; /* first, so that its function finds the rest */
    double until;
};

static bool has_run_out(struct deadline *deadline)
{
    return clock_seconds() > ((struct time_limit *)deadline)->until;
}

static void estimate_start(struct pattern *pattern, const struct window *window)
{
    struct map kernels = {0}, allocations = {0};
    VEC_EACH (item, window->items) {
        if (!item->kernel || item->place != PLACE_RANKS)
            continue;
        if (!map_put(&kernels, &item->kernel->number, sizeof item->kernel->number, pattern))
            pattern->compiling += KERNEL_SECONDS;
        VEC_EACH (claim, item->operation->whole->demand.claims) {
            const struct allocation *array = claim->allocation;
            if (!map_put(&allocations, &array->start, sizeof array->start, pattern))
                pattern->mapping += BYTE_SECONDS * (double)array->size;
        }
    }
    map_clear(&kernels, NULL);
    map_clear(&allocations, NULL);
}

/* Finds the pattern's time on each number of ranks. The window holds its runs. */
static void plan(struct projection *projection, struct pattern *pattern, struct window *window)
{
    struct placer *placer = window->placer;
    struct placer_ranks real = placer_ranks_of(placer);
    struct outlook outlook = {0};
    struct time_limit limit = {{has_run_out}};
    bool is_hopeless = false;
    window->deadline = &limit.deadline;
    estimate_start(pattern, window);
    double host = window_host_seconds(window, pattern->home);
    /* The window has each launch's least time, which is scaled up to its usual one. */
    struct slowdown slowdown = {MOVING_FACTOR,
                                window->work > 0 ? (pattern->home - host) / window->work : 1};
    VEC_EACH (item, window->items)
        VEC_PUSH(pattern->entries, item->kernel ? item->kernel->entry : 0);
    for (unsigned i = 0; i < projection->scaling.count; i++) {
        unsigned ranks = projection->scaling.at[i].ranks;
        struct placer_ranks assumed = {&projection->machine};
        shares_start_equal(&assumed.shares, ranks);
        placer_set_ranks(placer, &assumed);
        double start = clock_seconds();
        limit.until = start + PLANNING_SECONDS * fmax(ranks / 8.0, 1);
        /* A real job's forecast would not be finished either, so the step would stay at home. */
        is_hopeless = is_hopeless || !distribution_choose(window, ranks, &outlook);
        if (is_hopeless) {
            pattern->at[i] = i ? pattern->at[i - 1] : (struct plan_at){0};
            pattern->at[i].step = pattern->home;
            continue;
        }
        if (i == 0)
            note_reasons(window);
        double step = outlook.step + (slowdown.transfers - 1) * outlook.moving;
        pattern->at[i] = (struct plan_at){
            step * slowdown.all + host, outlook.spread + outlook.gather, clock_seconds() - start,
            appraise_memory(window), appraise_losses(window, pattern->home, slowdown)};
        log_debug("on %u ranks it would take %.3g s, against %.3g s, and %.3g s once", ranks,
                  pattern->at[i].step, pattern->home, pattern->at[i].once);
    }
    window->deadline = NULL;
    VEC_FREE(outlook.transfers);
    placer_set_ranks(placer, &real);
}

static struct pattern *pattern_for(struct projection *projection, uint64_t identity)
{
    struct pattern *pattern = map_get(&projection->by_identity, &identity, sizeof identity);
    if (pattern || projection->patterns.count == PATTERNS_MAX)
        return pattern;
    pattern = xcalloc(1, sizeof *pattern);
    map_put(&projection->by_identity, &identity, sizeof identity, pattern);
    VEC_PUSH(projection->patterns, pattern);
    return pattern;
}

static void count(struct projection *projection, struct pattern *pattern, double seconds,
                  double events)
{
    pattern->events += events;
    pattern->seconds += seconds;
    projection->seconds += seconds;
}

/* Takes the stretch's events away from those that had them, as inner loops or long launches. */
static void add_stretch(struct projection *projection, struct stretch added)
{
    size_t kept = 0;
    VEC_EACH (old, projection->stretches) {
        uint64_t first = old->first > added.first ? old->first : added.first;
        if (first < old->end && old->first < added.end) {
            double taken =
                old->seconds * (double)(old->end - first) / (double)(old->end - old->first);
            count(projection, old->pattern, -taken, -(double)(old->end - first));
            old->seconds -= taken;
            old->end = first;
        }
        if (old->end > old->first && old->end > history_oldest(projection->history))
            projection->stretches.at[kept++] = *old;
    }
    projection->stretches.count = kept;
    VEC_PUSH(projection->stretches, added);
    count(projection, added.pattern, added.seconds, (double)(added.end - added.first));
}

static bool is_due(const struct projection *projection, const struct pattern *pattern)
{
    return !(pattern->home > 0) && pattern->seconds > SECONDS_LEAST &&
           pattern->seconds > PART_LEAST * projection->seconds;
}

/* The sum of the last step's launches, for when too few clocks were read. */
static double estimate_step(const struct history *history)
{
    double seconds = 0;
    for (uint64_t number = history->count - history->step.period; number < history->count;
         number++) {
        const struct event *event = history_at(history, number);
        seconds += event->kernel ? event->kernel->seconds_per_thread * event->size : event->seconds;
    }
    return seconds;
}

/* Over all its runs that were kept, but for the first, which waited for analyses. */
static double mean_step(const struct history *history, double latest)
{
    uint64_t period = history->step.period, first = history->step.since + period,
             last = history->count - 1;
    first = first > history_oldest(history) ? first : history_oldest(history);
    while (first < last && !(history_at(history, first)->clock > 0))
        first++;
    while (first < last && !(history_at(history, last)->clock > 0))
        last--;
    if (last < first + MEAN_STEPS_LEAST * period)
        return latest;
    double mean = (history_at(history, last)->clock - history_at(history, first)->clock) *
                  (double)period / (double)(last - first);
    /* The program may have stood still while an earlier step was being planned. */
    return fmin(mean, MEAN_EXCESS_MOST * latest);
}

void projection_see_step(struct projection *projection)
{
    const struct history *history = projection->history;
    uint64_t repeats = history_repeats(history);
    double measured = repeats ? history_step_seconds(history) : 0;
    double home = measured > 0 || !repeats ? measured : estimate_step(history);
    struct pattern *pattern = home > 0 ? pattern_for(projection, history->step.identity) : NULL;
    if (!pattern)
        return;
    double runs = (double)(history->count - history->step.since) / (double)history->step.period;
    add_stretch(projection, (struct stretch){history->step.since, history->count, pattern,
                                             runs * mean_step(history, home)});
    if (!is_due(projection, pattern))
        return;
    double start = clock_seconds();
    struct window window = {projection->table->placer};
    if (window_make(&window, history, projection->table, measured) == WINDOW_MADE) {
        log_debug("a step of %ju calls has run %ju times", (uintmax_t)history->step.period,
                  (uintmax_t)repeats);
        pattern->home = fmax(home, window.work);
        pattern->repeats = true;
        plan(projection, pattern, &window);
    }
    window_clear(&window);
    note_planning(projection, start);
}

static bool is_counted(const struct projection *projection, uint64_t number)
{
    VEC_EACH (stretch, projection->stretches) {
        if (stretch->first <= number && number < stretch->end)
            return true;
    }
    return false;
}

void projection_see_time(struct projection *projection, uint64_t number)
{
    const struct history *history = projection->history;
    const struct event *event = history_at(history, number);
    if (!event->kernel || event->seconds < LONG_LAUNCH_SECONDS ||
        (history_repeats(history) && number >= history->step.since) ||
        is_counted(projection, number))
        return;
    const double name[] = {event->kernel->number, event->size};
    struct pattern *pattern = pattern_for(projection, hash_bytes(name, sizeof name));
    if (!pattern)
        return;
    add_stretch(projection, (struct stretch){number, number + 1, pattern, event->seconds});
    if (!is_due(projection, pattern))
        return;
    double start = clock_seconds(), correction = event->kernel->correction;
    struct window window = {projection->table->placer};
    window_of_event(&window, history, projection->table, number);
    log_debug("kernel %u has run outside any step", event->kernel->number);
    pattern->home = window.work;
    plan(projection, pattern, &window);
    /* A first launch may have been long only because the kernel had to be loaded. */
    event->kernel->correction = correction;
    if (window.items.at->operation)
        window.items.at->operation->measured = 0;
    window_clear(&window);
    note_planning(projection, start);
}

/* The pattern's time in the whole run, with the start that `auto` would give it. */
static double seconds_with_start(const struct pattern *pattern, const struct plan_at *at)
{
    double part = at->step / pattern->home;
    double finding =
        pattern->repeats ? fmin(STEPS_TO_FIND * pattern->home, FINDING_SECONDS_MOST) : 0;
    /* The ranks compile while rank 0 does the rest. */
    double lead =
        READY_SECONDS + fmax(pattern->compiling, finding + at->planning + pattern->mapping);
    /* It leaves only when the gain forgone would have paid for spreading the data. */
    if (pattern->repeats)
        lead = fmax(lead, at->once / 2 / (1 - part));
    return lead + fmax(pattern->seconds - lead, 0) * part + at->once;
}

static double runs_of(const struct pattern *pattern)
{
    return pattern->entries.count ? pattern->events / (double)pattern->entries.count : 0;
}

/* Calls that repeat only a few times, before a real step that takes longer, set the program up. */
static bool is_setup(const struct projection *projection, struct pattern *const *place)
{
    const struct pattern *pattern = *place;
    if (!pattern->repeats || runs_of(pattern) > STEPS_TO_FIND)
        return false;
    VEC_EACH (other, projection->patterns) {
        if (other > place && (*other)->repeats && runs_of(*other) > STEPS_TO_FIND &&
            (*other)->seconds > pattern->seconds)
            return true;
    }
    return false;
}

/* `auto` takes the best of one GPU, one node's and all. */
static void add_pattern(struct scaling *scaling, const struct pattern *pattern, unsigned index)
{
    struct scaling_point *point = &scaling->at[index];
    double seconds = pattern->seconds, steady = seconds;
    for (unsigned i = 0; i <= index; i++) {
        const struct plan_at *at = &pattern->at[i];
        if ((i != index && scaling->at[i].ranks != scaling->cluster.per_node) ||
            at->step >= FORECAST_WORTH_TRYING * pattern->home)
            continue;
        steady = fmin(steady, pattern->seconds * at->step / pattern->home);
        seconds = fmin(seconds, seconds_with_start(pattern, at));
    }
    const struct plan_at *own = &pattern->at[index];
    point->seconds += seconds;
    point->steady += pattern->is_setup ? 0 : steady;
    point->memory = own->memory > point->memory ? own->memory : point->memory;
    /* The losses of a plan that would not be used are scaled to those of the one that would. */
    double lost = own->step - pattern->home / point->ranks;
    double all_lost = steady - pattern->seconds / point->ranks;
    if (pattern->is_setup)
        losses_note(&point->losses, LIMIT_SHORT_RUN, all_lost, 0);
    else if (lost > 0)
        losses_add(&point->losses, &own->losses, all_lost / lost);
    losses_note(&point->losses, LIMIT_SHORT_RUN, seconds - steady, 0);
}

void projection_finish(struct projection *projection, struct report *report)
{
    struct scaling *scaling = &projection->scaling;
    VEC_EACH (each, projection->patterns) {
        struct pattern *pattern = *each;
        if (pattern->home > 0 && pattern->seconds > SECONDS_LEAST) {
            pattern->is_setup = is_setup(projection, each);
            scaling->home += pattern->seconds;
            scaling->setup += pattern->is_setup ? pattern->seconds : 0;
            for (unsigned i = 0; i < scaling->count; i++)
                add_pattern(scaling, pattern, i);
            VEC_EACH (entry, pattern->entries) {
                if (*entry)
                    report_predicted(report, *entry, runs_of(pattern));
            }
        }
    }
    VEC_EACH (pattern, projection->patterns)
        VEC_FREE((*pattern)->entries);
    report_scaling(report, scaling);
    map_clear(&projection->by_identity, free);
    VEC_FREE(projection->patterns);
    VEC_FREE(projection->stretches);
    free(projection);
}
