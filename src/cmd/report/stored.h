/* A stored report, read and checked. doc/report.md has the format. */
#pragma once

#include <jansson.h>

#include "common/alloc.h"
#include "common/limit.h"
#include "common/names.h"
#include "runtime/record/record.h"

struct stored_bytes {
    json_int_t between_ranks, with_host, brought_home;
};

/* Whatever a report lacks is 0 or NULL. */
struct stored_kernel {
    const char *name, *reason, *variant;
    struct short_name label; /* which tells it from the report's other kernels */
    json_int_t launches, split_launches, one_rank_launches;
    int regroups_sums;
    struct stored_bytes bytes;
    struct {
        double seconds;
        json_int_t timed;
    } home, split;
    double least, mean, most, transfer, merge; /* of the split launches */
    json_int_t busiest_rank;
    double analyse, plan, compile;
    struct {
        json_int_t allocation, size, bytes;
        json_int_t argument, offset; /* either may be -1 */
    } most_moved;
};

struct stored_rank {
    const char *node;
    double seconds[ACTIVITIES];
    double whole; /* the part of ACTIVITY_HOME that ran on the rank, and not at home */
    json_int_t sent, received;
    double grain;
    VEC(struct span) spans; /* their times are in nanoseconds */
};

struct stored_pair {
    json_int_t from, to, bytes;
};

struct stored_allocation {
    json_int_t number, size;
    double bytes;
};

struct stored_limit {
    bool is_found;
    enum limit kind;
    json_int_t kernel; /* its index, or -1 */
};

/* What is predicted for one number of GPUs. */
struct stored_point {
    json_int_t ranks, memory;
    double speedup, job_speedup, steady_speedup;
    struct stored_limit limit;
};

struct stored_booking {
    json_int_t ranks, steady_ranks, gpus_per_node;
    double gpu_seconds, job_seconds, link, network;
};

/* The program's repeating step. Counts are for one step, and a time of 0 is not known. */
struct stored_step {
    bool is_found;
    json_int_t repeats;
    json_int_t launches, copies, allocations, waits, other_calls;
    double home, predicted, split;
    double bytes, plans, round_trips;
    VEC(struct stored_allocation) by_allocation;
    struct stored_limit limit;
};

struct stored {
    json_t *json; /* which owns the text */
    json_int_t rank_count;
    const char *device;
    double seconds;
    struct stored_bytes bytes;
    struct {
        const char *paging;
        json_int_t faults, prefetched, in_vain;
    } managed;
    struct {
        double seconds, compared, saved;
    } offloaded;
    VEC(struct stored_point) prediction;
    struct stored_booking booking;
    struct stored_step step;
    bool gave_up; /* some kernel's reason is that its step did not gain */
    VEC(struct stored_kernel) kernels;
    VEC(struct stored_rank) ranks; /* empty in a report without times */
    json_int_t group;
    VEC(struct stored_pair) traffic;
};

/* `report` starts as all zeros, and is to be released even after a failure. */
int stored_read(int fd, struct stored *report, struct error *error);
void stored_release(struct stored *report);
