/* When a placed step waits for all ranks before a launch. See operations/pacing.h. */
#include "runtime/steps/testing_forecasts.h"

/* Runs three of the steps that were foreseen, and returns how often that waited for the ranks. */
static uint64_t count_waits(void)
{
    struct dispatcher dispatcher = {&fake->ranks, &placer, report_create(NULL, NULL)};
    uint64_t before = fake->counts[COMMAND_FENCE];
    for (int step = 0; step < 3; step++) {
        struct operation *operation;
        TAILQ_FOREACH(operation, &table.all, link)
        {
            assert_int_equal(dispatch_prepare(&dispatcher, operation, NULL), 0);
            dispatch_launch(&dispatcher, operation, 0, operation->launch.args);
        }
    }
    report_destroy(dispatcher.report);
    free(writer.reason);
    writer.reason = NULL;
    return fake->counts[COMMAND_FENCE] - before;
}

static uint64_t count_waits_of_streams(void)
{
    foresee_streams(1, 8, false);
    assert_true(placer.is_grouped);
    return count_waits();
}

static void ranks_with_their_own_gpus_run_ahead(void **state)
{
    (void)state;
    assert_int_equal(count_waits_of_streams(), 0);
}

static void on_one_gpu_they_start_each_step_together(void **state)
{
    (void)state;
    for (int rank = 0; rank < TEST_RANKS; rank++)
        memset(fake->infos[rank].uuid, 0, sizeof fake->infos->uuid);
    assert_int_equal(count_waits_of_streams(), 2);
}

/* The step is one launch that is split. The count begins once its data have been spread. */
static uint64_t count_waits_of_split_launch(double home_seconds, unsigned sharers)
{
    machine.sharers = sharers;
    for (int step = 0; step < STEPS; step++)
        see_timed_launch(&writer, BLOCKS, (struct test_arguments){values}, home_seconds);
    foresee(1, home_seconds);
    count_waits();
    assert_int_equal(writer.split_launches, 3);
    return count_waits();
}

static void long_split_launches_start_together_on_one_gpu(void **state)
{
    (void)state;
    assert_int_equal(count_waits_of_split_launch(1, TEST_RANKS), 3);
}

static void short_ones_do_not(void **state)
{
    (void)state;
    assert_int_equal(count_waits_of_split_launch(0.04, TEST_RANKS), 0);
}

static void nor_do_long_ones_on_separate_gpus(void **state)
{
    (void)state;
    assert_int_equal(count_waits_of_split_launch(1, 1), 0);
}

static void nor_on_slices_of_different_sizes(void **state)
{
    (void)state;
    fake->infos[TEST_RANKS - 1].processors *= 2;
    assert_int_equal(count_waits_of_split_launch(1, TEST_RANKS), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(ranks_with_their_own_gpus_run_ahead),
        TEST(on_one_gpu_they_start_each_step_together),
        TEST(long_split_launches_start_together_on_one_gpu),
        TEST(short_ones_do_not),
        TEST(nor_do_long_ones_on_separate_gpus),
        TEST(nor_on_slices_of_different_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
