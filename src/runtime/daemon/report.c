#include "runtime/daemon/report.h"

#include <errno.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/map.h"
#include "common/text.h"
#include "runtime/daemon/coordinator.h"
#include "runtime/daemon/records.h"

enum { REPORT_FORMAT = 1 };

struct bytes {
    uint64_t between_ranks, with_host;
};

struct entry {
    uint32_t number;
    char *name, *reason, *variant;
    struct launch_count count;
    struct bytes moved;
    uint64_t brought_home;
};

static struct {
    const char *path;
    FILE *file;
    struct bytes moved;
    const char *paging;
    struct predictor_counts faults;
    VEC(struct entry *) entries;
    struct map by_symbol;
    uint32_t fetching_for;
    double seconds;
} report;

static int cannot_write(struct error *error)
{
    return fail(error, "cannot write the report %s: %s", report.path, strerror(errno));
}

int report_start(const char *path, struct error *error)
{
    report.path = path;
    /* An earlier report stays whole until there is a new one. */
    if (path && !(report.file = fopen(path, "ae")))
        return cannot_write(error);
    return 0;
}

uint32_t report_entry(const char *symbol)
{
    struct entry *entry = map_get(&report.by_symbol, symbol, strlen(symbol) + 1);
    if (!entry) {
        entry = xcalloc(1, sizeof *entry);
        *entry = (struct entry){report.entries.count + 1, demangle(symbol)};
        map_put(&report.by_symbol, symbol, strlen(symbol) + 1, entry);
        VEC_PUSH(report.entries, entry);
    }
    return entry->number;
}

static struct entry *entry_at(uint32_t number)
{
    return report.entries.at[number - 1];
}

void report_moved(uint32_t entry, uint64_t between_ranks, uint64_t with_host)
{
    report.moved.between_ranks += between_ranks;
    report.moved.with_host += with_host;
    if (entry != FOR_NO_KERNEL) {
        entry_at(entry)->moved.between_ranks += between_ranks;
        entry_at(entry)->moved.with_host += with_host;
    } else if (report.fetching_for != FOR_NO_KERNEL) {
        entry_at(report.fetching_for)->brought_home += between_ranks;
        entry_at(report.fetching_for)->moved.with_host += with_host;
    }
}

void report_fetching_for(uint32_t entry)
{
    report.fetching_for = entry;
}

void report_paging(const char *name)
{
    report.paging = name;
}

struct predictor_counts *report_faults(void)
{
    return &report.faults;
}

void report_kernel(uint32_t number, struct launch_count count, const char *reason)
{
    struct entry *entry = entry_at(number);
    entry->count.all += count.all;
    entry->count.split += count.split;
    entry->count.threads += count.threads;
    if (count.split < count.all) {
        free(entry->reason);
        entry->reason = xstrdup(reason ? reason : "it was not launched");
    }
}

void report_variant(uint32_t entry, char *variant)
{
    free(entry_at(entry)->variant);
    entry_at(entry)->variant = variant;
}

void report_program(const struct board *board, const uint32_t *entries, size_t count)
{
    if (report.file)
        records_add_program(&board->record, entries, count);
}

void report_gather(void)
{
    if (!report.file)
        return;
    report.seconds = clock_seconds() - trace_origin();
    uint32_t kernels = report.entries.count;
    executor_command(&(struct command){COMMAND_SEND_TRACE, .entry = kernels});
    for (unsigned rank = 0; rank < coordinator.ranks; rank++)
        records_add_rank(rank, coordinator.cards[rank].node, trace_take(rank, kernels), kernels);
}

/* Threads stand in for time where none was recorded. */
static bool matters_more(const struct entry *a, const struct entry *b)
{
    double x = records_home_seconds(a->number), y = records_home_seconds(b->number);
    return x > 0 || y > 0 ? x > y : a->count.threads > b->count.threads;
}

static void tell_if_nothing_split(void)
{
    const struct entry *main = NULL;
    VEC_EACH (each, report.entries) {
        if ((*each)->count.split)
            return;
        if ((*each)->reason && (!main || matters_more(*each, main)))
            main = *each;
    }
    if (!main || coordinator.ranks == 1 || coordinator.settings.split == SPLIT_NEVER)
        return;
    if (coordinator.never_splits)
        log_line("nothing was split: %s", coordinator.never_splits);
    else
        log_line("nothing was split; the main kernel, %.200s, ran on one GPU: %s", main->name,
                 main->reason);
}

static json_t *managed_json(void)
{
    if (!report.paging)
        return json_null();
    return json_pack("{ss sI sI sI}", "paging", report.paging, "faults",
                     (json_int_t)report.faults.faults, "bytes_prefetched",
                     (json_int_t)report.faults.prefetched_bytes, "bytes_prefetched_in_vain",
                     (json_int_t)report.faults.bytes_in_vain);
}

static json_t *bytes_json(struct bytes bytes)
{
    return json_pack("{sI sI}", "between_ranks", (json_int_t)bytes.between_ranks, "with_host",
                     (json_int_t)bytes.with_host);
}

static json_t *kernels_json(void)
{
    json_t *kernels = json_array();
    VEC_EACH (each, report.entries) {
        const struct entry *entry = *each;
        json_t *bytes = bytes_json(entry->moved);
        json_object_set_new(bytes, "brought_home", json_integer((json_int_t)entry->brought_home));
        json_t *kernel = json_pack("{so sI sI so so}", "name", text_to_json(entry->name),
                                   "launches", (json_int_t)entry->count.all, "split_launches",
                                   (json_int_t)entry->count.split, "reason",
                                   text_to_json(entry->reason), "bytes", bytes);
        json_object_set_new(kernel, "variant", text_to_json(entry->variant));
        records_describe_kernel(entry->number, kernel);
        json_array_append_new(kernels, kernel);
    }
    return kernels;
}

/* One object. Its long lists are not indented, which would give each number a line. */
static bool print(const json_t *head, const json_t *bulk)
{
    size_t flags = JSON_EMBED | JSON_REAL_PRECISION(7);
    char *text = json_dumps(head, flags | JSON_INDENT(2));
    bool written = text && fprintf(report.file, "{%.*s,\n  ", (int)strlen(text) - 1, text) > 0 &&
                   json_dumpf(bulk, report.file, flags | JSON_COMPACT) == 0 &&
                   fputs("\n}\n", report.file) != EOF;
    free(text);
    return written;
}

static int write_report(unsigned ranks, bool cpu_device, struct error *error)
{
    json_t *bulk = json_object();
    json_t *head =
        json_pack("{si si ss sf so so so}", "format", REPORT_FORMAT, "ranks", (int)ranks, "device",
                  cpu_device ? "cpu" : "cuda", "seconds", report.seconds, "bytes",
                  bytes_json(report.moved), "managed", managed_json(), "kernels", kernels_json());
    records_describe_job(head, bulk);
    /* A pipe or a terminal cannot be truncated, and need not be. */
    bool written = (ftruncate(fileno(report.file), 0) == 0 || errno == EINVAL) && print(head, bulk);
    int status = fclose(report.file) != 0 || !written ? cannot_write(error) : 0;
    json_decref(head);
    json_decref(bulk);
    return status;
}

int report_finish(unsigned ranks, bool cpu_device, struct error *error)
{
    tell_if_nothing_split();
    return report.file ? write_report(ranks, cpu_device, error) : 0;
}
