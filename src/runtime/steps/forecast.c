#include "runtime/steps/forecast.h"

#include <math.h>

#include "runtime/steps/appraisal.h"
#include "runtime/steps/distribution.h"

static const double NOTABLE = 0.03;

void forecast_clear(struct forecast *forecast)
{
    VEC_FREE(forecast->kernels);
    *forecast = (struct forecast){0};
}

void forecast_rescale(struct forecast *forecast, double home_seconds)
{
    for (struct prospect_at *at = forecast->at; at < forecast->at + WIDTHS; at++) {
        struct losses losses = {0};
        losses_add(&losses, &at->losses, home_seconds / forecast->home);
        at->losses = losses;
        at->step *= home_seconds / forecast->home;
    }
    forecast->home = home_seconds;
    forecast->is_measured = true;
}

bool forecast_beats(const struct forecast *forecast, int width, double seconds)
{
    return forecast->at[width].step < FORECAST_WORTH_TRYING * seconds;
}

static void list_kernels(const struct window *window, struct forecast *forecast)
{
    VEC_EACH (item, window->items) {
        if (item->place != PLACE_RANKS || !item->is_first || !item->operation->kernel)
            continue;
        VEC_PUSH(forecast->kernels, item->operation->kernel);
        VEC_EACH (stage, item->operation->stages)
            VEC_PUSH(forecast->kernels, (*stage)->kernel);
    }
}

/* So that the first step on the ranks need not wait for it. Returns false if a rank lacks memory.
 */
static bool reserve(struct dispatcher *dispatcher, const struct window *window,
                    const struct outlook *outlook)
{
    const struct directory *directory = coherence_directory(window->placer->coherence);
    VEC(const struct split *) splits = {0};
    VEC_EACH (item, window->items) {
        if (item->place != PLACE_RANKS || !item->is_first || !item->operation->split)
            continue;
        for (size_t i = 0; i < operation_stage_count(item->operation); i++)
            VEC_PUSH(splits, operation_stage(item->operation, i)->split);
    }
    bool has_room = dispatch_reserve(dispatcher, splits.at, splits.count);
    VEC_FREE(splits);
    if (!has_room)
        return false;
    struct demand ends = {0};
    VEC_EACH (transfer, outlook->transfers) {
        demand_add(&ends, directory, (struct use){transfer->region, .rank = transfer->from});
        demand_add(&ends, directory, (struct use){transfer->region, .rank = transfer->to});
    }
    if (coherence_reserve(window->placer->coherence, &ends))
        dispatch_map(dispatcher, &outlook->transfers);
    demand_clear(&ends);
    return true;
}

/* The operations of the window's last step that take more than a little of it. */
static void log_main_items(const struct window *window, double step)
{
    static const char *const places[] = {"nowhere", "on the ranks", "at home",
                                         "at home after a gather"};
    for (size_t i = window->items.count - window->items.count / window->steps;
         i < window->items.count; i++) {
        const struct item *item = &window->items.at[i];
        const struct kernel *kernel = item->operation ? item->operation->kernel : NULL;
        if (item->taken > NOTABLE * step)
            log_debug("%s %u would run %s in %.3g s, against %.3g s, and move %ju bytes",
                      kernel ? "kernel" : "call", kernel ? kernel->number : (unsigned)i,
                      places[item->place], item->taken, item->seconds, (uintmax_t)item->moved);
    }
}

/* What is left of the step at home beyond its operations is the host's time, which stays. */
static bool foresee(const struct forecaster *forecaster, struct window *window,
                    struct forecast *forecast, int width, bool reserves)
{
    struct prospect_at *at = &forecast->at[width];
    struct outlook outlook = {0};
    bool is_chosen = distribution_choose(window, at->width, &outlook);
    if (is_chosen) {
        at->step = outlook.step + forecast->home - window->work;
        at->moving = outlook.moving;
        at->spread = outlook.spread;
        at->gather = outlook.gather;
        at->losses = appraise_losses(window, forecast->home, (struct slowdown){1, 1});
        log_main_items(window, outlook.step);
        log_debug("on %u ranks the step would take %.3g s, against %.3g s at home, after %.3g s of "
                  "spreading its data",
                  at->width, at->step, forecast->home, at->spread);
        log_debug("%.3g s of that step would move data, and a gather would take %.3g s", at->moving,
                  at->gather);
    }
    if (is_chosen && reserves && forecast_beats(forecast, width, forecast->home) &&
        !reserve(forecaster->dispatcher, window, &outlook))
        at->step = INFINITY;
    VEC_FREE(outlook.transfers);
    return is_chosen;
}

static bool foresee_widths(const struct forecaster *forecaster, struct window *window,
                           struct forecast *forecast)
{
    if (forecast->at[NEAR].width == forecast->at[WIDE].width)
        return foresee(forecaster, window, forecast, WIDE, true);
    return foresee(forecaster, window, forecast, WIDE, false) &&
           foresee(forecaster, window, forecast, NEAR, true);
}

static double untimed_seconds(const struct window *window)
{
    double seconds = 0;
    VEC_EACH (item, window->items) {
        if (item->operation && placer_is_untimed(item->operation))
            seconds += item->seconds / window->steps;
    }
    return seconds;
}

enum window_status forecast_make(const struct forecaster *forecaster, double home_seconds,
                                 struct forecast *forecast)
{
    struct placer *placer = forecaster->table->placer;
    struct window window = {placer, forecaster->deadline};
    enum window_status status =
        window_make(&window, forecaster->history, forecaster->table, home_seconds);
    struct forecast made = {forecaster->history->step.identity,
                            home_seconds > 0 ? home_seconds : window.work,
                            home_seconds > 0,
                            untimed_seconds(&window),
                            forecaster->history->step.period,
                            forecaster->history->count - forecaster->history->step.since,
                            {{forecaster->near, INFINITY}, {placer->shares.ranks, INFINITY}}};
    if (status == WINDOW_MADE && !foresee_widths(forecaster, &window, &made))
        status = WINDOW_GAVE_UP;
    if (status == WINDOW_MADE)
        list_kernels(&window, &made);
    if (status == WINDOW_MADE || status == WINDOW_TOO_LARGE) {
        forecast_clear(forecast);
        *forecast = made;
    }
    window_clear(&window);
    return status;
}

enum window_status forecast_adopt(const struct forecaster *forecaster, struct forecast *forecast,
                                  int width)
{
    struct window window = {forecaster->table->placer};
    enum window_status status =
        window_make(&window, forecaster->history, forecaster->table, forecast->home);
    if (status == WINDOW_MADE)
        foresee(forecaster, &window, forecast, width, true);
    window_clear(&window);
    return status;
}
