#include "mapa/profile/overwrite.h"

#include "mapa/profile/tile.h"
#include "mapa/profile/touches.h"

/* How many two-way choices a store's condition and address may open. Each case has its own tile. */
#define TILE_CHOICES 4

/* After this many steps no more stores are tried. */
#define MAX_STEPS 50000

/* Bytes that the reads break into more regions than this are not worth telling apart. */
#define MAX_PIECES 16

struct search {
    struct evaluator e;
    const struct footprint *reads;
    struct footprint proved; /* touches without a style */
    region_list pieces, inside, outside;
};

/* What a read may cover in any launch, as seen from a region that slides. False if that is vast. */
static bool relative_region(const struct series *series, const struct touch *read, int64_t slide,
                            struct region *region)
{
    *region = read->region;
    if (read->slide == slide)
        return true;
    struct range bytes = {region->start, region_end(*region)};
    bytes = swept_range(series, bytes, (wide)read->slide - slide);
    *region = region_span(bytes.lo, bytes.hi - bytes.lo);
    return range_within(bytes, window(64, false));
}

static void remove_read(struct search *search, const struct touch *read, int64_t slide)
{
    struct region cut;
    bool is_bounded = relative_region(search->e.series, read, slide, &cut);
    search->inside.count = search->outside.count = 0;
    VEC_EACH (piece, search->pieces) {
        if (is_bounded && !region_divide(*piece, cut, &search->inside, &search->outside))
            region_divide(*piece, region_hull(cut), &search->inside, &search->outside);
    }
    search->pieces.count = 0;
    for (size_t i = 0; search->outside.count <= MAX_PIECES && i < search->outside.count; i++)
        VEC_PUSH(search->pieces, search->outside.at[i]);
}

static void try_tile(struct search *search, const struct certain_store *store,
                     const struct tile *tile)
{
    VEC_EACH (read, search->reads->touches)
        remove_read(search, read, tile->slide);
    if (!search->pieces.count || !tile_prove(&search->e, store, tile))
        return;
    VEC_EACH (piece, search->pieces)
        touches_merge(&(struct sink){&search->proved},
                      (struct touch){*piece, TOUCH_OVERWRITE, .slide = tile->slide});
}

static void try_store(struct search *search, const struct certain_store *store)
{
    struct evaluator *e = &search->e;
    struct evaluator_mark mark = evaluator_mark(e);
    struct cases cases = {.limit = TILE_CHOICES};
    while (e->facts.steps < MAX_STEPS) {
        struct tile tile;
        e->cases = cases;
        search->pieces.count = 0;
        bool guessed = tile_guess(e, store, &tile, &search->pieces);
        cases = e->cases;
        evaluator_rewind(e, &mark);
        if (guessed)
            try_tile(search, store, &tile);
        if (!cases_next(&cases))
            return;
    }
}

/* Rows with small gaps are not taken out of a span: to fetch only the gaps would cost more. */
static bool is_candidate(const struct touch *write, const struct touch *proved)
{
    struct region rows = proved->region;
    return write->kind == TOUCH_WRITE && !write->anywhere && write->slide == proved->slide &&
           (rows.count == 1 || write->region.count > 1 || rows.stride - rows.length > SMALL_GAP);
}

/* Splits a write into `inside` and `outside`. False unless the first has whole units, and some. */
static bool divide_write(struct search *search, const struct touch *write, struct region proved)
{
    search->inside.count = search->outside.count = 0;
    if (!region_divide(write->region, proved, &search->inside, &search->outside))
        return false;
    uint64_t offsets = write->slide;
    VEC_EACH (part, search->inside)
        offsets |= part->start | part->length | part->stride;
    return search->inside.count && (!write->style.unit || offsets % write->style.unit == 0);
}

static void add_parts(struct footprint *parts, const region_list *regions, struct touch model,
                      enum touch_kind kind)
{
    model.kind = kind;
    VEC_EACH (region, *regions) {
        model.region = *region;
        VEC_PUSH(parts->touches, model);
    }
}

static void carve(struct search *search, struct footprint *footprint, const struct touch *proved)
{
    struct footprint parts = {0};
    for (size_t i = footprint->touches.count; i-- > 0;) {
        struct touch write = footprint->touches.at[i];
        if (!is_candidate(&write, proved) || !divide_write(search, &write, proved->region))
            continue;
        footprint->touches.at[i] = footprint->touches.at[--footprint->touches.count];
        add_parts(&parts, &search->inside, write, TOUCH_OVERWRITE);
        add_parts(&parts, &search->outside, write, TOUCH_WRITE);
    }
    VEC_EACH (part, parts.touches)
        touches_merge(&(struct sink){footprint, .keeps_reads = true}, *part);
    VEC_FREE(parts.touches);
}

static bool may_overwrite(const struct footprint *footprint, const struct footprint *reads)
{
    /* Where allocations end is not known here, so such a read might be of any store's bytes. */
    VEC_EACH (read, reads->touches) {
        if (read->anywhere)
            return false;
    }
    VEC_EACH (touch, footprint->touches) {
        if (touch->kind == TOUCH_WRITE)
            return true;
    }
    return false;
}

void mark_overwrites(struct footprint *footprint, const struct footprint *reads,
                     const struct subject *subject)
{
    if (!may_overwrite(footprint, reads))
        return;
    static const struct inspection no_answers;
    struct search search = {.reads = reads};
    evaluator_init(&search.e, subject, &no_answers);
    VEC_EACH (store, subject->profile->certain_stores)
        try_store(&search, store);
    VEC_EACH (proved, search.proved.touches)
        carve(&search, footprint, proved);
    footprint->steps += search.e.facts.steps;
    evaluator_release(&search.e);
    VEC_FREE(search.proved.touches);
    VEC_FREE(search.pieces);
    VEC_FREE(search.inside);
    VEC_FREE(search.outside);
}
