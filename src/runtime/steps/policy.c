#include "runtime/steps/policy.h"

#include <math.h>
#include <string.h>

#include "runtime/steps/internal.h"
#include "runtime/steps/summary.h"

static const double LOOK_SECONDS = 1e-3;

static const double REST_FIRST = 40e-3, REST_GROWTH = 3, REST_LONGEST = 30;

/* A forecast keeps the program waiting so long before it gives up, and twice as long the next time.
 */
static const double PATIENCE_FIRST = 1e-3;

/* While the ranks have the work, they all wait for it: so long, and this part of the time so far.
 */
static const double STALL_SECONDS = 1, STALL_PART = 0.05;

/*
 * A step counts if it has covered so many events, or so many seconds and half of the watch. The
 * program's set-up is left out of the watch, since it is no sign of an outer loop.
 */
enum { COVERAGE_LEAST = 32 };

static const double COVERAGE_SECONDS = 20e-3;

static bool keeps_program_waiting(struct deadline *deadline)
{
    struct policy *policy = (struct policy *)deadline;
    double now = clock_seconds();
    if (policy->state == POLICY_OFFLOADING)
        return !policy->is_eager &&
               now - policy->forecast_began >
                   STALL_SECONDS + STALL_PART * (policy->forecast_began - policy->began);
    if (policy->control->awaited <= policy->control->ring.read)
        return false;
    if (!(policy->awaited_since > 0))
        policy->awaited_since = now;
    return now - policy->awaited_since > policy->patience;
}

void policy_report_trial(struct policy *policy)
{
    if (policy->state != POLICY_OFFLOADING)
        return;
    report_offloaded(policy->kernels->report, clock_seconds() - policy->since,
                     policy->trial.baseline > 0 ? policy->trial.total : NAN);
}

void policy_enter(struct policy *policy, enum policy_state state, enum reason reason)
{
    static const char *const names[] = {"watching", "offloading", "resting"};
    bool is_always = policy->placer->settings->split == SPLIT_ALWAYS;
    log_debug("now %s%s%s", names[state], reason ? ": " : "", reason ? reason_text(reason) : "");
    if (state != POLICY_OFFLOADING)
        policy_report_trial(policy);
    policy->state = state;
    policy->reason = reason ? reason : policy->reason;
    policy->since = clock_seconds();
    policy->first_event = policy->history->count;
    policy->control->offload = state != POLICY_OFFLOADING ? OFFLOAD_NONE
                               : is_always                ? OFFLOAD_ALWAYS
                                                          : OFFLOAD_READY;
    policy->control->is_resting = state == POLICY_RESTING;
}

static unsigned near_width(const struct machine *machine, unsigned ranks)
{
    unsigned near = machine_near_ranks(machine, ranks);
    return near > 1 ? near : ranks;
}

void policy_start(struct policy *policy, struct kernels *kernels, struct table *table,
                  struct dispatcher *dispatcher)
{
    struct placer *placer = table->placer;
    *policy = (struct policy){
        {keeps_program_waiting}, kernels->control,          kernels, placer, history_create(),
        .rest = REST_FIRST,      .patience = PATIENCE_FIRST};
    policy->forecaster = (struct forecaster){policy->history, table, dispatcher, &policy->deadline,
                                             near_width(placer->machine, placer->shares.ranks)};
    bool is_always = placer->settings->split == SPLIT_ALWAYS;
    policy_enter(policy, is_always ? POLICY_OFFLOADING : POLICY_WATCHING, REASON_NONE);
    policy->reason = is_always ? REASON_NONE : REASON_TOO_SHORT;
    trial_start(&policy->trial, kernels->ranks, policy->history, INFINITY, 0, clock_seconds());
}

void policy_report_step(struct policy *policy)
{
    const struct history *history = policy->history;
    const struct forecast *forecast = &policy->forecast;
    uint64_t coverage = history_repeats(history) * history->step.period;
    if (coverage <= policy->reported_coverage)
        return;
    struct step_summary summary = summary_of_step(history, policy->state == POLICY_RESTING);
    policy->reported_coverage = summary.launches ? coverage : policy->reported_coverage;
    summary.split_seconds = trial_step_seconds(&policy->trial, history->step.identity);
    if (forecast->identity == history->step.identity) {
        const struct prospect_at *best =
            &forecast->at[forecast->at[NEAR].step < forecast->at[WIDE].step ? NEAR : WIDE];
        summary.home_seconds = forecast->is_measured ? forecast->home : 0;
        summary.predicted_seconds = isfinite(best->step) ? best->step : 0;
        summary.losses = best->losses;
    } else {
        summary.home_seconds = history_step_seconds(history);
    }
    if (summary.launches)
        report_step(policy->kernels->report, &summary);
    VEC_FREE(summary.traffic);
}

void policy_start_predicting(struct policy *policy, struct cluster cluster)
{
    policy->projection = projection_create(cluster, policy->history, policy->forecaster.table,
                                           policy->kernels->ranks->trace);
}

void policy_stop_predicting(struct policy *policy)
{
    if (!policy->projection)
        return;
    projection_see_step(policy->projection);
    projection_finish(policy->projection, policy->kernels->report);
    policy->projection = NULL;
}

void policy_stop(struct policy *policy)
{
    policy_report_step(policy);
    policy_report_trial(policy);
    trial_clear(&policy->trial);
    forecast_clear(&policy->forecast);
    history_destroy(policy->history);
}

static void add_event(struct policy *policy, const struct event *event)
{
    policy->history->counters.plans = policy->forecaster.dispatcher->plans;
    if (history_continue(policy->history, event))
        return;
    policy_report_step(policy);
    if (policy->projection)
        projection_see_step(policy->projection);
    history_add(policy->history, event);
}

