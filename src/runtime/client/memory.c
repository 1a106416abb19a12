#include <search.h>

#include "runtime/client/client.h"
#include "runtime/cuda/heap.h"

enum { PITCH_ALIGNMENT = 512 };

/* The driver counts its own buffers up from 1. */
static const uint64_t FIRST_ID = (uint64_t)1 << 48;

static int compare_blocks(const void *a, const void *b)
{
    const struct block *x = a, *y = b;
    return (x->start >= y->start + y->size) - (y->start >= x->start + x->size);
}

static struct block *give_out(struct client *client, struct block *block)
{
    block->id = FIRST_ID + client->memory.ids++;
    block->is_dead = block->retiring = false;
    cuda.cuCtxGetCurrent(&block->context);
    return block;
}

static struct block *remember(struct client *client, struct block made)
{
    struct block *block = xmemdup(&made, sizeof made);
    if (!tsearch(block, &client->memory.blocks, compare_blocks))
        log_fatal("out of host memory");
    client->memory.generation++;
    return give_out(client, block);
}

struct block *memory_any_block_at(const struct client *client, uint64_t address)
{
    struct block **node =
        tfind(&(struct block){address, 1}, &client->memory.blocks, compare_blocks);
    return node ? *node : NULL;
}

struct block *memory_block_at(const struct client *client, uint64_t address)
{
    struct block *block = memory_any_block_at(client, address);
    return block && !block->is_dead ? block : NULL;
}

bool memory_has_heap(const struct client *client)
{
    return client->job.splits || client->managed.is_in_use;
}

bool memory_in_heap(const struct client *client, uint64_t address)
{
    return memory_has_heap(client) && address - client->job.heap_start < HEAP_SIZE;
}

bool memory_holds(const struct client *client, struct region region)
{
    const struct block *block = memory_block_at(client, region.start);
    if (!block)
        return false;
    uint64_t room = block->start + block->size - region.start;
    return region.length <= room &&
           (region.count == 1 || region.count - 1 <= (room - region.length) / region.stride);
}

bool memory_is_managed(const struct client *client, uint64_t address)
{
    const struct block *block = memory_block_at(client, address);
    return block && block->managed;
}

/* The host's faults and the daemon's evictions move its bytes without any request. */
static bool moves_by_itself(const struct client *client, const struct block *block)
{
    return client->memory.is_oversubscribed || (block->managed && client->order.is_remote) ||
           client->memory.all_used > client->order.gathered;
}

bool memory_is_shared(const struct client *client, const struct block *block)
{
    return block->used > client->order.gathered || moves_by_itself(client, block);
}

bool memory_is_spread(const struct client *client, const struct block *block)
{
    return block->written > client->order.gathered || moves_by_itself(client, block);
}

uint64_t memory_last_use(const struct client *client, const struct block *block)
{
    return block->used > client->memory.all_used ? block->used : client->memory.all_used;
}

void memory_note_read(struct block *block, uint64_t position)
{
    block->used = position;
}

void memory_note_use(struct block *block, uint64_t position, bool writes)
{
    block->used = position;
    block->written = writes ? position : block->written;
    block->version++;
}

void memory_note_blank(struct client *client, struct block *block, uint64_t position)
{
    client->memory.blank = block->blank = position;
    block->version++;
}

static void destroy(struct client *client, struct block *block)
{
    tdelete(block, &client->memory.blocks, compare_blocks);
    client->memory.generation++;
    client->memory.synchronous -= block->sync_memops;
    if (block->view && client->managed.is_in_use)
        managed_unmap(block->start, block->view);
    free(block);
}

