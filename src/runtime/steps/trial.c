#include "runtime/steps/trial.h"

#include <math.h>

static const double CHECKPOINT_SECONDS = 10e-3;

/* A program that has sent nothing for so long gets a fence, to find out when the ranks fall idle.
 */
static const double LULL_SECONDS = 200e-6;

/* So much of its gains can a trial lose again. */
static const double GAINS_AT_STAKE = 0.25;

/* New plans are a cost of starting, and do not count, for so many steps or events after the
 * start or a new kernel. */
enum { GRACE_STEPS = 6, GRACE_EVENTS = 16 };

/* A span of steps takes at least so long, which evens out noise. It is slow if it loses this part.
 */
static const double SPAN_SECONDS = 0.1, SLOW_PART = 0.015;

void trial_clear(struct trial *trial)
{
    VEC_FREE(trial->pending);
    *trial = (struct trial){0};
}

static struct checkpoint checkpoint_now(const struct trial *trial, double now)
{
    const struct history *history = trial->history;
    return (struct checkpoint){ranks_fence_lazily(trial->ranks),
                               history->count,
                               history->counters.plans,
                               history->step,
                               trial->credit,
                               .planning = trial->planning,
                               .time = now};
}

void trial_start(struct trial *trial, struct ranks *ranks, const struct history *history,
                 double risk, double spread, double now)
{
    trial_clear(trial);
    *trial = (struct trial){ranks,
                            history,
                            .allowance = risk + spread,
                            .balance = risk + spread,
                            .first_event = history->count,
                            .spread_left = spread,
                            .plans = history->counters.plans,
                            .idle_since = now};
    trial->passed = trial->placed = checkpoint_now(trial, now);
    trial->passed.step = (struct step){0};
}

void trial_credit(struct trial *trial, double seconds, double now)
{
    trial->credit += seconds;
    if (seconds < 0)
        return;
    trial->idle += trial->idle_since > 0 ? fmax(now - trial->idle_since, 0) : 0;
    trial->idle_since = 0;
    trial->last_work = now;
}

static void add_sample(struct trial *trial, uint64_t identity, double seconds)
{
    if (trial->sampled_identity != identity)
        trial->sample_count = 0;
    trial->sampled_identity = identity;
    trial->samples[trial->sample_count++ % TRIAL_SAMPLES] = seconds;
}

static bool is_starting(const struct trial *trial, const struct checkpoint *from,
                        const struct checkpoint *to)
{
    uint64_t start =
        trial->newest_kernel > trial->first_event ? trial->newest_kernel : trial->first_event;
    return to->plans != from->plans &&
           from->events < start + GRACE_STEPS * to->step.period + GRACE_EVENTS;
}

static bool has_gained(const struct trial *trial)
{
    return trial->total > trial->starting;
}

/* A loss that has halved since the last span may be on its way to a gain. */
static void add_to_span(struct trial *trial, double steps, double seconds)
{
    struct step_span *span = &trial->span;
    *span = (struct step_span){span->steps + steps, span->seconds + seconds};
    if (span->seconds < SPAN_SECONDS)
        return;
    double home = fmax(trial->baseline, trial->home);
    double step = span->seconds / span->steps, loss = step - home;
    if (has_gained(trial) || loss <= SLOW_PART * home)
        trial->slow_spans = 0;
    else if (2 * loss <= trial->slow_step - home)
        trial->slow_spans = 1;
    else
        trial->slow_spans++;
    trial->slow_step = step;
    *span = (struct step_span){0};
}

/*
 * Long steps lose too much to wait for the end of the grace. So they count after the first ones,
 * but without the time that planning took, and that spreading the data was expected to take.
 */
static void judge_steadiness(struct trial *trial, const struct checkpoint *from,
                             const struct checkpoint *to, double steps)
{
    double seconds = to->time - from->time;
    if (is_starting(trial, from, to)) {
        seconds = fmax(seconds - (to->planning - from->planning), 0);
        double spreading = fmin(fmax(seconds - steps * trial->baseline, 0), trial->spread_left);
        trial->spread_left -= spreading;
        seconds -= spreading;
    }
    if (from->events >= trial->first_event + TRIAL_FIRST_STEPS * to->step.period) {
        add_to_span(trial, steps, seconds);
    } else {
        trial->span = (struct step_span){0};
        trial->slow_spans = 0;
    }
}

/* How many whole steps lie between two checkpoints, or 0 if anything else does. */
static double steps_between(const struct checkpoint *from, const struct checkpoint *to)
{
    const struct step *step = &to->step;
    uint64_t events = to->events - from->events;
    bool are_whole = step->period && step->since <= from->events && events % step->period == 0;
    return are_whole ? (double)events / (double)step->period : 0;
}

