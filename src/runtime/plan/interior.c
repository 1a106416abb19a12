#include "runtime/plan/interior.h"

/* A margin is this part of a box: enough to fill a GPU, and to cover any usual halo. */
enum { MARGIN_PARTS = 8 };

struct search {
    const struct split_request *request;
    VEC(struct region) moving; /* bytes that the interior must not touch */
    struct footprint footprint;
};

static bool is_clear(struct search *search, const struct box *box)
{
    if (footprint_evaluate(search->request->profile, search->request->launch, box,
                           &search->footprint, NULL) < 0)
        return false;
    VEC_EACH (touch, search->footprint.touches) {
        VEC_EACH (region, search->moving) {
            if (touch->anywhere || regions_may_meet(touch->region, *region))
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
    if (!margin || !search->moving.count || !is_clear(search, &middle))
        return (struct box){0};
    /* The first and the last rank have one neighbour. */
    for (uint32_t skipped = 0; skipped <= margin; skipped += margin) {
        struct box wider = middle;
        wider.first[axis] = box.first[axis] + skipped;
        wider.count[axis] += margin;
        if (is_clear(search, &wider))
            return wider;
    }
    return middle;
}

void interiors_find(const struct split_request *request, const struct split *split,
                    const struct plan *plan, double least_threads, box_list *interiors)
{
    struct search search = {request};
    interiors->count = 0;
    if (split->contests.all.count || !plan->transfers.count || VEC_LAST(plan->transfers).phase)
        return;
    for (unsigned rank = 0; rank < split->boxes.count; rank++) {
        struct box box = split->boxes.at[rank];
        double threads = (double)launch_block_threads(request->launch) * box.count[0] *
                         box.count[1] * box.count[2];
        search.moving.count = 0;
        VEC_EACH (transfer, plan->transfers) {
            if (transfer->to == rank || (transfer->from == rank && transfer->overwritten))
                VEC_PUSH(search.moving, transfer->region);
        }
        VEC_PUSH(*interiors, threads < least_threads ? (struct box){0}
                                                     : interior_of(&search, box, split->axis));
    }
    VEC_FREE(search.moving);
    VEC_FREE(search.footprint.touches);
}
