#include "runtime/coherence/host.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* The program cannot go on with a view that is not what the directory says. */
static void require(int status, const struct error *error)
{
    if (status < 0)
        log_fatal("managed memory has failed: %s", error->text);
}

int managed_start(struct coherence *coherence, int link, int module,
                  struct predictor_counts *counts, struct error *error)
{
    coherence->fault_counts = counts;
    return (coherence->pager = pager_create(link, module, error)) ? 0 : -1;
}

struct pager *managed_pager(const struct coherence *coherence)
{
    return coherence->pager;
}

bool host_is_eager(const struct coherence *coherence)
{
    return !LIST_EMPTY(&coherence->views) && !pager_serves_faults(coherence->pager);
}

static uint64_t span_of(const struct allocation *allocation)
{
    return allocation->end - allocation->start;
}

static bool is_managed(const struct allocation *allocation)
{
    return residence_of(allocation)->predictor;
}

int managed_add(struct coherence *coherence, struct allocation *allocation, uint64_t *offset,
                struct error *error)
{
    struct residence *view = residence_of(allocation);
    int fd =
        pager_add_view(coherence->pager, allocation->start, span_of(allocation), offset, error);
    if (fd < 0)
        return -1;
    struct layout *zeros = layout_held_by(ZEROS, allocation->start, allocation->end);
    directory_set_layout(&coherence->directory, allocation, zeros);
    layout_release(zeros);
    LIST_INSERT_HEAD(&coherence->views, view, link);
    view->predictor = predictor_create(span_of(allocation) / getpagesize(), getpagesize(),
                                       coherence->fault_counts);
    if (host_is_eager(coherence)) {
        require(
            pager_grant(coherence->pager, allocation->start, span_of(allocation), HOST_READ, error),
            error);
        view->has_all = true;
    }
    return fd;
}

void host_forget(struct coherence *coherence, struct allocation *allocation)
{
    struct residence *residence = residence_of(allocation);
    if (is_managed(allocation)) {
        pager_remove_view(coherence->pager, allocation->start);
        predictor_destroy(residence->predictor);
        LIST_REMOVE(residence, link);
    }
    if (residence->store)
        munmap(residence->store, span_of(allocation));
}

