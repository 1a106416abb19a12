#include "cmd/report/kernels.h"

#include <math.h>

#include "common/advice.h"

/* A rank that computes so much longer than the mean is worth a remark. */
static const double UNEVEN = 1.25;

/* And so are transfers or merges that take this part of the time of computing. */
static const double NOTABLE_PART = 0.25;

/* A launch that moves less than this part of an array moves only its borders. */
static const double BORDER_PART = 0.125;

static struct words launches(json_int_t count)
{
    return words_count(count, "launch", "launches");
}

static void say_time(json_t *facts, const char *label, json_int_t count, double seconds,
                     json_int_t timed)
{
    if (!timed)
        say(facts, label, "%s", launches(count).text);
    else if (timed < count)
        say(facts, label, "%s, about %s (estimated from %lld timed)", launches(count).text,
            words_duration(seconds).text, timed);
    else
        say(facts, label, "%s, %s", launches(count).text, words_duration(seconds).text);
}

/* Times are kept by place, so those of the ranks may include launches that were not split. */
static bool has_whole_launches_on_ranks(const struct stored_kernel *k)
{
    return k->one_rank_launches && k->split_launches < k->launches;
}

static void say_launches(json_t *facts, const struct stored_kernel *k)
{
    json_int_t whole = k->launches - k->split_launches;
    if (has_whole_launches_on_ranks(k)) {
        say(facts, "Split", "%lld of %s", k->split_launches, launches(k->launches).text);
        if (k->home.timed + k->split.timed)
            say(facts, "Time", "%s on the ranks, %s at home", words_duration(k->split.seconds).text,
                words_duration(k->home.seconds).text);
    } else {
        if (k->split_launches)
            say_time(facts, "Split", k->split_launches, k->split.seconds, k->split.timed);
        if (whole || !k->launches)
            say_time(facts, "At home", whole, k->home.seconds, k->home.timed);
    }
    if (k->one_rank_launches)
        say(facts, "One rank", "had all the blocks of %s", launches(k->one_rank_launches).text);
}

static void say_split(json_t *facts, const struct stored_kernel *k)
{
    if (k->regroups_sums)
        say(facts, "Sums",
            "were regrouped by rank, and so may round differently (see --exact-sums)");
    if (k->variant)
        say(facts, "Variant", "%s", k->variant);
    if (!k->split.timed)
        return;
    say(facts, "Mean rank", "%s computing, %s on transfers and waits, %s merging",
        words_duration(k->mean).text, words_duration(k->transfer).text,
        words_duration(k->merge).text);
    say(facts, "Balance", "ranks computed for %s to %s, and rank %lld longest",
        words_duration(k->least).text, words_duration(k->most).text, k->busiest_rank);
}

/* As `rhac mapa` names it. */
static struct words most_moved_argument(const struct stored_kernel *k)
{
    return k->most_moved.offset < 0
               ? words("arg%lld", k->most_moved.argument)
               : words("arg%lld.at%lld", k->most_moved.argument, k->most_moved.offset);
}

struct words kernel_most_moved(const struct stored_kernel *k)
{
    struct words size = words_bytes(k->most_moved.size);
    if (!k->most_moved.allocation)
        return words("%s", "");
    if (k->most_moved.argument < 0)
        return words(" (most of it from allocation %lld, of %s)", k->most_moved.allocation,
                     size.text);
    return words(" (most of it for %s, an array of %s)", most_moved_argument(k).text, size.text);
}

const char *kernel_transfer_advice(const struct stored_kernel *k)
{
    if (k->most_moved.allocation && (double)k->most_moved.bytes < BORDER_PART *
                                                                      (double)k->most_moved.size *
                                                                      (double)k->launches)
        return "solve a larger problem, or use fewer ranks, since only the array's borders move";
    return "do more work for each byte moved, index arrays alike in all kernels, or use fewer "
           "ranks";
}

/* A rank that is done early waits in its next transfer. That wait is due to the imbalance. */
struct split_advice kernel_split_advice(const struct stored_kernel *k)
{
    double uneven = k->most - k->mean, moving = k->transfer + k->merge - uneven;
    if (moving > uneven && moving > NOTABLE_PART * k->mean && k->merge > k->transfer)
        return (struct split_advice){
            moving, xasprintf("merging takes %s, and computing %s: let each block write its own "
                              "part of the output, or make shared results smaller",
                              words_duration(k->merge).text, words_duration(k->mean).text)};
    if (moving > uneven && moving > NOTABLE_PART * k->mean)
        return (struct split_advice){
            moving, xasprintf("transfers take %s for %s%s, and computing %s: %s",
                              words_duration(k->transfer).text,
                              words_bytes(k->bytes.between_ranks).text, kernel_most_moved(k).text,
                              words_duration(k->mean).text, kernel_transfer_advice(k))};
    /* On the ranks that have no blocks, the time of a small launch looks like an imbalance. */
    if (k->most > UNEVEN * k->mean && k->mean > 0 && !k->one_rank_launches)
        return (struct split_advice){
            uneven,
            xasprintf("one rank computes %.1f times as long as the mean: spread the work "
                      "evenly over the grid, and check that its GPU is not slower or shared",
                      k->most / k->mean)};
    return (struct split_advice){0};
}

