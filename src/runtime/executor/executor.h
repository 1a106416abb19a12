/* Carries out rank 0's commands on this rank's device. */
#pragma once

#include "runtime/executor/ranks.h"

struct executor;

/* The device must be open. It may offer this rank as a peer in `info`, or fail with its problem. */
struct executor *executor_create(struct device *device, const struct settings *settings,
                                 struct rank_info *info);

/* All ranks call this once they have agreed on the heap. It keeps the infos' `room` up to date. */
void executor_join(struct executor *executor, struct rank_info *infos);

/* Ends the device's context. The executor may be NULL. */
void executor_stop(struct executor *executor);

/* On rank 0: the way to command all ranks. */
struct ranks *executor_ranks(struct executor *executor);

/* On rank 0, between commands: its own background work. Returns whether any is under way. */
bool executor_tend(struct executor *executor);

/* On the other ranks: carries out rank 0's commands until it says to quit. */
void executor_follow(struct executor *executor);
