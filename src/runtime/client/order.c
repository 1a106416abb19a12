/*
 * Split work runs in the order of submission, after all home work submitted before it and before
 * all submitted after it. That is a valid order for any streams and events, unless home work waits
 * for something that the host has yet to do. So nothing is split while such work is outstanding.
 */
#include <string.h>

#include "common/alloc.h"
#include "runtime/client/variables.h"

static struct {
    CUcontext context;
    bool several_contexts;
    unsigned captures;
    VEC(CUevent) open_ends; /* each follows work that may wait for the host */
    bool open_end_lost;
} order;

CUresult order_wait_split(void)
{
    if (client.split_pending)
        link_ask((struct request){REQUEST_WAIT}, NULL, 0, -1);
    return client.fault;
}

CUresult order_gather(void)
{
    if (client.spread || client.split_pending)
        link_ask((struct request){REQUEST_GATHER}, NULL, 0, -1);
    variables_recall_all();
    return client.fault;
}

CUresult order_forward_unlocked(const struct call *call)
{
    pthread_mutex_unlock(&client.lock);
    CUresult result = call_forward(call);
    pthread_mutex_lock(&client.lock);
    return result;
}

bool order_single_context(void)
{
    CUcontext context = NULL;
    cuda.cuCtxGetCurrent(&context);
    if (!order.context)
        order.context = context;
    if (context && context != order.context)
        order.several_contexts = true;
    return context && !order.several_contexts;
}

CUresult order_run_at_home(const struct call *call)
{
    if (client.splits)
        order_single_context();
    client.in_driver++;
    CUresult result = order_forward_unlocked(call);
    client.in_driver--;
    client.home_pending = true;
    pthread_cond_broadcast(&client.call_returned);
    return result;
}

/* Forgets the open ends that are over, oldest first. */
static void prune_open_ends(void)
{
    size_t over = 0;
    while (over < order.open_ends.count &&
           cuda.cuEventQuery(order.open_ends.at[over]) != CUDA_ERROR_NOT_READY)
        cuda.cuEventDestroy(order.open_ends.at[over++]);
    order.open_ends.count -= over;
    if (over)
        memmove(order.open_ends.at, order.open_ends.at + over,
                order.open_ends.count * sizeof *order.open_ends.at);
}

static const char *obstacle_now(void)
{
    if (!order_single_context())
        return "the program uses more than one CUDA context";
    if (order.captures)
        return "a stream was being captured";
    prune_open_ends();
    if (order.open_ends.count || order.open_end_lost)
        return "a graph, a host callback or a wait on a value was outstanding";
    return NULL;
}

const char *order_obstacle(void)
{
    const char *obstacle;
    while (!(obstacle = obstacle_now()) && client.in_driver)
        pthread_cond_wait(&client.call_returned, &client.lock);
    return obstacle;
}

CUresult order_wait_home(void)
{
    CUresult result = client.home_pending ? cuda.cuCtxSynchronize() : CUDA_SUCCESS;
    client.home_pending = result != CUDA_SUCCESS;
    return result;
}

CUresult on_anything(struct call *call)
{
    return order_gather() ? client.fault : order_run_at_home(call);
}

CUresult on_wait(struct call *call)
{
    return order_wait_split() ? client.fault : order_forward_unlocked(call);
}

CUresult on_mark(struct call *call)
{
    return order_wait_split() ? client.fault : order_run_at_home(call);
}

CUresult on_enqueue(struct call *call)
{
    return order_run_at_home(call);
}

static void mark_open_end(CUstream stream)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (order.captures)
        cuda.cuStreamIsCapturing(stream, &capture);
    else
        prune_open_ends();
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE)
        return;
    CUevent event;
    if (cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
        cuda.cuEventRecord(event, stream) == CUDA_SUCCESS)
        VEC_PUSH(order.open_ends, event);
    else
        order.open_end_lost = true;
}

CUresult on_open_ended(struct call *call)
{
    CUresult result = on_anything(call);
    CUstream stream = ARG(call, call->entry->rule->stream, CUstream);
    if (result == CUDA_SUCCESS && client.splits)
        mark_open_end(!stream && call->entry->per_thread ? CU_STREAM_PER_THREAD : stream);
    return result;
}

/* Captured calls do not happen now, so the directory could not follow them: all stays at home. */
CUresult on_begin_capture(struct call *call)
{
    CUresult result = on_anything(call);
    order.captures += result == CUDA_SUCCESS;
    return result;
}

CUresult on_end_capture(struct call *call)
{
    CUresult result = call_forward(call);
    if (order.captures &&
        (result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED ||
         result == CUDA_ERROR_STREAM_CAPTURE_UNJOINED))
        order.captures--;
    return result;
}

/* Allocations die with their context. With several, which were whose is not known, so all stay. */
void order_context_ended(CUcontext context)
{
    client.resets++;
    if (order.several_contexts || (order.context && order.context != context))
        return;
    variables_forget();
    if (client.splits)
        link_ask((struct request){REQUEST_RESET}, NULL, 0, -1);
    memory_forget();
    VEC_FREE(order.open_ends);
    memset(&order, 0, sizeof order);
    client.home_pending = false;
}

/* A green context's streams take work without its ever being current. */
CUresult on_green_context(struct call *call)
{
    order.several_contexts = true;
    return on_anything(call);
}
