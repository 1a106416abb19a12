#include <math.h>

#include "common/backoff.h"
#include "runtime/client/client.h"

/* Work is timed if it is this long, or comes after so much that was not. Events cost some
 * microseconds. */
static const double LONG_SECONDS = 100e-6, UNWATCHED_SECONDS = 500e-6, LEAST_SECONDS = 3e-6;

/* So many of each kernel's first launches are timed. */
enum { FIRST_PROBES = 2 };

/* A rate at which copies are taken to run, to choose those that are timed. */
static const double COPY_RATE = 200e9;

/* A queue is short with this much work. A large launch that was never timed counts as half of it.
 */
static const double QUEUE_SECONDS = 2e-3;

/* A kernel may be waiting for the host, unless its analysis says otherwise. It gets so long to end.
 */
static const double PATIENCE_SECONDS = 0.2;

enum { GROWTH = 8 };

uint8_t watch_stream_number(struct client *client, CUstream stream)
{
    struct watch *watch = &client->watch;
    if (watch->lane || stream == CU_STREAM_LEGACY)
        return watch->lane;
    unsigned unused = watch->stream_count;
    for (unsigned i = watch->stream_count; i > 0; i--) {
        if (watch->streams[i - 1] == stream)
            return i;
        unused = watch->streams[i - 1] ? unused : i - 1;
    }
    if (unused == STREAMS_NUMBERED)
        return 0;
    watch->stream_count += unused == watch->stream_count;
    watch->streams[unused] = stream;
    return unused + 1;
}

void watch_stream_ends(struct client *client, CUstream stream)
{
    for (unsigned i = 0; i < client->watch.stream_count; i++)
        if (client->watch.streams[i] == stream)
            client->watch.streams[i] = NULL;
}

static struct kernel_times *times_of(struct watch *watch, uint32_t kernel)
{
    while (watch->kernels.count <= kernel)
        VEC_PUSH(watch->kernels, (struct kernel_times){0});
    return &watch->kernels.at[kernel];
}

double watch_estimate(const struct client *client, uint32_t kernel, double threads)
{
    const struct watch *watch = &client->watch;
    return kernel < watch->kernels.count ? watch->kernels.at[kernel].per_thread * threads : 0;
}

/* A launch that does not fill the GPU tells little of larger ones. */
void watch_note_time(struct client *client, uint32_t kernel, double threads, double seconds)
{
    times_of(&client->watch, kernel)->per_thread = seconds / fmax(threads, client->job.threads);
}

/* Even a query breaks a capture, and a call that is in the driver now may be starting one. */
static bool may_use_events(struct client *client)
{
    struct watch *watch = &client->watch;
    if (watch->resets != client->resets) {
        watch->resets = client->resets;
        watch->spare.count = watch->count = 0;
        watch->last_end = NULL;
    }
    return !client->order.captures && !client->order.in_driver && !client->order.several_contexts;
}

static double seconds_between(CUevent start, CUevent end)
{
    float milliseconds = 0;
    return cuda.cuEventElapsedTime(&milliseconds, start, end) == CUDA_SUCCESS ? milliseconds / 1e3
                                                                              : 0;
}

/*
 * A driver may finish setting up a kernel inside its first launch. If that took most of the time,
 * the rest is too uncertain, and this returns 0.
 */
static double seconds_of(const struct probe *probe)
{
    double seconds = seconds_between(probe->start, probe->end) - probe->setting_up;
    return seconds > probe->setting_up ? seconds : 0;
}

void watch_collect(struct client *client)
{
    struct watch *watch = &client->watch;
    while (watch->count && may_use_events(client) && watch->count &&
           cuda.cuEventQuery(watch->probes[watch->first].end) != CUDA_ERROR_NOT_READY) {
        struct probe probe = watch->probes[watch->first];
        watch->first = (watch->first + 1) % PROBES;
        watch->count--;
        double seconds = seconds_of(&probe);
        watch->clock = watch->last_end
                           ? fmax(watch->clock + seconds_between(watch->last_end, probe.end), 0)
                           : 1;
        if (probe.kernel != NO_KERNEL && seconds > 0)
            watch_note_time(client, probe.kernel, probe.threads, seconds);
        VEC_PUSH(watch->spare, probe.start);
        if (watch->last_end)
            VEC_PUSH(watch->spare, watch->last_end);
        watch->last_end = probe.end;
        link_tell(client,
                  (struct request){REQUEST_TIME, .time = {probe.position, seconds, watch->clock}},
                  NULL, 0);
    }
}

