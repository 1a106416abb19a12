/* Records the launches at home for the report, on the board. */
#pragma once

#include "runtime/client/modules.h"
#include "runtime/record/recorder.h"

/* Around a launch, if the board is `recorded`. `handle` is a CUkernel, or NULL for a CUfunction. */
void timing_begin(struct lap *lap, const struct kernel *kernel, CUkernel handle, CUstream stream);
void timing_end(struct lap *lap, CUresult result);

/* Reads the timings that are ready, before a call that may end their context. */
void timing_collect(void);
