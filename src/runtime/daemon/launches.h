/* Decides where a launch runs, and gives the ranks their plans. */
#pragma once

#include "runtime/daemon/kernels.h"

/* Answers REQUEST_LAUNCH. The kernel has a profile. */
void launches_offer(struct kernel *kernel, uint32_t slot, const struct launch *launch);

/* Runs the launch in a slot again, with new arguments unless `size` is 0. Fails if it is empty. */
int launches_repeat(uint32_t slot, const void *args, size_t size);

/* Answers REQUEST_RECHECK. */
void launches_recheck(uint32_t slot, const void *args, size_t size);

void launches_forget(void);

/* The same, if an allocation that was made or is to be freed is within the reach of any. */
void launches_forget_near(const struct allocation *allocation);
