/* For test programs in C that use the driver API directly. */
#pragma once

#include <cuda.h>

#include "common/log.h"

static inline void expect_success(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS)
        log_fatal("%s failed with error %d", call, (int)result);
}

#define CU(call) expect_success(call, #call)

static inline void open_device(void)
{
    CUdevice device;
    CUcontext context;
    CU(cuInit(0));
    CU(cuDeviceGet(&device, 0));
    CU(cuDevicePrimaryCtxRetain(&context, device));
    CU(cuCtxSetCurrent(context));
}

static inline CUdeviceptr variable_address(CUmodule module, const char *name)
{
    CUdeviceptr address;
    CU(cuModuleGetGlobal(&address, NULL, module, name));
    return address;
}
