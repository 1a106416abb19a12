#include "runtime/plan/plan.h"

#include "runtime/plan/relay.h"

void demand_add_to(struct demand *demand, struct allocation *allocation, struct use use)
{
    /* Claims stay in address order, as a demand can span thousands of allocations. */
    size_t at = demand->claims.count;
    while (at && demand->claims.at[at - 1].allocation->start > allocation->start)
        at--;
    if (at && demand->claims.at[at - 1].allocation == allocation) {
        at--;
    } else {
        VEC_PUSH(demand->claims, (struct claim){0});
        struct claim *slot = &demand->claims.at[at];
        memmove(slot + 1, slot, (demand->claims.count - 1 - at) * sizeof *slot);
        *slot = (struct claim){allocation};
    }
    VEC_PUSH(demand->claims.at[at].uses, use);
    demand->claims.at[at].writes |= use.kind != TOUCH_READ;
}

void demand_add(struct demand *demand, const struct directory *directory, struct use use)
{
    DIRECTORY_EACH (allocation, directory, use.region.start, region_end(use.region))
        demand_add_to(demand, allocation, use);
}

void demand_join(struct demand *demand, const struct demand *other)
{
    VEC_EACH (claim, other->claims) {
        VEC_EACH (use, claim->uses)
            demand_add_to(demand, claim->allocation, *use);
    }
}

void demand_all(struct demand *demand, struct allocation *allocation, unsigned holder)
{
    struct region all = region_span(allocation->start, allocation->end - allocation->start);
    if (!layout_is_home(allocation->layout))
        demand_add_to(demand, allocation, (struct use){all, TOUCH_WRITE, holder});
}

const struct claim *demand_claim(const struct demand *demand, const struct allocation *allocation)
{
    VEC_EACH (claim, demand->claims) {
        if (claim->allocation == allocation)
            return claim;
    }
    return NULL;
}

double claim_bytes(const struct claim *claim)
{
    double bytes = 0;
    for (size_t i = 0; claim && i < claim->uses.count; i++)
        bytes += (double)region_bytes(claim->uses.at[i].region);
    return bytes;
}

bool claim_span(const struct claim *claim, enum which_uses which, struct region *span)
{
    struct extent all = uses_extent(&claim->uses, which);
    uint64_t start = all.start > claim->allocation->start ? all.start : claim->allocation->start;
    uint64_t end = all.end < claim->allocation->end ? all.end : claim->allocation->end;
    *span = region_span(start, end - start);
    return start < end;
}

use_list demand_uses(const struct demand *demand)
{
    use_list uses = {0};
    VEC_EACH (claim, demand->claims) {
        VEC_EACH (use, claim->uses)
            VEC_PUSH(uses, *use);
    }
    return uses;
}

void demand_coarsen(struct demand *demand)
{
    VEC_EACH (claim, demand->claims) {
        VEC_EACH (use, claim->uses) {
            if (use->region.count > 1 && use->kind == TOUCH_OVERWRITE)
                use->kind = TOUCH_WRITE;
            use->region = region_hull(use->region);
        }
    }
}

void demand_clear(struct demand *demand)
{
    VEC_EACH (claim, demand->claims)
        VEC_FREE(claim->uses);
    VEC_FREE(demand->claims);
}

int demand_check(const struct demand *demand, struct error *error)
{
    struct moves moves = {0};
    int status = 0;
    for (size_t i = 0; i < demand->claims.count && status == 0; i++) {
        const struct claim *claim = &demand->claims.at[i];
        struct layout *home =
            layout_held_by(HOME, claim->allocation->start, claim->allocation->end);
        struct layout *after = overlay(home, &claim->uses, &moves, error);
        status = after ? 0 : -1;
        layout_release(after);
        layout_release(home);
    }
    moves_clear(&moves);
    return status;
}

static int compare_transfers(const void *a, const void *b)
{
    const struct transfer *x = a, *y = b;
    if (x->phase != y->phase)
        return x->phase - y->phase;
    if (x->from != y->from)
        return x->from < y->from ? -1 : 1;
    if (x->to != y->to)
        return x->to < y->to ? -1 : 1;
    return (x->region.start > y->region.start) - (x->region.start < y->region.start);
}

