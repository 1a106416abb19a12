/* The job's JSON report. Programs that run one after another add to the same one. */
#pragma once

#include "common/usage.h"
#include "runtime/channel/signature.h"
#include "runtime/executor/ranks.h"
#include "runtime/paging/predictor.h"
#include "runtime/report/scaling.h"
#include "runtime/report/step.h"

struct report;

/* Fails now, and not after the job, if `path` cannot be written. With NULL it only counts. */
struct report *report_create(const char *path, struct error *error);
void report_destroy(struct report *report);

/* The job predicts its gain on that cluster. Each program then adds what was found for it. */
void report_predict(struct report *report, struct cluster cluster);
void report_scaling(struct report *report, const struct scaling *scaling);

/* So many of a kernel's launches are part of that. */
void report_predicted(struct report *report, uint32_t entry, double launches);

/* Whether launches are to be timed for it. */
bool report_takes_times(const struct report *report);

/* A kernel's number in the report. It counts from 1, and is the same in all programs. */
uint32_t report_entry(struct report *report, const char *symbol);

/* What bytes are being moved for. The entry may be FOR_NO_KERNEL. */
struct purpose {
    uint32_t entry;
    bool is_at_home; /* the kernel's launch runs there, and not on the ranks */
};

/* The purpose holds until it is changed. It starts as all zeros. */
void report_purpose(struct report *report, struct purpose purpose);
void report_moved(struct report *report, uint64_t between_ranks, uint64_t with_host);

struct moved_array {
    uint64_t allocation, size, bytes;
    struct field argument; /* of the launch at hand, that points into it */
};

/* The part of those between ranks that was of one allocation. `entry` is of the launch at hand. */
void report_moved_array(struct report *report, uint32_t entry, struct moved_array moved);

/* Some of those that were part of an upload or a download, which the ranks do not record. */
void report_staged(struct report *report, unsigned from, unsigned to, uint64_t bytes);

/* The kind of pager that serves managed memory, and where faults on it are counted. */
void report_paging(struct report *report, const char *name);
struct predictor_counts *report_faults(struct report *report);

/* Takes over the description of the variant that rank 0 ran, which may be NULL. */
void report_variant(struct report *report, uint32_t entry, char *variant);

struct launch_counts {
    uint64_t all;
    uint64_t split;    /* were cut to follow the ranks' speeds or their data */
    uint64_t one_rank; /* ran on the ranks, split or not, and one of them had all the blocks */
    double threads;
    bool regroups_sums; /* some launch has added floating-point numbers rank by rank */
};

/* When a program has ended: each of its kernels, and then its record with their entries. */
void report_kernel(struct report *report, uint32_t entry, struct launch_counts counts,
                   const char *reason);
void report_program(struct report *report, const struct ranks *ranks, const struct record *record,
                    const uint32_t *entries, size_t count);

/* Of all programs' steps it keeps the one that covered the most operations. */
void report_step(struct report *report, const struct step_summary *step);

/* Adds a time in which work went to the ranks, and what it saved, which is NAN if not known. */
void report_offloaded(struct report *report, double seconds, double saved);

/* The totals of the programs that have ended. They are kept also without a file. */
struct usage report_usage(const struct report *report);

/* Before the ranks quit: takes their records. */
void report_gather(struct report *report, struct ranks *ranks);

/* Says so if kernels were launched and none was split. `cause` is one for the whole job, or NULL.
 */
void report_tell_if_nothing_split(struct report *report, const char *cause);

/* A prediction is also told on stderr, with or without a file. */
int report_write(struct report *report, const struct ranks *ranks, struct error *error);
