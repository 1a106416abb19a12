/* A kernel's attributes, parameters and occupancy. */
#include <string.h>

#include "cpudev/driver/module.h"
#include "cpudev/hardware.h"

/* With this many registers a thread, registers never limit a launch or its occupancy. */
enum { REGISTERS = SM_REGISTERS / SM_THREADS };

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

bool kernel_directive(const struct kernel *kernel, const char *name, uint32_t values[3])
{
    for (size_t i = 0; i < kernel->function->directive_count; i++) {
        const struct ptx_directive *directive = &kernel->function->directives[i];
        if (strcmp(directive->name, name) != 0)
            continue;
        for (uint32_t axis = 0; axis < 3; axis++)
            values[axis] = axis < directive->count ? directive->values[axis] : 1;
        return true;
    }
    return false;
}

static int max_threads(const struct kernel *kernel)
{
    uint32_t size[3];
    if (!kernel_directive(kernel, ".maxntid", size) && !kernel_directive(kernel, ".reqntid", size))
        return MAX_BLOCK_THREADS;
    return (int)smaller((uint64_t)size[0] * size[1] * size[2], MAX_BLOCK_THREADS);
}

static int constant_bytes(const struct ptx_module *ptx)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < ptx->variable_count; i++)
        if (ptx->variables[i]->space == PTX_CONST)
            bytes += ptx->variables[i]->size;
    return (int)bytes;
}

static int attribute_of(const struct kernel *kernel, const struct preferences *preferences,
                        CUfunction_attribute attribute)
{
    if (preferences->given[attribute])
        return preferences->values[attribute];
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
        return max_threads(kernel);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
        return (int)kernel->shared_bytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
        return constant_bytes(kernel->ptx);
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
        return (int)kernel->local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
        return REGISTERS;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
        return (int)strtol(kernel->ptx->target + strcspn(kernel->ptx->target, "0123456789"), NULL,
                           10);
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
        return ARCHITECTURE;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
        return DEFAULT_SHARED_BYTES - (int)smaller(kernel->shared_bytes, DEFAULT_SHARED_BYTES);
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return CU_SHAREDMEM_CARVEOUT_DEFAULT;
    default:
        return 0;
    }
}

int function_attribute(CUfunction function, CUfunction_attribute attribute)
{
    bool inherits = function->parent && !function->preferences.given[attribute];
    return attribute_of(function->kernel,
                        inherits ? &function->parent->preferences : &function->preferences,
                        attribute);
}

static CUresult prefer(const struct kernel *kernel, struct preferences *preferences,
                       CUfunction_attribute attribute, int value)
{
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        REQUIRE(value >= 0 && kernel->shared_bytes + value <= MAX_SHARED_BYTES);
    else
        REQUIRE(attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT &&
                value >= CU_SHAREDMEM_CARVEOUT_DEFAULT &&
                value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
    preferences->given[attribute] = true;
    preferences->values[attribute] = value;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    ENTER();
    REQUIRE(value && (unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX);
    TRY(function_resolve(&function));
    *value = function_attribute(function, attribute);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    ENTER();
    TRY(function_resolve(&function));
    return prefer(function->kernel, &function->preferences, attribute, value);
}

/* There is no cache to configure. */
EXPORT CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config)
{
    ENTER();
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL);
    return function_resolve(&function);
}

static CUresult kernel_status(CUkernel kernel, CUdevice device)
{
    TRY(handle_status(kernel, HANDLE_KERNEL));
    TRY(device_status(device));
    return kernel_prepare(kernel->kernel, kernel_lift);
}

EXPORT CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel,
                                     CUdevice device)
{
    ENTER();
    REQUIRE(value && (unsigned)attribute < CU_FUNC_ATTRIBUTE_MAX);
    TRY(kernel_status(kernel, device));
    *value = attribute_of(kernel->kernel, &kernel->preferences, attribute);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                                     CUdevice device)
{
    ENTER();
    TRY(kernel_status(kernel, device));
    return prefer(kernel->kernel, &kernel->preferences, attribute, value);
}

