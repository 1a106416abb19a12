#include "runtime/client/client.h"

/* Even a query breaks a capture, and a call that is in the driver now may be starting one. */
static bool may_use_events(const struct client *client)
{
    return !client->order.captures && !client->order.in_driver;
}

/* Like a launch, this blocks while the stream is full, which it may take another thread to end. */
static CUresult record_event(void *client, CUevent event, CUstream stream)
{
    order_enter_driver(client);
    CUresult result = cuda.cuEventRecord(event, stream);
    order_leave_driver(client);
    return result;
}

static void notice_reset(struct client *client)
{
    if (client->timing.resets == client->resets)
        return;
    recorder_flush(client->timing.recorder, false);
    client->timing.context = NULL;
    client->timing.resets = client->resets;
}

void timing_collect(struct client *client)
{
    if (!client->timing.recorder || !client->control)
        return;
    notice_reset(client);
    /* The last launches count for a prediction, though the program may never wait for them. */
    if (client->job.predicts)
        watch_collect(client);
    if (may_use_events(client))
        recorder_collect(client->timing.recorder);
}

/* A thread that holds the lock now may never release it. */
static void finish(int status, void *context)
{
    struct client *client = context;
    (void)status;
    if (pthread_mutex_trylock(&client->lock) != 0)
        return;
    timing_collect(client);
    if (client->control)
        recorder_flush(client->timing.recorder, false);
    pthread_mutex_unlock(&client->lock);
}

void timing_begin(struct client *client, struct lap *lap, const struct offer *offer)
{
    if (!client->timing.recorder) {
        client->timing.recorder = recorder_create(&client->control->record, record_event, client);
        on_exit(finish, client); /* later than cudart's, so it runs first */
    }
    notice_reset(client);
    CUcontext context = NULL;
    cuda.cuCtxGetCurrent(&context);
    if (!client->timing.context)
        client->timing.context = context;
    bool may_time = context && context == client->timing.context && may_use_events(client);
    uint32_t number = record_kernel(offer->kernel->number + 1);
    if (may_time && offer->kernel->image && !client->control->record.tallies[number].launches)
        offer_load(offer);
    struct lap_work work = {number, launch_threads(&offer->launch)};
    recorder_begin(client->timing.recorder, lap, work, offer->stream, may_time);
    recorder_mark(client->timing.recorder, lap, ACTIVITY_HOME);
}

void timing_end(struct client *client, struct lap *lap, CUresult result)
{
    if (result != CUDA_SUCCESS || !may_use_events(client))
        recorder_untime(client->timing.recorder, lap);
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (result == CUDA_SUCCESS && client->order.captures)
        cuda.cuStreamIsCapturing(lap->stream, &capture);
    /* A captured launch does not run now. */
    if (result == CUDA_SUCCESS && capture == CU_STREAM_CAPTURE_STATUS_NONE)
        recorder_end(client->timing.recorder, lap);
}
