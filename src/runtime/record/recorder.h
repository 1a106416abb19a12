/*
 * Fills a record with the work of a device. Events time every long launch and a sample of the short
 * ones; the others take the last timing of like work. Nothing here waits for the device.
 */
#pragma once

#include "runtime/cuda/driver.h"
#include "runtime/record/record.h"

enum { LAP_MARKS = 12 };

/* Laps of one kernel are alike if both of these sizes round down to the same powers of two. */
struct lap_work {
    uint32_t kernel;
    double threads; /* that it launches */
    uint64_t bytes; /* that it sends and receives */
    bool is_rest;   /* of a launch whose lap has ended, so it does not count as another */
};

/* One launch: a sequence of activities in one stream. */
struct lap {
    struct habit *habit;
    CUstream stream;
    double queued;  /* by the host's clock */
    uint64_t count; /* an estimated lap may stand for several */
    bool timed;
    uint8_t marks, activities[LAP_MARKS]; /* each starts at its event */
    CUevent events[LAP_MARKS];
};

struct recorder;

typedef CUresult record_event_fn(void *context, CUevent event, CUstream stream);

/*
 * A recorder's events belong to one CUDA context. It is not thread-safe, but `record_event` may let
 * other threads use it meanwhile.
 */
struct recorder *recorder_create(struct record *record, record_event_fn *record_event,
                                 void *context);

/* Unless `may_time`, it is estimated, and neither this call nor the next two use the driver. */
void recorder_begin(struct recorder *recorder, struct lap *lap, struct lap_work work,
                    CUstream stream, bool may_time);

/* What goes into the stream from now on is of this activity, which may be ACTIVITY_NONE. */
void recorder_mark(struct recorder *recorder, struct lap *lap, enum activity activity);

void recorder_end(struct recorder *recorder, struct lap *lap);

/* Makes a lap an estimated one after all, without using the driver. */
void recorder_untime(struct recorder *recorder, struct lap *lap);

/* Enters the laps that the device has finished. */
void recorder_collect(struct recorder *recorder);

/* Enters all laps, with estimates for the unfinished ones, and gives up the events. */
void recorder_flush(struct recorder *recorder, bool context_lives);
