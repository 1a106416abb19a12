/* Forecasts for a step of two launches: one writes an array, and one reads through an index list.
 */
#include "runtime/steps/testing_forecasts.h"

#include <math.h>

static const double LAUNCH_SECONDS = 10, PLANNING_SECONDS = 100;

/* The second forecast is made once each launch is known to take long to plan. */
static struct prospect_at foresee_step_that_writes(uint64_t array)
{
    for (int step = 0; step < STEPS; step++) {
        see_timed_launch(&writer, BLOCKS, (struct test_arguments){array}, LAUNCH_SECONDS);
        see_timed_launch(&reader, BLOCKS, (struct test_arguments){indices, values}, LAUNCH_SECONDS);
    }
    struct dispatcher dispatcher = {&fake->ranks, &placer};
    const struct forecaster forecaster = {history, &table, &dispatcher, NULL, TEST_RANKS};
    struct forecast forecast = {0};
    assert_int_equal(forecast_make(&forecaster, 2 * LAUNCH_SECONDS, &forecast), WINDOW_MADE);
    struct operation *operation;
    TAILQ_FOREACH(operation, &table.all, link)
    operation->planning = PLANNING_SECONDS;
    assert_int_equal(forecast_make(&forecaster, 2 * LAUNCH_SECONDS, &forecast), WINDOW_MADE);
    struct prospect_at at = forecast.at[WIDE];
    forecast_clear(&forecast);
    return at;
}

static void a_list_that_the_step_rewrites_is_planned_for_in_each(void **state)
{
    (void)state;
    /* Inspecting takes real time, and is given up unless it saves more. Here it saves a second. */
    machine.near.rate = 3e6;
    double step = foresee_step_that_writes(indices).step;
    assert_true(step > PLANNING_SECONDS && step < PLANNING_SECONDS + LAUNCH_SECONDS);
}

static void a_list_that_stays_is_planned_for_once(void **state)
{
    (void)state;
    assert_true(foresee_step_that_writes(other).step < LAUNCH_SECONDS);
}

static void new_values_under_the_same_list_need_no_plan(void **state)
{
    (void)state;
    assert_true(foresee_step_that_writes(values).step < LAUNCH_SECONDS);
}

static void only_what_was_written_elsewhere_is_gathered(void **state)
{
    (void)state;
    struct prospect_at at = foresee_step_that_writes(other);
    double share = (double)BYTES / TEST_RANKS / machine.near.rate;
    assert_true(at.spread > 6 * share);
    assert_true(at.gather > 3 * share && at.gather < 4 * share);
}

static void the_ranks_are_asked_once_for_the_memory_of_all_launches(void **state)
{
    (void)state;
    coherence_allocate(coherence, 2 * fake->ranks.heap.chunk_size, 1, false);
    uint64_t in_another_chunk = coherence_allocate(coherence, BYTES, 1, false)->start;
    uint64_t before = fake->counts[COMMAND_BACK];
    foresee_step_that_writes(in_another_chunk);
    assert_int_equal(fake->counts[COMMAND_BACK] - before, 1);
}

static void independent_launches_get_a_rank_each(void **state)
{
    (void)state;
    assert_true(fabs(foresee_streams(1, 8, false).at[WIDE].step - 8.0 / TEST_RANKS) < 0.01);
    assert_true(placer.is_grouped);
}

static void launches_on_one_array_do_not(void **state)
{
    (void)state;
    assert_true(foresee_streams(1, 8, true).at[WIDE].step >= 8);
    assert_false(placer.is_grouped);
}

static void launches_that_fit_one_gpu_together_gain_nothing(void **state)
{
    (void)state;
    assert_true(foresee_streams(1.0 / TEST_RANKS, 8, false).at[WIDE].step >= 8);
}

/* Adds a launch with a thread for each element, in blocks of `threads`, that took so long. */
static void see_launch_over(struct kernel *kernel, uint32_t elements, uint32_t threads,
                            struct test_arguments arguments, double seconds)
{
    struct launch launch = test_launch((elements + threads - 1) / threads, &arguments);
    launch.block[0] = threads;
    /* The history tells launches of one kernel apart by their sizes. */
    see_launch_as(
        &launch,
        (struct event){.kernel = kernel, .size = (double)elements * threads, .seconds = seconds});
}

/* Three launches write the same elements, in blocks of different sizes. */
static struct forecast foresee_block_sizes(double launch_seconds)
{
    enum { ELEMENTS = 75 * 1024, SIZES = 3 };
    for (int i = 0; i < STEPS * SIZES; i++)
        see_launch_over(&writer, ELEMENTS, (const uint32_t[]){64, 256, 1024}[i % SIZES],
                        (struct test_arguments){values}, launch_seconds);
    return foresee(SIZES, SIZES * launch_seconds);
}

static void short_launches_get_round_borders_and_then_move_nothing(void **state)
{
    (void)state;
    assert_true(foresee_block_sizes(200e-6).at[WIDE].moving == 0);
    assert_true(placer.is_rounded);
}

static void long_launches_keep_exact_shares(void **state)
{
    (void)state;
    assert_true(foresee_block_sizes(1).at[WIDE].moving > 0);
    assert_false(placer.is_rounded);
}

/* Thread i copies log[i] to out[i]. */
static struct profile *copying_kernel(void)
{
    struct profile *p = new_profile(sizeof(struct test_arguments));
    int from = test_element(p, offsetof(struct test_arguments, log), global_index(p, 0));
    int to = test_element(p, offsetof(struct test_arguments, out), global_index(p, 0));
    VEC_PUSH(p->accesses, (struct access){false, 4, from, 0, xstrdup("c.cu:1")});
    VEC_PUSH(p->accesses, (struct access){true, 4, to, 0, xstrdup("c.cu:2"), {WRITE_STORE, 4}});
    return reloaded(p);
}

/*
 * Two launches write an array each, and the shortest copies one to the other. The second has
 * large blocks, of which the last is not full. By itself it would round to other borders.
 */
static void arrays_that_only_a_short_launch_joins_get_the_same_round_borders(void **state)
{
    (void)state;
    enum { ELEMENTS = 75000, LARGE_BLOCK = 1024 };
    profile_destroy(reader.analysis.profile);
    reader.analysis.profile = copying_kernel();
    for (int step = 0; step < STEPS; step++) {
        see_launch_over(&writer, ELEMENTS, TEST_BLOCK, (struct test_arguments){values}, 300e-6);
        see_launch_over(&writer, ELEMENTS, LARGE_BLOCK, (struct test_arguments){other}, 200e-6);
        see_launch_over(&reader, ELEMENTS, TEST_BLOCK, (struct test_arguments){other, values},
                        190e-6);
    }
    assert_true(foresee(3, 690e-6).at[WIDE].moving == 0);
    assert_true(placer.is_rounded);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_list_that_the_step_rewrites_is_planned_for_in_each),
        TEST(a_list_that_stays_is_planned_for_once),
        TEST(new_values_under_the_same_list_need_no_plan),
        TEST(only_what_was_written_elsewhere_is_gathered),
        TEST(the_ranks_are_asked_once_for_the_memory_of_all_launches),
        TEST(independent_launches_get_a_rank_each),
        TEST(short_launches_get_round_borders_and_then_move_nothing),
        TEST(long_launches_keep_exact_shares),
        TEST(arrays_that_only_a_short_launch_joins_get_the_same_round_borders),
        TEST(launches_on_one_array_do_not),
        TEST(launches_that_fit_one_gpu_together_gain_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
