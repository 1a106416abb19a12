/*
 * Which rank has memory behind which chunk of the heap. A rank that holds bytes backs their chunk.
 * One that runs short gives up chunks that it does not need now: first those whose bytes are held
 * elsewhere too, and then others, whose bytes go to the host.
 */
#pragma once

#include "runtime/daemon/coordinator.h"

void backing_start(void);

/* Backs all of a new allocation at home, or none of it. */
bool backing_at_home(const struct allocation *allocation);

/* The bytes that are free, less those that allocations lack at home. `abroad` counts all GPUs. */
int64_t backing_balance(bool abroad);
struct room backing_room(bool abroad);

/* Backs what the uses touch. It may void all remembered launches. The error gives the sizes. */
int backing_provide(const use_list *uses, struct error *error);

/* Releases the chunks of an address range that hold no allocation. */
void backing_release(uint64_t start, uint64_t end);
void backing_release_all(void);

/* Backs what the uses need if that takes nothing from any rank, and says whether it did. */
bool backing_extend(const use_list *uses);
