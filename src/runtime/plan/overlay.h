/* The memory rules, applied to one allocation: what must move, and who holds what afterwards. */
#pragma once

#include "common/region.h"
#include "runtime/plan/layout.h"

/* What one rank may do to some bytes. */
struct use {
    struct region region;
    enum touch_kind kind;
    unsigned rank;
};

struct transfer {
    struct region region;
    uint32_t from, to;
};

typedef VEC(struct use) use_list;
typedef VEC(struct transfer) transfer_list;

/*
 * Returns the layout after `uses`, and appends the transfers that must come before them. The parts
 * of a use outside the layout are ignored. Fails if two ranks may write one byte, or if strides
 * combine to a pattern that is too fine to track. Uses of home without strides never fail.
 */
struct layout *overlay(const struct layout *before, const use_list *uses, transfer_list *transfers,
                       struct error *error);
