/* A driver with faults to order. What it does not define comes from the CPU device. */
#include <cuda.h>
#include <stdlib.h>

static int ordered(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    return text ? (int)strtol(text, NULL, 10) : otherwise;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = ordered("FAKE_VERSION", 13000);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    *count = ordered("FAKE_GPUS", 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    (void)device;
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE               ? ordered("FAKE_MODE", 0)
             : attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED              ? ordered("FAKE_MPS", 0)
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? ordered("FAKE_MAJOR", 9)
                                                                         : 1;
    return CUDA_SUCCESS;
}
