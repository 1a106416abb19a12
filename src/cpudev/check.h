/* The CPU device's one call beyond the driver API. */
#pragma once

#include <stddef.h>

#include "common/launch.h"
#include "common/region.h"

/*
 * Makes the calling thread's next launch test each access to global memory: a read must lie in the
 * union of the touches, and a write in the union of those that write. None may be `anywhere`.
 * Reads of modules' own variables are not tested. A
 * miss logs the kernel, the block (counted from box->first) and the address, and faults the kernel
 * with CUDA_ERROR_ILLEGAL_ADDRESS. The arguments are copied.
 */
typedef void cpudev_check_next_fn(const struct box *box, const struct touch *touches, size_t count);

#define CPUDEV_CHECK_NEXT "rhac_cpudev_check_next"
