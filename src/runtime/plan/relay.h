/*
 * Reroutes bytes that several ranks need, so that they cross to each node once, and so that a rank
 * which would send far more than any receives gets help from those that already have them.
 */
#pragma once

#include "runtime/plan/plan.h"

/* `nodes` numbers the node of each rank. The plan's transfers get phases. */
void plan_relay(struct plan *plan, const uint32_t *nodes);
