/* Cuts a launch so that each block runs on the rank that owns its data. It does no I/O. */
#pragma once

#include "runtime/plan/cost.h"

/* How far a launch may be from an even split. */
enum latitude {
    LATITUDE_OWNERS, /* one rank may get them all, if it owns all the data */
    LATITUDE_ANY,    /* whatever is fastest */
    LATITUDE_WHOLE,  /* the launch cannot be split */
};

struct following {
    const struct machine *machine;
    double seconds; /* that the launch takes at home */
    enum latitude latitude;
    /* It keeps to the owners even where that leaves ranks idle, whose work is in other launches. */
    bool is_strict;
};

/*
 * The fastest of an even split, those that follow the owners along each axis, and the whole launch
 * on the rank with most of its data. The request must have `whole`. Returns NULL, with the reason,
 * if the latitude allows none.
 */
struct split *follow_owners(const struct split_request *request, const struct following *following,
                            struct error *error);

/* Whether any allocation that matters to the launch has owners. */
bool follow_has_owners(const struct split *whole);

/* Whether those owners would decide its borders. They do not if all ranks share the allocation. */
bool follow_has_borders(const struct split *whole);
