#include "runtime/executor/trace.h"

/* Of all ranks together. */
enum { JOB_SPANS = 128 * RANKS_MAX };

struct trace {
    struct device *device;
    struct recorder *recorder;
    struct lap lap;
    double origin;
    struct rank_record own;
};

static CUresult record_event(void *unused, CUevent event, CUstream stream)
{
    (void)unused;
    return cuda.cuEventRecord(event, stream);
}

struct trace *trace_create(struct device *device)
{
    struct trace *trace = xcalloc(1, sizeof *trace);
    unsigned share = JOB_SPANS / device->transport->ranks;
    trace->device = device;
    trace->own.record.timeline.limit = share < SPANS_MAX ? share : SPANS_MAX;
    trace->recorder = recorder_create(&trace->own.record, record_event, NULL);
    /* Nodes have their own clocks. Ranks leave the second barrier together, since none sleeps. */
    char nothing[RANKS_MAX] = {0};
    transport_share(device->transport, nothing, 1);
    transport_share(device->transport, nothing, 1);
    trace->origin = clock_seconds();
    return trace;
}

double trace_origin(const struct trace *trace)
{
    return trace->origin;
}

void trace_begin(struct trace *trace, struct lap_work work)
{
    if (trace)
        recorder_begin(trace->recorder, &trace->lap, work, trace->device->stream,
                       trace->device->fault == CUDA_SUCCESS);
}

void trace_end(struct trace *trace)
{
    if (trace)
        recorder_end(trace->recorder, &trace->lap);
}

void trace_activity(struct trace *trace, enum activity activity)
{
    if (trace)
        recorder_mark(trace->recorder, &trace->lap, activity);
}

/* Counts the bytes of these packets for their senders, and returns their sum. */
static uint64_t count_packets(struct trace *trace, const struct route *route,
                              const packet_list *packets)
{
    uint64_t sum = 0;
    VEC_EACH (packet, *packets) {
        for (size_t i = 0; i < packet->count; i++) {
            uint64_t bytes = region_bytes(route->packed.at[packet->first + i].region);
            trace->own.received[packet->peer] += bytes;
            sum += bytes;
        }
    }
    return sum;
}

void trace_route(struct trace *trace, const struct route *route, enum activity activity)
{
    if (!trace || !route_has_work(route))
        return;
    trace_activity(trace, activity);
    VEC_EACH (fragment, route->pulled)
        trace->own.received[fragment->peer] += region_bytes(fragment->region);
    count_packets(trace, route, &route->receives);
    trace->own.over_nccl += count_packets(trace, route, &route->nccl_receives);
}

void trace_host(struct trace *trace, enum activity activity, uint32_t kernel, double since)
{
    if (!trace)
        return;
    double now = clock_seconds();
    record_add(&trace->own.record,
               (struct span){activity, record_kernel(kernel), since, now, now - since, 1, 1});
}

void trace_flush(struct trace *trace)
{
    if (trace)
        recorder_flush(trace->recorder, trace->device->stream != NULL);
}

static size_t size_for(uint32_t kernels)
{
    size_t tallies = kernels < RECORD_KERNELS ? kernels + 1 : RECORD_KERNELS;
    return offsetof(struct rank_record, record.tallies) + tallies * sizeof(struct tally);
}

static void finish(struct trace *trace)
{
    trace_flush(trace);
    struct timeline *timeline = &trace->own.record.timeline;
    for (uint32_t i = 0; i < timeline->count; i++) {
        timeline->spans[i].start -= trace->origin;
        timeline->spans[i].end -= trace->origin;
    }
}

void trace_send(struct trace *trace, uint32_t kernels)
{
    finish(trace);
    transport_wait(trace->device->transport, transport_send(HOME, &trace->own, size_for(kernels)));
}

const struct rank_record *trace_take(struct trace *trace, unsigned rank, uint32_t kernels)
{
    if (rank == HOME)
        finish(trace);
    else
        transport_wait(trace->device->transport,
                       transport_receive(rank, &trace->own, size_for(kernels)));
    return &trace->own;
}
