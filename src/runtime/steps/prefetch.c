#include "runtime/steps/prefetch.h"

/* Reads move forward by at most so many items. */
enum { REACH = 16 };

/* The claim of a launch on the ranks that only reads the allocation, or NULL. */
static struct claim *reading_claim(const struct item *item, const struct allocation *allocation)
{
    bool is_plain = item->place == PLACE_RANKS && !item->operation->stages.count;
    struct split *split = is_plain ? item->operation->split : NULL;
    const struct claim *claim = split ? demand_claim(&split->demand, allocation) : NULL;
    return claim && !claim->writes ? (struct claim *)claim : NULL;
}

static bool may_write(const struct item *item, const struct allocation *allocation)
{
    if (item->place == PLACE_GATHERED || item->discards == allocation)
        return true;
    struct region all = region_span(allocation->start, allocation->end - allocation->start);
    for (size_t i = 0; item->operation && i < item->operation->reach.count; i++) {
        const struct use *use = &item->operation->reach.at[i];
        if (use->kind != TOUCH_READ && regions_may_meet(region_hull(use->region), all))
            return true;
    }
    return false;
}

static bool fetches(const struct item *item, const struct allocation *allocation)
{
    VEC_EACH (each, item->fetched) {
        if (*each == allocation)
            return true;
    }
    return false;
}

/*
 * The first item since the allocation was written that fetches some of it, or NULL. A window may
 * start anywhere in the step, so its last items also come before its first.
 */
static struct item *first_fetcher(struct window *window, size_t index,
                                  const struct allocation *allocation)
{
    struct item *first = NULL;
    size_t count = window->items.count;
    for (size_t back = 1; back <= REACH && back < count; back++) {
        struct item *item = &window->items.at[(index + count - back) % count];
        if (may_write(item, allocation))
            break;
        if (fetches(item, allocation) && reading_claim(item, allocation))
            first = item;
    }
    return first;
}

/* Returns false, and changes nothing, if the uses together would be too intricate. */
static bool add_reads(struct claim *claim, const struct claim *from)
{
    size_t count = claim->uses.count;
    VEC_EACH (use, from->uses)
        VEC_PUSH(claim->uses, *use);
    if (demand_check(&(struct demand){{claim, 1, 1}}, NULL) < 0) {
        claim->uses.count = count;
        return false;
    }
    return true;
}

bool prefetch_hoist(struct window *window)
{
    bool has_added = false;
    for (size_t index = 0; index < window->items.count; index++) {
        const struct item *item = &window->items.at[index];
        for (size_t i = 0; i < item->fetched.count && item->is_first; i++) {
            const struct allocation *allocation = item->fetched.at[i];
            const struct claim *claim = reading_claim(item, allocation);
            struct item *first = claim ? first_fetcher(window, index, allocation) : NULL;
            if (first && first->operation != item->operation)
                has_added |= add_reads(reading_claim(first, allocation), claim);
        }
    }
    return has_added;
}
