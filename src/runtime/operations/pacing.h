/*
 * Holds launches back where ranks share a GPU. MPS gives a launch the multiprocessors that are idle
 * as it starts, so the moment of its start matters. Ranks with GPUs of their own are never held.
 */
#pragma once

#include "runtime/operations/placement.h"

/* Starts as all zeros. */
struct rounds {
    unsigned last_rank; /* of the last launch that went in a round */
};

/*
 * Whether each rank's host is to start the launch once its data have come. A long kernel runs up to
 * 5% slower if it is queued behind waits for other ranks.
 */
bool pacing_drains(const struct ranks *ranks, const struct placer *placer,
                   const struct operation *operation);

/*
 * Waits for all ranks before a long split launch that fetches nothing. If it started while other
 * ranks were ending theirs, it might get too few multiprocessors. Slices of different sizes do not
 * wait: when those start together, one of them nearly always gets too few.
 */
void pacing_await_idle(struct ranks *ranks, const struct placer *placer,
                       const struct operation *operation);

/*
 * Small launches that have a rank each go in rounds, and this waits for one round to end before the
 * next. A rank that is between two of them might otherwise lose its multiprocessors to another, and
 * both would take twice as long.
 */
void pacing_await_round(struct rounds *rounds, struct ranks *ranks, const struct placer *placer,
                        const struct operation *operation);
