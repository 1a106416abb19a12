/* The job's JSON report. Programs that run one after another add to the same one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/log.h"

/* Fails now, and not after the job, if `path` cannot be written. It may be NULL. */
int report_start(const char *path, struct error *error);

void report_moved(uint64_t bytes);
void report_kernel(const char *symbol, uint64_t launches, uint64_t split, const char *reason);

int report_finish(unsigned ranks, bool cpu_device, struct error *error);
