#include "runtime/plan/split.h"

/* An axis that is less balanced than the best by this factor is a last resort. */
static const double IMBALANCE_MAX = 1.25;

/* Strided transfers are slower than contiguous ones of the same size. */
static const double STRIDED_COST = 1.25;

struct request {
    const struct profile *profile;
    const struct launch *launch;
    const struct directory *directory;
    struct error *error;
};

void split_destroy(struct split *split)
{
    if (!split)
        return;
    VEC_FREE(split->boxes);
    VEC_FREE(split->uses);
    demand_clear(&split->demand);
    free(split);
}

static int add_use(const struct request *request, struct split *split, const struct touch *touch,
                   unsigned rank)
{
    const struct directory *directory = request->directory;
    struct region region = touch->region;
    if (touch->anywhere) {
        const struct allocation *allocation = directory_find(directory, region.start);
        region = allocation ? region_span(allocation->start, allocation->size) : region_span(0, 1);
    }
    if (region.start < directory->start || region_end(region) > directory->end)
        return fail(request->error, "it may use memory that is not from cudaMalloc");
    VEC_PUSH(split->uses, (struct use){region, touch->kind, rank});
    return 0;
}

static int add_boxes(const struct request *request, struct split *split, int axis, unsigned parts)
{
    const uint32_t *grid = request->launch->grid;
    struct footprint footprint = {0};
    double largest = 0;
    int status = 0;
    for (unsigned rank = 0; rank < parts && status == 0; rank++) {
        struct box box = {{0, 0, 0}, {grid[0], grid[1], grid[2]}};
        box.first[axis] = (uint64_t)grid[axis] * rank / parts;
        box.count[axis] = (uint64_t)grid[axis] * (rank + 1) / parts - box.first[axis];
        VEC_PUSH(split->boxes, box);
        status =
            footprint_evaluate(request->profile, request->launch, &box, &footprint, request->error);
        for (size_t i = 0; i < footprint.touches.count && status == 0; i++)
            status = add_use(request, split, &footprint.touches.at[i], rank);
        split->work += footprint.work;
        largest = footprint.work > largest ? footprint.work : largest;
    }
    split->share = split->work > 0 ? largest / split->work : 1;
    VEC_FREE(footprint.touches);
    return status;
}

/* With `fill`, narrow gaps between rows are claimed too: whole rows move faster than exact ones. */
static int make_demand(const struct request *request, struct split *split, bool fill)
{
    demand_clear(&split->demand);
    VEC_EACH (exact, split->uses) {
        struct use use = *exact;
        if (fill && use.region.count > 1 && use.kind != TOUCH_OVERWRITE &&
            use.region.stride - use.region.length <= use.region.length / 8)
            use.region = region_span(use.region.start, region_end(use.region) - use.region.start);
        demand_add(&split->demand, request->directory, use);
    }
    return demand_check(&split->demand, request->error);
}

static struct split *split_along(const struct request *request, int axis, unsigned parts)
{
    struct split *split = xcalloc(1, sizeof *split);
    if (add_boxes(request, split, axis, parts) == 0 &&
        (make_demand(request, split, true) == 0 || make_demand(request, split, false) == 0))
        return split;
    split_destroy(split);
    return NULL;
}

static double claimed_cost(const struct split *split)
{
    double cost = 0;
    VEC_EACH (claim, split->demand.claims) {
        VEC_EACH (use, claim->uses)
            cost += (double)region_bytes(use->region) * (use->region.count > 1 ? STRIDED_COST : 1);
    }
    return cost;
}

static bool is_better(const struct split *split, const struct split *than)
{
    if (split->share * IMBALANCE_MAX < than->share || than->share * IMBALANCE_MAX < split->share)
        return split->share < than->share;
    return claimed_cost(split) < claimed_cost(than);
}

struct split *split_make(const struct profile *profile, const struct launch *launch, unsigned ranks,
                         const struct directory *directory, struct error *error)
{
    struct request request = {profile, launch, directory, error};
    struct split *best = NULL;
    fail(error, "its grid has only one block");
    for (int axis = 2; axis >= 0; axis--) {
        unsigned parts = launch->grid[axis] < ranks ? launch->grid[axis] : ranks;
        struct split *split = parts > 1 ? split_along(&request, axis, parts) : NULL;
        if (split && (!best || is_better(split, best))) {
            split_destroy(best);
            best = split;
        } else {
            split_destroy(split);
        }
    }
    return best;
}

struct split *split_whole(const struct profile *profile, const struct launch *launch,
                          const struct directory *directory, struct error *error)
{
    return split_along(&(struct request){profile, launch, directory, error}, 0, 1);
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
