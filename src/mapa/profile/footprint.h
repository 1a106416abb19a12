/* Evaluates a profile for one box of one launch. Pure: no I/O, no CUDA, no LLVM. */
#pragma once

#include "common/alloc.h"
#include "common/launch.h"
#include "common/region.h"
#include "mapa/profile/intervals.h"
#include "mapa/profile/profile.h"

/* Integers of `unit` bytes (1, 2, 4 or 8), at all the aligned addresses in a region. */
struct index_array {
    struct region region;
    uint32_t unit, is_signed;
};

/*
 * Knows which values some arrays hold, and answers false for others. It is asked only
 * about loads whose values would narrow an address, a guard or a loop. An answer may lead to more
 * questions, as row starts lead to columns. Integers of 8 bytes are always signed.
 */
struct inspector {
    bool (*values)(struct inspector *self, const struct index_array *array,
                   struct intervals *values);
};

/* An integer or pointer of 4 or 8 bytes in the arguments, which grows by `step` in each launch. */
struct advance {
    uint32_t offset, size;
    int64_t step;
};

/*
 * Launches that differ only in such arguments, which must not overlap. Launch k, 0 <= k < length,
 * has each of them plus k * step, modulo its width.
 */
struct series {
    const struct advance *advances;
    size_t count;
    uint64_t length;
};

struct footprint {
    /* Set by the caller, or NULL. The footprint holds as long as the answers that it gave do. */
    struct inspector *inspector;
    /*
     * Covers every byte of global memory that the box may read or write. They may overlap. Unless
     * the kernel faults, the box stores to every byte of a TOUCH_OVERWRITE, and reads none of them.
     */
    VEC(struct touch) touches;
    /* An estimate of the PTX instructions that all the box's threads execute together. */
    double work;
    double iterations; /* and of the most that one thread makes of any outermost loop */
    /*
     * Set by the caller, or NULL. The footprint then holds for all launches of the series that
     * starts with the given one. A touch slides if its address is affine in k and that makes it
     * smaller; it is a valid region for every k. Other touches, and the questions to the inspector,
     * cover all k at once. `work` is for one launch.
     */
    const struct series *series;
    /* Some loop's length is unknown or only loosely bounded, so `work` may be far from the truth.
     */
    bool is_guess;
    /* Set by a caller that need not know which writes are overwrites, to save the time. */
    bool skips_overwrites;
    /*
     * Set by the caller, or all zeros: a span that holds whole allocations. No offset from a
     * pointer into it leaves it, so touches that do not slide are cut to it. Those at null are left
     * out.
     */
    struct region heap;
    uint64_t steps; /* of the evaluator, which measure how long it took */
};

/*
 * Replaces the contents of `footprint`, which starts as all zeros and may be reused; VEC_FREE
 * releases its touches. Fails, with a reason for the user, if an access cannot be bounded, or if
 * the launch may meet a guarded obstacle (obstruction.h) and the box is not the whole grid.
 */
int footprint_evaluate(const struct profile *profile, const struct launch *launch,
                       const struct box *box, struct footprint *footprint, struct error *error);
