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
    uint64_t count; /* an estimated lap may stand for several */
    bool timed;
    uint8_t marks, activities[LAP_MARKS]; /* each starts at its event */
    CUevent events[LAP_MARKS];
};

/*
 * A process has one recorder, whose events belong to one context. It is not thread-safe, but
 * `record_event` may let other threads use it meanwhile.
 */
void recorder_start(struct record *record, CUresult (*record_event)(CUevent, CUstream));

/* Unless `may_time`, it is estimated, and neither this call nor the next two use the driver. */
void recorder_begin(struct lap *lap, uint32_t kernel, CUstream stream, bool may_time);

/* What goes into the stream from now on is of this activity, which may be ACTIVITY_NONE. */
void recorder_mark(struct lap *lap, enum activity activity);

void recorder_end(struct lap *lap);

/* Makes a lap an estimated one after all, without using the driver. */
void recorder_untime(struct lap *lap);

/* Enters the laps that the device has finished. */
void recorder_collect(void);

/* Enters all laps, with estimates for the unfinished ones, and gives up the events. */
void recorder_flush(bool context_lives);
