/* What the files of the policy share. */
#pragma once

#include "runtime/steps/policy.h"

/* After each loss, a new try must wait for so many times the gain that it would have had. */
#define CAUTION 4.0

/* A step's transfers and merges may take so many times as long as was forecast. */
#define MOVING_ERROR_MAX 2.5

/* policy.c. A reason of REASON_NONE keeps the last one. */
void policy_enter(struct policy *policy, enum policy_state state, enum reason reason);
void policy_rest(struct policy *policy, enum reason reason);
void policy_report_trial(struct policy *policy); /* once, before the trial is dropped */
void policy_report_step(struct policy *policy);
bool policy_has_new_step(const struct policy *policy, double seconds);
enum window_status policy_make_forecast(struct policy *policy, double home_seconds);
bool policy_adopt_width(struct policy *policy, int width);

/* risk.c. The last is for when the trial is given up. */
double policy_risk(const struct policy *policy, double now);
bool policy_is_repaid(const struct policy *policy, int width, double seconds, double since,
                      double now);
bool policy_can_afford(const struct policy *policy, int width, double now);
void policy_note_failure(struct policy *policy);

/* Whether the ranks have just been given work. */
static inline bool policy_has_recent_work(const struct policy *policy, double now)
{
    /* Rank 0 may have waited for the ranks ever since the last operation came. */
    return now - policy->trial.last_work < 0.1 || policy->trial.last_work > policy->last_look;
}

/* Whether there is a forecast, and the program is still in its step. */
static inline bool policy_has_current_forecast(const struct policy *policy)
{
    return policy->forecast.identity && policy->forecast.identity == policy->history->step.identity;
}

/* watching.c */
void watching_look(struct policy *policy, double now);

/* offloading.c. `spread` is what spreading the data is expected to cost. */
void offloading_start(struct policy *policy, int width, double spread);
void offloading_pace(struct policy *policy);
void offloading_oversee(struct policy *policy, double now);
