/*
 * Narrows the footprints of indirect accesses. It has the ranks find the values of the indices that
 * each box loads, keeps the answers until those bytes may have been written, and leaves lists alone
 * that are rewritten too often to be worth it.
 */
#pragma once

#include "runtime/coherence/evidence.h"

/* After inspecting was of no use for a kernel, some of its cuts go without. Starts as all zeros. */
struct inspections {
    unsigned pause, paused;
};

/* What inspecting has cost and saved one operation, in seconds. Starts as all zeros. */
struct ledger {
    double cost;   /* of the last cut that was inspected */
    double saving; /* in each launch, by that cut; INFINITY if it cannot do without */
    double debt;   /* the costs of following rewrites, less the savings since */

    bool pads; /* a rewrite has broken its assumptions, so the next ones leave some room */

    bool is_waived;          /* its cuts go without inspection */
    struct evidence watched; /* meanwhile, the lists as they last were */
    double forgone;          /* and the savings that were missed since they last changed */
};

void ledger_clear(struct ledger *ledger);

/* A way to cut a launch, which may be called several times. */
struct cutter {
    struct split *(*cut)(const struct cutter *cutter, const struct split_request *request,
                         struct error *error);
    double seconds; /* that the launch takes at home */
};

/* The request must have `whole`. The evidence stays empty unless inspecting has helped. */
struct split *inspector_cut(struct coherence *coherence, const struct cutter *cutter,
                            struct split_request request, struct inspections *inspections,
                            struct evidence *evidence, struct ledger *ledger, struct error *error);

/*
 * Call this before each launch of a split, once its demand is acquired. Returns false if the launch
 * must be cut anew: because its lists have changed, or have now stayed the same for long enough.
 */
bool inspector_review(struct coherence *coherence, const struct split *whole,
                      struct evidence *evidence, struct ledger *ledger);

/*
 * For lists that are known to change before each launch. Returns true if they are not worth
 * inspecting then, in which case the launch should be cut anew.
 */
bool inspector_foresee_rewrites(const struct evidence *evidence, struct ledger *ledger);