static bool is_watching(const struct client *client)
{
    return !client->control->is_resting && client->control->offload == OFFLOAD_NONE;
}

/* How many streams have timed launches in the queue, if they take turns with this one; or else 0.
 */
static unsigned count_streams(const struct watch *watch, CUstream stream)
{
    unsigned others = 0, between = 0;
    bool has_own = false, has_others = false;
    for (unsigned i = 0; i < watch->count; i++) {
        const struct probe *probe = &watch->probes[(watch->first + i) % PROBES];
        has_others |= probe->stream != stream;
        if (probe->kernel == NO_KERNEL)
            continue;
        if (probe->stream == stream) {
            between = has_own ? others : 0;
            others = 0;
            has_own = true;
        } else {
            others++;
        }
    }
    return has_others && (!between || !others) ? 0 : 1 + between;
}

/*
 * Only launches in this stream count, and only if they fill the GPU together with those of the
 * other streams. Unless the streams take turns, waiting would keep them from running side by side.
 */
static bool is_queue_long(const struct client *client, CUstream stream)
{
    const struct watch *watch = &client->watch;
    double seconds = 0, streams = count_streams(watch, stream);
    unsigned launches = 0;
    for (unsigned i = 0; i < watch->count; i++) {
        const struct probe *probe = &watch->probes[(watch->first + i) % PROBES];
        if (probe->stream != stream || probe->kernel == NO_KERNEL ||
            streams * probe->threads < client->job.threads)
            continue;
        double estimate = watch_estimate(client, probe->kernel, probe->threads);
        seconds += estimate > 0 ? estimate : QUEUE_SECONDS / 2;
        launches++;
    }
    return launches > 1 && seconds >= QUEUE_SECONDS;
}

static bool is_sure_to_end(const struct client *client, const struct probe *probe)
{
    if (probe->kernel == NO_KERNEL)
        return false;
    const struct kernel_status *status = &client->control->kernels[probe->kernel];
    return status->state >= KERNEL_ANALYSED &&
           !((const struct signature *)(client->control->signatures + status->signature))
                ->may_wait &&
           client->watch.stalled < probe->position;
}

static void pace(struct client *client, CUstream stream)
{
    struct watch *watch = &client->watch;
    struct backoff backoff = {0};
    for (watch_collect(client); is_queue_long(client, stream) && is_watching(client);
         watch_collect(client)) {
        const struct probe *oldest = &watch->probes[watch->first];
        double patience =
            PATIENCE_SECONDS + 2 * watch_estimate(client, oldest->kernel, oldest->threads);
        if (watch->stalled == oldest->position || !may_use_events(client) ||
            order_has_open_ends(client))
            return;
        if (backoff.since > 0 && clock_seconds() - backoff.since >
                                     patience * (is_sure_to_end(client, oldest) ? 16 : 1)) {
            watch->stalled = oldest->position;
            return;
        }
        pthread_mutex_unlock(&client->lock);
        backoff_wait(&backoff, BACKOFF_BUSY);
        pthread_mutex_lock(&client->lock);
    }
}

void watch_before_launch(struct client *client, const struct offer *offer)
{
    struct kernel_times *times = times_of(&client->watch, offer->kernel->number);
    double threads = launch_threads(&offer->launch);
    if (threads > client->job.threads && threads > GROWTH * times->most_threads) {
        *times = (struct kernel_times){.most_threads = threads};
        client->control->is_resting = false;
    }
    /* A rest may have begun before its first launch could be timed. */
    if (threads > client->job.threads && !times->probes && client->control->is_resting &&
        !times->has_woken) {
        times->has_woken = true;
        client->control->is_resting = false;
    }
    if (client->watch.count && is_watching(client))
        pace(client, offer->stream);
}

