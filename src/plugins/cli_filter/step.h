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
