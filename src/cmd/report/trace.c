/* Chrome's JSON trace format, which Perfetto reads. A rank is a process, an activity a thread. */
#include "cmd/report/views.h"

/* Slices of one thread must not overlap, as launches in several streams do. Each takes a lane. */
enum { LANES = 128 };

struct writer {
    FILE *out;
    bool any;
    int process;
    int lanes[ACTIVITIES];
    double free_from[ACTIVITIES][LANES];
};

static void emit(struct writer *writer, json_t *event)
{
    fputs(writer->any ? ",\n" : "\n", writer->out);
    writer->any = true;
    json_dumpf(event, writer->out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(event);
}

static void describe(struct writer *writer, int thread, const char *what, json_t *args)
{
    emit(writer, json_pack("{ss ss si si so}", "ph", "M", "name", what, "pid", writer->process,
                           "tid", thread, "args", args));
}

/* Numbers of threads and processes come from one space, in which 0 is special. */
static int thread_for(struct writer *writer, const struct span *span)
{
    double *free_from = writer->free_from[span->activity];
    int *lanes = &writer->lanes[span->activity], lane = 0;
    while (lane < *lanes && lane < LANES - 1 && free_from[lane] > span->start)
        lane++;
    int thread = (writer->process * ACTIVITIES + (int)span->activity) * LANES + lane + 10000;
    if (lane == *lanes) {
        ++*lanes;
        describe(writer, thread, "thread_name",
                 json_pack("{ss}", "name", activity_names[span->activity]));
    }
    free_from[lane] = span->end;
    return thread;
}

static void emit_span(struct writer *writer, const struct stored *report, const struct span *span)
{
    const char *activity = activity_names[span->activity];
    const char *name = span->kernel ? report->kernels.at[span->kernel - 1].name : activity;
    int thread = thread_for(writer, span);
    emit(writer,
         json_pack("{ss ss ss si si sf sf s{sf sI sI}}", "ph", "X", "name", name, "cat", activity,
                   "pid", writer->process, "tid", thread, "ts", span->start / 1e3, "dur",
                   (span->end - span->start) / 1e3, "args", "busy_us", span->busy / 1e3, "count",
                   (json_int_t)span->count, "estimated",
                   (json_int_t)(span->count > span->timed ? span->count - span->timed : 0)));
}

void view_trace(const struct stored *report, FILE *out)
{
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[", out);
    for (int number = 0; number < (int)report->ranks.count; number++) {
        const struct stored_rank *rank = &report->ranks.at[number];
        struct writer writer = {out, number > 0, number + 1};
        describe(&writer, writer.process, "process_name",
                 json_pack("{so}", "name", json_sprintf("rank %d on %s", number, rank->node)));
        describe(&writer, writer.process, "process_sort_index",
                 json_pack("{si}", "sort_index", number));
        VEC_EACH (span, rank->spans)
            emit_span(&writer, report, span);
    }
    fputs("\n]}\n", out);
}
