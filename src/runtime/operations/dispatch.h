/* Has the ranks carry out operations, with the plans that they have kept or with new ones. */
#pragma once

#include "runtime/operations/overlap.h"
#include "runtime/operations/pacing.h"

/* Starts as all zeros but for the first four. */
struct dispatcher {
    struct ranks *ranks;
    struct placer *placer;
    struct report *report;
    struct kernels *kernels;

    bool can_merge;      /* the ranks have the tools for it, */
    uint64_t twin_bytes; /* and this much room for twins */
    uint64_t plans;      /* that were made for operations */
    struct overlap overlap;
    struct rounds rounds;
};

void dispatch_clear(struct dispatcher *dispatcher);

/*
 * Gets a surveyed launch ready that has no obstacle: its placement, its inspections and its memory.
 * All earlier work at home must be over. It fails only if home is oversubscribed, with the sizes.
 */
int dispatch_prepare(struct dispatcher *dispatcher, struct operation *operation,
                     struct error *lack);

/* Runs a prepared launch, with all its arguments. The kernel must be loaded. */
void dispatch_launch(struct dispatcher *dispatcher, struct operation *operation, uint64_t position,
                     const void *arguments);

/* Runs a copy. `value` is as in a command. It fails as dispatch_prepare does. */
int dispatch_copy(struct dispatcher *dispatcher, struct operation *operation, uint64_t value,
                  struct error *lack);

/*
 * Gets memory for splits ahead of time, where that takes nothing from any rank, and returns whether
 * it could. It asks for all of them at once, since a rank that is compiling is slow to answer. This
 * and the next may be called while home is at work.
 */
bool dispatch_reserve(struct dispatcher *dispatcher, const struct split *const *splits,
                      size_t count);

/* Has the ranks map the memory of their peers that transfers will need. */
void dispatch_map(struct dispatcher *dispatcher, const transfer_list *transfers);
