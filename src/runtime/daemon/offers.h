/* Decides where a launch runs that the program has not made before. */
#pragma once

#include "runtime/daemon/kernels.h"

/* Answers REQUEST_LAUNCH. The kernel has a profile. */
void offers_decide(struct kernel *kernel, uint32_t slot, const struct launch *launch);
