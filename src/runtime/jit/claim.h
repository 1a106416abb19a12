/*
 * The ranks of a node share the driver's cache of compiled kernels. A rank *claims* a kernel while
 * it compiles it, so that the others can compile something else, and then find it in the cache.
 * A claim only saves time, and ends with its process.
 */
#pragma once

#include <stdbool.h>

enum { NO_CLAIM = -1 };

/* One rank's attempts at one kernel. Starts as all zeros. */
struct claimant {
    double refused_at; /* when another rank was first found to have the claim, or 0 */
};

/*
 * Returns false while another rank is compiling this PTX. Otherwise it may be compiled now, and
 * `claim` gets a descriptor to close afterwards, or NO_CLAIM.
 */
bool claim_try(struct claimant *claimant, const char *ptx, double now, int *claim);
