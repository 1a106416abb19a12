#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/client/client.h"
#include "runtime/client/thread.h"
#include "runtime/paging/views.h"

static void note_context(struct client *client)
{
    CUcontext context = NULL;
    cuda.cuCtxGetCurrent(&context);
    pthread_mutex_lock(&client->managed.contexts_lock);
    size_t at = 0;
    while (at < client->managed.contexts.count && client->managed.contexts.at[at] != context)
        at++;
    if (context && at == client->managed.contexts.count)
        VEC_PUSH(client->managed.contexts, context);
    pthread_mutex_unlock(&client->managed.contexts_lock);
}

void managed_context_ends(struct client *client, CUcontext context)
{
    pthread_mutex_lock(&client->managed.contexts_lock);
    client->managed.ends.count = 0;
    for (size_t at = 0; at < client->managed.contexts.count; at++)
        if (client->managed.contexts.at[at] == context)
            client->managed.contexts.at[at] =
                client->managed.contexts.at[--client->managed.contexts.count];
    pthread_mutex_unlock(&client->managed.contexts_lock);
}

static _Thread_local CUstream latest_stream;

void managed_note_stream(CUstream stream)
{
    latest_stream = stream;
}

/* Work beside a capture gets an event, since waiting for a whole context would break the capture.
 */
