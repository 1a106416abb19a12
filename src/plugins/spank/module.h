/* The kernel module. It frees all that a job holds when the job's last descriptor closes. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/log.h"

/*
 * Opens the module's root-only device, after loading it if need be, and grants it to the user with
 * the module's own quota, which the job's steps share. Returns the descriptor or -1.
 */
int module_open(uint32_t job, uid_t user, struct error *error);
