/*
 * Keeps the footprints that took long to evaluate. A launch is cut several times before its step
 * settles, mostly into the same boxes, and one box of an intricate kernel takes milliseconds.
 *
 * It changes no result. A footprint is reused only if the inspector gives the same answers again.
 * Only one thread may call it. It starts as all zeros but for `threads`.
 */
#pragma once

#include "common/map.h"
#include "mapa/profile/footprint.h"

struct memo {
    unsigned threads; /* that may evaluate at once */
    struct map entries;
    size_t bytes;
    uint64_t evaluations; /* so many footprints were not found in it */
};

/* Evaluating a footprint of so many steps takes longer than starting a thread. */
enum { MEMO_STEPS_FOR_THREADS = 1500 };

/* As footprint_evaluate(). The memo may be NULL. It must be cleared before the profile is freed. */
int memo_evaluate(struct memo *memo, const struct profile *profile, const struct launch *launch,
                  const struct box *box, struct footprint *footprint, struct error *error);

/* A box that is likely to be evaluated soon. */
struct foreseen_box {
    struct box box;
    bool skips_overwrites;
};

/*
 * Evaluates boxes on several threads, so that memo_evaluate() finds them. `options` has the fields
 * that a caller sets. Its inspector is called from those threads, by one at a time.
 */
void memo_prefetch(struct memo *memo, const struct profile *profile, const struct launch *launch,
                   const struct footprint *options, const struct foreseen_box *boxes, size_t count);

void memo_clear(struct memo *memo);
