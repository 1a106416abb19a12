/* The address range that every process of a job reserves, and the chunks of memory behind it. */
#pragma once

#include "runtime/cuda/driver.h"

#define HEAP_SIZE ((uint64_t)4 << 40)
#define CHUNK_SIZE ((uint64_t)32 << 20)
#define HEAP_CHUNKS (HEAP_SIZE / CHUNK_SIZE)

/* Whether the range at `start` could be reserved. The driver takes an address only as a hint. */
bool heap_reserve(uint64_t start);

/* Puts new memory behind a chunk. With `fd`, it also gives a descriptor for heap_import. */
CUresult heap_back(CUdevice device, uint64_t chunk_start, int *fd);

/* Puts another process's memory behind a chunk. */
CUresult heap_import(CUdevice device, uint64_t chunk_start, int fd);

/* The memory is freed once every process has done this. */
void heap_unback(uint64_t chunk_start);
