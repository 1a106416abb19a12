#include "runtime/record/recorder.h"

#include <string.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/map.h"

/* Timed are the first laps of each kind, one after so many seconds, and by chance one in so many.
 */
enum { FIRST_LAUNCHES = 32, ONE_IN = 128 };
static const double SECONDS_PER_TIMING = 0.5e-3;

/* While the device is so many laps behind, estimated ones are only counted, to leave room. */
enum { QUEUE_SIZE = 4096, BACKLOG = QUEUE_SIZE / 2 };

/* What like laps have in common. It is a key, and so has no padding. */
struct lap_kind {
    uint32_t kernel;
    uint8_t threads_log2, bytes_log2;
    uint16_t is_rest;
};

/* What the timed laps of one kind took. */
struct habit {
    struct lap_kind kind;
    uint64_t begun, timed;
    double total, last[ACTIVITIES];
    uint64_t counted; /* laps that were only counted, and the stream and time of the first */
    CUstream stream;
    double counted_since;
};

struct recorder {
    struct record *record;
    record_event_fn *record_event;
    void *context;
    struct map habits;           /* by kind */
    VEC(struct habit *) counted; /* those with laps that were only counted */
    struct lap *queue; /* the laps from `entered` to `ended`, of which some lead up to `scanned` */
    uint64_t entered, scanned, ended;
    VEC(CUevent) spare;

    double last_timing, untimed_since;
    uint32_t dice;

    CUevent anchor; /* the last event that was read, and its time by the host's clock */
    double anchor_time;
    double idle_from; /* the end of the last lap that was entered */
};

struct recorder *recorder_create(struct record *record, record_event_fn *record_event,
                                 void *context)
{
    struct recorder recorder = {record, record_event, context,
                                .queue = xcalloc(QUEUE_SIZE, sizeof *recorder.queue)};
    return xmemdup(&recorder, sizeof recorder);
}

/* The client does without libm. */
static double larger(double a, double b)
{
    return a > b ? a : b;
}

static struct lap *queued(struct recorder *recorder, uint64_t index)
{
    return &recorder->queue[index % QUEUE_SIZE];
}

static uint8_t floor_log2(uint64_t size)
{
    return size ? 63 - __builtin_clzll(size) : UINT8_MAX;
}

static struct habit *habit_of(struct recorder *recorder, struct lap_work work)
{
    uint64_t threads = work.threads < (double)UINT64_MAX ? (uint64_t)work.threads : UINT64_MAX;
    struct lap_kind kind = {record_kernel(work.kernel), floor_log2(threads), floor_log2(work.bytes),
                            work.is_rest};
    struct habit *habit = map_get(&recorder->habits, &kind, sizeof kind);
    if (!habit) {
        habit = xmemdup(&(struct habit){kind}, sizeof *habit);
        map_put(&recorder->habits, &kind, sizeof kind, habit);
    }
    return habit;
}

/* Chance keeps the sample from falling in step with the program's loops. */
static bool is_due(struct recorder *recorder, const struct lap *lap)
{
    struct habit *habit = lap->habit;
    recorder->dice = recorder->dice * 1664525 + 1013904223;
    recorder->untimed_since += habit->timed ? habit->total / (double)habit->timed : 0;
    return habit->begun++ < FIRST_LAUNCHES || habit->kind.kernel == FOR_NO_KERNEL ||
           (recorder->dice >> 16) % ONE_IN == 0 ||
           larger(lap->queued - recorder->last_timing, recorder->untimed_since) >
               SECONDS_PER_TIMING;
}

void recorder_begin(struct recorder *recorder, struct lap *lap, struct lap_work work,
                    CUstream stream, bool may_time)
{
    *lap = (struct lap){habit_of(recorder, work), stream, clock_seconds(), 1};
    if (!may_time || !is_due(recorder, lap))
        return;
    recorder_collect(recorder);
    lap->timed = recorder->ended - recorder->scanned + recorder->counted.count < QUEUE_SIZE;
    recorder->last_timing = lap->queued = clock_seconds();
    recorder->untimed_since = 0;
}

