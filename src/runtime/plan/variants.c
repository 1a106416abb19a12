#include "runtime/plan/variants.h"

#include <string.h>

/* A walk makes blocks longer, so enough waves must be left for their last one not to matter. */
enum { WALK_MAX = 16, WAVES_LEFT = 12 };

/* So few blocks run at the same time anyway. */
enum { REUSE_LEAST = 8 };

static unsigned add_walk(const struct prospect *prospect, struct walk walk, struct variant *variant)
{
    uint32_t steps = walk.stride ? prospect->box.count[walk.axis] / walk.stride : 0;
    while (walk.length > steps || (uint64_t)walk.length * walk.stride > INT32_MAX / 2)
        walk.length /= 2;
    *variant = (struct variant){walk};
    return walk.length > 1;
}

unsigned variants_list(const struct prospect *prospect, struct variant variants[VARIANTS_MAX])
{
    unsigned count = 0, length = 1;
    while (length < WALK_MAX && 2 * length * WAVES_LEFT <= prospect->waves)
        length *= 2;
    if (prospect->freedom.walks) {
        count += add_walk(prospect, (struct walk){0, prospect->reuse, length}, variants + count);
        for (uint32_t axis = 3; axis--;)
            count += add_walk(prospect, (struct walk){axis, 1, length}, variants + count);
    }
    if (prospect->freedom.unrolls)
        variants[count++] = (struct variant){.unrolls = true};
    if (prospect->freedom.constants)
        variants[count++] = (struct variant){0};
    return count;
}

char *variants_describe(const struct variant *variant)
{
    struct walk walk = variant->walk;
    char *walks = walk.length ? xasprintf(", %u blocks in one (%u apart in %c)", walk.length,
                                          walk.stride, "xyz"[walk.axis])
                              : xstrdup("");
    char *all = xasprintf("%s%s%s", walks, variant->unrolls ? ", unrolled" : "",
                          variant->parameters ? ", with constants" : "");
    free(walks);
    return memmove(all, all + 2, strlen(all) - 1);
}

/* The lowest address that a block writes, or 0. */
static uint64_t first_written(struct memo *memo, const struct profile *profile,
                              const struct launch *launch, uint32_t block,
                              struct footprint *footprint)
{
    struct box box = {{block, launch->grid[1] / 2, launch->grid[2] / 2}, {1, 1, 1}};
    uint64_t lowest = 0;
    if (memo_evaluate(memo, profile, launch, &box, footprint, NULL) < 0)
        return 0;
    VEC_EACH (touch, footprint->touches) {
        if (touch->kind != TOUCH_READ && (!lowest || touch->region.start < lowest))
            lowest = touch->region.start;
    }
    return lowest;
}

/* The widest gap below `most` from a read to the next one. */
static uint64_t widest_gap(const struct footprint *footprint, uint64_t most)
{
    uint64_t widest = 0;
    VEC_EACH (touch, footprint->touches) {
        uint64_t gap = UINT64_MAX, start = touch->region.start;
        VEC_EACH (next, footprint->touches) {
            if (next->kind == TOUCH_READ && next->region.start > start &&
                next->region.start - start < gap)
                gap = next->region.start - start;
        }
        if (touch->kind == TOUCH_READ && gap < most && gap > widest)
            widest = gap;
    }
    return widest;
}

uint32_t variants_reuse(struct memo *memo, const struct profile *profile,
                        const struct launch *launch)
{
    struct footprint footprint = {.skips_overwrites = true};
    uint32_t blocks = launch->grid[0];
    uint64_t before = first_written(memo, profile, launch, blocks / 2 - (blocks > 1), &footprint);
    uint64_t after = first_written(memo, profile, launch, blocks / 2, &footprint);
    uint64_t advance = before && after > before ? after - before : 0;
    uint64_t gap = widest_gap(&footprint, advance * (blocks / 4));
    VEC_FREE(footprint.touches);
    return advance && gap >= REUSE_LEAST * advance ? (gap + advance / 2) / advance : 0;
}
