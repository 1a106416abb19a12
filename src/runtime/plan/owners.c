#include "runtime/plan/owners.h"

#include <math.h>

/* Columns are narrow if they take at most one in so many bytes of a row. */
enum { NARROW_PART = 8 };

/* A use that is so many times smaller than the largest does not count. */
enum { NEGLIGIBLE = 16 };

/* Uses that span less than this part of an allocation say nothing about the rest of it. */
static const double REACH_LEAST = 0.25;

enum { ALIGNMENT = 4 };

/* A border is moved to a round number of slabs, in steps of at most this part of a share. */
enum { ROUNDING_PARTS = 32 };

static int compare_starts(const void *a, const void *b)
{
    const struct use *x = a, *y = b;
    return (x->region.start > y->region.start) - (x->region.start < y->region.start);
}

/* The claim's writes, or if it has none its reads, in the order of their addresses. */
static use_list main_uses(const struct claim *claim)
{
    use_list uses = {0};
    uint64_t largest = 0;
    VEC_EACH (use, claim->uses) {
        if ((use->kind != TOUCH_READ) == claim->writes && region_bytes(use->region) > largest)
            largest = region_bytes(use->region);
    }
    VEC_EACH (use, claim->uses) {
        if ((use->kind != TOUCH_READ) == claim->writes && use->merger == MERGER_NOT &&
            region_bytes(use->region) * NEGLIGIBLE >= largest)
            VEC_PUSH(uses, (struct use){use->region, TOUCH_READ, use->rank});
    }
    if (uses.count)
        qsort(uses.at, uses.count, sizeof *uses.at, compare_starts);
    return uses;
}

/* Joins each rank's consecutive uses into one span. Returns false if ranks' spans interleave. */
static bool join_runs(const use_list *uses, use_list *runs)
{
    VEC_EACH (use, *uses) {
        struct use *last = runs->count ? &VEC_LAST(*runs) : NULL;
        if (!last || last->rank != use->rank)
            VEC_PUSH(*runs, (struct use){region_hull(use->region), .rank = use->rank});
        else if (region_end(use->region) > region_end(last->region))
            last->region.length = region_end(use->region) - last->region.start;
    }
    for (size_t i = 1; i < runs->count; i++) {
        struct region before = runs->at[i - 1].region, after = runs->at[i].region;
        if (before.start + before.length / 2 >= after.start + after.length / 4 ||
            region_end(before) > after.start + after.length * 3 / 4)
            return false;
    }
    return runs->count != 0;
}

/* Appends the bytes up to `end`, as far as they lie in the allocation and are not there yet. */
static void extend(struct layout *layout, const struct allocation *allocation, uint64_t end,
                   unsigned rank)
{
    uint64_t start = layout->bands.count ? VEC_LAST(layout->bands).end : allocation->start;
    struct rankset owner = rankset_of(rank);
    end = end < allocation->end ? end / ALIGNMENT * ALIGNMENT : allocation->end;
    if (end > start)
        layout_append_span(layout, start, end, &owner);
}

/* Gaps and overlaps between two ranks' runs, which are margins and halos, are shared equally. */
static struct layout *from_runs(const struct allocation *allocation, const use_list *runs)
{
    struct layout *owners = layout_create();
    VEC_EACH (run, *runs) {
        bool is_last = run == &VEC_LAST(*runs);
        extend(owners, allocation,
               is_last ? allocation->end : (region_end(run->region) + run[1].region.start) / 2,
               run->rank);
    }
    return owners;
}

/* Each rank owns just what it uses, and nobody the rest. NULL if that is too fine to track. */
static struct layout *from_pattern(const struct allocation *allocation, const use_list *uses)
{
    struct moves moves = {0};
    struct layout *nobody = layout_held_by(BLANK, allocation->start, allocation->end);
    struct layout *owners = overlay(nobody, uses, &moves, NULL);
    layout_release(nobody);
    moves_clear(&moves);
    return owners;
}

