#include "runtime/transfer/trial.h"

#include <math.h>
#include <string.h>

#include "common/clock.h"
#include "common/pattern.h"

/* The pattern lies in the first half, and what is read of another rank's goes to the second. */
enum { PATTERN_BYTES = TRIAL_BYTES / 2 };

/* A direct copy is too slow if it takes so many times as long as one through the host, and at least
 * so many seconds. */
static const double SLOWER_MOST = 2, SLOW_SECONDS = 0.5e-3;

/* A link that seems slow is timed again and again, until the rounds or the seconds are used up. */
enum { ROUNDS_LEAST = 3, ROUNDS_MOST = 32 };
static const double PATIENCE_SECONDS = 0.5;

CUresult trial_prepare(struct device *device)
{
    void *pattern = xcalloc(PATTERN_BYTES, 1);
    pattern_fill(pattern, PATTERN_BYTES, device->transport->rank);
    CUresult result =
        cuda.cuMemcpyHtoDAsync(device->heap.start, pattern, PATTERN_BYTES, device->stream);
    if (result == CUDA_SUCCESS)
        result = cuda.cuStreamSynchronize(device->stream);
    free(pattern);
    return result;
}

struct trial {
    struct device *device;
    CUdeviceptr source, target;
    void *host;
};

static bool clear_target(const struct trial *trial)
{
    return cuda.cuMemsetD8Async(trial->target, 0, PATTERN_BYTES, trial->device->stream) ==
           CUDA_SUCCESS;
}

static bool copy_directly(const struct trial *trial)
{
    CUstream stream = trial->device->stream;
    return cuda.cuMemcpyDtoDAsync(trial->target, trial->source, PATTERN_BYTES, stream) ==
               CUDA_SUCCESS &&
           cuda.cuStreamSynchronize(stream) == CUDA_SUCCESS;
}

static bool download(const struct trial *trial)
{
    CUstream stream = trial->device->stream;
    return cuda.cuMemcpyDtoHAsync(trial->host, trial->target, PATTERN_BYTES, stream) ==
               CUDA_SUCCESS &&
           cuda.cuStreamSynchronize(stream) == CUDA_SUCCESS;
}

/* Pageable memory costs about the copy that MPI would add. */
static bool copy_through_host(const struct trial *trial)
{
    CUstream stream = trial->device->stream;
    return download(trial) &&
           cuda.cuMemcpyHtoDAsync(trial->target, trial->host, PATTERN_BYTES, stream) ==
               CUDA_SUCCESS &&
           cuda.cuStreamSynchronize(stream) == CUDA_SUCCESS;
}

static double seconds_of(const struct trial *trial, bool (*copy)(const struct trial *))
{
    double start = clock_seconds();
    return copy(trial) ? clock_seconds() - start : INFINITY;
}

/*
 * The verdict holds for the whole job, so a moment in which the machine is busy must not decide it.
 * The two ways take turns, and the best time of each counts. One fast direct copy ends the timing.
 */
static bool is_too_slow(const struct trial *trial)
{
    double direct = INFINITY, through_host = INFINITY, end = clock_seconds() + PATIENCE_SECONDS;
    for (int round = 0; round < ROUNDS_MOST && (round < ROUNDS_LEAST || clock_seconds() < end);
         round++) {
        direct = fmin(direct, seconds_of(trial, copy_directly));
        if (direct <= SLOW_SECONDS)
            return false;
        through_host = fmin(through_host, seconds_of(trial, copy_through_host));
    }
    return direct > SLOWER_MOST * through_host;
}

/* Two pieces, since a single one would be left to the copy engines. */
static void read_in_kernel(const struct trial *trial, struct tools *tools)
{
    for (uint64_t at = 0; at < PATTERN_BYTES; at += PATTERN_BYTES / 2)
        tools_copy_later(tools, region_span(trial->target + at, PATTERN_BYTES / 2),
                         (struct operand){trial->source + at});
    tools_flush(tools);
}

static const char *judge(const struct trial *trial, struct tools *tools, unsigned other,
                         bool is_timed)
{
    if (!clear_target(trial) || !copy_directly(trial) || !download(trial))
        return "a copy between them fails";
    if (pattern_count_wrong(trial->host, PATTERN_BYTES, other))
        return "a copy between them gives wrong bytes";
    if (tools->module && clear_target(trial)) {
        read_in_kernel(trial, tools);
        if (!download(trial) || pattern_count_wrong(trial->host, PATTERN_BYTES, other))
            return "a kernel reads wrong bytes from the other";
    }
    if (is_timed && is_too_slow(trial))
        return "a copy between them is slower than one through the host";
    return NULL;
}

const char *trial_run(struct tools *tools, unsigned other, CUdeviceptr window, bool share_a_gpu)
{
    struct device *device = tools->device;
    struct trial trial = {device, window, device->heap.start + PATTERN_BYTES,
                          xcalloc(PATTERN_BYTES, 1)};
    const char *problem = judge(&trial, tools, other, !share_a_gpu && !device->is_cpu);
    free(trial.host);
    return problem;
}
