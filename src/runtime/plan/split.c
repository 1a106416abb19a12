#include "runtime/plan/split.h"

#include "common/reason.h"
#include "runtime/plan/owners.h"
#include "runtime/plan/series.h"
#include "runtime/plan/widen.h"

/* An axis that is less balanced than the best by this factor is a last resort. */
static const double IMBALANCE_MAX = 1.25;

/* Strided transfers are slower than contiguous ones of the same size. */
static const double STRIDED_COST = 1.25;

/* A split that fetches this part of its bytes from other ranks is also tried in reverse. */
static const double MISPLACED = 0.125;

/*
 * To prove overwrites doubles the time for a footprint, and only saves fetches. So it ends after
 * this many boxes that write, unless one of those or the whole launch has any.
 */
enum { PROOF_TRIES = 3 };

/* Round borders are multiples of at most this part of a share. */
enum { ROUND_PARTS = 16 };

void split_destroy(struct split *split)
{
    if (!split)
        return;
    VEC_FREE(split->boxes);
    VEC_FREE(split->parts);
    VEC_FREE(split->loads);
    VEC_FREE(split->uses);
    VEC_FREE(split->sliding);
    demand_clear(&split->demand);
    conflicts_clear(&split->conflicts);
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

static bool is_in_heap(const struct directory *directory, struct region region)
{
    return region.start >= directory->start && region_end(region) <= directory->end;
}

/* The bytes that a touch may reach in any launch of the request. They may lie outside the heap. */
static struct region reach_of(const struct split_request *request, const struct touch *touch)
{
    if (!touch->anywhere)
        return touch->slide ? series_sweep(touch->region, touch->slide, request->series->length)
                            : touch->region;
    const struct allocation *allocation = directory_find(request->directory, touch->region.start);
    /* The heap may have changed since a series got its length. */
    if (touch->slide &&
        allocation != directory_find(request->directory,
                                     touch->region.start +
                                         (uint64_t)touch->slide * (request->series->length - 1)))
        allocation = NULL;
    return allocation ? region_span(allocation->start, allocation->size) : region_span(0, 1);
}

static void add_use(const struct split_request *request, struct split *split,
                    const struct touch *touch, unsigned rank)
{
    struct use use = {reach_of(request, touch), touch->kind, rank, touch->style};
    const struct directory *directory = request->directory;
    if (!is_in_heap(directory, use.region)) {
        split->leaves_heap = true;
        if (use.region.start >= directory->end || region_end(use.region) <= directory->start)
            return;
    }
    /* No single launch of a series overwrites all that the series does. */
    if (touch->slide && use.kind == TOUCH_OVERWRITE)
        use.kind = TOUCH_WRITE;
    if (use.kind == TOUCH_WRITE && use.style.unit)
        use.region = whole_units(use.region, use.style.unit);
    if (touch->slide)
        VEC_PUSH(split->sliding, (struct sliding){*touch, use.region});
    VEC_PUSH(split->uses, use);
}

static bool has_kind(const use_list *uses, size_t first, enum touch_kind kind)
{
    while (first < uses->count && uses->at[first].kind != kind)
        first++;
    return first < uses->count;
}

/* Unless the whole launch has overwrites, its boxes are taken to write and to have none either. */
static void prefetch_boxes(const struct split_request *request, const struct split *split,
                           const struct footprint *options, bool overwrites)
{
    VEC(struct foreseen_box) boxes = {0};
    VEC_EACH (box, split->boxes) {
        struct foreseen_box foreseen = {*box, !overwrites && boxes.count >= PROOF_TRIES};
        if (box_blocks(box))
            VEC_PUSH(boxes, foreseen);
    }
    memo_prefetch(request->memo, request->profile, request->launch, options, boxes.at, boxes.count);
    VEC_FREE(boxes);
}

/* Evaluates the footprints of the split's boxes. */
static int add_uses(const struct split_request *request, struct split *split, struct error *error)
{
    const struct directory *directory = request->directory;
    struct footprint footprint = {
        .inspector = request->inspector,
        .series = request->series,
        .heap = region_span(directory->start, directory->end - directory->start)};
    bool overwrites = request->whole && has_kind(&request->whole->uses, 0, TOUCH_OVERWRITE);
    int status = 0, writers = 0;
    if (split_is_laborious(request))
        prefetch_boxes(request, split, &footprint, overwrites);
    for (unsigned rank = 0; rank < split->boxes.count && status == 0; rank++) {
        size_t first = split->uses.count;
        VEC_PUSH(split->loads, 0);
        if (!box_blocks(&split->boxes.at[rank]))
            continue;
        status = memo_evaluate(request->memo, request->profile, request->launch,
                               &split->boxes.at[rank], &footprint, error);
        for (size_t i = 0; i < footprint.touches.count && status == 0; i++)
            add_use(request, split, &footprint.touches.at[i], rank);
        overwrites = overwrites || has_kind(&split->uses, first, TOUCH_OVERWRITE);
        writers += has_kind(&split->uses, first, TOUCH_WRITE);
        footprint.skips_overwrites = !overwrites && writers >= PROOF_TRIES;
        split->ranks++;
        split->steps = footprint.steps;
        split->is_guess |= footprint.is_guess;
        split->work += footprint.work + 1;
        VEC_LAST(split->loads) =
            (footprint.work + 1) * request->speeds[HOME] / request->speeds[rank];
    }
    VEC_EACH (load, split->loads) {
        *load /= split->work;
        split->share = *load > split->share ? *load : split->share;
    }
    split->threads = launch_threads(request->launch);
    VEC_FREE(footprint.touches);
    return status;
}

static bool has_same_boxes(const struct split *split, const struct split *other)
{
    return other && other->boxes.count == split->boxes.count &&
           memcmp(other->boxes.at, split->boxes.at, split->boxes.count * sizeof *split->boxes.at) ==
               0;
}

/* As add_uses(), from a split with the same boxes. */
static void copy_uses(struct split *split, const struct split *from)
{
    VEC_EACH (use, from->uses)
        VEC_PUSH(split->uses, *use);
    VEC_EACH (sliding, from->sliding)
        VEC_PUSH(split->sliding, *sliding);
    VEC_EACH (load, from->loads)
        VEC_PUSH(split->loads, *load);
    split->ranks = from->ranks;
    split->leaves_heap = from->leaves_heap;
    split->work = from->work;
    split->threads = from->threads;
    split->is_guess = from->is_guess;
    split->share = from->share;
    split->steps = from->steps;
}

/* The largest power of two that a mean share holds ROUND_PARTS times, or 1. */
static uint32_t round_number(uint32_t blocks, unsigned ranks)
{
    uint32_t round = 1;
    while (2 * round <= blocks / ranks / ROUND_PARTS)
        round *= 2;
    return round;
}

/* The first block of a rank's share, if the ranks before it have `before` of the `total` speed. */
static uint32_t boundary(uint32_t blocks, unsigned ranks_after, uint64_t before, uint64_t total,
                         uint32_t previous, uint32_t round)
{
    uint64_t fair = (unsigned __int128)blocks * before / total, most = blocks - ranks_after;
    if (round && ranks_after)
        fair = (2 * (unsigned __int128)blocks * before / total + round) / (2 * round) * round;
    return fair <= previous ? previous + 1 : fair > most ? most : fair;
}

/* Reversed, rank 0 gets the grid's end: for a kernel that walks its data backwards. */
static struct split *cut_evenly(const struct split_request *request, int axis, bool reversed)
{
    const uint32_t *grid = request->launch->grid;
    unsigned ranks = grid[axis] < request->ranks ? grid[axis] : request->ranks;
    struct split *split = xcalloc(1, sizeof *split);
    uint32_t round = request->rounds_borders ? round_number(grid[axis], ranks) : 0;
    uint64_t total = 0, before = 0;
    for (unsigned rank = 0; rank < ranks; rank++)
        total += request->speeds[rank];
    for (uint32_t rank = 0, first = 0, end; rank < ranks; rank++, first = end) {
        before += request->speeds[rank];
        end = boundary(grid[axis], ranks - rank - 1, before, total, first, round);
        VEC_PUSH(split->boxes, launch_slab(request->launch, axis,
                                           reversed ? grid[axis] - end : first, end - first));
    }
    split->axis = axis;
    split->is_even = true;
    return split;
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
    size_t kept = 0;
    VEC_EACH (claim, split->demand.claims) {
        if (!request->whole || demand_claim(&request->whole->demand, claim->allocation))
            split->demand.claims.at[kept++] = *claim;
        else
            VEC_FREE(claim->uses);
    }
    split->demand.claims.count = kept;
    /* What home fetches for a launch there stays exact. */
    for (size_t i = 0; i < kept && fill && request->whole; i++)
        widen_claim(&split->demand.claims.at[i]);
}

static int check_claims(const struct split_request *request, struct split *split,
                        struct error *error)
{
    if (conflicts_find(&split->conflicts, &split->demand, request->exact_sums, error) < 0)
        return -1;
    if (split->sliding.count && !conflicts_slide(&split->conflicts, &split->uses, &split->sliding))
        return fail_for(error, REASON_SAME_BYTES);
    return demand_check(&split->demand, error);
}

static double region_cost(struct region region)
{
    return (double)region_bytes(region) * (region.count > 1 ? STRIDED_COST : 1);
}

/*
 * Arrays in an arena have no owners for launches to follow. So the launches keep to a convention:
 * the ranks write one run each, in the order of their numbers. This is what moves to the next
 * launch and back if a split does not.
 */
static double cost_of_disorder(const struct split *split)
{
    double cost = 0;
    VEC_EACH (claim, split->demand.claims)
        cost += claim->allocation->is_arena ? 2 * owners_bytes_out_of_order(claim) : 0;
    return cost;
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
    *candidate = (struct candidate){candidate->split, true,
                                    2 * (double)split->conflicts.bytes + cost_of_disorder(split)};
    VEC_EACH (claim, split->demand.claims) {
        VEC_EACH (use, claim->uses)
            candidate->cost += region_cost(use->region);
    }
    struct plan *plan = plan_draft(&split->demand, NULL);
    if (!plan) {
        candidate->cost *= 2;
        return candidate;
    }
    VEC_EACH (transfer, plan->moves.transfers)
        add_move(candidate, transfer->region, transfer->from, 1);
    VEC_EACH (multicast, plan->moves.multicasts)
        add_move(candidate, multicast->region, multicast->from,
                 rankset_count(&multicast->receivers));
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
    bool can_fill = check_claims(request, split, error) == 0;
    uint64_t merged = split->conflicts.bytes;
    if (can_fill && !split->conflicts.all.count)
        return true;
    /* The gaps may be another rank's, and are then better left to it than merged. */
    claim_uses(request, split, false);
    if (check_claims(request, split, error) < 0)
        return false;
    if (!can_fill || merged > split->conflicts.bytes)
        return true;
    claim_uses(request, split, true);
    return check_claims(request, split, error) == 0;
}

/* Takes a split that has only its boxes. Returns it complete, or destroys it. */
static struct split *complete(const struct split_request *request, struct split *split,
                              struct candidate *best, struct error *error)
{
    bool is_known = has_same_boxes(split, request->rival);
    if (is_known)
        copy_uses(split, request->rival);
    if (is_known || add_uses(request, split, error) == 0) {
        /* What the whole launch cannot reach, no box does, whatever its footprint says. */
        if (split->leaves_heap && !request->whole)
            fail_for(error, REASON_FOREIGN_MEMORY);
        else if (is_viable(request, split, best, error))
            return split;
    }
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
    struct candidate best = {0};
    fail_for(error, REASON_ONE_BLOCK);
    for (int axis = 2; axis >= 0; axis--) {
        if (request->launch->grid[axis] == 1)
            continue;
        struct candidate next = {complete(request, cut_evenly(request, axis, false), &best, error)};
        bool reverses =
            next.split && (cost_of_disorder(next.split) > 0 ||
                           (request->directory->spread &&
                            priced(&next)->from_abroad > MISPLACED * split_bytes(next.split)));
        consider(&best, next);
        if (reverses)
            consider(&best, (struct candidate){
                                complete(request, cut_evenly(request, axis, true), &best, error)});
    }
    return best.split;
}

struct split *split_into(const struct split_request *request, box_list boxes, int axis,
                         struct error *error)
{
    struct split *split = xmemdup(&(struct split){boxes, .axis = axis}, sizeof *split);
    return complete(request, split, &(struct candidate){0}, error);
}

struct split *split_whole(const struct split_request *request, unsigned rank, struct error *error)
{
    struct split *split = xcalloc(1, sizeof *split);
    while (split->boxes.count < rank)
        VEC_PUSH(split->boxes, (struct box){0});
    VEC_PUSH(split->boxes, launch_slab(request->launch, 0, 0, request->launch->grid[0]));
    if (add_uses(request, split, error) < 0) {
        split_destroy(split);
        return NULL;
    }
    claim_uses(request, split, true);
    if (demand_check(&split->demand, NULL) < 0)
        demand_coarsen(&split->demand);
    return split;
}

double split_bytes(const struct split *split)
{
    double total = 0;
    VEC_EACH (claim, split->demand.claims) {
        double bytes = claim_bytes(claim), size = (double)claim->allocation->size;
        total += bytes < size ? bytes : size;
    }
    return total;
}
