#include "runtime/transfer/nccl_lane.h"

#include "common/pattern.h"
#include "runtime/transfer/route.h"

/* The driver takes this as its highest, so NCCL's blocks go before the rest of a kernel's. */
enum { URGENT = -100 };

/* NCCL has one protocol for short messages and another for long ones. */
enum { SHORT_BYTES = 64, LONG_BYTES = 256 << 10 };

CUresult nccl_lane_start(struct nccl_lane *lane)
{
    unsigned ranks = lane->device->transport->ranks;
    size_t size = 2 * route_nccl_packet_size(ranks) * (ranks - 1);
    CUresult result = cuda.cuMemAlloc(&lane->buffers.start, size);
    lane->buffers.size = result == CUDA_SUCCESS ? size : 0;
    if (result == CUDA_SUCCESS)
        result = cuda.cuStreamCreateWithPriority(&lane->stream, CU_STREAM_NON_BLOCKING, URGENT);
    if (result == CUDA_SUCCESS)
        result = cuda.cuEventCreate(&lane->packed, CU_EVENT_DISABLE_TIMING);
    if (result == CUDA_SUCCESS)
        result = cuda.cuEventCreate(&lane->moved, CU_EVENT_DISABLE_TIMING);
    return result;
}

void nccl_lane_stop(struct nccl_lane *lane)
{
    if (lane->moved)
        cuda.cuEventDestroy(lane->moved);
    if (lane->packed)
        cuda.cuEventDestroy(lane->packed);
    if (lane->stream)
        cuda.cuStreamDestroy(lane->stream);
    scratch_release(&lane->buffers);
}

CUdeviceptr nccl_lane_slot(const struct nccl_lane *lane, unsigned peer, bool is_sent)
{
    const struct transport *transport = lane->device->transport;
    size_t other = peer - (peer > transport->rank);
    return lane->buffers.start + (2 * other + is_sent) * route_nccl_packet_size(transport->ranks);
}

int nccl_lane_post(const struct nccl_lane *lane, const struct nccl_message *messages, size_t count)
{
    const struct nccl *nccl = &lane->nccl;
    int result = nccl->ncclGroupStart();
    if (result != NCCL_SUCCESS)
        return result;
    for (size_t i = 0; i < count && result == NCCL_SUCCESS; i++) {
        struct nccl_message m = messages[i];
        void *slot = (void *)(uintptr_t)nccl_lane_slot(lane, m.peer, m.is_sent);
        result =
            m.is_sent
                ? nccl->ncclSend(slot, m.bytes, NCCL_BYTES, (int)m.peer, lane->comm, lane->stream)
                : nccl->ncclRecv(slot, m.bytes, NCCL_BYTES, (int)m.peer, lane->comm, lane->stream);
    }
    int ended = nccl->ncclGroupEnd();
    return result != NCCL_SUCCESS ? result : ended;
}

static uint64_t seed_of(const struct nccl_lane *lane, struct nccl_message message)
{
    uint64_t rank = lane->device->transport->rank, peer = message.peer;
    return message.bytes + (message.is_sent ? rank * RANKS_MAX + peer : peer * RANKS_MAX + rank);
}

static int copy_slot(const struct nccl_lane *lane, struct nccl_message message, void *host,
                     bool uploads, struct error *error)
{
    CUdeviceptr slot = nccl_lane_slot(lane, message.peer, message.is_sent);
    CUresult result = uploads ? cuda.cuMemcpyHtoDAsync(slot, host, message.bytes, lane->stream)
                              : cuda.cuMemcpyDtoHAsync(host, slot, message.bytes, lane->stream);
    if (result == CUDA_SUCCESS)
        result = cuda.cuStreamSynchronize(lane->stream);
    return result == CUDA_SUCCESS ? 0 : fail(error, "%s", driver_error(result));
}

static int await_stream(const struct nccl_lane *lane, const atomic_bool *is_cancelled,
                        struct error *error)
{
    CUresult result;
    for (struct backoff backoff = {0};
         (result = cuda.cuStreamQuery(lane->stream)) == CUDA_ERROR_NOT_READY && !*is_cancelled;) {
        int failure = NCCL_SUCCESS;
        lane->nccl.ncclCommGetAsyncError(lane->comm, &failure);
        if (nccl_check(&lane->nccl, failure, error) < 0)
            return -1;
        backoff_wait(&backoff, BACKOFF_BUSY);
    }
    return result == CUDA_SUCCESS ? 0 : fail(error, "%s", driver_error(result));
}

static int try_size(const struct nccl_lane *lane, size_t bytes, void *host,
                    const atomic_bool *is_cancelled, struct error *error)
{
    const struct transport *transport = lane->device->transport;
    struct nccl_message messages[2 * NCCL_RANKS_MAX] = {0};
    size_t count = 0;
    for (unsigned peer = 0; peer < transport->ranks; peer++) {
        if (peer == transport->rank)
            continue;
        struct nccl_message sent = {peer, true, bytes}, received = {peer, false, bytes};
        messages[count++] = sent;
        messages[count++] = received;
        pattern_fill(host, bytes, seed_of(lane, sent));
        /* The other slot gets it too, so that nothing right is left there by chance. */
        if (copy_slot(lane, sent, host, true, error) < 0 ||
            copy_slot(lane, received, host, true, error) < 0)
            return -1;
    }
    if (nccl_check(&lane->nccl, nccl_lane_post(lane, messages, count), error) < 0 ||
        await_stream(lane, is_cancelled, error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (messages[i].is_sent)
            continue;
        if (copy_slot(lane, messages[i], host, false, error) < 0)
            return -1;
        if (pattern_count_wrong(host, bytes, seed_of(lane, messages[i])))
            return fail(error, "it delivers wrong bytes from rank %u", messages[i].peer);
    }
    return 0;
}

int nccl_lane_try(const struct nccl_lane *lane, const atomic_bool *is_cancelled,
                  struct error *error)
{
    _Static_assert((int)LONG_BYTES <= NCCL_ROUND_BYTES / NCCL_RANKS_MAX, "it fits into every slot");
    void *host = xcalloc(LONG_BYTES, 1);
    int status = try_size(lane, SHORT_BYTES, host, is_cancelled, error);
    if (status == 0)
        status = try_size(lane, LONG_BYTES, host, is_cancelled, error);
    free(host);
    return status;
}
