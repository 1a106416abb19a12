#include "runtime/record/recorder.h"

#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"

/* Timed are a kernel's first launches, one after so many seconds, and by chance one in so many. */
enum { FIRST_LAUNCHES = 32, ONE_IN = 128 };
static const double SECONDS_PER_TIMING = 0.5e-3;

/* While the device is so many laps behind, estimated ones are only counted, to leave room. */
enum { QUEUE_SIZE = 4096, BACKLOG = QUEUE_SIZE / 2 };

/* What the timed launches of a kernel took. */
struct habit {
    uint64_t begun, timed;
    double total, last[ACTIVITIES];
    uint64_t counted; /* laps that were only counted, and the stream and time of the first */
    CUstream stream;
    double counted_since;
};

static struct {
    struct record *record;
    CUresult (*record_event)(CUevent, CUstream);
    struct habit *habits;
    VEC(uint32_t) counted; /* the kernels with laps that were only counted */
    struct lap *queue; /* the laps from `entered` to `ended`, of which some lead up to `scanned` */
    uint64_t entered, scanned, ended;
    VEC(CUevent) spare;

    double last_timing, untimed_since;
    uint32_t dice;

    CUevent anchor; /* the last event that was read, and its time by the host's clock */
    double anchor_time;
    double idle_from; /* the end of the last lap that was entered */
} state;

void recorder_start(struct record *record, CUresult (*record_event)(CUevent, CUstream))
{
    state.record_event = record_event;
    state.record = record;
    state.habits = xcalloc(RECORD_KERNELS, sizeof *state.habits);
    state.queue = xcalloc(QUEUE_SIZE, sizeof *state.queue);
}

/* The client does without libm. */
static double larger(double a, double b)
{
    return a > b ? a : b;
}

static struct lap *queued(uint64_t index)
{
    return &state.queue[index % QUEUE_SIZE];
}

/* Chance keeps the sample from falling in step with the program's loops. */
static bool is_due(const struct lap *lap)
{
    struct habit *habit = &state.habits[lap->kernel];
    state.dice = state.dice * 1664525 + 1013904223;
    state.untimed_since += habit->timed ? habit->total / (double)habit->timed : 0;
    return habit->begun++ < FIRST_LAUNCHES || lap->kernel == FOR_NO_KERNEL ||
           (state.dice >> 16) % ONE_IN == 0 ||
           larger(lap->queued - state.last_timing, state.untimed_since) > SECONDS_PER_TIMING;
}

void recorder_begin(struct lap *lap, uint32_t kernel, CUstream stream, bool may_time)
{
    *lap = (struct lap){record_kernel(kernel), stream, clock_seconds(), 1};
    lap->timed = may_time && is_due(lap);
    if (!lap->timed)
        return;
    recorder_collect();
    lap->timed = state.ended - state.scanned + state.counted.count < QUEUE_SIZE;
    state.last_timing = lap->queued = clock_seconds();
    state.untimed_since = 0;
}

void recorder_untime(struct lap *lap)
{
    while (lap->marks)
        VEC_PUSH(state.spare, lap->events[--lap->marks]);
    lap->timed = false;
}

void recorder_mark(struct lap *lap, enum activity activity)
{
    if (!lap->timed || activity == (lap->marks ? lap->activities[lap->marks - 1] : ACTIVITY_NONE))
        return;
    /* The last mark is kept for the end. */
    if (lap->marks >= LAP_MARKS - (activity != ACTIVITY_NONE))
        return;
    CUevent event = state.spare.count ? state.spare.at[--state.spare.count] : NULL;
    if (!event && cuda.cuEventCreate(&event, CU_EVENT_DEFAULT) != CUDA_SUCCESS) {
        recorder_untime(lap);
        return;
    }
    lap->activities[lap->marks] = activity;
    lap->events[lap->marks++] = event;
    if (state.record_event(event, lap->stream) != CUDA_SUCCESS)
        recorder_untime(lap);
}

static double expected(const struct lap *lap)
{
    double seconds = 0;
    for (int activity = 0; activity < ACTIVITIES; activity++)
        seconds += state.habits[lap->kernel].last[activity];
    return seconds * (double)lap->count;
}

static void enter_estimate(const struct lap *lap, double scale)
{
    static const enum activity order[] = {ACTIVITY_TRANSFER, ACTIVITY_COMPUTE, ACTIVITY_MERGE,
                                          ACTIVITY_HOME};
    double start = larger(state.idle_from, lap->queued);
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        double busy = scale * (double)lap->count * state.habits[lap->kernel].last[order[i]];
        if (busy > 0)
            record_add(state.record,
                       (struct span){order[i], lap->kernel, start, start + busy, busy, lap->count});
        start += busy;
    }
    state.idle_from = start;
    state.record->tallies[lap->kernel].launches += lap->count;
}

