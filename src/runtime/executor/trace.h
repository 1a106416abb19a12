/* What this rank records for the report. Without a report there is no trace, and NULL does nothing.
 */
#pragma once

#include "runtime/device/device.h"
#include "runtime/record/recorder.h"
#include "runtime/transfer/route.h"

struct trace;

/* All ranks call this. Their times count from then. */
struct trace *trace_create(struct device *device);
double trace_origin(const struct trace *trace);

/* Around a task. The kernel goes by its number in the report. */
void trace_begin(struct trace *trace, struct lap_work work);
void trace_end(struct trace *trace);

/* What goes into the stream from now on is of this activity, which may be ACTIVITY_NONE. */
void trace_activity(struct trace *trace, enum activity activity);

/* The same, unless the route leaves this rank nothing to do. It counts the bytes that come. */
void trace_route(struct trace *trace, const struct route *route, enum activity activity);

/* Work of the host that ends now. */
void trace_host(struct trace *trace, enum activity activity, uint32_t kernel, double since);

/* The stream is idle, and its context may be about to end. */
void trace_flush(struct trace *trace);

/* What a rank has recorded. */
struct rank_record {
    uint64_t received[RANKS_MAX]; /* bytes, by sender */
    uint64_t over_nccl;           /* of all those */
    struct record record;
};

/*
 * The other ranks each send theirs once, with the tallies of so many kernels. Rank 0 takes them one
 * at a time, its own first; each replaces the one before.
 */
void trace_send(struct trace *trace, uint32_t kernels);
const struct rank_record *trace_take(struct trace *trace, unsigned rank, uint32_t kernels);