static double reach_of(const use_list *uses)
{
    uint64_t end = 0;
    VEC_EACH (use, *uses)
        end = region_end(use->region) > end ? region_end(use->region) : end;
    return uses->count ? (double)(end - uses->at->region.start) : 0;
}

struct layout *owners_of_claim(const struct claim *claim)
{
    const struct allocation *allocation = claim->allocation;
    use_list uses = main_uses(claim), runs = {0};
    struct layout *owners = NULL;
    if (!allocation->is_arena && reach_of(&uses) >= REACH_LEAST * (double)allocation->size)
        owners = join_runs(&uses, &runs) ? from_runs(allocation, &runs)
                                         : from_pattern(allocation, &uses);
    VEC_FREE(uses);
    VEC_FREE(runs);
    return owners;
}

bool owners_see_two_arrays(const struct claim *claim, uint64_t pointer)
{
    bool has_before = false, has_after = false;
    VEC_EACH (use, claim->uses) {
        if (use->region.start < pointer && region_end(use->region) > pointer)
            return false;
        has_before |= use->region.start < pointer;
        has_after |= use->region.start >= pointer;
    }
    return has_before && has_after;
}

double owners_bytes_out_of_order(const struct claim *claim)
{
    use_list uses = claim->writes ? main_uses(claim) : (use_list){0}, runs = {0};
    double bytes = 0;
    VEC_EACH (use, uses)
        bytes += (double)region_bytes(use->region);
    /* Each further array of the arena starts with the first rank again. */
    bool is_ordered = join_runs(&uses, &runs);
    size_t rises = 0;
    for (size_t i = 1; i < runs.count; i++)
        rises += runs.at[i].rank > runs.at[i - 1].rank;
    is_ordered &= 2 * rises + 1 >= runs.count;
    VEC_FREE(uses);
    VEC_FREE(runs);
    return is_ordered ? 0 : bytes;
}

static bool has_run_for_each(const struct layout *owners, unsigned ranks)
{
    if (!owners || owners->bands.count != ranks || owners->pieces.count != ranks)
        return false;
    for (unsigned rank = 0; rank < ranks; rank++) {
        struct rankset owner = rankset_of(rank);
        if (!rankset_equal(&owners->pieces.at[rank].holders, &owner))
            return false;
    }
    return true;
}

struct layout *owners_balance(const struct split *split, const struct claim *claim,
                              const double *loads, const uint32_t *speeds, bool rounds_borders)
{
    const struct allocation *allocation = claim->allocation;
    unsigned ranks = split->boxes.count;
    if (ranks < 2 || !has_run_for_each(allocation->owners, ranks))
        return NULL;
    const struct band *runs = allocation->owners->bands.at;
    /* Boundaries move by whole slabs of blocks: by planes of a cube, say. */
    double slab =
        ranks > 2 ? (double)(runs[1].end - runs[1].start) / split->boxes.at[1].count[split->axis]
                  : ALIGNMENT;
    while (rounds_borders && 2 * slab * ROUNDING_PARTS * ranks <= (double)allocation->size &&
           fmod((double)(runs[0].end - allocation->start), 2 * slab) == 0)
        slab *= 2;
    double work = 0, speed = 0;
    for (unsigned rank = 0; rank < ranks; rank++) {
        work += loads[rank] * speeds[rank];
        speed += speeds[rank];
    }
    struct layout *owners = layout_create();
    double wanted = 0, passed = 0;
    for (unsigned rank = 0, run = 0; rank < ranks - 1; rank++) {
        wanted += work * speeds[rank] / speed;
        for (; run < ranks - 1 && passed + loads[run] * speeds[run] <= wanted; run++)
            passed += loads[run] * speeds[run];
        double part = (wanted - passed) / (loads[run] * speeds[run] + 1e-30);
        double offset = (double)(runs[run].start - allocation->start) +
                        part * (double)(runs[run].end - runs[run].start);
        double anchor = (double)(runs[0].end - allocation->start);
        offset = anchor + round((offset - anchor) / slab) * slab;
        extend(owners, allocation, allocation->start + (uint64_t)fmax(offset, 0), rank);
    }
    extend(owners, allocation, allocation->end, ranks - 1);
    return owners;
}

