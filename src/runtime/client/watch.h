/*
 * While the daemon watches, this times some of the work at home for it, with pairs of events. It
 * also keeps the queue of large launches short: what has been queued at home can no longer go to
 * the ranks.
 */
#pragma once

#include "runtime/client/launch.h"

enum { PROBES = 64 };

/* A call that takes longer has done more than queue its work. */
#define QUEUEING_SECONDS 2e-3

/* Work that is being timed. */
struct probe {
    CUevent start, end; /* NULL if it is not */
    CUstream stream;
    uint64_t position; /* of the request that told of it */
    uint32_t kernel;   /* or NO_KERNEL */
    double threads;
    unsigned resets;
    /* Only for a kernel's first launch: when the call began, and how long it took if unusual. */
    double began, setting_up;
};

struct kernel_times {
    double per_thread, most_threads;
    unsigned probes;
    bool has_woken; /* the daemon, a second time */
};

struct watch {
    unsigned resets; /* the events are good for one context */
    VEC(CUevent) spare;
    struct probe probes[PROBES]; /* a queue of those that have not ended */
    unsigned first, count;
    CUevent last_end;
    double clock;     /* at that event */
    double unwatched; /* seconds of work since the last probe */
    uint64_t stalled; /* the position of a probe that pacing has given up on */
    VEC(struct kernel_times) kernels;

    CUstream streams[STREAMS_NUMBERED]; /* by their numbers less 1; NULL for a free one */
    unsigned stream_count;              /* none from here on was ever taken */
    uint8_t lane; /* while a graph is replayed, the number that stands for any stream; or 0 */
};

/* The number for a request. That of a stream that has ended goes to the next new one. */
uint8_t watch_stream_number(struct client *client, CUstream stream);
void watch_stream_ends(struct client *client, CUstream stream);

/* The time of a launch, going by the kernel's last one that was timed, or 0. */
double watch_estimate(const struct client *client, uint32_t kernel, double threads);
void watch_note_time(struct client *client, uint32_t kernel, double threads, double seconds);

/* Ends the daemon's rest if the launch is new, and waits until the queue is short. It may release
 * the lock. */
void watch_before_launch(struct client *client, const struct offer *offer);

/* Whether the daemon need not hear of a launch at home. A large one may end its rest. */
bool watch_ignores(const struct client *client, const struct offer *offer);

/* Around work at home. With a position of 0 it is not timed. They may release the lock. */
void watch_begin_launch(struct client *client, struct probe *probe, const struct offer *offer,
                        uint64_t position);
void watch_begin_copy(struct client *client, struct probe *probe, CUstream stream, uint64_t bytes,
                      uint64_t position);
void watch_end(struct client *client, struct probe *probe, CUresult result);

/* Sends the times that are ready. */
void watch_collect(struct client *client);
