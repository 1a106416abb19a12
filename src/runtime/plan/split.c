#include "runtime/plan/split.h"

/* An axis that is less balanced than the best by this factor is a last resort. */
static const double IMBALANCE_MAX = 1.25;

/* Strided transfers are slower than contiguous ones of the same size. */
static const double STRIDED_COST = 1.25;

/* A split that fetches this part of its bytes from other ranks is also tried in reverse. */
static const double MISPLACED = 0.125;

void split_destroy(struct split *split)
{
    if (!split)
        return;
    VEC_FREE(split->boxes);
    VEC_FREE(split->uses);
    demand_clear(&split->demand);
    contests_clear(&split->contests);
    free(split);
}

/* Writes are aligned, so a region that is wider than the truth can be made of whole units. */
static struct region whole_units(struct region region, uint64_t unit)
{
    if (region.stride % unit)
        region = region_hull(region);
    uint64_t before = region.start % unit;
    return region_rows(region.start - before, (before + region.length + unit - 1) / unit * unit,
                       region.stride, region.count);
}

static int add_use(const struct directory *directory, struct split *split,
                   const struct touch *touch, unsigned rank, struct error *error)
{
    struct region region = touch->region;
    if (touch->anywhere) {
        const struct allocation *allocation = directory_find(directory, region.start);
        region = allocation ? region_span(allocation->start, allocation->size) : region_span(0, 1);
    }
    if (region.start < directory->start || region_end(region) > directory->end)
        return fail(error, "it may use memory that is not from cudaMalloc");
    if (touch->kind != TOUCH_READ && touch->style.unit)
        region = whole_units(region, touch->style.unit);
    VEC_PUSH(split->uses, (struct use){region, touch->kind, rank, touch->style});
    return 0;
}

/* How a grid is cut. Reversed, rank 0 gets its end: for a kernel that walks its data backwards. */
struct cut {
    int axis;
    unsigned parts;
    bool reversed;
};

/* The first block of a rank's share, if the ranks before it have `before` of the `total` speed. */
static uint32_t boundary(uint32_t blocks, struct cut cut, unsigned rank, uint64_t before,
                         uint64_t total, uint32_t previous)
{
    uint64_t fair = (unsigned __int128)blocks * before / total, most = blocks - (cut.parts - rank);
    return fair <= previous ? previous + 1 : fair > most ? most : fair;
}

static int add_boxes(const struct split_request *request, struct split *split, struct cut cut,
                     struct error *error)
{
    const uint32_t *grid = request->launch->grid, *speeds = request->speeds;
    struct footprint footprint = {.inspector = request->inspector};
    uint64_t total = 0, before = 0;
    for (unsigned rank = 0; rank < cut.parts; rank++)
        total += speeds[rank];
    double largest = 0;
    int status = 0, axis = split->axis = cut.axis;
    for (uint32_t rank = 0, first = 0, end; rank < cut.parts && status == 0; rank++, first = end) {
        before += speeds[rank];
        end = boundary(grid[axis], cut, rank + 1, before, total, first);
        struct box box = {{0, 0, 0}, {grid[0], grid[1], grid[2]}};
        box.first[axis] = cut.reversed ? grid[axis] - end : first;
        box.count[axis] = end - first;
        VEC_PUSH(split->boxes, box);
        status = footprint_evaluate(request->profile, request->launch, &box, &footprint, error);
        for (size_t i = 0; i < footprint.touches.count && status == 0; i++)
            status = add_use(request->directory, split, &footprint.touches.at[i], rank, error);
        split->work += footprint.work;
        double time = footprint.work * speeds[HOME] / speeds[rank];
        largest = time > largest ? time : largest;
    }
    split->share = split->work > 0 ? largest / split->work : 1;
    VEC_FREE(footprint.touches);
    return status;
}

/* Narrow gaps between rows are best claimed too: whole rows move faster than exact ones. */
static struct region filled(const struct use *use)
{
    struct region rows = use->region;
    bool is_dense = rows.count > 1 && rows.stride - rows.length <= rows.length / 8;
    return is_dense && use->kind != TOUCH_OVERWRITE ? region_hull(rows) : rows;
}

static void claim_uses(const struct split_request *request, struct split *split, bool fill)
{
    demand_clear(&split->demand);
    VEC_EACH (exact, split->uses) {
        struct use use = *exact;
        use.region = fill ? filled(exact) : exact->region;
        demand_add(&split->demand, request->directory, use);
    }
}

static int check_claims(const struct split_request *request, struct split *split, bool fill,
                        struct error *error)
{
    if (contests_find(&split->contests, &split->demand, request->exact_sums, error) < 0)
        return -1;
    /* The gaps may be another rank's, and are then better left to it than merged. */
    return fill && split->contests.all.count ? -1 : demand_check(&split->demand, error);
}

static double region_cost(struct region region)
{
    return (double)region_bytes(region) * (region.count > 1 ? STRIDED_COST : 1);
}

