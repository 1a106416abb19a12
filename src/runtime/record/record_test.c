/* The recorder against a model of a device, whose clock runs only while it has work. */
#include "runtime/record/recorder.h"

#include "common/alloc.h"
#include "common/unit.h"

struct CUevent_st {
    double time;
};

/* Only these calls are there, so one that could block would crash. */
struct driver cuda;

static struct {
    double now, done; /* of the work that is queued, and that has ended */
    bool stalled, broken;
    long events, recorded;
} model;

static struct record *record;
static struct recorder *recorder;

static CUresult create(CUevent *event, unsigned flags)
{
    assert_int_equal(flags, CU_EVENT_DEFAULT);
    *event = xcalloc(1, sizeof **event);
    model.events++;
    return CUDA_SUCCESS;
}

static CUresult destroy(CUevent event)
{
    free(event);
    model.events--;
    return CUDA_SUCCESS;
}

static CUresult mark(void *context, CUevent event, CUstream stream)
{
    (void)context;
    (void)stream;
    event->time = model.now;
    model.recorded++;
    return model.broken ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static CUresult query(CUevent event)
{
    return model.stalled && event->time > model.done ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult elapsed(float *milliseconds, CUevent start, CUevent end)
{
    *milliseconds = (float)(1e3 * (end->time - start->time));
    return query(end);
}

/* Each test has its own kernels. */
static int set_up(void **state)
{
    (void)state;
    cuda = (struct driver){.cuEventCreate = create,
                           .cuEventDestroy = destroy,
                           .cuEventQuery = query,
                           .cuEventElapsedTime = elapsed};
    record = xcalloc(1, sizeof *record);
    recorder = recorder_create(record, mark, NULL);
    return 0;
}

static void launch(uint32_t kernel, double transfer, double compute, bool may_time)
{
    struct lap lap;
    recorder_begin(recorder, &lap, (struct lap_work){kernel}, NULL, may_time);
    recorder_mark(recorder, &lap, transfer > 0 ? ACTIVITY_TRANSFER : ACTIVITY_NONE);
    model.now += transfer;
    recorder_mark(recorder, &lap, ACTIVITY_COMPUTE);
    model.now += compute;
    recorder_end(recorder, &lap);
}

static void finish(void)
{
    recorder_flush(recorder, true);
    assert_int_equal(model.events, 0);
    model.stalled = model.broken = false;
    model.recorded = 0;
}

static void assert_near(double actual, double expected, double share)
{
    if (actual < expected * (1 - share) || actual > expected * (1 + share))
        fail_msg("%g is not %g\n", actual, expected);
}

static void a_million_launches_fit_and_add_up(void **state)
{
    (void)state;
    uint64_t seed = 1;
    double sum = 0;
    for (int i = 0; i < 500000; i++) {
        double varying = 1e-6 * (double)(2 + unit_random(&seed, 5));
        launch(1, 1e-6, 3e-6, true);
        launch(2, 0, varying, true);
        sum += varying;
        assert_true(model.events < 16);
    }
    assert_in_range(model.recorded, 10000, 100000);
    finish();
    assert_int_equal(record->tallies[1].launches, 500000);
    assert_near(record->tallies[1].seconds[ACTIVITY_TRANSFER], 0.5, 0.1);
    assert_near(record->tallies[1].seconds[ACTIVITY_COMPUTE], 1.5, 0.1);
    assert_near(record->tallies[2].seconds[ACTIVITY_COMPUTE], sum, 0.1);

    const struct timeline *timeline = &record->timeline;
    uint64_t pieces = 0;
    double busy = 0;
    assert_in_range(timeline->count, 100, SPANS_MAX);
    for (const struct span *s = timeline->spans; s < timeline->spans + timeline->count; s++) {
        assert_true(s->end - s->start <= timeline->grain);
        pieces += s->count;
        busy += s->activity == ACTIVITY_TRANSFER ? s->busy : 0;
    }
    assert_int_equal(pieces, 1500000);
    assert_near(busy, record->tallies[1].seconds[ACTIVITY_TRANSFER], 1e-6);
}

static void long_launches_are_all_timed(void **state)
{
    (void)state;
    for (int i = 1; i <= 1000; i++)
        launch(3, 0, 1e-3 * i, true);
    finish();
    assert_int_equal(record->tallies[3].timed, 1000);
    assert_near(record->tallies[3].seconds[ACTIVITY_COMPUTE], 500.5, 1e-6);
}

static void a_device_that_is_far_behind_is_not_waited_for(void **state)
{
    (void)state;
    launch(4, 0, 1, true);
    model.done = model.now;
    model.stalled = true;
    for (int i = 1; i < 20000; i++)
        launch(4, 0, 1, true);
    assert_true(model.events < 10000);
    finish();
    assert_int_equal(record->tallies[4].launches, 20000);
    assert_int_equal(record->tallies[4].timed, 1);
    assert_near(record->tallies[4].seconds[ACTIVITY_COMPUTE], 20000, 1e-6);
}

static void launches_deep_in_a_queue_are_still_sampled(void **state)
{
    (void)state;
    model.done = model.now;
    model.stalled = true;
    for (int i = 0; i < 20000; i++) {
        launch(8, 0, i < 10000 ? 1 : 3, true);
        launch(9, 0, 1, true);
    }
    model.stalled = false;
    finish();
    assert_int_equal(record->tallies[8].launches, 20000);
    assert_near(record->tallies[8].seconds[ACTIVITY_COMPUTE], 40000, 0.03);
    assert_near(record->tallies[9].seconds[ACTIVITY_COMPUTE], 20000, 0.03);
}

static void no_event_is_used_where_none_may_be(void **state)
{
    (void)state;
    struct driver whole = cuda;
    launch(5, 0, 1, true);
    cuda = (struct driver){0};
    for (int i = 1; i < 10000; i++)
        launch(5, 0, 1, false);
    cuda = whole;
    finish();
    assert_int_equal(record->tallies[5].launches, 10000);
}

static void launches_after_a_fault_are_counted_but_not_timed(void **state)
{
    (void)state;
    model.broken = true;
    for (int i = 0; i < 100; i++)
        launch(6, 1, 1, true);
    finish();
    assert_int_equal(record->tallies[6].launches, 100);
    assert_int_equal(record->tallies[6].timed, 0);
}

static void a_launch_in_many_parts_keeps_its_whole_time(void **state)
{
    (void)state;
    struct lap lap;
    recorder_begin(recorder, &lap, (struct lap_work){7}, NULL, true);
    for (int i = 0; i < 3 * LAP_MARKS; i++) {
        recorder_mark(recorder, &lap, i % 2 ? ACTIVITY_COMPUTE : ACTIVITY_TRANSFER);
        model.now += 1;
    }
    recorder_end(recorder, &lap);
    finish();
    const double *seconds = record->tallies[7].seconds;
    assert_near(seconds[ACTIVITY_COMPUTE] + seconds[ACTIVITY_TRANSFER], 3 * LAP_MARKS, 1e-6);
}

static void the_rest_of_a_launch_adds_to_its_time_but_not_to_the_count(void **state)
{
    (void)state;
    enum { KERNEL = 20 };
    for (int i = 0; i < 100; i++) {
        struct lap lap;
        launch(KERNEL, 0, 1e-2, true);
        recorder_begin(recorder, &lap, (struct lap_work){KERNEL, .is_rest = true}, NULL, true);
        recorder_mark(recorder, &lap, ACTIVITY_COMPUTE);
        model.now += 1e-3;
        recorder_end(recorder, &lap);
    }
    finish();
    assert_int_equal(record->tallies[KERNEL].launches, 100);
    assert_near(record->tallies[KERNEL].seconds[ACTIVITY_COMPUTE], 1.1, 1e-3);
}

/* The lap marks nothing if it takes no time. */
static void run(struct lap_work work, enum activity activity, double seconds)
{
    struct lap lap;
    recorder_begin(recorder, &lap, work, NULL, true);
    recorder_mark(recorder, &lap, seconds > 0 ? activity : ACTIVITY_NONE);
    model.now += seconds;
    recorder_end(recorder, &lap);
}

static void small_launches_do_not_take_the_time_of_a_large_one(void **state)
{
    (void)state;
    enum { KERNEL = 21, STEPS = 1000, SMALL_LAUNCHES = 20 };
    for (int step = 0; step < STEPS; step++) {
        run((struct lap_work){KERNEL, 1e6}, ACTIVITY_COMPUTE, 400e-6);
        for (int i = 0; i < SMALL_LAUNCHES; i++)
            run((struct lap_work){KERNEL, 1e3}, ACTIVITY_COMPUTE, 5e-6);
    }
    finish();
    assert_true(record->tallies[KERNEL].timed < STEPS * SMALL_LAUNCHES / 2);
    assert_near(record->tallies[KERNEL].seconds[ACTIVITY_COMPUTE], 0.5, 1e-3);
}

static void laps_that_move_nothing_do_not_take_the_time_of_a_transfer(void **state)
{
    (void)state;
    run((struct lap_work){FOR_NO_KERNEL, .bytes = 1 << 27}, ACTIVITY_TRANSFER, 0.03);
    for (int i = 0; i < 500; i++)
        run((struct lap_work){FOR_NO_KERNEL}, ACTIVITY_TRANSFER, 0);
    finish();
    assert_near(record->tallies[FOR_NO_KERNEL].seconds[ACTIVITY_TRANSFER], 0.03, 1e-3);
}

static void a_timeline_coalesces_only_when_it_is_full(void **state)
{
    (void)state;
    static struct timeline timeline = {.limit = 128};
    for (int i = 0; i < 128; i++)
        timeline_add(&timeline, (struct span){ACTIVITY_HOME, 1 + i / 127, i, i + 0.5, 0.5, 1, 1});
    assert_int_equal(timeline.count, 128);
    assert_true(timeline.grain == 0);
    timeline_add(&timeline, (struct span){ACTIVITY_PLAN, 1, 128, 129, 1, 1, 1});
    assert_in_range(timeline.count, 40, 65);
    assert_int_equal(timeline.spans[0].kernel, 1);
    assert_near(timeline.spans[0].busy, 0.5 * (double)timeline.spans[0].count, 1e-9);
    assert_int_equal(timeline.spans[timeline.count - 2].kernel, FOR_NO_KERNEL);
    assert_int_equal(timeline.spans[timeline.count - 1].activity, ACTIVITY_PLAN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_launches_fit_and_add_up),
        cmocka_unit_test(long_launches_are_all_timed),
        cmocka_unit_test(a_device_that_is_far_behind_is_not_waited_for),
        cmocka_unit_test(launches_deep_in_a_queue_are_still_sampled),
        cmocka_unit_test(no_event_is_used_where_none_may_be),
        cmocka_unit_test(launches_after_a_fault_are_counted_but_not_timed),
        cmocka_unit_test(a_launch_in_many_parts_keeps_its_whole_time),
        cmocka_unit_test(the_rest_of_a_launch_adds_to_its_time_but_not_to_the_count),
        cmocka_unit_test(small_launches_do_not_take_the_time_of_a_large_one),
        cmocka_unit_test(laps_that_move_nothing_do_not_take_the_time_of_a_transfer),
        cmocka_unit_test(a_timeline_coalesces_only_when_it_is_full),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
