/* The attached program's kernels, by the numbers that it gave them. */
#pragma once

#include "runtime/channel/signature.h"
#include "runtime/daemon/analysis.h"
#include "runtime/daemon/coordinator.h"

/* A kernel hardly takes more than so many times what peak rates would allow. */
enum { ESTIMATE_ERROR_MAX = 8 };

struct kernel {
    uint32_t number, entry; /* in the program, and in the report */
    char *symbol;
    char *reason; /* why a launch last stayed home */
    bool always_home;
    unsigned skips; /* how many launches were last let stay home unasked */

    struct analysis analysis;
    struct profile *profile;
    char *ptx; /* rewritten */
    struct signature *signature;
    uint64_t print_buffer;

    /* The estimate for the launch that is being timed, and measured times over their own. */
    double timed_estimate, correction;
    double last_ratio; /* 0 until a launch has been timed */

    struct {
        unsigned pause, paused; /* after inspecting was of no use, some launches go without */
        double work;            /* what it last left of the work, by finding the loops' lengths */
    } inspections;

    /* What the ranks have voted that they can run. */
    bool compiling, loaded, merges;
    uint64_t block_threads, twin_bytes;
    uint32_t shared_bytes;
};

void kernels_add(const char *symbol);

/* NULL for a number that is not in use. */
struct kernel *kernels_get(uint32_t number);

/* Before the ranks are reset. */
void kernels_unload(void);

/* Adds the kernels to the report, and forgets them. */
void kernels_finish(void);

void kernel_set_reason(struct kernel *kernel, const char *reason);

/* memory_fetch, for a launch at home. The kernel may be NULL. */
int kernel_fetch(const struct kernel *kernel, const struct demand *demand, struct error *lack);

/* Twice the last number of skips, up to a limit, so that a kernel is asked about less and less. */
unsigned kernel_more_skips(const struct kernel *kernel);

/* How to split one of its launches among the ranks that are in use. */
struct split_request kernel_request(const struct kernel *kernel, const struct launch *launch);

struct venture kernel_venture(const struct kernel *kernel, const struct split *split,
                              const struct launch *launch);

/*
 * Has the ranks compile the kernel, if need be, and waits for that at most `patience` seconds. One
 * refusal keeps the launch at home.
 */
int kernel_prepare(struct kernel *kernel, const struct launch *launch, const struct split *split,
                   double patience, struct error *error);

/* What a split of one of its launches would save, going by the kernel's last measured time. */
double kernel_gain(const struct kernel *kernel, const struct split *split,
                   const struct launch *launch);

/* Takes the time of the launch that `timed_estimate` is for; 0 if it is not known. */
void kernel_note_time(struct kernel *kernel, double seconds);

/* Answers REQUEST_DESCRIBE. */
void kernel_describe(struct kernel *kernel, const struct request *request, int fd);
