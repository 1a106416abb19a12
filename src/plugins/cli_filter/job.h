/* Turns --rhac into the request for a new job. */
#pragma once

#include "plugins/cli_filter/options.h"
#include "plugins/shared/config.h"

/* `gpus` is the N of --rhac=N, or 0. Returns the number of GPUs asked for, or -1. */
int job_shape(struct options *options, const struct config *config, int gpus, struct error *error);
