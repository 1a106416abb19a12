#include "runtime/rank/module.h"

#include "runtime/rank/output.h"
#include "runtime/rank/tuner.h"

struct module {
    struct source source;
    struct compilation *compilation;
    struct code plain;
    struct tuner *tuner;
};

static VEC(struct module *) modules;

static void destroy(struct module *module)
{
    if (!module)
        return;
    tuner_destroy(module->tuner);
    compiler_finish(module->compilation, NULL);
    code_unload(&module->plain);
    free(module->source.symbol);
    free(module->source.ptx);
    free(module->source.signature);
    free(module);
}

void modules_unload(void)
{
    VEC_EACH (module, modules)
        destroy(*module);
    modules.count = 0;
}

static struct module *create(const struct command *command)
{
    struct module *module = xcalloc(1, sizeof *module);
    module->source = (struct source){
        xstrdup(command->parts[PART_SYMBOL].data), xstrdup(command->parts[PART_PTX].data),
        signature_unpack(command->parts[PART_SIGNATURE].data, command->parts[PART_SIGNATURE].size)};
    module->tuner = tuner_create(&module->plain);
    return module;
}

static CUresult load(struct module *module, const struct command *command)
{
    if (!module->compilation) {
        bool prints = module->source.signature->prints;
        CUresult result = prints ? output_capture(command->print_buffer) : CUDA_SUCCESS;
        if (result != CUDA_SUCCESS)
            return result;
        module->compilation = compiler_start(module->source.ptx, COMPILE_LOAD);
    }
    if (!compiler_await(module->compilation, command->patience))
        return CUDA_ERROR_NOT_READY;
    CUresult result = code_load(&module->plain, &module->source, module->compilation);
    module->compilation = NULL;
    return result;
}

CUresult module_prepare(const struct command *command)
{
    while (modules.count <= command->kernel)
        VEC_PUSH(modules, NULL);
    if (!modules.at[command->kernel])
        modules.at[command->kernel] = create(command);
    struct module *module = modules.at[command->kernel];
    CUresult result = module->plain.module ? CUDA_SUCCESS : load(module, command);
    return result == CUDA_SUCCESS ? code_admit(&module->plain, &command->launch) : result;
}

static void assign(byte_list *list, const void *data, size_t size, size_t room)
{
    VEC_RESERVE(*list, room + sizeof(uint32_t)); /* a walk has one more parameter */
    memcpy(list->at, data, size);
    list->count = room;
}

void module_set_arguments(struct box_launch *launch, const struct command *command)
{
    const void *arguments = command->parts[PART_ARGS].data;
    size_t size = command->parts[PART_ARGS].size;
    size_t own = signature_parameter_bytes(modules.at[launch->kernel]->source.signature);
    assign(&launch->arguments, arguments, size, size);
    assign(&launch->parameters, arguments, own, (own + 3) / 4 * 4 + sizeof(struct box_parameter));
    memset(launch->parameters.at + own, 0, launch->parameters.count - own);
    memcpy(launch->parameters.at + launch->parameters.count - sizeof launch->launch.grid,
           launch->launch.grid, sizeof launch->launch.grid);
}

void module_define(struct box_launch *launch, const struct command *command)
{
    launch->kernel = command->kernel;
    launch->launch = command->launch;
    launch->forecast = command->forecast;
    module_set_arguments(launch, command);

    const struct use *uses = command->parts[PART_USES].data;
    launch->expected.count = 0;
    for (size_t i = 0; i < command->parts[PART_USES].size / sizeof *uses; i++)
        if (uses[i].rank == transport_rank())
            VEC_PUSH(launch->expected, (struct touch){uses[i].region, uses[i].kind});
}

double module_begin_step(const struct box_launch *launch, const struct box *share)
{
    return tuner_prepare(modules.at[launch->kernel]->tuner, launch, share);
}

CUresult module_launch(struct box_launch *launch, const struct box *box)
{
    return tuner_launch(modules.at[launch->kernel]->tuner, launch, box);
}

char *module_variant(uint32_t kernel)
{
    return tuner_describe(modules.at[kernel]->tuner);
}
