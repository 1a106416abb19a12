/* The job's time in parts that add up to it, as the rank that computed longest saw them. */
#pragma once

#include "cmd/report/stored.h"

enum time_part { TIME_SPLIT, TIME_HOME, TIME_WAITING, TIME_PREPARING, TIME_HOST, TIME_PARTS };

struct parts {
    double seconds[TIME_PARTS];
    int percent[TIME_PARTS]; /* these add up to 100 */
    const struct stored_rank *busiest;
    double computing; /* of all ranks together, with `beside` */
    double beside;    /* of whole launches, which ran while the busiest rank computed */
};

/* The report must have times. */
struct parts parts_of(const struct stored *report);

static inline double rank_waiting(const struct stored_rank *rank)
{
    return rank->seconds[ACTIVITY_TRANSFER] + rank->seconds[ACTIVITY_MERGE];
}
