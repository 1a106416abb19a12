/* A libcuda.so.1 that is the CPU device, but for the quirks that MOCK lists. */
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>

#include "quirks.h"

#define QUOTE(name) #name
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, QUOTE(name)))

CUresult cuInit(unsigned flags)
{
    if (has("crashing"))
        raise(SIGKILL);
    if (has("stalling")) {
        mark("stalled");
        sleep(600);
    }
    if (has("stub"))
        return CUDA_ERROR_STUB_LIBRARY;
    if (has("mismatched"))
        return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    return has("no-gpu") ? CUDA_ERROR_NO_DEVICE : REAL(cuInit)(flags);
}

CUresult cuDriverGetVersion(int *version)
{
    *version = has("old") ? 12010 : has("535") ? 12020 : CUDA_VERSION;
    return CUDA_SUCCESS;
}

/* dlsym() asks these, and finds no such call where they give NULL. */
__attribute__((used)) static __typeof__(cuEventElapsedTime_v2) *find_elapsed_time(void)
{
    return has("535") ? NULL : REAL(cuEventElapsedTime_v2);
}

__attribute__((used)) static __typeof__(cuCtxRecordEvent) *find_record_event(void)
{
    return has("535") ? NULL : REAL(cuCtxRecordEvent);
}

__typeof__(cuEventElapsedTime_v2) cuEventElapsedTime_v2 __attribute__((ifunc("find_elapsed_time")));
__typeof__(cuCtxRecordEvent) cuCtxRecordEvent __attribute__((ifunc("find_record_event")));

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return REAL(cuEventElapsedTime_v2)(milliseconds, start, end);
}

/* Driver 535 compiles PTX up to 8.2. It leaves the file "accepted.RANK" or "refused.RANK". */
static bool refuses(const char *ptx)
{
    if (has("sm_80") && strstr(ptx, ".target sm_90"))
        return true;
    const char *directive = has("535") ? strstr(ptx, ".version") : NULL;
    if (!directive)
        return false;
    bool is_newer = strtod(directive + strlen(".version"), NULL) > 8.2;
    mark(is_newer ? "refused" : "accepted");
    return is_newer;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                       const char *name, unsigned count, CUjit_option *options, void **values)
{
    if (refuses(data))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    return REAL(cuLinkAddData)(state, type, data, size, name, count, options, values);
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    *uuid = (CUuuid){{1, (char)device}};
    if (has("own-gpu"))
        snprintf(uuid->bytes + 2, sizeof uuid->bytes - 2, "%s", getenv("PMIX_RANK"));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    if (attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED)
        *value = has("mps");
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR && has("sm_80"))
        *value = 8;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE && has("exclusive"))
        *value = CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE && has("prohibited"))
        *value = CU_COMPUTEMODE_PROHIBITED;
    else
        return REAL(cuDeviceGetAttribute)(value, attribute, device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    if (has("taken") || has("prohibited"))
        return CUDA_ERROR_DEVICE_UNAVAILABLE;
    return REAL(cuDevicePrimaryCtxRetain)(context, device);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    mark("released");
    return REAL(cuDevicePrimaryCtxRelease)(device);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *memory, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    if (has("full"))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return REAL(cuMemCreate)(memory, size, properties, flags);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values)
{
    if (has("slow-compiler"))
        sleep(4);
    if (has("full-of-code"))
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (refuses(image))
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    return REAL(cuModuleLoadDataEx)(module, image, count, options, values);
}

/* With "no-return", the first copy back to where the first of all copies came from fails. */
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    static CUdeviceptr origin;
    static bool failed;
    if (!origin)
        origin = from;
    if (to != origin || failed || !has("no-return"))
        return REAL(cuMemcpyAsync)(to, from, size, stream);
    failed = true;
    return CUDA_ERROR_UNKNOWN;
}

/* With "one-import", only one of the other processes' chunks can ever be mapped. */
CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *memory, void *handle,
                                        CUmemAllocationHandleType type)
{
    static unsigned imports;
    if ((imports++ && has("one-import")) || has("no-peers"))
        return CUDA_ERROR_TOO_MANY_PEERS;
    return REAL(cuMemImportFromShareableHandle)(memory, handle, type);
}

/*
 * The trial of two peers copies 1 MiB. Only longer copies are "corrupting-later". A machine that is
 * "busy-at-first" delays the first five copies.
 */
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    static unsigned copies;
    if (has("slow-peer"))
        usleep(300000);
    if (copies++ < 5 && has("busy-at-first"))
        usleep(20000);
    CUresult result = REAL(cuMemcpyDtoDAsync)(to, from, size, stream);
    if (has("corrupting") || (size > 1 << 20 && has("corrupting-later")))
        REAL(cuMemsetD8Async)(to + size - 8, 0, 8, stream);
    return result;
}

/* With "slow-host", a whole packet of MPI's takes long to leave the device. */
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
    if (size == 1 << 20 && has("slow-host"))
        usleep(30000);
    return REAL(cuMemcpyDtoHAsync)(to, from, size, stream);
}

/* A fault such as a kernel's, in the stream's order. */
static void trap(CUstream stream)
{
    CUmodule module;
    CUfunction function;
    REAL(cuModuleLoadDataEx)
    (&module, ".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry fails() { trap; }", 0,
     NULL, NULL);
    REAL(cuModuleGetFunction)(&function, module, "fails");
    REAL(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL);
}

static void dawdle(void *seconds)
{
    mark("running");
    sleep(*(const unsigned *)seconds);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **parameters, void **extra)
{
    static unsigned seconds, launches;
    const char *name = "";
    REAL(cuFuncGetName)(&name, function);
    bool is_copy = strcmp(name, "rhac_copy") == 0;
    if (is_copy && has("blind"))
        return CUDA_SUCCESS;
    if (is_copy)
        return REAL(cuLaunchKernel)(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                    shared, stream, parameters, extra);
    if (!launches++)
        seconds = has("slow") ? 4 : has("endless") ? 600 : 0;
    if (seconds)
        REAL(cuLaunchHostFunc)(stream, dawdle, &seconds);
    else if (launches == 20)
        mark("running");
    if (launches == 3 && has("trapping"))
        trap(stream);
    /* As a real launch does when it needs more local memory. */
    if (has("blocking"))
        REAL(cuStreamSynchronize)(stream);
    return REAL(cuLaunchKernel)(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
                                stream, parameters, extra);
}

static CUresult launch_late(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                            CUstream stream, void **parameters, void **extra)
{
    sleep(1);
    return REAL(cuLaunchKernel)(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared,
                                stream, parameters, extra);
}

/* The CUDA runtime finds its calls here, and otherwise gets the CPU device's own. */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    CUresult result = REAL(cuGetProcAddress)(name, function, version, flags, status);
    if (has("slow-launch") && strcmp(name, "cuLaunchKernel") == 0)
        *(__typeof__(launch_late) **)function = launch_late;
    return result;
}
