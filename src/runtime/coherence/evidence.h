/* The contents of memory on which a footprint relies, and whether they are still the same. */
#pragma once

#include "runtime/coherence/coherence.h"

/* An array holds no other values than these. */
struct assumption {
    struct index_array array;
    struct intervals values;
};

/* An allocation that has such arrays, as it was when they were inspected. */
struct witness {
    uint64_t address, version;
};

/* Starts as all zeros. */
struct evidence {
    VEC(struct assumption) assumptions;
    VEC(struct witness) witnesses;
    uint64_t era;
    bool is_guess; /* home was at work, so it is good only for a forecast */
};

void evidence_clear(struct evidence *evidence);

/* After a guess that found nothing: does without a second inspection. */
static inline void evidence_settle(struct evidence *evidence)
{
    evidence->is_guess &= evidence->assumptions.count != 0;
}

/*
 * Whether none of its allocations has been written, but for the host's writes to managed memory
 * that have not been collected. Guesses hold only while home may still be at work.
 */
bool evidence_holds(const struct coherence *coherence, const struct evidence *evidence);

/* What evidence_date() has last said of a region. Starts as all zeros. */
struct dating {
    struct region region;
    uint64_t era, version, date;
};

/*
 * A number that is the same for a region only if its bytes are, or 0 if it is not in one
 * allocation. Call this just before a launch runs that reads them, once its demand is acquired.
 */
uint64_t evidence_date(struct coherence *coherence, struct region region, struct dating *last);
