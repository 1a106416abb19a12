/* While work runs at home: gets ready for its step, and sends it to the ranks when that pays. */
#include <math.h>

#include "runtime/steps/internal.h"
#include "runtime/steps/promise.h"

/* A watch ends after the first time if nothing promises a gain, and after the second in any case.
 */
static const double WATCH_SHORT = 20e-3, WATCH_LONG = 3;

/* Or after so many events without a promise, since each costs the program a little. */
enum { WATCH_EVENTS = 1024 };

/* Waiting less for a compilation is of no use, and would hold up transfers until it is done. */
static const double COMPILING_LEAST = 20e-3;

/*
 * A kernel that has run only once may never run again. It is loaded all the same if it is long or
 * needs stages, and is likely to have been compiled ahead.
 */
static void prepare_kernels(struct policy *policy)
{
    struct kernels *kernels = policy->kernels;
    VEC_EACH (each, kernels->all) {
        struct kernel *kernel = *each;
        const struct kernel_status *status = &policy->control->kernels[kernel->number];
        bool matters = kernel->seconds_per_thread * status->threads > LONG_LAUNCH_SECONDS / 2 ||
                       kernel->expects_stages;
        if (status->launches > 1 || (kernels->foreseen && matters))
            kernels_load(kernels, kernel, 0);
        else
            kernels_analyse(kernels, kernel, 0);
        for (size_t i = 0; kernels->foreseen && kernel->expects_stages && i < kernel->stages.count;
             i++)
            if (kernel->stages.at[i])
                kernels_load(kernels, kernel->stages.at[i], 0);
    }
}

static bool gains(const struct policy *policy, int width)
{
    const struct forecast *forecast = &policy->forecast;
    return forecast->identity &&
           forecast_beats(forecast, width, policy->is_eager ? INFINITY : forecast->home);
}

static bool are_loaded(struct policy *policy)
{
    bool all_are = true;
    VEC_EACH (kernel, policy->forecast.kernels) {
        kernels_load(policy->kernels, *kernel, 0);
        all_are &= !(*kernel)->is_compiling;
    }
    return all_are;
}

/* Sends the forecast's step to the ranks if it is time for that. Returns why launches next stay
 * home. */
static enum reason try_offloading(struct policy *policy, double now)
{
    const struct forecast *forecast = &policy->forecast;
    int width = gains(policy, NEAR) ? NEAR : WIDE;
    if (!gains(policy, width))
        return REASON_NO_GAIN;
    /* A long wait for the risk budget to grow is better spent resting. */
    if (!policy_can_afford(policy, width, now + WATCH_LONG))
        return policy->losses[width] ? REASON_WAS_SLOWER : REASON_NO_GAIN;
    /* Transfers would have to wait for whatever else the ranks began to compile now. */
    policy->kernels->precompiles = false;
    if (!are_loaded(policy))
        return REASON_COMPILING;
    if (!policy_can_afford(policy, width, now) ||
        !policy_is_repaid(policy, width, forecast->home, policy->promising_since, now))
        return policy->losses[width] ? REASON_WAS_SLOWER : REASON_NOT_REPAID;
    if (!policy_adopt_width(policy, width))
        return REASON_NO_STEP;
    offloading_start(policy, width, forecast->at[width].spread);
    return REASON_WAS_SLOWER; /* which is the only way back */
}

/*
 * Whether a forecast has only been waiting for the compiler, and its kernels are still at work. Its
 * step may have been broken, as by output every tenth time, but a new one would cost more time.
 */
static bool has_pending_forecast(const struct policy *policy)
{
    const struct forecast *forecast = &policy->forecast;
    bool is_pending = forecast->identity && policy->reason == REASON_COMPILING;
    VEC_EACH (kernel, forecast->kernels)
        is_pending &= (*kernel)->is_stage ||
                      policy->history->count - (*kernel)->last_event <= 2 * forecast->period;
    return is_pending;
}

static bool is_watch_over(const struct policy *policy, double now)
{
    const struct history *history = policy->history;
    enum reason reason = policy->reason;
    double watched = now - policy->since;
    if (reason == REASON_ANALYSING || reason == REASON_COMPILING || reason == REASON_NOT_REPAID)
        return false;
    /* A step that covers little of the watch may be an inner loop of a better one. */
    bool is_settled =
        policy_has_current_forecast(policy) && watched > policy->rest / 2 &&
        4 * (history->count - history->step.since) > 3 * (history->count - policy->first_event);
    return is_settled || watched > WATCH_LONG + policy->rest / 2;
}

