/* A kernel's attributes, and the configuration between <<< and >>>. */
#include "cpudev/cudart/runtime.h"

/* Configurations nest when computing a kernel's arguments launches another. */
enum { MAX_NESTING = 16 };

static _Thread_local cudaLaunchConfig_t configurations[MAX_NESTING];
static _Thread_local unsigned nesting;

/* NOLINTBEGIN(bugprone-reserved-identifier) */
EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                            cudaStream_t stream);
EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                              cudaStream_t *stream);
/* NOLINTEND(bugprone-reserved-identifier) */

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream)
{
    if (nesting == MAX_NESTING)
        return record(cudaErrorMemoryAllocation);
    configurations[nesting++] = (cudaLaunchConfig_t){grid, block, shared_bytes, stream};
    return cudaSuccess;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream)
{
    if (!nesting)
        return record(cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t *config = &configurations[--nesting];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_bytes = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

EXPORT cudaError_t cudaGetKernel(cudaKernel_t *kernel, const void *host_function)
{
    REQUIRE(kernel);
    return find_kernel(kernel, host_function);
}

EXPORT cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *host_function)
{
    CUkernel kernel;
    TRY(find_kernel(&kernel, host_function));
    return record(cu.cuKernelGetFunction(function, kernel));
}

/* Declares `function`, the driver's handle of `host_function`. */
#define FIND_FUNCTION()  \
    CUfunction function; \
    TRY(cudaGetFuncBySymbol(&function, host_function))

EXPORT cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *all, const void *host_function)
{
    REQUIRE(all);
    FIND_FUNCTION();
    int values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT + 1];
    for (unsigned i = 0; i < COUNT_OF(values); i++)
        TRY(cu.cuFuncGetAttribute(&values[i], i, function));
    *all = (struct cudaFuncAttributes){
        .sharedSizeBytes = values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = values[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
    };
    return cudaSuccess;
}

EXPORT cudaError_t cudaFuncSetAttribute(const void *host_function, enum cudaFuncAttribute attribute,
                                        int value)
{
    FIND_FUNCTION();
    return record(cu.cuFuncSetAttribute(function, (CUfunction_attribute)attribute, value));
}

EXPORT cudaError_t cudaFuncSetCacheConfig(const void *host_function, enum cudaFuncCache config)
{
    FIND_FUNCTION();
    return record(cu.cuFuncSetCacheConfig(function, (CUfunc_cache)config));
}

EXPORT cudaError_t cudaFuncSetSharedMemConfig(const void *host_function,
                                              enum cudaSharedMemConfig config)
{
    FIND_FUNCTION();
    return record(config > cudaSharedMemBankSizeEightByte ? cudaErrorInvalidValue : cudaSuccess);
}

EXPORT cudaError_t cudaFuncGetName(const char **name, const void *host_function)
{
    FIND_FUNCTION();
    return record(cu.cuFuncGetName(name, function));
}

EXPORT cudaError_t cudaFuncGetParamInfo(const void *host_function, size_t index, size_t *offset,
                                        size_t *size)
{
    FIND_FUNCTION();
    return record(cu.cuFuncGetParamInfo(function, index, offset, size));
}

EXPORT cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, const void *host_function, int block_size, size_t shared_bytes, unsigned flags)
{
    FIND_FUNCTION();
    return record(cu.cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        blocks, function, block_size, shared_bytes, flags));
}

EXPORT cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks,
                                                                 const void *host_function,
                                                                 int block_size,
                                                                 size_t shared_bytes)
{
    return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, host_function, block_size,
                                                                  shared_bytes, 0);
}
