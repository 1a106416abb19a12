/* While work runs on the ranks: judges it, and gives it more ranks, fewer, or none. */
#include <math.h>

#include "runtime/steps/internal.h"

/* A kernel hardly takes more than so many times what peak rates would allow. */
static const double ESTIMATE_ERROR_MAX = 8;

/* A wider trial has the narrower one to go back to, so it need only promise this part of its time.
 */
static const double WORTH_WIDENING = 0.9;

/* Seconds between looks at the ranks' balance. The pause doubles while they are in balance. */
static const double BALANCE_FIRST = 0.1, BALANCE_LONGEST = 10;

/* The shares count as settled once that pause is so many seconds long. */
static const double BALANCE_SETTLED = 1;

/* Until then, each rank has only about so many seconds of work queued. */
static const double QUEUE_SECONDS = 0.03;

/* A new forecast is made if misplaced launches take this part of so many seconds at home. */
static const double MISPLACED_PART = 0.125, TALLY_SECONDS = 1;

/* Its step must cover so many times the events of the last, or inner loops would take turns. */
enum { COVERAGE_GROWTH = 4 };

/* Whether it is a launch that no forecast has had, and that leaves half of the ranks idle. */
static bool is_misplaced(const struct placer *placer, const struct operation *operation)
{
    return operation->kernel && !(operation->planning > 0) &&
           operation_main_stage(operation)->split->share * placer->width >= 2;
}

void policy_see_offload(struct policy *policy, const struct operation *operation, double asked_at)
{
    const struct kernel *kernel = operation->kernel;
    if (kernel && !kernel->split_launches && !kernel->one_rank_launches)
        policy->trial.newest_kernel = policy->history->count;
    bool is_estimate = placer_is_untimed(operation);
    double seconds = placer_seconds(policy->placer, operation);
    policy->tally.seconds += operation->kernel ? seconds : 0;
    policy->tally.misplaced += is_misplaced(policy->placer, operation) ? seconds : 0;
    trial_credit(&policy->trial,
                 is_estimate && seconds > COST_OF_LAUNCH ? seconds * ESTIMATE_ERROR_MAX : seconds,
                 asked_at);
}

void policy_see_detour(struct policy *policy)
{
    if (!policy->kernels->ranks->is_unfenced)
        return;
    trial_credit(&policy->trial, -COST_OF_ROUND_TRIP - policy->placer->machine->switching, 0);
}

void policy_see_fence(struct policy *policy)
{
    trial_note_fence(&policy->trial, clock_seconds());
}

/* The trial compares with the fastest way that has been measured. */
static void set_baseline(struct policy *policy)
{
    const struct forecast *forecast = &policy->forecast;
    double near = policy->width == WIDE ? forecast->at[NEAR].measured : 0;
    double home = forecast->is_measured ? forecast->home : 0;
    policy->trial.identity = forecast->identity;
    policy->trial.baseline = near > 0 && (near < home || !(home > 0)) ? near : home;
    policy->trial.home = home;
}

void offloading_start(struct policy *policy, int width, double spread)
{
    double now = clock_seconds();
    log_debug("work goes to %u ranks", policy->placer->width);
    policy->width = width;
    policy_report_trial(policy);
    trial_start(&policy->trial, policy->kernels->ranks, policy->history, policy_risk(policy, now),
                spread, now);
    set_baseline(policy);
    policy->balance_pause = 0;
    policy->has_new_shares = false;
    policy->offloading_since = now;
    policy->tally = (struct launch_tally){policy->history->count};
    policy_enter(policy, POLICY_OFFLOADING, REASON_NONE);
}

/* What the program has already sent runs on rank 0 alone, so that it loses no more. */
static void give_up(struct policy *policy, double now)
{
    struct forecast *forecast = &policy->forecast;
    log_debug("the trial on %u ranks has failed: a step took %.3g s, against %.3g s",
              policy->placer->width, trial_step_seconds(&policy->trial, forecast->identity),
              policy->trial.baseline);
    policy_note_failure(policy);
    policy->promising_since = now;
    if (policy->width == WIDE && forecast->at[NEAR].measured > 0 &&
        forecast->at[NEAR].measured < forecast->home && policy_adopt_width(policy, NEAR)) {
        offloading_start(policy, NEAR, forecast->at[WIDE].spread);
        return;
    }
    policy_report_step(policy);
    /* Where a test's seed decides, how much is split must not depend on the machine's load. */
    placer_restart(policy->placer, policy->placer->seed ? policy->placer->width : 1);
    ranks_command(policy->kernels->ranks, &(struct command){COMMAND_IDLE});
    policy_rest(policy, REASON_WAS_SLOWER);
}

/*
 * The user has asked for all ranks. So a first try need not wait for the gain that it promises, if
 * what the first node has saved pays for spreading the data: the job is then still no slower than
 * on one GPU. A measured forecast was made while home had all data, but now several ranks send it.
 */
static bool savings_pay_for_widening(const struct policy *policy)
{
    double spread = policy->forecast.at[WIDE].spread / link_streams(policy->placer->machine->far);
    return policy->forecast.is_measured && !policy->losses[WIDE] && policy->trial.total >= spread;
}

static void try_widening(struct policy *policy, double now)
{
    struct forecast *forecast = &policy->forecast;
    struct prospect_at *near = &forecast->at[NEAR];
    if (policy->width == WIDE || policy->history->step.identity != forecast->identity)
        return;
    near->measured = trial_step_seconds(&policy->trial, forecast->identity);
    /* Kernels are likely to be as far off on all ranks as they were on these, but links are not. */
    const struct prospect_at *wide = &forecast->at[WIDE];
    double narrow = near->measured > 0 ? near->measured : near->step;
    double expected = wide->moving + (wide->step - wide->moving) * narrow / near->step;
    bool pays =
        expected < WORTH_WIDENING * narrow &&
        (savings_pay_for_widening(policy) ||
         policy_is_repaid(policy, WIDE, fmax(narrow, near->step), policy->offloading_since, now));
    if ((pays || (policy->is_eager && near->measured > 0)) && policy_adopt_width(policy, WIDE))
        offloading_start(policy, WIDE, forecast->at[WIDE].spread);
}