static char *locate(struct coherence *coherence, struct region region, struct error *error)
{
    struct allocation *allocation = directory_from(&coherence->directory, region.start);
    if (is_managed(allocation) && !host_is_eager(coherence))
        return pager_data(coherence->pager, region.start, region_hull(region).length, error);
    if (!residence_of(allocation)->store) {
        void *store = mmap(NULL, span_of(allocation), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (store == MAP_FAILED) {
            fail(error, "%s", strerror(errno));
            return NULL;
        }
        madvise(store, span_of(allocation), MADV_HUGEPAGE);
        residence_of(allocation)->store = store;
    }
    return residence_of(allocation)->store + (region.start - allocation->start);
}

char *host_locate(void *coherence, struct region region)
{
    struct error error;
    char *bytes = locate(coherence, region, &error);
    if (!bytes)
        log_fatal("the host has no memory for the program's data: %s", error.text);
    return bytes;
}

static struct plan *plan_for_host(struct coherence *coherence, struct region range)
{
    struct demand demand = {0};
    demand_add(&demand, &coherence->directory, (struct use){range, TOUCH_READ, HOST});
    struct plan *plan = plan_make(&demand, NULL);
    demand_clear(&demand);
    return plan;
}

bool host_needs_devices(struct coherence *coherence, struct region range)
{
    struct plan *plan = plan_for_host(coherence, range);
    bool needs = plan->host_bytes != 0;
    plan_destroy(plan);
    return needs;
}

void host_bring(struct coherence *coherence, struct region range, enum host_access access)
{
    struct error error;
    struct plan *plan = plan_for_host(coherence, range);
    bool moves = plan->host_bytes != 0;
    /* The host's memory starts as zeros. */
    plan->transfers.count *= moves;
    coherence_move(coherence, plan);
    if (moves)
        ranks_wait(coherence->ranks);
    if (host_is_eager(coherence))
        require(pager_store(coherence->pager, range.start, host_locate(coherence, range),
                            range.length, &error),
                &error);
    require(pager_grant(coherence->pager, range.start, range.length, access, &error), &error);
}

static void bring_missing(struct coherence *coherence, struct allocation *allocation)
{
    uint64_t page = getpagesize();
    for (uint64_t start = allocation->start, end; start < allocation->end; start = end + page) {
        for (end = start;
             end < allocation->end && pager_access(coherence->pager, end) == HOST_NONE;)
            end += page;
        if (end > start)
            host_bring(coherence, region_span(start, end - start), HOST_READ);
    }
    residence_of(allocation)->has_all = true;
}

void host_bring_all(struct coherence *coherence)
{
    for (struct residence *view = LIST_FIRST(&coherence->views); view; view = LIST_NEXT(view, link))
        if (!view->has_all)
            bring_missing(coherence, view->allocation);
}

static void admit_trespasses(struct coherence *coherence, struct region range)
{
    struct error error;
    host_ranges changed = {0};
    require(pager_trespasses(coherence->pager, range.start, range.length, &changed, &error),
            &error);
    VEC_EACH (pages, changed)
        host_bring(coherence, region_span(pages->address, pages->size), HOST_READ);
    VEC_FREE(changed);
}

static void collect(struct coherence *coherence, struct allocation *allocation, struct region range)
{
    struct error error;
    host_ranges dirty = {0};
    if (host_is_eager(coherence) && !residence_of(allocation)->has_all)
        admit_trespasses(coherence, range);
    require(pager_collect(coherence->pager, range.start, range.length, &dirty, &error), &error);
    struct demand demand = {0};
    VEC_EACH (pages, dirty) {
        struct region written = region_span(pages->address, pages->size);
        demand_add(&demand, &coherence->directory, (struct use){written, TOUCH_OVERWRITE, HOST});
        if (host_is_eager(coherence)) {
            const void *seen = pager_data(coherence->pager, written.start, written.length, &error);
            require(seen ? 0 : -1, &error);
            memcpy(host_locate(coherence, written), seen, written.length);
        }
    }
    if (dirty.count) {
        struct plan *plan = plan_make(&demand, NULL);
        plan_commit(plan, &coherence->directory);
        plan_destroy(plan);
    }
    demand_clear(&demand);
    VEC_FREE(dirty);
}

void host_yield(struct coherence *coherence, const struct demand *demand)
{
    for (size_t i = 0; i < demand->claims.count && !LIST_EMPTY(&coherence->views); i++) {
        const struct claim *claim = &demand->claims.at[i];
        struct region range;
        struct error error;
        if (!is_managed(claim->allocation) || !claim_span(claim, ALL_USES, &range))
            continue;
        collect(coherence, claim->allocation, range);
        if (!claim_span(claim, ONLY_WRITES, &range))
            continue;
        /* Collecting has taken write access away, so no write can slip in between. */
        require(pager_revoke(coherence->pager, range.start, range.length, HOST_NONE, &error),
                &error);
        residence_of(claim->allocation)->has_all = false;
        predictor_launch(residence_of(claim->allocation)->predictor);
    }
}

void host_yield_region(struct coherence *coherence, struct region written)
{
    struct demand demand = {0};
    if (!LIST_EMPTY(&coherence->views))
        demand_add(&demand, &coherence->directory, (struct use){written, TOUCH_WRITE, HOME});
    host_yield(coherence, &demand);
    demand_clear(&demand);
}

void host_collect_all(struct coherence *coherence)
{
    for (struct residence *view = LIST_FIRST(&coherence->views); view && host_is_eager(coherence);
         view = LIST_NEXT(view, link))
        collect(coherence, view->allocation,
                region_span(view->allocation->start, span_of(view->allocation)));
}
