/*
 * What libraries.c needs for each library. RHAC is built without their headers, so each backend
 * declares the few functions and constants that it uses.
 */
#pragma once

#include "runtime/libraries/libraries.h"

/* The start of a backend's state. */
struct library {
    struct device *device;
    void *file;
};

/* A result is 0, a status of the library, or this. */
enum { STATUS_DEVICE_FAILED = -1 };

struct backend {
    size_t state_size;
    /* The functions that it needs, and the offsets of their pointers in the state. */
    const struct import {
        const char *symbol;
        size_t offset;
    } * imports;

    /* Make and destroy handles. The second also follows a first that has failed. */
    int (*start)(struct library *library);
    void (*stop)(struct library *library);

    int (*admit)(struct library *library, const struct routine *tile); /* or NULL */
    /* `function` is the one that the program has called. */
    int (*run)(struct library *library, void *function, const struct routine *tile);

    /* Has the library do now what would delay its first call, and may fail. Or NULL. */
    void (*warm_up)(struct library *library);
};

extern const struct backend blas_backend, sparse_backend, fft_backend, lt_backend;

static inline void *pointer_to(const struct routine_operand *operand)
{
    return (void *)(uintptr_t)operand->start;
}

/* Whether the scalars and results are on the device. In all libraries that is pointer mode 1. */
static inline bool has_device_scalars(const struct routine *tile)
{
    return tile->operands[OP_ALPHA].use ||
           tile->operands[OP_D].use & (OPERAND_SUM | OPERAND_BY_BLOCK);
}

/* For OP_ALPHA or OP_BETA. */
static inline const void *scalar_of(const struct routine *tile, int scalar)
{
    return has_device_scalars(tile) ? pointer_to(&tile->operands[scalar])
           : scalar == OP_ALPHA     ? tile->alpha
                                    : tile->beta;
}

static inline int reserve(struct library *library, struct scratch *scratch, size_t size)
{
    return scratch_reserve(library->device, scratch, size) == CUDA_SUCCESS ? 0
                                                                           : STATUS_DEVICE_FAILED;
}
