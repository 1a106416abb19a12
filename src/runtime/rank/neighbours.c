#include "runtime/rank/neighbours.h"

#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/job/job.h"
#include "runtime/rank/chunks.h"
#include "runtime/rank/device.h"
#include "runtime/transport/backoff.h"
#include "runtime/transport/transport.h"

/* This rank has one too, for its progress. */
struct link {
    int channel;
    CUdeviceptr window, progress_on_device;
    struct progress *progress;
    bool lent[HEAP_CHUNKS], borrowed[HEAP_CHUNKS];
};

static struct link *links[RANKS_MAX];
static struct rankset neighbours;
static int listener = -1;

void neighbours_offer(struct card *card)
{
    char *name = job_socket_name();
    listener = channel_listen(name);
    if (listener >= 0)
        snprintf(card->socket, sizeof card->socket, "%s", name);
    free(name);
    /* Descriptors on their way between processes count against this limit. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static void await(unsigned rank, short events)
{
    struct pollfd watched = {links[rank]->channel, events};
    struct backoff backoff = {0};
    for (struct timespec pause = {0}; ppoll(&watched, 1, &pause, NULL) <= 0;) {
        transport_progress();
        pause = backoff_next(&backoff, BACKOFF_BUSY);
    }
}

/* Consumes the descriptor, which may be -1. */
static void give(unsigned rank, int fd)
{
    await(rank, POLLOUT);
    if (channel_send(links[rank]->channel, "", 1, NULL, 0, fd) < 0)
        log_fatal("rank %u cannot reach rank %u", transport_rank(), rank);
    if (fd >= 0)
        close(fd);
}

static int take(unsigned rank)
{
    char header;
    int fd;
    await(rank, POLLIN);
    if (channel_receive(links[rank]->channel, &header, 1, NULL, 0, &fd) < 0)
        log_fatal("rank %u has lost rank %u", transport_rank(), rank);
    return fd;
}

static CUresult lend(unsigned rank, uint32_t chunk)
{
    if (!links[rank]->lent[chunk])
        give(rank, chunk_export(chunk));
    links[rank]->lent[chunk] = true;
    return CUDA_SUCCESS;
}

static CUresult borrow(unsigned rank, uint32_t chunk)
{
    if (links[rank]->borrowed[chunk])
        return CUDA_SUCCESS;
    links[rank]->borrowed[chunk] = true;
    int fd = take(rank);
    if (fd < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    CUresult result = heap_import(device.id, links[rank]->window + chunk * chunk_size, fd);
    close(fd);
    return result;
}

static void each_chunk(const fragment_list *fragments, unsigned rank,
                       CUresult (*visit)(unsigned, uint32_t))
{
    VEC_EACH (fragment, *fragments) {
        uint32_t last = chunk_of(region_end(fragment->region) - 1);
        for (uint32_t chunk = chunk_of(fragment->region.start);
             fragment->peer == rank && chunk <= last; chunk++)
            device_note(visit(rank, chunk));
    }
}

/* All ranks go through their pairs in one order, and in each the lower one gives first. */
void neighbours_share(const struct route *route)
{
    VEC_EACH (neighbour, route->neighbours) {
        unsigned rank = neighbour->rank;
        if (transport_rank() < rank)
            each_chunk(&route->lent, rank, lend);
        each_chunk(&route->pulled, rank, borrow);
        if (transport_rank() > rank)
            each_chunk(&route->lent, rank, lend);
    }
}

static void unborrow(struct link *link, uint32_t chunk)
{
    if (link->borrowed[chunk]) {
        heap_unback(link->window + chunk * chunk_size);
        link->borrowed[chunk] = false;
    }
}

void neighbours_forget(unsigned rank, uint32_t chunk)
{
    if (rankset_has(&neighbours, rank))
        unborrow(links[rank], chunk);
    if (rank == transport_rank()) {
        RANKSET_EACH (other, &neighbours)
            links[other]->lent[chunk] = false;
    }
}

void neighbours_forget_all(void)
{
    RANKSET_EACH (rank, &neighbours) {
        for (uint32_t chunk = 0; chunk < HEAP_CHUNKS; chunk++)
            unborrow(links[rank], chunk);
        memset(links[rank]->lent, 0, sizeof links[rank]->lent);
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

CUresult neighbours_register(void)
{
    CUresult result = CUDA_SUCCESS;
    for (unsigned rank = 0; rank < transport_ranks() && result == CUDA_SUCCESS; rank++)
        if (links[rank])
            result = register_progress(links[rank]);
    return result;
}

void neighbours_unregister(void)
{
    for (unsigned rank = 0; rank < RANKS_MAX; rank++)
        if (links[rank])
            cuda.cuMemHostUnregister(links[rank]->progress);
}

static bool map_progress(struct link *link, int fd)
{
    void *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    link->progress = page == MAP_FAILED ? NULL : page;
    return link->progress && register_progress(link) == CUDA_SUCCESS;
}

static void drop(unsigned rank)
{
    struct link *link = links[rank];
    if (link->progress) {
        cuda.cuMemHostUnregister(link->progress);
        munmap(link->progress, getpagesize());
    }
    if (link->window)
        cuda.cuMemAddressFree(link->window, HEAP_SIZE);
    if (link->channel >= 0)
        close(link->channel);
    free(link);
    links[rank] = NULL;
}

static bool both(unsigned rank, bool own)
{
    bool other;
    struct pending sent = transport_send(rank, &own, sizeof own);
    transport_wait(transport_receive(rank, &other, sizeof other));
    transport_wait(sent);
    return own && other;
}

static bool reads_trial(unsigned rank)
{
    uint64_t value = 0;
    lend(rank, 0);
    bool read = borrow(rank, 0) == CUDA_SUCCESS &&
                cuda.cuMemcpyDtoHAsync(&value, links[rank]->window, sizeof value, device.stream) ==
                    CUDA_SUCCESS &&
                cuda.cuStreamSynchronize(device.stream) == CUDA_SUCCESS;
    unborrow(links[rank], 0);
    links[rank]->lent[0] = false;
    return read && value == ~(uint64_t)rank;
}

static bool meet(unsigned rank, const char *socket_name, int own_progress)
{
    struct link *link = links[rank];
    bool lower = transport_rank() < rank;
    bool able = own_progress >= 0 && cuda.cuMemAddressReserve(&link->window, HEAP_SIZE, chunk_size,
                                                              0, 0) == CUDA_SUCCESS;
    if (!both(rank, able) ||
        !both(rank, !lower || (link->channel = channel_connect(socket_name)) >= 0))
        return false;
    while (link->channel < 0)
        link->channel = channel_accept(listener);
    give(rank, dup(own_progress));
    int fd = take(rank);
    able = fd >= 0 && map_progress(link, fd);
    if (fd >= 0)
        close(fd);
    return both(rank, reads_trial(rank) && able);
}

/* Returns a descriptor of this rank's progress, or -1 if it can be nobody's neighbour. */
static int prepare_trial(struct link *own)
{
    int fd = channel_file(NULL, 0);
    uint64_t value = ~(uint64_t)transport_rank();
    if (fd < 0 || ftruncate(fd, getpagesize()) < 0 || !map_progress(own, fd))
        goto unable;
    CUstreamBatchMemOpParams wait = {.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_64,
                                                   own->progress_on_device,
                                                   .flags = CU_STREAM_WAIT_VALUE_GEQ}};
    if (cuda.cuStreamBatchMemOp(device.stream, 1, &wait, 0) == CUDA_SUCCESS &&
        chunk_back(0) == CUDA_SUCCESS &&
        cuda.cuMemcpyHtoDAsync(chunk_start(0), &value, sizeof value, device.stream) ==
            CUDA_SUCCESS &&
        cuda.cuStreamSynchronize(device.stream) == CUDA_SUCCESS)
        return fd;
unable:
    if (fd >= 0)
        close(fd);
    return -1;
}

static struct link *add_link(unsigned rank)
{
    links[rank] = xcalloc(1, sizeof *links[rank]);
    links[rank]->channel = -1;
    return links[rank];
}

void neighbours_meet(const struct card *cards)
{
    unsigned self = transport_rank();
    if (listener < 0)
        return;
    int progress = prepare_trial(add_link(self));
    for (unsigned rank = 0; rank < transport_ranks(); rank++) {
        if (rank == self || !cards[rank].socket[0] ||
            strcmp(cards[rank].node, cards[self].node) != 0)
            continue;
        add_link(rank);
        if (meet(rank, cards[rank].socket, progress))
            rankset_add(&neighbours, rank);
        else
            drop(rank);
    }
    chunk_unback(0);
    close(listener);
    if (progress >= 0)
        close(progress);
    if (rankset_next(&neighbours, 0) < 0)
        drop(self);
}

const struct rankset *neighbours_all(void)
{
    return &neighbours;
}

uint64_t neighbour_shift(unsigned rank)
{
    return links[rank]->window - device.heap_start;
}

CUdeviceptr neighbour_progress(unsigned rank)
{
    return links[rank]->progress_on_device;
}

struct progress *neighbours_own_progress(void)
{
    return links[transport_rank()] ? links[transport_rank()]->progress : NULL;
}
