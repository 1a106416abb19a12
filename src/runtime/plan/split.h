/* Cuts a launch's grid into one box of blocks for each rank. It does no I/O. */
#pragma once

#include "mapa/profile/footprint.h"
#include "runtime/plan/plan.h"

struct split {
    VEC(struct box) boxes; /* of ranks 0, 1, ...; a small grid leaves later ranks without one */
    use_list uses;         /* all that the boxes may touch, by rank */
    struct demand demand;
    double work;  /* instructions, of all boxes */
    double share; /* the largest box's part of the work */
};

/* Picks the axis that is safe, balanced and touches least. The error is a reason for the user. */
struct split *split_make(const struct profile *profile, const struct launch *launch, unsigned ranks,
                         const struct directory *directory, struct error *error);

/* The whole grid as one box, at home. */
struct split *split_whole(const struct profile *profile, const struct launch *launch,
                          const struct directory *directory, struct error *error);

void split_destroy(struct split *split);

/* Roughly how many distinct bytes the launch touches. */
double split_bytes(const struct split *split);