/* Whole steps are compared by their time. Other work is by the time in which the ranks were busy.
 */
static void judge(struct trial *trial, const struct checkpoint *from, const struct checkpoint *to)
{
    double seconds = to->time - from->time, steps = steps_between(from, to);
    double gain = to->credit - from->credit - (seconds - (to->idle - from->idle));
    if (steps > 0 && to->step.identity == trial->identity && trial->baseline > 0) {
        gain = steps * trial->baseline - seconds;
        judge_steadiness(trial, from, to, steps);
    }
    trial->total += gain;
    if (is_starting(trial, from, to)) {
        trial->starting += gain;
        return;
    }
    if (steps > 0)
        add_sample(trial, to->step.identity, seconds / steps);
    trial->in_debt = trial->balance < 0 ? trial->in_debt + 1 : 0;
    trial->debt_growth = trial->balance < 0 ? trial->debt_growth - gain : 0;
    trial->gains += fmax(gain, 0);
    trial->balance = fmin(trial->balance + gain, trial->allowance + GAINS_AT_STAKE * trial->gains);
}

void trial_note_fence(struct trial *trial, double now)
{
    const struct ranks *ranks = trial->ranks;
    size_t passed = 0;
    while (passed < trial->pending.count &&
           trial->pending.at[passed].fence <= ranks->finished.fence)
        passed++;
    if (passed) {
        struct checkpoint last = trial->pending.at[passed - 1];
        last.time = now;
        last.idle = trial->idle + (trial->idle_since > 0 ? now - trial->idle_since : 0);
        judge(trial, &trial->passed, &last);
        trial->passed = last;
        trial->pending.count -= passed;
        memmove(trial->pending.at, trial->pending.at + passed, trial->pending.count * sizeof last);
    }
    if (ranks->finished.fence == ranks->fences && !ranks->is_unfenced && !(trial->idle_since > 0))
        trial->idle_since = now;
}

static bool is_checkpoint_due(const struct trial *trial, double now)
{
    const struct history *history = trial->history;
    const struct checkpoint *last = &trial->placed;
    uint64_t period = history->step.period, events = history->count - last->events;
    if (!trial->ranks->is_unfenced || !events ||
        fmax(now - last->time, trial->credit - last->credit) < CHECKPOINT_SECONDS)
        return false;
    return !period || history->step.since > last->events || events % period == 0 ||
           (now - last->time > 16 * CHECKPOINT_SECONDS && events > 2 * period);
}

static bool is_long_and_unproven(const struct trial *trial)
{
    return trial->baseline >= CHECKPOINT_SECONDS && !has_gained(trial) &&
           trial->history->step.identity == trial->identity;
}

void trial_tend(struct trial *trial, bool has_more, double now)
{
    struct ranks *ranks = trial->ranks;
    if (trial->plans != trial->history->counters.plans)
        trial->planning += trial->last_work > 0 ? now - trial->last_work : 0;
    trial->plans = trial->history->counters.plans;
    if (is_checkpoint_due(trial, now)) {
        uint64_t previous = trial->placed.fence;
        trial->placed = checkpoint_now(trial, now);
        VEC_PUSH(trial->pending, trial->placed);
        for (struct backoff backoff = {0};
             is_long_and_unproven(trial) && ranks->finished.fence < previous;)
            ranks->pause(ranks, &backoff);
    } else if (!has_more && now - trial->last_work > LULL_SECONDS) {
        ranks_fence(ranks);
    }
}

void trial_shorten_queue(struct trial *trial, double seconds)
{
    struct ranks *ranks = trial->ranks;
    uint64_t fence = 0;
    for (size_t i = 0; i + 2 < trial->pending.count; i++)
        if (trial->credit - trial->pending.at[i].credit > seconds)
            fence = trial->pending.at[i].fence;
    for (struct backoff backoff = {0}; ranks->finished.fence < fence;)
        ranks->pause(ranks, &backoff);
}

double trial_step_seconds(const struct trial *trial, uint64_t identity)
{
    size_t count = trial->sample_count < TRIAL_SAMPLES ? trial->sample_count : TRIAL_SAMPLES;
    for (size_t i = 0; i < count && identity == trial->sampled_identity; i++) {
        size_t less = 0, same = 0;
        for (size_t other = 0; other < count; other++) {
            less += trial->samples[other] < trial->samples[i];
            same += trial->samples[other] == trial->samples[i];
        }
        if (less <= count / 2 && count / 2 < less + same)
            return trial->samples[i];
    }
    return 0;
}
