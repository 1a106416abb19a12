/*
 * The ranks on this node whose device memory this rank can read directly. Each one's heap appears
 * here at a window of its own, chunk by chunk as routes need them.
 */
#pragma once

#include <stdatomic.h>

#include "runtime/cuda/driver.h"
#include "runtime/rank/route.h"
#include "runtime/transport/wireup.h"

/* How far a rank's stream has come. It is in host memory that its neighbours share. */
struct progress {
    _Atomic uint64_t ready, done;
};

/* Offers this rank as a neighbour, in its card. */
void neighbours_offer(struct card *card);

/* All ranks call this. Two become neighbours only if each could read a trial of the other's. */
void neighbours_meet(const struct card *cards);

const struct rankset *neighbours_all(void);

/* What to add to an address of the heap, to find it in a neighbour's memory. */
uint64_t neighbour_shift(unsigned rank);

/* The device's address for the progress of a neighbour, or of this rank. */
CUdeviceptr neighbour_progress(unsigned rank);
struct progress *neighbours_own_progress(void);

/* These addresses belong to the device's context, and must be made anew with it. */
CUresult neighbours_register(void);
void neighbours_unregister(void);

/* Exchanges the chunks that a route needs. Its neighbours call this for theirs. */
void neighbours_share(const struct route *route);

/* All ranks call this before a rank unbacks a chunk. Their streams must be idle. */
void neighbours_forget(unsigned rank, uint32_t chunk);
void neighbours_forget_all(void);
