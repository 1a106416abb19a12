/* The memory behind this rank's heap. */
#pragma once

#include "runtime/device/device.h"

/* Starts as all zeros but for the device. */
struct chunks {
    const struct device *device;
    struct {
        bool backed, is_exported;
        int fd; /* if it is exported */
        CUmemGenericAllocationHandle memory;
    } at[HEAP_CHUNKS];
    unsigned kept; /* descriptors */
};

/* These do nothing where it is already so. */
CUresult chunks_back(struct chunks *chunks, uint32_t chunk, enum chunk_memory where);
void chunks_unback(struct chunks *chunks, uint32_t chunk);

/* A descriptor with which another process can map a backed chunk, or -1. The caller closes it. */
int chunks_export(struct chunks *chunks, uint32_t chunk);
