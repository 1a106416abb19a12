/* Decides where a launch runs, and gives the ranks their plans. */
#pragma once

#include "runtime/daemon/kernels.h"

/* Answers REQUEST_LAUNCH. The kernel has a profile. */
void launches_offer(struct kernel *kernel, uint32_t slot, const struct launch *launch);

/* Runs the launch in a slot again. Fails if the slot is empty. */
int launches_repeat(uint32_t slot);

/* Answers REQUEST_RECHECK. */
void launches_recheck(uint32_t slot);

/* Empties the slots. Their plans are void once an allocation is made or freed. */
void launches_forget(void);
