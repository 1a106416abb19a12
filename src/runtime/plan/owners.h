/*
 * Owners say which rank is meant to hold each byte of an allocation throughout a step. The step's
 * heaviest launches choose them, and all other operations are cut to follow them. They only guide
 * those cuts: what is current where is the business of the layouts. This does no I/O.
 */
#pragma once

#include "runtime/plan/split.h"

/* The layout that operations on the allocation should follow: its owners, or else its holders. */
static inline const struct layout *owners_or_holders(const struct allocation *allocation)
{
    return allocation->owners ? allocation->owners : allocation->layout;
}

/*
 * Owners such that the ranks of a claim use their own bytes. The caller releases the layout. It is
 * NULL if the claim reaches only a small part of the allocation, or is too intricate.
 */
struct layout *owners_of_claim(const struct claim *claim);

/* Whether the claim has two separate parts, of which the second begins at `pointer`. */
bool owners_see_two_arrays(const struct claim *claim, uint64_t pointer);

/* What the claim writes, or 0 if the ranks write a run each of every array, in their order. */
double owners_bytes_out_of_order(const struct claim *claim);

/*
 * New owners for an allocation of an even split, such that ranks with these loads would get equal
 * ones. Returns NULL unless each rank owns one run of it. The caller releases the layout.
 *
 * With `rounds_borders`, a share may be off by 3%, so that its borders are at round numbers of
 * slabs. Launches with other blocks can then have the same borders, and need exchange no slivers.
 */
struct layout *owners_balance(const struct split *split, const struct claim *claim,
                              const double *loads, const uint32_t *speeds, bool rounds_borders);

/* The bytes that the busiest rank would get from their owners, or give back, to meet the claim. */
double owners_distance(const struct claim *claim);

/*
 * Planning across two different strides takes a band for every row. So if the demand's rows would
 * cross narrow columns that other ranks hold, this demands those back for their owner.
 */
struct demand owners_recall(const struct demand *demand);
