/*
 * Starts, watches and ends a rank's NCCL communicator, on a thread of its own: the *keeper*.
 *
 * NCCL's start and end may hang, and the job then goes on without that thread. And NCCL's kernels
 * spin until their peers answer, which a rank with a fault never will, while a rank's main thread
 * may be waiting for them inside the driver. So after a fault the keepers tell each other through
 * MPI, make the fault their own device's, and abort NCCL.
 */
#pragma once

#include "runtime/transfer/nccl_lane.h"

struct nccl_keeper;

/* Why NCCL did not start. */
struct nccl_refusal {
    struct error error; /* it names a rank */
    bool is_missing;    /* that rank has no usable library */
};

/*
 * All ranks call this, with idle streams. Either all get a keeper whose lane has passed its trial,
 * or all get NULL and the same refusal, after about `patience` seconds at the latest.
 */
struct nccl_keeper *nccl_keeper_start(struct device *device, const struct rank_info *infos,
                                      double patience, struct nccl_refusal *refusal);

/* All ranks call this, with idle streams. */
void nccl_keeper_stop(struct nccl_keeper *keeper);

const struct nccl_lane *nccl_keeper_lane(const struct nccl_keeper *keeper);

/* As nccl_lane_post. If the messages are not posted, that becomes the device's fault. */
void nccl_keeper_post(struct nccl_keeper *keeper, const struct nccl_message *messages,
                      size_t count);

/* Call this now and then. It looks for a fault of this rank, and tells the keeper. */
void nccl_keeper_tend(struct nccl_keeper *keeper);
