#include "runtime/rank/check.h"

#include <dlfcn.h>
#include <inttypes.h>

#include "common/alloc.h"
#include "common/check_table.h"
#include "cpudev/check.h"
#include "runtime/rank/device.h"

/* A page of its own, which outlives a context that has faulted. */
static union {
    struct check_miss miss;
    _Alignas(65536) char page[65536];
} host;

static struct {
    bool in_kernels, registered;
    cpudev_check_next_fn *in_device;
    VEC(struct check_entry) entries;
    struct scratch table;
} check;

void check_enable(void)
{
    *(void **)&check.in_device = dlsym(cuda.library, CPUDEV_CHECK_NEXT);
    check.in_kernels = !check.in_device;
}

bool check_is_in_kernels(void)
{
    return check.in_kernels;
}

static CUresult set_address(CUmodule module, const char *symbol, CUdeviceptr address)
{
    CUdeviceptr variable;
    CUresult result = cuda.cuModuleGetGlobal(&variable, NULL, module, symbol);
    return result == CUDA_SUCCESS
               ? cuda.cuMemcpyHtoDAsync(variable, &address, sizeof address, device.stream)
               : result;
}

static CUresult set_miss(CUmodule module)
{
    CUdeviceptr address;
    if (!check.registered)
        check.registered = cuda.cuMemHostRegister(&host, sizeof host,
                                                  CU_MEMHOSTREGISTER_DEVICEMAP) == CUDA_SUCCESS;
    CUresult result = cuda.cuMemHostGetDevicePointer(&address, &host, 0);
    return result == CUDA_SUCCESS ? set_address(module, CHECK_MISS_SYMBOL, address) : result;
}

CUresult check_before(CUmodule module, const struct box *box, const struct touch *expected,
                      size_t count)
{
    if (check.in_device)
        check.in_device(box, expected, count);
    if (!check.in_kernels)
        return CUDA_SUCCESS;
    check.entries.count = 0;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(check.entries,
                 (struct check_entry){expected[i].region, expected[i].kind != TOUCH_READ});
    VEC_PUSH(check.entries, (struct check_entry){0});
    size_t size = check.entries.count * sizeof *check.entries.at;
    CUresult result = scratch_reserve(&check.table, size);
    if (result == CUDA_SUCCESS)
        result = cuda.cuMemcpyHtoDAsync(check.table.start, check.entries.at, size, device.stream);
    if (result == CUDA_SUCCESS)
        result = set_address(module, CHECK_TABLE_SYMBOL, check.table.start);
    return result == CUDA_SUCCESS ? set_miss(module) : result;
}

void check_after(const char *symbol)
{
    const struct check_miss *miss = &host.miss;
    if (!check.in_kernels || device_wait() == CUDA_SUCCESS || !miss->claimed)
        return;
    log_line("kernel %s, block (%u,%u,%u): the %u-byte %s at global address %#" PRIx64
             " is outside the predicted footprint",
             symbol, miss->block[0], miss->block[1], miss->block[2], miss->size,
             miss->write ? "write" : "read", miss->address);
    host.miss = (struct check_miss){0};
}

void check_release(void)
{
    if (check.registered)
        cuda.cuMemHostUnregister(&host);
    check.registered = false;
    scratch_release(&check.table);
}
