/* Which shapes of launch a tuner keeps. It makes two events for each that it takes on. */
#include "runtime/jit/tuner.h"

#include "common/unit.h"

static unsigned events_made;

static CUresult create_event(CUevent *event, unsigned flags)
{
    (void)flags;
    *event = NULL;
    events_made++;
    return CUDA_SUCCESS;
}

/* Launches grids of `first` blocks and up in turn. Returns how many shapes were taken on. */
static unsigned launch_in_turn(struct tuner *tuner, uint32_t first, uint32_t grids, uint32_t ranks,
                               int rounds)
{
    char parameters[sizeof(struct box_parameter)] = {0};
    unsigned before = events_made;
    for (uint32_t i = 0; i < rounds * grids; i++) {
        uint32_t blocks = first + i % grids;
        const struct box_launch launch = {.launch = {{blocks, 1, 1}, {32, 1, 1}},
                                          .hints = {1e-3},
                                          .parameters = {parameters, sizeof parameters}};
        tuner_prepare(tuner, &launch, &(struct box){.count = {blocks / ranks, 1, 1}});
    }
    return (events_made - before) / 2;
}

static int set_up(void **state)
{
    static struct device device;
    static struct compiler compiler = {&device};
    static struct signature signature;
    static struct source source = {.signature = &signature};
    static struct code plain = {.source = &source};
    cuda.cuEventCreate = create_event;
    *state = tuner_create(&plain, &compiler, TUNE_NEVER);
    assert_int_equal(launch_in_turn(*state, 1000, 4, 2, 2000), 4);
    return 0;
}

static int tear_down(void **state)
{
    tuner_destroy(*state);
    return 0;
}

static void new_shapes_replace_forgotten_ones_and_not_each_other(void **state)
{
    launch_in_turn(*state, 2000, 3, 2, 400);
    assert_int_equal(launch_in_turn(*state, 2000, 3, 2, 100), 0);
}

static void new_shares_replace_the_old_ones_soon(void **state)
{
    launch_in_turn(*state, 1000, 4, 8, 12);
    assert_int_equal(launch_in_turn(*state, 1000, 4, 8, 100), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(new_shapes_replace_forgotten_ones_and_not_each_other),
        TEST(new_shares_replace_the_old_ones_soon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
