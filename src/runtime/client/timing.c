#include "runtime/client/timing.h"

/* The context that the recorder's events belong to. Launches in any other are estimated. */
static struct {
    bool started;
    CUcontext context;
    unsigned resets;
} timing;

/* Even a query breaks a capture, and a call that is in the driver now may be starting one. */
static bool may_use_events(void)
{
    return !client.captures && !client.in_driver;
}

/* Like a launch, this blocks while the stream is full, which it may take another thread to end. */
static CUresult record_event(CUevent event, CUstream stream)
{
    client.in_driver++;
    pthread_mutex_unlock(&client.lock);
    CUresult result = cuda.cuEventRecord(event, stream);
    pthread_mutex_lock(&client.lock);
    client.in_driver--;
    pthread_cond_broadcast(&client.call_returned);
    return result;
}

static void notice_reset(void)
{
    if (timing.resets == client.resets)
        return;
    recorder_flush(false);
    timing.context = NULL;
    timing.resets = client.resets;
}

void timing_collect(void)
{
    if (!timing.started || !client.board)
        return;
    notice_reset();
    if (may_use_events())
        recorder_collect();
}

/* A thread that holds the lock now may never release it. */
static void finish(void)
{
    if (pthread_mutex_trylock(&client.lock) != 0)
        return;
    timing_collect();
    if (client.board)
        recorder_flush(false);
    pthread_mutex_unlock(&client.lock);
}

void timing_begin(struct lap *lap, const struct kernel *kernel, CUkernel handle, CUstream stream)
{
    if (!timing.started) {
        timing.started = true;
        recorder_start(&client.board->record, record_event);
        atexit(finish); /* later than cudart's, so it runs first */
    }
    notice_reset();
    CUcontext context = NULL;
    cuda.cuCtxGetCurrent(&context);
    if (!timing.context)
        timing.context = context;
    bool may_time = context && context == timing.context && may_use_events();
    /* The driver loads a kernel at its first launch, which would count as running it. */
    CUfunction function;
    uint32_t number = record_kernel(kernel->number + 1);
    if (may_time && handle && kernel->image && !client.board->record.tallies[number].launches)
        cuda.cuKernelGetFunction(&function, handle);
    recorder_begin(lap, number, stream, may_time);
    recorder_mark(lap, ACTIVITY_HOME);
}

void timing_end(struct lap *lap, CUresult result)
{
    if (result != CUDA_SUCCESS || !may_use_events())
        recorder_untime(lap);
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    if (result == CUDA_SUCCESS && client.captures)
        cuda.cuStreamIsCapturing(lap->stream, &capture);
    /* A captured launch does not run now. */
    if (result == CUDA_SUCCESS && capture == CU_STREAM_CAPTURE_STATUS_NONE)
        recorder_end(lap);
}