void recorder_untime(struct recorder *recorder, struct lap *lap)
{
    while (lap->marks)
        VEC_PUSH(recorder->spare, lap->events[--lap->marks]);
    lap->timed = false;
}

void recorder_mark(struct recorder *recorder, struct lap *lap, enum activity activity)
{
    if (!lap->timed || activity == (lap->marks ? lap->activities[lap->marks - 1] : ACTIVITY_NONE))
        return;
    /* The last mark is kept for the end. */
    if (lap->marks >= LAP_MARKS - (activity != ACTIVITY_NONE))
        return;
    CUevent event = recorder->spare.count ? recorder->spare.at[--recorder->spare.count] : NULL;
    if (!event && cuda.cuEventCreate(&event, CU_EVENT_DEFAULT) != CUDA_SUCCESS) {
        recorder_untime(recorder, lap);
        return;
    }
    lap->activities[lap->marks] = activity;
    lap->events[lap->marks++] = event;
    if (recorder->record_event(recorder->context, event, lap->stream) != CUDA_SUCCESS)
        recorder_untime(recorder, lap);
}

static double expected(const struct lap *lap)
{
    double seconds = 0;
    for (int activity = 0; activity < ACTIVITIES; activity++)
        seconds += lap->habit->last[activity];
    return seconds * (double)lap->count;
}

static void count_launches(struct recorder *recorder, const struct lap *lap, bool are_timed)
{
    struct tally *tally = &recorder->record->tallies[lap->habit->kind.kernel];
    uint64_t launches = lap->habit->kind.is_rest ? 0 : lap->count;
    tally->launches += launches;
    tally->timed += are_timed ? launches : 0;
}

static void enter_estimate(struct recorder *recorder, const struct lap *lap, double scale)
{
    static const enum activity order[] = {ACTIVITY_TRANSFER, ACTIVITY_COMPUTE, ACTIVITY_MERGE,
                                          ACTIVITY_HOME};
    double start = larger(recorder->idle_from, lap->queued);
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        double busy = scale * (double)lap->count * lap->habit->last[order[i]];
        if (busy > 0)
            record_add(recorder->record, (struct span){order[i], lap->habit->kind.kernel, start,
                                                       start + busy, busy, lap->count});
        start += busy;
    }
    recorder->idle_from = start;
    count_launches(recorder, lap, false);
}

/*
 * Timing makes a short launch look longer. So estimates are shrunk to end before the next timed
 * lap starts, if that had to wait for them.
 */
static void enter_estimates(struct recorder *recorder, const struct lap *next, double deadline)
{
    double total = 0,
           start = larger(recorder->idle_from, queued(recorder, recorder->entered)->queued);
    for (uint64_t i = recorder->entered; i < recorder->scanned; i++) {
        total += expected(queued(recorder, i));
        next = next && next->stream == queued(recorder, i)->stream ? next : NULL;
    }
    bool shrink = next && deadline > start && total > deadline - start;
    for (; recorder->entered < recorder->scanned; recorder->entered++)
        enter_estimate(recorder, queued(recorder, recorder->entered),
                       shrink ? (deadline - start) / total : 1);
}

/* The device gives only differences. It cannot have begun a lap before the host queued it. */
static bool read_times(struct recorder *recorder, const struct lap *lap, double *times)
{
    float milliseconds;
    times[0] = lap->queued;
    if (recorder->anchor &&
        cuda.cuEventElapsedTime(&milliseconds, recorder->anchor, lap->events[0]) == CUDA_SUCCESS)
        times[0] = larger(times[0], recorder->anchor_time + milliseconds / 1e3);
    for (int i = 1; i < lap->marks; i++) {
        if (cuda.cuEventElapsedTime(&milliseconds, lap->events[i - 1], lap->events[i]) !=
            CUDA_SUCCESS)
            return false;
        times[i] = times[i - 1] + larger(milliseconds / 1e3, 0);
    }
    return true;
}

