/* How much time may be risked on the ranks, and whether a forecast is worth that. */
#include <math.h>

#include "runtime/steps/internal.h"

/* What may be lost on a guess: so many seconds, and this part of the program's time so far. */
static const double RISK_SECONDS = 15e-3, RISK_PART = 0.03;

double policy_risk(const struct policy *policy, double now)
{
    return policy->is_eager ? INFINITY : RISK_SECONDS + RISK_PART * (now - policy->began);
}

/*
 * Whether moving the data has been repaid, in the sense that waiting for it has cost as much. The
 * step has taken `seconds` since `since`. The steps that are waiting in the ring will gain for
 * sure.
 */
bool policy_is_repaid(const struct policy *policy, int width, double seconds, double since,
                      double now)
{
    const struct history *history = policy->history;
    const struct prospect_at *at = &policy->forecast.at[width];
    double steps = (now - since) / seconds;
    if (history->step.identity == policy->forecast.identity) {
        uint64_t last = history_at(history, history->count - 1)->position;
        uint64_t before = history_at(history, history->count - 1 - history->step.period)->position;
        steps += (double)(policy->control->ring.written - last) / (double)(last - before + 1);
    }
    double gain = steps * (seconds - at->step);
    if (!policy->losses[width])
        return at->spread < gain + policy_risk(policy, now);
    return pow(CAUTION, policy->losses[width]) * (at->spread + policy_risk(policy, now)) < gain;
}

/*
 * A gain forgone is only a hope if the step moves so much that it may well be slower than at home.
 * Then the risk budget must cover all that a failed trial would lose, and all that earlier ones
 * have.
 */
bool policy_can_afford(const struct policy *policy, int width, double now)
{
    const struct prospect_at *at = &policy->forecast.at[width];
    double worst = fmax(at->step + (MOVING_ERROR_MAX - 1) * at->moving, at->failed);
    double loss = worst - policy->forecast.home;
    return loss <= 0 || policy->lost + at->spread + TRIAL_STEPS_TO_FAIL * loss + at->gather <=
                            policy_risk(policy, now);
}

void policy_note_failure(struct policy *policy)
{
    const struct trial *trial = &policy->trial;
    struct prospect_at *at = &policy->forecast.at[policy->width];
    policy->losses[policy->width]++;
    policy->lost = fmax(policy->lost - trial->total + at->gather, 0);
    at->failed = trial_is_steadily_slower(trial) ? trial->slow_step : at->failed;
}
