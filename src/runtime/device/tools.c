#include "runtime/device/tools.h"

#include "common/alloc.h"
#include "runtime/cuda/version.h"

enum { THREADS = 256, UNITS_PER_THREAD = 8, BLOCKS_MAX = 2048 };

/* Larger copies are left to the copy engines, which take no multiprocessors from kernels. */
enum { BATCHED_BYTES_MAX = 4 << 20, BATCH_BLOCKS_MAX = 64 };

/* So is a span that has no company, unless it is over before they would have started. */
enum { LONE_BYTES_MAX = 256 << 10 };

static const char ptx[] = {
#include "runtime/device/tools.inc"
    0};

CUresult tools_load(struct tools *tools)
{
    if (tools->module)
        return CUDA_SUCCESS;
    CUmodule module;
    device_wait(tools->device);
    char *text = xstrdup(ptx);
    version_fit_ptx(text, driver_version());
    CUresult result = cuda.cuModuleLoadDataEx(&module, text, 0, NULL, NULL);
    free(text);
    if (result != CUDA_SUCCESS)
        return result;
    result = cuda.cuModuleGetFunction(&tools->merge, module, "rhac_merge");
    if (result == CUDA_SUCCESS)
        result = cuda.cuModuleGetFunction(&tools->copy, module, "rhac_copy");
    if (result == CUDA_SUCCESS)
        result = cuda.cuModuleGetFunction(&tools->handshake, module, "rhac_handshake");
    if (result == CUDA_SUCCESS)
        result = cuda.cuModuleGetFunction(&tools->bounds, module, "rhac_bounds");
    if (result == CUDA_SUCCESS)
        result = cuda.cuModuleGetFunction(&tools->bins, module, "rhac_bins");
    if (result == CUDA_SUCCESS)
        tools->module = module;
    else
        cuda.cuModuleUnload(module);
    return result;
}

void tools_release(struct tools *tools)
{
    if (tools->module)
        cuda.cuModuleUnload(tools->module);
    tools->module = NULL;
    scratch_release(&tools->result);
}

static unsigned blocks_for(uint64_t units, unsigned most)
{
    uint64_t blocks = units / THREADS / UNITS_PER_THREAD + 1;
    return blocks < most ? blocks : most;
}

static CUresult launch(const struct tools *tools, CUfunction function, const void *task,
                       unsigned blocks, unsigned rows)
{
    return cuda.cuLaunchKernel(function, blocks, rows, 1, THREADS, 1, 1, 0, tools_stream(tools),
                               (void **)&task, NULL);
}

void tools_merge(struct tools *tools, const struct merge_task *task)
{
    unsigned blocks = blocks_for(region_bytes(task->target) / task->style.unit, BLOCKS_MAX);
    device_note(tools->device, launch(tools, tools->merge, task, blocks, 1));
}

void tools_handshake(struct tools *tools, const struct handshake_task *task)
{
    device_note(tools->device,
                cuda.cuLaunchKernel(tools->handshake, 1, 1, 1, HANDSHAKE_THREADS, 1, 1, 0,
                                    tools_stream(tools), (void **)&task, NULL));
}

static CUresult copy_span(uint64_t length, uint64_t to, uint64_t from, enum direction direction,
                          CUstream stream)
{
    if (direction == TO_HOST)
        return cuda.cuMemcpyDtoHAsync((void *)(uintptr_t)to, from, length, stream);
    if (direction == FROM_HOST)
        return cuda.cuMemcpyHtoDAsync(to, (void *)(uintptr_t)from, length, stream);
    return cuda.cuMemcpyDtoDAsync(to, from, length, stream);
}

void tools_copy(struct tools *tools, struct region shape, struct operand to, struct operand from,
                enum direction direction)
{
    struct device *device = tools->device;
    if (shape.count == 1 || to.stride > INT32_MAX || from.stride > INT32_MAX) {
        for (uint64_t row = 0; row < shape.count; row++)
            device_note(device,
                        copy_span(shape.length, to.start + row * to.stride,
                                  from.start + row * from.stride, direction, tools_stream(tools)));
        return;
    }
    CUDA_MEMCPY2D rows = {
        .srcMemoryType = direction == FROM_HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = (void *)(uintptr_t)from.start,
        .srcDevice = from.start,
        .srcPitch = from.stride,
        .dstMemoryType = direction == TO_HOST ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .dstHost = (void *)(uintptr_t)to.start,
        .dstDevice = to.start,
        .dstPitch = to.stride,
        .WidthInBytes = shape.length,
        .Height = shape.count,
    };
    device_note(device, cuda.cuMemcpy2DAsync(&rows, tools_stream(tools)));
}

void tools_copy_later(struct tools *tools, struct region target, struct operand source)
{
    if (!tools->module || region_bytes(target) > BATCHED_BYTES_MAX) {
        tools_copy(tools, target, operand_of(target), source, WITHIN_DEVICE);
        return;
    }
    tools->batch.tasks[tools->batched++] = (struct copy_task){target, source};
    if (tools->batched == COPY_TASKS_MAX)
        tools_flush(tools);
}

void tools_flush(struct tools *tools)
{
    const struct copy_task *first = tools->batch.tasks;
    uint64_t largest = 0;
    for (const struct copy_task *task = first; task < first + tools->batched; task++)
        largest = region_bytes(task->target) > largest ? region_bytes(task->target) : largest;
    if (tools->batched == 1 && first->target.count == 1 && largest > LONE_BYTES_MAX)
        tools_copy(tools, first->target, operand_of(first->target), first->source, WITHIN_DEVICE);
    else if (tools->batched)
        device_note(tools->device, launch(tools, tools->copy, &tools->batch,
                                          blocks_for(largest / sizeof(uint32_t), BATCH_BLOCKS_MAX),
                                          tools->batched));
    tools->batched = 0;
}

static CUresult fill(struct region rows, uint32_t value, unsigned unit, CUstream stream)
{
    size_t width = rows.length / unit;
    if (rows.count == 1)
        return unit == 1   ? cuda.cuMemsetD8Async(rows.start, value, width, stream)
               : unit == 2 ? cuda.cuMemsetD16Async(rows.start, value, width, stream)
                           : cuda.cuMemsetD32Async(rows.start, value, width, stream);
    return unit == 1
               ? cuda.cuMemsetD2D8Async(rows.start, rows.stride, value, width, rows.count, stream)
           : unit == 2
               ? cuda.cuMemsetD2D16Async(rows.start, rows.stride, value, width, rows.count, stream)
               : cuda.cuMemsetD2D32Async(rows.start, rows.stride, value, width, rows.count, stream);
}

void tools_fill(struct tools *tools, struct region target, uint32_t value, unsigned unit)
{
    device_note(tools->device, fill(target, value, unit, tools_stream(tools)));
}

CUresult tools_scan(struct tools *tools, const struct scan_task *task)
{
    unsigned blocks = blocks_for(region_bytes(task->region) / task->unit, BLOCKS_MAX);
    CUresult result =
        cuda.cuMemsetD8Async(task->histogram, 0, sizeof(struct histogram), tools_stream(tools));
    if (result == CUDA_SUCCESS)
        result = launch(tools, tools->bounds, task, blocks, 1);
    return result == CUDA_SUCCESS ? launch(tools, tools->bins, task, blocks, 1) : result;
}
