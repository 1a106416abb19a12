#include "runtime/jit/modules.h"

#include <string.h>

#include "common/cpus.h"
#include "runtime/jit/precompiler.h"
#include "runtime/jit/tuner.h"

enum { THREADS_MAX = 4 };

struct module {
    struct source source;
    enum urgency urgency;
    struct claimant claimant;
    struct compilation *compilation;
    CUresult result; /* CUDA_ERROR_NOT_READY until it is loaded, or has failed */
    int threads_max, shared_bytes_max;
    struct code plain;
    struct tuner *tuner;
    struct tiler *tiler; /* for a routine, in the place of those two */
};

struct modules {
    struct compiler compiler;
    struct check *check;
    enum tune_choice tune;
    unsigned local_rank, local_ranks, threads;
    VEC(struct module *) all;         /* by number, with gaps */
    VEC(uint32_t) waiting, compiling; /* their numbers */
    struct textures textures;
    struct libraries *libraries;
    struct precompiler precompiler;
    bool is_running; /* it has launched a kernel since it was last idle */
};

struct modules *modules_create(struct device *device, struct check *check, enum tune_choice tune,
                               unsigned local_rank, unsigned local_ranks)
{
    unsigned threads = cpus_available() / local_ranks;
    threads = threads < 1 ? 1 : threads < THREADS_MAX ? threads : THREADS_MAX;
    struct modules *modules = xcalloc(1, sizeof *modules);
    *modules = (struct modules){{device},
                                check,
                                tune,
                                local_rank,
                                local_ranks,
                                threads,
                                .textures = {device},
                                libraries_create(device),
                                {&modules->compiler}};
    return modules;
}

static void destroy(struct module *module)
{
    if (!module)
        return;
    tuner_destroy(module->tuner);
    compiler_finish(module->compilation, NULL);
    code_unload(&module->plain);
    tiler_destroy(module->tiler);
    free(module->source.symbol);
    free(module->source.ptx);
    free(module->source.signature);
    free(module);
}

void modules_unload(struct modules *modules)
{
    precompiler_stop(&modules->precompiler);
    VEC_EACH (module, modules->all)
        destroy(*module);
    modules->all.count = modules->waiting.count = modules->compiling.count = 0;
    textures_clear(&modules->textures);
    libraries_stop(modules->libraries);
    modules_idle(modules);
}

struct textures *modules_textures(struct modules *modules)
{
    return &modules->textures;
}

static struct module *add(struct modules *modules, uint32_t number, struct signature *signature)
{
    while (modules->all.count <= number)
        VEC_PUSH(modules->all, NULL);
    struct module *module = modules->all.at[number] = xcalloc(1, sizeof *module);
    *module = (struct module){
        {&modules->compiler, modules->check, NULL, NULL, signature, &modules->textures},
        .result = CUDA_ERROR_NOT_READY};
    VEC_PUSH(modules->waiting, number);
    return module;
}

void modules_add(struct modules *modules, uint32_t number, char *symbol, char *ptx,
                 struct signature *signature)
{
    struct module *module = add(modules, number, signature);
    module->source.symbol = symbol;
    module->source.ptx = ptx;
    module->tuner = tuner_create(&module->plain, &modules->compiler, modules->tune);
}

void modules_add_routine(struct modules *modules, uint32_t number,
                         const struct routine_source *source, struct signature *signature)
{
    add(modules, number, signature)->tiler = tiler_create(modules->libraries, source);
}

/* Rank 0 takes none, since it must be able to answer the program. */
void modules_foresee(struct modules *modules, uint32_t turn, const char *ptx)
{
    unsigned rank = modules->compiler.device->transport->rank;
    unsigned first = rank == modules->local_rank; /* 1 on rank 0's node */
    if (modules->local_ranks > first && !modules->is_running)
        precompiler_add(&modules->precompiler, ptx,
                        modules->local_rank == first + turn % (modules->local_ranks - first));
}

bool modules_is_routine(const struct modules *modules, uint32_t number)
{
    return modules->all.at[number]->tiler;
}

CUresult modules_admit_tile(struct modules *modules, uint32_t number, const struct launch *launch,
                            const void *arguments, const struct box *box)
{
    modules_await_loads(modules);
    return tiler_admit(modules->all.at[number]->tiler, arguments, launch, box);
}

static CUresult load_library(void *argument)
{
    struct module *module = argument;
    const struct signature *signature = module->source.signature;
    return !signature || signature_argument_bytes(signature) == sizeof(struct routine)
               ? tiler_load(module->tiler)
               : CUDA_ERROR_INVALID_IMAGE;
}

void modules_want(struct modules *modules, uint32_t number, enum urgency urgency)
{
    struct module *module = modules->all.at[number];
    module->urgency = urgency > module->urgency ? urgency : module->urgency;
}

static void finish_compiled(struct modules *modules)
{
    size_t kept = 0;
    VEC_EACH (number, modules->compiling) {
        struct module *module = modules->all.at[*number];
        if (!compiler_await(module->compilation, 0)) {
            modules->compiling.at[kept++] = *number;
            continue;
        }
        module->result = module->tiler
                             ? compiler_finish(module->compilation, NULL)
                             : code_load(&module->plain, &module->source, module->compilation);
        module->compilation = NULL;
        module->threads_max = module->shared_bytes_max = INT_MAX;
        if (module->result == CUDA_SUCCESS && !module->tiler)
            module->result =
                code_limits(&module->plain, &module->threads_max, &module->shared_bytes_max);
    }
    modules->compiling.count = kept;
}

