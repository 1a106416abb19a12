/* What a launch's own arguments say. */
#include <string.h>

#include "runtime/client/launch.h"
#include "runtime/client/rules.h"

const unsigned char *offer_buffer(void **extra, size_t *size)
{
    const unsigned char *buffer = NULL;
    const size_t *buffer_size = NULL;
    *size = 0;
    for (void **item = extra; item && *item != CU_LAUNCH_PARAM_END; item += 2) {
        if (*item == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = item[1];
        else if (*item == CU_LAUNCH_PARAM_BUFFER_SIZE)
            buffer_size = item[1];
        else
            return NULL;
    }
    if (!buffer || !buffer_size)
        return NULL;
    *size = *buffer_size;
    return buffer;
}

/* Most are hints for caches and schedulers. One only lets a launch start before its turn. */
enum reason offer_attribute_obstacle(const CUlaunchAttribute *attribute)
{
    const CUlaunchAttributeValue *value = &attribute->value;
    switch ((int)attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY:
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE:
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
    case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
        return REASON_NONE;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        return value->cooperative ? REASON_COOPERATIVE : REASON_NONE;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        return (value->clusterDim.x | value->clusterDim.y | value->clusterDim.z) > 1
                   ? REASON_ATTRIBUTES
                   : REASON_NONE;
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        /* Its first field is a flag too, which older toolkits have no name for. */
        return value->cooperative ? REASON_ATTRIBUTES : REASON_NONE;
    default:
        return REASON_ATTRIBUTES;
    }
}

/* cuLaunchKernel and cuLaunchCooperativeKernel have the same first ten arguments. */
static void read_arguments(struct offer *offer, const struct call *call, bool is_cooperative)
{
    offer->handle = ARG(call, 1, void *);
    for (int axis = 0; axis < 3; axis++) {
        offer->launch.grid[axis] = ARG(call, 2 + axis, uint32_t);
        offer->launch.block[axis] = ARG(call, 5 + axis, uint32_t);
    }
    offer->launch.shared_bytes = ARG(call, 8, uint32_t);
    offer->stream = ARG(call, 9, CUstream);
    offer->values = ARG(call, 10, void **);
    offer->extra = is_cooperative ? NULL : ARG(call, 11, void **);
    offer->obstacle = is_cooperative ? REASON_COOPERATIVE : REASON_NONE;
}

static bool read_config(struct offer *offer, const struct call *call)
{
    const CUlaunchConfig *config = ARG(call, 1, const CUlaunchConfig *);
    if (!config || (config->numAttrs && !config->attrs))
        return false;
    offer->handle = ARG(call, 2, void *);
    offer->launch = (struct launch){{config->gridDimX, config->gridDimY, config->gridDimZ},
                                    {config->blockDimX, config->blockDimY, config->blockDimZ},
                                    config->sharedMemBytes};
    offer->stream = config->hStream;
    offer->values = ARG(call, 3, void **);
    offer->extra = ARG(call, 4, void **);
    for (unsigned i = 0; i < config->numAttrs && !offer->obstacle; i++)
        offer->obstacle = offer_attribute_obstacle(&config->attrs[i]);
    return true;
}

/* It is filled in place, since a copy of fields that were just stored stalls the processor. */
bool offer_read(struct offer *offer, const struct call *call)
{
    unsigned flags = call->entry->rule->flags;
    *offer = (struct offer){0};
    if (!(flags & RULE_CONFIG))
        read_arguments(offer, call, flags & RULE_COOPERATIVE);
    else if (!read_config(offer, call))
        return false;
    offer->stream = offer->stream ? offer->stream : call_stream(call);
    return true;
}

bool offer_pack(const struct offer *offer, unsigned char *arguments)
{
    const struct signature *signature = offer->kernel->signature;
    size_t size = signature_parameter_bytes(signature);
    memset(arguments, 0, signature_argument_bytes(signature));
    if (!size)
        return true;
    size_t buffer_size;
    const unsigned char *buffer = offer_buffer(offer->extra, &buffer_size);
    if (offer->values ? offer->extra != NULL : !buffer || buffer_size < size)
        return false;
    for (size_t i = 0; i < signature->parameter_count; i++) {
        const struct profile_parameter *parameter = &signature->parameters[i];
        const void *value = offer->values ? offer->values[i] : buffer + parameter->offset;
        if (!value)
            return false;
        memcpy(arguments + parameter->offset, value, parameter->size);
    }
    return true;
}

static bool fits(uint64_t value, int limit)
{
    return limit >= 0 && value <= (unsigned)limit;
}

CUfunction offer_load(const struct offer *offer)
{
    CUfunction function = offer->handle;
    if (offer->kernel->routine)
        return NULL;
    return offer->is_function || cuda.cuKernelGetFunction(&function, offer->handle) == CUDA_SUCCESS
               ? function
               : NULL;
}

bool offer_is_valid(const struct offer *offer)
{
    const struct launch *launch = &offer->launch;
    if (offer->kernel->routine)
        return true;
    for (int axis = 0; axis < 3; axis++)
        if (!launch->grid[axis] || !launch->block[axis] ||
            !fits(launch->grid[axis],
                  driver_attribute(0, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis)) ||
            !fits(launch->block[axis],
                  driver_attribute(0, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis)))
            return false;
    CUfunction function = offer_load(offer);
    int threads, shared;
    return function &&
           cuda.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function) ==
               CUDA_SUCCESS &&
           cuda.cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   function) == CUDA_SUCCESS &&
           fits(launch_block_threads(launch), threads) && fits(launch->shared_bytes, shared);
}
