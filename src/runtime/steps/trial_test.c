/* Trials of a program whose times at home and on the ranks are given, by a clock of the test's own.
 */
#include "common/unit.h"

#include <math.h>

#include "runtime/executor/fake.h"
#include "runtime/steps/internal.h"

/* Times are in units that add up without rounding. A step of two calls takes HOME_STEP at home. */
#define TICK (1.0 / 1024)
#define HOME_STEP (32 * TICK)
#define ALLOWANCE (100 * TICK)

static struct fake_ranks *fake;
static struct history *history;
static struct policy policy;
static struct trial *const trial = &policy.trial;
static double now;
static double planning; /* that the next call will take */

static void see_call(void)
{
    history_add(history, &(struct event){history->count % 2 ? EVENT_COPY : EVENT_LAUNCH});
}

static void start(bool knows_step)
{
    if (fake) {
        fake_ranks_destroy(fake);
        history_destroy(history);
    }
    fake = fake_ranks_create(2, 2, 1 << 30);
    fake->holds_fences = true;
    history = history_create();
    while (history->count < 8)
        see_call();
    trial_start(trial, &fake->ranks, history, ALLOWANCE, 0, now = 1);
    trial->identity = knows_step ? history->step.identity : 0;
    trial->baseline = knows_step ? HOME_STEP : 0;
}

/* The program submits a step, waits `seconds` for it, and then computes on the host. */
static void run_step(double seconds, double on_host)
{
    for (int call = 0; call < 2; call++) {
        see_call();
        trial_credit(trial, HOME_STEP / 2, now);
        fake->ranks.is_unfenced = true;
        trial_tend(trial, call == 0, now += planning);
        planning = 0;
    }
    ranks_wait(&fake->ranks);
    trial_note_fence(trial, now += seconds);
    now += on_host;
}

/* 0 if it never fails. */
static int steps_to_fail(double seconds, double on_host)
{
    for (int steps = 1; steps < 1000; steps++) {
        run_step(seconds, on_host);
        if (trial_has_failed(trial))
            return steps;
    }
    return 0;
}

static void ranks_that_wait_for_a_plan_are_not_idle(void **state)
{
    (void)state;
    start(false);
    run_step(HOME_STEP, 4 * TICK);
    double asked_at = now, idle = trial->idle;
    trial_credit(trial, HOME_STEP, asked_at);
    assert_true(trial->idle == idle + 4 * TICK);

    /* Inspecting indices waits for the ranks, which fall idle after the request has come. */
    trial_note_fence(trial, now += HOME_STEP);
    trial_credit(trial, HOME_STEP, asked_at);
    assert_true(trial->idle == idle + 4 * TICK);
}

static void a_slower_step_fails_once_the_allowance_is_lost(void **state)
{
    (void)state;
    for (int loss = 1; loss < 40; loss += 3) {
        start(false);
        assert_int_equal(steps_to_fail(HOME_STEP + loss * TICK, 0), 100 / loss + 1 + 2);
    }
}

static void a_known_step_also_fails_after_two_slow_spans(void **state)
{
    (void)state;
    for (int loss = 1; loss < 100; loss += 3) {
        start(true);
        double seconds = HOME_STEP + loss * TICK;
        int by_spans = TRIAL_FIRST_STEPS + 2 * (int)ceil(0.1 / seconds);
        int by_balance = 100 / loss + 1 + 2;
        assert_int_equal(steps_to_fail(seconds, 0), by_spans < by_balance ? by_spans : by_balance);
    }
    start(true);
    assert_int_equal(steps_to_fail(HOME_STEP + TICK / 4, 0), 100 * 4 + 1 + 2);
}

static void more_ranks_may_lose_the_allowance_to_fewer_while_they_beat_home(void **state)
{
    (void)state;
    start(true);
    trial->home = 2 * HOME_STEP;
    assert_int_equal(steps_to_fail(HOME_STEP + 2 * TICK, 0), 100 / 2 + 1 + 2);
}

static void a_faster_step_goes_on_and_puts_a_quarter_of_its_gains_at_stake(void **state)
{
    (void)state;
    start(true);
    for (int step = 0; step < 100; step++)
        run_step(HOME_STEP - 8 * TICK, 0);
    assert_true(trial_step_seconds(trial, history->step.identity) == HOME_STEP - 8 * TICK);
    assert_true(trial_step_seconds(trial, history->step.identity + 1) == 0);
    assert_int_equal(steps_to_fail(HOME_STEP + 10 * TICK, 0), (100 + 100 * 8 / 4) / 10 + 1 + 2);
}