/*
 * Timing makes a short launch look longer. So estimates are shrunk to end before the next timed
 * lap starts, if that had to wait for them.
 */
static void enter_estimates(const struct lap *next, double deadline)
{
    double total = 0, start = larger(state.idle_from, queued(state.entered)->queued);
    for (uint64_t i = state.entered; i < state.scanned; i++) {
        total += expected(queued(i));
        next = next && next->stream == queued(i)->stream ? next : NULL;
    }
    bool shrink = next && deadline > start && total > deadline - start;
    for (; state.entered < state.scanned; state.entered++)
        enter_estimate(queued(state.entered), shrink ? (deadline - start) / total : 1);
}

/* The device gives only differences. It cannot have begun a lap before the host queued it. */
static bool read_times(const struct lap *lap, double *times)
{
    float milliseconds;
    times[0] = lap->queued;
    if (state.anchor &&
        cuda.cuEventElapsedTime(&milliseconds, state.anchor, lap->events[0]) == CUDA_SUCCESS)
        times[0] = larger(times[0], state.anchor_time + milliseconds / 1e3);
    for (int i = 1; i < lap->marks; i++) {
        if (cuda.cuEventElapsedTime(&milliseconds, lap->events[i - 1], lap->events[i]) !=
            CUDA_SUCCESS)
            return false;
        times[i] = times[i - 1] + larger(milliseconds / 1e3, 0);
    }
    return true;
}

static void enter_timed(struct lap *lap, const double *times)
{
    struct habit *habit = &state.habits[lap->kernel];
    int last = lap->marks - 1;
    memset(habit->last, 0, sizeof habit->last);
    for (int i = 0; i < last; i++)
        if (lap->activities[i] != ACTIVITY_NONE)
            habit->last[lap->activities[i]] += times[i + 1] - times[i];
    habit->total += expected(lap);
    habit->timed++;

    enter_estimates(lap, times[0]);
    for (int i = 0; i < last; i++)
        if (lap->activities[i] != ACTIVITY_NONE)
            record_add(state.record, (struct span){lap->activities[i], lap->kernel, times[i],
                                                   times[i + 1], times[i + 1] - times[i], 1, 1});
    state.record->tallies[lap->kernel].launches++;
    state.record->tallies[lap->kernel].timed++;
    state.entered++;

    state.idle_from = state.anchor_time = times[last];
    if (state.anchor)
        VEC_PUSH(state.spare, state.anchor);
    state.anchor = lap->events[--lap->marks];
}

/* Returns false at a lap that is still running, unless that is to be estimated. */
static bool scan(bool may_ask, bool may_stop)
{
    struct lap *lap = queued(state.scanned);
    if (lap->timed && may_ask) {
        double times[LAP_MARKS] = {0};
        CUresult result = cuda.cuEventQuery(lap->events[lap->marks - 1]);
        if (result == CUDA_ERROR_NOT_READY && may_stop)
            return false;
        if (result == CUDA_SUCCESS && read_times(lap, times))
            enter_timed(lap, times);
    }
    recorder_untime(lap);
    state.scanned++;
    return true;
}

void recorder_collect(void)
{
    while (state.scanned < state.ended && scan(true, true))
        continue;
}

static void enqueue(const struct lap *lap)
{
    if (state.ended - state.entered == QUEUE_SIZE) {
        if (state.scanned == state.entered)
            scan(false, false);
        enter_estimates(NULL, 0);
    }
    *queued(state.ended++) = *lap;
}

static void enqueue_counted(void)
{
    VEC_EACH (kernel, state.counted) {
        struct habit *habit = &state.habits[*kernel];
        enqueue(&(struct lap){*kernel, habit->stream, habit->counted_since, habit->counted});
        habit->counted = 0;
    }
    state.counted.count = 0;
}

void recorder_end(struct lap *lap)
{
    recorder_mark(lap, ACTIVITY_NONE);
    lap->timed &= lap->marks != 0;
    struct habit *habit = &state.habits[lap->kernel];
    if (lap->timed || state.ended - state.scanned < BACKLOG) {
        enqueue_counted();
        enqueue(lap);
    } else if (habit->counted++ == 0) {
        habit->counted_since = lap->queued;
        habit->stream = lap->stream;
        VEC_PUSH(state.counted, lap->kernel);
    }
}

void recorder_flush(bool context_lives)
{
    enqueue_counted();
    while (state.scanned < state.ended)
        scan(context_lives, false);
    enter_estimates(NULL, 0);
    if (state.anchor)
        VEC_PUSH(state.spare, state.anchor);
    state.anchor = NULL;
    for (size_t i = 0; context_lives && i < state.spare.count; i++)
        cuda.cuEventDestroy(state.spare.at[i]);
    state.spare.count = 0;
}
