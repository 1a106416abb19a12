#include "runtime/transfer/exchange.h"

#include <sys/mman.h>

enum { BUFFERS = 16 };

static const size_t ALL_BUFFERS_SIZE = (size_t)2 * BUFFERS * PACKET_SIZE;

struct buffer {
    char *bytes;
    char *in_use;     /* those, or their twin in device memory, */
    bool is_in_place; /* or the staging memory itself, so that nothing is copied */
    CUevent copied;
    bool on_host; /* its last packet was copied by the host, so there is no event to wait for */
    struct pending message;
};

/* Packet i uses buffer i % BUFFERS. The counts say how many packets have passed each stage. */
struct exchange {
    struct path path;
    struct endpoint *endpoint;
    struct device *device;
    struct tools side_tools; /* these two copy in the side stream */
    struct endpoint side;
    CUevent crossing; /* between the two streams */
    bool steps_aside, is_aside, is_suspended;
    const struct route *route;
    char *pinned;
    CUdeviceptr pinned_mapped;
    struct scratch on_device;
    struct buffer out[BUFFERS], in[BUFFERS];
    size_t packed, sent, delivered;
    size_t expected, unpacked;
    struct pending trailing[BUFFERS]; /* see exchange_leave_sends() */
    size_t trailing_count;
};

struct exchange *exchange_create(struct endpoint *endpoint)
{
    struct exchange *exchange = xcalloc(1, sizeof *exchange);
    exchange->endpoint = endpoint;
    exchange->device = exchange->side_tools.device = endpoint->tools->device;
    exchange->side.tools = &exchange->side_tools;
    return exchange;
}

