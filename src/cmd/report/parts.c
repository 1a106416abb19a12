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

struct parts parts_of(const struct stored *report)
{
    const struct stored_rank *first = report->ranks.at;
    struct parts parts = {.busiest = first};
    VEC_EACH (rank, report->ranks) {
        parts.computing += rank->seconds[ACTIVITY_COMPUTE];
        if (rank->seconds[ACTIVITY_COMPUTE] > parts.busiest->seconds[ACTIVITY_COMPUTE])
            parts.busiest = rank;
    }
    double *seconds = parts.seconds, whole = report->seconds;
    seconds[TIME_SPLIT] = parts.busiest->seconds[ACTIVITY_COMPUTE];
    seconds[TIME_HOME] = first->seconds[ACTIVITY_HOME];
    seconds[TIME_WAITING] = rank_waiting(parts.busiest);

    /* Kernels in several streams overlap, and the times of short ones are estimates. */
    double busy = seconds[TIME_SPLIT] + seconds[TIME_HOME] + seconds[TIME_WAITING];
    for (int part = 0; part <= TIME_WAITING && busy > whole; part++)
        seconds[part] *= whole / busy;

    /* Whole launches on other ranks, and preparing, may go on beside those. They get what is left.
     */
    double left = fmax(whole - busy, 0), elsewhere = 0;
    for (size_t rank = 1; rank < report->ranks.count; rank++)
        elsewhere += report->ranks.at[rank].seconds[ACTIVITY_HOME];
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
