/* For the generated list of the runtime's functions. It must not see their real prototypes. */
#pragma once

#include <driver_types.h>

#include "common/alloc.h"

cudaError_t record(int result);

#define UNSUPPORTED(name)                                \
    EXPORT __attribute__((weak)) cudaError_t name(void); \
    cudaError_t name(void)                               \
    {                                                    \
        return record(cudaErrorNotSupported);            \
    }
