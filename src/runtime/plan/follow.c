#include "runtime/plan/follow.h"

#include <math.h>

#include "runtime/plan/owners.h"
#include "runtime/plan/series.h"

/* An allocation that takes under this part of a launch's bytes is not worth following. */
static const double MINOR = 1.0 / 16;

/* A rank that fetches under this part of its bytes is taken to fetch only halos. */
static const double HALOS = 0.25;

/* Of two choices that are this close, the one that moves fewer bytes wins. */
static const double TIE = 1e-12;

/* With fewer ranks, to find their borders takes no more probes than to find a line. */
enum { LINE_RANKS_LEAST = 4 };

/* Where one slab of blocks has its data, and whose that is. The rank is -1 if it has none. */
struct slab {
    uint32_t index;
    uint64_t address, owned_until;
    int rank;
};

/* Slabs from `first` up to `end` whose addresses are taken to be `step` apart. */
struct line {
    uint32_t first, end;
    uint64_t address;
    int64_t step;
};

struct search {
    const struct split_request *request;
    const struct claim *guide;
    int axis;
    struct footprint footprint;
    box_list boxes;
    bool is_scattered; /* some rank would get two runs of slabs */
    struct line line;
};

/* Writes count twice. A few bytes all over a large allocation count more than their number. */
static double claim_weight(const struct claim *claim)
{
    struct extent all = uses_extent(&claim->uses, ALL_USES);
    double span = fmin((double)(all.end - all.start), (double)claim->allocation->size);
    return fmax(fmin(claim_bytes(claim), span), MINOR * span) * (claim->writes ? 2 : 1);
}

/* A table that all ranks read is owned by them all, and so says nothing about who should do what.
 */
static bool has_own_owners(const struct allocation *allocation)
{
    uint64_t until, middle = allocation->start + allocation->size / 2;
    return allocation->owners &&
           rankset_count(layout_holders(allocation->owners, middle, &until)) <= 1;
}

/* The claim that the launch should follow: its heaviest, and if possible one with owners. */
static const struct claim *find_guide(const struct split *whole)
{
    const struct claim *heaviest = NULL, *owned = NULL;
    VEC_EACH (claim, whole->demand.claims) {
        if (!heaviest || claim_weight(claim) > claim_weight(heaviest))
            heaviest = claim;
        if (has_own_owners(claim->allocation) &&
            (!owned || claim_weight(claim) > claim_weight(owned)))
            owned = claim;
    }
    return owned && claim_weight(owned) >= MINOR * claim_weight(heaviest) ? owned : heaviest;
}

bool follow_has_owners(const struct split *whole)
{
    const struct claim *guide = find_guide(whole);
    return guide && guide->allocation->owners;
}

bool follow_has_borders(const struct split *whole)
{
    const struct claim *guide = find_guide(whole);
    return guide && has_own_owners(guide->allocation);
}

static uint64_t middle_of(struct region rows)
{
    return rows.start + rows.count / 2 * rows.stride + rows.length / 2;
}

static bool may_guide(const struct search *search, const struct touch *touch)
{
    const struct allocation *allocation = search->guide->allocation;
    uint64_t middle = middle_of(touch->region);
    return !touch->anywhere && middle >= allocation->start && middle < allocation->end &&
           (!search->guide->writes || touch->kind != TOUCH_READ);
}

