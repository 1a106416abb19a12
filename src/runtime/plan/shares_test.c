#include "common/unit.h"

#include <math.h>

#include "runtime/plan/shares.h"

static const double equal[] = {1, 1, 1, 1, 1, 1, 1, 1};
static struct shares shares;

/* A rank's time for the part of a grid, of length 1, from `start` to `end`. */
typedef double time_fn(int rank, double start, double end);

static double unequal_gpus(int rank, double start, double end)
{
    return (end - start) * (rank == 2 ? 0.5 : rank == 5 ? 2 : 1);
}

/* As for the rows of a Mandelbrot set. */
static double heavy_middle(int rank, double start, double end)
{
    (void)rank;
    return 0.02 * (end - start) + erf(5 * (end - 0.5)) - erf(5 * (start - 0.5));
}

/* Fills the ranks' times, and returns the longest over their mean. */
static double measure(time_fn *time, double *times)
{
    double total = 0, start = 0, sum = 0, longest = 0;
    for (int rank = 0; rank < 8; rank++)
        total += shares.speeds[rank];
    for (int rank = 0; rank < 8; start += shares.speeds[rank++] / total) {
        sum += times[rank] = time(rank, start, start + shares.speeds[rank] / total);
        longest = fmax(longest, times[rank]);
    }
    return 8 * longest / sum;
}

/* Each change takes three looks. */
static int changes_until_even(time_fn *time)
{
    double times[8];
    int changes = 0;
    shares_start(&shares, equal, 8);
    for (; measure(time, times) > 1.08 && changes < 10; changes++) {
        assert_false(shares_balance(&shares, times, true) || shares_balance(&shares, times, true));
        assert_true(shares_balance(&shares, times, true));
    }
    return changes;
}

static void shares_follow_unequal_gpus(void **state)
{
    (void)state;
    assert_in_range(changes_until_even(unequal_gpus), 1, 3);
    assert_in_range(100.0 * shares.speeds[2] / shares.speeds[5], 340, 460);
}

static void shares_follow_unequal_blocks(void **state)
{
    (void)state;
    assert_in_range(changes_until_even(heavy_middle), 1, 2);
}

static void a_glaring_difference_counts_while_ranks_tune(void **state)
{
    (void)state;
    double times[8];
    shares_start(&shares, equal, 8);
    assert_true(measure(heavy_middle, times) > 2);
    for (int look = 1; look <= 3; look++)
        assert_int_equal(shares_balance(&shares, times, false), look == 3);
    assert_true(measure(heavy_middle, times) < 1.3);
}

static void noise_and_unsettled_ranks_change_nothing(void **state)
{
    (void)state;
    shares_start(&shares, equal, 8);
    for (int look = 0; look < 64; look++) {
        double times[] = {1, 1, 1, 1, 1, 1, 1, 1};
        times[look % 8] = 1.15;
        assert_false(shares_balance(&shares, times, true));
    }
    for (int look = 0; look < 8; look++)
        assert_false(shares_balance(&shares, (double[]){1, 5, 1, 1, 1, 1, 1, 0}, true));
    for (int look = 0; look < 8; look++)
        assert_false(shares_balance(&shares, (double[]){1, 1.5, 1, 1, 1, 1, 1, 1}, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_follow_unequal_gpus),
        cmocka_unit_test(shares_follow_unequal_blocks),
        cmocka_unit_test(a_glaring_difference_counts_while_ranks_tune),
        cmocka_unit_test(noise_and_unsettled_ranks_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
