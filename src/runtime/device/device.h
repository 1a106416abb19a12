/* The one GPU that a rank owns. Its work goes to one stream, in order, or is joined to that. */
#pragma once

#include "common/settings.h"
#include "runtime/cuda/heap.h"
#include "runtime/transport/wireup.h"

enum { PACE_MARKS = 3 };

/* Starts as all zeros but for the transport, which it keeps going whenever it waits. */
struct device {
    struct transport *transport;
    CUdevice id;
    bool is_cpu;
    bool caches_code; /* what one process has compiled, the others on its node load at once */
    unsigned arch;    /* 90 for sm_90 */
    char *driver_path;
    struct heap heap;

    CUstream stream;
    CUresult fault; /* the first failure of asynchronous work */
    /* A fault, of any rank, that another thread knows of. device_over makes it this device's. */
    _Atomic struct ballot alarm;
    CUevent marks[PACE_MARKS];
    unsigned operations;
};

/* Loads the driver, picks this rank's GPU, and describes it or its problem in `info`. */
void device_open(struct device *device, enum device_choice choice, unsigned local_rank,
                 struct rank_info *info);

/* Keeps one of the address ranges that device_open offered. `cap` is the setting --memory. */
void device_choose_heap(struct device *device, const struct rank_info *infos, unsigned choice,
                        uint64_t cap);

/* The bytes of device memory that are free for the heap. */
uint64_t device_room(void);

/* Make and destroy the context and the stream. */
CUresult device_start(struct device *device);
void device_stop(struct device *device);

/*
 * Records a failure. A faulty rank goes on taking part in transfers, so that no peer waits for
 * ever; the next fence tells of the fault before any result can be read.
 */
void device_note(struct device *device, CUresult result);

/* The rank on which the fault began. */
unsigned device_faulty_rank(const struct device *device);

/* Whether what a query asked about is over, well or badly. */
bool device_over(struct device *device, CUresult query);

/* The first waits for the stream, and returns the fault. */
CUresult device_wait(struct device *device);
void device_await(struct device *device, CUevent event);

/*
 * Call this before each operation. It keeps the host from running far ahead of the device, which
 * would block it inside the driver, where it serves no peer.
 */
void device_pace(struct device *device);

/* Device memory outside the heap. Starts as all zeros. */
struct scratch {
    CUdeviceptr start;
    size_t size;
};

/* Growing loses the contents. A failure changes nothing. */
CUresult scratch_reserve(struct device *device, struct scratch *scratch, size_t size);
void scratch_release(struct scratch *scratch);