static int compare_addresses(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* The median of the middles of the largest touches, which for a stencil is its centre; or 0. */
static uint64_t main_address(const struct search *search)
{
    VEC(uint64_t) middles = {0};
    uint64_t most = 0;
    VEC_EACH (touch, search->footprint.touches) {
        if (may_guide(search, touch) && region_bytes(touch->region) > most)
            most = region_bytes(touch->region);
    }
    VEC_EACH (touch, search->footprint.touches) {
        if (may_guide(search, touch) && 2 * region_bytes(touch->region) > most)
            VEC_PUSH(middles, middle_of(touch->region));
    }
    if (!middles.count)
        return 0;
    qsort(middles.at, middles.count, sizeof *middles.at, compare_addresses);
    uint64_t median = middles.at[(middles.count - 1) / 2];
    VEC_FREE(middles);
    return median;
}

static uint64_t address_on(struct line line, uint32_t index)
{
    return line.address + (uint64_t)line.step * (index - line.first);
}

/* 0 if the slab has no data. */
static uint64_t address_of(struct search *search, uint32_t index)
{
    const struct split_request *request = search->request;
    if (index >= search->line.first && index < search->line.end)
        return address_on(search->line, index);
    struct box box = launch_slab(request->launch, search->axis, index, 1);
    return memo_evaluate(request->memo, request->profile, request->launch, &box, &search->footprint,
                         NULL) < 0
               ? 0
               : main_address(search);
}

static uint32_t inner_slab(uint32_t first, uint32_t last)
{
    return first + (uint32_t)((uint64_t)(last - first) * 5 / 8);
}

/*
 * Most kernels' addresses grow evenly between the outer slabs, which guards may cut short. If four
 * slabs agree with that, no others are evaluated. A wrong guess would only move more bytes.
 */
static void find_line(struct search *search, uint32_t first, uint32_t last)
{
    uint64_t address = address_of(search, first), next = address_of(search, first + 1);
    struct line line = {first, last + 1, address, (int64_t)(next - address)};
    uint32_t inner = inner_slab(first, last);
    uint64_t end = address && next ? address_of(search, last) : 0;
    if (end && end == address_on(line, last) &&
        address_of(search, inner) == address_on(line, inner))
        search->line = line;
}

static struct slab probe(struct search *search, uint32_t index)
{
    const struct split_request *request = search->request;
    struct slab slab = {index, address_of(search, index), .rank = -1};
    if (!slab.address)
        return slab;
    const struct layout *owners = owners_or_holders(search->guide->allocation);
    const struct rankset *holders = layout_holders(owners, slab.address, &slab.owned_until);
    int rank = rankset_next(holders, 0);
    bool is_shared = search->guide->allocation->owners && rankset_count(holders) > 1;
    slab.rank = rank < (int)request->ranks && !is_shared ? rank : -1;
    return slab;
}

/* The slab nearest to one end of the grid that has data. Guards often leave the outer ones idle. */
static struct slab probe_end(struct search *search, bool is_last)
{
    uint32_t slabs = search->request->launch->grid[search->axis];
    struct slab slab = {.rank = -1};
    for (uint32_t inset = 0; slab.rank < 0 && inset <= slabs / 2; inset = 2 * inset + !inset)
        slab = probe(search, is_last ? slabs - 1 - inset : inset);
    return slab;
}

/* Gives a rank the slabs from the end of the last box up to `end`. */
static void assign(struct search *search, uint32_t *first, uint32_t end, unsigned rank)
{
    while (search->boxes.count <= rank)
        VEC_PUSH(search->boxes, (struct box){0});
    search->is_scattered |= box_blocks(&search->boxes.at[rank]) > 0;
    search->boxes.at[rank] =
        launch_slab(search->request->launch, search->axis, *first, end - *first);
    *first = end;
}

/* Where the owner after `low` begins, if addresses grow evenly from slab to slab. */
static uint32_t interpolate(struct slab low, struct slab high)
{
    if (high.address <= low.address || low.owned_until > high.address)
        return low.index + (high.index - low.index) / 2;
    double part = (double)(low.owned_until - low.address) / (double)(high.address - low.address);
    double index = ceil(low.index + part * (high.index - low.index));
    return (uint32_t)fmax(low.index + 1, fmin(index, high.index - 1));
}

/* Finds each change of owner between two slabs. Even addresses take two probes for each. */
static void find_changes(struct search *search, struct slab low, struct slab last, uint32_t *first)
{
    struct slab high = last;
    for (unsigned tries = 0; low.rank != last.rank && !search->is_scattered; tries++) {
        if (high.index == low.index + 1) {
            assign(search, first, high.index, low.rank);
            low = high;
            high = last;
            tries = 0;
            continue;
        }
        bool bisects = tries > 3 && tries % 2;
        struct slab middle = probe(search, bisects ? low.index + (high.index - low.index) / 2
                                                   : interpolate(low, high));
        if (middle.rank < 0)
            low.index = middle.index;
        else if (middle.rank == low.rank)
            low = middle;
        else
            high = middle;
    }
}

/* The slabs that are probed if the outer ones have data, and the addresses grow evenly. */
static void prefetch_probes(const struct search *search)
{
    const struct split_request *request = search->request;
    uint32_t last = request->launch->grid[search->axis] - 1;
    if (last <= 2 * LINE_RANKS_LEAST)
        return;
    const uint32_t slabs[] = {0, last, 1, 2, last - 1, inner_slab(1, last - 1)};
    struct foreseen_box boxes[COUNT_OF(slabs)];
    for (size_t i = 0; i < COUNT_OF(slabs); i++)
        boxes[i] =
            (struct foreseen_box){launch_slab(request->launch, search->axis, slabs[i], 1), true};
    memo_prefetch(request->memo, request->profile, request->launch, &search->footprint, boxes,
                  COUNT_OF(boxes));
}

static struct split *follow_along(const struct split_request *request, const struct claim *guide,
                                  int axis)
{
    struct search search = {request, guide, axis, {.skips_overwrites = true}};
    if (split_is_laborious(request))
        prefetch_probes(&search);
    struct slab low = probe_end(&search, false), high = probe_end(&search, true);
    uint32_t first = 0;
    if (low.rank >= 0 && high.rank >= 0 && low.index <= high.index) {
        if (request->ranks >= LINE_RANKS_LEAST && low.rank != high.rank &&
            high.index - low.index > 2 * LINE_RANKS_LEAST)
            find_line(&search, low.index + 1, high.index - 1);
        find_changes(&search, low, high, &first);
        assign(&search, &first, request->launch->grid[axis], high.rank);
    }
    VEC_FREE(search.footprint.touches);
    if (first && !search.is_scattered)
        return split_into(request, search.boxes, axis, NULL);
    VEC_FREE(search.boxes);
    return NULL;
}

/* The rank in the middle of the guide's largest use. */
static unsigned main_holder(const struct split_request *request, const struct claim *guide)
{
    if (!guide)
        return HOME;
    struct region largest = guide->uses.at->region;
    VEC_EACH (use, guide->uses)
        largest = region_bytes(use->region) > region_bytes(largest) ? use->region : largest;
    uint64_t middle = largest.start + region_hull(largest).length / 2, until;
    if (middle < guide->allocation->start || middle >= guide->allocation->end)
        return HOME;
    int rank =
        rankset_next(layout_holders(owners_or_holders(guide->allocation), middle, &until), 0);
    return rank < (int)request->ranks ? rank : HOME;
}

struct choice {
    const struct split_request *request;
    const struct following *following;
    bool has_owners;
    struct split *best;
    double cost, distance;
};

static void consider(struct choice *choice, struct split *split, bool is_allowed)
{
    const struct machine *machine = choice->following->machine;
    double distance = 0, cost = INFINITY;
    if (split && is_allowed) {
        /* Beside owners, an allocation that has none yet will get them from this launch. */
        VEC_EACH (claim, split->demand.claims)
            distance +=
                claim->allocation->owners || !choice->has_owners ? owners_distance(claim) : 0;
        cost = cost_on_ranks(machine, split, choice->following->seconds) +
               cost_of_merges(machine, split) + cost_of_fragments(split) + TIE * distance +
               cost_of_bytes(machine, choice->request->ranks, distance);
    }
    bool wins = cost < choice->cost;
    split_destroy(wins ? choice->best : split);
    if (wins) {
        choice->best = split;
        choice->cost = cost;
        choice->distance = distance;
    }
}

/* Whether the best so far moves little and, unless following is strict, keeps all ranks busy. */
static bool is_good(const struct choice *choice)
{
    const struct split *best = choice->best;
    if (!best || best->conflicts.all.count)
        return false;
    if (choice->following->is_strict && choice->has_owners)
        return choice->distance <= HALOS * split_bytes(best) / best->ranks;
    return best->ranks == choice->request->ranks &&
           choice->distance <= MINOR * split_bytes(best) / best->ranks;
}

/* Along a wrong axis, slabs that span all owners may all have their middles with one of them. */
static bool is_all_with_one_owner(const struct split *split, const struct claim *guide)
{
    const struct claim *claim = demand_claim(&split->demand, guide->allocation);
    return claim && owners_distance(claim) <= HALOS * claim_weight(guide);
}

struct split *follow_owners(const struct split_request *request, const struct following *following,
                            struct error *error)
{
    const struct claim *guide = find_guide(request->whole);
    enum latitude latitude = following->latitude;
    struct choice choice = {request, following, follow_has_owners(request->whole),
                            .cost = INFINITY};
    if (latitude != LATITUDE_WHOLE && request->ranks > 1) {
        for (int axis = 2; axis >= 0 && guide && !is_good(&choice); axis--) {
            struct split *split =
                request->launch->grid[axis] > 1 ? follow_along(request, guide, axis) : NULL;
            consider(&choice, split,
                     split && (split->ranks > 1 || is_all_with_one_owner(split, guide)));
        }
        struct split_request even = *request;
        even.rival = choice.best;
        if (!is_good(&choice))
            consider(&choice, split_make(&even, error), true);
    }
    struct split_request plain = *request;
    plain.inspector = NULL;
    if (latitude >= LATITUDE_ANY)
        consider(&choice, split_whole(&plain, main_holder(request, guide), error), true);
    return choice.best;
}
