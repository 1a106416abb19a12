/*
 * Bytes that several ranks may write in one launch. Each rank writes its own copy, and afterwards
 * one of them merges the others' into its own. A large contest is dealt out among its writers.
 */
#pragma once

#include "runtime/plan/plan.h"

struct contest {
    struct region region; /* of whole units */
    struct rankset writers;
    uint32_t merger;
    struct write_style style;
    /* The other writers start from the atomic's identity, not from the current bytes. */
    bool fresh;
    /* The merger keeps the old bytes, to tell what the others changed: packed, at this offset. */
    bool has_twin;
    uint64_t twin;
};

/* Starts as all zeros. */
struct contests {
    VEC(struct contest) all;
    uint64_t twin_bytes; /* the most that one rank needs */
    uint64_t bytes;      /* that all merges move */
    uint64_t busiest;    /* the most that one rank sends or receives */
};

/*
 * Finds the contests of a demand, and adds their mergers' uses to it. Fails, with a reason for the
 * user, if some writes cannot be merged.
 */
int contests_find(struct contests *contests, struct demand *demand, bool exact_sums,
                  struct error *error);

void contests_clear(struct contests *contests);
