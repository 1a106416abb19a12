/* Adds to the fixture of testing.h: forecasts, which leave the step's operations placed. */
#pragma once

#include "runtime/steps/testing.h"

#include "runtime/steps/forecast.h"

/* So many steps are enough for the history to find them. */
enum { STEPS = 8 };

/* The history's step must have so many launches. */
static inline struct forecast foresee(unsigned launches, double home_seconds)
{
    assert_int_equal(history->step.period, launches);
    struct dispatcher dispatcher = {&fake->ranks, &placer};
    const struct forecaster forecaster = {history, &table, &dispatcher, NULL, TEST_RANKS};
    struct forecast forecast = {0};
    assert_int_equal(forecast_make(&forecaster, home_seconds, &forecast), WINDOW_MADE);
    VEC_FREE(forecast.kernels);
    return forecast;
}

/* Each of four streams has launches of one block, which fills a GPU `fills` times. The last
 * seems to take longest, since it waits for the others. */
static inline struct forecast foresee_streams(double fills, double home_seconds,
                                              bool share_an_array)
{
    machine.threads = TEST_BLOCK / fills;
    uint64_t arrays[TEST_RANKS];
    for (int i = 0; i < TEST_RANKS; i++)
        arrays[i] = share_an_array ? other : coherence_allocate(coherence, BYTES, 1, false)->start;
    for (int i = 0; i < STEPS * TEST_RANKS; i++) {
        struct test_arguments arguments = {arrays[i % TEST_RANKS]};
        struct launch launch = test_launch(1, &arguments);
        see_launch_as(&launch,
                      (struct event){.kernel = &writer,
                                     .size = TEST_BLOCK,
                                     .seconds = home_seconds * ((i + 1) % TEST_RANKS ? 0.5 : 2.5),
                                     .stream = 1 + i % TEST_RANKS});
    }
    return foresee(TEST_RANKS, home_seconds);
}
