#include "runtime/daemon/host.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/daemon/memory.h"
#include "runtime/daemon/report.h"

static struct pager *pager;
static LIST_HEAD(, host_copy) views; /* the managed allocations */

/* The program cannot go on with a view that is not what the directory says. */
static void require(int status, const struct error *error)
{
    if (status < 0)
        log_fatal("managed memory has failed: %s", error->text);
}

int host_start_paging(int link, int module, struct error *error)
{
    pager = pager_create(link, module, error);
    if (!pager)
        return -1;
    report_paging(pager_name(pager));
    return 0;
}

void host_stop_paging(void)
{
    pager_destroy(pager);
    pager = NULL;
}

struct pager *host_pager(void)
{
    return pager;
}

bool host_is_eager(void)
{
    return !LIST_EMPTY(&views) && !pager_serves_faults(pager);
}

static uint64_t span_of(const struct allocation *allocation)
{
    return allocation->end - allocation->start;
}

static bool is_managed(const struct allocation *allocation)
{
    return allocation->host && allocation->host->predictor;
}

int host_manage(struct allocation *allocation, uint64_t *offset, struct error *error)
{
    int fd = pager_add_view(pager, allocation->start, span_of(allocation), offset, error);
    if (fd < 0)
        return -1;
    allocation->host = xcalloc(1, sizeof *allocation->host);
    allocation->host->allocation = allocation;
    LIST_INSERT_HEAD(&views, allocation->host, link);
    allocation->host->predictor =
        predictor_create(span_of(allocation) / getpagesize(), getpagesize(), report_faults());
    if (host_is_eager()) {
        require(pager_grant(pager, allocation->start, span_of(allocation), HOST_READ, error),
                error);
        allocation->host->has_all = true;
    }
    return fd;
}

void host_forget(struct allocation *allocation)
{
    struct host_copy *host = allocation->host;
    if (is_managed(allocation)) {
        pager_remove_view(pager, allocation->start);
        predictor_destroy(host->predictor);
        LIST_REMOVE(host, link);
    }
    if (host && host->store)
        munmap(host->store, span_of(allocation));
    free(host);
    allocation->host = NULL;
}

