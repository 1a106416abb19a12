/* When a step on the first node's ranks goes on to all. Spreading its data would take 10 s. */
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

static void but_not_for_a_small_gain_or_a_second_try(void **state)
{
    (void)state;
    assert_false(widens(100 * SPREAD, 0.95 * NEAR_STEP, 0));
    assert_false(widens(100 * SPREAD, 2, 1));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(savings_pay_for_the_move),
        TEST(but_not_for_a_small_gain_or_a_second_try),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
