#include "runtime/cuda/heap.h"

#include <unistd.h>

bool heap_reserve(uint64_t start)
{
    CUdeviceptr got;
    if (cuda.cuMemAddressReserve(&got, HEAP_SIZE, CHUNK_SIZE, start, 0) != CUDA_SUCCESS)
        return false;
    if (got != start)
        cuda.cuMemAddressFree(got, HEAP_SIZE);
    return got == start;
}

/* Consumes the handle; the mapping keeps the memory alive. */
static CUresult map(CUdevice device, uint64_t start, CUmemGenericAllocationHandle memory)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUresult result = cuda.cuMemMap(start, CHUNK_SIZE, 0, memory, 0);
    if (result == CUDA_SUCCESS) {
        result = cuda.cuMemSetAccess(start, CHUNK_SIZE, &access, 1);
        if (result != CUDA_SUCCESS)
            heap_unback(start);
    }
    cuda.cuMemRelease(memory);
    return result;
}

CUresult heap_back(CUdevice device, uint64_t chunk_start, int *fd)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes =
            fd ? CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR : CU_MEM_HANDLE_TYPE_NONE,
        .location = {CU_MEM_LOCATION_TYPE_DEVICE, device},
    };
    CUmemGenericAllocationHandle memory;
    CUresult result = cuda.cuMemCreate(&memory, CHUNK_SIZE, &properties, 0);
    if (result != CUDA_SUCCESS)
        return result;
    if (fd)
        result = cuda.cuMemExportToShareableHandle(fd, memory, properties.requestedHandleTypes, 0);
    if (result != CUDA_SUCCESS) {
        cuda.cuMemRelease(memory);
        return result;
    }
    result = map(device, chunk_start, memory);
    if (result != CUDA_SUCCESS && fd)
        close(*fd);
    return result;
}

CUresult heap_import(CUdevice device, uint64_t chunk_start, int fd)
{
    CUmemGenericAllocationHandle memory;
    CUresult result = cuda.cuMemImportFromShareableHandle(&memory, (void *)(intptr_t)fd,
                                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
    return result == CUDA_SUCCESS ? map(device, chunk_start, memory) : result;
}

void heap_unback(uint64_t chunk_start)
{
    cuda.cuMemUnmap(chunk_start, CHUNK_SIZE);
}