EXPORT CUresult cuKernelSetCacheConfig(CUkernel kernel, CUfunc_cache config, CUdevice device)
{
    ENTER();
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL);
    return kernel_status(kernel, device);
}

/* For a CUfunction or a CUkernel. What the PTX says needs neither lifting nor a context. */
static CUresult find_declaration(const void *handle, const struct ptx_function **function)
{
    if (handle_status(handle, HANDLE_KERNEL) == CUDA_SUCCESS) {
        *function = ((const struct CUkern_st *)handle)->kernel->function;
        return CUDA_SUCCESS;
    }
    TRY(handle_status(handle, HANDLE_FUNCTION));
    *function = ((const struct CUfunc_st *)handle)->kernel->function;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuFuncGetName(const char **name, CUfunction function)
{
    ENTER();
    REQUIRE(name);
    const struct ptx_function *declaration;
    TRY(find_declaration(function, &declaration));
    *name = declaration->name;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    return cuFuncGetName(name, (CUfunction)kernel);
}

EXPORT CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size)
{
    ENTER();
    const struct ptx_function *declaration;
    TRY(find_declaration(function, &declaration));
    REQUIRE(offset && index < declaration->parameter_count);
    *offset = declaration->parameters[index]->offset;
    if (size)
        *size = declaration->parameters[index]->size;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *size)
{
    return cuFuncGetParamInfo((CUfunction)kernel, index, offset, size);
}

EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function,
                                                            int block_size, size_t dynamic_bytes)
{
    ENTER();
    REQUIRE(blocks && block_size > 0);
    TRY(function_resolve(&function));
    size_t allowed = function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    *blocks = 0;
    if (block_size > max_threads(function->kernel) || dynamic_bytes > allowed)
        return CUDA_SUCCESS;
    uint64_t warps = (block_size + WARP_SIZE - 1) / WARP_SIZE;
    uint64_t shared = RESERVED_SHARED_BYTES + function->kernel->shared_bytes + dynamic_bytes;
    *blocks =
        (int)smaller(SM_BLOCKS, smaller(SM_THREADS / WARP_SIZE / warps, SM_SHARED_BYTES / shared));
    return CUDA_SUCCESS;
}

EXPORT CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int *blocks, CUfunction function, int block_size, size_t dynamic_bytes, unsigned flags)
{
    REQUIRE(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, block_size, dynamic_bytes);
}

/* It holds no lock itself, since `bytes_for` is the program's code. */
EXPORT CUresult cuOccupancyMaxPotentialBlockSize(int *grid_size, int *block_size,
                                                 CUfunction function, CUoccupancyB2DSize bytes_for,
                                                 size_t dynamic_bytes, int limit)
{
    REQUIRE(grid_size && block_size && limit >= 0);
    int size, most_threads = 0;
    TRY(cuFuncGetAttribute(&size, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function));
    if (limit && limit < size)
        size = limit;
    *grid_size = *block_size = 0;
    for (int blocks; size > 0; size = (size - 1) / WARP_SIZE * WARP_SIZE) {
        TRY(cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &blocks, function, size, bytes_for ? bytes_for(size) : dynamic_bytes));
        if (blocks * size > most_threads) {
            most_threads = blocks * size;
            *grid_size = blocks * SM_COUNT;
            *block_size = size;
        }
    }
    return CUDA_SUCCESS;
}

EXPORT CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int *grid_size, int *block_size,
                                                          CUfunction function,
                                                          CUoccupancyB2DSize bytes_for,
                                                          size_t dynamic_bytes, int limit,
                                                          unsigned flags)
{
    REQUIRE(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    return cuOccupancyMaxPotentialBlockSize(grid_size, block_size, function, bytes_for,
                                            dynamic_bytes, limit);
}
