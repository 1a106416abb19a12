/* Rank 0's main loop. */
#pragma once

#include "common/log.h"

/* Serves the job's programs on the named socket until the supervisor hangs up. */
int server_run(const char *socket_name, struct error *error);
