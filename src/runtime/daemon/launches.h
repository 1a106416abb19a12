/* The split launches that the program remembers too, and their plans. */
#pragma once

#include "runtime/daemon/inspector.h"

/* Tells the program that a launch is split, and runs it. The slot takes the split and evidence. */
void launches_begin(uint32_t slot, struct kernel *kernel, const struct launch *launch,
                    struct split *split, struct evidence evidence);

/* Runs the launch in a slot again, with new arguments unless `size` is 0. Fails if it is empty. */
int launches_repeat(uint32_t slot, const void *args, size_t size);

/* Answers REQUEST_RECHECK. */
void launches_recheck(uint32_t slot, const void *args, size_t size);

void launches_forget(void);

/* The same, if an allocation that was made or is to be freed is within the reach of any. */
void launches_forget_near(const struct allocation *allocation);
