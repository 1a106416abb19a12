/* The job's JSON report. Programs that run one after another add to the same one. */
#pragma once

#include "common/log.h"
#include "runtime/channel/protocol.h"
#include "runtime/paging/predictor.h"

/* Fails now, and not after the job, if `path` cannot be written. It may be NULL. */
int report_start(const char *path, struct error *error);

/* A kernel's number in the report. It counts from 1, and is the same in all programs. */
uint32_t report_entry(const char *symbol);

/* Bytes that were moved for a split launch, or with FOR_NO_KERNEL for anything else. */
void report_moved(uint32_t entry, uint64_t between_ranks, uint64_t with_host);

/* Until the next call, bytes that are moved for no kernel come home for a launch of this one. */
void report_fetching_for(uint32_t entry);

/* The kind of pager that serves managed memory, and where faults on it are counted. */
void report_paging(const char *name);
struct predictor_counts *report_faults(void);

/* Takes over the description of the variant that rank 0 ran, which may be NULL. */
void report_variant(uint32_t entry, char *variant);

/* When a program has ended: each of its kernels, and then its board with their entries. */
void report_kernel(uint32_t entry, struct launch_count count, const char *reason);
void report_program(const struct board *board, const uint32_t *entries, size_t count);

/* Before the ranks quit: takes their records. */
void report_gather(void);

/* Writes the report, and says so if nothing was split. */
int report_finish(unsigned ranks, bool cpu_device, struct error *error);
