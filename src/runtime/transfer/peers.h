/*
 * The ranks on this node whose device memory this rank can read directly. Each one's heap appears
 * here at a window of its own, chunk by chunk as routes need them.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "runtime/device/chunks.h"
#include "runtime/device/tools.h"
#include "runtime/transfer/route.h"
#include "runtime/transfer/staging.h"

/* How far a rank's stream has come. It is in host memory that its peers share. */
struct progress {
    _Atomic uint64_t ready, done;
    /* A robust mutex that the rank holds for good. It begins with its futex: see counter_wait. */
    pthread_mutex_t life;
};

struct peers;

/* A peer of rank 0 gets that rank's staging memory in `staging`. */
struct peers *peers_create(struct device *device, struct chunks *chunks, struct staging *staging);

/* Offers this rank as a peer, in its info. */
void peers_offer(struct peers *peers, struct rank_info *info);

/* All ranks call this. Two become peers only if both pass the trial of trial.h. */
void peers_meet(struct peers *peers, const struct rank_info *infos, struct tools *tools);

/* All of them; and those for new routes, with which no sharing has failed since the last reset. */
const struct rankset *peers_all(const struct peers *peers);
const struct rankset *peers_usable(const struct peers *peers);

/* What to add to an address of the heap, to find it in a peer's memory. */
uint64_t peers_shift(const struct peers *peers, unsigned rank);

/* The device's address for the progress of a peer, or of this rank. The second may be NULL. */
CUdeviceptr peers_progress(const struct peers *peers, unsigned rank);
struct progress *peers_own_progress(const struct peers *peers);

/* These addresses belong to the device's context, and must be made anew with it. */
CUresult peers_register(struct peers *peers);
void peers_unregister(struct peers *peers);

/*
 * Exchanges the chunks that a route needs. Its peers call this for theirs. If a chunk cannot be
 * mapped, both ranks take the other out of `usable`, and get false: they must route anew.
 */
bool peers_share(struct peers *peers, const struct route *route, struct rankset *usable);

/* All ranks call this before a rank unbacks a chunk. Their streams must be idle. */
void peers_forget(struct peers *peers, unsigned rank, uint32_t chunk);
void peers_forget_all(struct peers *peers);
