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

/* With `fill`, narrow gaps between rows are claimed too: whole rows move faster than exact ones. */
static int make_demand(const struct split_request *request, struct split *split, bool fill,
                       struct error *error)
{
    demand_clear(&split->demand);
    VEC_EACH (exact, split->uses) {
        struct use use = *exact;
        if (fill && use.region.count > 1 && use.kind != TOUCH_OVERWRITE &&
            use.region.stride - use.region.length <= use.region.length / 8)
            use.region = region_hull(use.region);
        demand_add(&split->demand, request->directory, use);
    }
    if (contests_find(&split->contests, &split->demand, request->exact_sums, error) < 0)
        return -1;
    /* The gaps may be another rank's, and are then better left to it than merged. */
    return fill && split->contests.all.count ? -1 : demand_check(&split->demand, error);
}

static struct split *split_along(const struct split_request *request, struct cut cut,
                                 struct error *error)
{
    struct split *split = xcalloc(1, sizeof *split);
    if (add_boxes(request, split, cut, error) == 0 &&
        (make_demand(request, split, true, error) == 0 ||
         make_demand(request, split, false, error) == 0))
        return split;
    split_destroy(split);
    return NULL;
}

static double region_cost(struct region region)
{
    return (double)region_bytes(region) * (region.count > 1 ? STRIDED_COST : 1);
}

/* What the ranks touch is what the launch may have to move each time. A merge moves twice. */
static double split_cost(const struct split *split)
{
    double cost = 2 * (double)split->contests.bytes;
    VEC_EACH (claim, split->demand.claims) {
        VEC_EACH (use, claim->uses)
            cost += region_cost(use->region);
    }
    struct plan *plan = plan_make(&split->demand, NULL);
    if (!plan)
        return 2 * cost;
    VEC_EACH (transfer, plan->transfers)
        cost += region_cost(transfer->region);
    plan_destroy(plan);
    return cost;
}

static bool is_better(const struct split *split, const struct split *than)
{
    if (split->share * IMBALANCE_MAX < than->share || than->share * IMBALANCE_MAX < split->share)
        return split->share < than->share;
    return split_cost(split) < split_cost(than);
}

/* Keeps the better of the two, of which either may be NULL. */
static struct split *better(struct split *best, struct split *other)
{
    bool replaces = other && (!best || is_better(other, best));
    split_destroy(replaces ? best : other);
    return replaces ? other : best;
}

/* Whether much of its data is spread, but is not where the split needs it. */
static bool is_misplaced(const struct split *split)
{
    struct plan *plan = plan_make(&split->demand, NULL);
    if (!plan)
        return false;
    double from_abroad = 0;
    VEC_EACH (transfer, plan->transfers)
        from_abroad += transfer->from != HOME && transfer->from < HOST
                           ? (double)region_bytes(transfer->region)
                           : 0;
    plan_destroy(plan);
    return from_abroad > MISPLACED * split_bytes(split);
}

struct split *split_make(const struct split_request *request, struct error *error)
{
    const uint32_t *grid = request->launch->grid;
    struct split *best = NULL;
    fail(error, "its grid has only one block");
    for (int axis = 2; axis >= 0; axis--) {
        struct cut cut = {axis, grid[axis] < request->ranks ? grid[axis] : request->ranks};
        struct split *split = cut.parts > 1 ? split_along(request, cut, error) : NULL;
        cut.reversed = split && request->directory->spread && is_misplaced(split);
        best = better(best, split);
        if (cut.reversed)
            best = better(best, split_along(request, cut, error));
    }
    return best;
}

struct split *split_whole(const struct split_request *request, struct error *error)
{
    return split_along(request, (struct cut){0, 1}, error);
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
