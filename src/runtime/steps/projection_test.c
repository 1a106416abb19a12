/* What a prediction says of calls that repeat a few times, with the host's work between them. */
#include "runtime/steps/testing.h"

#include <unistd.h>

#include "runtime/steps/projection.h"

enum { GPUS = 4 };

static const double HOST_SECONDS = 50, LAUNCH_SECONDS = 10;

static struct projection *projection;
static double now;

/* Runs a step of one launch, until another call ends it. */
static void run_steps(struct kernel *kernel, unsigned steps, double host_seconds)
{
    static struct key key;
    struct launch launch = test_launch(BLOCKS, &(struct test_arguments){other});
    size_t size = key_make(&key, kernel->number, kernel->signature, &launch);
    for (unsigned step = 0; step < steps; step++) {
        now += host_seconds + LAUNCH_SECONDS;
        history_add(history,
                    &(struct event){EVENT_LAUNCH, .kernel = kernel, .size = launch_threads(&launch),
                                    .detail = &key, .detail_size = size, .seconds = LAUNCH_SECONDS,
                                    .clock = now});
    }
    projection_see_step(projection);
    history_add(history, &(struct event){EVENT_GAP});
}

/* Two kinds of step follow each other, and the first has much work on the host. */
static void expect_prediction(unsigned first_steps, unsigned second_steps, const char *limit,
                              double steady_speedup)
{
    const struct cluster cluster = {GPUS, GPUS, 1e12, 1e12};
    char path[] = "/tmp/rhac-projection.XXXXXX";
    close(mkstemp(path));
    struct report *report = report_create(path, NULL);
    report_predict(report, cluster);
    struct kernel first = writer;
    first.number = 2;
    projection = projection_create(cluster, history, &table, NULL);
    run_steps(&first, first_steps, HOST_SECONDS);
    run_steps(&writer, second_steps, 0);
    projection_finish(projection, report);
    table_clear(&table);
    assert_int_equal(report_write(report, &fake->ranks, NULL), 0);
    report_destroy(report);

    json_t *written = json_load_file(path, 0, NULL);
    const char *kind;
    double steady;
    assert_int_equal(json_unpack(written, "{s[{}{sf s{ss}}]}", "prediction", "steady_speedup",
                                 &steady, "limit", "kind", &kind),
                     0);
    assert_string_equal(kind, limit);
    assert_float_equal(steady, steady_speedup, 0.01);
    json_decref(written);
    unlink(path);
}

static void before_a_longer_step_they_are_part_of_the_start(void **state)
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

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(before_a_longer_step_they_are_part_of_the_start),
        TEST(more_of_them_are_a_step_that_the_host_limits),
        TEST(so_are_a_few_that_take_most_of_the_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