void watching_look(struct policy *policy, double now)
{
    const struct history *history = policy->history;
    const struct placer *placer = policy->placer;
    enum promise promise =
        promise_of(history, policy->first_event, placer->machine, placer->shares.ranks);
    uint64_t events = history->count - policy->first_event;
    if (promise == PROMISE_NONE && policy->began > 0 && events &&
        (now - policy->since > WATCH_SHORT || events > WATCH_EVENTS))
        policy_rest(policy, policy->promising_since > 0 ? REASON_NONE : REASON_TOO_SHORT);
    if (promise != PROMISE_GAIN)
        return;
    if (!(policy->promising_since > 0)) {
        log_debug("the latest work promises a gain");
        policy->promising_since = now;
        policy->reason = REASON_NO_STEP;
    }
    prepare_kernels(policy);
    double home_seconds = history_step_seconds(history);
    bool is_pending = has_pending_forecast(policy);
    if (home_seconds > 0 && !is_pending && policy_has_new_step(policy, home_seconds))
        policy_make_forecast(policy, home_seconds);
    else if (home_seconds > 0 && policy_has_current_forecast(policy))
        forecast_rescale(&policy->forecast, home_seconds);
    if (is_pending || policy_has_current_forecast(policy))
        policy->reason = try_offloading(policy, clock_seconds());
    if (policy->state == POLICY_WATCHING && is_watch_over(policy, now))
        policy_rest(policy, REASON_NONE);
}

/* Loads a placed launch's kernel and those of its stages. Returns whether all are loaded. */
static bool load_stages(struct policy *policy, const struct operation *operation, double patience)
{
    double until = clock_seconds() + patience;
    VEC_EACH (stage, operation->stages)
        kernels_load(policy->kernels, (*stage)->kernel, 0);
    kernels_load(policy->kernels, operation->kernel, patience);
    bool are_ready = operation->kernel->state == KERNEL_LOADED;
    VEC_EACH (stage, operation->stages) {
        kernels_load(policy->kernels, (*stage)->kernel, until - clock_seconds());
        are_ready &= (*stage)->kernel->state == KERNEL_LOADED;
    }
    return are_ready;
}

/* Kernels that came before a long launch may well follow it, and would then fetch its data home. */
static void load_precompiled(struct kernels *kernels, const struct kernel *long_one)
{
    for (size_t i = 0; i < kernels->all.count && kernels->foreseen; i++)
        if (kernels->all.at[i] != long_one && kernels->all.at[i]->state == KERNEL_ANALYSED)
            kernels_load(kernels, kernels->all.at[i], 0);
}

/* The watch must outlast a long launch, or the next ones would be queued at home unseen. */
static void keep_watching(struct policy *policy)
{
    if (policy->state == POLICY_WATCHING && !(policy->promising_since > 0))
        policy->since = clock_seconds();
}

bool policy_takes_single(struct policy *policy, struct operation *operation, double seconds)
{
    struct placer *placer = policy->placer;
    struct kernel *kernel = operation->kernel;
    unsigned losses = policy->losses[NEAR] + policy->losses[WIDE];
    double least = placer->machine->first * pow(CAUTION, losses + 1), spread,
           start = clock_seconds();
    if (policy->state == POLICY_OFFLOADING || seconds < least)
        return policy->state == POLICY_OFFLOADING;
    if (policy_has_current_forecast(policy) || (losses && placer_is_untimed(operation)))
        return false;
    policy->began = policy->began > 0 ? policy->began : start;
    keep_watching(policy);
    double gain = single_place(placer, operation, policy->forecaster.near, &spread);
    log_debug("kernel %u takes %.3g s at home%s, and would gain %.3g s by itself", kernel->number,
              seconds,
              !placer_is_untimed(operation) ? ""
              : operation->whole->is_guess  ? " at a guess"
                                            : " by its instructions",
              gain);
    forecast_clear(&policy->forecast);
    policy->forgone += fmax(gain, 0);
    if (!(gain > 0) || (losses ? gain : policy->forgone) < least)
        return false;
    load_precompiled(policy->kernels, kernel);
    /* Only the first such launch waits for the compiler. The later ones have company at home. */
    if (!load_stages(policy, operation,
                     !kernel->wants_code && gain / 2 > COMPILING_LEAST ? gain / 2 : 0)) {
        keep_watching(policy);
        policy->reason = REASON_COMPILING;
        return false;
    }
    offloading_start(policy, placer->width == placer->shares.ranks ? WIDE : NEAR, spread);
    return true;
}

double policy_patience(const struct policy *policy, const struct demand *demand)
{
    struct coherence *coherence = policy->placer->coherence;
    struct plan *plan = coherence_try(coherence, demand);
    double there_and_back =
        plan ? 2 * cost_of_transfers(policy->placer->machine, &plan->transfers) : 0;
    plan_destroy(plan);
    coherence_undo_trials(coherence);
    return there_and_back > COMPILING_LEAST ? there_and_back : 0;
}