static void mark_beside_capture(struct client *client, CUstream stream)
{
    CUevent end;
    CUstreamCaptureStatus capture;
    if (!stream || !client->order.captures ||
        cuda.cuStreamIsCapturing(stream, &capture) != CUDA_SUCCESS ||
        capture != CU_STREAM_CAPTURE_STATUS_NONE ||
        cuda.cuEventCreate(&end, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS)
        return;
    cuda.cuEventRecord(end, stream);
    pthread_mutex_lock(&client->managed.contexts_lock);
    VEC_PUSH(client->managed.ends, end);
    pthread_mutex_unlock(&client->managed.contexts_lock);
}

/* The work from before a capture has ended, and what the capture holds does not run. */
static void wait_for_device(struct client *client)
{
    pthread_mutex_lock(&client->managed.contexts_lock);
    VEC_EACH (end, client->managed.ends) {
        CUstreamCaptureMode mode = driver_relax_captures();
        cuda.cuEventSynchronize(*end);
        cuda.cuEventDestroy(*end);
        driver_restore_captures(mode);
    }
    client->managed.ends.count = 0;
    for (size_t at = 0; at < client->managed.contexts.count && !client->order.captures; at++) {
        CUcontext popped;
        if (cuda.cuCtxPushCurrent(client->managed.contexts.at[at]) == CUDA_SUCCESS) {
            cuda.cuCtxSynchronize();
            cuda.cuCtxPopCurrent(&popped);
        }
    }
    pthread_mutex_unlock(&client->managed.contexts_lock);
}

/* The gate must be closed. Afterwards the host can use all managed memory. */
static void become_quiet(struct client *client)
{
    if (client->managed.quiet)
        return;
    wait_for_device(client);
    client->managed.quiet = true;
    if (!client->managed.eager) {
        link_post(client, (struct request){REQUEST_QUIET}, NULL, 0);
        return;
    }
    pthread_mutex_lock(&client->lock);
    link_ask(client, (struct request){REQUEST_QUIET}, NULL, 0);
    pthread_mutex_unlock(&client->lock);
}

static void settle(struct client *client)
{
    pthread_rwlock_wrlock(&client->managed.gate);
    become_quiet(client);
    pthread_rwlock_unlock(&client->managed.gate);
}

static void *keep_gate(void *context)
{
    struct client *client = context;
    atomic_uint *wanted = &client->control->quiet_wanted;
    for (;;) {
        while (*wanted == client->managed.answered)
            syscall(SYS_futex, wanted, FUTEX_WAIT, client->managed.answered, NULL);
        client->managed.answered = *wanted;
        settle(client);
    }
    return NULL;
}

static int start_gatekeeper(struct client *client, struct error *error)
{
    return thread_start(keep_gate, client, "rhac-gate") ? 0
                                                        : fail(error, "no thread can be started");
}

void managed_start_using(struct client *client)
{
    struct managed *managed = &client->managed;
    if (managed->views)
        return;
    struct error error = {"the daemon could not serve it"};
    int link;
    managed->views = views_open(&link, &error);
    struct reply reply = {REPLY_REFUSED};
    if (managed->views) {
        link_send_descriptor(client, link);
        close(link);
        reply = link_ask(client, (struct request){REQUEST_PAGING}, NULL, 0);
    }
    managed->eager = reply.is_eager;
    if (reply.type == REPLY_REFUSED || (!managed->eager && start_gatekeeper(client, &error) < 0))
        log_fatal("cannot set up managed memory: %s", error.text);
    note_context(client);
    managed->is_in_use = true;
}

uint64_t managed_map(struct client *client, struct reply reply)
{
    struct error error;
    uint64_t span = reply.end - reply.start;
    int status = views_map(client->managed.views, reply.start, span, client->link.descriptor,
                           reply.offset, &error);
    close(client->link.descriptor);
    if (status < 0)
        log_line("cannot map managed memory: %s", error.text);
    return status < 0 ? 0 : span;
}

void managed_unmap(uint64_t address, uint64_t span)
{
    struct error error;
    if (views_unmap(address, span, &error) < 0)
        log_fatal("cannot unmap managed memory: %s", error.text);
}

/* A host function may fault, which is served only until the program resumes. */
static void resume(struct client *client)
{
    pthread_mutex_lock(&client->lock);
    if (client->managed.calling_host)
        order_await_open_ends(client, "managed memory");
    client->managed.calling_host = false;
    if (client->managed.quiet)
        link_ask(client, (struct request){REQUEST_RESUME}, NULL, 0);
    client->managed.quiet = false;
    pthread_mutex_unlock(&client->lock);
}

static CUresult call_working(struct client *client, struct call *call)
{
    pthread_rwlock_rdlock(&client->managed.gate);
    note_context(client);
    /* The eager pager finds writes to pages that the host does not hold, and must fetch them. */
    if (!client->managed.quiet &&
        (client->managed.eager || call->entry->rule->flags & RULE_CAPTURES))
        wait_for_device(client);
    if (client->managed.quiet)
        resume(client);
    latest_stream = NULL;
    CUresult result = call_handler(client, call);
    mark_beside_capture(client, latest_stream               ? latest_stream
                                : call->entry->rule->stream ? call_stream(call)
                                                            : NULL);
    pthread_rwlock_unlock(&client->managed.gate);
    return result;
}

static CUresult call_host(struct client *client, struct call *call)
{
    pthread_rwlock_wrlock(&client->managed.gate);
    become_quiet(client);
    CUresult result = call_handler(client, call);
    client->managed.calling_host = true;
    pthread_rwlock_unlock(&client->managed.gate);
    return result;
}

CUresult managed_dispatch(struct client *client, struct call *call)
{
    unsigned flags = call->entry->rule->flags;
    CUresult result = flags & RULE_CALLS_HOST ? call_host(client, call)
                      : flags & RULE_QUEUES   ? call_working(client, call)
                                              : call_handler(client, call);
    if (client->managed.eager && result == CUDA_SUCCESS && flags & RULE_WAITS)
        settle(client);
    return result;
}

/* The driver's two forms of a location: a device's number, or a kind and a number. */
static bool names_host(const struct call *call, int argument)
{
    uint32_t low = ARG(call, argument, uint32_t);
    return low != 0 && low != CU_MEM_LOCATION_TYPE_DEVICE;
}

static CUresult hint(struct client *client, const struct call *call, bool for_host, bool lasting)
{
    struct region region = region_span(ARG(call, 1, CUdeviceptr), ARG(call, 2, size_t));
    if (!memory_holds(client, region))
        return CUDA_ERROR_INVALID_VALUE;
    region.length *= for_host;
    if (client->managed.is_in_use)
        link_post(client,
                  (struct request){lasting ? REQUEST_PREFER_HOST : REQUEST_PREFETCH,
                                   .ranges.target = region},
                  NULL, 0);
    return CUDA_SUCCESS;
}

CUresult on_prefetch(struct client *client, struct call *call)
{
    if (!memory_is_managed(client, ARG(call, 1, CUdeviceptr)))
        return call_forward(call);
    return hint(client, call, names_host(call, 3), false);
}

CUresult on_advise(struct client *client, struct call *call)
{
    if (!memory_is_managed(client, ARG(call, 1, CUdeviceptr)))
        return call_forward(call);
    CUmem_advise advice = ARG(call, 3, CUmem_advise);
    if (advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION)
        return hint(client, call, names_host(call, 4), true);
    return advice == CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION ? hint(client, call, false, true)
                                                            : CUDA_SUCCESS;
}

CUresult on_attach(struct client *client, struct call *call)
{
    return memory_is_managed(client, ARG(call, 2, CUdeviceptr)) ? CUDA_SUCCESS : call_forward(call);
}
