/* What the history's step would gain on the ranks. Making a forecast also places its operations. */
#pragma once

#include "runtime/operations/dispatch.h"
#include "runtime/report/losses.h"
#include "runtime/steps/window.h"

/* The ranks of the first node, and all of them. */
enum { NEAR, WIDE, WIDTHS };

/* The ranks are tried for a step that would take less than this part of its time at home. */
#define FORECAST_WORTH_TRYING 0.8

/* Times are in seconds, for one step. */
struct forecast {
    uint64_t identity; /* of the step, or 0 if there is no forecast */
    double home;
    bool is_measured;         /* if not, `home` is only the sum of its operations' estimates, */
    double untimed;           /* and so much of it is from kernels that were never timed */
    uint64_t period, covered; /* the events of one step, and of all its runs until then */
    struct prospect_at {
        unsigned width;
        double step;     /* INFINITY if it cannot run so */
        double moving;   /* the part of that in transfers and merges */
        double spread;   /* paid once, */
        double gather;   /* and to come home again */
        double measured; /* or 0 */
        double failed;   /* what it took in a trial that found it steadily slower, or 0 */
        struct losses losses;
    } at[WIDTHS];
    VEC(struct kernel *) kernels; /* that the ranks would run */
};

struct forecaster {
    const struct history *history;
    struct table *table;
    struct dispatcher *dispatcher;
    struct deadline *deadline;
    unsigned near; /* the width of NEAR. It is that of WIDE if a node has only one rank, or all. */
};

/*
 * Makes a forecast for the history's step, which took `home_seconds` there, or 0 if that is not
 * known. It ends with the operations placed for the narrowest width that gains, and their memory
 * reserved.
 */
enum window_status forecast_make(const struct forecaster *forecaster, double home_seconds,
                                 struct forecast *forecast);

/* Places the operations for another of its widths. The history must still have that step. */
enum window_status forecast_adopt(const struct forecaster *forecaster, struct forecast *forecast,
                                  int width);

/* Takes a newer time of the step at home. The times on the ranks change in proportion. */
void forecast_rescale(struct forecast *forecast, double home_seconds);

/* Whether the step would be so much faster at that width than `seconds` that it is worth trying. */
bool forecast_beats(const struct forecast *forecast, int width, double seconds);

void forecast_clear(struct forecast *forecast);
