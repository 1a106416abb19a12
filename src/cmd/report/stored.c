#include "cmd/report/stored.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

#include "common/advice.h"
#include "common/paths.h"
#include "runtime/plan/rankset.h"

enum { FORMAT = 1, MIB_MAX = 64 };

/* In seconds, bytes or nanoseconds, a job's figures are far below this. */
static const double NUMBER_MAX = 4e18;

static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";

static json_t *parse(const char *text, size_t size, struct error *error)
{
    json_error_t problem;
    size_t mark = strncmp(text, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    json_t *json = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &problem);
    if (json)
        return json;
    if (!text[mark + strspn(text + mark, " \t\r\n")] && strlen(text) == size)
        fail(error, "the file is empty; a job writes its report when it ends");
    else if (json_error_code(&problem) == json_error_premature_end_of_input && strlen(text) == size)
        fail(error, "the report is cut short, in line %d", problem.line);
    else
        fail(error, "it is not a report, which is JSON in UTF-8: line %d: %s", problem.line,
             problem.text);
    return NULL;
}

/* As json_unpack. An item that is absent or null leaves everything as it is. */
static int unpack(json_t *json, const char *name, struct error *error, const char *format, ...)
{
    if (!json || json_is_null(json))
        return 0;
    json_error_t problem;
    va_list args;
    va_start(args, format);
    int status = json_vunpack_ex(json, &problem, 0, format, args);
    va_end(args);
    return status < 0 ? fail(error, "%s: %s", name, problem.text) : 0;
}

static int check_range(const char *name, struct error *error, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] < 0 || numbers[i] > NUMBER_MAX)
            return fail(error, "%s: %g is out of range", name, numbers[i]);
    return 0;
}

