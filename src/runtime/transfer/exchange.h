/*
 * Moves a route's packets between device memory and other ranks, through pinned buffers and MPI.
 * The device copies see the kernels that were launched before the route began, and precede those
 * that are launched after it has been received.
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

/*
 * Has the copies of the route that begins next go to a side stream, where they run beside kernels.
 * Returns false if the route does not suit that.
 */
bool exchange_step_aside(struct exchange *exchange, const struct route *route);

/*
 * Leaves such a route under way while later routes pass, which must have no packets. The path then
 * only advances it, whenever the rank waits.
 */
void exchange_suspend(struct exchange *exchange);

/* Does what needs no waiting, and returns whether the route's messages have all gone and come. */
bool exchange_advance(struct exchange *exchange);

/* Receives the route, as its path would have. exchange_end must follow. */
void exchange_resume(struct exchange *exchange);

/*
 * In the place of exchange_end, for a route that only sends from the staging memory and so needs no
 * buffer: lets its messages finish while later routes begin. Returns false if it is not such.
 */
bool exchange_leave_sends(struct exchange *exchange);

/* Whether there are such messages. The second waits for them. */
bool exchange_has_left_sends(const struct exchange *exchange);
void exchange_end_sends(struct exchange *exchange);
