#include "runtime/rank/trace.h"

#include "common/clock.h"
#include "runtime/rank/device.h"
#include "runtime/record/recorder.h"
#include "runtime/transport/transport.h"

/* Of all ranks together. */
enum { JOB_SPANS = 128 * RANKS_MAX };

static struct trace *own;
static struct lap lap;
static double origin;

void trace_start(void)
{
    own = xcalloc(1, sizeof *own);
    unsigned share = JOB_SPANS / transport_ranks();
    own->record.timeline.limit = share < SPANS_MAX ? share : SPANS_MAX;
    recorder_start(&own->record, cuda.cuEventRecord);
    /* Nodes have their own clocks. Ranks leave the second barrier together, since none sleeps. */
    char nothing[RANKS_MAX] = {0};
    transport_share(nothing, 1);
    transport_share(nothing, 1);
    origin = clock_seconds();
}

double trace_origin(void)
{
    return origin;
}

void trace_begin(uint32_t kernel)
{
    if (own)
        recorder_begin(&lap, kernel, device.stream, device.fault == CUDA_SUCCESS);
}

void trace_end(void)
{
    if (own)
        recorder_end(&lap);
}

void trace_activity(enum activity activity)
{
    if (own)
        recorder_mark(&lap, activity);
}

void trace_route(const struct route *route, enum activity activity)
{
    if (!own)
        return;
    if (route->packed.count || route->neighbours.count || route->zeroed.count ||
        route->loaded.count || route->stored.count)
        recorder_mark(&lap, activity);
    VEC_EACH (fragment, route->pulled)
        own->received[fragment->peer] += region_bytes(fragment->region);
    VEC_EACH (packet, route->receives) {
        for (size_t i = 0; i < packet->count; i++)
            own->received[packet->peer] += region_bytes(route->packed.at[packet->first + i].region);
    }
}

void trace_host(enum activity activity, uint32_t kernel, double since)
{
    if (!own)
        return;
    double now = clock_seconds();
    record_add(&own->record,
               (struct span){activity, record_kernel(kernel), since, now, now - since, 1, 1});
}

void trace_flush(void)
{
    if (own)
        recorder_flush(device.stream != NULL);
}

static size_t size_for(uint32_t kernels)
{
    size_t tallies = kernels < RECORD_KERNELS ? kernels + 1 : RECORD_KERNELS;
    return offsetof(struct trace, record.tallies) + tallies * sizeof(struct tally);
}

static void finish(void)
{
    trace_flush();
    struct timeline *timeline = &own->record.timeline;
    for (uint32_t i = 0; i < timeline->count; i++) {
        timeline->spans[i].start -= origin;
        timeline->spans[i].end -= origin;
    }
}

void trace_send(uint32_t kernels)
{
    finish();
    transport_wait(transport_send(HOME, own, size_for(kernels)));
}

const struct trace *trace_take(unsigned rank, uint32_t kernels)
{
    if (rank == HOME)
        finish();
    else
        transport_wait(transport_receive(rank, own, size_for(kernels)));
    return own;
}