void memory_release_all(struct client *client, struct block *const *blocks, size_t count)
{
    VEC(uint64_t) starts = {0};
    for (size_t i = 0; i < count; i++) {
        uint64_t start = blocks[i]->start;
        textures_drop_within(client, region_span(start, blocks[i]->size));
        if (blocks[i]->managed && !blocks[i]->view)
            cuda.cuMemFreeHost((void *)(uintptr_t)start);
        destroy(client, blocks[i]);
        if (memory_in_heap(client, start))
            VEC_PUSH(starts, start);
    }
    if (starts.count)
        link_ask(client, (struct request){REQUEST_FREE}, starts.at,
                 starts.count * sizeof *starts.at);
    VEC_FREE(starts);
}

void memory_release(struct client *client, struct block *block)
{
    memory_release_all(client, &block, 1);
}

void memory_forget(struct client *client)
{
    struct memory *memory = &client->memory;
    frees_forget(client);
    pool_forget(client);
    mempools_forget(client);
    while (memory->blocks)
        destroy(client, *(struct block **)memory->blocks);
    memory->blank = memory->all_used = 0;
    memory->has_lost_launch = false;
}

static struct block *ask_for_block(struct client *client, struct block_request wanted)
{
    uint64_t size = wanted.size;
    bool is_managed = wanted.is_managed;
    struct reply reply =
        link_ask(client, (struct request){REQUEST_ALLOCATE, .block = wanted}, NULL, 0);
    if (!reply.start)
        return NULL;
    struct block *block =
        remember(client, (struct block){reply.start, size, reply.end, is_managed});
    memory_note_blank(client, block, client->link.position);
    if (is_managed && !(block->view = managed_map(client, reply))) {
        block->managed = false;
        memory_release(client, block);
        return NULL;
    }
    return block;
}

struct block *memory_allocate_stand_in(struct client *client, uint64_t size)
{
    return ask_for_block(client,
                         (struct block_request){.size = size,
                                                .may_spill = client->memory.is_oversubscribed,
                                                .stands_in = true});
}

/* Memory that the program has freed goes back before anything is put on another GPU. */
static struct block *allocate_anew(struct client *client, struct block_request wanted)
{
    bool may_spill = wanted.may_spill && !client->memory.needs_one_gpu;
    bool holds_freed =
        pool_has_blocks(client) || frees_hold_blocks(client) || client->arrays.staging;
    wanted.may_spill = may_spill && !holds_freed;
    struct block *block = ask_for_block(client, wanted);
    if (block)
        return block;
    bool has_reclaimed = frees_reclaim(client, true);
    has_reclaimed |= arrays_recall(client);
    wanted.may_spill = may_spill;
    return pool_empty(client) || has_reclaimed || holds_freed ? ask_for_block(client, wanted)
                                                              : NULL;
}

struct block *memory_allocate(struct client *client, uint64_t size)
{
    struct block *block = pool_take(client, size);
    struct block_request wanted = {.size = size, .may_spill = client->memory.is_oversubscribed};
    return block ? give_out(client, block) : ask_for_block(client, wanted);
}

struct block *memory_allocate_in_stream(struct client *client, struct block_request wanted,
                                        uint64_t stream)
{
    struct block *block = frees_take(client, wanted.size, stream);
    block = block ? block : pool_take(client, wanted.size);
    if (block)
        return give_out(client, block);
    if (frees_are_piling_up(client))
        frees_reclaim(client, false);
    return allocate_anew(client, wanted);
}

