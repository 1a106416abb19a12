#include "cmd/report/verdict.h"

#include <math.h>
#include <string.h>

#include "cmd/report/kernels.h"
#include "cmd/report/limits.h"
#include "cmd/report/parts.h"
#include "cmd/report/prediction.h"
#include "common/advice.h"
#include "common/map.h"

enum { HINTS_MAX = 3 };

/* A hint must concern this part of the job's time. */
static const double STAKE_LEAST = 0.02;

/* The measured gain counts if it covers this part of the time on the ranks. */
static const double COMPARED_LEAST = 0.9;

static bool has_split(const struct stored *report)
{
    VEC_EACH (k, report->kernels) {
        if (k->split_launches)
            return true;
    }
    return false;
}

static json_t *booking_verdict(const struct stored *report)
{
    const struct stored_point *now = prediction_at(report, report->booking.ranks);
    const struct stored_point *longer = prediction_at(report, report->booking.steady_ranks);
    struct words more = words("%s", "");
    if (longer && longer->ranks > report->booking.ranks)
        more = words(" For a much longer run book %lld, for about %.1f times.", longer->ranks,
                     longer->steady_speedup);
    if (!now)
        return json_sprintf("Book 1 GPU: more would not repay themselves for this job.%s",
                            more.text);
    return json_sprintf("Book %lld GPUs: this job would be about %.1f times as fast as on one.%s",
                        now->ranks, now->job_speedup, more.text);
}

json_t *verdict_of(const struct stored *report)
{
    if (report->prediction.count)
        return booking_verdict(report);
    if (!has_split(report))
        return json_string("This job was no faster than on one GPU: nothing was split.");
    if (!report->ranks.count || !(report->seconds > 0))
        return json_string("Some of this job was split. The report has no times to tell its gain.");
    double seconds = report->seconds, compared = report->offloaded.compared;
    bool is_measured = compared > 0 && compared >= COMPARED_LEAST * report->offloaded.seconds;
    /* One GPU is taken to need the sum of the ranks' times. It needs less if they were not full. */
    struct parts parts = parts_of(report);
    double alone = is_measured ? fmax(seconds + report->offloaded.saved, 0)
                               : seconds - parts.seconds[TIME_SPLIT] - parts.seconds[TIME_WAITING] +
                                     parts.computing;
    return json_sprintf("On %lld ranks this job was %s %.2f times as fast as on one GPU%s: %s, "
                        "against %s by %s.",
                        report->rank_count, is_measured ? "about" : "at most", alone / seconds,
                        alone < seconds ? ", so slower" : "", words_duration(seconds).text,
                        words_duration(alone).text,
                        is_measured ? "the steps that it timed there"
                                    : "the sum of the ranks' work");
}

struct hint {
    double seconds; /* that are at stake */
    json_t *text;
};

/* The best so far, in order. */
struct hints {
    const struct stored *report;
    struct hint best[HINTS_MAX];
};

/* Takes the text. */
static void offer(struct hints *hints, double seconds, json_t *text)
{
    struct hint hint = {seconds, text};
    for (int i = 0; i < HINTS_MAX && hint.text && seconds >= STAKE_LEAST * hints->report->seconds;
         i++) {
        struct hint old = hints->best[i];
        if (!old.text || hint.seconds > old.seconds) {
            hints->best[i] = hint;
            hint = old;
        }
    }
    json_decref(hint.text);
}

/* As in " for 1.20 s (60% of the job)", or nothing without times. */
static struct words stake(const struct stored *report, double seconds)
{
    if (!(seconds > 0))
        return words("%s", "");
    return words(" for %s (%s of the job)", words_duration(seconds).text,
                 words_percent(seconds, report->seconds).text);
}

/* The kernels that were not split for one reason. */
struct group {
    const struct stored_kernel *longest;
    size_t count;
    double seconds;
};

static double whole_seconds(const struct stored_kernel *k)
{
    return k->split_launches ? k->home.seconds : kernel_seconds(k);
}

/* The part that cost the job time, of the whole launches of kernels that ran on single ranks. */
static double costly_part(const struct stored *report)
{
    double all = 0;
    VEC_EACH (k, report->kernels)
        all += k->one_rank_launches ? whole_seconds(k) : 0;
    return all > 0 && report->ranks.count ? fmax(1 - parts_of(report).beside / all, 0) : 1;
}

static void join(struct group *group, const struct stored_kernel *k, double costly)
{
    if (!group->longest || whole_seconds(k) > whole_seconds(group->longest))
        group->longest = k;
    group->count++;
    group->seconds += whole_seconds(k) * (k->one_rank_launches ? costly : 1);
}

static void offer_reason(struct hints *hints, const struct group *group)
{
    const struct stored_kernel *k = group->longest;
    struct words others = words(
        " and %s", words_count((json_int_t)group->count - 1, "other kernel", "other kernels").text);
    offer(hints, group->seconds,
          json_sprintf("%s%s ran on one GPU%s. Why: %.*s. Change: %s.", k->label.text,
                       group->count > 1 ? others.text : "",
                       stake(hints->report, group->seconds).text,
                       (int)advice_for(k->reason).cause_length, k->reason,
                       kernel_reason_advice(hints->report, k)));
}

