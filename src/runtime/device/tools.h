/*
 * What a rank does to device memory for itself. It all goes to one stream, and a failure
 * becomes the device's fault. A region gives the shape of each operation; its start and stride are
 * those of the target, unless that is given apart.
 */
#pragma once

#include "mapa/profile/footprint.h"
#include "runtime/device/device.h"
#include "runtime/device/tools_abi.h"

/* Starts as all zeros but for the device. */
struct tools {
    struct device *device;
    CUstream stream; /* or NULL for the device's */
    CUmodule module;
    CUfunction merge, copy, handshake, bounds, bins;
    struct scratch result;
    struct copy_batch batch;
    unsigned batched;
};

static inline CUstream tools_stream(const struct tools *tools)
{
    return tools->stream ? tools->stream : tools->device->stream;
}

/* Loads the runtime's own kernels, if need be. Merging needs them. */
CUresult tools_load(struct tools *tools);
void tools_release(struct tools *tools);

/* A side in host memory has its pointer as its start. */
enum direction { WITHIN_DEVICE, TO_HOST, FROM_HOST };

void tools_copy(struct tools *tools, struct region shape, struct operand to, struct operand from,
                enum direction direction);

/* Small copies within the device share one launch. They are in the stream after tools_flush. */
void tools_copy_later(struct tools *tools, struct region target, struct operand source);
void tools_flush(struct tools *tools);

/* Fills it with a value of `unit` bytes: 1, 2 or 4. */
void tools_fill(struct tools *tools, struct region target, uint32_t value, unsigned unit);

void tools_merge(struct tools *tools, const struct merge_task *task);

/* See handshake.h. The tools must be loaded. */
void tools_handshake(struct tools *tools, const struct handshake_task *task);

/* Fills a histogram in device memory. The tools must be loaded. A failure is only returned. */
CUresult tools_scan(struct tools *tools, const struct scan_task *task);

static inline struct operand operand_of(struct region region)
{
    return (struct operand){region.start, region.stride};
}
