/* Turns what the ranks and the programs have recorded into the report's times and traffic. */
#pragma once

#include <jansson.h>

#include "runtime/rank/trace.h"

/* Adds a program's launches at home. Its kernel i is `entries[i]` in the report. */
void records_add_program(const struct record *record, const uint32_t *entries, size_t count);

/* Adds each rank in turn. The report has so many kernels. */
void records_add_rank(unsigned rank, const char *node, const struct trace *trace, uint32_t kernels);

/* The time of a kernel's launches at home, or 0. */
double records_home_seconds(uint32_t entry);

/* Adds the keys for its times to a kernel's object. */
void records_describe_kernel(uint32_t entry, json_t *kernel);

/* Adds the job's keys: the short ones to `report`, and the long lists to `bulk`. */
void records_describe_job(json_t *report, json_t *bulk);
