#include <math.h>
#include <string.h>
#include <unistd.h>

#include "common/backoff.h"
#include "common/clock.h"
#include "runtime/client/client.h"

enum { PATIENCE_SECONDS = 10 };

/* Most kernels that poll wait only for their own blocks. They get so long to end. */
static const double POLL_SECONDS = 0.5;

/* Work that RHAC cannot look into is seldom a poll, and gets so long at first. */
static const double UNKNOWN_WORK_SECONDS = 8;

/* With more streams than this, the others are all taken to follow the latest work. */
enum { STREAMS_MAX = 64 };

/* A test's seed keeps to each choice for a few calls. Now and then it leaves it to the daemon. */
static enum offload draw_offload(struct client *client)
{
    static const unsigned choices[] = {OFFLOAD_NONE,   OFFLOAD_NONE,   OFFLOAD_READY,
                                       OFFLOAD_ALWAYS, OFFLOAD_ALWAYS, OFFLOAD_ALWAYS,
                                       OFFLOAD_ALWAYS};
    struct order *order = &client->order;
    order->draw = (order->draw + client->job.policy_seed) * 6364136223846793005u + 1;
    if (order->draw >> 61 == 0)
        order->drawn = (order->draw >> 32) % (COUNT_OF(choices) + 1);
    return order->drawn < COUNT_OF(choices) ? choices[order->drawn] : client->control->offload;
}

enum offload order_offload(struct client *client)
{
    if (!client->job.splits)
        return OFFLOAD_NONE;
    if (client->memory.is_oversubscribed)
        return OFFLOAD_ALWAYS;
    return client->job.policy_seed ? draw_offload(client) : client->control->offload;
}

bool order_single_context(struct client *client)
{
    struct order *order = &client->order;
    CUcontext context = NULL;
    cuda.cuCtxGetCurrent(&context);
    if (!order->context)
        order->context = context;
    if (context && context != order->context)
        order->several_contexts = true;
    return context && !order->several_contexts;
}

/* Forgets the markers that are over, oldest first. Returns whether any are left. */
static bool prune(marker_list *markers)
{
    size_t over = 0;
    if (!markers->count)
        return false;
    CUstreamCaptureMode mode = driver_relax_captures();
    while (over < markers->count &&
           cuda.cuEventQuery(markers->at[over].event) != CUDA_ERROR_NOT_READY)
        cuda.cuEventDestroy(markers->at[over++].event);
    driver_restore_captures(mode);
    markers->count -= over;
    if (over)
        memmove(markers->at, markers->at + over, markers->count * sizeof *markers->at);
    return markers->count != 0;
}

bool order_has_open_ends(struct client *client)
{
    return prune(&client->order.open_ends) || client->order.open_end_lost;
}

bool order_may_be_held(const struct client *client)
{
    const struct order *order = &client->order;
    return order->open_ends.count || order->open_end_lost || order->polls.count;
}

