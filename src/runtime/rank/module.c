#include "runtime/rank/module.h"

#include "runtime/channel/signature.h"
#include "runtime/rank/check.h"
#include "runtime/rank/device.h"
#include "runtime/rank/output.h"

struct module {
    CUmodule module;
    CUfunction function;
    char *symbol;
    struct signature *signature;
    CUdeviceptr *variables;
    char *arguments; /* of the last launch: what the variables hold */
};

static VEC(struct module) modules;

static void unload(struct module *module)
{
    if (module->module)
        cuda.cuModuleUnload(module->module);
    free(module->symbol);
    free(module->signature);
    free(module->variables);
    free(module->arguments);
    *module = (struct module){0};
}

void modules_unload(void)
{
    VEC_EACH (module, modules)
        unload(module);
    modules.count = 0;
}

static CUresult load(struct module *module, const struct command *command)
{
    unload(module);
    module->symbol = xstrdup(command->parts[PART_SYMBOL].data);
    const struct signature *signature = module->signature =
        signature_unpack(command->parts[PART_SIGNATURE].data, command->parts[PART_SIGNATURE].size);
    module->variables = xcalloc(signature->variable_count + 1, sizeof *module->variables);
    CUresult result = signature->prints ? output_capture(command->print_buffer) : CUDA_SUCCESS;
    CUmodule loaded;
    if (result == CUDA_SUCCESS)
        result = cuda.cuModuleLoadDataEx(&loaded, command->parts[PART_PTX].data, 0, NULL, NULL);
    if (result != CUDA_SUCCESS)
        return result;
    module->module = loaded;
    result = cuda.cuModuleGetFunction(&module->function, loaded, module->symbol);
    for (size_t i = 0; i < signature->variable_count && result == CUDA_SUCCESS; i++)
        result = cuda.cuModuleGetGlobal(&module->variables[i], NULL, loaded,
                                        signature->variables[i].symbol);
    return result;
}

/* The rewritten kernel may need more registers than the program's, and GPUs may differ. */
static CUresult admit(CUfunction function, const struct launch *launch)
{
    int threads, shared;
    CUresult result =
        cuda.cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    if (result == CUDA_SUCCESS)
        result = cuda.cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         function);
    if (result != CUDA_SUCCESS)
        return result;
    if (launch_block_threads(launch) > (unsigned)threads)
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    if (launch->shared_bytes <= (unsigned)shared)
        return CUDA_SUCCESS;
    return cuda.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                   (int)launch->shared_bytes);
}

CUresult module_prepare(const struct command *command)
{
    while (modules.count <= command->kernel)
        VEC_PUSH(modules, (struct module){0});
    struct module *module = &modules.at[command->kernel];
    CUresult result = command->parts[PART_PTX].size ? load(module, command) : CUDA_SUCCESS;
    return result == CUDA_SUCCESS ? admit(module->function, &command->launch) : result;
}

static void assign(byte_list *list, const void *data, size_t size, size_t room)
{
    VEC_RESERVE(*list, room + 1);
    memcpy(list->at, data, size);
    list->count = room;
}

void module_set_arguments(struct box_launch *launch, const struct command *command)
{
    const void *arguments = command->parts[PART_ARGS].data;
    size_t size = command->parts[PART_ARGS].size;
    size_t own = signature_parameter_bytes(modules.at[launch->kernel].signature);
    assign(&launch->arguments, arguments, size, size);
    assign(&launch->parameters, arguments, own, (own + 3) / 4 * 4 + sizeof(struct box_parameter));
}

void module_define(struct box_launch *launch, const struct command *command)
{
    launch->kernel = command->kernel;
    launch->launch = command->launch;
    module_set_arguments(launch, command);

    const struct use *uses = command->parts[PART_USES].data;
    launch->expected.count = 0;
    for (size_t i = 0; i < command->parts[PART_USES].size / sizeof *uses; i++)
        if (uses[i].rank == transport_rank())
            VEC_PUSH(launch->expected, (struct touch){uses[i].region, uses[i].kind});
}

static void set_variables(struct module *module, const byte_list *arguments)
{
    bool first = !module->arguments;
    if (first)
        module->arguments = xcalloc(arguments->count + 1, 1);
    for (size_t i = 0; i < module->signature->variable_count; i++) {
        struct profile_parameter slot = module->signature->variables[i].slot;
        char *held = module->arguments + slot.offset;
        if (!first && memcmp(held, arguments->at + slot.offset, slot.size) == 0)
            continue;
        memcpy(held, arguments->at + slot.offset, slot.size);
        device_note(cuda.cuMemcpyHtoDAsync(module->variables[i], held, slot.size, device.stream));
    }
}

CUresult module_launch(struct box_launch *launch, const struct box *box)
{
    if (!box->count[0] || !box->count[1] || !box->count[2])
        return CUDA_SUCCESS;
    struct box_parameter last;
    memcpy(last.first, box->first, sizeof last.first);
    memcpy(last.grid, launch->launch.grid, sizeof last.grid);
    memcpy(launch->parameters.at + launch->parameters.count - sizeof last, &last, sizeof last);

    struct module *module = &modules.at[launch->kernel];
    const uint32_t *grid = box->count, *block = launch->launch.block;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, launch->parameters.at,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &launch->parameters.count, CU_LAUNCH_PARAM_END};
    set_variables(module, &launch->arguments);
    CUresult result =
        check_before(module->module, box, launch->expected.at, launch->expected.count);
    if (result == CUDA_SUCCESS)
        result =
            cuda.cuLaunchKernel(module->function, grid[0], grid[1], grid[2], block[0], block[1],
                                block[2], launch->launch.shared_bytes, device.stream, NULL, extra);
    if (result == CUDA_SUCCESS)
        check_after(module->symbol);
    return result;
}
