/* The inside of the coherence object, for this folder alone. */
#pragma once

#include <sys/queue.h>

#include "common/map.h"
#include "runtime/coherence/coherence.h"
#include "runtime/coherence/managed.h"

/* How many of the latest changes to the heap are remembered. */
enum { CHANGES_KEPT = 64 };

/* What is kept with each allocation, as its `data`. */
struct residence {
    struct allocation *allocation;
    bool is_exported;
    struct layout *true_layout; /* while a forecast tries others on it; or NULL */

    char *store; /* the host's copy, unless the pager's mapping serves as that */

    /* Once it has been inspected: a ring of its latest writes. See findings.c. */
    struct write *writes;
    unsigned write_count;
    uint64_t version_before; /* the commit that is under way */

    /* The rest is for managed memory, which has a predictor. */
    struct predictor *predictor;
    bool has_all;         /* eager: the program has access to every page */
    struct region wanted; /* by a hint: to come as a whole at its first fault */
    bool always_wanted;
    LIST_ENTRY(residence) link;
};

typedef VEC(struct index_array) array_list;

struct coherence {
    struct ranks *ranks;
    const struct machine *machine;
    struct coherence_hooks hooks;
    struct directory directory;
    struct backing *backing;
    bool is_oversubscribed;
    bool has_told_of_overflow;
    bool spans_nodes; /* the ranks that plans are made for do */

    uint64_t change_count;
    struct region changes[CHANGES_KEPT];
    VEC(struct allocation *) on_trial; /* those that have a true_layout */

    /*
     * Home may be writing bytes that the directory does not know of, or has heard of too early. So
     * what is read of them now is only a guess.
     */
    bool home_may_write;
    /* Incremented whenever guesses become useless, and whenever home may write without telling. */
    uint64_t era, guesses;
    struct map findings; /* the inspector's */
    array_list new_findings;
    double waited; /* the seconds that the inspector has waited for the ranks' earlier work */

    struct pager *pager; /* NULL until the program has asked for managed memory */
    LIST_HEAD(, residence) views;
    struct predictor_counts *fault_counts;
    struct {
        VEC(struct host_fault) waiting;
        predictions predicted;
        bool quiet, asked, warned;
        double asked_at;
    } faults;
};

static inline struct residence *residence_of(const struct allocation *allocation)
{
    return allocation->data;
}

static inline struct region allocation_span(const struct allocation *allocation)
{
    return region_span(allocation->start, allocation->end - allocation->start);
}

/* Has the ranks carry out a plan without an operation, commits it and destroys it. */
void coherence_move(struct coherence *coherence, struct plan *plan);

/* Voids the demands and plans that reach into a region. */
void coherence_note_change(struct coherence *coherence, struct region region);
