/*
 * The blocks of a box that can run while transfers are still under way: its *interior*. The blocks
 * on either side, its *margins*, wait for the transfers, and so may be overtaken by the interiors
 * of later launches.
 */
#pragma once

#include "runtime/plan/split.h"

/* Bytes that unfinished work will read or write. */
struct hazard {
    struct region region;
    bool is_written;
};

typedef VEC(struct hazard) hazard_list;

/* What each rank has yet to do: transfers, and the margins that wait for them. Starts as zeros. */
struct backlog {
    VEC(hazard_list) ranks;
};

/*
 * The plan must have one phase. `nodes` is as in a machine, if what comes to a rank from its own
 * node is there before its interior runs. Otherwise it is NULL. A rank that waits for nothing gets
 * no backlog, and must not leave its transfers under way.
 */
void backlog_add_transfers(struct backlog *backlog, const struct plan *plan, const uint32_t *nodes);

/* Adds the margins of the boxes that have an interior. */
void backlog_add_margins(struct backlog *backlog, const struct split_request *request,
                         const struct split *split, const box_list *interiors);

void backlog_join(struct backlog *backlog, const struct backlog *other);
void backlog_clear(struct backlog *backlog);

/*
 * Gives each box's interior, which may run before or beside all of its rank's backlog. It differs
 * from the box along the split's axis only, and has no blocks where there is none. A box is cut
 * only if it fills its GPU many times over, which `fill_threads` do once. Otherwise its interior is
 * all or nothing.
 */
void interiors_find(const struct split_request *request, const struct split *split,
                    const struct backlog *backlog, double fill_threads, box_list *interiors);

/* Whether so many bytes are few enough to be needed by its margins alone. */
bool margins_may_hold(const struct split *split, double fetched);

/* A guess for forecasts, from its size and the bytes that it fetches, which evaluates nothing. */
bool interiors_are_likely(const struct split *split, double fetched, double fill_threads);

/* The blocks before and after an interior. Either may have none. */
static inline void interior_margins(const struct box *box, const struct box *interior,
                                    struct box margins[2])
{
    int axis = 0;
    while (axis < 2 && interior->count[axis] == box->count[axis])
        axis++;
    margins[0] = margins[1] = *box;
    margins[0].count[axis] = interior->first[axis] - box->first[axis];
    margins[1].first[axis] = interior->first[axis] + interior->count[axis];
    margins[1].count[axis] -= margins[0].count[axis] + interior->count[axis];
}
