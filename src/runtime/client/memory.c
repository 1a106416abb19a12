/* The program's allocations. The daemon places them; this keeps a list, to answer questions. */
#include <search.h>

#include "common/alloc.h"
#include "runtime/client/client.h"
#include "runtime/cuda/heap.h"

enum { PITCH_ALIGNMENT = 512 };

struct block {
    uint64_t start, size;
    bool managed; /* in pinned host memory, not in the heap */
};

static void *blocks; /* a tsearch tree */

static int compare_blocks(const void *a, const void *b)
{
    const struct block *x = a, *y = b;
    return (x->start >= y->start + y->size) - (y->start >= x->start + x->size);
}

static void remember(struct block block)
{
    if (!tsearch(xmemdup(&block, sizeof block), &blocks, compare_blocks))
        log_fatal("out of host memory");
}

static struct block *block_at(uint64_t address)
{
    struct block **node = tfind(&(struct block){address, 1}, &blocks, compare_blocks);
    return node ? *node : NULL;
}

bool memory_in_heap(uint64_t address)
{
    return client.splits && address - client.heap_start < HEAP_SIZE;
}

bool memory_holds(struct region region)
{
    const struct block *block = block_at(region.start);
    if (!block)
        return false;
    uint64_t room = block->start + block->size - region.start;
    return region.length <= room &&
           (region.count == 1 || region.count - 1 <= (room - region.length) / region.stride);
}

void memory_forget(void)
{
    tdestroy(blocks, free);
    blocks = NULL;
}

uint64_t memory_allocate_own(uint64_t size)
{
    return link_ask((struct request){REQUEST_ALLOCATE, .region = {.length = size}}, NULL, 0, -1)
        .address;
}

static CUresult allocate(CUdeviceptr *address, uint64_t size)
{
    uint64_t start = memory_allocate_own(size);
    if (!start)
        return CUDA_ERROR_OUT_OF_MEMORY;
    remember((struct block){start, size});
    *address = start;
    return CUDA_SUCCESS;
}

CUresult on_allocate(struct call *call)
{
    CUdeviceptr *address = ARG(call, 1, CUdeviceptr *);
    size_t size = ARG(call, 2, size_t);
    if (!client.splits || !address || !size || !order_single_context())
        return order_forward_unlocked(call);
    return allocate(address, size);
}

CUresult on_allocate_pitch(struct call *call)
{
    CUdeviceptr *address = ARG(call, 1, CUdeviceptr *);
    size_t *pitch = ARG(call, 2, size_t *), width = ARG(call, 3, size_t),
           height = ARG(call, 4, size_t);
    unsigned element = ARG(call, 5, unsigned);
    bool valid = address && pitch && width && height && width <= HEAP_SIZE / height &&
                 (element == 4 || element == 8 || element == 16);
    if (!client.splits || !valid || !order_single_context())
        return order_forward_unlocked(call);
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    return allocate(address, *pitch * height);
}

CUresult on_free(struct call *call)
{
    uint64_t address = ARG(call, 1, CUdeviceptr);
    struct block *block = block_at(address);
    if (!block)
        return memory_in_heap(address) ? CUDA_ERROR_INVALID_VALUE : order_run_at_home(call);
    if (block->start != address)
        return CUDA_ERROR_INVALID_VALUE;

    struct block freed = *block;
    tdelete(block, &blocks, compare_blocks);
    free(block);
    /* As in CUDA, this waits for the work that may still use the memory. */
    pthread_mutex_unlock(&client.lock);
    CUresult result = cuda.cuCtxSynchronize();
    if (freed.managed)
        cuda.cuMemFreeHost((void *)(uintptr_t)address);
    pthread_mutex_lock(&client.lock);
    if (!freed.managed && client.splits)
        link_ask((struct request){REQUEST_FREE, .region = {address}}, NULL, 0, -1);
    return client.fault ? client.fault : result;
}

CUresult on_address_range(struct call *call)
{
    CUdeviceptr *start = ARG(call, 1, CUdeviceptr *), address = ARG(call, 3, CUdeviceptr);
    size_t *size = ARG(call, 2, size_t *);
    if (!memory_in_heap(address))
        return call_forward(call);
    const struct block *block = block_at(address);
    if (!block)
        return CUDA_ERROR_NOT_FOUND;
    if (start)
        *start = block->start;
    if (size)
        *size = block->size;
    return CUDA_SUCCESS;
}

/* The driver knows only the heap's chunks, and takes managed memory for host memory. */
static void correct_attribute(uint64_t address, CUpointer_attribute attribute, void *value)
{
    const struct block *block = block_at(address);
    if (!block)
        return;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(CUdeviceptr *)value = block->start;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = block->size;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED && block->managed)
        *(unsigned char *)value = 1;
    else if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(unsigned *)value = CU_MEMORYTYPE_DEVICE;
}

CUresult on_pointer_attribute(struct call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        correct_attribute(ARG(call, 3, CUdeviceptr), ARG(call, 2, CUpointer_attribute),
                          ARG(call, 1, void *));
    return result;
}

CUresult on_pointer_attributes(struct call *call)
{
    CUresult result = call_forward(call);
    for (unsigned i = 0; result == CUDA_SUCCESS && i < ARG(call, 1, unsigned); i++)
        correct_attribute(ARG(call, 4, CUdeviceptr), ARG(call, 2, CUpointer_attribute *)[i],
                          ARG(call, 3, void **)[i]);
    return result;
}

CUresult on_ipc_handle(struct call *call)
{
    if (!memory_in_heap(ARG(call, 2, CUdeviceptr)))
        return call_forward(call);
    log_line("memory that may be spread over GPUs cannot be shared with another process: use "
             "--split=never");
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* Pinned host memory is coherent between the host and home, and has one address for both. */
CUresult on_allocate_managed(struct call *call)
{
    static bool told;
    CUdeviceptr *address = ARG(call, 1, CUdeviceptr *);
    size_t size = ARG(call, 2, size_t);
    if (!address || !size)
        return CUDA_ERROR_INVALID_VALUE;
    void *host;
    CUresult result =
        cuda.cuMemHostAlloc(&host, size, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE);
    if (result != CUDA_SUCCESS)
        return result;
    if (!told)
        log_line(
            "managed memory stays in host memory, so kernels that use it run slowly on one GPU");
    told = true;
    *address = (uintptr_t)host;
    remember((struct block){*address, size, true});
    return CUDA_SUCCESS;
}

CUresult on_managed_hint(struct call *call)
{
    const struct block *block = block_at(ARG(call, call->entry->rule->target, CUdeviceptr));
    return block && block->managed ? CUDA_SUCCESS : on_anything(call);
}
