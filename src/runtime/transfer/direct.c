#include "runtime/transfer/direct.h"

static const double TEND_INTERVAL = 2e-3;
static const uint64_t EVERY_ROUTE = (uint64_t)1 << 62;

struct direct {
    struct path path;
    struct endpoint *endpoint;
    struct device *device;
    const struct peers *peers;
    unsigned rank;
    uint64_t sequence;     /* counts routes, alike on all ranks */
    VEC(unsigned) readers; /* of the last route, who may not have finished */
    bool unfinished;
    double tended;
};

static void flush(struct direct *direct)
{
    direct->unfinished |= handshake_flush(direct->endpoint->handshake);
}

static void announce(struct direct *direct, size_t field)
{
    handshake_signal(direct->endpoint->handshake,
                     peers_progress(direct->peers, direct->rank) + field, direct->sequence);
}

static void await(struct direct *direct, unsigned rank, size_t field, uint64_t sequence)
{
    const size_t life = offsetof(struct progress, life);
    CUdeviceptr progress = peers_progress(direct->peers, rank);
    struct handshake *handshake = direct->endpoint->handshake;
    handshake->task.life = peers_progress(direct->peers, direct->rank) + life;
    handshake_await(handshake, (struct counter_wait){progress + field, sequence, progress + life});
}

/* If so, nothing else goes to the stream between this path's stages, and they can share a launch.
 */
static bool is_all_direct(const struct route *route)
{
    return !route->packed.count && !route->zeroed.count && !route->loaded.count &&
           !route->stored.count;
}

/* Says that this rank's earlier work is done, and waits for those who read its earlier routes. */
static void begin(struct path *path, const struct route *route)
{
    struct direct *direct = (struct direct *)path;
    direct->sequence++;
    if (route->lent.count)
        announce(direct, offsetof(struct progress, ready));
    VEC_EACH (reader, direct->readers)
        await(direct, *reader, offsetof(struct progress, done), direct->sequence - 1);
    direct->readers.count = 0;
    if (!is_all_direct(route))
        flush(direct);
}

static struct operand source_of(struct direct *direct, const struct fragment *fragment)
{
    return (struct operand){fragment->region.start + peers_shift(direct->peers, fragment->peer),
                            fragment->region.stride};
}

/* Returns false if the copies need a launch of their own. */
static bool copy_in_handshake(struct direct *direct, const fragment_list *fragments)
{
    struct copy_task copies[HANDSHAKE_COPIES_MAX];
    if (fragments->count > COUNT_OF(copies))
        return false;
    for (size_t i = 0; i < fragments->count; i++) {
        const struct fragment *fragment = &fragments->at[i];
        if (fragment->merged || fragment->place != PLACE_DEVICE)
            return false;
        copies[i] = (struct copy_task){fragment->region, source_of(direct, fragment)};
    }
    return handshake_copy(direct->endpoint->handshake, copies, fragments->count);
}

/* Each rank starts with the one after it, so that they do not all read one at once. */
static void copy_all(struct direct *direct, const fragment_list *fragments)
{
    size_t first = 0;
    while (first < fragments->count && fragments->at[first].peer < direct->rank)
        first++;
    for (size_t i = 0; i < fragments->count && direct->device->fault == CUDA_SUCCESS; i++) {
        const struct fragment *fragment = &fragments->at[(first + i) % fragments->count];
        endpoint_take(direct->endpoint, fragment, source_of(direct, fragment));
    }
    tools_flush(direct->endpoint->tools);
}

/* Fragments in a row that are the same bytes of different peers share one launch. */
static void merge_all(struct direct *direct, const fragment_list *fragments)
{
    for (size_t i = 0; i < fragments->count && direct->device->fault == CUDA_SUCCESS;) {
        struct merge_task task = endpoint_merge_task(direct->endpoint, &fragments->at[i]);
        while (i < fragments->count && task.source_count < MERGE_SOURCES_MAX &&
               memcmp(&fragments->at[i].region, &task.target, sizeof task.target) == 0)
            task.sources[task.source_count++] = source_of(direct, &fragments->at[i++]);
        tools_merge(direct->endpoint->tools, &task);
    }
}

static void pull(struct path *path, const struct route *route)
{
    struct direct *direct = (struct direct *)path;
    if (!route->pulled.count)
        return;
    VEC_EACH (partner, route->partners) {
        if (partner->source)
            await(direct, partner->rank, offsetof(struct progress, ready), direct->sequence);
    }
    if (!copy_in_handshake(direct, &route->pulled)) {
        flush(direct);
        (route->pulled.at->merged ? merge_all : copy_all)(direct, &route->pulled);
    }
    announce(direct, offsetof(struct progress, done));
    if (!is_all_direct(route))
        flush(direct);
}

static void receive(struct path *path, const struct route *route)
{
    struct direct *direct = (struct direct *)path;
    VEC_EACH (partner, route->partners) {
        if (partner->overwritten)
            await(direct, partner->rank, offsetof(struct progress, done), direct->sequence);
        else if (partner->reader)
            VEC_PUSH(direct->readers, partner->rank);
    }
    flush(direct);
}

static void set_progress(struct direct *direct, uint64_t sequence)
{
    struct progress *progress = peers_own_progress(direct->peers);
    if (progress)
        progress->ready = progress->done = sequence;
}

static void tend(struct path *path)
{
    struct direct *direct = (struct direct *)path;
    if (direct->unfinished && clock_seconds() > direct->tended + TEND_INTERVAL) {
        direct->unfinished =
            !device_over(direct->device, cuda.cuStreamQuery(direct->device->stream));
        direct->tended = clock_seconds();
    }
    if (direct->device->fault != CUDA_SUCCESS)
        set_progress(direct, EVERY_ROUTE);
}

struct path *direct_create(struct endpoint *endpoint, const struct peers *peers)
{
    struct device *device = endpoint->tools->device;
    struct direct direct = {
        {begin, pull, receive, .tend = tend}, endpoint, device, peers, device->transport->rank};
    return xmemdup(&direct, sizeof direct);
}

void direct_reset(struct path *path)
{
    struct direct *direct = (struct direct *)path;
    direct->readers.count = direct->sequence = 0;
    direct->unfinished = false;
    set_progress(direct, 0);
}
