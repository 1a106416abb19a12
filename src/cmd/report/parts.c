#include "cmd/report/parts.h"

#include <math.h>

/* Rounds all down, and then up again those that lost most. */
static void round_to_percent(struct parts *parts, double whole)
{
    double rests[TIME_PARTS];
    int left = 100;
    for (int part = 0; part < TIME_PARTS; part++) {
        double exact = whole > 0 ? 100 * parts->seconds[part] / whole : 100 * (part == TIME_HOST);
        parts->percent[part] = (int)exact;
        rests[part] = exact - parts->percent[part];
        left -= parts->percent[part];
    }
    for (; left > 0; left--) {
        int most = 0;
        for (int part = 0; part < TIME_PARTS; part++)
            most = rests[part] > rests[most] ? part : most;
        parts->percent[most]++;
        rests[most] = -1;
    }
}

/*
 * A launch whose data all lie on one rank runs there whole, and may be most of that rank's share of
 * a step. It costs the job no time as long as the busiest rank has more to compute.
 */
static double beside(const struct stored_rank *rank, const struct stored_rank *busiest)
{
    return fmin(rank->whole, busiest->seconds[ACTIVITY_COMPUTE] - rank->seconds[ACTIVITY_COMPUTE]);
}

struct parts parts_of(const struct stored *report)
{
    const struct stored_rank *first = report->ranks.at;
    struct parts parts = {.busiest = first};
    VEC_EACH (rank, report->ranks) {
        if (rank->seconds[ACTIVITY_COMPUTE] > parts.busiest->seconds[ACTIVITY_COMPUTE])
            parts.busiest = rank;
    }
    VEC_EACH (rank, report->ranks) {
        parts.beside += beside(rank, parts.busiest);
        parts.computing += rank->seconds[ACTIVITY_COMPUTE] + beside(rank, parts.busiest);
    }
    double *seconds = parts.seconds, whole = report->seconds;
    seconds[TIME_SPLIT] = parts.busiest->seconds[ACTIVITY_COMPUTE];
    seconds[TIME_HOME] = first->seconds[ACTIVITY_HOME] - beside(first, parts.busiest);
    seconds[TIME_WAITING] = rank_waiting(parts.busiest);

    /* Kernels in several streams overlap, and the times of short ones are estimates. */
    double busy = seconds[TIME_SPLIT] + seconds[TIME_HOME] + seconds[TIME_WAITING];
    for (int part = 0; part <= TIME_WAITING && busy > whole; part++)
        seconds[part] *= whole / busy;

    /* Other ranks' further launches, and preparing, may overlap those. They get what is left. */
    double left = fmax(whole - busy, 0), elsewhere = 0;
    VEC_EACH (rank, report->ranks)
        elsewhere += rank == first ? 0 : rank->seconds[ACTIVITY_HOME] - beside(rank, parts.busiest);
    seconds[TIME_HOME] += fmin(elsewhere, left);
    left -= fmin(elsewhere, left);
    seconds[TIME_PREPARING] =
        fmin(first->seconds[ACTIVITY_ANALYSE] + first->seconds[ACTIVITY_PLAN] +
                 first->seconds[ACTIVITY_COMPILE],
             left);
    seconds[TIME_HOST] = left - seconds[TIME_PREPARING];
    round_to_percent(&parts, whole);
    return parts;
}
