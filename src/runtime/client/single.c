#include <math.h>
#include <string.h>

#include "common/clock.h"
#include "runtime/channel/request.h"
#include "runtime/client/client.h"

/* The program may lose so many seconds, and this part of its time, on launches that prove short. */
static const double BUDGET_SECONDS = 10e-3, BUDGET_PART = 0.02;

/* A library's call that is sure to be long waits for its analysis for this part of its time. */
static const double WAITING_PART = 0.15;

/* A launch is asked about only if it fills the GPU so often, or has grown so much since the last.
 */
enum { FILLS_LEAST = 2, GROWTH = 8 };

enum { SKIPS_MAX = 1024 };

/* The first blocks of a launch, and the bytes that they may write. */
struct sample {
    const struct offer *offer;
    uint32_t grid[3];
    const struct region *written;
    size_t count;
    CUdeviceptr saved;
    CUevent start, end;
};

static CUresult copy_written(const struct sample *sample, bool saves)
{
    CUresult result = CUDA_SUCCESS;
    CUdeviceptr saved = sample->saved;
    for (size_t i = 0; i < sample->count && result == CUDA_SUCCESS;
         saved += sample->written[i++].length) {
        struct region own = sample->written[i];
        result = cuda.cuMemcpyDtoDAsync(saves ? saved : own.start, saves ? own.start : saved,
                                        own.length, NULL);
    }
    return result;
}

/* Runs the sample and undoes it. Returns the time of the whole launch, or 0. */
static double run_sample(struct client *client, const struct sample *sample)
{
    const struct offer *offer = sample->offer;
    const uint32_t *grid = sample->grid, *block = offer->launch.block;
    float milliseconds = 0;
    cuda.cuEventRecord(sample->start, NULL);
    CUresult result = cuda.cuLaunchKernel(offer_load(offer), grid[0], grid[1], grid[2], block[0],
                                          block[1], block[2], offer->launch.shared_bytes, NULL,
                                          offer->values, offer->extra);
    if (result != CUDA_SUCCESS)
        return 0;
    cuda.cuEventRecord(sample->end, NULL);
    if ((result = copy_written(sample, false)) != CUDA_SUCCESS ||
        (result = cuda.cuStreamSynchronize(NULL)) != CUDA_SUCCESS)
        client->fault = result;
    cuda.cuEventElapsedTime(&milliseconds, sample->start, sample->end);
    double threads = (double)launch_block_threads(&offer->launch) * grid[0] * grid[1] * grid[2];
    return milliseconds / 1e3 * launch_threads(&offer->launch) / threads;
}

static double time_sample(struct client *client, const struct offer *offer, struct reply reply)
{
    struct sample sample = {offer, .written = (const struct region *)client->link.payload,
                            client->link.payload_size / sizeof(struct region)};
    memcpy(sample.grid, reply.grid, sizeof sample.grid);
    size_t bytes = 1;
    for (size_t i = 0; i < sample.count; i++)
        bytes += sample.written[i].length;
    double seconds = 0;
    if (cuda.cuMemAlloc(&sample.saved, bytes) != CUDA_SUCCESS)
        return 0;
    if (cuda.cuEventCreate(&sample.start, 0) == CUDA_SUCCESS &&
        cuda.cuEventCreate(&sample.end, 0) == CUDA_SUCCESS &&
        copy_written(&sample, true) == CUDA_SUCCESS)
        seconds = run_sample(client, &sample);
    /* The first run may have had to load the kernel. */
    if (seconds > LONG_LAUNCH_SECONDS)
        seconds = fmin(seconds, run_sample(client, &sample));
    if (sample.start)
        cuda.cuEventDestroy(sample.start);
    if (sample.end)
        cuda.cuEventDestroy(sample.end);
    cuda.cuMemFree(sample.saved);
    return seconds;
}

static struct reply consider(struct client *client, const struct offer *offer, double seconds)
{
    struct request request = {REQUEST_CONSIDER, .kernel = offer->kernel->number,
                              .launch = offer->launch, .seconds = seconds};
    return link_ask(client, request, client->launches.arguments,
                    signature_argument_bytes(offer->kernel->signature));
}

/* A sample needs an idle GPU with all the data. Waiting for earlier work is no loss, since it is
 * needed too. */
static bool is_ready_for_sample(struct client *client)
{
    double start = clock_seconds();
    bool is_ready = !client->order.is_remote && order_may_wait(client) &&
                    link_has_finished(client, client->order.last) &&
                    order_wait_home(client) == CUDA_SUCCESS;
    client->single.spent -= clock_seconds() - start;
    return is_ready;
}

static bool ask(struct client *client, const struct offer *offer, double seconds, double budget)
{
    struct kernel *kernel = offer->kernel;
    if (modules_state(client, kernel) == KERNEL_UNKNOWN)
        link_ask(client,
                 (struct request){REQUEST_DESCRIBE, .kernel = kernel->number,
                                  .seconds = fmax(budget, 0)},
                 NULL, 0);
    const struct signature *signature = modules_signature(client, kernel);
    if (!signature || !signature->is_splittable || (!(seconds > 0) && !signature->has_loops) ||
        !offer_is_valid(offer) || !offer_pack(offer, client->launches.arguments))
        return false;
    variables_guess(client, kernel, client->launches.arguments);
    if (textures_fill(client, kernel, client->launches.arguments))
        return false;
    /* A sample's writes to pinned memory could not be undone unseen. */
    bool may_sample = !pinned_redirect(client, kernel, client->launches.arguments);
    pinned_guess(client);
    struct reply reply = consider(client, offer, seconds);
    if (reply.type == REPLY_SAMPLE && may_sample && is_ready_for_sample(client) &&
        variables_were_guessed(client, kernel, client->launches.arguments) &&
        (seconds = time_sample(client, offer, reply)) > 0) {
        watch_note_time(client, kernel->number, launch_threads(&offer->launch), seconds);
        if (seconds > LONG_LAUNCH_SECONDS)
            reply = consider(client, offer, seconds);
    }
    return reply.type == REPLY_ON_RANKS && !client->fault;
}

bool single_is_taken(struct client *client, const struct offer *offer)
{
    struct kernel *kernel = offer->kernel;
    struct single *single = &client->single;
    double threads = launch_threads(&offer->launch);
    if (threads < FILLS_LEAST * client->job.threads)
        return false;
    double seconds = fmax(watch_estimate(client, kernel->number, threads), offer->least_seconds);
    if (seconds > 0 ? seconds < LONG_LAUNCH_SECONDS : threads < GROWTH * kernel->considered_threads)
        return false;
    /* The daemon may have been waiting only for the compiler. */
    enum kernel_state state = modules_state(client, kernel);
    if (kernel->skipped < kernel->skips && state == kernel->refused_in) {
        kernel->skipped++;
        return false;
    }
    double start = clock_seconds();
    double budget = BUDGET_SECONDS + BUDGET_PART * (start - single->attached_at) - single->spent;
    if ((!(seconds > 0) && budget <= 0) || !launch_is_possible(&offer->launch))
        return false;
    kernel->considered_threads = threads;
    if (ask(client, offer, seconds, fmax(budget, WAITING_PART * offer->least_seconds)))
        return true;
    single->spent += clock_seconds() - start;
    kernel->skipped = 0;
    kernel->refused_in = state;
    if (seconds > 0 && modules_state(client, kernel) != KERNEL_UNKNOWN && kernel->skips < SKIPS_MAX)
        kernel->skips += 1 + kernel->skips / 4;
    return false;
}
