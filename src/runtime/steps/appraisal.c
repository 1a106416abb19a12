#include "runtime/steps/appraisal.h"

#include <math.h>

static bool is_staged_copy(const struct item *item)
{
    const struct operation *operation = item->operation;
    return !item->kernel && operation && operation->copy.kind != COPY_MEMSET &&
           operation->copy.kind != COPY_WITHIN;
}

/* A launch that would be faster whole is not held back by its code. It is too small. */
static bool is_kept_whole(const struct item *item)
{
    if (item->place != PLACE_RANKS)
        return item->place == PLACE_GATHERED || item->kernel;
    if (!item->kernel)
        return false;
    const struct operation *stage = operation_main_stage(item->operation);
    return stage->reason && strcmp(stage->reason, reason_text(REASON_WHOLE_IS_FASTER)) != 0;
}

static enum limit limit_of(const struct item *item)
{
    if (is_kept_whole(item))
        return LIMIT_WHOLE_KERNELS;
    return is_staged_copy(item) || item->place == PLACE_HOME ? LIMIT_HOST : LIMIT_SMALL_LAUNCHES;
}

static uint32_t entry_of(const struct item *item)
{
    return item->kernel ? item->kernel->entry : 0;
}

/* After a gather all data must be spread again, so that is the cause of the others' transfers. */
static const struct item *find_gatherer(const struct window *window)
{
    const struct item *gatherer = NULL;
    VEC_EACH (item, window->items) {
        if (item->place == PLACE_GATHERED && item->moved > (gatherer ? gatherer->moved : 0))
            gatherer = item;
    }
    return gatherer;
}

struct losses appraise_losses(const struct window *window, double home_seconds,
                              struct slowdown slowdown)
{
    struct losses losses = {0};
    double ranks = window->placer->width, scale = slowdown.all / window->steps;
    const struct item *gatherer = find_gatherer(window);
    VEC_EACH (item, window->items) {
        double taken = item->taken + (slowdown.transfers - 1) * item->moving;
        double lost = scale * (taken - item->seconds / ranks);
        double moving =
            is_kept_whole(item) ? 0 : fmin(scale * slowdown.transfers * item->moving, lost);
        losses_note(&losses, limit_of(item), lost - moving, entry_of(item));
        losses_note(&losses, gatherer ? LIMIT_WHOLE_KERNELS : LIMIT_TRANSFERS, moving,
                    entry_of(gatherer ? gatherer : item));
    }
    losses_note(&losses, LIMIT_HOST, window_host_seconds(window, home_seconds) * (1 - 1 / ranks),
                0);
    return losses;
}

/* For each allocation, the stretch of it that each rank uses. */
struct needs {
    struct map by_allocation;
    unsigned ranks;
    uint64_t bytes[RANKS_MAX];
};

/* A rank has memory from its first access in an allocation to its last. */
static void need(struct needs *needs, const struct allocation *allocation, struct use use)
{
    struct extent *extents = map_get(&needs->by_allocation, &allocation, sizeof(void *));
    if (!extents) {
        extents = xcalloc(needs->ranks, sizeof *extents);
        map_put(&needs->by_allocation, &allocation, sizeof(void *), extents);
    }
    uint64_t start = use.region.start > allocation->start ? use.region.start : allocation->start;
    uint64_t end =
        region_end(use.region) < allocation->end ? region_end(use.region) : allocation->end;
    if (use.rank >= needs->ranks || start >= end)
        return;
    struct extent *own = &extents[use.rank], old = *own;
    *own = (struct extent){old.end && old.start < start ? old.start : start,
                           old.end > end ? old.end : end};
    needs->bytes[use.rank] += (own->end - own->start) - (old.end - old.start);
}

static void need_split(struct needs *needs, const struct split *split)
{
    VEC_EACH (claim, split->demand.claims) {
        VEC_EACH (use, claim->uses)
            need(needs, claim->allocation, *use);
    }
}

uint64_t appraise_memory(const struct window *window)
{
    struct needs needs = {.ranks = window->placer->width};
    bool gathers = false;
    VEC_EACH (item, window->items) {
        gathers |= item->place == PLACE_GATHERED;
        if (!item->kernel || !item->is_first || item->place == PLACE_GATHERED)
            continue;
        if (item->place != PLACE_RANKS)
            need_split(&needs, item->operation->whole);
        for (size_t i = 0; item->place == PLACE_RANKS && i < operation_stage_count(item->operation);
             i++)
            need_split(&needs, operation_stage(item->operation, i)->split);
    }
    if (gathers) {
        DIRECTORY_EACH (each, coherence_directory(window->placer->coherence), 0, UINT64_MAX)
            need(&needs, each, (struct use){region_span(each->start, each->size)});
    }
    uint64_t most = 0;
    for (unsigned rank = 0; rank < needs.ranks; rank++)
        most = needs.bytes[rank] > most ? needs.bytes[rank] : most;
    map_clear(&needs.by_allocation, free);
    return most;
}
