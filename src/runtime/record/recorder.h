/*
 * Fills a record with the work of a device. Events time every long launch and a sample of the short
 * ones; the others take their kernel's last timing. Nothing here waits for the device.
 */
#pragma once

#include "runtime/cuda/driver.h"
#include "runtime/record/record.h"

enum { LAP_MARKS = 12 };

/* One launch: a sequence of activities in one stream. */
struct lap {
    uint32_t kernel;
    CUstream stream;
    double queued;  /* by the host's clock */
    uint64_t count; /* of launches: an estimated lap may have several, a resumed one none */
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
void recorder_begin(struct recorder *recorder, struct lap *lap, uint32_t kernel, CUstream stream,
                    bool may_time);

/* The same for the rest of a launch whose lap has ended. If it cannot be timed, it is left out. */
void recorder_resume(struct recorder *recorder, struct lap *lap, uint32_t kernel, CUstream stream,
                     bool may_time);

/* What goes into the stream from now on is of this activity, which may be ACTIVITY_NONE. */
void recorder_mark(struct recorder *recorder, struct lap *lap, enum activity activity);

void recorder_end(struct recorder *recorder, struct lap *lap);

/* Makes a lap an estimated one after all, without using the driver. */
void recorder_untime(struct recorder *recorder, struct lap *lap);

/* Enters the laps that the device has finished. */
void recorder_collect(struct recorder *recorder);

/* Enters all laps, with estimates for the unfinished ones, and gives up the events. */
void recorder_flush(struct recorder *recorder, bool context_lives);
