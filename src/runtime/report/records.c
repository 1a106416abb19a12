#include "runtime/report/records.h"

#include <math.h>

#include "common/text.h"

/* With more pairs than this, neighbouring ranks are taken together. */
enum { PAIRS_MAX = 1 << 16 };

struct times {
    struct tally home;
    struct tally split;          /* the ranks' seconds added up, and the fewest timed launches */
    double least, most, slowest; /* a rank's seconds of computing, and of the whole launch */
    unsigned busiest;
    double compile; /* of the rank that took longest */
};

struct records {
    VEC(struct times) kernels; /* by entry */
    struct timeline home;
    unsigned ranks;
    uint64_t *received[RANKS_MAX]; /* by receiver and sender */
    json_t *by_rank, *timelines;
};

struct records *records_create(void)
{
    struct records *records = xcalloc(1, sizeof *records);
    records->by_rank = json_array();
    records->timelines = json_array();
    return records;
}

void records_destroy(struct records *records)
{
    for (unsigned rank = 0; rank < RANKS_MAX; rank++)
        free(records->received[rank]);
    VEC_FREE(records->kernels);
    json_decref(records->by_rank);
    json_decref(records->timelines);
    free(records);
}

void records_add_bytes(struct records *records, unsigned from, unsigned to, uint64_t bytes)
{
    if (!records->received[to])
        records->received[to] = xcalloc(RANKS_MAX, sizeof **records->received);
    records->received[to][from] += bytes;
}

static struct times *times_of(struct records *records, uint32_t entry)
{
    while (records->kernels.count <= entry)
        VEC_PUSH(records->kernels, (struct times){0});
    return &records->kernels.at[entry];
}

/* The program could have written anything in its record. */
static bool is_time(double seconds)
{
    return seconds >= 0 && seconds < 1e9;
}

void records_add_program(struct records *records, const struct record *record,
                         const uint32_t *entries, size_t count, double origin)
{
    for (size_t i = 0; i <= count && i < RECORD_KERNELS; i++) {
        struct tally tally = record->tallies[i];
        struct tally *sum = &times_of(records, i ? entries[i - 1] : FOR_NO_KERNEL)->home;
        if (!is_time(tally.seconds[ACTIVITY_HOME]) || tally.timed > tally.launches)
            continue;
        sum->launches += tally.launches;
        sum->timed += tally.timed;
        sum->seconds[ACTIVITY_HOME] += tally.seconds[ACTIVITY_HOME];
    }
    if (is_time(record->timeline.grain))
        records->home.grain = fmax(records->home.grain, record->timeline.grain);
    for (uint32_t i = 0; i < record->timeline.count && i < SPANS_MAX; i++) {
        struct span span = record->timeline.spans[i];
        span.start = fmax(span.start - origin, 0);
        span.end -= origin;
        span.activity = ACTIVITY_HOME;
        span.kernel =
            span.kernel && span.kernel <= count ? entries[span.kernel - 1] : FOR_NO_KERNEL;
        if (is_time(span.start) && is_time(span.end - span.start) && is_time(span.busy))
            timeline_add(&records->home, span);
    }
}

static void add_tally(struct times *times, unsigned rank, const struct tally *tally)
{
    const double *seconds = tally->seconds;
    double compute = seconds[ACTIVITY_COMPUTE];
    for (int activity = 0; activity < ACTIVITIES; activity++)
        times->split.seconds[activity] += seconds[activity];
    /* A rank does not count its whole launches apart from its split ones. */
    times->home.seconds[ACTIVITY_HOME] += seconds[ACTIVITY_HOME];
    times->home.timed += seconds[ACTIVITY_HOME] > 0 ? (compute > 0 ? 1 : tally->timed) : 0;
    bool is_whole = seconds[ACTIVITY_HOME] > 0 && !(compute > 0);
    if (tally->timed && !is_whole && (!times->split.timed || tally->timed < times->split.timed))
        times->split.timed = tally->timed;
    times->least = rank ? fmin(times->least, compute) : compute;
    times->busiest = compute > times->most ? rank : times->busiest;
    times->most = fmax(times->most, compute);
    times->slowest =
        fmax(times->slowest, compute + seconds[ACTIVITY_TRANSFER] + seconds[ACTIVITY_MERGE]);
    times->compile = fmax(times->compile, seconds[ACTIVITY_COMPILE]);
}

static json_int_t nanoseconds(double seconds)
{
    return llround(seconds * 1e9);
}

static void add_spans(json_t *spans, const struct timeline *timeline)
{
    for (const struct span *s = timeline->spans; s < timeline->spans + timeline->count; s++)
        json_array_append_new(
            spans, json_pack("[i I I I I I I]", (int)s->activity, (json_int_t)s->kernel - 1,
                             nanoseconds(s->start), nanoseconds(s->end) - nanoseconds(s->start),
                             nanoseconds(s->busy), (json_int_t)s->count, (json_int_t)s->timed));
}

static json_t *timeline_of(struct records *records, unsigned rank, const struct timeline *timeline)
{
    json_t *spans = json_array();
    add_spans(spans, timeline);
    if (rank == HOME)
        add_spans(spans, &records->home);
    double grain = fmax(timeline->grain, rank == HOME ? records->home.grain : 0);
    return json_pack("{sf so}", "grain", grain, "spans", spans);
}