/* Returns whether it has changed the ranks' shares. */
static bool look_at_balance(struct policy *policy)
{
    struct shares *shares = &policy->placer->shares;
    const struct estimate *busy =
        ranks_command(policy->kernels->ranks, &(struct command){COMMAND_BUSY}).busy;
    double seconds[RANKS_MAX];
    bool are_settled = true;
    for (unsigned rank = 0; rank < shares->ranks; rank++) {
        seconds[rank] = busy[rank].seconds;
        are_settled &= !busy[rank].is_unsettled;
    }
    return shares_balance(shares, seconds, are_settled);
}

static bool may_balance(const struct placer *placer)
{
    return placer->width == placer->shares.ranks && !placer->is_grouped &&
           placer->settings->split == SPLIT_AUTO && !placer->ignores_times;
}

static void balance_ranks(struct policy *policy, double now)
{
    struct placer *placer = policy->placer;
    if (!may_balance(placer) || now < policy->next_balance)
        return;
    bool has_changed = policy->balance_pause > 0 && look_at_balance(policy);
    if (has_changed) {
        log_debug("the ranks' speeds have changed");
        placer_restart(placer, placer->width);
        policy->trial.first_event = policy->history->count;
        policy->has_new_shares = true;
    }
    policy->balance_pause =
        has_changed || placer->shares.uneven
            ? BALANCE_FIRST
            : fmin(fmax(2 * policy->balance_pause, BALANCE_FIRST), BALANCE_LONGEST);
    policy->next_balance = now + policy->balance_pause;
}

/*
 * New shares void all placements. Launches that are then placed as they come would lose what was
 * chosen for the whole step: its owners, and the halos that are fetched together.
 */
static void place_step_again(struct policy *policy)
{
    if (!policy->has_new_shares || !policy_has_current_forecast(policy))
        return;
    struct forecast copy = policy->forecast; /* since that keeps the cost of the first spreading */
    ranks_flush(policy->kernels->ranks);
    policy->has_new_shares = forecast_adopt(&policy->forecaster, &copy, WIDE) == WINDOW_TOO_EARLY;
    policy->trial.first_event = policy->history->count;
}

/* Launches that are queued keep their shares, and a program may queue all of its work at once. */
void offloading_pace(struct policy *policy)
{
    if (may_balance(policy->placer) && policy->balance_pause < BALANCE_SETTLED)
        trial_shorten_queue(&policy->trial, QUEUE_SECONDS * policy->placer->width);
}

/* Whether its transfers might outweigh the gain, if the untimed kernels are far shorter. */
static bool is_doubtful(const struct forecast *forecast, int width)
{
    const struct prospect_at *at = &forecast->at[width];
    double timed = forecast->home - forecast->untimed;
    return at->step > forecast->home ||
           at->moving > timed / MOVING_ERROR_MAX + forecast->untimed / OVERESTIMATE_MAX;
}

/* A step that began on the ranks was never timed at home, so its forecast rests on single launches.
 */
static void forecast_late(struct policy *policy, double now)
{
    struct forecast *forecast = &policy->forecast;
    unsigned width = policy->placer->width;
    if (forecast->identity || !policy_has_new_step(policy, 0))
        return;
    if (policy_make_forecast(policy, 0) == WINDOW_GAVE_UP)
        give_up(policy, now);
    if (!forecast->identity)
        return;
    policy->trial.first_event = policy->history->count;
    policy->tally = (struct launch_tally){policy->history->count};
    if ((is_doubtful(forecast, policy->width) && !policy->is_eager) ||
        !policy_adopt_width(policy, policy->width)) {
        log_debug("the step may not gain on %u ranks", width);
        give_up(policy, now);
        forecast_clear(forecast);
    }
}

/*
 * The forecast may have been for an inner loop, or for an earlier phase of the program. Launches
 * outside of it are placed one by one as they come, which suits a whole step less well.
 */
static void forecast_again(struct policy *policy)
{
    const struct history *history = policy->history;
    struct launch_tally *tally = &policy->tally;
    bool is_well = tally->misplaced <= MISPLACED_PART * tally->seconds;
    uint64_t covered = history->count - history->step.since;
    bool is_due = !is_well && policy->forecast.identity && policy_has_new_step(policy, 0) &&
                  2 * covered > history->count - tally->since &&
                  covered >= COVERAGE_GROWTH * policy->forecast.covered;
    if (is_due && policy_make_forecast(policy, 0) == WINDOW_GAVE_UP)
        policy->forecast.covered = UINT64_MAX / COVERAGE_GROWTH; /* never again */
    bool is_made = is_due && policy->forecast.identity == history->step.identity;
    if (is_made) {
        policy->trial.first_event = history->count;
        policy_adopt_width(policy, policy->width);
        set_baseline(policy);
    }
    if (is_made || (is_well && tally->seconds > TALLY_SECONDS))
        *tally = (struct launch_tally){history->count};
}

void offloading_oversee(struct policy *policy, double now)
{
    if (trial_has_failed(&policy->trial) && !policy->is_eager) {
        give_up(policy, now);
    } else if (policy_has_recent_work(policy, now)) {
        try_widening(policy, now);
        balance_ranks(policy, now);
        place_step_again(policy);
        forecast_again(policy);
        forecast_late(policy, now);
    }
}
