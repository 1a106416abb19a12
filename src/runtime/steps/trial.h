/*
 * Judges work on the ranks by the clock. Every few milliseconds it puts a *checkpoint* behind the
 * work, and compares the time between two of them with what the same work takes at home. Gains and
 * losses go into a balance. It fails when that is used up, or when the step has settled at a time
 * that is slower than at home. This makes no call but for the fences.
 */
#pragma once

#include "runtime/executor/ranks.h"
#include "runtime/steps/history.h"

enum { TRIAL_SAMPLES = 5 };

/* The first steps spread the data and map it, and so say nothing about the later ones. */
enum { TRIAL_FIRST_STEPS = 2 };

/* A long step that is slower runs so often: those first times, two that are timed, and one that is
 * queued by then. */
enum { TRIAL_SLOW_SPANS = 2, TRIAL_STEPS_TO_FAIL = TRIAL_FIRST_STEPS + TRIAL_SLOW_SPANS + 1 };

struct checkpoint {
    uint64_t fence, events, plans;
    struct step step;
    double credit, idle, planning;
    double time; /* when the ranks passed it */
};

/* Times are in seconds. */
struct trial {
    struct ranks *ranks;
    const struct history *history;

    /* The step whose time is known without the ranks, or with fewer. That may be 0. */
    uint64_t identity;
    double baseline;
    /*
     * Its time at home, if the baseline is with fewer ranks. Only a step that is slower than this
     * ends the trial before the balance is used up, since new ranks have yet to tune their kernels.
     */
    double home;

    double allowance, balance, gains;
    unsigned in_debt;   /* times that were judged since the balance fell below 0, */
    double debt_growth; /* and what they have lost */
    uint64_t first_event;
    uint64_t newest_kernel; /* the last event at which a kernel first ran on the ranks */
    double total, starting; /* of all gains and losses, and of those that were forgiven */

    double spread_left; /* what spreading the data may still explain of a loss */
    struct step_span {  /* whole steps in a row, which are collected until they are long enough */
        double steps, seconds;
    } span;
    unsigned slow_spans; /* in a row, */
    double slow_step;    /* and the time of a step in the last of them */

    uint64_t plans;
    double planning; /* rank 0's time in all requests that made a plan */

    double credit; /* the time at home of all work so far */
    double idle, idle_since, last_work;
    VEC(struct checkpoint) pending;
    struct checkpoint passed, placed;

    /* The latest times of one step on the ranks. */
    uint64_t sampled_identity, sample_count;
    double samples[TRIAL_SAMPLES];
};

/*
 * It may lose `risk`, and also what it is to cost to `spread` the data, since going home would cost
 * as much. The trial starts as all zeros, and may be started again.
 */
void trial_start(struct trial *trial, struct ranks *ranks, const struct history *history,
                 double risk, double spread, double now);
void trial_clear(struct trial *trial);

/* Before an operation on the ranks that takes `seconds` at home, or a cost if that is negative. */
void trial_credit(struct trial *trial, double seconds, double now);

/*
 * Between requests. Unless `has_more`, the program has sent nothing further so far. Until a long
 * step has gained, this waits for all its runs but the last, since queued work cannot be taken
 * back.
 */
void trial_tend(struct trial *trial, bool has_more, double now);

/*
 * Waits until the work that the ranks have yet to do would take at most so long at home, or lies
 * between the last two checkpoints.
 */
void trial_shorten_queue(struct trial *trial, double seconds);

/* When the ranks have passed a fence. */
void trial_note_fence(struct trial *trial, double now);

static inline bool trial_is_steadily_slower(const struct trial *trial)
{
    return trial->slow_spans >= TRIAL_SLOW_SPANS;
}

/* Any one time may have been held up, so the next two together must be a loss too. */
static inline bool trial_has_failed(const struct trial *trial)
{
    return (trial->in_debt >= 2 && trial->debt_growth > 0) || trial_is_steadily_slower(trial);
}

/* The median of the latest times of the step with this identity, or 0. */
double trial_step_seconds(const struct trial *trial, uint64_t identity);
