/* The one device, its settings, and the making of streams and events. */
#include <stddef.h>
#include <string.h>

#include "cpudev/cudart/runtime.h"

#define PROPERTY(field, attribute)                                                           \
    {                                                                                        \
        offsetof(struct cudaDeviceProp, field), sizeof(((struct cudaDeviceProp *)0)->field), \
            CU_DEVICE_ATTRIBUTE_##attribute                                                  \
    }

/* The others are 0 on the CPU device. Each is an int or a size_t. */
static const struct {
    size_t offset, size;
    CUdevice_attribute attribute;
} properties[] = {
    PROPERTY(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    PROPERTY(warpSize, WARP_SIZE),
    PROPERTY(memPitch, MAX_PITCH),
    PROPERTY(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    PROPERTY(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    PROPERTY(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    PROPERTY(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    PROPERTY(maxGridSize[0], MAX_GRID_DIM_X),
    PROPERTY(maxGridSize[1], MAX_GRID_DIM_Y),
    PROPERTY(maxGridSize[2], MAX_GRID_DIM_Z),
    PROPERTY(totalConstMem, TOTAL_CONSTANT_MEMORY),
    PROPERTY(major, COMPUTE_CAPABILITY_MAJOR),
    PROPERTY(minor, COMPUTE_CAPABILITY_MINOR),
    PROPERTY(textureAlignment, TEXTURE_ALIGNMENT),
    PROPERTY(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT),
    PROPERTY(maxTexture1D, MAXIMUM_TEXTURE1D_WIDTH),
    PROPERTY(maxTexture1DLayered[0], MAXIMUM_TEXTURE1D_LAYERED_WIDTH),
    PROPERTY(maxTexture1DLayered[1], MAXIMUM_TEXTURE1D_LAYERED_LAYERS),
    PROPERTY(maxTexture2D[0], MAXIMUM_TEXTURE2D_WIDTH),
    PROPERTY(maxTexture2D[1], MAXIMUM_TEXTURE2D_HEIGHT),
    PROPERTY(maxTexture2DLinear[0], MAXIMUM_TEXTURE2D_LINEAR_WIDTH),
    PROPERTY(maxTexture2DLinear[1], MAXIMUM_TEXTURE2D_LINEAR_HEIGHT),
    PROPERTY(maxTexture2DLinear[2], MAXIMUM_TEXTURE2D_LINEAR_PITCH),
    PROPERTY(maxTexture2DLayered[0], MAXIMUM_TEXTURE2D_LAYERED_WIDTH),
    PROPERTY(maxTexture2DLayered[1], MAXIMUM_TEXTURE2D_LAYERED_HEIGHT),
    PROPERTY(maxTexture2DLayered[2], MAXIMUM_TEXTURE2D_LAYERED_LAYERS),
    PROPERTY(maxTexture3D[0], MAXIMUM_TEXTURE3D_WIDTH),
    PROPERTY(maxTexture3D[1], MAXIMUM_TEXTURE3D_HEIGHT),
    PROPERTY(maxTexture3D[2], MAXIMUM_TEXTURE3D_DEPTH),
    PROPERTY(surfaceAlignment, SURFACE_ALIGNMENT),
    PROPERTY(multiProcessorCount, MULTIPROCESSOR_COUNT),
    PROPERTY(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    PROPERTY(asyncEngineCount, ASYNC_ENGINE_COUNT),
    PROPERTY(unifiedAddressing, UNIFIED_ADDRESSING),
    PROPERTY(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    PROPERTY(l2CacheSize, L2_CACHE_SIZE),
    PROPERTY(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    PROPERTY(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    PROPERTY(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    PROPERTY(managedMemory, MANAGED_MEMORY),
    PROPERTY(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS),
    PROPERTY(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    PROPERTY(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    PROPERTY(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    PROPERTY(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
    PROPERTY(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    PROPERTY(hostRegisterReadOnlySupported, READ_ONLY_HOST_REGISTER_SUPPORTED),
#if CUDART_VERSION >= 13000
    PROPERTY(deviceNumaId, NUMA_ID),
    PROPERTY(hostNumaId, HOST_NUMA_ID),
#else
    PROPERTY(clockRate, CLOCK_RATE),
    PROPERTY(memoryClockRate, MEMORY_CLOCK_RATE),
    PROPERTY(deviceOverlap, GPU_OVERLAP),
    PROPERTY(maxTexture1DLinear, MAXIMUM_TEXTURE1D_LINEAR_WIDTH),
#endif
};

EXPORT cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *all, int device)
{
    REQUIRE(all);
    TRY(use_driver());
    memset(all, 0, sizeof *all);
    TRY(cu.cuDeviceGetName(all->name, sizeof all->name, device));
    TRY(cu.cuDeviceGetUuid(&all->uuid, device));
    TRY(cu.cuDeviceTotalMem(&all->totalGlobalMem, device));
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        int value;
        TRY(cu.cuDeviceGetAttribute(&value, properties[i].attribute, device));
        void *field = (char *)all + properties[i].offset;
        if (properties[i].size == sizeof(int))
            *(int *)field = value;
        else
            *(size_t *)field = value;
    }
    return cudaSuccess;
}

EXPORT cudaError_t cudaGetDevice(int *device)
{
    TRY(use_driver());
    return record(cu.cuDeviceGet(device, 0));
}

EXPORT cudaError_t cudaChooseDevice(int *device, const struct cudaDeviceProp *wanted)
{
    REQUIRE(wanted);
    return cudaGetDevice(device);
}

EXPORT cudaError_t cudaSetDevice(int device)
{
    return record(device == 0 ? use_context() : cudaErrorInvalidDevice);
}

EXPORT cudaError_t cudaGetDeviceFlags(unsigned *flags)
{
    int active;
    TRY(use_driver());
    TRY(cu.cuDevicePrimaryCtxGetState(0, flags, &active));
    *flags |= cudaDeviceMapHost;
    return cudaSuccess;
}

EXPORT cudaError_t cudaSetDeviceFlags(unsigned flags)
{
    TRY(use_driver());
    return record(cu.cuDevicePrimaryCtxSetFlags(0, flags & ~cudaDeviceMapHost));
}

EXPORT cudaError_t cudaGetDeviceCount(int *count)
{
    TRY(use_driver());
    return record(cu.cuDeviceGetCount(count));
}

EXPORT cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    TRY(use_driver());
    return record(cu.cuDeviceGetAttribute(value, (CUdevice_attribute)attribute, device));
}

EXPORT cudaError_t cudaDeviceGetPCIBusId(char *id, int size, int device)
{
    TRY(use_driver());
    return record(cu.cuDeviceGetPCIBusId(id, size, device));
}

EXPORT cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *id)
{
    TRY(use_driver());
    return record(cu.cuDeviceGetByPCIBusId(device, id));
}

EXPORT cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    TRY(use_driver());
    return record(cu.cuDeviceCanAccessPeer(can, device, peer));
}

EXPORT cudaError_t cudaDeviceSynchronize(void)
{
    FORWARD(cuCtxSynchronize_v2(NULL));
}

EXPORT cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit)
{
    FORWARD(cuCtxGetLimit(value, (CUlimit)limit));
}

EXPORT cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value)
{
    FORWARD(cuCtxSetLimit((CUlimit)limit, value));
}

EXPORT cudaError_t cudaDeviceGetCacheConfig(enum cudaFuncCache *config)
{
    FORWARD(cuCtxGetCacheConfig((CUfunc_cache *)config));
}

EXPORT cudaError_t cudaDeviceSetCacheConfig(enum cudaFuncCache config)
{
    FORWARD(cuCtxSetCacheConfig((CUfunc_cache)config));
}

/* As on every GPU since Maxwell, the banks of shared memory have one size. */
EXPORT cudaError_t cudaDeviceGetSharedMemConfig(enum cudaSharedMemConfig *config)
{
    if (!config)
        return record(cudaErrorInvalidValue);
    *config = cudaSharedMemBankSizeFourByte;
    return cudaSuccess;
}

EXPORT cudaError_t cudaDeviceSetSharedMemConfig(enum cudaSharedMemConfig config)
{
    return record(config > cudaSharedMemBankSizeEightByte ? cudaErrorInvalidValue : cudaSuccess);
}

EXPORT cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    FORWARD(cuCtxGetStreamPriorityRange(least, greatest));
}

EXPORT cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority)
{
    FORWARD(cuStreamCreateWithPriority(stream, flags, priority));
}

EXPORT cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
    FORWARD(cuStreamCreateWithPriority(stream, flags, 0));
}

EXPORT cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    FORWARD(cuStreamCreateWithPriority(stream, 0, 0));
}

EXPORT cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    FORWARD(cuStreamDestroy(stream));
}

EXPORT cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    FORWARD(cuEventCreate(event, flags));
}

EXPORT cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    FORWARD(cuEventCreate(event, 0));
}

EXPORT cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    FORWARD(cuEventDestroy(event));
}

EXPORT cudaError_t cudaEventQuery(cudaEvent_t event)
{
    FORWARD(cuEventQuery(event));
}

EXPORT cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    FORWARD(cuEventSynchronize(event));
}

EXPORT cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    FORWARD(cuEventElapsedTime(milliseconds, start, end));
}

/* Their header is an optional part of the toolkit. */
EXPORT cudaError_t cudaProfilerStart(void);
EXPORT cudaError_t cudaProfilerStop(void);

/* No profiler can attach, so these have nothing to do. */
EXPORT cudaError_t cudaProfilerStart(void)
{
    return record(use_context());
}

EXPORT cudaError_t cudaProfilerStop(void)
{
    return record(use_context());
}
