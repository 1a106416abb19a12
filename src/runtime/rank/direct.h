/*
 * Moves a route's bytes between neighbours: each reads the others' memory. Their streams wait for
 * each other, so no host does. Every rank goes through all three stages for every route.
 */
#pragma once

#include "runtime/rank/route.h"

/* Says that this rank's earlier work is done, and waits for those who read its earlier routes. */
void direct_begin(const struct route *route);

void direct_pull(const struct route *route);

/* Afterwards the rank's kernel may run. */
void direct_end(const struct route *route);

/* A faulty stream would keep the neighbours' waiting. Call this now and then, to release them. */
void direct_tend(void);

/* Starts afresh. All ranks' streams must be idle. */
void direct_reset(void);
