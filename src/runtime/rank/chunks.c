#include "runtime/rank/chunks.h"

#include "runtime/rank/device.h"

static struct {
    bool backed;
    CUmemGenericAllocationHandle memory;
} chunks[HEAP_CHUNKS];

void chunks_fit(const struct card *cards, unsigned ranks)
{
    uint64_t smallest = cards->total;
    for (unsigned rank = 1; rank < ranks; rank++)
        smallest = cards[rank].total < smallest ? cards[rank].total : smallest;
    heap_grow_chunks(smallest);
}

uint64_t chunk_start(uint32_t chunk)
{
    return device.heap_start + chunk * chunk_size;
}

uint32_t chunk_of(uint64_t address)
{
    return (address - device.heap_start) / chunk_size;
}

CUresult chunk_back(uint32_t chunk)
{
    if (chunks[chunk].backed)
        return CUDA_SUCCESS;
    CUresult result = heap_back(device.id, chunk_start(chunk), &chunks[chunk].memory);
    chunks[chunk].backed = result == CUDA_SUCCESS;
    return result;
}

void chunk_unback(uint32_t chunk)
{
    if (!chunks[chunk].backed)
        return;
    heap_unback(chunk_start(chunk));
    cuda.cuMemRelease(chunks[chunk].memory);
    chunks[chunk].backed = false;
}

int chunk_export(uint32_t chunk)
{
    return chunks[chunk].backed ? heap_export(chunks[chunk].memory) : -1;
}
