/* Which kernel, in which PTX, a handle of the driver's stands for. */
#pragma once

#include "common/alloc.h"
#include "runtime/channel/signature.h"
#include "runtime/client/client.h"

struct image;

struct kernel {
    struct image *image; /* NULL if it was loaded in a way that is not followed */
    char *symbol;

    /* These are launch.c's. */
    bool numbered;
    uint32_t number;
    const char *told; /* the last reason given to the daemon */
    bool always_home, timed;
    struct signature *signature; /* NULL until the daemon has described it */
    unsigned skips;              /* launches that stay home unasked, */
    double skip_threads;         /* unless they are larger than this */

    /* And these are variables.c's. */
    struct copy **copies;
    unsigned copies_era;
};

/* The kernel that a CUfunction or a CUkernel stands for. `is_function` says which it is. */
struct kernel *modules_kernel(void *handle, bool *is_function);

/* Finds the kernel's PTX, or returns why it has none. The text lives as long as the kernel. */
const char *modules_ptx(const struct kernel *kernel, struct packed_ptx *ptx);

CUresult modules_variable(const struct kernel *kernel, const char *symbol, CUdeviceptr *address,
                          size_t *size);
