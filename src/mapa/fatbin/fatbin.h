/* Finds the PTX in what a program gives the driver: a fat binary, a cubin or PTX text. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/log.h"

/* PTX_PARTS is for -rdc=true: each translation unit's struct packed_ptx, followed by its data. */
enum ptx_packing { PTX_PLAIN, PTX_ZSTD, PTX_LZ4, PTX_PARTS };

/* One module's PTX as it is stored. */
struct packed_ptx {
    const void *data;
    uint64_t size, plain_size;
    enum ptx_packing packing;
    unsigned arch; /* 90 for compute_90; 0 for PTX text */
};

/*
 * Picks the newest PTX that a device of architecture `arch` can run, from an image as
 * cuLibraryLoadData or cuModuleLoadData gets it. It only walks headers and needs nothing but libc.
 * The error says what the user can do, as in "no PTX in the binary: add -gencode ...". The
 * caller frees ptx->data.
 */
int fatbin_find_ptx(const void *image, unsigned arch, struct packed_ptx *ptx, struct error *error);

/* Whether a file's contents, with a NUL after them, are safe to give to fatbin_find_ptx. */
int fatbin_check_file(const void *contents, size_t size, struct error *error);

/* The text, with a NUL after it, for ptx_parse(). The caller frees it. */
char *fatbin_unpack(const struct packed_ptx *ptx, struct error *error);
