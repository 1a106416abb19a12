/* The program's allocations. The daemon places them; this keeps a list, and what is known of each.
 */
#pragma once

#include "common/region.h"
#include "runtime/channel/protocol.h"
#include "runtime/client/call.h"

struct block {
    uint64_t start, size, end; /* the end is after the padding */
    bool managed;
    uint64_t view; /* its size; without one, managed memory is pinned host memory */
    uint64_t id;   /* no other allocation of the process has had it */
    CUcontext context;
    struct mempool *mempool; /* that it is allocated from, or NULL */
    bool sync_memops;        /* CU_POINTER_ATTRIBUTE_SYNC_MEMOPS */
    bool exposed;            /* another device or process may access its bytes at home, unseen */
    bool retiring;           /* cuMemFreeAsync has been called for it */
    bool is_dead;            /* it has been freed, but its addresses are still taken */

    /*
     * The positions of the last requests by which the ranks may have used and written it, and of
     * the one that made it blank. Those from before the last gather do not count.
     */
    uint64_t used, written, blank;
    uint64_t version; /* changes whenever the daemon hears of something that may write it */
};

struct memory {
    void *blocks;             /* a tsearch tree */
    uint64_t ids;             /* that were given out */
    uint64_t generation;      /* changes whenever a block comes or goes, or is exposed */
    uint64_t blank, all_used; /* as in a block: the latest of any, and one that holds for all */
    size_t synchronous;       /* how many blocks have SYNC_MEMOPS */

    atomic_bool has_lost_launch; /* one was refused for lack of room, and nothing was freed since */
    bool is_oversubscribed;      /* home does not back every allocation, so copies go in pieces */
    uint64_t piece;
    bool needs_one_gpu; /* a kernel that can never be split has run, so allocations must fit at home
                         */
};

bool memory_has_heap(const struct client *client);
bool memory_in_heap(const struct client *client, uint64_t address);

/* The block that holds an address, or NULL. The second also finds dead ones. */
struct block *memory_block_at(const struct client *client, uint64_t address);
struct block *memory_any_block_at(const struct client *client, uint64_t address);

/* Whether a region that starts in the heap lies within one allocation. */
bool memory_holds(const struct client *client, struct region region);

bool memory_is_managed(const struct client *client, uint64_t address);

/* Whether the daemon must hear of writes to it at home; and whether reads there need a fetch. */
bool memory_is_shared(const struct client *client, const struct block *block);
bool memory_is_spread(const struct client *client, const struct block *block);

/* The position of the last request that may have used it. */
uint64_t memory_last_use(const struct client *client, const struct block *block);

/* `writes` is for the ranks' writes. Unless the use is a sure read, the version changes anyway. */
void memory_note_read(struct block *block, uint64_t position);
void memory_note_use(struct block *block, uint64_t position, bool writes);
void memory_note_blank(struct client *client, struct block *block, uint64_t position);

/* A block from the heap, or NULL if there is no room. It frees nothing, and keeps the lock. */
struct block *memory_allocate(struct client *client, uint64_t size);

/* The same for one that stands in for pinned memory. It must not enter the pool. */
struct block *memory_allocate_stand_in(struct client *client, uint64_t size);

/* For cuMemAllocAsync in the stream with that id. It may free blocks, and release the lock. */
struct block *memory_allocate_in_stream(struct client *client, struct block_request wanted,
                                        uint64_t stream);

/*
 * Keeps a block at home for good, since a network card or another process reads and writes it there
 * unseen. Managed memory is left as it is.
 */
CUresult memory_expose(struct client *client, struct block *block);

/* Whether a freed block is like any other of its size, and so may be given out again. */
static inline bool block_is_plain(const struct block *block)
{
    return !block->managed && !block->exposed && !block->sync_memops;
}

/* Frees a block that no work at home may use any more. This waits for the ranks, and may for all
 * streams. */
void memory_release(struct client *client, struct block *block);

/* The same for up to POOL_BLOCKS_MAX, in one round trip. */
void memory_release_all(struct client *client, struct block *const *blocks, size_t count);

void memory_forget(struct client *client);

handler_fn on_allocate, on_allocate_pitch, on_allocate_elsewhere, on_address_range,
    on_allocate_managed, on_memory_info;
