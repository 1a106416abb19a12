/* What kernels print. The driver writes it to the daemon's standard output, but it is the
 * program's. */
#pragma once

#include "runtime/cuda/driver.h"

/* Keeps the output from now on, in a device buffer of at least the program's size. */
CUresult output_capture(size_t buffer_size);

/* All ranks call this, when their streams are idle. Rank 0 gets a file of it all, or -1. */
int output_gather(void);
