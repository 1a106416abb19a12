#include "runtime/report/report.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/map.h"
#include "common/text.h"
#include "runtime/report/records.h"

enum { REPORT_FORMAT = 1 };

/* So many launches of a kernel outside any step are taken to set the program up, or to end it. */
enum { SET_UP_LAUNCHES = 2 };

struct bytes {
    uint64_t between_ranks, with_host;
};

/* Of more arrays than this, the one that has moved least gives way to a new one. */
enum { ARRAYS_KEPT = 8 };

struct entry {
    uint32_t number;
    char *name, *reason, *variant;
    struct launch_counts count;
    struct bytes moved;
    uint64_t brought_home;
    struct moved_array arrays[ARRAYS_KEPT];
    double predicted_launches;
};

struct report {
    const char *path;
    FILE *file;
    struct bytes moved;
    struct purpose purpose;
    const char *paging;
    struct predictor_counts faults;
    VEC(struct entry *) entries;
    struct map by_symbol;
    struct records *records;
    json_t *step;
    uint64_t step_coverage;
    double seconds;
    struct usage usage;
    struct scaling scaling; /* it has no points unless the job predicts */
};

static int cannot_write(const char *path, struct error *error)
{
    return fail(error, "cannot write the report %s: %s", path, strerror(errno));
}

struct report *report_create(const char *path, struct error *error)
{
    /* An earlier report stays whole until there is a new one. */
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (path && !file) {
        cannot_write(path, error);
        return NULL;
    }
    return xmemdup(&(struct report){path, file, .records = records_create(), json_null()},
                   sizeof(struct report));
}

static void destroy_entry(void *item)
{
    struct entry *entry = item;
    free(entry->name);
    free(entry->reason);
    free(entry->variant);
    free(entry);
}

void report_destroy(struct report *report)
{
    if (!report)
        return;
    if (report->file)
        fclose(report->file);
    map_clear(&report->by_symbol, destroy_entry);
    VEC_FREE(report->entries);
    records_destroy(report->records);
    json_decref(report->step);
    free(report);
}

void report_predict(struct report *report, struct cluster cluster)
{
    report->scaling = scaling_for(cluster);
}

void report_scaling(struct report *report, const struct scaling *scaling)
{
    scaling_add(&report->scaling, scaling);
}

bool report_takes_times(const struct report *report)
{
    return report->file || report->scaling.count;
}

uint32_t report_entry(struct report *report, const char *symbol)
{
    struct entry *entry = map_get(&report->by_symbol, symbol, strlen(symbol) + 1);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        *entry = (struct entry){report->entries.count + 1, demangle(symbol)};
        map_put(&report->by_symbol, symbol, strlen(symbol) + 1, entry);
        VEC_PUSH(report->entries, entry);
    }
    return entry->number;
}

static struct entry *entry_at(const struct report *report, uint32_t number)
{
    return report->entries.at[number - 1];
}

void report_predicted(struct report *report, uint32_t entry, double launches)
{
    entry_at(report, entry)->predicted_launches += launches;
}

void report_purpose(struct report *report, struct purpose purpose)
{
    report->purpose = purpose;
}

void report_moved(struct report *report, uint64_t between_ranks, uint64_t with_host)
{
    report->moved.between_ranks += between_ranks;
    report->moved.with_host += with_host;
    if (report->purpose.entry == FOR_NO_KERNEL)
        return;
    struct entry *entry = entry_at(report, report->purpose.entry);
    *(report->purpose.is_at_home ? &entry->brought_home : &entry->moved.between_ranks) +=
        between_ranks;
    entry->moved.with_host += with_host;
}

void report_moved_array(struct report *report, uint32_t entry, struct moved_array moved)
{
    if (report->purpose.entry == FOR_NO_KERNEL)
        return;
    if (report->purpose.entry != entry)
        moved.argument = NO_FIELD;
    struct moved_array *arrays = entry_at(report, report->purpose.entry)->arrays, *least = arrays;
    for (struct moved_array *array = arrays; array < arrays + ARRAYS_KEPT; array++) {
        /* Buffers that are swapped count together, as the argument that they are. */
        if (array->bytes && array->argument.parameter == moved.argument.parameter &&
            array->argument.offset == moved.argument.offset &&
            (moved.argument.parameter >= 0 || array->allocation == moved.allocation)) {
            array->bytes += moved.bytes;
            return;
        }
        least = array->bytes < least->bytes ? array : least;
    }
    if (moved.bytes > least->bytes)
        *least = moved;
}

