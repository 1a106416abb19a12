/* The calls that describe the device, or end a context. */
#include "runtime/client/timing.h"

/* The primary context, or NULL if it is not active. */
static CUcontext primary_context(CUdevice device)
{
    CUcontext context = NULL;
    unsigned flags;
    int active = 0;
    cuda.cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (active && cuda.cuDevicePrimaryCtxRetain(&context, device) == CUDA_SUCCESS)
        cuda.cuDevicePrimaryCtxRelease(device);
    return context;
}

static CUresult end_primary(struct call *call, bool always)
{
    CUdevice device = ARG(call, 1, CUdevice);
    CUcontext context = primary_context(device);
    if (always)
        order_wait_split(); /* for what kernels have printed */
    timing_collect();
    CUresult result = order_forward_unlocked(call);
    if (result == CUDA_SUCCESS && context && (always || !primary_context(device)))
        order_context_ended(context);
    return result;
}

CUresult on_primary_reset(struct call *call)
{
    return end_primary(call, true);
}

/* Only the last release ends it. */
CUresult on_primary_release(struct call *call)
{
    return end_primary(call, false);
}

CUresult on_context_destroy(struct call *call)
{
    timing_collect();
    CUresult result = order_forward_unlocked(call);
    if (result == CUDA_SUCCESS)
        order_context_ended(ARG(call, 1, CUcontext));
    return result;
}

CUresult on_device_attribute(struct call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && client.processors &&
        ARG(call, 2, CUdevice_attribute) == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        *ARG(call, 1, int *) = (int)client.processors;
    return result;
}
