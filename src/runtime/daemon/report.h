/* The job's JSON report. Programs that run one after another add to the same one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/log.h"
#include "runtime/paging/predictor.h"

/* Fails now, and not after the job, if `path` cannot be written. It may be NULL. */
int report_start(const char *path, struct error *error);

void report_moved(uint64_t between_ranks, uint64_t with_host);

/* The kind of pager that serves managed memory, and where faults on it are counted. */
void report_paging(const char *name);
struct predictor_counts *report_faults(void);

/* A kernel's name as it is in the source. The caller frees it. */
char *report_name(const char *symbol);

void report_kernel(const char *symbol, uint64_t launches, uint64_t split, const char *reason);

int report_finish(unsigned ranks, bool cpu_device, struct error *error);
