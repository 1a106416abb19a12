#include "runtime/plan/overlay.h"

#include "common/reason.h"
#include "runtime/plan/sweep.h"

/* Halos go to one or two ranks, and gain nothing from being relayed. */
enum { HALO_RECEIVERS = 2 };

struct overlay {
    struct sweeper sweeper;
    struct layout *after;
    struct moves *moves;
    struct tally needers, writers, mergers, droppers;
    int fresh; /* how many of the mergers' uses are MERGER_OF_FRESH */
    VEC(struct piece) pattern;
};

static void count(struct sweeper *sweeper, const struct use *use, int change)
{
    struct overlay *overlay = (struct overlay *)sweeper;
    if (use->drops)
        tally_change(&overlay->droppers, use->rank, change);
    else if (use->kind != TOUCH_OVERWRITE)
        tally_change(&overlay->needers, use->rank, change);
    if (use->kind != TOUCH_READ)
        tally_change(&overlay->writers, use->rank, change);
    if (use->merger != MERGER_NOT)
        tally_change(&overlay->mergers, use->rank, change);
    if (use->merger == MERGER_OF_FRESH)
        overlay->fresh += change;
}

/* Ranks are numbered node by node, so the nearest holder tends to be on the same node. */
static unsigned nearest_holder(const struct rankset *holders, int rank)
{
    if (rankset_has(holders, ZEROS))
        return ZEROS;
    rank = rank == HOST ? HOME : rank;
    int below = rankset_previous(holders, rank), above = rankset_next(holders, rank);
    return below < 0 || (above >= 0 && above < HOST && above - rank < rank - below) ? above : below;
}

static void add_transfers(struct overlay *overlay, const struct cell *cell, unsigned to)
{
    unsigned from = nearest_holder(cell->holders, (int)to);
    bool overwritten = rankset_has(&overlay->writers.ranks, from);
    struct region regions[2];
    for (int i = 0, parts = cell_regions(cell, regions); i < parts; i++)
        VEC_PUSH(overlay->moves->transfers, (struct transfer){regions[i], from, to, overwritten});
}

/* Gives ranks the cell's bytes. They all have the same nearest holder. */
static void add_multicasts(struct overlay *overlay, const struct cell *cell, unsigned from,
                           const struct rankset *receivers)
{
    if (from == ZEROS || rankset_has(receivers, HOST) ||
        rankset_count(receivers) <= HALO_RECEIVERS) {
        RANKSET_EACH (rank, receivers)
            add_transfers(overlay, cell, rank);
        return;
    }
    struct region regions[2];
    for (int i = 0, parts = cell_regions(cell, regions); i < parts; i++)
        VEC_PUSH(overlay->moves->multicasts,
                 (struct multicast){regions[i], from, overlay->writers.members != 0, *receivers});
}

static void supply(struct overlay *overlay, const struct cell *cell, struct rankset lacking)
{
    for (int rank; (rank = rankset_next(&lacking, 0)) >= 0;) {
        unsigned from = nearest_holder(cell->holders, rank);
        int next = rankset_next(cell->holders, (int)from + 1);
        bool is_last = next < 0 || next >= HOST || rank == HOST;
        struct rankset near = is_last ? lacking : rankset_below(&lacking, (from + next) / 2 + 1);
        add_multicasts(overlay, cell, from, &near);
        lacking = rankset_without(&lacking, &near);
    }
}

static void record(struct overlay *overlay, const struct cell *cell, const struct rankset *holders)
{
    const struct stretch *stretch = &cell->stretch;
    if (stretch->period == stretch->end - stretch->start) {
        layout_append_span(overlay->after, cell->start, cell->end, holders);
        return;
    }
    if (!overlay->pattern.count || !rankset_equal(&VEC_LAST(overlay->pattern).holders, holders))
        VEC_PUSH(overlay->pattern, (struct piece){0, *holders});
    VEC_LAST(overlay->pattern).end = cell->end - stretch->start;
    if (VEC_LAST(overlay->pattern).end == stretch->period) {
        layout_append_pattern(overlay->after, stretch->start, stretch->end, overlay->pattern.at,
                              overlay->pattern.count);
        overlay->pattern.count = 0;
    }
}

static int settle(struct sweeper *sweeper, const struct cell *cell, struct error *error)
{
    struct overlay *overlay = (struct overlay *)sweeper;
    const struct tally *keepers = overlay->mergers.members ? &overlay->mergers : &overlay->writers;
    if (keepers->members > 1)
        return fail_for(error, REASON_SAME_BYTES);
    const struct tally *needers = overlay->fresh ? &overlay->mergers : &overlay->needers;
    /* In most cells nothing moves. */
    if (!overlay->droppers.members &&
        (!needers->members || (rankset_includes(cell->holders, &needers->ranks) &&
                               !rankset_has(cell->holders, BLANK)))) {
        record(overlay, cell, keepers->members ? &keepers->ranks : cell->holders);
        return 0;
    }
    /* Blank bytes are whatever the one rank that needs them has there. Several must agree. */
    struct cell filled = *cell;
    struct rankset source = needers->members > 1 ? rankset_of(ZEROS) : needers->ranks;
    if (needers->members && rankset_has(cell->holders, BLANK)) {
        filled.holders = &source;
        cell = &filled;
    }
    supply(overlay, cell, rankset_without(&needers->ranks, cell->holders));
    struct rankset next = rankset_with(cell->holders, &needers->ranks);
    if (overlay->droppers.members) {
        next = rankset_without(&next, &overlay->droppers.ranks);
        if (rankset_next(&next, 0) < 0) {
            add_transfers(overlay, cell, HOST);
            rankset_add(&next, HOST);
        }
    }
    record(overlay, cell, keepers->members ? &keepers->ranks : &next);
    return 0;
}

static void keep_band(struct sweeper *sweeper, const struct layout *before, const struct band *band)
{
    layout_append_pattern(((struct overlay *)sweeper)->after, band->start, band->end,
                          &before->pieces.at[band->first_piece], band->piece_count);
}

struct layout *overlay(const struct layout *before, const use_list *uses, struct moves *moves,
                       struct error *error)
{
    struct overlay state = {{count, settle, keep_band}, layout_create(), moves};
    VEC_RESERVE(state.after->bands, before->bands.count);
    VEC_RESERVE(state.after->pieces, before->pieces.count);
    if (sweep(before, uses, &state.sweeper, error) < 0) {
        layout_release(state.after);
        state.after = NULL;
    }
    VEC_FREE(state.pattern);
    return state.after;
}