static char *locate(struct region region, struct error *error)
{
    struct allocation *allocation = directory_from(&coordinator.directory, region.start);
    if (is_managed(allocation) && !host_is_eager())
        return pager_data(pager, region.start, region_hull(region).length, error);
    if (!allocation->host)
        allocation->host = xcalloc(1, sizeof *allocation->host);
    if (!allocation->host->store) {
        void *store = mmap(NULL, span_of(allocation), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (store == MAP_FAILED) {
            fail(error, "%s", strerror(errno));
            return NULL;
        }
        madvise(store, span_of(allocation), MADV_HUGEPAGE);
        allocation->host->store = store;
    }
    return allocation->host->store + (region.start - allocation->start);
}

char *host_locate(struct region region)
{
    struct error error;
    char *bytes = locate(region, &error);
    if (!bytes)
        log_fatal("the host has no memory for the program's data: %s", error.text);
    return bytes;
}

static struct plan *plan_for_host(struct region range)
{
    struct demand demand = {0};
    demand_add(&demand, &coordinator.directory, (struct use){range, TOUCH_READ, HOST});
    struct plan *plan = plan_make(&demand, NULL);
    demand_clear(&demand);
    return plan;
}

bool host_needs_devices(struct region range)
{
    struct plan *plan = plan_for_host(range);
    bool needs = plan->host_bytes != 0;
    plan_destroy(plan);
    return needs;
}

void host_bring(struct region range, enum host_access access)
{
    struct error error;
    struct plan *plan = plan_for_host(range);
    if (plan->host_bytes) {
        memory_move(plan);
    } else {
        plan_commit(plan, &coordinator.directory);
        plan_destroy(plan);
    }
    if (host_is_eager())
        require(pager_store(pager, range.start, host_locate(range), range.length, &error), &error);
    require(pager_grant(pager, range.start, range.length, access, &error), &error);
}

static void bring_missing(struct allocation *allocation)
{
    uint64_t page = getpagesize();
    for (uint64_t start = allocation->start, end; start < allocation->end; start = end + page) {
        for (end = start; end < allocation->end && pager_access(pager, end) == HOST_NONE;)
            end += page;
        if (end > start)
            host_bring(region_span(start, end - start), HOST_READ);
    }
    allocation->host->has_all = true;
}

void host_bring_all(void)
{
    for (struct host_copy *view = LIST_FIRST(&views); view; view = LIST_NEXT(view, link))
        if (!view->has_all)
            bring_missing(view->allocation);
}

static void admit_trespasses(struct region range)
{
    struct error error;
    host_ranges changed = {0};
    require(pager_trespasses(pager, range.start, range.length, &changed, &error), &error);
    VEC_EACH (pages, changed)
        host_bring(region_span(pages->address, pages->size), HOST_READ);
    VEC_FREE(changed);
}

static void collect(struct allocation *allocation, struct region range)
{
    struct error error;
    host_ranges dirty = {0};
    if (host_is_eager() && !allocation->host->has_all)
        admit_trespasses(range);
    require(pager_collect(pager, range.start, range.length, &dirty, &error), &error);
    struct demand demand = {0};
    VEC_EACH (pages, dirty) {
        struct region written = region_span(pages->address, pages->size);
        demand_add(&demand, &coordinator.directory, (struct use){written, TOUCH_OVERWRITE, HOST});
        if (host_is_eager()) {
            const void *seen = pager_data(pager, written.start, written.length, &error);
            require(seen ? 0 : -1, &error);
            memcpy(host_locate(written), seen, written.length);
        }
    }
    if (dirty.count) {
        struct plan *plan = plan_make(&demand, NULL);
        plan_commit(plan, &coordinator.directory);
        plan_destroy(plan);
    }
    demand_clear(&demand);
    VEC_FREE(dirty);
}

/* The part of the allocation that the claim's uses span, or only those that write. */
static bool extent(const struct claim *claim, bool writes, struct region *range)
{
    uint64_t start = UINT64_MAX, end = 0;
    VEC_EACH (use, claim->uses) {
        if (writes && use->kind == TOUCH_READ)
            continue;
        start = use->region.start < start ? use->region.start : start;
        end = region_end(use->region) > end ? region_end(use->region) : end;
    }
    start = start > claim->allocation->start ? start : claim->allocation->start;
    end = end < claim->allocation->end ? end : claim->allocation->end;
    *range = region_span(start, end - start);
    return start < end;
}

void host_yield(const struct demand *demand)
{
    for (size_t i = 0; i < demand->claims.count && !LIST_EMPTY(&views); i++) {
        const struct claim *claim = &demand->claims.at[i];
        struct region range;
        struct error error;
        if (!is_managed(claim->allocation) || !extent(claim, false, &range))
            continue;
        collect(claim->allocation, range);
        if (!extent(claim, true, &range))
            continue;
        /* Collecting has taken write access away, so no write can slip in between. */
        require(pager_revoke(pager, range.start, range.length, HOST_NONE, &error), &error);
        claim->allocation->host->has_all = false;
        predictor_launch(claim->allocation->host->predictor);
    }
}

void host_yield_region(struct region written)
{
    struct demand demand = {0};
    if (!LIST_EMPTY(&views))
        demand_add(&demand, &coordinator.directory, (struct use){written, TOUCH_WRITE, HOME});
    host_yield(&demand);
    demand_clear(&demand);
}

void host_collect_all(void)
{
    for (struct host_copy *view = LIST_FIRST(&views); view && host_is_eager();
         view = LIST_NEXT(view, link))
        collect(view->allocation, region_span(view->allocation->start, span_of(view->allocation)));
}
