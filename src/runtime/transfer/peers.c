#include "runtime/transfer/peers.h"

#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/transfer/trial.h"

/* This rank has one too, for its progress. */
struct link {
    int channel;
    CUdeviceptr window, progress_on_device;
    struct progress *progress;
    bool lent[HEAP_CHUNKS], borrowed[HEAP_CHUNKS];

    /* The chunks that were added for the route at hand, and the first failure to map one. */
    VEC(uint32_t) newly_lent, newly_borrowed;
    CUresult failure;
};

struct peers {
    struct device *device;
    struct chunks *chunks;
    struct staging *staging;
    unsigned rank;
    int listener;
    struct rankset all, usable;
    struct link *by_rank[RANKS_MAX];
};

struct peers *peers_create(struct device *device, struct chunks *chunks, struct staging *staging)
{
    return xmemdup(&(struct peers){device, chunks, staging, device->transport->rank, -1},
                   sizeof(struct peers));
}

/* Where a peer's heap appears. */
static struct heap window_of(const struct peers *peers, const struct link *link)
{
    return (struct heap){link->window, peers->device->heap.chunk_size};
}

void peers_offer(struct peers *peers, struct rank_info *info)
{
    char *name = channel_new_name();
    peers->listener = channel_listen(name);
    if (peers->listener >= 0)
        snprintf(info->socket, sizeof info->socket, "%s", name);
    free(name);
    /* Descriptors on their way between processes count against this limit. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void await(struct peers *peers, unsigned rank, short events)
{
    struct pollfd watched = {peers->by_rank[rank]->channel, events};
    struct backoff backoff = {0};
    for (struct timespec pause = {0}; ppoll(&watched, 1, &pause, NULL) <= 0;) {
        transport_progress(peers->device->transport);
        pause = backoff_next(&backoff, BACKOFF_BUSY);
    }
}

/* Consumes the descriptor, which may be -1. */
static void say(struct peers *peers, unsigned rank, bool word, int fd)
{
    await(peers, rank, POLLOUT);
    if (channel_send(peers->by_rank[rank]->channel, &word, sizeof word, NULL, 0, fd) < 0)
        log_fatal("rank %u cannot reach rank %u", peers->rank, rank);
    if (fd >= 0)
        close(fd);
}

static bool hear(struct peers *peers, unsigned rank, int *fd)
{
    bool word;
    await(peers, rank, POLLIN);
    if (channel_receive(peers->by_rank[rank]->channel, &word, sizeof word, NULL, 0, fd) < 0)
        log_fatal("rank %u has lost rank %u", peers->rank, rank);
    return word;
}

static void give(struct peers *peers, unsigned rank, int fd)
{
    say(peers, rank, true, fd);
}

static int take(struct peers *peers, unsigned rank)
{
    int fd;
    hear(peers, rank, &fd);
    return fd;
}

static void lend(struct peers *peers, unsigned rank, uint32_t chunk)
{
    struct link *link = peers->by_rank[rank];
    if (link->lent[chunk])
        return;
    link->lent[chunk] = true;
    VEC_PUSH(link->newly_lent, chunk);
    give(peers, rank, chunks_export(peers->chunks, chunk));
}

static void borrow(struct peers *peers, unsigned rank, uint32_t chunk)
{
    struct link *link = peers->by_rank[rank];
    if (link->borrowed[chunk])
        return;
    link->borrowed[chunk] = true;
    VEC_PUSH(link->newly_borrowed, chunk);
    int fd = take(peers, rank);
    CUresult result = fd < 0 ? CUDA_ERROR_OPERATING_SYSTEM
                             : heap_import(peers->device->id, window_of(peers, link), chunk, fd);
    link->failure = link->failure ? link->failure : result;
    if (fd >= 0)
        close(fd);
}

static void unborrow(struct peers *peers, struct link *link, uint32_t chunk)
{
    if (link->borrowed[chunk]) {
        heap_unback(window_of(peers, link), chunk);
        link->borrowed[chunk] = false;
    }
}

/* Keeps the new chunks, or gives them up. */
static void settle(struct peers *peers, struct link *link, bool keeps)
{
    for (size_t i = 0; i < link->newly_borrowed.count && !keeps; i++)
        unborrow(peers, link, link->newly_borrowed.at[i]);
    for (size_t i = 0; i < link->newly_lent.count && !keeps; i++)
        link->lent[link->newly_lent.at[i]] = false;
    VEC_FREE(link->newly_borrowed);
    VEC_FREE(link->newly_lent);
    link->failure = CUDA_SUCCESS;
}

static void each_chunk(struct peers *peers, const fragment_list *fragments, unsigned rank,
                       void (*visit)(struct peers *, unsigned, uint32_t))
{
    VEC_EACH (fragment, *fragments) {
        uint32_t last = chunk_of(peers->device->heap, region_end(fragment->region) - 1);
        for (uint32_t chunk = chunk_of(peers->device->heap, fragment->region.start);
             fragment->peer == rank && chunk <= last; chunk++)
            visit(peers, rank, chunk);
    }
}

/* Returns whether both ends have mapped all that they have borrowed. */
static bool confirm(struct peers *peers, unsigned rank)
{
    struct link *link = peers->by_rank[rank];
    if (link->failure && rankset_has(&peers->usable, rank) && !peers->device->fault)
        log_line(
            "rank %u cannot map rank %u's memory (%s), so their data now goes through the host",
            peers->rank, rank, driver_error(link->failure));
    bool has_worked = (!link->newly_lent.count || hear(peers, rank, NULL)) && !link->failure;
    settle(peers, link, has_worked);
    return has_worked;
}

/*
 * All ranks go through their pairs in one order, and in each the lower one gives first. Answers
 * come last, so that the ranks map their chunks at the same time.
 */
bool peers_share(struct peers *peers, const struct route *route, struct rankset *usable)
{
    VEC_EACH (partner, route->partners) {
        unsigned rank = partner->rank;
        if (peers->rank < rank)
            each_chunk(peers, &route->lent, rank, lend);
        each_chunk(peers, &route->pulled, rank, borrow);
        if (peers->rank > rank)
            each_chunk(peers, &route->lent, rank, lend);
    }
    VEC_EACH (partner, route->partners) {
        const struct link *link = peers->by_rank[partner->rank];
        if (link->newly_borrowed.count)
            say(peers, partner->rank, !link->failure, -1);
    }
    bool all_worked = true;
    VEC_EACH (partner, route->partners) {
        if (confirm(peers, partner->rank))
            continue;
        rankset_remove(&peers->usable, partner->rank);
        rankset_remove(usable, partner->rank);
        all_worked = false;
    }
    return all_worked;
}

void peers_forget(struct peers *peers, unsigned rank, uint32_t chunk)
{
    if (rankset_has(&peers->all, rank))
        unborrow(peers, peers->by_rank[rank], chunk);
    if (rank == peers->rank) {
        RANKSET_EACH (other, &peers->all)
            peers->by_rank[other]->lent[chunk] = false;
    }
}

void peers_forget_all(struct peers *peers)
{
    peers->usable = peers->all;
    RANKSET_EACH (rank, &peers->all) {
        for (uint32_t chunk = 0; chunk < HEAP_CHUNKS; chunk++)
            unborrow(peers, peers->by_rank[rank], chunk);
        memset(peers->by_rank[rank]->lent, 0, sizeof peers->by_rank[rank]->lent);
    }
}

static CUresult register_progress(struct link *link)
{
    CUresult result =
        cuda.cuMemHostRegister(link->progress, getpagesize(), CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result == CUDA_SUCCESS)
        result = cuda.cuMemHostGetDevicePointer(&link->progress_on_device, link->progress, 0);
    return result;
}

CUresult peers_register(struct peers *peers)
{
    CUresult result = CUDA_SUCCESS;
    for (unsigned rank = 0; rank < peers->device->transport->ranks && result == CUDA_SUCCESS;
         rank++)
        if (peers->by_rank[rank])
            result = register_progress(peers->by_rank[rank]);
    return result;
}

void peers_unregister(struct peers *peers)
{
    for (unsigned rank = 0; rank < RANKS_MAX; rank++)
        if (peers->by_rank[rank])
            cuda.cuMemHostUnregister(peers->by_rank[rank]->progress);
}

static bool map_progress(struct link *link, int fd)
{
    void *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    link->progress = page == MAP_FAILED ? NULL : page;
    return link->progress && register_progress(link) == CUDA_SUCCESS;
}

static void drop(struct peers *peers, unsigned rank)
{
    struct link *link = peers->by_rank[rank];
    settle(peers, link, false);
    if (link->progress) {
        if (rank == peers->rank)
            pthread_mutex_unlock(&link->progress->life);
        cuda.cuMemHostUnregister(link->progress);
        munmap(link->progress, getpagesize());
    }
    if (link->window)
        cuda.cuMemAddressFree(link->window, HEAP_SIZE);
    if (link->channel >= 0)
        close(link->channel);
    free(link);
    peers->by_rank[rank] = NULL;
}

static bool both(struct peers *peers, unsigned rank, bool own)
{
    bool other;
    struct pending sent = transport_send(rank, &own, sizeof own);
    transport_wait(peers->device->transport, transport_receive(rank, &other, sizeof other));
    transport_wait(peers->device->transport, sent);
    return own && other;
}

/* Many GPUs simply cannot map each other's memory, so that is not worth a word to the user. */
static bool passes_trial(struct peers *peers, unsigned rank, const struct rank_info *infos,
                         struct tools *tools)
{
    struct link *link = peers->by_rank[rank];
    lend(peers, rank, 0);
    borrow(peers, rank, 0);
    bool share_a_gpu = have_same_gpu(&infos[rank], &infos[peers->rank]);
    const char *problem = link->failure ? NULL : trial_run(tools, rank, link->window, share_a_gpu);
    if (problem)
        log_line("ranks %u and %u on %s exchange data through the host, since %s", peers->rank,
                 rank, infos[rank].node, problem);
    return !link->failure && !problem;
}

static bool meet(struct peers *peers, unsigned rank, const struct rank_info *infos,
                 int own_progress, struct tools *tools)
{
    struct link *link = peers->by_rank[rank];
    bool lower = peers->rank < rank;
    bool able = own_progress >= 0 &&
                cuda.cuMemAddressReserve(&link->window, HEAP_SIZE, peers->device->heap.chunk_size,
                                         0, 0) == CUDA_SUCCESS;
    if (!both(peers, rank, able) ||
        !both(peers, rank, !lower || (link->channel = channel_connect(infos[rank].socket)) >= 0))
        return false;
    while (link->channel < 0)
        link->channel = channel_accept(peers->listener);
    give(peers, rank, dup(own_progress));
    int fd = take(peers, rank);
    able = fd >= 0 && map_progress(link, fd);
    if (fd >= 0)
        close(fd);
    if (peers->rank == HOME)
        give(peers, rank, dup(peers->staging->fd));
    else if (rank == HOME)
        able &= staging_map(peers->staging, take(peers, rank)) == CUDA_SUCCESS;
    return both(peers, rank, passes_trial(peers, rank, infos, tools) && able);
}

static bool begin_life(struct progress *progress)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    bool has_begun =
        pthread_mutex_init(&progress->life, &kind) == 0 && pthread_mutex_lock(&progress->life) == 0;
    pthread_mutexattr_destroy(&kind);
    return has_begun;
}

