/* Cuts a launch's grid into one box of blocks for each rank. It does no I/O. */
#pragma once

#include "mapa/profile/footprint.h"
#include "runtime/plan/contest.h"

struct split {
    VEC(struct box) boxes; /* of ranks 0, 1, ...; a small grid leaves later ranks without one */
    int axis;
    use_list uses; /* all that the boxes may touch, by rank */
    struct demand demand;
    struct contests contests;
    double work;  /* instructions, of all boxes */
    double share; /* the slowest box's time, as a part of that of all at home */
};

struct split_request {
    const struct profile *profile;
    const struct launch *launch;
    const struct directory *directory;
    unsigned ranks;
    bool exact_sums;             /* floating-point atomics must not be regrouped */
    const uint32_t *speeds;      /* by rank, in any unit, and not 0 */
    struct inspector *inspector; /* or NULL */
};

/*
 * Picks the axis that is safe and balanced, and moves least: now, from where the data is, and when
 * the launch is repeated. Each rank's share follows its speed. The error is a reason for the user.
 */
struct split *split_make(const struct split_request *request, struct error *error);

/* The whole grid as one box, at home. */
struct split *split_whole(const struct split_request *request, struct error *error);

void split_destroy(struct split *split);

/* Roughly how many distinct bytes the launch touches. */
double split_bytes(const struct split *split);
