/* The device's one queue. A worker thread does the work of all streams in submission order. */
#pragma once

#include "cpudev/driver/api.h"

struct work {
    /* May be NULL. It is skipped after a fault in the context, and a failure is such a fault. */
    CUresult (*run)(void *data);
    /* May be NULL. It always follows. */
    void (*finish)(void *data);
    void *data;
};

CUresult queue_start(void);
bool queue_is_worker(void);

/* The rest needs api_lock, which the work itself runs without. */

/* Returns the work's ticket. Tickets count up from 1. Only `run` needs a context. */
uint64_t queue_submit(CUcontext context, struct work work);
uint64_t queue_last(void);
bool queue_is_done(uint64_t ticket);

/* Also writes out what kernels have printed. */
void queue_wait(uint64_t ticket);

/* Waits if a great deal of work is pending. */
void queue_throttle(void);

/* Calls the function after all work so far: the way to free what that work may be using. */
static inline uint64_t queue_defer(void (*function)(void *), void *data)
{
    return queue_submit(NULL, (struct work){.finish = function, .data = data});
}

/* Submits to a stream, which must have passed stream_status(). */
uint64_t stream_submit(CUcontext context, CUstream stream, struct work work);
CUresult stream_status(CUstream stream);