CUresult exchange_start(struct exchange *exchange)
{
    /* Memory that the driver allocated would keep Open MPI from copying it directly. */
    char *pinned =
        mmap(NULL, ALL_BUFFERS_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pinned == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    madvise(pinned, ALL_BUFFERS_SIZE, MADV_HUGEPAGE);
    exchange->pinned = pinned;
    CUresult result =
        cuda.cuMemHostRegister(pinned, ALL_BUFFERS_SIZE, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result == CUDA_SUCCESS)
        result = cuda.cuMemHostGetDevicePointer(&exchange->pinned_mapped, pinned, 0);
    if (result == CUDA_SUCCESS)
        result = cuda.cuEventCreate(&exchange->crossing, CU_EVENT_DISABLE_TIMING);
    for (size_t i = 0; i < (size_t)2 * BUFFERS && result == CUDA_SUCCESS; i++) {
        struct buffer *buffer = i < BUFFERS ? &exchange->out[i] : &exchange->in[i - BUFFERS];
        buffer->bytes = pinned + i * PACKET_SIZE;
        result = cuda.cuEventCreate(&buffer->copied, CU_EVENT_DISABLE_TIMING);
    }
    return result;
}

CUresult exchange_use_device(struct exchange *exchange)
{
    return scratch_reserve(exchange->device, &exchange->on_device, ALL_BUFFERS_SIZE);
}

void exchange_stop(struct exchange *exchange)
{
    scratch_release(&exchange->on_device);
    if (exchange->side_tools.stream)
        cuda.cuStreamDestroy(exchange->side_tools.stream);
    exchange->side_tools.stream = NULL;
    if (!exchange->pinned)
        return;
    cuda.cuMemHostUnregister(exchange->pinned);
    munmap(exchange->pinned, ALL_BUFFERS_SIZE);
    exchange->pinned = NULL;
}

static void choose_memory(struct exchange *exchange, const struct packet *packet,
                          struct buffer *buffer)
{
    bool on_device = exchange->on_device.size && exchange->device->fault == CUDA_SUCCESS;
    for (size_t i = 0; i < packet->count; i++)
        on_device &= exchange->route->packed.at[packet->first + i].place == PLACE_DEVICE;
    uintptr_t twin = exchange->on_device.start + (buffer->bytes - exchange->pinned);
    buffer->in_use = on_device ? (char *)twin : buffer->bytes;
    char *place = endpoint_staged_whole(exchange->endpoint,
                                        &exchange->route->packed.at[packet->first], packet->bytes);
    buffer->is_in_place = place && packet->count == 1;
    if (buffer->is_in_place)
        buffer->in_use = place;
}

static void copy_packet(struct exchange *exchange, const struct packet *packet,
                        struct buffer *buffer, bool packs)
{
    if (packs)
        choose_memory(exchange, packet, buffer);
    buffer->on_host = true;
    if (buffer->is_in_place)
        return;
    struct endpoint *endpoint = exchange->is_aside ? &exchange->side : exchange->endpoint;
    bool on_device = buffer->in_use != buffer->bytes;
    char *at = buffer->in_use;
    for (size_t i = 0; i < packet->count; i++) {
        const struct fragment *fragment = &exchange->route->packed.at[packet->first + i];
        struct operand packed = {on_device ? (uintptr_t)at
                                           : exchange->pinned_mapped + (at - exchange->pinned),
                                 fragment->region.length};
        if (packs && on_device)
            tools_copy(endpoint->tools, fragment->region, packed, operand_of(fragment->region),
                       WITHIN_DEVICE);
        else if (packs)
            endpoint_pack(endpoint, fragment, at);
        else if (on_device || fragment->merged)
            endpoint_take(endpoint, fragment, packed);
        else
            endpoint_unpack(endpoint, fragment, at);
        at += fragment_room(fragment);
        buffer->on_host &= fragment->place != PLACE_DEVICE;
    }
    tools_flush(endpoint->tools);
    if (!buffer->on_host)
        device_note(exchange->device,
                    cuda.cuEventRecord(buffer->copied, tools_stream(endpoint->tools)));
}

static bool is_copied(struct exchange *exchange, const struct buffer *buffer)
{
    return buffer->on_host || device_over(exchange->device, cuda.cuEventQuery(buffer->copied));
}

static void advance_sends(struct exchange *exchange)
{
    const packet_list *sends = &exchange->route->sends;
    while (exchange->delivered < exchange->sent &&
           transport_done(&exchange->out[exchange->delivered % BUFFERS].message))
        exchange->delivered++;
    for (; exchange->packed < sends->count && exchange->packed < exchange->delivered + BUFFERS;
         exchange->packed++)
        copy_packet(exchange, &sends->at[exchange->packed],
                    &exchange->out[exchange->packed % BUFFERS], true);
    for (; exchange->sent < exchange->packed &&
           is_copied(exchange, &exchange->out[exchange->sent % BUFFERS]);
         exchange->sent++) {
        const struct packet *packet = &sends->at[exchange->sent];
        struct buffer *buffer = &exchange->out[exchange->sent % BUFFERS];
        buffer->message = transport_send(packet->peer, buffer->in_use, packet->bytes);
    }
}

static void post_receives(struct exchange *exchange)
{
    const packet_list *receives = &exchange->route->receives;
    for (; exchange->expected < receives->count &&
           exchange->expected < exchange->unpacked + BUFFERS &&
           is_copied(exchange, &exchange->in[exchange->expected % BUFFERS]);
         exchange->expected++) {
        const struct packet *packet = &receives->at[exchange->expected];
        struct buffer *buffer = &exchange->in[exchange->expected % BUFFERS];
        choose_memory(exchange, packet, buffer);
        buffer->message = transport_receive(packet->peer, buffer->in_use, packet->bytes);
    }
}

static void advance_receives(struct exchange *exchange)
{
    const packet_list *receives = &exchange->route->receives;
    post_receives(exchange);
    for (; exchange->unpacked < exchange->expected &&
           transport_done(&exchange->in[exchange->unpacked % BUFFERS].message);
         exchange->unpacked++)
        copy_packet(exchange, &receives->at[exchange->unpacked],
                    &exchange->in[exchange->unpacked % BUFFERS], false);
}

static size_t progress(struct exchange *exchange)
{
    return exchange->packed + exchange->sent + exchange->delivered + exchange->expected +
           exchange->unpacked;
}

/* Works until `sends_done`, one of the counts of sends, and all receives are complete. */
static void advance_until(struct exchange *exchange, const size_t *sends_done)
{
    const struct route *route = exchange->route;
    struct backoff backoff = {0};
    while (*sends_done < route->sends.count || exchange->unpacked < route->receives.count) {
        size_t before = progress(exchange);
        advance_sends(exchange);
        advance_receives(exchange);
        if (progress(exchange) != before)
            backoff = (struct backoff){0};
        else
            transport_pause(exchange->device->transport, &backoff);
    }
}

bool exchange_step_aside(struct exchange *exchange, const struct route *route)
{
    struct device *device = exchange->device;
    bool suits = route->receives.count && !route->nccl_sends.count && !route->nccl_receives.count;
    VEC_EACH (fragment, route->packed)
        suits &= fragment->place == PLACE_DEVICE;
    if (suits && !exchange->side_tools.stream)
        device_note(device,
                    cuda.cuStreamCreate(&exchange->side_tools.stream, CU_STREAM_NON_BLOCKING));
    return exchange->steps_aside = suits && device->fault == CUDA_SUCCESS;
}

/* Later work in one stream waits for all earlier work in the other. */
static void order_streams(struct exchange *exchange, CUstream earlier, CUstream later)
{
    device_note(exchange->device, cuda.cuEventRecord(exchange->crossing, earlier));
    device_note(exchange->device, cuda.cuStreamWaitEvent(later, exchange->crossing, 0));
}

bool exchange_advance(struct exchange *exchange)
{
    advance_sends(exchange);
    advance_receives(exchange);
    return exchange->delivered == exchange->route->sends.count &&
           exchange->unpacked == exchange->route->receives.count;
}

void exchange_begin(struct exchange *exchange, const struct route *route)
{
    exchange->route = route;
    exchange->packed = exchange->sent = exchange->delivered = exchange->expected =
        exchange->unpacked = 0;
    exchange->is_aside = exchange->steps_aside;
    exchange->steps_aside = false;
    if (exchange->is_aside)
        order_streams(exchange, exchange->device->stream, exchange->side_tools.stream);
    /* To ask about a message would have MPI move all that it can, while a launch is waiting. */
    advance_sends(exchange);
    post_receives(exchange);
}

void exchange_suspend(struct exchange *exchange)
{
    exchange->is_suspended = true;
}

void exchange_resume(struct exchange *exchange)
{
    exchange->is_suspended = false;
    advance_until(exchange, &exchange->packed);
    if (exchange->is_aside)
        order_streams(exchange, exchange->side_tools.stream, exchange->device->stream);
}

void exchange_end(struct exchange *exchange)
{
    advance_until(exchange, &exchange->delivered);
}

bool exchange_leave_sends(struct exchange *exchange)
{
    size_t count = exchange->route->sends.count;
    bool may_leave = !exchange->route->receives.count && !exchange->trailing_count &&
                     exchange->sent == count && count <= BUFFERS;
    for (size_t i = 0; i < count && may_leave; i++)
        may_leave = exchange->out[i].is_in_place;
    for (; may_leave && exchange->delivered < count; exchange->delivered++)
        exchange->trailing[exchange->trailing_count++] = exchange->out[exchange->delivered].message;
    return may_leave;
}

bool exchange_has_left_sends(const struct exchange *exchange)
{
    return exchange->trailing_count;
}

void exchange_end_sends(struct exchange *exchange)
{
    while (exchange->trailing_count)
        transport_wait(exchange->device->transport, exchange->trailing[--exchange->trailing_count]);
}

static void begin(struct path *path, const struct route *route)
{
    struct exchange *exchange = (struct exchange *)path;
    if (!exchange->is_suspended)
        exchange_begin(exchange, route);
}

static void receive(struct path *path, const struct route *route)
{
    struct exchange *exchange = (struct exchange *)path;
    (void)route;
    if (!exchange->is_suspended)
        exchange_resume(exchange);
}

static void end(struct path *path)
{
    struct exchange *exchange = (struct exchange *)path;
    if (!exchange->is_suspended)
        exchange_end(exchange);
}

static void tend(struct path *path)
{
    struct exchange *exchange = (struct exchange *)path;
    if (exchange->is_suspended)
        exchange_advance(exchange);
}

struct path *exchange_path(struct exchange *exchange)
{
    exchange->path = (struct path){begin, .receive = receive, end, tend};
    return &exchange->path;
}
