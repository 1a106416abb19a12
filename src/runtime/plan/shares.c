#include "runtime/plan/shares.h"

#include <math.h>

/*
 * Ranks are in balance unless the slowest takes so many times the mean. The second is more than a
 * variant gains.
 */
static const double UNEVEN = 1.08, UNEVEN_WHILE_TUNING = 1.5;

/* Fewer uneven looks in a row may be chance. */
enum { LOOKS = 3 };

/* No rank's speed falls below this part of the largest, which is scaled to SPEED_MAX. */
static const double SPEED_LEAST = 1.0 / 256;
enum { SPEED_MAX = 1 << 20 };

static void set_speeds(struct shares *shares, const double *speeds)
{
    double largest = 0;
    for (unsigned rank = 0; rank < shares->ranks; rank++)
        largest = fmax(largest, speeds[rank]);
    for (unsigned rank = 0; rank < shares->ranks; rank++)
        shares->speeds[rank] = (uint32_t)(SPEED_MAX * fmax(speeds[rank] / largest, SPEED_LEAST));
}

void shares_start(struct shares *shares, const double *speeds, unsigned ranks)
{
    *shares = (struct shares){ranks};
    set_speeds(shares, speeds);
}

void shares_start_equal(struct shares *shares, unsigned ranks)
{
    *shares = (struct shares){ranks};
    for (unsigned rank = 0; rank < ranks; rank++)
        shares->speeds[rank] = SPEED_MAX;
}

/* The mean, or 0 if the ranks are about in balance or a time is missing. */
static double mean_if_uneven(const struct shares *shares, const double *seconds, double tolerance)
{
    double total = 0, slowest = 0;
    for (unsigned rank = 0; rank < shares->ranks; rank++) {
        if (!(seconds[rank] > 0))
            return 0;
        total += seconds[rank];
        slowest = fmax(slowest, seconds[rank]);
    }
    return slowest > tolerance * total / shares->ranks ? total / shares->ranks : 0;
}

/*
 * The shares lie side by side in the order of the ranks. This takes each share's time to be spread
 * evenly over it, and puts the borders where the sum of the times reaches each multiple of the
 * mean. Scaling each share by its own time would give a rank with light blocks its neighbours'
 * heavy ones too.
 */
static void move_borders(struct shares *shares, double mean)
{
    double speeds[RANKS_MAX], start = 0, passed = 0, border = 0;
    for (unsigned rank = 0, old = 0; rank < shares->ranks; rank++) {
        double wanted = mean * (rank + 1);
        for (; old + 1 < shares->ranks && passed + shares->times[old] < wanted; old++) {
            passed += shares->times[old];
            start += shares->speeds[old];
        }
        double next = start + shares->speeds[old] * (wanted - passed) / shares->times[old];
        speeds[rank] = next - border;
        border = next;
    }
    set_speeds(shares, speeds);
}

bool shares_balance(struct shares *shares, const double *seconds, bool are_settled)
{
    double mean = mean_if_uneven(shares, seconds, are_settled ? UNEVEN : UNEVEN_WHILE_TUNING);
    for (unsigned rank = 0; rank < shares->ranks && mean > 0; rank++)
        shares->times[rank] = (shares->uneven ? shares->times[rank] : 0) + seconds[rank] / mean;
    mean = mean > 0 ? mean_if_uneven(shares, shares->times, UNEVEN) : 0;
    shares->uneven = mean > 0 ? shares->uneven + 1 : 0;
    if (shares->uneven < LOOKS)
        return false;
    move_borders(shares, mean);
    shares->uneven = 0;
    return true;
}
