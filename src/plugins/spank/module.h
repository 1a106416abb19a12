/* The kernel module. It frees all that a job holds when the job's last descriptor closes. */
#pragma once

#include "common/log.h"

/* Opens the module's root-only device, after loading it if need be. Returns the descriptor or -1.
 */
int module_open(struct error *error);