static void time_on_the_host_counts_only_where_the_baseline_has_it_too(void **state)
{
    (void)state;
    start(false);
    assert_int_equal(steps_to_fail(HOME_STEP / 2, 10 * HOME_STEP), 0);
    start(true);
    assert_int_equal(steps_to_fail(HOME_STEP / 2, 10 * HOME_STEP), 1 + 3);
}

/* Returns whether the trial fails in five steps that make slow plans, long after its start. */
static bool fails_on_late_plans(bool has_new_kernel)
{
    start(false);
    for (int step = 0; step < 40; step++)
        run_step(HOME_STEP / 2, 0);
    if (has_new_kernel)
        trial->newest_kernel = history->count + 1;
    for (int step = 0; step < 5; step++) {
        history->counters.plans++;
        run_step(20 * HOME_STEP, 0);
    }
    return trial_has_failed(trial);
}

static void a_new_kernel_is_a_new_start(void **state)
{
    (void)state;
    assert_true(fails_on_late_plans(false));
    assert_false(fails_on_late_plans(true));
}

static void new_plans_are_forgiven_only_at_the_start(void **state)
{
    (void)state;
    start(true);
    int steps = 0;
    for (; !trial_has_failed(trial) && steps < 100; steps++) {
        history->counters.plans++;
        planning = 10 * HOME_STEP;
        run_step(HOME_STEP / 2, 0);
    }
    assert_in_range(steps, 6 + 3, 20);
}

static void one_delay_does_not_end_it(void **state)
{
    (void)state;
    start(true);
    for (int step = 0; step < 300; step++) {
        run_step(step % 30 == 10 ? 10 * HOME_STEP : HOME_STEP / 2, 0);
        assert_false(trial_has_failed(trial));
    }
}

static void gains_between_larger_losses_do_not_save_it(void **state)
{
    (void)state;
    start(true);
    int steps = 0;
    for (; !trial_has_failed(trial) && steps < 100; steps++)
        run_step(steps % 2 ? 10 * HOME_STEP : HOME_STEP / 2, 0);
    assert_in_range(steps, 3, 10);
}

static void detours_count_against_work_without_a_baseline(void **state)
{
    (void)state;
    start(false);
    trial_credit(trial, -HOME_STEP / 4, 0);
    run_step(HOME_STEP, 0);
    assert_true(trial->balance == ALLOWANCE - HOME_STEP / 4);
}

static void the_time_of_a_step_is_a_median(void **state)
{
    (void)state;
    start(true);
    const int ticks[] = {1, 1, 1, 20, 90, 12, 16, 14};
    for (size_t i = 0; i < COUNT_OF(ticks); i++)
        run_step(ticks[i] * TICK, 0);
    assert_true(trial_step_seconds(trial, history->step.identity) == 16 * TICK);
}

static void short_work_gets_a_fence_only_in_a_lull(void **state)
{
    (void)state;
    start(false);
    see_call();
    trial_credit(trial, 1e-6, now);
    fake->ranks.is_unfenced = true;
    trial_tend(trial, false, now + 1e-6);
    trial_tend(trial, true, now + TICK);
    assert_int_equal(fake->counts[COMMAND_FENCE], 0);
    trial_tend(trial, false, now + TICK);
    trial_tend(trial, false, now + 2 * TICK);
    assert_int_equal(fake->counts[COMMAND_FENCE], 1);
}

/* A program of long steps, and the truth about it. */
struct program {
    int steps;
    bool waits; /* after each step. If not, it queues them as fast as rank 0 takes them. */
    double home, on_ranks;
    double spread, gather;
    int planned_steps; /* so many of the first in each trial make plans, */
    double planning;   /* which takes this long in each */
    double first[4];   /* what else those first steps take, as for mapping memory */
};

/* When the ranks will have done all their work, and when they pass each fence. */
static double busy_until;
static VEC(double) fence_times;

static void note_command(void *context, const struct command *command)
{
    (void)context;
    if (command->type == COMMAND_FENCE)
        VEC_PUSH(fence_times, busy_until);
}

static void await_next_fence(struct ranks *ranks, struct backoff *backoff)
{
    (void)backoff;
    now = fmax(now, fence_times.at[ranks->finished.fence++]);
    trial_note_fence(trial, now);
}

