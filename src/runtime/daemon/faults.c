#include "runtime/daemon/faults.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "runtime/daemon/host.h"

enum { PATIENCE_SECONDS = 10 };

static struct {
    VEC(struct host_fault) waiting;
    predictions predicted;
    bool quiet, asked, warned;
    double asked_at;
} faults;

int faults_descriptor(void)
{
    return host_pager() ? pager_descriptor(host_pager()) : -1;
}

static struct allocation *view_at(uint64_t address)
{
    struct allocation *found = directory_from(&coordinator.directory, address);
    return found && found->start <= address && found->host && found->host->predictor ? found : NULL;
}

static void offer(struct region range, bool write)
{
    if (faults.quiet || !host_needs_devices(range))
        host_bring(range, write ? HOST_WRITE : HOST_READ);
}

/* Returns false if the fault must wait. */
static bool serve(struct host_fault fault)
{
    uint64_t page = getpagesize();
    enum host_access needed = fault.write ? HOST_WRITE : HOST_READ;
    struct allocation *allocation = view_at(fault.address);
    if (!allocation || pager_access(host_pager(), fault.address) >= needed)
        return true;
    if (!faults.quiet && host_needs_devices(region_span(fault.address, page)))
        return false;

    struct host_copy *host = allocation->host;
    if (host->wanted.length && region_has(host->wanted, fault.address)) {
        offer(host->wanted, false);
        host->wanted.length *= host->always_wanted;
    }
    predictor_fault(host->predictor, (fault.address - allocation->start) / page, fault.write,
                    &faults.predicted);
    VEC_EACH (next, faults.predicted)
        offer(region_span(allocation->start + next->pages.first * page,
                          (next->pages.end - next->pages.first) * page),
              next->write);
    if (pager_access(host_pager(), fault.address) < needed)
        host_bring(region_span(fault.address, page), needed);
    return true;
}

static void ask_for_quiet(void)
{
    faults.asked = true;
    faults.asked_at = clock_seconds();
    atomic_fetch_add(&coordinator.board->quiet_wanted, 1);
    syscall(SYS_futex, &coordinator.board->quiet_wanted, FUTEX_WAKE, 1);
}

void faults_serve(void)
{
    for (struct host_fault fault;
         faults_descriptor() >= 0 && pager_next_fault(host_pager(), &fault);)
        VEC_PUSH(faults.waiting, fault);
    size_t kept = 0;
    VEC_EACH (fault, faults.waiting) {
        if (!serve(*fault))
            faults.waiting.at[kept++] = *fault;
    }
    faults.waiting.count = kept;
    if (kept && !faults.asked)
        ask_for_quiet();
}

void faults_watch(void)
{
    if (!faults.asked || faults.warned || clock_seconds() < faults.asked_at + PATIENCE_SECONDS)
        return;
    faults.warned = true;
    log_line(
        "the host has waited %d s for a kernel, in order to use managed memory. If that kernel "
        "waits for the host, the program is stuck: let them signal through cudaHostAlloc "
        "memory",
        PATIENCE_SECONDS);
}

void faults_set_quiet(bool quiet)
{
    faults.quiet = quiet;
    if (!quiet)
        return;
    faults.asked = false;
    if (host_is_eager())
        host_bring_all();
    faults_serve();
}

void faults_hint(struct region region, bool lasting)
{
    struct allocation *allocation = view_at(region.start);
    if (!allocation)
        return;
    uint64_t page = getpagesize(), start = region.start / page * page;
    uint64_t end =
        region.length < allocation->end - region.start ? region_end(region) : allocation->end;
    allocation->host->wanted =
        region_span(start, region.length ? (end - start + page - 1) / page * page : 0);
    allocation->host->always_wanted = lasting;
}

void faults_forget(void)
{
    VEC_FREE(faults.waiting);
    VEC_FREE(faults.predicted);
    memset(&faults, 0, sizeof faults);
}
