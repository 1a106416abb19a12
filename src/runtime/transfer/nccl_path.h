/*
 * Moves a route's packets with NCCL, between buffers in device memory. It all goes into the rank's
 * streams, so no host waits.
 */
#pragma once

#include "runtime/transfer/endpoint.h"
#include "runtime/transfer/nccl_keeper.h"
#include "runtime/transfer/path.h"

/* The caller frees it, before it stops the keeper. */
struct path *nccl_path_create(struct endpoint *endpoint, struct nccl_keeper *keeper);
