/*
 * scan-bench [MIB]: the time for a program to read memory that the daemon must first copy, against
 * a plain copy and scan. Ordinary memory stands in for the device.
 */
#include <stdio.h>
#include <string.h>

#include "common/clock.h"
#include "runtime/paging/predictor.h"
#include "runtime/paging/testing.h"

enum { ROUNDS = 7 };

static uint64_t size;
static char *device;

static void check(int result, const struct error *error)
{
    if (result < 0)
        log_fatal("%s", error->text);
}

static void bring(struct rig *rig, uint64_t offset, uint64_t bytes)
{
    struct error error;
    check(pager_store(rig->pager, BASE + offset, device + offset, bytes, &error), &error);
    check(pager_grant(rig->pager, BASE + offset, bytes, HOST_READ, &error), &error);
}

/* Stands for a kernel that writes everything, and returns the sum. */
static uint64_t write_device(unsigned round)
{
    memset(device, (int)round + 1, size);
    return task_sum((uintptr_t)device, size);
}

static uint64_t paged_scan(struct rig *rig, struct predictor *predictor)
{
    predictions next = {0};
    if (!pager_serves_faults(rig->pager))
        bring(rig, 0, size);
    rig_begin(rig, task_sum, BASE, size);
    for (struct host_fault fault; rig_await(rig, &fault);) {
        predictor_fault(predictor, (fault.address - BASE) / PAGE, fault.write, &next);
        VEC_EACH (one, next)
            bring(rig, one->pages.first * PAGE, (one->pages.end - one->pages.first) * PAGE);
    }
    VEC_FREE(next);
    return rig_finish(rig);
}

static void print_times(const char *name, const double *seconds)
{
    double best = seconds[1];
    for (unsigned round = 2; round < ROUNDS; round++)
        best = seconds[round] < best ? seconds[round] : best;
    printf("%-34s first %7.1f ms, best later %7.1f ms\n", name, seconds[0] * 1e3, best * 1e3);
}

static void measure_plain(void)
{
    double seconds[ROUNDS];
    char *host = xcalloc(size, 1);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t sum = write_device(round);
        double start = clock_seconds();
        if (task_sum((uintptr_t)memcpy(host, device, size), size) != sum)
            log_fatal("wrong sum");
        seconds[round] = clock_seconds() - start;
    }
    print_times("plain copy and scan", seconds);
    free(host);
}

static void measure_paged(enum rig_kind kind, const char *name)
{
    double scans[ROUNDS], launches[ROUNDS];
    struct predictor_counts counts = {0};
    struct predictor *predictor = predictor_create(size / PAGE, PAGE, &counts);
    struct error error;
    struct rig rig;
    host_ranges dirty = {0};
    rig_start(&rig, kind);
    rig_add_view(&rig, BASE, size);
    for (unsigned round = 0; round < ROUNDS; round++) {
        uint64_t sum = write_device(round);
        double start = clock_seconds();
        if (paged_scan(&rig, predictor) != sum)
            log_fatal("wrong sum");
        scans[round] = clock_seconds() - start;
        check(pager_collect(rig.pager, BASE, size, &dirty, &error), &error);
        check(pager_revoke(rig.pager, BASE, size, HOST_NONE, &error), &error);
        predictor_launch(predictor);
        launches[round] = clock_seconds() - start - scans[round];
    }
    print_times(name, scans);
    print_times("  collecting and revoking", launches);
    printf("  %lu faults a scan, for %lu pages\n", counts.faults / ROUNDS, size / PAGE);
    predictor_destroy(predictor);
    rig_stop(&rig);
}

int main(int argc, char **argv)
{
    static const char *const names[] = {"module", "userfaultfd", "eager, ordinary user",
                                        "eager, no userfaultfd"};
    long mib = argc > 1 ? strtol(argv[1], NULL, 10) : 1024;
    if (mib <= 0 || mib > 1 << 20)
        log_fatal("usage: scan-bench [MIB]");
    size = (uint64_t)mib << 20;
    device = xcalloc(size, 1);
    setvbuf(stdout, NULL, _IOLBF, 0);
    measure_plain();
    for (enum rig_kind kind = 0; kind < COUNT_OF(names); kind++)
        if (rig_obstacle(kind))
            printf("%s: %s\n", names[kind], rig_obstacle(kind));
        else
            measure_paged(kind, names[kind]);
    return 0;
}
