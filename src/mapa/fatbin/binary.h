/* All the PTX in a file: an ELF program, library or object, a bare fat binary, or PTX text. */
#pragma once

#include "common/alloc.h"
#include "mapa/fatbin/fatbin.h"

#define BINARY_MAX_PTX (16ull << 30) /* bytes of all its modules, decompressed */

struct binary {
    VEC(struct packed_ptx) modules; /* all that was built with -rdc=true is one */
    uint64_t plain_size;
};

/*
 * Takes from each fat binary the newest PTX that a device of architecture `arch` can run, or the
 * newest of all if `arch` is 0. Fails if the file is damaged or holds no such PTX at all; the
 * error starts with the path.
 */
int binary_read(const char *path, unsigned arch, struct binary *binary, struct error *error);
void binary_release(struct binary *binary);
