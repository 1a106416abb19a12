/* One rank's life, from wireup to the end of the job. */
#pragma once

#include "common/settings.h"

/* Returns the exit status. Only rank 0 fails for what is wrong with the job, and only it says so.
 */
int daemon_run(const struct settings *settings, const char *socket_name);
