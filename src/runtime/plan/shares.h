/*
 * The ranks' relative speeds, which decide how large a share of the blocks each gets. A rank whose
 * blocks have more to do counts as slower. They hold for all kernels alike, since kernels that cut
 * the same arrays differently would shuffle them.
 */
#pragma once

#include "runtime/plan/rankset.h"

struct shares {
    unsigned ranks;
    uint32_t speeds[RANKS_MAX];

    /* In so many looks in a row the ranks' times were uneven. These are their sums. */
    unsigned uneven;
    double times[RANKS_MAX];
};

/* `speeds` are by rank, in any unit. */
void shares_start(struct shares *shares, const double *speeds, unsigned ranks);
void shares_start_equal(struct shares *shares, unsigned ranks);

/*
 * Takes the ranks' times for the same launches. Unless they `are_settled`, some rank has too few
 * timings or is still trying variants, and only large differences count. Returns true if it has
 * changed the speeds.
 */
bool shares_balance(struct shares *shares, const double *seconds, bool are_settled);
