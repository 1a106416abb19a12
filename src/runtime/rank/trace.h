/* What this rank records for the report. Until trace_start, all of these do nothing. */
#pragma once

#include "runtime/rank/route.h"
#include "runtime/record/record.h"

/* All ranks call this. Their times count from then. */
void trace_start(void);
double trace_origin(void);

/* Around a step. The kernel goes by its number in the report. */
void trace_begin(uint32_t kernel);
void trace_end(void);

/* What goes into the stream from now on is of this activity, which may be ACTIVITY_NONE. */
void trace_activity(enum activity activity);

/* The same, unless the route leaves this rank nothing to do. It counts the bytes that come. */
void trace_route(const struct route *route, enum activity activity);

/* Work of the host that ends now. */
void trace_host(enum activity activity, uint32_t kernel, double since);

/* The stream is idle, and its context may be about to end. */
void trace_flush(void);

/* What a rank has recorded. */
struct trace {
    uint64_t received[RANKS_MAX]; /* bytes, by sender */
    struct record record;
};

/*
 * The other ranks each send theirs once, with the tallies of so many kernels. Rank 0 takes them one
 * at a time, its own first; each replaces the one before.
 */
void trace_send(uint32_t kernels);
const struct trace *trace_take(unsigned rank, uint32_t kernels);
