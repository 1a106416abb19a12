/*
 * Hides a launch's transfers behind its own interior, and behind those of the launches that follow
 * it. A launch with transfers *opens* an overlap. One without may *join* it: its interior then runs
 * before the margins of the earlier ones. Any other work makes the ranks finish what is open.
 *
 * What a join needs is worked out only for launches that have been seen to follow each other, so an
 * overlap grows by one launch each time that its launches are repeated.
 */
#pragma once

#include "runtime/executor/command.h"
#include "runtime/operations/placement.h"

/* One launch's part in an overlap, which belongs to a kept plan. */
struct overlap_part;

/* The part may be NULL. */
void overlap_part_release(struct overlap_part *part);

/* Starts as all zeros. */
struct overlap {
    struct overlap_part *last; /* of the launch that was just commanded, or NULL */
    uint64_t parts_made;
    bool near_is_direct; /* the ranks of each node are expected to copy from each other directly */
    bool is_eager; /* for tests: small boxes are cut too, and launches join when none need to */
};

/*
 * Call this for every launch that the ranks may have to wait for messages in. It fills in the
 * command's interiors and its `joins` and `stays_open`. The command's type says if the plan is new.
 */
void overlap_add_launch(struct overlap *overlap, const struct placer *placer,
                        const struct operation *operation, struct kept_plan *kept,
                        struct command *command);

/* Call this for any other operation, and at the end. */
void overlap_close(struct overlap *overlap);