/* Receivers mostly lie in long runs, so only the ends of each run are noted, and then summed up. */
static void add_multicasts(const struct moves *moves, double *bytes)
{
    if (!moves->multicasts.count)
        return;
    double changes[HOLDERS] = {0}, sum = 0;
    VEC_EACH (multicast, moves->multicasts) {
        double size = (double)region_bytes(multicast->region);
        struct rankset edges = rankset_edges(&multicast->receivers);
        RANKSET_EACH (rank, &edges)
            changes[rank] += rankset_has(&multicast->receivers, rank) ? size : -size;
    }
    for (unsigned rank = 0; rank < RANKS_MAX; rank++)
        bytes[rank] += sum += changes[rank];
}

static void add_distance(const struct claim *claim, bool only_writes, double *bytes)
{
    use_list uses = {0};
    struct moves moves = {0};
    VEC_EACH (use, claim->uses) {
        if (use->merger == MERGER_NOT && (!only_writes || use->kind != TOUCH_READ))
            VEC_PUSH(uses, (struct use){use->region, TOUCH_READ, use->rank});
    }
    struct layout *after = overlay(owners_or_holders(claim->allocation), &uses, &moves, NULL);
    if (!after)
        bytes[HOME] += (double)claim->allocation->size;
    VEC_EACH (transfer, moves.transfers)
        bytes[transfer->to] += transfer->from == ZEROS ? 0 : (double)region_bytes(transfer->region);
    add_multicasts(&moves, bytes);
    layout_release(after);
    moves_clear(&moves);
    VEC_FREE(uses);
}

double owners_distance(const struct claim *claim)
{
    double bytes[RANKS_MAX] = {0}, most = 0;
    add_distance(claim, false, bytes);
    if (claim->writes)
        add_distance(claim, true, bytes);
    for (unsigned rank = 0; rank < RANKS_MAX; rank++)
        most = bytes[rank] > most ? bytes[rank] : most;
    return most;
}

static bool crosses(const struct claim *claim, const struct band *band)
{
    VEC_EACH (use, claim->uses) {
        struct region rows = use->region;
        if (rows.count > 1 && rows.stride != band->period && rows.start < band->end &&
            region_end(rows) > band->start)
            return true;
    }
    return false;
}

/* Whether the rank alone holds all of each period but for narrow columns. */
static bool holds_nearly_all(const struct layout *layout, const struct band *band, unsigned rank)
{
    uint64_t held = 0, start = 0;
    const struct piece *pieces = &layout->pieces.at[band->first_piece];
    for (uint32_t i = 0; i < band->piece_count; start = pieces[i++].end)
        held += rankset_has(&pieces[i].holders, rank) && rankset_count(&pieces[i].holders) == 1
                    ? pieces[i].end - start
                    : 0;
    return band->period - held <= band->period / NARROW_PART;
}

static void recall_band(struct demand *recall, struct allocation *allocation,
                        const struct band *band)
{
    VEC_EACH (run, allocation->owners->bands) {
        uint64_t start = run->start > band->start ? run->start : band->start;
        uint64_t end = run->end < band->end ? run->end : band->end;
        int owner = rankset_next(&allocation->owners->pieces.at[run->first_piece].holders, 0);
        if (start < end && !run->period && owner >= 0 && owner < HOST &&
            holds_nearly_all(allocation->layout, band, owner))
            demand_add_to(recall, allocation,
                          (struct use){region_span(start, end - start), TOUCH_WRITE, owner});
    }
}

struct demand owners_recall(const struct demand *demand)
{
    struct demand recall = {0};
    VEC_EACH (claim, demand->claims) {
        VEC_EACH (band, claim->allocation->layout->bands) {
            if (band->period && claim->allocation->owners && crosses(claim, band))
                recall_band(&recall, claim->allocation, band);
        }
    }
    return recall;
}
