/* Evaluates a profile for one box of one launch. Pure: no I/O, no CUDA, no LLVM. */
#pragma once

#include "common/alloc.h"
#include "common/launch.h"
#include "common/region.h"
#include "mapa/profile/profile.h"

struct footprint {
    /* Covers every byte of global memory that the box may read or write. They may overlap. */
    VEC(struct touch) touches;
    /* An estimate of the PTX instructions that all the box's threads execute together. */
    double work;
};

/*
 * Replaces the contents of `footprint`, which starts as all zeros and may be reused; VEC_FREE
 * releases its touches. Fails, with a reason for the user, if an access cannot be bounded.
 */
int footprint_evaluate(const struct profile *profile, const struct launch *launch,
                       const struct box *box, struct footprint *footprint, struct error *error);