/*
 * The ranks of a node start with different kernels, and go round in one direction. So they seldom
 * meet at a claim.
 */
static unsigned distance_to(const struct modules *modules, uint32_t number)
{
    return (number + modules->local_ranks - modules->local_rank) % modules->local_ranks;
}

/* The place in `waiting` of the kernel to compile next, among those from `first` on. */
static size_t choose(const struct modules *modules, size_t first)
{
    size_t best = first;
    for (size_t i = first + 1; i < modules->waiting.count; i++) {
        uint32_t number = modules->waiting.at[i], other = modules->waiting.at[best];
        int lead = (int)modules->all.at[number]->urgency - (int)modules->all.at[other]->urgency;
        if (lead > 0 || (lead == 0 && distance_to(modules, number) < distance_to(modules, other)))
            best = i;
    }
    return best;
}

/* Returns false if another rank of the node is compiling it. */
static bool start(struct modules *modules, struct module *module)
{
    struct compiler *compiler = &modules->compiler;
    bool is_awaited = module->urgency == URGENCY_AWAITED;
    bool may_load = !modules->is_running || is_awaited ||
                    (!module->tiler && precompiler_has(&modules->precompiler, module->source.ptx));
    enum compile_mode mode = may_load ? COMPILE_LOAD : COMPILE_LINK;
    int claim = NO_CLAIM;
    if (module->tiler)
        module->compilation = compiler_start_task(compiler, load_library, module);
    else if (is_awaited || modules->is_running || !compiler->device->caches_code ||
             claim_try(&module->claimant, module->source.ptx, clock_seconds(), &claim))
        module->compilation = compiler_start(compiler, module->source.ptx, mode, claim);
    return module->compilation;
}

/* Those that are left to other ranks collect at the front of `waiting`. */
static void start_waiting(struct modules *modules, bool has_room)
{
    uint32_t *waiting = modules->waiting.at;
    for (size_t left = 0; left < modules->waiting.count;) {
        size_t place = choose(modules, left);
        uint32_t number = waiting[place];
        struct module *module = modules->all.at[number];
        has_room &= modules->compiling.count < modules->threads;
        if (!has_room && module->urgency != URGENCY_AWAITED)
            return;
        if (start(modules, module)) {
            memmove(waiting + place, waiting + place + 1,
                    (--modules->waiting.count - place) * sizeof number);
            VEC_PUSH(modules->compiling, number);
        } else {
            waiting[place] = waiting[left];
            waiting[left++] = number;
        }
    }
}

/* Compilations end together, so that this thread never waits for one inside the driver. */
bool modules_tend(struct modules *modules)
{
    struct precompiler *precompiler = &modules->precompiler;
    bool is_free = !compiler_is_loading(&modules->compiler) && !precompiler_collect(precompiler);
    if (is_free)
        finish_compiled(modules);
    start_waiting(modules, is_free);
    if (is_free && !modules->compiling.count)
        precompiler_start(precompiler);
    return modules->compiling.count || modules->waiting.count || precompiler->compilation;
}

void modules_idle(struct modules *modules)
{
    modules->is_running = false;
}

void modules_await_loads(struct modules *modules)
{
    precompiler_cancel(&modules->precompiler);
    compiler_await_loads(&modules->compiler);
}

CUresult modules_status(const struct modules *modules, uint32_t number, int *threads,
                        int *shared_bytes)
{
    const struct module *module = modules->all.at[number];
    *threads = module->threads_max;
    *shared_bytes = module->shared_bytes_max;
    return module->result;
}

static void assign(byte_list *list, const void *data, size_t size, size_t room)
{
    VEC_RESERVE(*list, room + sizeof(uint32_t)); /* a walk has one more parameter */
    memcpy(list->at, data, size);
    list->count = room;
}

void modules_set_arguments(struct modules *modules, struct box_launch *launch,
                           const void *arguments, size_t size)
{
    size_t own = signature_parameter_bytes(modules->all.at[launch->module]->source.signature);
    assign(&launch->arguments, arguments, size, size);
    assign(&launch->parameters, arguments, own, (own + 3) / 4 * 4 + sizeof(struct box_parameter));
    memset(launch->parameters.at + own, 0, launch->parameters.count - own);
    memcpy(launch->parameters.at + launch->parameters.count - sizeof launch->launch.grid,
           launch->launch.grid, sizeof launch->launch.grid);
}

CUresult modules_admit(const struct modules *modules, const struct box_launch *launch)
{
    const struct module *module = modules->all.at[launch->module];
    return module->tiler ? CUDA_SUCCESS : code_admit(&module->plain, &launch->launch);
}

struct estimate modules_begin_launch(struct modules *modules, const struct box_launch *launch,
                                     const struct box *share)
{
    modules->is_running = true;
    struct tuner *tuner = modules->all.at[launch->module]->tuner;
    return tuner ? tuner_prepare(tuner, launch, share) : (struct estimate){launch->hints.seconds};
}

void modules_resume_launch(struct modules *modules, const struct box_launch *launch,
                           const struct box *share)
{
    tuner_resume(modules->all.at[launch->module]->tuner, launch, share);
}

CUresult modules_launch(struct modules *modules, struct box_launch *launch, const struct box *box)
{
    const struct module *module = modules->all.at[launch->module];
    return module->tiler ? tiler_run(module->tiler, launch->arguments.at, &launch->launch, box)
                         : tuner_launch(module->tuner, launch, box);
}

char *modules_variant(const struct modules *modules, uint32_t number)
{
    const struct tuner *tuner = modules->all.at[number]->tuner;
    return tuner ? tuner_describe(tuner) : NULL;
}
