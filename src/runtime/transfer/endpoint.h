/* This rank's end of a fragment: where its bytes come from, and how they are copied or merged in.
 */
#pragma once

#include "runtime/device/handshake.h"
#include "runtime/transfer/route.h"

/* On rank 0: says where the host keeps the bytes of a region, with the same stride. */
struct host_locator {
    char *(*locate)(void *context, struct region region);
    void *context;
};

struct endpoint {
    struct tools *tools;
    const struct host_locator *host;
    struct handshake *handshake;
    char *staged;                 /* the bytes of the upload or download under way, */
    CUdeviceptr staged_on_device; /* and their address for kernels */
    struct scratch twins;
};

/* Before the kernel: saves the merger's twin, or starts another writer from the identity. */
void endpoint_open_conflict(struct endpoint *endpoint, const struct conflict *conflict,
                            unsigned rank);

/* Copies a fragment into this rank's memory, by the next tools_flush. `source` is on the device. */
void endpoint_take(struct endpoint *endpoint, const struct fragment *fragment,
                   struct operand source);

/* The start of a task that merges other ranks' copies of a fragment into this rank's. */
struct merge_task endpoint_merge_task(const struct endpoint *endpoint,
                                      const struct fragment *fragment);

/* Where a fragment lies in the staging memory, if it is just `size` bytes in a row; or NULL. */
char *endpoint_staged_whole(const struct endpoint *endpoint, const struct fragment *fragment,
                            size_t size);

/* Packs a fragment into pinned host memory, or unpacks it from there. */
void endpoint_pack(struct endpoint *endpoint, const struct fragment *fragment, char *packed);
void endpoint_unpack(struct endpoint *endpoint, const struct fragment *fragment, char *packed);

/* Carries out the parts of a route that involve no other rank. */
void endpoint_move_within(struct endpoint *endpoint, const struct route *route);
