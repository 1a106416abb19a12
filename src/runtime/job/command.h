/* Starts the user's command with RHAC's libcuda.so.1 in the driver's place. */
#pragma once

#include "runtime/channel/protocol.h"
#include "runtime/job/job.h"

/* If the command cannot be run, it exits as a shell would. */
pid_t command_start(const struct job *job, const struct welcome *welcome, const char *driver,
                    const struct heritage *heritage);
