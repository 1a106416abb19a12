/* Kernel launches. */
#include "cpudev/cudart/runtime.h"

_Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute),
               "the runtime's launch attributes are the driver's");

/* The driver has one error for a bad shape and for other bad arguments; the runtime has two. */
static cudaError_t explain(CUresult result, const cudaLaunchConfig_t *config)
{
    const unsigned sizes[] = {config->blockDim.x, config->blockDim.y, config->blockDim.z,
                              config->gridDim.x,  config->gridDim.y,  config->gridDim.z};
    if (result != CUDA_ERROR_INVALID_VALUE)
        return record(result);
    int limit;
    for (unsigned i = 0; i < COUNT_OF(sizes); i++) {
        TRY(cu.cuDeviceGetAttribute(&limit, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + i, 0));
        if (!sizes[i] || sizes[i] > (unsigned)limit)
            return record(cudaErrorInvalidConfiguration);
    }
    TRY(cu.cuDeviceGetAttribute(&limit, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0));
    return record(sizes[0] * sizes[1] * sizes[2] > (unsigned)limit ? cudaErrorInvalidConfiguration
                                                                   : cudaErrorInvalidValue);
}

EXPORT cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *function,
                                       void **arguments)
{
    CUkernel kernel;
    REQUIRE(config && config->dynamicSmemBytes <= UINT32_MAX);
    TRY(find_kernel(&kernel, function));
    dim3 grid = config->gridDim, block = config->blockDim;
    unsigned shared = config->dynamicSmemBytes;
    if (!config->numAttrs)
        return explain(cu.cuLaunchKernel((CUfunction)kernel, grid.x, grid.y, grid.z, block.x,
                                         block.y, block.z, shared, config->stream, arguments, NULL),
                       config);
    CUlaunchConfig full = {grid.x,          grid.y,         grid.z,
                           block.x,         block.y,        block.z,
                           shared,          config->stream, (CUlaunchAttribute *)config->attrs,
                           config->numAttrs};
    return explain(cu.cuLaunchKernelEx(&full, (CUfunction)kernel, arguments, NULL), config);
}

EXPORT cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                                    size_t shared_bytes, cudaStream_t stream)
{
    cudaLaunchConfig_t config = {grid, block, shared_bytes, stream};
    return cudaLaunchKernelExC(&config, function, arguments);
}

/* What <<<...>>> calls. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
EXPORT extern __typeof__(cudaLaunchKernel) __cudaLaunchKernel_ptsz
    __attribute__((alias("cudaLaunchKernel_ptsz")));
#else
EXPORT extern __typeof__(cudaLaunchKernel) __cudaLaunchKernel
    __attribute__((alias("cudaLaunchKernel")));
#endif
/* NOLINTEND(bugprone-reserved-identifier) */