static void add_gap(struct policy *policy)
{
    add_event(policy, &(struct event){EVENT_GAP, .position = policy->control->ring.read - 1});
}

void policy_rest(struct policy *policy, enum reason reason)
{
    add_gap(policy);
    policy->rest = fmin(REST_GROWTH * policy->rest, REST_LONGEST);
    policy_enter(policy, POLICY_RESTING, reason);
}

/* The program ends a rest itself when it launches something new. */
static void wake_if_due(struct policy *policy, double now)
{
    if (policy->state != POLICY_RESTING ||
        (policy->control->is_resting && now < policy->since + policy->rest))
        return;
    if (!policy->control->is_resting)
        policy->rest = fmax(policy->rest / REST_GROWTH, REST_FIRST);
    add_gap(policy);
    policy_enter(policy, POLICY_WATCHING, REASON_NONE);
}

void policy_see(struct policy *policy, const struct event *event)
{
    struct kernel *kernel = event->kernel;
    if (!(policy->began > 0) && kernel)
        policy->began = policy->since = clock_seconds();
    if (policy->state == POLICY_RESTING)
        wake_if_due(policy, clock_seconds());
    if (!kernel && policy->set_up_events == policy->history->count)
        policy->set_up_events++;
    add_event(policy, event);
    if (kernel)
        kernel->last_event = policy->history->count - 1;
    if (!kernel || event->stays_home || policy->state == POLICY_OFFLOADING || policy->projection)
        return;
    bool is_large = event->size > policy->placer->machine->threads;
    kernel_set_reason(
        kernel,
        reason_text(is_large || policy->promising_since > 0 ? policy->reason : REASON_FEW_THREADS));
    if (is_large)
        kernels_analyse(policy->kernels, kernel, 0);
}

/* A launch gets its reason before it has been timed. */
static void correct_reason(const struct event *event, double seconds)
{
    const char *reason = event->kernel->reason;
    if (seconds > LONG_LAUNCH_SECONDS && reason &&
        strcmp(reason, reason_text(REASON_TOO_SHORT)) == 0)
        kernel_set_reason(event->kernel,
                          reason_text(event->detail ? REASON_NO_STEP : REASON_ANALYSING));
}

void policy_see_time(struct policy *policy, uint64_t position, double seconds, double clock)
{
    const struct event *event = history_add_time(policy->history, position, seconds, clock);
    if (event && event->kernel && seconds > 0) {
        kernel_note_time(event->kernel, event->size, seconds);
        correct_reason(event, seconds);
    }
    if (event && policy->projection)
        projection_see_time(policy->projection, history_number_of(policy->history, event));
}

/* With 0 for `seconds`, the step's time is not known. */
bool policy_has_new_step(const struct policy *policy, double seconds)
{
    const struct history *history = policy->history;
    uint64_t repeats = history_repeats(history), covered = repeats * history->step.period;
    if (!repeats || history->step.identity == policy->forecast.identity)
        return false;
    uint64_t first =
        policy->first_event > policy->set_up_events ? policy->first_event : policy->set_up_events;
    return covered >= COVERAGE_LEAST ||
           (2 * covered >= history->count - first &&
            (!(seconds > 0) || (double)repeats * seconds > COVERAGE_SECONDS));
}

enum window_status policy_make_forecast(struct policy *policy, double home_seconds)
{
    const struct step *step = &policy->history->step;
    ranks_flush(policy->kernels->ranks);
    double start = policy->forecast_began = clock_seconds();
    policy->awaited_since = 0;
    enum window_status status = forecast_make(&policy->forecaster, home_seconds, &policy->forecast);
    if (status == WINDOW_TOO_EARLY) {
        policy->reason = REASON_ANALYSING;
        return status;
    }
    trace_host(policy->kernels->ranks->trace, ACTIVITY_PLAN, FOR_NO_KERNEL, start);
    log_debug("the forecast for a step of %ju calls %s after %.3g s", (uintmax_t)step->period,
              status == WINDOW_GAVE_UP ? "gave way to the program" : "was made",
              clock_seconds() - start);
    policy->patience *= status == WINDOW_GAVE_UP ? 2 : 1;
    return status;
}

/* Returns false if the operations are placed for another width, and cannot be placed anew now. */
bool policy_adopt_width(struct policy *policy, int width)
{
    struct forecast *forecast = &policy->forecast;
    ranks_flush(policy->kernels->ranks);
    return policy->placer->width == forecast->at[width].width ||
           (policy->history->step.identity == forecast->identity &&
            forecast_adopt(&policy->forecaster, forecast, width) == WINDOW_MADE);
}

void policy_tend(struct policy *policy, bool has_more, double now)
{
    if (policy->state == POLICY_OFFLOADING) {
        policy->history->counters.plans = policy->forecaster.dispatcher->plans;
        trial_tend(&policy->trial, has_more, now);
        offloading_pace(policy);
        policy->next_look = trial_has_failed(&policy->trial) ? now : policy->next_look;
    }
    if (now < policy->next_look || policy->placer->settings->split == SPLIT_ALWAYS ||
        coherence_is_oversubscribed(policy->placer->coherence))
        return;
    wake_if_due(policy, now);
    /* Times come after the calls that they are for. But a backlog for the ranks may never end. */
    if (policy->state == POLICY_WATCHING && (!has_more || policy_has_recent_work(policy, now)))
        watching_look(policy, now);
    else if (policy->state == POLICY_OFFLOADING)
        offloading_oversee(policy, now);
    else
        return;
    policy->last_look = now;
    policy->next_look = clock_seconds() + LOOK_SECONDS;
}
