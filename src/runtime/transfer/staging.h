/*
 * Pinned host memory that the program shares with rank 0 and its peers. The program's uploads and
 * downloads pass through it, so that these ranks copy their parts without any help from rank 0.
 */
#pragma once

#include "runtime/channel/protocol.h"
#include "runtime/cuda/driver.h"

/* Starts as all zeros. */
struct staging {
    char *bytes; /* STAGING_BYTES of them */
    int fd;
    CUdeviceptr on_device; /* while they are pinned */
};

/* The first is for rank 0. The second takes over a descriptor of rank 0's. */
CUresult staging_create(struct staging *staging);
CUresult staging_map(struct staging *staging, int fd);

/* Pinning belongs to the device's context. These do nothing where there is no staging memory. */
CUresult staging_pin(struct staging *staging);
void staging_unpin(const struct staging *staging);
