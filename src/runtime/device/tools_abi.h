/* The parameters of the kernels in tools.cu. */
#pragma once

#include "common/region.h"

#ifdef __CUDACC__
#define ON_BOTH_SIDES __host__ __device__
#else
#define ON_BOTH_SIDES
#endif

/* Rows of the same length and count as the target's. A start of 0 stands for the identity. */
struct operand {
    uint64_t start, stride;
};

/* A batch of copies nearly fills the 4 KiB of a launch's parameters. */
enum { MERGE_SOURCES_MAX = 15, COPY_TASKS_MAX = 84 };

/* Applies to the target what changed from `base` to each source. With none, it becomes the base. */
struct merge_task {
    struct region target;
    struct operand base;
    struct write_style style;
    uint32_t source_count;
    struct operand sources[MERGE_SOURCES_MAX];
};

struct copy_task {
    struct region target;
    struct operand source;
};

/* How many bytes a thread can copy at once: 16, 8, 4 or 1. */
static inline ON_BOTH_SIDES unsigned copy_task_unit(const struct copy_task *task)
{
    uint64_t bits = task->target.start | task->target.length | task->target.stride |
                    task->source.start | task->source.stride;
    return bits % 16 == 0 ? 16 : bits % 8 == 0 ? 8 : bits % 4 == 0 ? 4 : 1;
}

struct copy_batch {
    struct copy_task tasks[COPY_TASKS_MAX];
};

enum { MEETING_WAITS_MAX = 16, HANDSHAKE_COPIES_MAX = 16, HANDSHAKE_THREADS = 512, WARP = 32 };

/*
 * Until a counter in host memory has reached the value. `life` is the address of the word of a
 * robust futex, in which Linux marks the death of the process that was to set the counter.
 */
struct counter_wait {
    uint64_t counter, value, life;
};

/* Sets a counter, unless its address is 0, and then waits for others. */
struct meeting {
    uint64_t counter, value;
    uint64_t wait_count;
    struct counter_wait waits[MEETING_WAITS_MAX];
};

/* For one block, which does the parts in this order. Its own process's death ends any wait too. */
struct handshake_task {
    uint64_t life;
    struct meeting before;
    uint64_t copy_count;
    struct copy_task copies[HANDSHAKE_COPIES_MAX];
    struct meeting after;
};

/* Each copy has whole warps. */
static inline ON_BOTH_SIDES unsigned handshake_threads_per_copy(unsigned copies)
{
    return HANDSHAKE_THREADS / WARP / copies * WARP;
}

enum { SCAN_BIN_BITS = 10, SCAN_BINS = 1 << SCAN_BIN_BITS };

/* Flipping this bit of a signed number gives an unsigned one with the same order. */
#define SCAN_BIAS ((uint64_t)1 << 63)

/* The least and the greatest of some biased values. The least is inverted, so zeros are empty. */
struct bin {
    uint64_t not_low, high;
};

/* The bins divide the range of all values equally. */
struct histogram {
    struct bin all, bins[SCAN_BINS];
};

struct scan_task {
    struct region region;
    uint32_t unit, is_signed;
    uint64_t histogram;
};