void report_staged(struct report *report, unsigned from, unsigned to, uint64_t bytes)
{
    records_add_bytes(report->records, from, to, bytes);
}

void report_paging(struct report *report, const char *name)
{
    report->paging = name;
}

struct predictor_counts *report_faults(struct report *report)
{
    return &report->faults;
}

void report_kernel(struct report *report, uint32_t number, struct launch_counts counts,
                   const char *reason)
{
    struct entry *entry = entry_at(report, number);
    report->usage.launches += counts.all;
    report->usage.split_launches += counts.split;
    entry->count.all += counts.all;
    entry->count.split += counts.split;
    entry->count.one_rank += counts.one_rank;
    entry->count.regroups_sums |= counts.regroups_sums;
    entry->count.threads += counts.threads;
    if (counts.split < counts.all) {
        free(entry->reason);
        entry->reason = xstrdup(reason ? reason : "it was not launched");
    }
}

void report_variant(struct report *report, uint32_t entry, char *variant)
{
    free(entry_at(report, entry)->variant);
    entry_at(report, entry)->variant = variant;
}

void report_program(struct report *report, const struct ranks *ranks, const struct record *record,
                    const uint32_t *entries, size_t count)
{
    if (report_takes_times(report))
        records_add_program(report->records, record, entries, count, trace_origin(ranks->trace));
}

void report_step(struct report *report, const struct step_summary *step)
{
    if (step->repeats * step->operations <= report->step_coverage)
        return;
    report->step_coverage = step->repeats * step->operations;
    json_decref(report->step);
    report->step = step_to_json(step);
}

void report_offloaded(struct report *report, double seconds, double saved)
{
    report->usage.offloaded += seconds;
    if (isnan(saved))
        return;
    report->usage.compared += seconds;
    report->usage.saved += saved;
}

struct usage report_usage(const struct report *report)
{
    return report->usage;
}

void report_gather(struct report *report, struct ranks *ranks)
{
    if (!report_takes_times(report))
        return;
    report->seconds = clock_seconds() - trace_origin(ranks->trace);
    uint32_t kernels = report->entries.count;
    ranks_command(ranks, &(struct command){COMMAND_SEND_TRACE, .entry = kernels});
    for (unsigned rank = 0; rank < ranks->count; rank++)
        records_add_rank(report->records, rank, ranks->infos[rank].node,
                         trace_take(ranks->trace, rank, kernels), kernels);
}

/* Threads stand in for time where none was recorded. */
static bool matters_more(struct records *records, const struct entry *a, const struct entry *b)
{
    double x = records_home_seconds(records, a->number),
           y = records_home_seconds(records, b->number);
    return x > 0 || y > 0 ? x > y : a->count.threads > b->count.threads;
}

void report_tell_if_nothing_split(struct report *report, const char *cause)
{
    const struct entry *main = NULL;
    VEC_EACH (each, report->entries) {
        if ((*each)->count.split)
            return;
        if ((*each)->reason && (!main || matters_more(report->records, *each, main)))
            main = *each;
    }
    if (main && cause)
        log_line("nothing was split: %s", cause);
    else if (main)
        log_line("nothing was split; the main kernel, %.200s, ran on one GPU: %s", main->name,
                 main->reason);
}

static json_t *managed_json(const struct report *report)
{
    if (!report->paging)
        return json_null();
    return json_pack("{ss sI sI sI}", "paging", report->paging, "faults",
                     (json_int_t)report->faults.faults, "bytes_prefetched",
                     (json_int_t)report->faults.prefetched_bytes, "bytes_prefetched_in_vain",
                     (json_int_t)report->faults.bytes_in_vain);
}

static json_t *offloaded_json(struct usage usage)
{
    return json_pack("{sf sf sf}", "seconds", usage.offloaded, "compared", usage.compared, "saved",
                     usage.saved);
}

static json_t *bytes_json(struct bytes bytes)
{
    return json_pack("{sI sI}", "between_ranks", (json_int_t)bytes.between_ranks, "with_host",
                     (json_int_t)bytes.with_host);
}

