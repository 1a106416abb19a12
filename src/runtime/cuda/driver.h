/* The driver calls that RHAC makes for itself, from NVIDIA's driver or from the CPU device. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/log.h"
#include "runtime/cuda/toolkit.h"

/* cuda.h turns each name into that of its current version, here and where it is used. */
#define DRIVER_CALLS(X)                            \
    X(cuArray3DCreate)                             \
    X(cuArrayDestroy)                              \
    X(cuCtxGetCurrent)                             \
    X(cuCtxGetLimit)                               \
    X(cuCtxPopCurrent)                             \
    X(cuCtxPushCurrent)                            \
    X(cuCtxSetCurrent)                             \
    X(cuCtxSetLimit)                               \
    X(cuCtxSynchronize)                            \
    X(cuDeviceGet)                                 \
    X(cuDeviceGetAttribute)                        \
    X(cuDeviceGetCount)                            \
    X(cuDeviceGetDefaultMemPool)                   \
    X(cuDeviceGetMemPool)                          \
    X(cuDeviceGetUuid)                             \
    X(cuDeviceGraphMemTrim)                        \
    X(cuDevicePrimaryCtxGetState)                  \
    X(cuDevicePrimaryCtxRelease)                   \
    X(cuDevicePrimaryCtxReset)                     \
    X(cuDevicePrimaryCtxRetain)                    \
    X(cuDriverGetVersion)                          \
    X(cuEventCreate)                               \
    X(cuEventDestroy)                              \
    X(cuEventElapsedTime)                          \
    X(cuEventQuery)                                \
    X(cuEventRecord)                               \
    X(cuEventSynchronize)                          \
    X(cuFuncGetAttribute)                          \
    X(cuFuncSetAttribute)                          \
    X(cuGetErrorString)                            \
    X(cuGetProcAddress)                            \
    X(cuGraphChildGraphNodeGetGraph)               \
    X(cuGraphExecGetFlags)                         \
    X(cuGraphGetNodes)                             \
    X(cuGraphKernelNodeGetAttribute)               \
    X(cuGraphKernelNodeGetParams)                  \
    X(cuGraphMemAllocNodeGetParams)                \
    X(cuGraphMemFreeNodeGetParams)                 \
    X(cuGraphMemcpyNodeGetParams)                  \
    X(cuGraphMemsetNodeGetParams)                  \
    X(cuGraphNodeGetType)                          \
    X(cuInit)                                      \
    X(cuKernelGetFunction)                         \
    X(cuLaunchKernel)                              \
    X(cuLibraryGetGlobal)                          \
    X(cuLinkAddData)                               \
    X(cuLinkComplete)                              \
    X(cuLinkCreate)                                \
    X(cuLinkDestroy)                               \
    X(cuMemAddressFree)                            \
    X(cuMemAddressReserve)                         \
    X(cuMemAlloc)                                  \
    X(cuMemCreate)                                 \
    X(cuMemExportToShareableHandle)                \
    X(cuMemFree)                                   \
    X(cuMemFreeAsync)                              \
    X(cuMemFreeHost)                               \
    X(cuMemGetInfo)                                \
    X(cuMemHostAlloc)                              \
    X(cuMemHostGetDevicePointer)                   \
    X(cuMemHostRegister)                           \
    X(cuMemHostUnregister)                         \
    X(cuMemImportFromShareableHandle)              \
    X(cuMemMap)                                    \
    X(cuMemRelease)                                \
    X(cuMemSetAccess)                              \
    X(cuMemUnmap)                                  \
    X(cuMemcpy)                                    \
    X(cuMemcpy2DAsync)                             \
    X(cuMemcpy3DAsync)                             \
    X(cuMemcpyAsync)                               \
    X(cuMemcpyDtoDAsync)                           \
    X(cuMemcpyDtoHAsync)                           \
    X(cuMemcpyHtoDAsync)                           \
    X(cuMemsetD16Async)                            \
    X(cuMemsetD2D16Async)                          \
    X(cuMemsetD2D32Async)                          \
    X(cuMemsetD2D8Async)                           \
    X(cuMemsetD32Async)                            \
    X(cuMemsetD8Async)                             \
    X(cuModuleGetFunction)                         \
    X(cuModuleGetGlobal)                           \
    X(cuModuleLoadDataEx)                          \
    X(cuModuleUnload)                              \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
    X(cuPointerGetAttributes)                      \
    X(cuStreamBatchMemOp)                          \
    X(cuStreamCreate)                              \
    X(cuStreamCreateWithPriority)                  \
    X(cuStreamDestroy)                             \
    X(cuStreamGetFlags)                            \
    X(cuStreamGetId)                               \
    X(cuStreamIsCapturing)                         \
    X(cuStreamQuery)                               \
    X(cuStreamSynchronize)                         \
    X(cuStreamWaitEvent)                           \
    X(cuStreamWaitValue64)                         \
    X(cuStreamWriteValue64)                        \
    X(cuTexObjectCreate)                           \
    X(cuTexObjectDestroy)                          \
    X(cuThreadExchangeStreamCaptureMode)

struct driver {
    void *library;
#define DRIVER_FIELD(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    DRIVER_CALLS(DRIVER_FIELD)
#undef DRIVER_FIELD
    CUresult (*cuCtxRecordEvent)(CUcontext context, CUevent event); /* NULL before CUDA 12.5 */
    /* These are NULL before CUDA 12.3 and 12.4. */
    CUresult (*cuFuncGetName)(const char **name, CUfunction function);
    CUresult (*cuFuncGetParamInfo)(CUfunction function, size_t index, size_t *offset, size_t *size);
    /* Every driver has this form, which fails for edges that are more than an order. */
    CUresult (*cuGraphGetEdges_v1)(CUgraph graph, CUgraphNode *from, CUgraphNode *to,
                                   size_t *count);
};

/* A process has one driver. */
extern struct driver cuda;

/* Leaves cuda.library NULL if there is no such library at all. */
int driver_open(const char *path, struct error *error);

/* As in version.h, or 0 if the library does not tell. */
int driver_version(void);

/* It works without a driver too, as the planning code does beside a stand-in for the ranks. */
const char *driver_error(CUresult result);

/* An attribute of a device, or 0 if the driver does not know it. */
int driver_attribute(CUdevice device, CUdevice_attribute attribute);

/* Between these, the calling thread may ask about events and wait for them while there is a
 * capture. */
static inline CUstreamCaptureMode driver_relax_captures(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

static inline void driver_restore_captures(CUstreamCaptureMode mode)
{
    cuda.cuThreadExchangeStreamCaptureMode(&mode);
}