static CUresult allocate(struct client *client, CUdeviceptr *address, uint64_t size)
{
    frees_reclaim(client, false);
    struct block *pooled = pool_take(client, size);
    const struct block *block =
        pooled ? give_out(client, pooled)
               : allocate_anew(client, (struct block_request){.size = size, .may_spill = true});
    if (block)
        *address = block->start;
    return block ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* It has a handler so that entries.c sees it fail, and can empty the pool for it. */
CUresult on_allocate_elsewhere(struct client *client, struct call *call)
{
    return order_forward_unlocked(client, call);
}

CUresult on_allocate(struct client *client, struct call *call)
{
    CUdeviceptr *address = ARG(call, 1, CUdeviceptr *);
    size_t size = ARG(call, 2, size_t);
    if (!client->job.splits || !address || !size || !order_single_context(client))
        return on_allocate_elsewhere(client, call);
    return allocate(client, address, size);
}

CUresult on_allocate_pitch(struct client *client, struct call *call)
{
    CUdeviceptr *address = ARG(call, 1, CUdeviceptr *);
    size_t *pitch = ARG(call, 2, size_t *), width = ARG(call, 3, size_t),
           height = ARG(call, 4, size_t);
    unsigned element = ARG(call, 5, unsigned);
    bool valid = address && pitch && width && height && width <= HEAP_SIZE / height &&
                 (element == 4 || element == 8 || element == 16);
    if (!client->job.splits || !valid || !order_single_context(client))
        return on_allocate_elsewhere(client, call);
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    return allocate(client, address, *pitch * height);
}

CUresult on_address_range(struct client *client, struct call *call)
{
    CUdeviceptr *start = ARG(call, 1, CUdeviceptr *), address = ARG(call, 3, CUdeviceptr);
    size_t *size = ARG(call, 2, size_t *);
    if (!memory_in_heap(client, address))
        return call_forward(call);
    frees_collect(client);
    const struct block *block = memory_block_at(client, address);
    if (!block)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = block->start;
    if (size)
        *size = block->size;
    return CUDA_SUCCESS;
}

CUresult memory_expose(struct client *client, struct block *block)
{
    if (block->exposed || block->managed)
        return CUDA_SUCCESS;
    /* Making room may take memory away from under work that is still running. */
    if (client->memory.is_oversubscribed) {
        order_await_calls(client);
        order_wait_home(client);
    }
    struct reply reply =
        link_ask(client, (struct request){REQUEST_EXPORT, .block = {block->start}}, NULL, 0);
    if (reply.type == REPLY_REFUSED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    client->ipc.key = reply.ipc_key;
    block->exposed = true;
    client->memory.generation++;
    link_await(client, client->link.position, false);
    return client_fault(client);
}

/* For a program that is not attached. Pinned host memory has one address for both sides too. */
static struct block *allocate_pinned(struct client *client, size_t size)
{
    void *host;
    if (cuda.cuMemHostAlloc(&host, size, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE) !=
        CUDA_SUCCESS)
        return NULL;
    return remember(client, (struct block){(uintptr_t)host, size, (uintptr_t)host + size, true});
}

CUresult on_allocate_managed(struct client *client, struct call *call)
{
    CUdeviceptr *address = ARG(call, 1, CUdeviceptr *);
    size_t size = ARG(call, 2, size_t);
    unsigned flags = ARG(call, 3, unsigned);
    if (!address || !size || (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST))
        return CUDA_ERROR_INVALID_VALUE;
    order_single_context(client);
    frees_reclaim(client, false);
    if (client->control)
        managed_start_using(client);
    const struct block *block =
        client->control ? allocate_anew(client, (struct block_request){.size = size,
                                                                       .is_managed = true,
                                                                       .may_spill = true})
                        : allocate_pinned(client, size);
    if (block)
        *address = block->start;
    return block ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult on_memory_info(struct client *client, struct call *call)
{
    size_t *available = ARG(call, 1, size_t *), *total = ARG(call, 2, size_t *);
    CUresult result = call_forward(call);
    if (result != CUDA_SUCCESS || !client->job.splits)
        return result;
    frees_reclaim(client, false);
    if (client->pool.bytes && order_may_wait(client))
        pool_empty(client);
    link_ask(client,
             (struct request){REQUEST_ROOM, .block.may_spill = !client->memory.needs_one_gpu}, NULL,
             0);
    const struct room *room = (const struct room *)client->link.payload;
    if (available)
        *available = room->available + client->pool.bytes;
    if (total)
        *total = room->total;
    return result;
}