/* An event behind all the work at home. Unlike one in the legacy stream, it holds nothing up. */
static bool mark_all(struct client *client, struct marker *marker)
{
    if (!cuda.cuCtxRecordEvent || !order_single_context(client) ||
        cuda.cuEventCreate(&marker->event, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return false;
    marker->context = client->order.context;
    if (cuda.cuCtxRecordEvent(marker->context, marker->event) == CUDA_SUCCESS)
        return true;
    cuda.cuEventDestroy(marker->event);
    return false;
}

bool order_await_unknown_work(struct client *client)
{
    struct order *order = &client->order;
    struct marker marker;
    if (!order->has_unknown_work || !mark_all(client, &marker))
        return true;
    order->has_unknown_work = false;
    /* A program that signals to such kernels again and again must not lose as much each time. */
    double deadline =
        clock_seconds() + fmax(ldexp(UNKNOWN_WORK_SECONDS, -order->unended_waits), POLL_SECONDS);
    for (struct backoff backoff = {0}; cuda.cuEventQuery(marker.event) == CUDA_ERROR_NOT_READY;
         backoff_wait(&backoff, BACKOFF_BUSY)) {
        if (clock_seconds() > deadline) {
            order->unended_waits++;
            VEC_PUSH(order->open_ends, marker);
            return false;
        }
    }
    cuda.cuEventDestroy(marker.event);
    return true;
}

bool order_may_wait(struct client *client)
{
    struct order *order = &client->order;
    return !order->captures && !order->in_driver && !order_has_open_ends(client) &&
           !prune(&order->polls) && order_await_unknown_work(client);
}

enum reason order_obstacle_now(struct client *client)
{
    if (!order_single_context(client))
        return REASON_CONTEXTS;
    if (client->order.captures)
        return REASON_CAPTURE;
    return order_has_open_ends(client) ? REASON_WAITS_FOR_HOST : REASON_NONE;
}

static void give_up_on_polls(struct order *order)
{
    VEC_EACH (marker, order->polls)
        VEC_PUSH(order->open_ends, *marker);
    order->polls.count = 0;
}

enum reason order_obstacle(struct client *client)
{
    struct order *order = &client->order;
    struct backoff backoff = {0};
    enum reason obstacle;
    while (!(obstacle = order_obstacle_now(client)) && (prune(&order->polls) || order->in_driver)) {
        if (!order->polls.count) {
            pthread_cond_wait(&client->call_returned, &client->lock);
        } else if (backoff.since > 0 && clock_seconds() > backoff.since + POLL_SECONDS) {
            give_up_on_polls(order);
        } else {
            pthread_mutex_unlock(&client->lock);
            backoff_wait(&backoff, BACKOFF_BUSY);
            pthread_mutex_lock(&client->lock);
        }
    }
    return obstacle;
}

CUresult order_wait_home(struct client *client)
{
    struct order *order = &client->order;
    if (!order->home_pending)
        return CUDA_SUCCESS;
    CUresult result = cuda.cuCtxSynchronize();
    order->home_pending = result != CUDA_SUCCESS;
    order->events_pending &= order->home_pending;
    return result;
}

void order_expect_events(struct client *client)
{
    client->order.home_pending |= client->order.events_pending;
}

void order_note_offload(struct client *client, CUstream stream, uint64_t position)
{
    struct order *order = &client->order;
    size_t kept = 0;
    VEC_EACH (work, order->streams) {
        if (work->stream != stream && work->position > link_finished(client))
            order->streams.at[kept++] = *work;
    }
    order->streams.count = kept;
    if (kept < STREAMS_MAX)
        VEC_PUSH(order->streams, (struct stream_work){stream, position});
    else
        order->barrier = order->untracked = position;
    order->last = position;
    order->is_remote = true;
}

static bool is_blocking(CUstream stream)
{
    unsigned flags = 0;
    return cuda.cuStreamGetFlags(stream, &flags) != CUDA_SUCCESS ||
           !(flags & CU_STREAM_NON_BLOCKING);
}

/* The legacy stream is taken to follow all others, since they may have been destroyed meanwhile. */
uint64_t order_own_position(struct client *client, CUstream stream)
{
    const struct order *order = &client->order;
    uint64_t position = order->untracked;
    VEC_EACH (work, order->streams) {
        if (work->position > position && work->position > link_finished(client) &&
            (work->stream == stream || stream == CU_STREAM_LEGACY ||
             (work->stream == CU_STREAM_LEGACY && is_blocking(stream))))
            position = work->position;
    }
    return position;
}

uint64_t order_position(struct client *client, CUstream stream)
{
    uint64_t position = order_own_position(client, stream);
    return position > client->order.barrier ? position : client->order.barrier;
}

/* A new stream may get the same handle, and must not inherit this one's work. */
void order_stream_ends(struct client *client, CUstream stream)
{
    watch_stream_ends(client, stream);
    VEC_EACH (work, client->order.streams) {
        if (work->stream == stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
            work->stream = NULL;
    }
}

CUresult on_stream_destroy(struct client *client, struct call *call)
{
    order_stream_ends(client, call_stream(call));
    return order_forward_unlocked(client, call);
}

CUresult order_wait_ranks(struct client *client, uint64_t position)
{
    link_await(client, position, true);
    if (client->order.has_printed && (position || client->order.last <= link_finished(client))) {
        client->order.has_printed = false;
        link_ask(client, (struct request){REQUEST_OUTPUT}, NULL, 0);
    }
    return client_fault(client);
}

static CUdeviceptr gate_of(struct client *client)
{
    struct order *order = &client->order;
    struct control *control = client->control;
    if (!order->has_tried_gate &&
        cuda.cuMemHostRegister(control->page, sizeof control->page, CU_MEMHOSTREGISTER_DEVICEMAP) ==
            CUDA_SUCCESS)
        cuda.cuMemHostGetDevicePointer(&order->gate, control->page, 0);
    order->has_tried_gate = true;
    return order->gate;
}

static bool wait_for_word(const struct order *order, CUstream stream, size_t offset, uint64_t value)
{
    return !value || cuda.cuStreamWaitValue64(stream, order->gate + offset, value,
                                              CU_STREAM_WAIT_VALUE_GEQ) == CUDA_SUCCESS;
}

/* Later work in the stream may read what the ranks have written to pinned memory. */
static bool wait_at_gate(struct client *client, CUstream stream, uint64_t position)
{
    return gate_of(client) &&
           wait_for_word(&client->order, stream, offsetof(struct control, finished), position) &&
           wait_for_word(&client->order, stream, offsetof(struct control, written_back),
                         writebacks_hasten(client, position));
}

/* The lock stays held, since the caller may just have had data fetched. */
CUresult order_follow(struct client *client, CUstream stream, uint64_t position)
{
    struct order *order = &client->order;
    managed_note_stream(stream);
    uint64_t own = order_position(client, stream);
    position = position > own ? position : own;
    bool has_finished = link_has_finished(client, position);
    if (!has_finished && (order->has_printed || order->captures || !order_single_context(client) ||
                          !wait_at_gate(client, stream, position)))
        link_await(client, position, false);
    return order->has_printed ? order_wait_ranks(client, position) : client_fault(client);
}

CUresult order_gather(struct client *client, uint32_t kernel)
{
    struct order *order = &client->order;
    bool was_remote = order->is_remote;
    if (!was_remote && client->memory.blank <= order->gathered)
        return client_fault(client);
    uint64_t position;
    order->is_remote = false;
    CUresult result =
        link_request(client, (struct request){REQUEST_GATHER, .kernel = kernel}, &position);
    if (result != CUDA_SUCCESS) {
        order->is_remote = was_remote;
        return result;
    }
    order->gathered = position;
    if (was_remote)
        order->barrier = order->last = position;
    variables_recall_all(client);
    return client_fault(client);
}

bool order_is_settled(struct client *client)
{
    const struct order *order = &client->order;
    const struct control *control = client->control;
    return !order->is_remote && !order->has_printed && !order->captures &&
           client->memory.blank <= order->gathered && order->last <= control->finished &&
           client->writebacks.last <= control->written_back &&
           order_offload(client) == OFFLOAD_NONE && !client_fault(client);
}

CUresult order_return_home(struct client *client, uint32_t kernel)
{
    if (!client->order.is_remote || (client->managed.is_in_use && client->control->is_remote))
        return CUDA_SUCCESS;
    return order_gather(client, kernel);
}

CUresult order_forward_unlocked(struct client *client, const struct call *call)
{
    pthread_mutex_unlock(&client->lock);
    CUresult result = call_forward(call);
    pthread_mutex_lock(&client->lock);
    return result;
}

void order_enter_driver(struct client *client)
{
    client->order.in_driver++;
    pthread_mutex_unlock(&client->lock);
}

void order_leave_driver(struct client *client)
{
    pthread_mutex_lock(&client->lock);
    client->order.in_driver--;
    pthread_cond_broadcast(&client->call_returned);
}

void order_begin_home(struct client *client)
{
    if (memory_has_heap(client))
        order_single_context(client);
    order_enter_driver(client);
}

void order_end_home(struct client *client)
{
    order_leave_driver(client);
    client->order.home_pending = true;
}

CUresult order_run_at_home(struct client *client, const struct call *call)
{
    order_begin_home(client);
    CUresult result = call_forward(call);
    order_end_home(client);
    return result;
}

void order_await_calls(struct client *client)
{
    while (client->order.in_driver)
        pthread_cond_wait(&client->call_returned, &client->lock);
}

void order_pause(struct client *client)
{
    pthread_mutex_unlock(&client->lock);
    usleep(20);
    pthread_mutex_lock(&client->lock);
}

void order_await_open_ends(struct client *client, const char *cause)
{
    struct order *order = &client->order;
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (prune(&order->open_ends)) {
        if (deadline && clock_seconds() > deadline) {
            log_line("with %s, work waits for earlier host functions, and has for %d s. "
                     "If one of them waits for the host, the program is stuck",
                     cause, PATIENCE_SECONDS);
            deadline = 0;
        }
        order_pause(client);
    }
}

/* Its stream is not known, so it cannot wait at a gate. */
CUresult order_run_after_gather(struct client *client, const struct call *call)
{
    link_tell(client, (struct request){REQUEST_SAW_CALL}, NULL, 0);
    CUresult result = order_gather(client, NO_KERNEL);
    link_await(client, client->order.last, false);
    if (result == CUDA_SUCCESS)
        result = client->order.has_printed ? order_follow(client, CU_STREAM_LEGACY, 0)
                                           : client_fault(client);
    if (result == CUDA_SUCCESS)
        result = order_run_at_home(client, call);
    client->order.has_unknown_work = true;
    arrays_note_call(client);
    return result;
}

CUresult on_anything(struct client *client, struct call *call)
{
    graphs_note_call(client, call);
    return order_run_after_gather(client, call);
}

CUresult on_mark(struct client *client, struct call *call)
{
    CUresult result = order_wait_ranks(client, client->order.last);
    return result == CUDA_SUCCESS ? order_run_at_home(client, call) : result;
}

CUresult on_enqueue(struct client *client, struct call *call)
{
    return order_run_at_home(client, call);
}

bool order_is_captured(const struct client *client, CUstream stream)
{
    CUstreamCaptureStatus capture;
    return client->order.captures && cuda.cuStreamIsCapturing(stream, &capture) == CUDA_SUCCESS &&
           capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void mark(struct client *client, marker_list *markers, CUstream stream)
{
    struct order *order = &client->order;
    prune(markers);
    if (order_is_captured(client, stream))
        return;
    struct marker marker = {0};
    cuda.cuCtxGetCurrent(&marker.context);
    if (cuda.cuEventCreate(&marker.event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
        cuda.cuEventRecord(marker.event, stream) == CUDA_SUCCESS)
        VEC_PUSH(*markers, marker);
    else
        order->open_end_lost = true;
}

void order_note_poll(struct client *client, CUstream stream)
{
    mark(client, &client->order.polls, stream);
}

static CUresult mark_after(struct client *client, const struct call *call, CUresult result)
{
    if (result == CUDA_SUCCESS && memory_has_heap(client))
        mark(client, &client->order.open_ends, call_stream(call));
    return result;
}

CUresult on_open_ended(struct client *client, struct call *call)
{
    return mark_after(client, call, order_run_after_gather(client, call));
}

/* A host function must not run after a fault, so it cannot wait at a gate. */
CUresult on_host_call(struct client *client, struct call *call)
{
    CUresult result = order_wait_ranks(client, order_position(client, call_stream(call)));
    return mark_after(client, call,
                      result == CUDA_SUCCESS ? order_run_at_home(client, call) : result);
}

/*
 * Captured calls do not happen now, and need no data. Other streams' work runs at home meanwhile,
 * after a gather. So what a gather would need the driver for, which breaks a capture, is done
 * first.
 */
CUresult on_begin_capture(struct client *client, struct call *call)
{
    bool gathers = client->memory.is_oversubscribed || client->managed.is_in_use;
    if (!gathers)
        variables_recall_all(client);
    CUresult result = gathers ? order_gather(client, NO_KERNEL) : CUDA_SUCCESS;
    if (gathers)
        link_await(client, client->order.last, false);
    /* Other threads must know from before the driver does. */
    client->order.captures++;
    result = result == CUDA_SUCCESS ? order_run_at_home(client, call) : result;
    client->order.captures -= result != CUDA_SUCCESS;
    return result;
}

CUresult on_end_capture(struct client *client, struct call *call)
{
    CUresult result = call_forward(call);
    if (client->order.captures &&
        (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
         result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
        client->order.captures--;
    return result;
}

/* A green context's streams take work without its ever being current. */
CUresult on_green_context(struct client *client, struct call *call)
{
    client->order.several_contexts = true;
    return on_anything(client, call);
}

static void drop_markers(marker_list *markers, CUcontext context)
{
    size_t kept = 0;
    VEC_EACH (marker, *markers) {
        if (marker->context != context)
            markers->at[kept++] = *marker;
    }
    markers->count = kept;
}

void order_context_ended(struct client *client, CUcontext context)
{
    drop_markers(&client->order.open_ends, context);
    drop_markers(&client->order.polls, context);
}

bool order_ends_heap(const struct client *client, CUcontext context)
{
    const struct order *order = &client->order;
    return !order->several_contexts && (!order->context || order->context == context);
}

void order_forget(struct client *client)
{
    struct order *order = &client->order;
    VEC_FREE(order->open_ends);
    VEC_FREE(order->polls);
    VEC_FREE(order->streams);
    *order = (struct order){.in_driver = order->in_driver, .draw = order->draw};
}
