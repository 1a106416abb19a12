/* When a step on the first node's ranks goes on to all, and how it takes to new shares there. */
#include "runtime/steps/testing.h"

#include "runtime/steps/internal.h"

static const double SPREAD = 10, HOME_STEP = 8, NEAR_STEP = 4;

/* The first node has saved so many seconds against one GPU, and has only just begun its trial. */
static bool widens(double saved, double wide_step, unsigned losses)
{
    static struct control control;
    while (history->count < 8)
        history_add(history, &(struct event){EVENT_COPY});
    struct kernels kernels = {&fake->ranks, .report = report_create(NULL, NULL)};
    double now = clock_seconds();
    struct policy policy = {
        .control = &control,
        &kernels,
        &placer,
        history,
        .state = POLICY_OFFLOADING,
        .began = now,
        .forecast = {history->step.identity, HOME_STEP, true,
                     .at = {{2, NEAR_STEP}, {TEST_RANKS, wide_step, .spread = SPREAD}}},
        NEAR,
        now,
        .trial = {.total = saved, .last_work = now},
        .losses[WIDE] = losses,
        .next_balance = now + 1};
    offloading_oversee(&policy, now);
    trial_clear(&policy.trial);
    report_destroy(kernels.report);
    return policy.width == WIDE;
}

static void savings_pay_for_the_move(void **state)
{
    (void)state;
    assert_false(widens(SPREAD - 1, 2, 0));
    assert_true(widens(SPREAD, 2, 0));
}

static void less_will_do_where_several_ranks_send_at_once(void **state)
{
    (void)state;
    machine.far.streams = 2;
    assert_false(widens(SPREAD / 2 - 1, 2, 0));
    assert_true(widens(SPREAD / 2, 2, 0));
}

static void but_not_for_a_small_gain_or_a_second_try(void **state)
{
    (void)state;
    assert_false(widens(100 * SPREAD, 0.95 * NEAR_STEP, 0));
    assert_false(widens(100 * SPREAD, 2, 1));
}

/* A short launch over the first eighth of an array comes before a long one over all of it. */
static void see_step(void)
{
    for (uint32_t blocks = BLOCKS / 8; blocks <= BLOCKS; blocks *= 8)
        see_timed_launch(&writer, blocks, (struct test_arguments){values}, blocks);
}

static void new_shares_are_for_the_whole_step(void **state)
{
    (void)state;
    for (int step = 0; step < 8; step++)
        see_step();
    struct kernels kernels = {&fake->ranks};
    struct dispatcher dispatcher = {&fake->ranks, &placer};
    struct policy policy = {.kernels = &kernels,
                            &placer,
                            history,
                            {history, &table, &dispatcher, NULL, TEST_RANKS},
                            .state = POLICY_OFFLOADING,
                            .width = WIDE};
    assert_int_equal(forecast_make(&policy.forecaster, 0, &policy.forecast), WINDOW_MADE);
    policy.forecast.at[WIDE].spread = SPREAD;
    for (unsigned rank = 0; rank < TEST_RANKS; rank++)
        fake->busy[rank].seconds = rank ? 1 : 2;
    for (int look = 0; look < 4; look++)
        offloading_oversee(&policy, policy.trial.last_work = look);

    assert_true(placer.shares.speeds[0] < 0.7 * placer.shares.speeds[TEST_RANKS - 1]);
    struct operation *operation;
    TAILQ_FOREACH(operation, &table.all, link)
    {
        assert_true(placer_still_holds(&placer, operation));
        if (operation->launch.grid[0] == BLOCKS)
            assert_true(box_blocks(&operation->split->boxes.at[0]) < 0.7 * BLOCKS / TEST_RANKS);
    }
    assert_true(policy.forecast.at[WIDE].spread == SPREAD);
    forecast_clear(&policy.forecast);
}

/*
 * Each launch keeps rank 0 waiting for a second. Returns how often the ranks' balance was looked at
 * in four seconds, with a launch in so many of them.
 */
static uint64_t count_looks_at_balance(int launches)
{
    static struct control control;
    struct kernels kernels = {&fake->ranks};
    struct dispatcher dispatcher = {&fake->ranks, &placer};
    struct policy policy = {.control = &control,
                            &kernels,
                            &placer,
                            history,
                            {history, &table, &dispatcher},
                            .state = POLICY_OFFLOADING,
                            .width = WIDE,
                            .balance_pause = 0.1};
    double start = clock_seconds();
    trial_start(&policy.trial, &fake->ranks, history, 1, 0, start);
    uint64_t before = fake->counts[COMMAND_BUSY];
    for (int second = 0; second < 4; second++) {
        if (second < launches)
            trial_credit(&policy.trial, 8, start + second + 0.001);
        policy_tend(&policy, true, start + second + 1);
    }
    trial_clear(&policy.trial);
    return fake->counts[COMMAND_BUSY] - before;
}

static void a_wait_for_the_ranks_is_no_pause_of_the_program(void **state)
{
    (void)state;
    assert_int_equal(count_looks_at_balance(2), 2);
    assert_int_equal(count_looks_at_balance(0), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(savings_pay_for_the_move),
        TEST(less_will_do_where_several_ranks_send_at_once),
        TEST(but_not_for_a_small_gain_or_a_second_try),
        TEST(new_shares_are_for_the_whole_step),
        TEST(a_wait_for_the_ranks_is_no_pause_of_the_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
