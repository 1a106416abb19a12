/* What a prediction says of a long run, and of what limits it. */
#include "runtime/steps/testing.h"

#include <unistd.h>

#include "runtime/steps/appraisal.h"
#include "runtime/steps/projection.h"

enum { GPUS = 4 };

static const double HOST_SECONDS = 50, LAUNCH_SECONDS = 10;

static struct projection *projection;
static double now;

/* A step of one launch, and how often it runs. */
struct phase {
    unsigned steps;
    double host_seconds;
    double first_seconds; /* of the first launch, if it is faster than the others */
    bool stays_home;
};

/* What is predicted for all GPUs. */
struct point {
    double steady_speedup;
    char limit[32]; /* or empty */
    double part;
};

/* Runs the steps, until another call ends them. */
static void run_phase(struct kernel *kernel, struct phase phase)
{
    static struct key key;
    struct launch launch = test_launch(BLOCKS, &(struct test_arguments){other});
    size_t size = key_make(&key, kernel->number, kernel->signature, &launch);
    for (unsigned step = 0; step < phase.steps; step++) {
        double seconds = step == 0 && phase.first_seconds ? phase.first_seconds : LAUNCH_SECONDS;
        now += phase.host_seconds + seconds;
        history_add(history,
                    &(struct event){EVENT_LAUNCH, .kernel = kernel, .size = launch_threads(&launch),
                                    .stays_home = phase.stays_home, .detail = &key,
                                    .detail_size = size, .seconds = seconds, .clock = now});
    }
    projection_see_step(projection);
    history_add(history, &(struct event){EVENT_GAP});
}

static struct point read_point(const char *path)
{
    struct point point = {0};
    json_t *written = json_load_file(path, 0, NULL), *limit;
    const char *kind = "";
    assert_int_equal(json_unpack(written, "{s[{}{sf so}]}", "prediction", "steady_speedup",
                                 &point.steady_speedup, "limit", &limit),
                     0);
    json_unpack(limit, "{ss sf}", "kind", &kind, "part", &point.part);
    snprintf(point.limit, sizeof point.limit, "%s", kind);
    json_decref(written);
    return point;
}

/* The two phases have different kernels. */
static struct point predict(struct phase first, struct phase second)
{
    const struct cluster cluster = {GPUS, GPUS, 1e12, 1e12};
    char path[] = "/tmp/rhac-projection.XXXXXX";
    close(mkstemp(path));
    struct report *report = report_create(path, NULL);
    report_predict(report, cluster);
    struct kernel first_kernel = writer;
    first_kernel.number = 2;
    projection = projection_create(cluster, history, &table, NULL);
    run_phase(&first_kernel, first);
    run_phase(&writer, second);
    projection_finish(projection, report);
    table_clear(&table);
    assert_int_equal(report_write(report, &fake->ranks, NULL), 0);
    report_destroy(report);
    struct point point = read_point(path);
    unlink(path);
    return point;
}

/* The first steps have much work on the host. */
static void expect_prediction(unsigned first_steps, unsigned second_steps, const char *limit,
                              double steady_speedup)
{
    struct point point =
        predict((struct phase){first_steps, HOST_SECONDS}, (struct phase){second_steps});
    assert_string_equal(point.limit, limit);
    assert_float_equal(point.steady_speedup, steady_speedup, 0.01);
}

static void a_few_repeats_before_a_longer_step_are_part_of_the_start(void **state)
{
    (void)state;
    expect_prediction(2, 20, "short_run", GPUS);
}

/* Of 600 s, the first step's 480 gain too little to be split, and the other 120 shrink to 30. */
static void more_of_them_are_a_step_that_the_host_limits(void **state)
{
    (void)state;
    expect_prediction(8, 12, "host", 600 / 510.0);
}

static void so_are_a_few_that_take_most_of_the_time(void **state)
{
    (void)state;
    expect_prediction(2, 8, "host", 200 / 140.0);
}

/* Work that stays on one of four GPUs loses three quarters of its time. */
static void a_limit_keeps_its_part_when_a_launch_was_once_much_faster(void **state)
{
    (void)state;
    struct phase uneven = {8, .first_seconds = LAUNCH_SECONDS / 20, .stays_home = true};
    struct point point = predict((struct phase){0}, uneven);
    assert_string_equal(point.limit, "whole_kernels");
    assert_float_equal(point.part, 0.75, 0.01);
}

/* A perfect split would take 3 * 1 s. This one takes 3 * (2 + 2 * 5) s. */
static void losses_add_up_to_what_the_slowed_step_loses(void **state)
{
    (void)state;
    struct window window = {&placer, .steps = 1, .work = placer.width};
    VEC_PUSH(window.items,
             (struct item){PLACE_RANKS, .seconds = placer.width, .taken = 2 + 5, .moving = 5});
    struct losses losses = appraise_losses(&window, window.work, (struct slowdown){2, 3});
    assert_float_equal(losses.by[LIMIT_TRANSFERS].seconds, 30, 1e-6);
    assert_float_equal(losses.by[LIMIT_SMALL_LAUNCHES].seconds, 3, 1e-6);
    window_clear(&window);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_few_repeats_before_a_longer_step_are_part_of_the_start),
        TEST(more_of_them_are_a_step_that_the_host_limits),
        TEST(so_are_a_few_that_take_most_of_the_time),
        TEST(a_limit_keeps_its_part_when_a_launch_was_once_much_faster),
        TEST(losses_add_up_to_what_the_slowed_step_loses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
