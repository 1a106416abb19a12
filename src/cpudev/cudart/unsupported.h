/* For the generated list of the runtime's functions. It must not see their real prototypes. */
#pragma once

#include <driver_types.h>

#include "common/alloc.h"

extern _Thread_local cudaError_t last_error;

#define UNSUPPORTED(name)                                \
    EXPORT __attribute__((weak)) cudaError_t name(void); \
    cudaError_t name(void)                               \
    {                                                    \
        return last_error = cudaErrorNotSupported;       \
    }
