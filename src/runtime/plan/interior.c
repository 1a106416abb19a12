#include "runtime/plan/interior.h"

#include <math.h>

#include "runtime/plan/series.h"

/* A box is launched in parts only if it fills a GPU so many times, since each part has a tail. */
enum { FILLS_TO_CUT = 64 };

/* A margin is at most this part of a box, which covers any usual halo. */
enum { MARGIN_PARTS = 8 };

static const struct hazard EVERYTHING = {{0, UINT64_MAX, 0, 1}, true};

struct search {
    const struct split_request *request;
    struct footprint footprint;
};

static hazard_list *hazards_of(struct backlog *backlog, unsigned rank)
{
    while (backlog->ranks.count <= rank)
        VEC_PUSH(backlog->ranks, (hazard_list){0});
    return &backlog->ranks.at[rank];
}

static void add_hazard(struct backlog *backlog, unsigned rank, struct hazard hazard)
{
    hazard_list *hazards = hazards_of(backlog, rank);
    VEC_PUSH(*hazards, hazard);
}

void backlog_add_transfers(struct backlog *backlog, const struct plan *plan, const uint32_t *nodes)
{
    VEC_EACH (transfer, plan->transfers) {
        bool is_near = nodes && transfer->from < RANKS_MAX && transfer->to < RANKS_MAX &&
                       nodes[transfer->from] == nodes[transfer->to];
        if (transfer->to < RANKS_MAX && !is_near)
            add_hazard(backlog, transfer->to, (struct hazard){transfer->region, true});
    }
    VEC_EACH (transfer, plan->transfers) {
        if (transfer->from < backlog->ranks.count && backlog->ranks.at[transfer->from].count)
            add_hazard(backlog, transfer->from, (struct hazard){transfer->region, false});
    }
}

/* Any write is a hazard, so overwrites need no proof. */
static struct search search_for(const struct split_request *request)
{
    return (struct search){request, {.series = request->series, .skips_overwrites = true}};
}

static bool evaluate(struct search *search, const struct box *box)
{
    const struct split_request *request = search->request;
    return memo_evaluate(request->memo, request->profile, request->launch, box, &search->footprint,
                         NULL) == 0;
}

/* It holds for all launches of a series. */
static struct hazard hazard_of(const struct search *search, const struct touch *touch)
{
    struct region region = touch->region;
    if (touch->anywhere)
        region = EVERYTHING.region;
    else if (touch->slide)
        region = series_sweep(region, touch->slide, search->request->series->length);
    return (struct hazard){region, touch->kind != TOUCH_READ};
}

static void add_box(struct backlog *backlog, unsigned rank, struct search *search,
                    const struct box *box)
{
    if (!box_blocks(box))
        return;
    if (!evaluate(search, box)) {
        add_hazard(backlog, rank, EVERYTHING);
        return;
    }
    VEC_EACH (touch, search->footprint.touches)
        add_hazard(backlog, rank, hazard_of(search, touch));
}

void backlog_add_margins(struct backlog *backlog, const struct split_request *request,
                         const struct split *split, const box_list *interiors)
{
    struct search search = search_for(request);
    for (unsigned rank = 0; rank < interiors->count; rank++) {
        if (!box_blocks(&interiors->at[rank]))
            continue;
        struct box margins[2];
        interior_margins(&split->boxes.at[rank], &interiors->at[rank], margins);
        add_box(backlog, rank, &search, &margins[0]);
        add_box(backlog, rank, &search, &margins[1]);
    }
    VEC_FREE(search.footprint.touches);
}

void backlog_join(struct backlog *backlog, const struct backlog *other)
{
    for (unsigned rank = 0; rank < other->ranks.count; rank++) {
        VEC_EACH (hazard, other->ranks.at[rank])
            add_hazard(backlog, rank, *hazard);
    }
}

void backlog_clear(struct backlog *backlog)
{
    VEC_EACH (hazards, backlog->ranks)
        VEC_FREE(*hazards);
    VEC_FREE(backlog->ranks);
}

static bool is_clear(struct search *search, const hazard_list *hazards, struct box box)
{
    if (!evaluate(search, &box))
        return false;
    VEC_EACH (touch, search->footprint.touches) {
        struct hazard own = hazard_of(search, touch);
        VEC_EACH (hazard, *hazards) {
            if ((own.is_written || hazard->is_written) &&
                regions_may_meet(own.region, hazard->region))
                return false;
        }
    }
    return true;
}

static struct box without_margins(struct box box, int axis, uint32_t margin)
{
    box.first[axis] += margin;
    box.count[axis] -= 2 * margin;
    return box;
}

/* Often the messages come from one side only. Then the other needs no margin. */
static struct box widened(struct search *search, const hazard_list *hazards, struct box box,
                          int axis, uint32_t margin)
{
    struct box upwards = without_margins(box, axis, margin), downwards = upwards;
    downwards.first[axis] -= margin;
    upwards.count[axis] = downwards.count[axis] += margin;
    if (is_clear(search, hazards, upwards))
        return upwards;
    return is_clear(search, hazards, downwards) ? downwards : without_margins(box, axis, margin);
}

/* The thinner its margins, the less is left to run once the transfers have ended. */
static struct box interior_of(struct search *search, const hazard_list *hazards, struct box box,
                              int axis, double fill_threads)
{
    double fills =
        (double)launch_block_threads(search->request->launch) * box_blocks(&box) / fill_threads;
    uint32_t widest = box.count[axis] / MARGIN_PARTS;
    if (fills < FILLS_TO_CUT || !widest)
        return is_clear(search, hazards, box) ? box : (struct box){0};
    uint32_t margin = (uint32_t)ceil(box.count[axis] / fills);
    if (is_clear(search, hazards, without_margins(box, axis, margin)))
        return widened(search, hazards, box, axis, margin);
    if (margin >= widest || !is_clear(search, hazards, without_margins(box, axis, widest)))
        return (struct box){0};
    do
        margin *= 2;
    while (margin < widest && !is_clear(search, hazards, without_margins(box, axis, margin)));
    return widened(search, hazards, box, axis, margin < widest ? margin : widest);
}

void interiors_find(const struct split_request *request, const struct split *split,
                    const struct backlog *backlog, double fill_threads, box_list *interiors)
{
    struct search search = search_for(request);
    interiors->count = 0;
    for (unsigned rank = 0; rank < split->boxes.count; rank++) {
        struct box box = split->boxes.at[rank];
        if (box_blocks(&box) && rank < backlog->ranks.count && backlog->ranks.at[rank].count)
            box = interior_of(&search, &backlog->ranks.at[rank], box, split->axis, fill_threads);
        VEC_PUSH(*interiors, box);
    }
    VEC_FREE(search.footprint.touches);
}

bool margins_may_hold(const struct split *split, double fetched)
{
    return fetched * MARGIN_PARTS <= 2 * split_bytes(split);
}

bool interiors_are_likely(const struct split *split, double fetched, double fill_threads)
{
    return split->ranks > 1 && !split->conflicts.all.count &&
           split->threads >= FILLS_TO_CUT * fill_threads * split->ranks &&
           margins_may_hold(split, 2 * fetched);
}
