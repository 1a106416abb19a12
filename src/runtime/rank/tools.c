#include "runtime/rank/tools.h"

#include "runtime/rank/device.h"

enum { THREADS = 256, UNITS_PER_THREAD = 8, BLOCKS_MAX = 2048 };

static const char ptx[] = {
#include "runtime/rank/tools.inc"
    0};

static struct {
    CUmodule module;
    CUfunction merge, bounds;
    struct scratch twins, result;
    char *(*locate)(struct region region);
} tools;

static CUresult load(void)
{
    if (tools.module)
        return CUDA_SUCCESS;
    CUmodule module;
    CUresult result = cuda.cuModuleLoadDataEx(&module, ptx, 0, NULL, NULL);
    if (result != CUDA_SUCCESS)
        return result;
    result = cuda.cuModuleGetFunction(&tools.merge, module, "rhac_merge");
    if (result == CUDA_SUCCESS)
        result = cuda.cuModuleGetFunction(&tools.bounds, module, "rhac_bounds");
    if (result == CUDA_SUCCESS)
        tools.module = module;
    else
        cuda.cuModuleUnload(module);
    return result;
}

CUresult tools_prepare(uint64_t twin_bytes)
{
    CUresult result = load();
    return result == CUDA_SUCCESS ? scratch_reserve(&tools.twins, twin_bytes) : result;
}

void tools_release(void)
{
    if (tools.module)
        cuda.cuModuleUnload(tools.module);
    tools.module = NULL;
    scratch_release(&tools.twins);
    scratch_release(&tools.result);
}

static CUresult launch(CUfunction function, void *task, uint64_t units)
{
    uint64_t blocks = units / THREADS / UNITS_PER_THREAD + 1;
    return cuda.cuLaunchKernel(function, blocks < BLOCKS_MAX ? blocks : BLOCKS_MAX, 1, 1, THREADS,
                               1, 1, 0, device.stream, &task, NULL);
}

static void merge(struct merge_task task)
{
    device_note(launch(tools.merge, &task, region_bytes(task.target) / task.style.unit));
}

/* Copies rows of the shape's length and count. A side on the host has its pointer as its start. */
static void copy(struct region shape, struct operand to, struct operand from, bool to_host,
                 bool from_host)
{
    void *host = (void *)(uintptr_t)(to_host ? to.start : from.start);
    CUDA_MEMCPY2D rows = {
        .srcMemoryType = from_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = host,
        .srcDevice = from.start,
        .srcPitch = from.stride,
        .dstMemoryType = to_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .dstHost = host,
        .dstDevice = to.start,
        .dstPitch = to.stride,
        .WidthInBytes = shape.length,
        .Height = shape.count,
    };
    if (shape.count > 1)
        device_note(cuda.cuMemcpy2DAsync(&rows, device.stream));
    else if (to_host)
        device_note(cuda.cuMemcpyDtoHAsync(host, from.start, shape.length, device.stream));
    else if (from_host)
        device_note(cuda.cuMemcpyHtoDAsync(to.start, host, shape.length, device.stream));
    else
        device_note(cuda.cuMemcpyDtoDAsync(to.start, from.start, shape.length, device.stream));
}

static struct operand rows_of(struct region region)
{
    return (struct operand){region.start, region.stride};
}

void tools_on_host(char *(*locate)(struct region region))
{
    tools.locate = locate;
}

static struct operand host_rows(struct region region)
{
    return (struct operand){(uintptr_t)tools.locate(region), region.stride};
}

void tools_move_within(const struct route *route)
{
    VEC_EACH (fragment, route->stored)
        copy(fragment->region, host_rows(fragment->region), rows_of(fragment->region), true, false);
    VEC_EACH (fragment, route->loaded)
        copy(fragment->region, rows_of(fragment->region), host_rows(fragment->region), false, true);
    VEC_EACH (fragment, route->zeroed) {
        struct region rows = fragment->region;
        device_note(rows.count == 1
                        ? cuda.cuMemsetD8Async(rows.start, 0, rows.length, device.stream)
                        : cuda.cuMemsetD2D8Async(rows.start, rows.stride, 0, rows.length,
                                                 rows.count, device.stream));
    }
}

void tools_pack(const struct fragment *fragment, char *packed)
{
    struct region rows = fragment->region;
    const char *host = fragment->on_host ? tools.locate(rows) : NULL;
    for (uint64_t row = 0; host && row < rows.count; row++)
        memcpy(packed + row * rows.length, host + row * rows.stride, rows.length);
    if (!host)
        copy(rows, (struct operand){(uintptr_t)packed, rows.length}, rows_of(rows), true, false);
}

void tools_unpack(const struct fragment *fragment, const char *packed)
{
    struct region rows = fragment->region;
    char *host = fragment->on_host ? tools.locate(rows) : NULL;
    for (uint64_t row = 0; host && row < rows.count; row++)
        memcpy(host + row * rows.stride, packed + row * rows.length, rows.length);
    if (!host)
        copy(rows, rows_of(rows), (struct operand){(uintptr_t)packed, rows.length}, false, true);
}

static void save_twin(struct region region, uint64_t offset)
{
    uint64_t together = region.stride > STRIDE_MAX ? 1 : region.count;
    for (uint64_t row = 0; row < region.count; row += together) {
        struct region part =
            region_rows(region.start + row * region.stride, region.length, region.stride, together);
        struct operand twin = {tools.twins.start + offset + row * region.length, region.length};
        copy(part, twin, rows_of(part), false, false);
    }
}

void tools_open_contest(const struct contest *contest, unsigned rank)
{
    if (rank == contest->merger && contest->has_twin)
        save_twin(contest->region, contest->twin);
    else if (rank != contest->merger && contest->fresh)
        merge((struct merge_task){contest->region, .style = contest->style});
}

void tools_give(const struct fragment *fragment, struct operand target)
{
    copy(fragment->region, target, rows_of(fragment->region), false, false);
}

void tools_take(const struct fragment *fragment, struct operand source)
{
    struct operand twin = {fragment->has_twin ? tools.twins.start + fragment->twin : 0,
                           fragment->twin_stride};
    if (fragment->merged)
        merge((struct merge_task){fragment->region, source, twin, fragment->style});
    else if (fragment->on_host)
        copy(fragment->region, host_rows(fragment->region), source, true, false);
    else
        copy(fragment->region, rows_of(fragment->region), source, false, false);
}

CUresult tools_bounds(const struct index_array *array, int64_t *low, int64_t *high)
{
    uint64_t found[2] = {UINT64_MAX, 0}, flip = (uint64_t)(array->is_signed != 0) << 63;
    CUresult result = load();
    if (result == CUDA_SUCCESS)
        result = scratch_reserve(&tools.result, sizeof found);
    if (result == CUDA_SUCCESS)
        result = cuda.cuMemcpyHtoDAsync(tools.result.start, found, sizeof found, device.stream);
    struct bounds_task task = {array->region, array->unit, array->is_signed, tools.result.start};
    if (result == CUDA_SUCCESS)
        result = launch(tools.bounds, &task, region_bytes(array->region) / array->unit);
    if (result == CUDA_SUCCESS)
        result = cuda.cuMemcpyDtoHAsync(found, tools.result.start, sizeof found, device.stream);
    if (result == CUDA_SUCCESS)
        result = cuda.cuStreamSynchronize(device.stream);
    *low = (int64_t)(found[0] ^ flip);
    *high = (int64_t)(found[1] ^ flip);
    return result;
}