/* Returns how many of the steps that are `left` have run on the ranks. */
static int run_trial(const struct program *program, int left)
{
    trial_start(trial, &fake->ranks, history, policy_risk(&policy, now),
                policy.forecast.at[NEAR].spread, now);
    trial->identity = history->step.identity;
    trial->baseline = program->home;
    busy_until = now + program->spread;
    int step = 0;
    for (; step < left && !trial_has_failed(trial); step++) {
        see_call();
        see_call();
        trial_credit(trial, program->home, now);
        history->counters.plans += step < program->planned_steps;
        now += step < program->planned_steps ? program->planning : 0;
        busy_until = fmax(busy_until, now) + program->on_ranks;
        busy_until += step < (int)COUNT_OF(program->first) ? program->first[step] : 0;
        fake->ranks.is_unfenced = true;
        trial_tend(trial, !program->waits, now);
        if (program->waits)
            ranks_wait(&fake->ranks);
    }
    if (trial_has_failed(trial))
        policy_note_failure(&policy);
    ranks_wait(&fake->ranks);
    policy.promising_since = now += program->gather;
    return step;
}

struct outcome {
    double seconds;
    int trials, steps_on_ranks;
};

/* Runs the program under the policy's rules for leaving home, with this forecast. */
static struct outcome run_program(struct program program, struct prospect_at forecast)
{
    static struct control control;
    start(true);
    fake->observe = note_command;
    fake->ranks.pause = await_next_fence;
    fence_times.count = 0;
    trial_clear(trial);
    policy =
        (struct policy){.control = &control,
                        .history = history,
                        .began = now,
                        .promising_since = now,
                        .forecast = {history->step.identity, program.home, true, .at = {forecast}}};
    struct outcome outcome = {0};
    for (int step = 0; step < program.steps;) {
        if (step >= 2 && policy_can_afford(&policy, NEAR, now) &&
            policy_is_repaid(&policy, NEAR, program.home, policy.promising_since, now)) {
            int steps = run_trial(&program, program.steps - step);
            step += steps;
            outcome.trials++;
            outcome.steps_on_ranks += steps;
        } else {
            now += program.home;
            step++;
        }
    }
    outcome.seconds = now - policy.began;
    return outcome;
}

static void a_program_that_never_waits_has_little_work_queued(void **state)
{
    (void)state;
    start(false);
    fake->observe = note_command;
    fake->ranks.pause = await_next_fence;
    fence_times.count = 0;
    busy_until = now;
    double on_ranks = HOME_STEP / 4, longest = 0;
    for (int step = 0; step < 100; step++) {
        assert_true(step == 0 || busy_until > now); /* the ranks never run dry */
        see_call();
        see_call();
        trial_credit(trial, HOME_STEP, now);
        busy_until += on_ranks;
        fake->ranks.is_unfenced = true;
        trial_tend(trial, true, now);
        trial_shorten_queue(trial, 5 * HOME_STEP);
        longest = fmax(longest, busy_until - now);
    }
    assert_true(longest == 6 * on_ranks);
}

static void a_short_run_is_not_staked_on_a_step_that_moves_much(void **state)
{
    (void)state;
    struct program program = {20, true, 0.239, 0.26, 0.1, 0.1, 3};
    struct prospect_at forecast = {.step = 0.13, .moving = 0.09, .spread = 0.1, .gather = 0.1};
    assert_int_equal(run_program(program, forecast).trials, 0);

    /* A longer run can afford to find out, and gains if the forecast was right. */
    program.steps = 60;
    assert_int_equal(run_program(program, forecast).steps_on_ranks, 4);
    program.steps = 400;
    program.on_ranks = forecast.step;
    assert_true(run_program(program, forecast).seconds < 0.65 * program.steps * program.home);
}

static void a_long_step_that_was_sure_to_gain_and_loses_is_given_up_at_once(void **state)
{
    (void)state;
    const struct prospect_at forecast = {.step = 0.13, .spread = 0.1, .gather = 0.1};
    for (int waits = 0; waits < 2; waits++) {
        struct program program = {40, waits, 0.239, 0.26, 0.1, 0.1, .planned_steps = 40};
        struct outcome outcome = run_program(program, forecast);
        assert_int_equal(outcome.trials, 1);
        assert_int_equal(outcome.steps_on_ranks, TRIAL_STEPS_TO_FAIL - waits);
        assert_true(outcome.seconds < 1.05 * program.steps * program.home);
    }
}

static uint64_t seed;

static double draw(double low, double high)
{
    seed = seed * 6364136223846793005u + 1442695040888963407u;
    return low + (high - low) * (double)(seed >> 11) / (double)((uint64_t)1 << 53);
}