#define CHECK_RANGE(name, error, ...) \
    check_range(name, error, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

static int read_bytes(json_t *json, struct stored_bytes *bytes, struct error *error)
{
    if (unpack(json, "bytes", error, "{sI s?I s?I}", "between_ranks", &bytes->between_ranks,
               "with_host", &bytes->with_host, "brought_home", &bytes->brought_home) < 0)
        return -1;
    return CHECK_RANGE("bytes", error, bytes->between_ranks, bytes->with_host, bytes->brought_home);
}

static int read_most_moved(json_t *json, struct stored_kernel *k, struct error *error)
{
    json_t *argument = NULL, *offset = NULL;
    k->most_moved.argument = k->most_moved.offset = -1;
    if (unpack(json, "most_moved", error, "{sI sI sI so s?o}", "allocation",
               &k->most_moved.allocation, "size", &k->most_moved.size, "bytes",
               &k->most_moved.bytes, "argument", &argument, "offset", &offset) < 0 ||
        unpack(offset, "most_moved", error, "I", &k->most_moved.offset) < 0 ||
        unpack(argument, "most_moved", error, "I", &k->most_moved.argument) < 0)
        return -1;
    return CHECK_RANGE("most_moved", error, k->most_moved.allocation, k->most_moved.size,
                       k->most_moved.bytes);
}

static int read_kernel(json_t *json, struct stored *report, struct error *error)
{
    VEC_PUSH(report->kernels, (struct stored_kernel){0});
    struct stored_kernel *k = &VEC_LAST(report->kernels);
    if (unpack(json, "name and launches", error, "{ss sI sI s?I}", "name", &k->name, "launches",
               &k->launches, "split_launches", &k->split_launches, "one_rank_launches",
               &k->one_rank_launches) < 0 ||
        unpack(json_object_get(json, "reason"), "reason", error, "s", &k->reason) < 0 ||
        unpack(json_object_get(json, "regroups_sums"), "regroups_sums", error, "b",
               &k->regroups_sums) < 0 ||
        unpack(json_object_get(json, "variant"), "variant", error, "s", &k->variant) < 0 ||
        read_bytes(json_object_get(json, "bytes"), &k->bytes, error) < 0 ||
        read_most_moved(json_object_get(json, "most_moved"), k, error) < 0 ||
        unpack(json_object_get(json, "home"), "home", error, "{sF sI}", "seconds", &k->home.seconds,
               "timed", &k->home.timed) < 0 ||
        unpack(json_object_get(json, "split"), "split", error, "{sF sI s{sF sF sF sI} sF sF}",
               "seconds", &k->split.seconds, "timed", &k->split.timed, "compute", "least",
               &k->least, "mean", &k->mean, "most", &k->most, "busiest_rank", &k->busiest_rank,
               "transfer", &k->transfer, "merge", &k->merge) < 0 ||
        unpack(json_object_get(json, "overhead"), "overhead", error, "{sF sF sF}", "analyse",
               &k->analyse, "plan", &k->plan, "compile", &k->compile) < 0 ||
        CHECK_RANGE("a count or time", error, k->launches, k->split_launches, k->one_rank_launches,
                    k->home.seconds, k->home.timed, k->split.seconds, k->split.timed, k->least,
                    k->mean, k->most, k->busiest_rank, k->transfer, k->merge, k->analyse, k->plan,
                    k->compile) < 0)
        return -1;
    report->gave_up |= reason_is_step(k->reason);
    if (k->one_rank_launches > k->launches)
        return fail(error, "more launches ran on one rank than were made");
    return k->split_launches > k->launches ? fail(error, "more launches are split than were made")
                                           : 0;
}

static void label_kernels(struct stored *report)
{
    VEC(const char *) names = {0};
    VEC_EACH (kernel, report->kernels)
        VEC_PUSH(names, kernel->name);
    struct short_name *labels = short_names(names.at, names.count);
    for (size_t i = 0; i < names.count; i++)
        report->kernels.at[i].label = labels[i];
    free(labels);
    VEC_FREE(names);
}

static int read_rank(json_t *json, struct stored *report, struct error *error)
{
    VEC_PUSH(report->ranks, (struct stored_rank){0});
    struct stored_rank *rank = &VEC_LAST(report->ranks);
    json_t *seconds = NULL;
    if (unpack(json, "totals", error, "{ss so sI sI}", "node", &rank->node, "seconds", &seconds,
               "bytes_sent", &rank->sent, "bytes_received", &rank->received) < 0)
        return -1;
    for (int i = 0; i < ACTIVITIES; i++)
        if (unpack(seconds, "seconds", error, "{s?F}", activity_names[i], &rank->seconds[i]) < 0)
            return -1;
    if (check_range("seconds", error, rank->seconds, ACTIVITIES) < 0)
        return -1;
    rank->whole = rank == report->ranks.at ? 0 : rank->seconds[ACTIVITY_HOME];
    if (unpack(json, "whole_seconds", error, "{s?F}", "whole_seconds", &rank->whole) < 0 ||
        CHECK_RANGE("whole_seconds", error, rank->whole,
                    rank->seconds[ACTIVITY_HOME] - rank->whole) < 0)
        return -1;
    return CHECK_RANGE("bytes", error, rank->sent, rank->received);
}

static int read_pair(json_t *json, struct stored *report, struct error *error)
{
    struct stored_pair pair = {0};
    if (unpack(json, "ranks and bytes", error, "[I I I]", &pair.from, &pair.to, &pair.bytes) < 0 ||
        CHECK_RANGE("ranks and bytes", error, pair.from, pair.to, pair.bytes) < 0)
        return -1;
    if (pair.from >= report->rank_count || pair.to >= report->rank_count)
        return fail(error, "the job has no such rank");
    VEC_PUSH(report->traffic, pair);
    return 0;
}

/* A later release may have more activities. Those are ACTIVITY_NONE here. */
static int activity_named(const char *name)
{
    int activity = 0;
    while (activity < ACTIVITIES && strcmp(name, activity_names[activity]) != 0)
        activity++;
    return activity;
}

static int read_span(json_t *json, const struct stored *report, struct stored_rank *rank,
                     struct error *error)
{
    json_int_t activity = -1, kernel = 0, start = 0, length = 0, busy = 0, count = 0, timed = 0;
    if (unpack(json, "a span", error, "[I I I I I I I]", &activity, &kernel, &start, &length, &busy,
               &count, &timed) < 0 ||
        CHECK_RANGE("a span", error, activity, start, length, busy, count, timed) < 0)
        return -1;
    const char *name =
        json_string_value(json_array_get(json_object_get(report->json, "activities"), activity));
    if (!name || kernel < -1 || kernel >= (json_int_t)report->kernels.count)
        return fail(error, "a span has an activity or a kernel that is not listed");
    struct span span = {activity_named(name), kernel + 1, (double)start, (double)(start + length),
                        (double)busy,         count,      timed};
    if (span.activity != ACTIVITY_NONE)
        VEC_PUSH(rank->spans, span);
    return 0;
}

static int read_timeline(json_t *json, const struct stored *report, struct stored_rank *rank,
                         struct error *error)
{
    json_t *spans = NULL, *span;
    size_t index;
    if (unpack(json, "grain and spans", error, "{sF so}", "grain", &rank->grain, "spans", &spans) <
            0 ||
        CHECK_RANGE("grain", error, rank->grain) < 0)
        return -1;
    if (!json_is_array(spans))
        return fail(error, "it has no list of spans");
    json_array_foreach (spans, index, span)
        if (read_span(span, report, rank, error) < 0)
            return -1;
    return 0;
}

static int read_list(json_t *object, const char *key, struct stored *report, struct error *error,
                     int (*read_item)(json_t *, struct stored *, struct error *))
{
    json_t *list = json_object_get(object, key), *item;
    size_t index;
    if (!json_is_array(list))
        return fail(error, "it has no list \"%s\"", key);
    json_array_foreach (list, index, item) {
        if (json_is_null(item))
            return fail(error, "%s[%zu] is null", key, index);
        if (read_item(item, report, error) < 0)
            return fail(error, "%s[%zu]: %s", key, index, error->text);
    }
    return 0;
}

static int read_allocation(json_t *json, struct stored *report, struct error *error)
{
    struct stored_allocation each = {0};
    if (unpack(json, "size and bytes", error, "{sI sI sF}", "allocation", &each.number, "size",
               &each.size, "bytes", &each.bytes) < 0 ||
        CHECK_RANGE("size and bytes", error, each.number, each.size, each.bytes) < 0)
        return -1;
    VEC_PUSH(report->step.by_allocation, each);
    return 0;
}

/* A later release may know more kinds. Such a limit counts as not found. */
static int read_limit(json_t *json, const struct stored *report, struct stored_limit *limit,
                      struct error *error)
{
    const char *kind = "";
    json_t *kernel = NULL;
    *limit = (struct stored_limit){.kernel = -1};
    if (unpack(json, "limit", error, "{ss so}", "kind", &kind, "kernel", &kernel) < 0 ||
        unpack(kernel, "limit", error, "I", &limit->kernel) < 0)
        return -1;
    if (limit->kernel < -1 || limit->kernel >= (json_int_t)report->kernels.count)
        return fail(error, "a limit has a kernel that is not listed");
    while (limit->kind < LIMITS && strcmp(kind, limit_names[limit->kind]) != 0)
        limit->kind++;
    limit->is_found = limit->kind < LIMITS;
    return 0;
}

static int read_point(json_t *json, struct stored *report, struct error *error)
{
    struct stored_point p = {0};
    if (unpack(json, "ranks and speed-ups", error, "{sI sF sF sF sI}", "ranks", &p.ranks, "speedup",
               &p.speedup, "job_speedup", &p.job_speedup, "steady_speedup", &p.steady_speedup,
               "memory", &p.memory) < 0 ||
        CHECK_RANGE("ranks and speed-ups", error, p.ranks - 1.0, p.speedup, p.job_speedup,
                    p.steady_speedup, p.memory) < 0 ||
        read_limit(json_object_get(json, "limit"), report, &p.limit, error) < 0)
        return -1;
    VEC_PUSH(report->prediction, p);
    return 0;
}

static int read_prediction(json_t *json, struct stored *report, struct error *error)
{
    struct stored_booking *b = &report->booking;
    if (!json_object_get(json, "prediction"))
        return 0;
    if (unpack(json, "booking", error, "{s{sI sI sI sF sF sF sF}}", "booking", "ranks", &b->ranks,
               "steady_ranks", &b->steady_ranks, "gpus_per_node", &b->gpus_per_node, "gpu_seconds",
               &b->gpu_seconds, "job_seconds", &b->job_seconds, "link", &b->link, "network",
               &b->network) < 0 ||
        CHECK_RANGE("booking", error, b->ranks, b->steady_ranks, b->gpus_per_node, b->gpu_seconds,
                    b->job_seconds, b->link, b->network) < 0)
        return -1;
    return read_list(json, "prediction", report, error, read_point);
}

static int read_step(json_t *json, struct stored *report, struct error *error)
{
    struct stored_step *s = &report->step;
    json_t *home = NULL, *predicted = NULL, *split = NULL;
    s->is_found = json && !json_is_null(json);
    if (!s->is_found)
        return 0;
    if (unpack(json, "step", error, "{sI s{sI sI sI sI sI} s{so so so} sF sF sF}", "repeats",
               &s->repeats, "operations", "launches", &s->launches, "copies", &s->copies,
               "allocations", &s->allocations, "waits", &s->waits, "other_calls", &s->other_calls,
               "seconds", "home", &home, "predicted", &predicted, "split", &split, "bytes",
               &s->bytes, "plans", &s->plans, "round_trips", &s->round_trips) < 0 ||
        unpack(home, "step: home", error, "F", &s->home) < 0 ||
        unpack(predicted, "step: predicted", error, "F", &s->predicted) < 0 ||
        unpack(split, "step: split", error, "F", &s->split) < 0 ||
        CHECK_RANGE("step", error, s->repeats, s->launches, s->copies, s->allocations, s->waits,
                    s->other_calls, s->home, s->predicted, s->split, s->bytes, s->plans,
                    s->round_trips) < 0)
        return -1;
    if (read_list(json, "by_allocation", report, error, read_allocation) < 0 ||
        read_limit(json_object_get(json, "limit"), report, &s->limit, error) < 0)
        return fail(error, "step: %s", error->text);
    return 0;
}

static int read_times(json_t *json, struct stored *report, struct error *error)
{
    json_t *traffic = NULL, *timelines = NULL;
    if (unpack(json, "seconds, traffic and timelines", error, "{sF so so}", "seconds",
               &report->seconds, "traffic", &traffic, "timelines", &timelines) < 0 ||
        unpack(traffic, "traffic", error, "{sI}", "group", &report->group) < 0 ||
        unpack(json_object_get(json, "offloaded"), "offloaded", error, "{sF sF sF}", "seconds",
               &report->offloaded.seconds, "compared", &report->offloaded.compared, "saved",
               &report->offloaded.saved) < 0 ||
        CHECK_RANGE("seconds", error, report->seconds, report->offloaded.seconds,
                    report->offloaded.compared, fabs(report->offloaded.saved)) < 0 ||
        read_list(json, "by_rank", report, error, read_rank) < 0 ||
        read_list(traffic, "pairs", report, error, read_pair) < 0)
        return -1;
    if (report->group < 1 || report->group > RANKS_MAX)
        return fail(error, "traffic: its group is out of range");
    if (report->ranks.count != (size_t)report->rank_count ||
        json_array_size(timelines) != report->ranks.count)
        return fail(error, "by_rank and timelines must have an item for each rank");
    for (size_t i = 0; i < report->ranks.count; i++)
        if (read_timeline(json_array_get(timelines, i), report, &report->ranks.at[i], error) < 0)
            return fail(error, "timelines[%zu]: %s", i, error->text);
    return 0;
}

static int read_job(json_t *json, struct stored *report, struct error *error)
{
    json_t *bytes = NULL;
    if (unpack(json, "the job", error, "{sI ss so}", "ranks", &report->rank_count, "device",
               &report->device, "bytes", &bytes) < 0 ||
        read_bytes(bytes, &report->bytes, error) < 0 ||
        unpack(json_object_get(json, "managed"), "managed", error, "{ss sI sI sI}", "paging",
               &report->managed.paging, "faults", &report->managed.faults, "bytes_prefetched",
               &report->managed.prefetched, "bytes_prefetched_in_vain",
               &report->managed.in_vain) < 0 ||
        CHECK_RANGE("managed", error, report->managed.faults, report->managed.prefetched,
                    report->managed.in_vain) < 0)
        return -1;
    if (report->rank_count < 1 || report->rank_count > RANKS_MAX)
        return fail(error, "a job has 1 to %d ranks, not %lld", RANKS_MAX, report->rank_count);
    if (strcmp(report->device, "cuda") != 0 && strcmp(report->device, "cpu") != 0)
        return fail(error, "its device is \"%.40s\", and neither cuda nor cpu", report->device);
    if (read_list(json, "kernels", report, error, read_kernel) < 0 ||
        read_step(json_object_get(json, "step"), report, error) < 0 ||
        read_prediction(json, report, error) < 0)
        return -1;
    label_kernels(report);
    return json_object_get(json, "by_rank") ? read_times(json, report, error) : 0;
}

int stored_read(int fd, struct stored *report, struct error *error)
{
    size_t size;
    char *text = read_all(fd, (size_t)MIB_MAX << 20, &size);
    if (!text)
        return errno == EFBIG ? fail(error, "it is over %d MiB, too large for a report", MIB_MAX)
                              : fail(error, "%s", strerror(errno));
    report->json = parse(text, size, error);
    free(text);
    if (!report->json)
        return -1;
    json_t *number = json_object_get(report->json, "format");
    json_int_t format = json_integer_value(number);
    if (number && !json_is_integer(number))
        return fail(error, "the report is damaged: its \"format\" is not an integer");
    if (format > FORMAT)
        return fail(error, "it has format %lld, and this RHAC reads format %d: use a newer RHAC",
                    format, FORMAT);
    if (format != FORMAT || !json_object_get(report->json, "ranks"))
        return fail(error, "it is not a job's report, which has \"format\": %d and \"ranks\"",
                    FORMAT);
    if (read_job(report->json, report, error) < 0)
        return fail(error, "the report is damaged: %s", error->text);
    return 0;
}

void stored_release(struct stored *report)
{
    VEC_EACH (rank, report->ranks)
        VEC_FREE(rank->spans);
    VEC_FREE(report->ranks);
    VEC_FREE(report->kernels);
    VEC_FREE(report->step.by_allocation);
    VEC_FREE(report->prediction);
    VEC_FREE(report->traffic);
    json_decref(report->json);
}