/* Returns a descriptor of this rank's progress, or -1 if it can be nobody's peer. */
static int prepare_trial(struct peers *peers, struct link *own)
{
    int fd = channel_memory(getpagesize());
    if (fd < 0 || !map_progress(own, fd) || !begin_life(own->progress))
        goto unable;
    CUstreamBatchMemOpParams wait = {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_64,
                                                   own->progress_on_device,
                                                   .flags = CU_STREAM_WAIT_VALUE_GEQ}};
    if (cuda.cuStreamBatchMemOp(peers->device->stream, 1, &wait, 0) == CUDA_SUCCESS &&
        chunks_back(peers->chunks, 0, CHUNK_ON_DEVICE) == CUDA_SUCCESS &&
        trial_prepare(peers->device) == CUDA_SUCCESS)
        return fd;
unable:
    if (fd >= 0)
        close(fd);
    return -1;
}

static struct link *add_link(struct peers *peers, unsigned rank)
{
    peers->by_rank[rank] = xcalloc(1, sizeof *peers->by_rank[rank]);
    peers->by_rank[rank]->channel = -1;
    return peers->by_rank[rank];
}

void peers_meet(struct peers *peers, const struct rank_info *infos, struct tools *tools)
{
    unsigned self = peers->rank;
    if (peers->listener < 0)
        return;
    int progress = prepare_trial(peers, add_link(peers, self));
    for (unsigned rank = 0; rank < peers->device->transport->ranks; rank++) {
        if (rank == self || !infos[rank].socket[0] ||
            strcmp(infos[rank].node, infos[self].node) != 0)
            continue;
        add_link(peers, rank);
        if (meet(peers, rank, infos, progress, tools))
            rankset_add(&peers->all, rank);
        else
            drop(peers, rank);
    }
    /* A GPU may have only so many peers. All stay mapped until now, so that the trial meets that.
     */
    RANKSET_EACH (rank, &peers->all)
        settle(peers, peers->by_rank[rank], false);
    peers->usable = peers->all;
    chunks_unback(peers->chunks, 0);
    close(peers->listener);
    if (progress >= 0)
        close(progress);
    if (rankset_next(&peers->all, 0) < 0)
        drop(peers, self);
}

const struct rankset *peers_all(const struct peers *peers)
{
    return &peers->all;
}

const struct rankset *peers_usable(const struct peers *peers)
{
    return &peers->usable;
}

uint64_t peers_shift(const struct peers *peers, unsigned rank)
{
    return peers->by_rank[rank]->window - peers->device->heap.start;
}

CUdeviceptr peers_progress(const struct peers *peers, unsigned rank)
{
    return peers->by_rank[rank]->progress_on_device;
}

struct progress *peers_own_progress(const struct peers *peers)
{
    return peers->by_rank[peers->rank] ? peers->by_rank[peers->rank]->progress : NULL;
}
