#include "runtime/rank/direct.h"

#include "common/clock.h"
#include "runtime/rank/device.h"
#include "runtime/rank/neighbours.h"
#include "runtime/rank/tools.h"
#include "runtime/transport/transport.h"

enum { BATCH_MAX = 128 };

static const double TEND_INTERVAL = 2e-3;
static const uint64_t EVERY_ROUTE = (uint64_t)1 << 62;

static struct {
    uint64_t sequence;     /* counts routes, alike on all ranks */
    VEC(unsigned) readers; /* of the last route, who may not have finished */
    CUstreamBatchMemOpParams batch[BATCH_MAX];
    unsigned batched;
    bool unfinished;
    double tended;
} state;

static void flush(void)
{
    if (state.batched && device.fault == CUDA_SUCCESS)
        device_note(cuda.cuStreamBatchMemOp(device.stream, state.batched, state.batch, 0));
    state.unfinished |= state.batched != 0;
    state.batched = 0;
}

static void add(CUstreamBatchMemOpParams operation)
{
    state.batch[state.batched++] = operation;
    if (state.batched == BATCH_MAX)
        flush();
}

static void announce(size_t field)
{
    add((CUstreamBatchMemOpParams){.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64,
                                                  neighbour_progress(transport_rank()) + field,
                                                  .value64 = state.sequence}});
}

static void await(unsigned rank, size_t field, uint64_t sequence)
{
    add((CUstreamBatchMemOpParams){
        .waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_64, neighbour_progress(rank) + field,
                      .value64 = sequence, .flags = CU_STREAM_WAIT_VALUE_GEQ}});
}

void direct_begin(const struct route *route)
{
    state.sequence++;
    if (route->lent.count)
        announce(offsetof(struct progress, ready));
    VEC_EACH (reader, state.readers)
        await(*reader, offsetof(struct progress, done), state.sequence - 1);
    state.readers.count = 0;
    /* One batch is cheaper than two, if nothing comes between this and the pulls. */
    if (!route->pulled.count || route->sends.count || route->receives.count)
        flush();
}

void direct_pull(const struct route *route)
{
    size_t count = route->pulled.count, first = 0;
    if (!count)
        return;
    VEC_EACH (neighbour, route->neighbours) {
        if (neighbour->source)
            await(neighbour->rank, offsetof(struct progress, ready), state.sequence);
    }
    flush();
    /* Each rank starts with the one after it, so that they do not all read one at once. */
    while (first < count && route->pulled.at[first].peer < transport_rank())
        first++;
    for (size_t i = 0; i < count && device.fault == CUDA_SUCCESS; i++) {
        const struct fragment *fragment = &route->pulled.at[(first + i) % count];
        tools_take(fragment,
                   (struct operand){fragment->region.start + neighbour_shift(fragment->peer),
                                    fragment->region.stride});
    }
    announce(offsetof(struct progress, done));
    flush();
}

void direct_end(const struct route *route)
{
    VEC_EACH (neighbour, route->neighbours) {
        if (neighbour->overwritten)
            await(neighbour->rank, offsetof(struct progress, done), state.sequence);
        else if (neighbour->reader)
            VEC_PUSH(state.readers, neighbour->rank);
    }
    flush();
}

static void set_progress(uint64_t sequence)
{
    struct progress *progress = neighbours_own_progress();
    if (progress)
        progress->ready = progress->done = sequence;
}

void direct_tend(void)
{
    if (state.unfinished && clock_seconds() > state.tended + TEND_INTERVAL) {
        state.unfinished = !device_over(cuda.cuStreamQuery(device.stream));
        state.tended = clock_seconds();
    }
    if (device.fault != CUDA_SUCCESS)
        set_progress(EVERY_ROUTE);
}

void direct_reset(void)
{
    state.readers.count = state.sequence = 0;
    state.unfinished = false;
    set_progress(0);
}
