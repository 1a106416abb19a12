#include "common/unit.h"

#include "runtime/plan/policy.h"

/*
 * The time that a loop of equal launches takes, as a multiple of its time at home. Each takes 1 at
 * home and 1/8 split; spreading the data costs `spread`, and each later step costs `step`.
 */
static double relative_time(unsigned launches, double spread, double step)
{
    const double gain = 7.0 / 8;
    struct policy policy = {0};
    double time = 0;
    bool is_spread = false;
    for (unsigned i = 0, skips = 0; i < launches; i++) {
        double cost = is_spread ? step : spread;
        bool split = policy.in_spell;
        if (!split && skips) {
            skips--;
        } else if (!split) {
            skips = 1000;
            split = policy_accepts(&policy, gain, cost, is_spread ? spread : 0, &skips);
            skips = split ? 0 : skips;
        }
        time += split ? 1 - gain + cost : 1 + (is_spread ? spread : 0);
        if (split)
            policy_book(&policy, gain, cost);
        is_spread = split;
    }
    return time / launches;
}

static void one_long_launch_is_split_at_once(void **state)
{
    (void)state;
    assert_true(relative_time(1, 0.25, 0) == 0.375);
}

static void a_short_run_stays_home(void **state)
{
    (void)state;
    assert_true(relative_time(50, 100, 0) == 1);
}

static void repeats_pay_for_spreading(void **state)
{
    (void)state;
    assert_true(relative_time(10000, 100, 0.01) < 0.16);
}

static void wrong_guesses_cost_little(void **state)
{
    (void)state;
    for (int step = 1; step <= 64; step *= 4)
        assert_true(relative_time(100000, 10, step) < 1.07);
}

/* A spell whose launches take 1 at home. The estimates say that they gain; `real` is the truth. */
static unsigned launches_in_spell(double real, unsigned waited_together)
{
    struct policy policy = {0};
    unsigned skips = 0, count = 0;
    assert_true(policy_accepts(&policy, 10, 10, 0, &skips));
    while (policy.in_spell && ++count < 10000) {
        policy_credit(&policy, 1);
        policy_book(&policy, 0.5, 0);
        if (count % waited_together == 0)
            policy_charge(&policy, real * waited_together);
    }
    assert_int_equal(policy.losses, !policy.in_spell);
    return count;
}

static void the_clock_ends_a_spell_that_the_estimates_would_not(void **state)
{
    (void)state;
    assert_int_equal(launches_in_spell(2, 1), 31);
    assert_int_equal(launches_in_spell(0.9, 1), 10000);
    assert_int_equal(launches_in_spell(0.9, 48), 10000);
}

static void data_comes_home_only_when_split_launches_have_stopped(void **state)
{
    (void)state;
    struct policy policy = {0};
    unsigned asked = 1;
    for (int i = 0; i < 1000; i++) {
        assert_false(policy_gathers(&policy, 1, 10));
        policy_credit(&policy, 1);
    }
    while (!policy_gathers(&policy, 1, 10))
        asked++;
    assert_int_equal(asked, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_long_launch_is_split_at_once),
        cmocka_unit_test(a_short_run_stays_home),
        cmocka_unit_test(repeats_pay_for_spreading),
        cmocka_unit_test(wrong_guesses_cost_little),
        cmocka_unit_test(the_clock_ends_a_spell_that_the_estimates_would_not),
        cmocka_unit_test(data_comes_home_only_when_split_launches_have_stopped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
