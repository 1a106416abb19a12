#include "runtime/cuda/heap.h"

static const CUmemAllocationHandleType HANDLE_TYPE = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

/* The first is the driver's granularity. */
enum { CHUNK_SIZE_MIN = 2 << 20, CHUNKS_PER_CAP = 64, CHUNKS_PER_GPU = 512 };

uint64_t heap_chunk_size(uint64_t cap, uint64_t smallest_gpu)
{
    uint64_t size = CHUNK_SIZE_USUAL;
    while (cap && size > CHUNK_SIZE_MIN && size > cap / CHUNKS_PER_CAP)
        size /= 2;
    while (!cap && size < CHUNK_SIZE_MAX && 2 * size <= smallest_gpu / CHUNKS_PER_GPU)
        size *= 2;
    return size;
}

uint64_t heap_end(struct heap heap)
{
    return heap.start +
           (heap.chunk_size < CHUNK_SIZE_USUAL ? HEAP_CHUNKS * heap.chunk_size : HEAP_SIZE);
}

bool heap_reserve(uint64_t start)
{
    CUdeviceptr got;
    if (cuda.cuMemAddressReserve(&got, HEAP_SIZE, CHUNK_SIZE_MAX, start, 0) != CUDA_SUCCESS)
        return false;
    if (got != start)
        cuda.cuMemAddressFree(got, HEAP_SIZE);
    return got == start;
}

static CUresult map(CUdevice device, struct heap heap, uint32_t chunk,
                    CUmemGenericAllocationHandle memory)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUresult result = cuda.cuMemMap(chunk_start(heap, chunk), heap.chunk_size, 0, memory, 0);
    if (result == CUDA_SUCCESS) {
        result = cuda.cuMemSetAccess(chunk_start(heap, chunk), heap.chunk_size, &access, 1);
        if (result != CUDA_SUCCESS)
            heap_unback(heap, chunk);
    }
    return result;
}

bool heap_has_rdma(CUdevice device)
{
    return driver_attribute(device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
}

CUresult heap_back(CUdevice device, struct heap heap, uint32_t chunk, enum chunk_memory where,
                   CUmemGenericAllocationHandle *memory)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = HANDLE_TYPE,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, device},
        /* As with cuMemAlloc, a network adapter may then reach the memory. */
        .allocFlags.gpuDirectRDMACapable = where == CHUNK_ON_DEVICE && heap_has_rdma(device),
    };
    if (where == CHUNK_ON_HOST) {
        int node = driver_attribute(device, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID);
        properties.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, node < 0 ? 0 : node};
    }
    CUresult result = cuda.cuMemCreate(memory, heap.chunk_size, &properties, 0);
    if (result != CUDA_SUCCESS)
        return result;
    result = map(device, heap, chunk, *memory);
    if (result != CUDA_SUCCESS)
        cuda.cuMemRelease(*memory);
    return result;
}

int heap_export(CUmemGenericAllocationHandle memory)
{
    int fd;
    return cuda.cuMemExportToShareableHandle(&fd, memory, HANDLE_TYPE, 0) == CUDA_SUCCESS ? fd : -1;
}

CUresult heap_import(CUdevice device, struct heap heap, uint32_t chunk, int fd)
{
    CUmemGenericAllocationHandle memory;
    CUresult result =
        cuda.cuMemImportFromShareableHandle(&memory, (void *)(intptr_t)fd, HANDLE_TYPE);
    if (result != CUDA_SUCCESS)
        return result;
    result = map(device, heap, chunk, memory);
    cuda.cuMemRelease(memory); /* the mapping keeps it alive */
    return result;
}

void heap_unback(struct heap heap, uint32_t chunk)
{
    cuda.cuMemUnmap(chunk_start(heap, chunk), heap.chunk_size);
}
