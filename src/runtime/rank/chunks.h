/* The memory behind this rank's heap. */
#pragma once

#include "runtime/cuda/heap.h"
#include "runtime/transport/wireup.h"

/* All ranks call this before any chunk is backed, unless memory is capped. */
void chunks_fit(const struct card *cards, unsigned ranks);

uint64_t chunk_start(uint32_t chunk);
uint32_t chunk_of(uint64_t address);

/* These do nothing where it is already so. */
CUresult chunk_back(uint32_t chunk);
void chunk_unback(uint32_t chunk);

/* A descriptor with which another process can map a backed chunk, or -1. */
int chunk_export(uint32_t chunk);
