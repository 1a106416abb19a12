/* What a rank does to device memory for itself. It all goes to the rank's stream. */
#pragma once

#include "mapa/profile/footprint.h"
#include "runtime/cuda/driver.h"
#include "runtime/rank/route.h"
#include "runtime/rank/tools_abi.h"

/* Gets ready to merge, with room for twins of this size. */
CUresult tools_prepare(uint64_t twin_bytes);
void tools_release(void);

/* Before the kernel: saves the merger's twin, or starts another writer from the identity. */
void tools_open_contest(const struct contest *contest, unsigned rank);

/* Copies or merges a fragment into this rank's memory. `source` is an address for the device. */
void tools_take(const struct fragment *fragment, struct operand source);

/* The other way, without merging. */
void tools_give(const struct fragment *fragment, struct operand target);

/* On rank 0: says where the host keeps the bytes of a region, with the same stride. */
void tools_on_host(char *(*locate)(struct region region));

/* Carries out the parts of a route that involve no other rank. */
void tools_move_within(const struct route *route);

/* Packs a fragment into pinned host memory, or unpacks it from there. */
void tools_pack(const struct fragment *fragment, char *packed);
void tools_unpack(const struct fragment *fragment, const char *packed);

/* Waits for the result. The array must be made of whole units. */
CUresult tools_bounds(const struct index_array *array, int64_t *low, int64_t *high);
