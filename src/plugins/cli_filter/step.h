/* Turns --rhac into the request for a step in an existing job. */
#pragma once

#include <stdint.h>

#include "plugins/cli_filter/options.h"
#include "plugins/shared/config.h"

/*
 * `gpus` is the N of --rhac=N, or 0. Unless the options say otherwise, the step takes all the
 * job's GPUs up to `job_gpus`, since an exclusive job holds more than it asked for.
 */
int step_shape(struct options *options, const struct config *config, uint32_t job, int gpus,
               int job_gpus, struct error *error);

/*
 * Fits a step that names its own tasks to a job made with --rhac. Each task gets a GPU where there
 * are enough, and otherwise a node's tasks share its GPUs.
 */
int step_leave_ordinary(struct options *options, uint32_t job, struct error *error);
