/* The one device that a daemon owns. All its work goes to one stream, in order. */
#pragma once

#include "common/settings.h"
#include "runtime/cuda/driver.h"
#include "runtime/transport/wireup.h"

struct device {
    CUdevice id;
    CUstream stream;
    CUresult fault; /* the first failure of asynchronous work */
    uint64_t heap_start;
    char *driver_path;
};

extern struct device device;

/* Loads the driver, picks this rank's device, and describes it or its problem in `card`. */
void device_open(const struct settings *settings, unsigned local_rank, struct card *card);

/* Keeps one of the address ranges that device_open offered. */
void device_choose_heap(unsigned choice);

/* Make and destroy the context and the stream. */
CUresult device_start(void);
void device_stop(void);

/*
 * Records a failure. A faulty rank goes on taking part in transfers, so that no peer waits for
 * ever; the next vote tells of the fault before any result can be read.
 */
void device_note(CUresult result);

/* Whether what a query asked about is over, well or badly. */
bool device_over(CUresult query);

/* Waits for the stream, and returns the fault. */
CUresult device_wait(void);

/*
 * Call this before each step. It keeps the host from running far ahead of the device, which would
 * block it inside the driver, where it serves no peer.
 */
void device_pace(void);

/* Device memory outside the heap. Starts as all zeros. */
struct scratch {
    CUdeviceptr start;
    size_t size;
};

/* Growing loses the contents. A failure changes nothing. */
CUresult scratch_reserve(struct scratch *scratch, size_t size);
void scratch_release(struct scratch *scratch);