void records_add_rank(struct records *records, unsigned rank, const char *node,
                      const struct rank_record *rank_record, uint32_t kernels)
{
    double sums[ACTIVITIES] = {0}, whole = 0;
    for (uint32_t entry = 0; entry <= kernels && entry < RECORD_KERNELS; entry++) {
        sums[ACTIVITY_HOME] += rank == HOME ? records_home_seconds(records, entry) : 0;
        whole += rank_record->record.tallies[entry].seconds[ACTIVITY_HOME];
        add_tally(times_of(records, entry), rank, &rank_record->record.tallies[entry]);
        for (int activity = 0; activity < ACTIVITIES; activity++)
            sums[activity] += rank_record->record.tallies[entry].seconds[activity];
    }
    json_t *seconds = json_object();
    for (int activity = 0; activity < ACTIVITIES; activity++)
        json_object_set_new(seconds, activity_names[activity], json_real(sums[activity]));
    json_array_append_new(records->by_rank,
                          json_pack("{so so sf sI}", "node", text_to_json(node), "seconds", seconds,
                                    "whole_seconds", whole, "bytes_over_nccl",
                                    (json_int_t)rank_record->over_nccl));
    json_array_append_new(records->timelines,
                          timeline_of(records, rank, &rank_record->record.timeline));
    for (unsigned from = 0; from < RANKS_MAX; from++)
        records_add_bytes(records, from, rank, rank_record->received[from]);
    records->ranks = rank + 1;
}

double records_home_seconds(struct records *records, uint32_t entry)
{
    return times_of(records, entry)->home.seconds[ACTIVITY_HOME];
}

static json_t *split_times(struct records *records, const struct times *times)
{
    const double *sums = times->split.seconds;
    return json_pack("{sf sI s{sf sf sf si} sf sf}", "seconds", times->slowest, "timed",
                     (json_int_t)times->split.timed, "compute", "least", times->least, "mean",
                     sums[ACTIVITY_COMPUTE] / records->ranks, "most", times->most, "busiest_rank",
                     (int)times->busiest, "transfer", sums[ACTIVITY_TRANSFER] / records->ranks,
                     "merge", sums[ACTIVITY_MERGE] / records->ranks);
}

void records_describe_kernel(struct records *records, uint32_t entry, json_t *kernel)
{
    const struct times *times = times_of(records, entry);
    json_object_set_new(kernel, "home",
                        times->home.timed
                            ? json_pack("{sf sI}", "seconds", records_home_seconds(records, entry),
                                        "timed", (json_int_t)times->home.timed)
                            : json_null());
    json_object_set_new(kernel, "split",
                        times->split.timed ? split_times(records, times) : json_null());
    json_object_set_new(kernel, "overhead",
                        json_pack("{sf sf sf}", "analyse", times->split.seconds[ACTIVITY_ANALYSE],
                                  "plan", times->split.seconds[ACTIVITY_PLAN], "compile",
                                  times->compile));
}

static uint64_t between_groups(struct records *records, unsigned from, unsigned to, unsigned group)
{
    uint64_t bytes = 0;
    for (unsigned receiver = to; receiver < to + group && receiver < records->ranks; receiver++)
        for (unsigned sender = from; sender < from + group && sender < records->ranks; sender++)
            bytes += records->received[receiver][sender];
    return bytes;
}

/* NULL if there are too many pairs. */
static json_t *traffic_between(struct records *records, unsigned group)
{
    json_t *pairs = json_array();
    for (unsigned from = 0; from < records->ranks; from += group) {
        for (unsigned to = 0; to < records->ranks; to += group) {
            uint64_t bytes = between_groups(records, from, to, group);
            if (bytes)
                json_array_append_new(pairs,
                                      json_pack("[i i I]", (int)from, (int)to, (json_int_t)bytes));
        }
        if (json_array_size(pairs) > PAIRS_MAX) {
            json_decref(pairs);
            return NULL;
        }
    }
    return json_pack("{si so}", "group", (int)group, "pairs", pairs);
}

static void add_bytes(struct records *records, unsigned rank, json_t *object)
{
    uint64_t sent = 0, received = 0;
    for (unsigned other = 0; other < records->ranks; other++) {
        sent += records->received[other][rank];
        received += records->received[rank][other];
    }
    json_object_set_new(object, "bytes_sent", json_integer((json_int_t)sent));
    json_object_set_new(object, "bytes_received", json_integer((json_int_t)received));
}

void records_describe_job(struct records *records, json_t *report, json_t *bulk)
{
    for (unsigned rank = 0; rank < records->ranks; rank++)
        add_bytes(records, rank, json_array_get(records->by_rank, rank));
    json_object_set(report, "by_rank", records->by_rank);

    json_t *traffic = NULL, *names = json_array();
    for (unsigned group = 1; !traffic; group *= 2)
        traffic = traffic_between(records, group);
    for (int activity = 0; activity < ACTIVITIES; activity++)
        json_array_append_new(names, json_string(activity_names[activity]));
    json_object_set_new(bulk, "traffic", traffic);
    json_object_set_new(bulk, "activities", names);
    json_object_set(bulk, "timelines", records->timelines);
}
