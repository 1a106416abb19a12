/*
 * What the stand-ins for NVIDIA's libraries share. They have the real interfaces, and launch plain
 * kernels through the driver, so they run on the CPU device.
 *
 * STAND_IN_KERNELS the file with the PTX of kernels.cu
 * STAND_IN_LOG     a file, which gets a line for each call
 * STAND_IN_FAILS   the names of functions that fail on the ranks
 */
#pragma once

#include <cuda.h>
#include <dlfcn.h>
#include <library_types.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tasks.h"

static inline bool is_on_rank(void)
{
    return !dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
}

static inline void *driver_function(const char *name)
{
    return dlsym(dlopen(is_on_rank() ? "cpudev.so" : "libcuda.so.1", RTLD_LAZY), name);
}

#define NAME_OF(function) #function
#define DRIVER(function) ((__typeof__(function) *)driver_function(NAME_OF(function)))

static inline bool fails(const char *function)
{
    const char *chosen = getenv("STAND_IN_FAILS");
    return chosen && strstr(chosen, function) && is_on_rank();
}

__attribute__((format(printf, 1, 2))) static inline void note(const char *format, ...)
{
    FILE *log = getenv("STAND_IN_LOG") ? fopen(getenv("STAND_IN_LOG"), "a") : NULL;
    va_list arguments;
    if (!log)
        return;
    fputs(is_on_rank() ? "rank " : "home ", log);
    va_start(arguments, format);
    vfprintf(log, format, arguments); /* NOLINT(clang-analyzer-valist.Uninitialized) */
    va_end(arguments);
    fclose(log);
}

static inline void *allocate(size_t size)
{
    CUdeviceptr start = 0;
    DRIVER(cuMemAlloc)(&start, size);
    return (void *)(uintptr_t)start;
}

static inline void release(void *start)
{
    DRIVER(cuMemFree)((uintptr_t)start);
}

/* As a library may, before it uses a workspace. */
static inline void scribble(void *start, size_t size, CUstream stream)
{
    if (size)
        DRIVER(cuMemsetD8Async)((uintptr_t)start, 0xa5, size, stream);
}

/* It is loaded at the first launch. */
static CUmodule module;

/* Returns whether it was launched. */
static inline bool launch(const char *name, int64_t threads, void *task, CUstream stream)
{
    enum { BLOCK = 32 };
    CUfunction function;
    return (module || !DRIVER(cuModuleLoad)(&module, getenv("STAND_IN_KERNELS"))) &&
           !DRIVER(cuModuleGetFunction)(&function, module, name) &&
           (threads <= 0 || !DRIVER(cuLaunchKernel)(function, (threads - 1) / BLOCK + 1, 1, 1,
                                                    BLOCK, 1, 1, 0, stream, &task, NULL));
}

static inline bool multiply(struct product product, CUstream stream)
{
    return launch("stand_in_product", product.m * product.n * product.batches, &product, stream);
}

static inline bool is_complex(int type)
{
    return type == CUDA_C_32F || type == CUDA_C_64F;
}

static inline bool is_double(int type)
{
    return type == CUDA_R_64F || type == CUDA_C_64F;
}

static inline struct scalar scalar_at(const void *pointer, int type, bool is_on_device)
{
    const double *doubles = pointer;
    const float *floats = pointer;
    if (is_on_device)
        return (struct scalar){{pointer, type}};
    /* NVIDIA's libraries crash then. */
    if (is_double(type) && is_complex(type) && (uintptr_t)pointer % (2 * sizeof(double)))
        abort();
    if (is_double(type))
        return (struct scalar){.re = doubles[0], is_complex(type) ? doubles[1] : 0};
    return (struct scalar){.re = floats[0], is_complex(type) ? floats[1] : 0};
}

/* The operations are 0 for none, 1 to transpose, and 2 to conjugate as well. */
static inline struct array by_columns(const void *start, int type, int operation, int64_t leading,
                                      int64_t batch)
{
    return (struct array){
        start, type, operation == 2, operation ? leading : 1, operation ? 1 : leading, batch};
}
