/*
 * Two nested sweeps over addresses. The outer one cuts the allocation wherever a band or a use
 * begins or ends. Between two cuts everything repeats with the least common multiple of the strides
 * in force, and the inner sweep visits one such period.
 */
#include "runtime/plan/sweep.h"

#include "common/reason.h"

/* Most rows and pieces that strides may add to one sweep. */
enum { DETAIL_MAX = 1 << 17 };

/* A use, or one of its rows, begins (+1) or ends (-1). */
struct edge {
    uint64_t address;
    const struct use *use;
    int change;
};

typedef VEC(struct edge) edge_list;

/* A use with strides that is in force, and the start of a row that is not after its next. */
struct strided {
    const struct use *use;
    uint64_t row;
};

struct sweep {
    const struct layout *layout;
    struct sweeper *sweeper;
    struct error *error;
    VEC(struct strided) strided;
    edge_list rows;
    uint64_t detail;
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/*
 * A stable merge sort, with `spare` room for half of the edges. The ranks' uses are nearly in order
 * already, so it moves only those edges of the first half that belong among the second's.
 */
static void sort_range(struct edge *edges, size_t count, struct edge *spare)
{
    size_t right = count / 2, to = right;
    if (right > 1)
        sort_range(edges, right, spare);
    if (count - right > 1)
        sort_range(edges + right, count - right, spare);
    while (to && edges[to - 1].address > edges[right].address)
        to--;
    size_t moved = right - to;
    if (moved)
        memcpy(spare, edges + to, moved * sizeof *edges);
    for (size_t left = 0; left < moved;)
        edges[to++] = right < count && edges[right].address < spare[left].address ? edges[right++]
                                                                                  : spare[left++];
}

static void sort_edges(edge_list *edges)
{
    if (!edges->count)
        return;
    VEC_RESERVE(*edges, edges->count + edges->count / 2);
    sort_range(edges->at, edges->count, edges->at + edges->count);
}

static void add_edges(edge_list *edges, const struct use *use, uint64_t start, uint64_t end)
{
    VEC_PUSH(*edges, (struct edge){start, use, +1});
    VEC_PUSH(*edges, (struct edge){end, use, -1});
}

void tally_change(struct tally *tally, unsigned rank, int change)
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
    sweep->sweeper->count(sweep->sweeper, edge->use, edge->change);
}

static void cross_cut(struct sweep *sweep, const struct edge *edge)
{
    if (edge->use->region.count == 1) {
        count_edge(sweep, edge);
    } else if (edge->change > 0) {
        VEC_PUSH(sweep->strided, (struct strided){edge->use, edge->address});
    } else {
        for (size_t i = 0; i < sweep->strided.count; i++) {
            if (sweep->strided.at[i].use == edge->use) {
                sweep->strided.at[i] = sweep->strided.at[--sweep->strided.count];
                break;
            }
        }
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
        period = common_period(period, sweep->strided.at[i].use->region.stride, length);
    return period;
}

static int add_detail(struct sweep *sweep, uint64_t amount)
{
    sweep->detail += amount;
    if (sweep->detail > DETAIL_MAX)
        return fail_for(sweep->error, REASON_SCATTERED_ACCESSES);
    return 0;
}

/* Lists the rows of the strided uses within [start, end). */
static int list_rows(struct sweep *sweep, uint64_t start, uint64_t end)
{
    sweep->rows.count = 0;
    VEC_EACH (strided, sweep->strided) {
        if (strided->row >= end)
            continue;
        const struct region *region = &strided->use->region;
        if (strided->row + region->length <= start)
            strided->row +=
                ((start - strided->row - region->length) / region->stride + 1) * region->stride;
        for (uint64_t row = strided->row; row < end; row += region->stride) {
            if (add_detail(sweep, 1) < 0)
                return -1;
            add_edges(&sweep->rows, strided->use, row > start ? row : start,
                      smaller(row + region->length, end));
        }
    }
    sort_edges(&sweep->rows);
    return 0;
}

int cell_regions(const struct cell *cell, struct region regions[2])
{
    const struct stretch *stretch = &cell->stretch;
    uint64_t whole_rows = (stretch->end - cell->end) / stretch->period + 1;
    regions[0] = region_rows(cell->start, cell->end - cell->start, stretch->period, whole_rows);
    uint64_t rest = cell->start + whole_rows * stretch->period;
    if (rest >= stretch->end)
        return 1;
    regions[1] = region_span(rest, stretch->end - rest);
    return 2;
}

static int sweep_stretch(struct sweep *sweep, const struct band *band, uint64_t start, uint64_t end)
{
    struct stretch stretch = {start, end, stretch_period(sweep, band, end - start)};
    uint64_t stop = start + stretch.period;
    if (list_rows(sweep, start, stop) < 0)
        return -1;
    size_t edge = 0;
    for (uint64_t at = start, until;; at = until) {
        while (edge < sweep->rows.count && sweep->rows.at[edge].address == at)
            count_edge(sweep, &sweep->rows.at[edge++]);
        if (at == stop)
            break;
        const struct rankset *holders = band_holders(sweep->layout, band, at, &until);
        until = smaller(until, edge < sweep->rows.count ? sweep->rows.at[edge].address : stop);
        struct cell cell = {stretch, at, until, holders};
        if ((sweep->strided.count && band->period && add_detail(sweep, 1) < 0) ||
            sweep->sweeper->visit(sweep->sweeper, &cell, sweep->error) < 0)
            return -1;
    }
    return 0;
}

static int sweep_bands(struct sweep *sweep, const edge_list *cuts)
{
    struct sweeper *sweeper = sweep->sweeper;
    size_t cut = 0;
    int64_t in_force = 0; /* uses */
    VEC_EACH (band, sweep->layout->bands) {
        for (uint64_t at = band->start, until; at < band->end; at = until) {
            for (; cut < cuts->count && cuts->at[cut].address <= at; cut++) {
                cross_cut(sweep, &cuts->at[cut]);
                in_force += cuts->at[cut].change;
            }
            until = cut < cuts->count ? smaller(cuts->at[cut].address, band->end) : band->end;
            if (sweeper->pass && !in_force && at == band->start && until == band->end)
                sweeper->pass(sweeper, sweep->layout, band);
            else if (sweep_stretch(sweep, band, at, until) < 0)
                return -1;
        }
    }
    return 0;
}

int sweep(const struct layout *layout, const use_list *uses, struct sweeper *sweeper,
          struct error *error)
{
    edge_list cuts = {0};
    VEC_RESERVE(cuts, 3 * uses->count);
    VEC_EACH (use, *uses)
        add_edges(&cuts, use, use->region.start, region_end(use->region));
    sort_edges(&cuts);

    struct sweep state = {layout, sweeper, error};
    int status = sweep_bands(&state, &cuts);
    VEC_FREE(state.strided);
    VEC_FREE(state.rows);
    VEC_FREE(cuts);
    return status;
}
