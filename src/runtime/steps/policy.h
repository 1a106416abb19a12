/*
 * Decides when the program's work goes to the ranks, and tells it so in the control block.
 *
 * While it is *watching*, work runs at home and the program tells of it. Once that promises a gain,
 * its kernels are analysed and compiled, and a forecast is made for its step. While it is
 * *offloading*, work runs on the ranks, for as long as the trial does not fail. While it is
 * *resting*, work runs at home unseen, for a time that grows.
 *
 * With --split=always it is offloading from the start, and only measures. With --predict it never
 * stops watching.
 */
#pragma once

#include "runtime/steps/forecast.h"
#include "runtime/steps/projection.h"
#include "runtime/steps/single.h"
#include "runtime/steps/trial.h"

enum policy_state { POLICY_WATCHING, POLICY_OFFLOADING, POLICY_RESTING };

struct policy {
    struct deadline deadline; /* first, so that its function finds the rest */
    struct control *control;
    struct kernels *kernels;
    struct placer *placer;
    struct history *history;
    struct forecaster forecaster;
    struct projection *projection; /* or NULL */
    bool is_eager; /* for tests: each step is tried, never fails, and goes on to all ranks */

    enum policy_state state;
    enum reason reason;     /* why launches now stay home */
    double began;           /* the program's first launch */
    double since;           /* the present state, */
    uint64_t first_event;   /* and its first event */
    uint64_t set_up_events; /* that came before the program's first launch */
    double last_look, next_look, rest, patience, awaited_since, forecast_began;

    double promising_since; /* or 0 */
    double forgone; /* what single launches would have gained, each too little to start for */
    struct forecast forecast;
    int width; /* NEAR or WIDE, while offloading */
    double offloading_since;
    struct trial trial;
    struct launch_tally { /* of the launches on the ranks since an event: their seconds at home */
        uint64_t since;
        double seconds, misplaced;
    } tally;
    unsigned losses[WIDTHS];
    double lost; /* seconds, in all the trials that failed */

    double next_balance, balance_pause;
    bool has_new_shares; /* that the forecast's step has not been placed for */
    uint64_t reported_coverage;
};

void policy_start(struct policy *policy, struct kernels *kernels, struct table *table,
                  struct dispatcher *dispatcher);

/* The second gives the report what was predicted, if anything. The allocations must still be there.
 */
void policy_start_predicting(struct policy *policy, struct cluster cluster);
void policy_stop_predicting(struct policy *policy);

/* Gives the report the step, if it has not had a longer one. */
void policy_stop(struct policy *policy);

/* For each of the program's calls, before it is carried out. */
void policy_see(struct policy *policy, const struct event *event);

/* The time at home of the call whose request had this position. */
void policy_see_time(struct policy *policy, uint64_t position, double seconds, double clock);

/* Before an operation runs on the ranks. The time since `asked_at` went into placing it: a loss. */
void policy_see_offload(struct policy *policy, const struct operation *operation, double asked_at);

/* Before one runs at home that needs a fence. */
void policy_see_detour(struct policy *policy);

void policy_see_fence(struct policy *policy);

/* Between requests. Unless `has_more`, there is none to serve. */
void policy_tend(struct policy *policy, bool has_more, double now);

/*
 * Whether a surveyed launch that takes `seconds` at home is to be split by itself. If so it waits
 * for the kernel to be loaded, and starts offloading.
 */
bool policy_takes_single(struct policy *policy, struct operation *operation, double seconds);

/*
 * How long it pays to wait for a kernel's analysis or compilation, rather than run it at home. That
 * would fetch `demand`, or with NULL everything.
 */
double policy_patience(const struct policy *policy, const struct demand *demand);
