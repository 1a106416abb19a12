/* The headers of a fat binary. */
#pragma once

#include <stdbool.h>

#include "mapa/fatbin/fatbin.h"

#define FATBIN_MAGIC 0xba55ed50u
#define FATBIN_WRAPPER_MAGIC 0x466243b1u

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size; /* of the entries that follow */
};

enum { FATBIN_PTX = 1, FATBIN_CUBIN = 2 };

enum {
    FATBIN_ZLIB = 0x1000,
    FATBIN_LZ4 = 0x2000,
    FATBIN_ZSTD = 0x8000,
    FATBIN_ONE_ARCH = 0x100000,   /* compute_90a */
    FATBIN_ONE_FAMILY = 0x200000, /* compute_100f */
};

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t packed_size, unused1[2], arch;
    uint64_t unused2, flags, unused3, plain_size;
};

/* What the CUDA runtime hands to the driver. */
struct fatbin_wrapper {
    uint32_t magic, version;
    const void *container;
    const void *const *parts; /* in version 2: the containers that were linked, then NULL */
};

/*
 * Searches a container that has at most `room` bytes, and gives its size. `arch` may be 0 for any.
 * ptx->data is NULL if it has no suitable PTX; only damage is an error.
 */
int fatbin_search(const void *container, uint64_t room, unsigned arch, struct packed_ptx *ptx,
                  uint64_t *size, struct error *error);

/* Adds a copy of `part` to `whole`, which starts as all zeros and whose data the caller frees. */
void fatbin_add_part(struct packed_ptx *whole, struct packed_ptx part);

/* Fails with the advice for a binary without PTX. */
int fatbin_no_ptx(unsigned arch, struct error *error);

/* Whether NUL-terminated bytes look like PTX. */
bool fatbin_is_text(const char *text);
