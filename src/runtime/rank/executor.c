#include "runtime/rank/executor.h"

#include <dlfcn.h>

#include "cpudev/check.h"
#include "runtime/cuda/heap.h"
#include "runtime/rank/device.h"
#include "runtime/rank/exchange.h"

struct kernel {
    CUmodule module;
    CUfunction function;
};

/* This rank's part of a plan. */
struct step {
    struct route route;
    CUfunction function; /* NULL if there is nothing to launch */
    struct launch launch;
    struct box box;
    byte_list args;
    VEC(struct touch) expected;
};

static struct {
    VEC(struct kernel) kernels;
    struct step steps[STEPS];
    bool backed[HEAP_CHUNKS];
    cpudev_check_next_fn *check_next;
    byte_list message;
} state;

int executor_start(bool check, struct error *error)
{
    if (check && !(*(void **)&state.check_next = dlsym(cuda.library, CPUDEV_CHECK_NEXT)))
        return fail(error, "check mode works only on the CPU device");
    CUresult result = exchange_start();
    if (result != CUDA_SUCCESS)
        return fail(error, "cannot pin host memory: %s", driver_error(result));
    return 0;
}

void executor_stop(void)
{
    exchange_stop();
    device_stop();
}

static uint64_t chunk_start(uint32_t chunk)
{
    return device.heap_start + chunk * CHUNK_SIZE;
}

static CUresult back(uint32_t chunk, int *fd)
{
    CUresult result =
        state.backed[chunk] ? CUDA_SUCCESS : heap_back(device.id, chunk_start(chunk), fd);
    state.backed[chunk] = result == CUDA_SUCCESS;
    return result;
}

CUresult executor_back_home(uint32_t chunk, int *fd)
{
    return back(chunk, fd);
}

static void unback(uint32_t chunk)
{
    if (state.backed[chunk])
        heap_unback(chunk_start(chunk));
    state.backed[chunk] = false;
}

static void release(const struct command *command)
{
    const struct rank_chunk *chunks = command->parts[PART_CHUNKS].data;
    device_wait();
    for (size_t i = 0; i < command->parts[PART_CHUNKS].size / sizeof *chunks; i++)
        if (chunks[i].rank == transport_rank())
            unback(chunks[i].chunk);
}

static CUresult load(struct kernel *kernel, const struct command *command)
{
    CUresult result = CUDA_SUCCESS;
    if (!kernel->module)
        result =
            cuda.cuModuleLoadDataEx(&kernel->module, command->parts[PART_PTX].data, 0, NULL, NULL);
    if (result != CUDA_SUCCESS) {
        kernel->module = NULL;
        return result;
    }
    return cuda.cuModuleGetFunction(&kernel->function, kernel->module,
                                    command->parts[PART_SYMBOL].data);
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

static CUresult prepare(const struct command *command)
{
    while (state.kernels.count <= command->kernel)
        VEC_PUSH(state.kernels, (struct kernel){0});
    struct kernel *kernel = &state.kernels.at[command->kernel];
    CUresult result = command->parts[PART_PTX].size ? load(kernel, command) : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS)
        result = admit(kernel->function, &command->launch);
    const struct rank_chunk *chunks = command->parts[PART_CHUNKS].data;
    size_t count = command->parts[PART_CHUNKS].size / sizeof *chunks;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        if (chunks[i].rank == transport_rank())
            result = back(chunks[i].chunk, NULL);
    return result;
}

static void define_launch(struct step *step, const struct command *command, const struct box *box)
{
    step->function = state.kernels.at[command->kernel].function;
    step->launch = command->launch;
    step->box = *box;

    struct box_parameter extra;
    memcpy(extra.first, box->first, sizeof extra.first);
    memcpy(extra.grid, command->launch.grid, sizeof extra.grid);
    size_t own = command->parts[PART_ARGS].size, offset = (own + 3) / 4 * 4;
    step->args.count = offset + sizeof extra;
    VEC_RESERVE(step->args, step->args.count);
    memcpy(step->args.at, command->parts[PART_ARGS].data, own);
    memcpy(step->args.at + offset, &extra, sizeof extra);

    const struct use *uses = command->parts[PART_USES].data;
    step->expected.count = 0;
    for (size_t i = 0; i < command->parts[PART_USES].size / sizeof *uses; i++)
        if (uses[i].rank == transport_rank())
            VEC_PUSH(step->expected, (struct touch){uses[i].region, uses[i].kind});
}

static void define(struct step *step, const struct command *command)
{
    unsigned rank = transport_rank();
    route_make(&step->route, command->parts[PART_TRANSFERS].data,
               command->parts[PART_TRANSFERS].size / sizeof(struct transfer), rank);
    const struct box *boxes = command->parts[PART_BOXES].data;
    step->function = NULL;
    if (rank < command->parts[PART_BOXES].size / sizeof *boxes)
        define_launch(step, command, &boxes[rank]);
}

static CUresult launch(struct step *step)
{
    const uint32_t *grid = step->box.count, *block = step->launch.block;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, step->args.at, CU_LAUNCH_PARAM_BUFFER_SIZE,
                     &step->args.count, CU_LAUNCH_PARAM_END};
    if (state.check_next)
        state.check_next(&step->box, step->expected.at, step->expected.count);
    return cuda.cuLaunchKernel(step->function, grid[0], grid[1], grid[2], block[0], block[1],
                               block[2], step->launch.shared_bytes, device.stream, NULL, extra);
}

static void run(struct step *step)
{
    exchange_begin(&step->route);
    if (step->function)
        device_note(launch(step));
    exchange_end();
}

static CUresult reset(void)
{
    device_wait();
    VEC_EACH (kernel, state.kernels) {
        if (kernel->module)
            cuda.cuModuleUnload(kernel->module);
    }
    state.kernels.count = 0;
    for (uint32_t chunk = 0; chunk < HEAP_CHUNKS; chunk++)
        unback(chunk);
    if (device.fault != CUDA_SUCCESS) {
        executor_stop();
        if (device_start() == CUDA_SUCCESS)
            device_note(exchange_start());
    }
    return device.fault;
}

static struct vote vote_on(CUresult result)
{
    int value = result, rank;
    transport_vote(&value, &rank);
    return (struct vote){(CUresult)value, rank};
}

static struct vote execute(const struct command *command)
{
    switch (command->type) {
    case COMMAND_STEP:
        define(&state.steps[command->step], command);
        run(&state.steps[command->step]);
        break;
    case COMMAND_REPEAT:
        run(&state.steps[command->step]);
        break;
    case COMMAND_RELEASE:
        release(command);
        break;
    case COMMAND_QUIT:
        break;
    case COMMAND_PREPARE:
        return vote_on(prepare(command));
    case COMMAND_WAIT:
        return vote_on(device_wait());
    case COMMAND_RESET:
        return vote_on(reset());
    }
    return (struct vote){CUDA_SUCCESS};
}

struct vote executor_command(const struct command *command)
{
    command_encode(command, &state.message);
    transport_broadcast(&state.message);
    struct command own = command_decode(&state.message);
    return execute(&own);
}

void executor_follow(void)
{
    struct command command;
    do {
        transport_broadcast(&state.message);
        command = command_decode(&state.message);
        execute(&command);
    } while (command.type != COMMAND_QUIT);
}
