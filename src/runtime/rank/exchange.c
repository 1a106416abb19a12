#include "runtime/rank/exchange.h"

#include <sys/mman.h>

#include "runtime/rank/device.h"
#include "runtime/rank/tools.h"
#include "runtime/transport/backoff.h"
#include "runtime/transport/transport.h"

enum { BUFFERS = 16 };

static const size_t STAGING_SIZE = (size_t)2 * BUFFERS * PACKET_SIZE;

struct buffer {
    char *bytes;
    char *in_use; /* those, or their twin in device memory */
    CUevent copied;
    struct pending message;
};

/* Packet i uses buffer i % BUFFERS. The counts say how many packets have passed each stage. */
static struct {
    const struct route *route;
    char *staging;
    CUdeviceptr staging_on_device;
    struct scratch twin;
    struct buffer out[BUFFERS], in[BUFFERS];
    size_t packed, sent, delivered;
    size_t expected, unpacked;
} state;

CUresult exchange_start(void)
{
    /* Memory that the driver allocated would keep Open MPI from copying it directly. */
    char *staging =
        mmap(NULL, STAGING_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (staging == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    madvise(staging, STAGING_SIZE, MADV_HUGEPAGE);
    state.staging = staging;
    CUresult result = cuda.cuMemHostRegister(staging, STAGING_SIZE, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result == CUDA_SUCCESS)
        result = cuda.cuMemHostGetDevicePointer(&state.staging_on_device, staging, 0);
    for (size_t i = 0; i < (size_t)2 * BUFFERS && result == CUDA_SUCCESS; i++) {
        struct buffer *buffer = i < BUFFERS ? &state.out[i] : &state.in[i - BUFFERS];
        buffer->bytes = staging + i * PACKET_SIZE;
        result = cuda.cuEventCreate(&buffer->copied, CU_EVENT_DISABLE_TIMING);
    }
    return result;
}

CUresult exchange_use_device(void)
{
    return scratch_reserve(&state.twin, STAGING_SIZE);
}

void exchange_stop(void)
{
    scratch_release(&state.twin);
    if (!state.staging)
        return;
    cuda.cuMemHostUnregister(state.staging);
    munmap(state.staging, STAGING_SIZE);
    state.staging = NULL;
}

static void choose_memory(const struct packet *packet, struct buffer *buffer)
{
    bool on_device = state.twin.size && device.fault == CUDA_SUCCESS;
    for (size_t i = 0; i < packet->count; i++)
        on_device &= !state.route->packed.at[packet->first + i].on_host;
    uintptr_t twin = state.twin.start + (buffer->bytes - state.staging);
    buffer->in_use = on_device ? (char *)twin : buffer->bytes;
}

static void copy_packet(const struct packet *packet, struct buffer *buffer, bool packs)
{
    if (packs)
        choose_memory(packet, buffer);
    bool on_device = buffer->in_use != buffer->bytes;
    char *at = buffer->in_use;
    for (size_t i = 0; i < packet->count; i++) {
        const struct fragment *fragment = &state.route->packed.at[packet->first + i];
        struct operand packed = {on_device ? (uintptr_t)at
                                           : state.staging_on_device + (at - state.staging),
                                 fragment->region.length};
        if (packs && on_device)
            tools_give(fragment, packed);
        else if (packs)
            tools_pack(fragment, at);
        else if (on_device || fragment->merged)
            tools_take(fragment, packed);
        else
            tools_unpack(fragment, at);
        at += fragment_room(fragment);
    }
    device_note(cuda.cuEventRecord(buffer->copied, device.stream));
}

static bool is_copied(const struct buffer *buffer)
{
    return device_over(cuda.cuEventQuery(buffer->copied));
}

static void advance_sends(void)
{
    const packet_list *sends = &state.route->sends;
    while (state.delivered < state.sent &&
           transport_done(&state.out[state.delivered % BUFFERS].message))
        state.delivered++;
    for (; state.packed < sends->count && state.packed < state.delivered + BUFFERS; state.packed++)
        copy_packet(&sends->at[state.packed], &state.out[state.packed % BUFFERS], true);
    for (; state.sent < state.packed && is_copied(&state.out[state.sent % BUFFERS]); state.sent++) {
        const struct packet *packet = &sends->at[state.sent];
        struct buffer *buffer = &state.out[state.sent % BUFFERS];
        buffer->message = transport_send(packet->peer, buffer->in_use, packet->bytes);
    }
}

static void advance_receives(void)
{
    const packet_list *receives = &state.route->receives;
    for (; state.expected < receives->count && state.expected < state.unpacked + BUFFERS &&
           is_copied(&state.in[state.expected % BUFFERS]);
         state.expected++) {
        const struct packet *packet = &receives->at[state.expected];
        struct buffer *buffer = &state.in[state.expected % BUFFERS];
        choose_memory(packet, buffer);
        buffer->message = transport_receive(packet->peer, buffer->in_use, packet->bytes);
    }
    for (; state.unpacked < state.expected &&
           transport_done(&state.in[state.unpacked % BUFFERS].message);
         state.unpacked++)
        copy_packet(&receives->at[state.unpacked], &state.in[state.unpacked % BUFFERS], false);
}

static size_t progress(void)
{
    return state.packed + state.sent + state.delivered + state.expected + state.unpacked;
}

/* Works until `sends_done`, one of the counts of sends, and all receives are complete. */
static void advance_until(const size_t *sends_done)
{
    const struct route *route = state.route;
    struct backoff backoff = {0};
    while (*sends_done < route->sends.count || state.unpacked < route->receives.count) {
        size_t before = progress();
        advance_sends();
        advance_receives();
        if (progress() != before) {
            backoff = (struct backoff){0};
            continue;
        }
        transport_progress();
        backoff_wait(&backoff, BACKOFF_BUSY);
    }
}

void exchange_begin(const struct route *route)
{
    state.route = route;
    state.packed = state.sent = state.delivered = state.expected = state.unpacked = 0;
    advance_sends();
    advance_receives();
}

void exchange_receive(void)
{
    advance_until(&state.packed);
}

void exchange_end(void)
{
    advance_until(&state.delivered);
}
