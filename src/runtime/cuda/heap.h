/* The address range that every process of a job reserves, and the chunks of memory behind it. */
#pragma once

#include "runtime/cuda/driver.h"

#ifdef __SANITIZE_THREAD__ /* which leaves a program few addresses */
#define HEAP_SIZE ((uint64_t)32 << 30)
#else
#define HEAP_SIZE ((uint64_t)4 << 40)
#endif
#define CHUNK_SIZE_USUAL ((uint64_t)32 << 20)
#define CHUNK_SIZE_MAX ((uint64_t)128 << 20)
#define HEAP_CHUNKS (HEAP_SIZE / CHUNK_SIZE_USUAL)

/* The same in all processes of a job. With small chunks, only a part of the range is used. */
struct heap {
    uint64_t start, chunk_size;
};

/*
 * Small enough for a cap on each rank's memory. With a cap of 0 it is as large as the smallest GPU
 * allows, since mapping costs the same for any size.
 */
uint64_t heap_chunk_size(uint64_t cap, uint64_t smallest_gpu);

/* The end of the part that is used. */
uint64_t heap_end(struct heap heap);

static inline uint64_t chunk_start(struct heap heap, uint32_t chunk)
{
    return heap.start + chunk * heap.chunk_size;
}

static inline uint32_t chunk_of(struct heap heap, uint64_t address)
{
    return (address - heap.start) / heap.chunk_size;
}

/* Whether the range at `start` could be reserved. The driver takes an address only as a hint. */
bool heap_reserve(uint64_t start);

/* Whether chunks on a device can be used with GPUDirect RDMA. */
bool heap_has_rdma(CUdevice device);

/* Kernels can use a chunk in the host's memory too, at the speed of the bus. */
enum chunk_memory { CHUNK_ON_DEVICE, CHUNK_ON_HOST };

/* Puts new memory behind a chunk. The caller releases its handle. */
CUresult heap_back(CUdevice device, struct heap heap, uint32_t chunk, enum chunk_memory where,
                   CUmemGenericAllocationHandle *memory);

/* A descriptor for heap_import, or -1. */
int heap_export(CUmemGenericAllocationHandle memory);

/* Puts another process's memory behind a chunk. */
CUresult heap_import(CUdevice device, struct heap heap, uint32_t chunk, int fd);

/* The memory is freed once every process has done this. */
void heap_unback(struct heap heap, uint32_t chunk);
