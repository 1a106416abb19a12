/* How one operation is divided among the ranks, and what each then uses. It does no I/O. */
#pragma once

#include "runtime/plan/conflict.h"
#include "runtime/plan/memo.h"

typedef VEC(struct box) box_list;

/* One rank's part of a copy: `count` rows of `length` bytes on each side. */
struct copy_part {
    uint32_t rank;
    uint64_t length, count;
    struct rows {
        uint64_t start, stride;
    } to, from;
};

struct split {
    box_list boxes;              /* of a launch, by rank. A box may have no blocks. */
    VEC(struct copy_part) parts; /* of a copy, in the order of their ranks */
    int axis;
    unsigned ranks; /* how many have work */
    bool is_even;   /* the ranks' shares follow their speeds, and not the data */

    use_list uses; /* all that the ranks may touch */
    sliding_list sliding;
    bool leaves_heap; /* it may also touch other memory, which only home can */
    struct demand demand;
    struct conflicts conflicts;

    double work, threads; /* of all boxes; work is in instructions */
    bool is_guess;        /* the data decide how long some loop is */
    VEC(double) loads;    /* by rank: its time, as a part of that of all at home */
    double share;         /* the largest of those */
    uint64_t steps;       /* that the evaluator took for its last box */
};

struct split_request {
    const struct profile *profile;
    const struct launch *launch;
    const struct directory *directory;
    unsigned ranks;
    bool exact_sums;             /* floating-point atomics must not be regrouped */
    const uint32_t *speeds;      /* by rank, in any unit, and not 0 */
    struct inspector *inspector; /* or NULL */
    const struct series *series; /* if the split is to hold for a series of launches, or NULL */
    /* The whole launch's footprint, which is in the heap, or NULL. No other allocation is claimed.
     */
    const struct split *whole;
    struct memo *memo;         /* or NULL */
    const struct split *rival; /* made for the same request, so its footprints may serve; or NULL */
    /*
     * Even cuts fall on round numbers of blocks. Launches over the same elements then get the same
     * borders, if their blocks' sizes are powers of two. A share may be 6% too large.
     */
    bool rounds_borders;
};

/* Whether a request's boxes take so long to evaluate that they are worth memo_prefetch(). */
static inline bool split_is_laborious(const struct split_request *request)
{
    return request->whole && request->whole->steps >= MEMO_STEPS_FOR_THREADS;
}

/*
 * Cuts the grid into shares that follow the ranks' speeds. It picks the axis that is safe and
 * balanced, and moves least: now, from where the data is, and when the launch is repeated. These
 * functions fail with a reason for the user.
 */
struct split *split_make(const struct split_request *request, struct error *error);

/* Takes over boxes that cover the grid once, and differ along `axis`. */
struct split *split_into(const struct split_request *request, box_list boxes, int axis,
                         struct error *error);

/* The whole grid on one rank. It fails only if an access has no bounds, so see `leaves_heap`. */
struct split *split_whole(const struct split_request *request, unsigned rank, struct error *error);

void split_destroy(struct split *split);

/* Roughly how many distinct bytes it touches. */
double split_bytes(const struct split *split);
