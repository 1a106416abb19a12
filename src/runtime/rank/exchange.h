/*
 * Moves a route's packets between device memory and the peers, through pinned buffers. The device
 * copies go to the rank's one stream, so they see the kernels before them and precede those after.
 */
#pragma once

#include "runtime/cuda/driver.h"
#include "runtime/rank/route.h"

/* The buffers and their events belong to the device's context. */
CUresult exchange_start(void);

/* Adds buffers in device memory, until exchange_stop. MPI keeps state for their context. */
CUresult exchange_use_device(void);

void exchange_stop(void);

/* Starts what needs no waiting. */
void exchange_begin(const struct route *route);

/* Returns once all the route's device operations are in the stream. */
void exchange_receive(void);

/* Returns once all its packets have left. A kernel may be launched in between. */
void exchange_end(void);
