/* Times a launch at home, so that the daemon can correct its estimate of the kernel. */
#pragma once

#include "runtime/client/modules.h"

/* As order_run_at_home. Home must be idle. */
CUresult stopwatch_launch(const struct call *call, const struct kernel *kernel, CUstream stream);

/* The seconds that the kernel's last timed launch took, once; or 0. Home must be idle. */
double stopwatch_read(const struct kernel *kernel);
