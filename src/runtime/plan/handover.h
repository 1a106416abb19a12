/*
 * Where one rank cannot fill its node's link, the busiest sender decides how long a large move to
 * other nodes takes. Home has memory behind every address. So the other ranks of its node can hand
 * bytes over to it, and it sends them on. It does not become their holder. This does no I/O.
 */
#pragma once

#include "runtime/plan/cost.h"

/* Less than this is not worth a further phase, which would also keep halos from being hidden. */
enum { HANDOVER_LEAST = 32 << 20 };

/* Whether the machine's links are such that it saves time. */
bool handover_pays(const struct machine *machine);

/* Evens out what the first node's ranks send to other nodes. `nodes` is as in a machine. */
void plan_hand_over(struct plan *plan, const uint32_t *nodes);
