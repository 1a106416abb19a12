/*
 * Moves a route's packets between device memory and other ranks, through pinned buffers and MPI.
 * The device copies go to the rank's one stream, so they see the kernels before them and precede
 * those after.
 */
#pragma once

#include "runtime/transfer/endpoint.h"
#include "runtime/transfer/path.h"

struct exchange;

struct exchange *exchange_create(struct endpoint *endpoint);

/* The buffers and their events belong to the device's context. */
CUresult exchange_start(struct exchange *exchange);

/* Adds buffers in device memory, until exchange_stop. MPI keeps state for their context. */
CUresult exchange_use_device(struct exchange *exchange);

void exchange_stop(struct exchange *exchange);

struct path *exchange_path(struct exchange *exchange);

/* For a route that no other path has a part in. The first starts what needs no waiting. */
void exchange_begin(struct exchange *exchange, const struct route *route);

/* Returns once all its packets have left, and all that come are in the stream. */
void exchange_end(struct exchange *exchange);
