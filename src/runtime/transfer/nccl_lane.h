/* What a rank needs on its GPU to send and receive with NCCL: a communicator, a stream, buffers. */
#pragma once

#include <stdatomic.h>

#include "runtime/cuda/nccl.h"
#include "runtime/device/device.h"

/* Starts as all zeros but for the device. */
struct nccl_lane {
    struct device *device;
    struct nccl nccl;
    struct ncclComm *comm;
    CUstream stream;        /* apart from the device's, so that a kernel can run meanwhile */
    CUevent packed, moved;  /* for the order between the two streams */
    struct scratch buffers; /* a slot of one packet for each direction and each other rank */
};

/* One message, which lies in its peer's slot. The other end must post the same size. */
struct nccl_message {
    unsigned peer;
    bool is_sent;
    size_t bytes;
};

/* Makes and destroys the stream, the events and the buffers. */
CUresult nccl_lane_start(struct nccl_lane *lane);
void nccl_lane_stop(struct nccl_lane *lane);

CUdeviceptr nccl_lane_slot(const struct nccl_lane *lane, unsigned peer, bool is_sent);

/* Puts messages into the lane's stream as one group, and returns NCCL's result. */
int nccl_lane_post(const struct nccl_lane *lane, const struct nccl_message *messages, size_t count);

/*
 * Exchanges patterns with every other rank, and compares them. That also makes all connections,
 * which NCCL would otherwise make at their first use, blocking the host in the middle of a route.
 * It gives up waiting for the stream once `is_cancelled` is set.
 */
int nccl_lane_try(const struct nccl_lane *lane, const atomic_bool *is_cancelled,
                  struct error *error);