static void offer_limit(struct hints *hints, double seconds, const char *start,
                        struct stored_limit limit)
{
    char *advice = limit_advice(hints->report, limit);
    offer(
        hints, seconds,
        json_sprintf("%s %s. Change: %s.", start, limit_cause(hints->report, limit).text, advice));
    free(advice);
}

/* Launches that were kept at home by the policy, and not by anything of their own. */
static void offer_policy(struct hints *hints, const struct group *group)
{
    const struct stored *report = hints->report;
    struct words lost = stake(report, group->seconds);
    const struct stored_step *step = &report->step;
    /* The forecast's limit explains nothing if the forecast was wrong. */
    if (report->gave_up && step->home > 0 && step->split >= step->home)
        offer(hints, group->seconds,
              json_sprintf("The step stayed on one GPU%s, since it took %s when it was split, and "
                           "%s at home. Change: check that nothing else uses the job's GPUs, CPUs "
                           "and links, or give the step more work.",
                           lost.text, words_duration(step->split).text,
                           words_duration(step->home).text));
    else if (report->gave_up && step->limit.is_found)
        offer_limit(hints, group->seconds,
                    words("The step stayed on one GPU%s, limited by", lost.text).text,
                    report->step.limit);
    else if (report->gave_up)
        offer(hints, group->seconds,
              json_sprintf("The step stayed on one GPU%s, since it did not gain from more. Change: "
                           "give it more work, or run with --predict to see what limits it.",
                           lost.text));
    else
        offer(hints, group->seconds,
              json_sprintf("Launches ran on one GPU%s while RHAC found the step and prepared for "
                           "it. Change: run more steps in each job.",
                           lost.text));
}

static void offer_reasons(struct hints *hints)
{
    const struct stored *report = hints->report;
    struct group *groups = xcalloc(report->kernels.count + 1, sizeof *groups), *end = groups;
    struct group policy = {0};
    struct map by_reason = {0};
    double costly = costly_part(report);
    VEC_EACH (k, report->kernels) {
        if (!k->reason || reason_is(k->reason, REASON_PREDICTING))
            continue;
        if (reason_is_early(k->reason) || reason_is_step(k->reason)) {
            join(&policy, k, costly);
            continue;
        }
        struct group *group = map_get(&by_reason, k->reason, strlen(k->reason) + 1);
        if (!group)
            map_put(&by_reason, k->reason, strlen(k->reason) + 1, group = end++);
        join(group, k, costly);
    }
    for (const struct group *group = groups; group < end; group++)
        offer_reason(hints, group);
    if (policy.count)
        offer_policy(hints, &policy);
    map_clear(&by_reason, NULL);
    free(groups);
}

/* Transfers may be spread over many kernels, none of which loses much by itself. */
static void offer_transfers(struct hints *hints, double seconds)
{
    const struct stored_kernel *most = NULL;
    VEC_EACH (k, hints->report->kernels)
        most = kernel_bytes(k) > (most ? kernel_bytes(most) : 0) ? k : most;
    if (!most)
        return;
    bool comes_home = most->bytes.brought_home > most->bytes.between_ranks && most->reason;
    offer(hints, seconds,
          json_sprintf("The ranks moved data or waited%s. %s moved most, %s%s. Change: %s.",
                       stake(hints->report, seconds).text, most->label.text,
                       words_bytes(kernel_bytes(most)).text, kernel_most_moved(most).text,
                       comes_home ? kernel_reason_advice(hints->report, most)
                                  : kernel_transfer_advice(most)));
}

static void offer_times(struct hints *hints)
{
    const struct stored *report = hints->report;
    struct parts parts = parts_of(report);
    double untold = parts.seconds[TIME_WAITING];
    VEC_EACH (k, report->kernels) {
        struct split_advice advice =
            k->split_launches ? kernel_split_advice(k) : (struct split_advice){0};
        if (advice.text)
            offer(hints, advice.seconds, json_sprintf("In %s, %s.", k->label.text, advice.text));
        untold -= advice.seconds >= STAKE_LEAST * report->seconds ? advice.seconds : 0;
        free(advice.text);
    }
    offer_transfers(hints, untold);
    offer(hints, parts.seconds[TIME_HOST],
          json_sprintf("The GPUs ran no kernel for %s (%d%% of the job), which more GPUs do not "
                       "shorten. Change: run more steps in each job, or move the host's work and "
                       "copies out of the step.",
                       words_duration(parts.seconds[TIME_HOST]).text, parts.percent[TIME_HOST]));
}

/* What limits the first number of GPUs that is not worth booking. */
static void offer_prediction(struct hints *hints)
{
    const struct stored *report = hints->report;
    const struct stored_point *point = report->prediction.at;
    while (point->ranks <= report->booking.ranks && point < &VEC_LAST(report->prediction))
        point++;
    if (point->limit.is_found)
        offer_limit(hints, INFINITY,
                    words("On %lld GPUs the work is limited by", point->ranks).text, point->limit);
}

json_t *verdict_hints(const struct stored *report)
{
    struct hints hints = {report};
    if (report->prediction.count)
        offer_prediction(&hints);
    offer_reasons(&hints);
    if (report->ranks.count)
        offer_times(&hints);
    json_t *texts = json_array();
    for (int i = 0; i < HINTS_MAX && hints.best[i].text; i++)
        json_array_append_new(texts, hints.best[i].text);
    return texts;
}