static void coalesce(transfer_list *transfers)
{
    if (!transfers->count)
        return;
    qsort(transfers->at, transfers->count, sizeof *transfers->at, compare_transfers);
    size_t kept = 1;
    for (size_t i = 1; i < transfers->count; i++)
        if (!transfer_extend(&transfers->at[kept - 1], &transfers->at[i]))
            transfers->at[kept++] = transfers->at[i];
    transfers->count = kept;
}

void plan_order(struct plan *plan)
{
    plan->bytes = plan->host_bytes = 0;
    coalesce(&plan->transfers);
    VEC_EACH (transfer, plan->transfers) {
        uint64_t bytes = transfer->from == ZEROS ? 0 : region_bytes(transfer->region);
        plan->bytes += rank_of(transfer->from) != rank_of(transfer->to) ? bytes : 0;
        plan->host_bytes += transfer->from == HOST || transfer->to == HOST ? bytes : 0;
    }
}

/* The bytes between ranks of the moves from these indices on. */
static uint64_t bytes_since(const struct moves *moves, size_t transfer, size_t multicast)
{
    uint64_t bytes = 0;
    for (const struct transfer *t = moves->transfers.at; transfer < moves->transfers.count;
         transfer++)
        if (t[transfer].from != ZEROS && rank_of(t[transfer].from) != rank_of(t[transfer].to))
            bytes += region_bytes(t[transfer].region);
    for (const struct multicast *m = moves->multicasts.at; multicast < moves->multicasts.count;
         multicast++)
        bytes += region_bytes(m[multicast].region) *
                 (rankset_count(&m[multicast].receivers) -
                  rankset_has(&m[multicast].receivers, rank_of(m[multicast].from)));
    return bytes;
}

static struct region span_written(const struct claim *claim)
{
    struct extent all = uses_extent(&claim->uses, claim->has_replicas ? ALL_USES : ONLY_WRITES);
    return all.start < all.end ? region_span(all.start, all.end - all.start) : (struct region){0};
}

struct plan *plan_draft(const struct demand *demand, struct error *error)
{
    struct plan *plan = xcalloc(1, sizeof *plan);
    VEC_EACH (claim, demand->claims) {
        struct layout *before = claim->allocation->layout;
        size_t transfers = plan->moves.transfers.count, multicasts = plan->moves.multicasts.count;
        struct layout *after = overlay(before, &claim->uses, &plan->moves, error);
        if (!after) {
            plan_destroy(plan);
            return NULL;
        }
        VEC_PUSH(plan->changes,
                 (struct change){claim->allocation, layout_retain(before), after, claim->writes,
                                 bytes_since(&plan->moves, transfers, multicasts),
                                 span_written(claim)});
    }
    return plan;
}

struct plan *plan_make(const struct demand *demand, struct error *error)
{
    return plan_make_across(demand, NULL, error);
}

struct plan *plan_make_across(const struct demand *demand, const uint32_t *nodes,
                              struct error *error)
{
    struct plan *plan = plan_draft(demand, error);
    if (plan && plan->moves.multicasts.count) {
        plan_relay(plan, nodes);
    } else if (plan) {
        plan->transfers = plan->moves.transfers;
        plan->moves.transfers = (transfer_list){0};
        plan_order(plan);
    }
    return plan;
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    VEC_EACH (change, plan->changes) {
        layout_release(change->before);
        layout_release(change->after);
    }
    VEC_FREE(plan->changes);
    VEC_FREE(plan->transfers);
    moves_clear(&plan->moves);
    free(plan);
}

bool plan_fits(struct plan *plan)
{
    VEC_EACH (change, plan->changes) {
        struct layout *now = change->allocation->layout;
        if (!layout_equal(change->before, now))
            return false;
        /* In a loop the same object comes round again, and then one comparison is enough. */
        layout_retain(now);
        layout_release(change->before);
        change->before = now;
    }
    return true;
}

void plan_count_bytes(struct plan *plan, uint64_t address, uint64_t bytes)
{
    plan->bytes += bytes;
    VEC_EACH (change, plan->changes) {
        if (address >= change->allocation->start && address < change->allocation->end)
            change->bytes += bytes;
    }
}

void plan_commit(const struct plan *plan, struct directory *directory)
{
    VEC_EACH (change, plan->changes) {
        directory_set_layout(directory, change->allocation, change->after);
        if (change->writes)
            change->allocation->version = ++directory->versions;
    }
}
