#include "runtime/daemon/report.h"

#include <errno.h>
#include <jansson.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"

enum { REPORT_FORMAT = 1 };

/* From the C++ runtime. NOLINTNEXTLINE(bugprone-reserved-identifier) */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

static struct {
    const char *path;
    FILE *file;
    uint64_t between_ranks, with_host;
    const char *paging;
    struct predictor_counts faults;
    json_t *kernels, *by_symbol;
} report;

static int cannot_write(struct error *error)
{
    return fail(error, "cannot write the report %s: %s", report.path, strerror(errno));
}

int report_start(const char *path, struct error *error)
{
    report.path = path;
    report.kernels = json_array();
    report.by_symbol = json_object();
    /* An earlier report stays whole until there is a new one. */
    if (path && !(report.file = fopen(path, "ae")))
        return cannot_write(error);
    return 0;
}

void report_moved(uint64_t between_ranks, uint64_t with_host)
{
    report.between_ranks += between_ranks;
    report.with_host += with_host;
}

void report_paging(const char *name)
{
    report.paging = name;
}

struct predictor_counts *report_faults(void)
{
    return &report.faults;
}

char *report_name(const char *symbol)
{
    char *name = strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
    return name ? name : xstrdup(symbol);
}

/* JSON is UTF-8, which a file name in a reason need not be. */
static json_t *text_of(const char *text)
{
    json_t *json = json_string(text);
    if (json)
        return json;
    char *plain = xstrdup(text);
    for (char *at = plain; *at; at++)
        *at = *at & 0x80 ? '?' : *at;
    json = json_string(plain);
    free(plain);
    return json;
}

static json_t *add_entry(const char *symbol)
{
    char *name = report_name(symbol);
    json_t *entry = json_pack("{so si si sn}", "name", text_of(name), "launches", 0,
                              "split_launches", 0, "reason");
    free(name);
    json_object_set_nocheck(report.by_symbol, symbol, entry);
    json_array_append_new(report.kernels, entry);
    return entry;
}

static void add_to(json_t *entry, const char *key, uint64_t amount)
{
    json_t *number = json_object_get(entry, key);
    json_integer_set(number, json_integer_value(number) + (json_int_t)amount);
}

void report_kernel(const char *symbol, uint64_t launches, uint64_t split, const char *reason)
{
    json_t *entry = json_object_get(report.by_symbol, symbol);
    if (!entry)
        entry = add_entry(symbol);
    add_to(entry, "launches", launches);
    add_to(entry, "split_launches", split);
    if (split < launches)
        json_object_set_new(entry, "reason", text_of(reason ? reason : "it was not launched"));
}

static json_t *managed_entry(void)
{
    if (!report.paging)
        return json_null();
    return json_pack("{ss sI sI sI}", "paging", report.paging, "faults",
                     (json_int_t)report.faults.faults, "bytes_prefetched",
                     (json_int_t)report.faults.prefetched_bytes, "bytes_prefetched_in_vain",
                     (json_int_t)report.faults.bytes_in_vain);
}

int report_finish(unsigned ranks, bool cpu_device, struct error *error)
{
    json_t *json =
        json_pack("{si si ss s{sI sI} so so}", "format", REPORT_FORMAT, "ranks", (int)ranks,
                  "device", cpu_device ? "cpu" : "cuda", "bytes", "between_ranks",
                  (json_int_t)report.between_ranks, "with_host", (json_int_t)report.with_host,
                  "managed", managed_entry(), "kernels", report.kernels);
    int status = 0;
    if (report.file) {
        /* A pipe or a terminal cannot be truncated, and need not be. */
        bool written = (ftruncate(fileno(report.file), 0) == 0 || errno == EINVAL) &&
                       json_dumpf(json, report.file, JSON_INDENT(2)) == 0 &&
                       fputc('\n', report.file) != EOF;
        if (fclose(report.file) != 0 || !written)
            status = cannot_write(error);
    }
    json_decref(json);
    json_decref(report.by_symbol);
    return status;
}
