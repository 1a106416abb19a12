/* Which kernel, in which PTX, a handle of the driver's stands for. */
#pragma once

#include "common/alloc.h"
#include "mapa/profile/profile.h"
#include "runtime/client/client.h"

struct image;

struct kernel {
    struct image *image; /* NULL if it was loaded in a way that is not followed */
    char *symbol;

    /* The rest is launch.c's. */
    bool numbered;
    uint32_t number;
    const char *told; /* the last reason given to the daemon */
    bool described, always_home;
    struct profile_parameter *parameters;
    size_t parameter_count;
    unsigned skips;      /* launches that stay home unasked, */
    double skip_threads; /* unless they are larger than this */
};

/* The kernel that a CUfunction or a CUkernel stands for. `is_function` says which it is. */
struct kernel *modules_kernel(void *handle, bool *is_function);

/* Finds the kernel's PTX, or returns why it has none. The text lives as long as the kernel. */
const char *modules_ptx(const struct kernel *kernel, struct packed_ptx *ptx);