const char *kernel_reason_advice(const struct stored *report, const struct stored_kernel *k)
{
    if (reason_is_early(k->reason) && k->split_launches)
        return "nothing: its later launches were split";
    if (reason_is_early(k->reason) && report->gave_up)
        return "nothing for this kernel: the job's step did not gain from more GPUs";
    const char *text = advice_for(k->reason).text;
    return text ? text : "this RHAC has no advice for that reason";
}

void say_bytes(json_t *facts, struct stored_bytes bytes)
{
    struct words home =
        words(", of which %s came home for it", words_bytes(bytes.brought_home).text);
    struct words host = words(", %s to and from the host", words_bytes(bytes.with_host).text);
    say(facts, "Moved", "%s between ranks%s%s",
        words_bytes(bytes.between_ranks + bytes.brought_home).text,
        bytes.brought_home ? home.text : "", bytes.with_host ? host.text : "");
}

/* That a job which predicts splits nothing goes without saying. */
static bool has_own_reason(const struct stored_kernel *k)
{
    return k->reason && !reason_is(k->reason, REASON_PREDICTING);
}

static json_t *kernel_facts(const struct stored *report, const struct stored_kernel *k)
{
    json_t *facts = json_array();
    say_launches(facts, k);
    if (k->split_launches)
        say_split(facts, k);
    if (report->ranks.count &&
        (k->split_launches || k->one_rank_launches || k->bytes.brought_home || k->bytes.with_host))
        say_bytes(facts, k->bytes);
    if (k->most_moved.allocation && k->most_moved.argument >= 0)
        say(facts, "Most moved", "%s for %s, an array of %s", words_bytes(k->most_moved.bytes).text,
            most_moved_argument(k).text, words_bytes(k->most_moved.size).text);
    else if (k->most_moved.allocation)
        say(facts, "Most moved", "%s of allocation %lld, which has %s",
            words_bytes(k->most_moved.bytes).text, k->most_moved.allocation,
            words_bytes(k->most_moved.size).text);
    if (k->analyse + k->plan + k->compile > 0)
        say(facts, "Preparing", "%s analysing, %s planning, %s compiling",
            words_duration(k->analyse).text, words_duration(k->plan).text,
            words_duration(k->compile).text);
    if (has_own_reason(k)) {
        say(facts, k->one_rank_launches ? "Why whole" : "Why home", "%.*s",
            (int)advice_for(k->reason).cause_length, k->reason);
        say(facts, "Change", "%s", kernel_reason_advice(report, k));
    }
    char *advice = k->split_launches ? kernel_split_advice(k).text : NULL;
    if (advice)
        say(facts, "Change", "%s", advice);
    free(advice);
    return facts;
}

json_t *kernel_headings(void)
{
    return json_pack("[s s s s s s s]", "#", "Kernel", "Time", "Launches", "Split", "Moved",
                     "Why not split");
}

static json_t *kernel_summary(const struct stored *report, const struct stored_kernel *k,
                              size_t number)
{
    struct short_name name = k->label;
    double split = k->launches ? (double)k->split_launches / (double)k->launches : 0;
    /* A kernel that is not all split must not look so, nor one that is split at all look whole. */
    double percent = split > 0 && split < 1 ? fmin(fmax(100 * split, 1), 99) : 100 * split;
    json_t *cause = has_own_reason(k) ? json_stringn(k->reason, advice_for(k->reason).cause_length)
                                      : json_string("");
    json_t *cells = json_pack("[s s s s s s O]", words("%zu", number).text, name.text,
                              report->ranks.count ? words_duration(kernel_seconds(k)).text : "",
                              words("%lld", k->launches).text, words("%.0f%%", percent).text,
                              report->ranks.count ? words_bytes(kernel_bytes(k)).text : "", cause);
    json_t *keys = json_pack("[I s f I f I o]", (json_int_t)number, name.text, kernel_seconds(k),
                             k->launches, split, kernel_bytes(k), cause);
    return json_pack("{ss so so so}", "name", k->name, "cells", cells, "keys", keys, "facts",
                     kernel_facts(report, k));
}

/* Without times, kernels keep the order of their first launches. */
static int longest_first(const void *a, const void *b)
{
    const struct stored_kernel *const *x = a, *const *y = b;
    double ours = kernel_seconds(*x), theirs = kernel_seconds(*y);
    return ours != theirs ? (ours < theirs) - (ours > theirs) : (*x > *y) - (*x < *y);
}

json_t *kernel_summaries(const struct stored *report)
{
    json_t *all = json_array();
    VEC(const struct stored_kernel *) order = {0};
    VEC_EACH (kernel, report->kernels)
        VEC_PUSH(order, kernel);
    if (order.count)
        qsort(order.at, order.count, sizeof *order.at, longest_first);
    VEC_EACH (kernel, order)
        json_array_append_new(all, kernel_summary(report, *kernel, kernel - order.at + 1));
    VEC_FREE(order);
    return all;
}
