/* What ranks may do to bytes, and what moves between them. */
#pragma once

#include "common/alloc.h"
#include "common/region.h"
#include "runtime/plan/rankset.h"

/* Where several ranks may write, one of them merges their writes and holds the result. */
enum merger {
    MERGER_NOT,
    MERGER_OF_COPIES, /* all start from the current bytes */
    MERGER_OF_FRESH,  /* the others start from the identity of an atomic, and need no copy */
};

struct use {
    struct region region;
    enum touch_kind kind;
    unsigned rank;
    struct write_style style;
    enum merger merger;
    bool drops; /* the rank only gives up its copy; a last one goes to the host */
};

struct transfer {
    struct region region;
    uint32_t from, to;
    bool overwritten; /* the sender's kernel may write some of these bytes */
    uint8_t phase;    /* it starts when its sender has received those of earlier phases */
};

/* Bytes that several ranks need of one holder. An all-gather is one of these for each rank. */
struct multicast {
    struct region region;
    uint32_t from;
    bool overwritten; /* some rank's kernel may write some of these bytes */
    struct rankset receivers;
};

typedef VEC(struct use) use_list;
typedef VEC(struct transfer) transfer_list;

enum which_uses { ALL_USES, ONLY_WRITES };

/* From the first byte of those uses to their last. Without any, it starts at UINT64_MAX and ends at
 * 0. */
static inline struct extent uses_extent(const use_list *uses, enum which_uses which)
{
    struct extent all = {UINT64_MAX, 0};
    VEC_EACH (use, *uses) {
        if (which == ONLY_WRITES && use->kind == TOUCH_READ)
            continue;
        all.start = use->region.start < all.start ? use->region.start : all.start;
        all.end = region_end(use->region) > all.end ? region_end(use->region) : all.end;
    }
    return all;
}

static inline bool uses_may_write(const use_list *uses, struct region region)
{
    VEC_EACH (use, *uses) {
        if (use->kind != TOUCH_READ && regions_may_meet(use->region, region))
            return true;
    }
    return false;
}

/* What must move, before a way is chosen for the multicasts. Starts as all zeros. */
struct moves {
    transfer_list transfers;
    VEC(struct multicast) multicasts;
};

static inline void moves_clear(struct moves *moves)
{
    VEC_FREE(moves->transfers);
    VEC_FREE(moves->multicasts);
}

/* Widens `region` if each row of `next` starts where one of its own ends. */
static inline bool region_extend(struct region *region, struct region next)
{
    if (region->stride != next.stride || region->count != next.count ||
        region->start + region->length != next.start)
        return false;
    *region = region_rows(region->start, region->length + next.length, next.stride, next.count);
    return true;
}

/* The same for transfers that go the same way. The host keeps each allocation in another place. */
static inline bool transfer_extend(struct transfer *last, const struct transfer *next)
{
    if (last->from != next->from || last->to != next->to || last->phase != next->phase ||
        last->from == HOST || last->to == HOST || !region_extend(&last->region, next->region))
        return false;
    last->overwritten |= next->overwritten;
    return true;
}
