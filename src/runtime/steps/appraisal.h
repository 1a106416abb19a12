/* What a window that has been placed and simulated would lose on the ranks, and need there. */
#pragma once

#include "runtime/report/losses.h"
#include "runtime/steps/window.h"

/* The factors by which a caller lengthens the simulated times. */
struct slowdown {
    double transfers; /* applies first */
    double all;
};

/* For one step, which takes `home_seconds` at home. */
struct losses appraise_losses(const struct window *window, double home_seconds,
                              struct slowdown slowdown);

/* The most bytes that any rank must have memory for. */
uint64_t appraise_memory(const struct window *window);
