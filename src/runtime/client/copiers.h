/*
 * Threads that help to copy between the program's memory and the staging memory. The ranks wait
 * for that copy, and one core manages only a fraction of what their links carry. Only one thread
 * may use it at a time.
 */
#pragma once

#include <stdatomic.h>

#include "common/copy.h"

/* A copy of fewer bytes is over before another thread has woken. */
enum { COPIERS_BYTES_LEAST = 512 << 10 };

/* Copies often come in a row, so a thread stays awake for so long after its last work. */
#define COPIERS_AWAKE_SECONDS 300e-6

/* Starts as all zeros, and must live as long as the process. */
struct copiers {
    bool has_started;
    struct copy copy;      /* which stays as it is while any of its chunks is unfinished */
    atomic_uint unclaimed; /* of its chunks. Idle threads sleep on this. */
    atomic_uint unfinished;
    atomic_uint sleepers;
};

/* How many threads to start where the program may use so many processors. It may be 0. */
unsigned copiers_wanted(unsigned processors);

/* Without this call, or if no thread can be started, the caller copies alone. */
void copiers_start(struct copiers *copiers, unsigned threads);

/* Has the threads get ready for a copy that is about to come. */
void copiers_wake(struct copiers *copiers);

/* Both sides are host memory. It returns when all has been copied. */
void copiers_copy(struct copiers *copiers, const struct copy *copy);