/* A split, and what it would move. That is worked out only if it is asked for. */
struct candidate {
    struct split *split;
    bool is_priced;
    double cost, from_abroad;
};

static void add_move(struct candidate *candidate, struct region region, unsigned from,
                     unsigned receivers)
{
    candidate->cost += region_cost(region) * receivers;
    if (from != HOME && from < HOST)
        candidate->from_abroad += (double)region_bytes(region) * receivers;
}

/* What the ranks touch is what the launch may have to move each time. A merge moves twice. */
static const struct candidate *priced(struct candidate *candidate)
{
    if (candidate->is_priced)
        return candidate;
    const struct split *split = candidate->split;
    *candidate = (struct candidate){candidate->split, true, 2 * (double)split->contests.bytes};
    VEC_EACH (claim, split->demand.claims) {
        VEC_EACH (use, claim->uses)
            candidate->cost += region_cost(use->region);
    }
    struct plan *plan = plan_draft(&split->demand, NULL);
    if (!plan) {
        candidate->cost *= 2;
        return candidate;
    }
    VEC_EACH (transfer, plan->cargo.transfers)
        add_move(candidate, transfer->region, transfer->from, 1);
    VEC_EACH (shipment, plan->cargo.shipments)
        add_move(candidate, shipment->region, shipment->from, rankset_count(&shipment->receivers));
    plan_destroy(plan);
    return candidate;
}

static bool is_less_balanced(const struct split *split, const struct split *than)
{
    return split->share > than->share * IMBALANCE_MAX;
}

/* Its uses and, if all is at home, the fetch of each other rank's largest one. */
static double least_cost(const struct claim *claim)
{
    bool is_home = layout_is_home(claim->allocation->layout);
    double least = 0, largest = 0;
    VEC_EACH (use, claim->uses) {
        double cost = region_cost(use->region);
        if (use > claim->uses.at && use->rank != use[-1].rank)
            largest = 0;
        least += cost;
        /* Atomics may start from the identity. */
        if (is_home && use->rank != HOME && use->kind != TOUCH_OVERWRITE &&
            use->style.op == WRITE_STORE && cost > largest) {
            least += cost - largest;
            largest = cost;
        }
    }
    return least;
}

/* Whether its claims alone show that it cannot win, which saves the planning of a poor axis. */
static bool is_hopeless(const struct split *split, struct candidate *best)
{
    if (!best->split || is_less_balanced(best->split, split))
        return false;
    double least = 0;
    VEC_EACH (claim, split->demand.claims)
        least += least_cost(claim);
    return is_less_balanced(split, best->split) || least >= priced(best)->cost;
}

static bool is_viable(const struct split_request *request, struct split *split,
                      struct candidate *best, struct error *error)
{
    claim_uses(request, split, true);
    if (is_hopeless(split, best))
        return false;
    if (check_claims(request, split, true, error) == 0)
        return true;
    claim_uses(request, split, false);
    return check_claims(request, split, false, error) == 0;
}

static struct split *split_along(const struct split_request *request, struct cut cut,
                                 struct candidate *best, struct error *error)
{
    struct split *split = xcalloc(1, sizeof *split);
    if (add_boxes(request, split, cut, error) == 0 && is_viable(request, split, best, error))
        return split;
    split_destroy(split);
    return NULL;
}

/* Keeps the better of the two, of which either may have no split. */
static void consider(struct candidate *best, struct candidate other)
{
    bool replaces = other.split && (!best->split || is_less_balanced(best->split, other.split) ||
                                    priced(&other)->cost < priced(best)->cost);
    split_destroy(replaces ? best->split : other.split);
    if (replaces)
        *best = other;
}

struct split *split_make(const struct split_request *request, struct error *error)
{
    const uint32_t *grid = request->launch->grid;
    struct candidate best = {0};
    fail(error, "its grid has only one block");
    for (int axis = 2; axis >= 0; axis--) {
        struct cut cut = {axis, grid[axis] < request->ranks ? grid[axis] : request->ranks};
        struct candidate next = {cut.parts > 1 ? split_along(request, cut, &best, error) : NULL};
        cut.reversed = next.split && request->directory->spread &&
                       priced(&next)->from_abroad > MISPLACED * split_bytes(next.split);
        consider(&best, next);
        if (cut.reversed)
            consider(&best, (struct candidate){split_along(request, cut, &best, error)});
    }
    return best.split;
}

struct split *split_whole(const struct split_request *request, struct error *error)
{
    return split_along(request, (struct cut){0, 1}, &(struct candidate){0}, error);
}

double split_bytes(const struct split *split)
{
    double total = 0;
    VEC_EACH (claim, split->demand.claims) {
        double bytes = 0, size = (double)claim->allocation->size;
        VEC_EACH (use, claim->uses)
            bytes += (double)region_bytes(use->region);
        total += bytes < size ? bytes : size;
    }
    return total;
}
