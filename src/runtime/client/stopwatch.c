#include "runtime/client/stopwatch.h"

/* One launch is timed at a time. The events are good for one context. */
static struct {
    CUevent start, end;
    unsigned era;
    bool running;
    uint32_t kernel;
    VEC(double) seconds; /* by kernel */
} watch;

static bool has_events(void)
{
    return watch.era == client.resets + 1;
}

static void stop(void)
{
    float milliseconds;
    if (watch.running && has_events() &&
        cuda.cuEventElapsedTime(&milliseconds, watch.start, watch.end) == CUDA_SUCCESS) {
        while (watch.seconds.count <= watch.kernel)
            VEC_PUSH(watch.seconds, 0);
        watch.seconds.at[watch.kernel] = milliseconds / 1e3;
    }
    watch.running = false;
}

CUresult stopwatch_launch(const struct call *call, const struct kernel *kernel, CUstream stream)
{
    uint32_t number = kernel->number;
    stop();
    if (!has_events() && cuda.cuEventCreate(&watch.start, 0) == CUDA_SUCCESS &&
        cuda.cuEventCreate(&watch.end, 0) == CUDA_SUCCESS)
        watch.era = client.resets + 1;
    bool started = has_events() && cuda.cuEventRecord(watch.start, stream) == CUDA_SUCCESS;
    CUresult result = order_run_at_home(call);
    watch.kernel = number;
    watch.running =
        started && result == CUDA_SUCCESS && cuda.cuEventRecord(watch.end, stream) == CUDA_SUCCESS;
    return result;
}

double stopwatch_read(const struct kernel *kernel)
{
    stop();
    if (kernel->number >= watch.seconds.count)
        return 0;
    double seconds = watch.seconds.at[kernel->number];
    watch.seconds.at[kernel->number] = 0;
    return seconds;
}
