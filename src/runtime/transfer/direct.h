/*
 * Moves a route's bytes between peers: each reads the others' memory. Their streams wait for each
 * other, so no host does.
 */
#pragma once

#include "runtime/transfer/endpoint.h"
#include "runtime/transfer/path.h"
#include "runtime/transfer/peers.h"

struct path *direct_create(struct endpoint *endpoint, const struct peers *peers);

/* Starts afresh. All ranks' streams must be idle. */
void direct_reset(struct path *path);
