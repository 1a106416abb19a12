#include "common/unit.h"

#include "runtime/plan/shares.h"

static const uint32_t two_a_node[] = {0, 0, 2, 2, 4, 4, 6, 6}, one_node[8];
static const double equal[] = {1, 1, 1, 1, 1, 1, 1, 1};
static struct machine machine = {.near = {10e-6, 100e9}, .far = {50e-6, 1e9}};
static struct shares shares;

static void start(const uint32_t *nodes)
{
    machine.nodes = nodes;
    shares_start(&shares, &machine, equal, 8);
}

/* How many such launches it takes to change the width, or 0 if a million do not. */
static unsigned launches_to_change(struct venture venture)
{
    for (unsigned count = 1; count < 1000000; count++)
        if (shares_weigh(&shares, &machine, &venture) > 0)
            return count;
    return 0;
}

/* All ranks would save 3 ms of each launch, and moving three quarters of the data takes 0.75 s. */
static const struct venture stencil = {.home = 8e-3, .touched = 1e9};

static void repeats_pay_for_other_nodes(void **state)
{
    (void)state;
    start(two_a_node);
    assert_int_equal(shares.width, 2);
    assert_int_equal(launches_to_change(stencil), 251);
    assert_int_equal(shares.width, 8);
    assert_int_equal(launches_to_change(stencil), 0);
}

static void launches_that_are_waiting_count_at_once(void **state)
{
    (void)state;
    start(two_a_node);
    assert_int_equal(launches_to_change((struct venture){8e-3, 0, 1e9, .repeats_ahead = 250}), 1);
}

static void a_slow_network_or_few_threads_keep_a_job_on_one_node(void **state)
{
    (void)state;
    start(two_a_node);
    assert_int_equal(launches_to_change((struct venture){8e-3, 0, 1e9, .moved = 4e6}), 0);
    assert_int_equal(launches_to_change((struct venture){8e-3, .fill = 0.5, 1e9}), 0);
}

static void a_bad_guess_is_undone_and_makes_the_next_dearer(void **state)
{
    (void)state;
    start(two_a_node);
    launches_to_change(stencil);
    assert_in_range(launches_to_change((struct venture){8e-3, 0, 1e9, .moved = 100e6}), 7, 9);
    assert_int_equal(shares.width, 2);
    assert_int_equal(launches_to_change(stencil), 1001);
}

static void one_node_or_one_rank_on_it_leaves_no_choice(void **state)
{
    (void)state;
    static const uint32_t first_is_alone[] = {0, 1, 1, 1, 4, 4, 4, 4};
    start(one_node);
    assert_true(shares.width == 8 && launches_to_change(stencil) == 0);
    start(first_is_alone);
    assert_true(shares.width == 8 && launches_to_change(stencil) == 0);
}

static void shares_follow_lasting_differences(void **state)
{
    (void)state;
    const double times[] = {2, 2, 1, 2, 2, 4, 2, 2};
    start(one_node);
    unsigned edition = shares.edition;
    assert_false(shares_balance(&shares, times) || shares_balance(&shares, times));
    assert_true(shares_balance(&shares, times));
    assert_int_not_equal(shares.edition, edition);
    for (int rank = 0; rank < 8; rank++)
        assert_int_equal(shares.speeds[rank] * times[rank], shares.speeds[2]);
}

static void noise_and_unsettled_ranks_change_nothing(void **state)
{
    (void)state;
    start(one_node);
    for (int look = 0; look < 64; look++) {
        double times[] = {1, 1, 1, 1, 1, 1, 1, 1};
        times[look % 8] = 1.15;
        assert_false(shares_balance(&shares, times));
    }
    for (int look = 0; look < 8; look++)
        assert_false(shares_balance(&shares, (double[]){1, 5, 1, 1, 1, 1, 1, 0.0 / 0.0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeats_pay_for_other_nodes),
        cmocka_unit_test(launches_that_are_waiting_count_at_once),
        cmocka_unit_test(a_slow_network_or_few_threads_keep_a_job_on_one_node),
        cmocka_unit_test(a_bad_guess_is_undone_and_makes_the_next_dearer),
        cmocka_unit_test(one_node_or_one_rank_on_it_leaves_no_choice),
        cmocka_unit_test(shares_follow_lasting_differences),
        cmocka_unit_test(noise_and_unsettled_ranks_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
