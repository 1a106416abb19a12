/*
 * Two nested sweeps over addresses. The outer one cuts the allocation wherever a band or a use
 * begins or ends. Between two cuts everything repeats with the least common multiple of the strides
 * in force, so the inner sweep visits one such period only, whatever the number of rows.
 */
#include "runtime/plan/overlay.h"

/* Most rows and pieces that strides may add to one overlay. */
enum { DETAIL_MAX = 1 << 17 };

/* A use, or one of its rows, begins (+1) or ends (-1). */
struct edge {
    uint64_t address;
    const struct use *use;
    int change;
};

typedef VEC(struct edge) edge_list;

/* Ranks with at least one use in force, and how many each has. */
struct tally {
    struct rankset ranks;
    unsigned members;
    unsigned uses[RANKS_MAX];
};

struct sweep {
    const struct layout *before;
    struct layout *after;
    transfer_list *transfers;
    struct error *error;
    struct tally needers, writers;
    VEC(const struct use *) strided; /* those in force */
    edge_list rows;
    VEC(struct piece) pattern;
    uint64_t detail;
};

/* The addresses between two cuts. `period` is end - start where nothing repeats. */
struct stretch {
    uint64_t start, end, period;
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static int compare_edges(const void *a, const void *b)
{
    const struct edge *x = a, *y = b;
    return (x->address > y->address) - (x->address < y->address);
}

static void sort_edges(edge_list *edges)
{
    if (edges->count)
        qsort(edges->at, edges->count, sizeof *edges->at, compare_edges);
}

static void add_edges(edge_list *edges, const struct use *use, uint64_t start, uint64_t end)
{
    VEC_PUSH(*edges, (struct edge){start, use, +1});
    VEC_PUSH(*edges, (struct edge){end, use, -1});
}

static void tally_change(struct tally *tally, unsigned rank, int change)
{
    bool was_member = tally->uses[rank] != 0;
    tally->uses[rank] += change;
    if (was_member && tally->uses[rank])
        return;
    tally->members += change;
    if (was_member)
        rankset_remove(&tally->ranks, rank);
    else
        rankset_add(&tally->ranks, rank);
}

static void count_edge(struct sweep *sweep, const struct edge *edge)
{
    if (edge->use->kind != TOUCH_OVERWRITE)
        tally_change(&sweep->needers, edge->use->rank, edge->change);
    if (edge->use->kind != TOUCH_READ)
        tally_change(&sweep->writers, edge->use->rank, edge->change);
}

static void cross_cut(struct sweep *sweep, const struct edge *edge)
{
    if (edge->use->region.count == 1) {
        count_edge(sweep, edge);
    } else if (edge->change > 0) {
        VEC_PUSH(sweep->strided, edge->use);
    } else {
        size_t i = 0;
        while (sweep->strided.at[i] != edge->use)
            i++;
        sweep->strided.at[i] = sweep->strided.at[--sweep->strided.count];
    }
}

/* The least common multiple, or `limit` if that would not fit twice into the limit. */
static uint64_t common_period(uint64_t a, uint64_t b, uint64_t limit)
{
    uint64_t divisor = a, multiple;
    for (uint64_t rest = b; rest;) {
        uint64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return __builtin_mul_overflow(a / divisor, b, &multiple) || multiple > limit / 2 ? limit
                                                                                     : multiple;
}

static uint64_t stretch_period(const struct sweep *sweep, const struct band *band, uint64_t length)
{
    if (!band->period && !sweep->strided.count)
        return length;
    uint64_t period = common_period(1, band->period ? band->period : 1, length);
    for (size_t i = 0; i < sweep->strided.count && period < length; i++)
        period = common_period(period, sweep->strided.at[i]->region.stride, length);
    return period;
}

static int add_detail(struct sweep *sweep, uint64_t amount)
{
    sweep->detail += amount;
    if (sweep->detail > DETAIL_MAX)
        return fail(sweep->error, "its accesses are too scattered to track");
    return 0;
}

/* Lists the rows of the strided uses within [start, end). */
static int list_rows(struct sweep *sweep, uint64_t start, uint64_t end)
{
    sweep->rows.count = 0;
    VEC_EACH (use, sweep->strided) {
        const struct region *region = &(*use)->region;
        uint64_t row = start - (start - region->start) % region->stride;
        if (row + region->length <= start)
            row += region->stride;
        for (; row < end; row += region->stride) {
            if (add_detail(sweep, 1) < 0)
                return -1;
            add_edges(&sweep->rows, *use, row > start ? row : start,
                      smaller(row + region->length, end));
        }
    }
    sort_edges(&sweep->rows);
    return 0;
}

/* Ranks are numbered node by node, so the nearest holder tends to be on the same node. */
static unsigned nearest_holder(const struct rankset *holders, int rank)
{
    int below = rankset_previous(holders, rank), above = rankset_next(holders, rank);
    return below < 0 || (above >= 0 && above - rank < rank - below) ? above : below;
}

/* Moves [start, end), which is in the stretch's first period, and all its repeats. */
static void add_transfers(struct sweep *sweep, const struct stretch *stretch, uint64_t start,
                          uint64_t end, unsigned from, unsigned to)
{
    uint64_t whole_rows = (stretch->end - end) / stretch->period + 1;
    struct region rows = region_rows(start, end - start, stretch->period, whole_rows);
    VEC_PUSH(*sweep->transfers, (struct transfer){rows, from, to});
    uint64_t rest = start + whole_rows * stretch->period;
    if (rest < stretch->end)
        VEC_PUSH(*sweep->transfers,
                 (struct transfer){region_span(rest, stretch->end - rest), from, to});
}

/* Applies the rules to bytes that all have the same holders and the same uses. */
static int settle(struct sweep *sweep, const struct stretch *stretch, uint64_t start, uint64_t end,
                  const struct rankset *holders)
{
    if (sweep->writers.members > 1)
        return fail(sweep->error, "blocks on different GPUs may write the same bytes");
    struct rankset lacking = rankset_without(&sweep->needers.ranks, holders), next = *holders;
    RANKSET_EACH (rank, &lacking) {
        add_transfers(sweep, stretch, start, end, nearest_holder(holders, rank), rank);
        rankset_add(&next, rank);
    }
    if (sweep->writers.members)
        next = sweep->writers.ranks;

    if (stretch->period == stretch->end - stretch->start)
        layout_append_span(sweep->after, start, end, &next);
    else if (sweep->pattern.count && rankset_equal(&VEC_LAST(sweep->pattern).holders, &next))
        VEC_LAST(sweep->pattern).end = end - stretch->start;
    else
        VEC_PUSH(sweep->pattern, (struct piece){end - stretch->start, next});
    return 0;
}

static int sweep_stretch(struct sweep *sweep, const struct band *band, uint64_t start, uint64_t end)
{
    struct stretch stretch = {start, end, stretch_period(sweep, band, end - start)};
    uint64_t stop = start + stretch.period;
    if (list_rows(sweep, start, stop) < 0)
        return -1;
    sweep->pattern.count = 0;
    size_t edge = 0;
    for (uint64_t at = start, until;; at = until) {
        while (edge < sweep->rows.count && sweep->rows.at[edge].address == at)
            count_edge(sweep, &sweep->rows.at[edge++]);
        if (at == stop)
            break;
        const struct rankset *holders = band_holders(sweep->before, band, at, &until);
        until = smaller(until, edge < sweep->rows.count ? sweep->rows.at[edge].address : stop);
        if ((sweep->strided.count && band->period && add_detail(sweep, 1) < 0) ||
            settle(sweep, &stretch, at, until, holders) < 0)
            return -1;
    }
    if (sweep->pattern.count)
        layout_append_pattern(sweep->after, start, end, sweep->pattern.at, sweep->pattern.count);
    return 0;
}

static int sweep_bands(struct sweep *sweep, const edge_list *cuts)
{
    size_t cut = 0;
    VEC_EACH (band, sweep->before->bands) {
        for (uint64_t at = band->start, until; at < band->end; at = until) {
            while (cut < cuts->count && cuts->at[cut].address <= at)
                cross_cut(sweep, &cuts->at[cut++]);
            until = cut < cuts->count ? smaller(cuts->at[cut].address, band->end) : band->end;
            if (sweep_stretch(sweep, band, at, until) < 0)
                return -1;
        }
    }
    return 0;
}

struct layout *overlay(const struct layout *before, const use_list *uses, transfer_list *transfers,
                       struct error *error)
{
    edge_list cuts = {0};
    VEC_EACH (use, *uses)
        add_edges(&cuts, use, use->region.start, region_end(use->region));
    sort_edges(&cuts);

    struct sweep sweep = {before, layout_create(), transfers, error};
    if (sweep_bands(&sweep, &cuts) < 0) {
        layout_release(sweep.after);
        sweep.after = NULL;
    }
    VEC_FREE(sweep.strided);
    VEC_FREE(sweep.rows);
    VEC_FREE(sweep.pattern);
    VEC_FREE(cuts);
    return sweep.after;
}
