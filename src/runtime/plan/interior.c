#include "runtime/plan/interior.h"

#include "runtime/plan/series.h"

/* A margin is this part of a box: enough to fill a GPU, and to cover any usual halo. */
enum { MARGIN_PARTS = 8 };

/* The bytes that a rank's interior must not touch. */
struct moving {
    VEC(struct region) regions;
    unsigned peer; /* the last that any go to or come from */
    bool has_more_peers;
};

struct search {
    const struct split_request *request;
    const struct moving *moving;
    struct footprint footprint;
};

static bool is_clear(struct search *search, const struct box *box)
{
    if (memo_evaluate(search->request->memo, search->request->profile, search->request->launch, box,
                      &search->footprint, NULL) < 0)
        return false;
    VEC_EACH (touch, search->footprint.touches) {
        VEC_EACH (region, search->moving->regions) {
            struct region swept = touch->slide ? series_sweep(touch->region, touch->slide,
                                                              search->request->series->length)
                                               : touch->region;
            if (touch->anywhere || regions_may_meet(swept, *region))
                return false;
        }
    }
    return true;
}

static struct box interior_of(struct search *search, struct box box, int axis)
{
    uint32_t margin = box.count[axis] / MARGIN_PARTS;
    struct box middle = box;
    middle.first[axis] += margin;
    middle.count[axis] -= 2 * margin;
    if (!margin || !search->moving->regions.count || !is_clear(search, &middle))
        return (struct box){0};
    /* The first and the last rank have one neighbour. */
    for (uint32_t skipped = 0; skipped <= margin && !search->moving->has_more_peers;
         skipped += margin) {
        struct box wider = middle;
        wider.first[axis] = box.first[axis] + skipped;
        wider.count[axis] += margin;
        if (is_clear(search, &wider))
            return wider;
    }
    return middle;
}

static void note_move(struct moving *moving, struct region region, unsigned peer)
{
    moving->has_more_peers |= moving->regions.count && moving->peer != peer;
    moving->peer = peer;
    VEC_PUSH(moving->regions, region);
}

void interiors_find(const struct split_request *request, const struct split *split,
                    const struct plan *plan, double least_threads, box_list *interiors)
{
    struct search search = {request, .footprint.series = request->series};
    interiors->count = 0;
    if (split->conflicts.all.count || !plan->transfers.count || VEC_LAST(plan->transfers).phase)
        return;
    struct moving *by_holder = xcalloc(HOLDERS, sizeof *by_holder);
    VEC_EACH (transfer, plan->transfers) {
        note_move(&by_holder[transfer->to], transfer->region, transfer->from);
        if (transfer->overwritten)
            note_move(&by_holder[transfer->from], transfer->region, transfer->to);
    }
    for (unsigned rank = 0; rank < split->boxes.count; rank++) {
        struct box box = split->boxes.at[rank];
        double threads = (double)launch_block_threads(request->launch) * box.count[0] *
                         box.count[1] * box.count[2];
        search.moving = &by_holder[rank];
        VEC_PUSH(*interiors, threads < least_threads ? (struct box){0}
                                                     : interior_of(&search, box, split->axis));
    }
    for (unsigned holder = 0; holder < HOLDERS; holder++)
        VEC_FREE(by_holder[holder].regions);
    free(by_holder);
    VEC_FREE(search.footprint.touches);
}