static void learn_habit(const struct lap *lap, const double *times)
{
    struct habit *habit = lap->habit;
    int last = lap->marks - 1;
    memset(habit->last, 0, sizeof habit->last);
    for (int i = 0; i < last; i++)
        if (lap->activities[i] != ACTIVITY_NONE)
            habit->last[lap->activities[i]] += times[i + 1] - times[i];
    habit->total += expected(lap);
    habit->timed++;
}

static void enter_timed(struct recorder *recorder, struct lap *lap, const double *times)
{
    int last = lap->marks - 1;
    learn_habit(lap, times);
    enter_estimates(recorder, lap, times[0]);
    for (int i = 0; i < last; i++)
        if (lap->activities[i] != ACTIVITY_NONE)
            record_add(recorder->record,
                       (struct span){lap->activities[i], lap->habit->kind.kernel, times[i],
                                     times[i + 1], times[i + 1] - times[i], 1, 1});
    count_launches(recorder, lap, true);
    recorder->entered++;

    recorder->idle_from = recorder->anchor_time = times[last];
    if (recorder->anchor)
        VEC_PUSH(recorder->spare, recorder->anchor);
    recorder->anchor = lap->events[--lap->marks];
}

/* Returns false at a lap that is still running, unless that is to be estimated. */
static bool scan(struct recorder *recorder, bool may_ask, bool may_stop)
{
    struct lap *lap = queued(recorder, recorder->scanned);
    if (lap->timed && may_ask) {
        double times[LAP_MARKS] = {0};
        CUresult result = cuda.cuEventQuery(lap->events[lap->marks - 1]);
        if (result == CUDA_ERROR_NOT_READY && may_stop)
            return false;
        if (result == CUDA_SUCCESS && read_times(recorder, lap, times))
            enter_timed(recorder, lap, times);
    }
    recorder_untime(recorder, lap);
    recorder->scanned++;
    return true;
}

void recorder_collect(struct recorder *recorder)
{
    while (recorder->scanned < recorder->ended && scan(recorder, true, true))
        continue;
}

static void enqueue(struct recorder *recorder, const struct lap *lap)
{
    if (recorder->ended - recorder->entered == QUEUE_SIZE) {
        if (recorder->scanned == recorder->entered)
            scan(recorder, false, false);
        enter_estimates(recorder, NULL, 0);
    }
    *queued(recorder, recorder->ended++) = *lap;
}

static void enqueue_counted(struct recorder *recorder)
{
    VEC_EACH (each, recorder->counted) {
        struct habit *habit = *each;
        enqueue(recorder,
                &(struct lap){habit, habit->stream, habit->counted_since, habit->counted});
        habit->counted = 0;
    }
    recorder->counted.count = 0;
}

void recorder_end(struct recorder *recorder, struct lap *lap)
{
    recorder_mark(recorder, lap, ACTIVITY_NONE);
    lap->timed &= lap->marks != 0;
    struct habit *habit = lap->habit;
    if (lap->timed || recorder->ended - recorder->scanned < BACKLOG) {
        enqueue_counted(recorder);
        enqueue(recorder, lap);
    } else if (habit->counted++ == 0) {
        habit->counted_since = lap->queued;
        habit->stream = lap->stream;
        VEC_PUSH(recorder->counted, habit);
    }
}

void recorder_flush(struct recorder *recorder, bool context_lives)
{
    enqueue_counted(recorder);
    while (recorder->scanned < recorder->ended)
        scan(recorder, context_lives, false);
    enter_estimates(recorder, NULL, 0);
    if (recorder->anchor)
        VEC_PUSH(recorder->spare, recorder->anchor);
    recorder->anchor = NULL;
    for (size_t i = 0; context_lives && i < recorder->spare.count; i++)
        cuda.cuEventDestroy(recorder->spare.at[i]);
    recorder->spare.count = 0;
}