static json_t *place_to_json(int place)
{
    return place < 0 ? json_null() : json_integer(place);
}

static json_t *most_moved_json(const struct entry *entry)
{
    const struct moved_array *most = entry->arrays;
    for (int i = 0; i < ARRAYS_KEPT; i++)
        most = entry->arrays[i].bytes > most->bytes ? &entry->arrays[i] : most;
    if (!most->bytes)
        return json_null();
    return json_pack("{sI sI sI so so}", "allocation", (json_int_t)most->allocation, "size",
                     (json_int_t)most->size, "bytes", (json_int_t)most->bytes, "argument",
                     place_to_json(most->argument.parameter), "offset",
                     place_to_json(most->argument.offset));
}

static json_t *kernels_json(const struct report *report)
{
    json_t *kernels = json_array();
    VEC_EACH (each, report->entries) {
        const struct entry *entry = *each;
        json_t *bytes = bytes_json(entry->moved);
        json_object_set_new(bytes, "brought_home", json_integer((json_int_t)entry->brought_home));
        json_t *kernel = json_pack("{so sI sI so so}", "name", text_to_json(entry->name),
                                   "launches", (json_int_t)entry->count.all, "split_launches",
                                   (json_int_t)entry->count.split, "reason",
                                   text_to_json(entry->reason), "bytes", bytes);
        json_object_set_new(kernel, "one_rank_launches",
                            json_integer((json_int_t)entry->count.one_rank));
        json_object_set_new(kernel, "regroups_sums", json_boolean(entry->count.regroups_sums));
        json_object_set_new(kernel, "variant", text_to_json(entry->variant));
        json_object_set_new(kernel, "most_moved", most_moved_json(entry));
        records_describe_kernel(report->records, entry->number, kernel);
        json_array_append_new(kernels, kernel);
    }
    return kernels;
}

/* One object. Its long lists are not indented, which would give each number a line. */
static bool print(FILE *file, const json_t *head, const json_t *bulk)
{
    size_t flags = JSON_EMBED | JSON_REAL_PRECISION(7);
    char *text = json_dumps(head, flags | JSON_INDENT(2));
    bool written = text && fprintf(file, "{%.*s,\n  ", (int)strlen(text) - 1, text) > 0 &&
                   json_dumpf(bulk, file, flags | JSON_COMPACT) == 0 && fputs("\n}\n", file) != EOF;
    free(text);
    return written;
}

/* Gives the report's keys for the prediction, if there is one, and tells the user of it. */
static json_t *prediction_json(const struct report *report)
{
    json_t *keys = json_object();
    if (!report->scaling.count)
        return keys;
    struct job_times job = {report->seconds};
    VEC_EACH (each, report->entries) {
        const struct entry *entry = *each;
        double others = (double)entry->count.all - entry->predicted_launches;
        double seconds = others > 0 ? records_home_seconds(report->records, entry->number) *
                                          others / (double)entry->count.all
                                    : 0;
        job.other_kernels += seconds;
        job.recurring += others > SET_UP_LAUNCHES ? seconds : 0;
    }
    scaling_describe(&report->scaling, job, keys);
    scaling_tell(keys);
    return keys;
}

int report_write(struct report *report, const struct ranks *ranks, struct error *error)
{
    json_t *prediction = prediction_json(report);
    if (!report->file) {
        json_decref(prediction);
        return 0;
    }
    json_t *bulk = json_object();
    json_t *head =
        json_pack("{si si ss sf so so sO so}", "format", REPORT_FORMAT, "ranks", (int)ranks->count,
                  "device", ranks->infos->cpu_device ? "cpu" : "cuda", "seconds", report->seconds,
                  "bytes", bytes_json(report->moved), "managed", managed_json(report), "step",
                  report->step, "kernels", kernels_json(report));
    json_object_set_new(head, "offloaded", offloaded_json(report->usage));
    json_object_update_new(head, prediction);
    records_describe_job(report->records, head, bulk);
    /* A pipe or a terminal cannot be truncated, and need not be. */
    bool written = (ftruncate(fileno(report->file), 0) == 0 || errno == EINVAL) &&
                   print(report->file, head, bulk);
    int status = fclose(report->file) != 0 || !written ? cannot_write(report->path, error) : 0;
    report->file = NULL;
    json_decref(head);
    json_decref(bulk);
    return status;
}