bool watch_ignores(const struct client *client, const struct offer *offer)
{
    /* Under a test's seed, it ignores half of all launches, so that many take the bypass. */
    bool is_drawn = client->order.draw >> 40 & 1;
    return !client->job.splits || is_drawn ||
           (client->control->is_resting && !client->job.predicts &&
            launch_threads(&offer->launch) <= client->job.threads);
}

static CUevent take_event(struct watch *watch)
{
    CUevent event = NULL;
    if (watch->spare.count)
        return watch->spare.at[--watch->spare.count];
    return cuda.cuEventCreate(&event, 0) == CUDA_SUCCESS ? event : NULL;
}

/* Like a launch, this blocks while the stream is full, which it may take another thread to end. */
static bool record(struct client *client, CUevent event, CUstream stream)
{
    order_enter_driver(client);
    CUresult result = event ? cuda.cuEventRecord(event, stream) : CUDA_ERROR_INVALID_HANDLE;
    order_leave_driver(client);
    return result == CUDA_SUCCESS;
}

static bool wants_probe(struct client *client, uint64_t position, double seconds, bool is_new)
{
    struct watch *watch = &client->watch;
    if (!position || !is_watching(client))
        return false;
    watch->unwatched += fmax(seconds, LEAST_SECONDS);
    if (!is_new && seconds < LONG_SECONDS && watch->unwatched < UNWATCHED_SECONDS)
        return false;
    return may_use_events(client) && watch->count < PROBES && order_single_context(client);
}

static void begin(struct client *client, struct probe *probe)
{
    client->watch.unwatched = 0;
    probe->resets = client->resets;
    probe->start = take_event(&client->watch);
    if (!record(client, probe->start, probe->stream))
        probe->start = NULL;
}

void watch_begin_launch(struct client *client, struct probe *probe, const struct offer *offer,
                        uint64_t position)
{
    uint32_t kernel = offer->kernel->number;
    double threads = launch_threads(&offer->launch),
           seconds = watch_estimate(client, kernel, threads);
    *probe = (struct probe){NULL, NULL, offer->stream, position, kernel, threads};
    if (!position)
        return;
    struct kernel_times *times = times_of(&client->watch, kernel);
    double side_by_side = offer->stream_number ? client->watch.stream_count : 1;
    bool is_new = times->probes < FIRST_PROBES ||
                  (!(seconds > 0) && side_by_side * threads > client->job.threads);
    if (!wants_probe(client, position, seconds, is_new))
        return;
    bool is_first = !times->probes++;
    if (is_first && offer->kernel->image)
        offer_load(offer);
    begin(client, probe);
    probe->began = is_first && !offer->kernel->routine ? clock_seconds() : 0;
}

void watch_begin_copy(struct client *client, struct probe *probe, CUstream stream, uint64_t bytes,
                      uint64_t position)
{
    *probe = (struct probe){NULL, NULL, stream, position, NO_KERNEL};
    watch_collect(client);
    if (wants_probe(client, position, (double)bytes / COPY_RATE, false))
        begin(client, probe);
}

void watch_end(struct client *client, struct probe *probe, CUresult result)
{
    struct watch *watch = &client->watch;
    if (!probe->start || probe->resets != client->resets)
        return;
    double calling = probe->began > 0 ? clock_seconds() - probe->began : 0;
    probe->setting_up = calling > QUEUEING_SECONDS ? calling : 0;
    if (result == CUDA_SUCCESS && may_use_events(client) && watch->count < PROBES &&
        record(client, probe->end = take_event(watch), probe->stream) && watch->count < PROBES) {
        watch->probes[(watch->first + watch->count++) % PROBES] = *probe;
        return;
    }
    VEC_PUSH(watch->spare, probe->start);
    if (probe->end)
        VEC_PUSH(watch->spare, probe->end);
}