static double draw_size(double low, double high)
{
    return exp(draw(log(low), log(high)));
}

static struct program draw_program(void)
{
    struct program program = {(int)draw_size(3, 2000), draw(0, 1) < 0.5, draw_size(0.1, 3)};
    program.spread = program.home * draw_size(0.01, 5);
    program.gather = program.spread * draw(0, 2);
    program.planned_steps = (int)draw(1, 7);
    return program;
}

/* The step's moves take up to 2.5 times as long as forecast, and spreading and gathering 1.5. */
static void a_hopeful_forecast_loses_at_most_a_twentieth(void **state)
{
    (void)state;
    int tried = 0, retried = 0;
    for (int round = 1; round <= 3000; round++) {
        seed = round;
        struct program program = draw_program();
        struct prospect_at forecast = {.step = program.home * draw(0.45, 0.8)};
        double least_moving = (program.home - forecast.step) / 1.5;
        forecast.moving = draw(least_moving, forecast.step);
        program.on_ranks = draw(program.home, forecast.step + 1.5 * forecast.moving);
        forecast.spread = program.spread / draw(0.5, 1.5);
        forecast.gather = program.gather / draw(0.5, 1.5);
        struct outcome outcome = run_program(program, forecast);
        if (outcome.seconds > 1.05 * program.steps * program.home)
            fail_msg("seed %d takes %g of its time at home", round,
                     outcome.seconds / program.steps / program.home);
        tried += outcome.trials > 0;
        retried += outcome.trials > 1;
    }
    assert_true(tried > 500 && retried > 100);
}

/* Mapping takes any time in the first two steps, or shrinks fast, and planning takes any time. */
static void costs_that_are_paid_once_do_not_end_a_trial_that_gains(void **state)
{
    (void)state;
    for (int round = 1; round <= 1000; round++) {
        seed = round;
        struct program program = draw_program();
        program.steps = 100;
        program.on_ranks = program.home * draw(0.05, 0.9);
        program.planned_steps = (int)draw(4, 7);
        program.planning = program.waits ? program.home * draw_size(0.001, 5) : 0;
        program.first[0] = program.home * draw_size(0.01, 20);
        program.first[1] = program.home * draw_size(0.01, 20);
        program.first[2] = program.first[1] * draw(0, 1);
        program.first[3] = program.first[2] * draw(0, 0.4);
        struct prospect_at forecast = {.step = program.home / 4,
                                       .moving = program.home / 8,
                                       .spread = program.spread,
                                       .gather = program.gather};
        struct outcome outcome = run_program(program, forecast);
        int waited = (int)fmax(ceil(program.spread / (program.home - forecast.step)), 2);
        if (policy.losses[NEAR] || outcome.steps_on_ranks < program.steps - waited)
            fail_msg("seed %d runs only %d steps on the ranks", round, outcome.steps_on_ranks);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_that_wait_for_a_plan_are_not_idle),
        cmocka_unit_test(a_slower_step_fails_once_the_allowance_is_lost),
        cmocka_unit_test(a_known_step_also_fails_after_two_slow_spans),
        cmocka_unit_test(more_ranks_may_lose_the_allowance_to_fewer_while_they_beat_home),
        cmocka_unit_test(a_faster_step_goes_on_and_puts_a_quarter_of_its_gains_at_stake),
        cmocka_unit_test(time_on_the_host_counts_only_where_the_baseline_has_it_too),
        cmocka_unit_test(new_plans_are_forgiven_only_at_the_start),
        cmocka_unit_test(a_new_kernel_is_a_new_start),
        cmocka_unit_test(one_delay_does_not_end_it),
        cmocka_unit_test(gains_between_larger_losses_do_not_save_it),
        cmocka_unit_test(detours_count_against_work_without_a_baseline),
        cmocka_unit_test(the_time_of_a_step_is_a_median),
        cmocka_unit_test(short_work_gets_a_fence_only_in_a_lull),
        cmocka_unit_test(a_program_that_never_waits_has_little_work_queued),
        cmocka_unit_test(a_short_run_is_not_staked_on_a_step_that_moves_much),
        cmocka_unit_test(a_long_step_that_was_sure_to_gain_and_loses_is_given_up_at_once),
        cmocka_unit_test(a_hopeful_forecast_loses_at_most_a_twentieth),
        cmocka_unit_test(costs_that_are_paid_once_do_not_end_a_trial_that_gains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
