/* How often a step must have repeated before it gets a forecast. */
#include "runtime/steps/testing.h"

#include "runtime/steps/internal.h"

enum { OTHER_CALLS = 12 };

static void see_calls(struct policy *policy)
{
    for (int call = 0; call < OTHER_CALLS; call++)
        policy_see(policy, &(struct event){EVENT_COPY, .size = 1 << 2 * call});
}

static void see_launch(struct policy *policy, struct kernel *kernel)
{
    policy_see(policy, &(struct event){EVENT_LAUNCH, .kernel = kernel, .stays_home = true});
}

/* Of a step that is one launch of a second. */
static int repeats_until_it_counts(struct policy *policy)
{
    int repeats = 0;
    do {
        see_launch(policy, &writer);
    } while (++repeats < 100 && !policy_has_new_step(policy, 1));
    return repeats;
}

static int repeats_after_other_calls(bool has_launched_before)
{
    struct dispatcher dispatcher = {&fake->ranks, &placer};
    struct policy policy = {.placer = &placer,
                            .history = history,
                            .forecaster.dispatcher = &dispatcher,
                            .reported_coverage = UINT64_MAX};
    if (has_launched_before)
        see_launch(&policy, &reader);
    see_calls(&policy);
    return repeats_until_it_counts(&policy);
}

static void the_programs_set_up_does_not_delay_its_first_step(void **state)
{
    (void)state;
    assert_int_equal(repeats_after_other_calls(false), 2);
}

static void after_other_work_it_may_be_an_inner_loop_and_must_cover_as_many_calls(void **state)
{
    (void)state;
    assert_int_equal(repeats_after_other_calls(true), 1 + OTHER_CALLS);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(the_programs_set_up_does_not_delay_its_first_step),
        TEST(after_other_work_it_may_be_an_inner_loop_and_must_cover_as_many_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
