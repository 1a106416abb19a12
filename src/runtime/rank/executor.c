#include "runtime/rank/executor.h"

#include "common/clock.h"
#include "runtime/rank/check.h"
#include "runtime/rank/chunks.h"
#include "runtime/rank/device.h"
#include "runtime/rank/direct.h"
#include "runtime/rank/exchange.h"
#include "runtime/rank/module.h"
#include "runtime/rank/neighbours.h"
#include "runtime/rank/output.h"
#include "runtime/rank/tools.h"
#include "runtime/rank/trace.h"
#include "runtime/rank/tuner.h"

/* This rank's part of a plan. */
struct step {
    VEC(struct route) fetches; /* by phase */
    struct route merges;
    VEC(struct contest) contests; /* those in which this rank writes */
    size_t phases;                /* this and is_merged are alike on all ranks */
    bool is_merged, launches, drains;
    bool is_common; /* every rank launches */
    uint32_t entry;
    struct box_launch launch;
    struct box share, early, late[2]; /* a step with an early box has one phase, and no merges */
};

static struct step steps[STEPS];
static byte_list message;
static double busy[RANKS_MAX];
static double own_busy;

int executor_start(const struct settings *settings, bool cpu_device, struct error *error)
{
    if (settings->check)
        check_enable();
    tuner_configure(settings->check && settings->tune == TUNE_AUTO ? TUNE_NEVER : settings->tune);
    transport_on_progress(direct_tend);
    CUresult result = exchange_start();
    if (result != CUDA_SUCCESS)
        return fail(error, "cannot pin host memory: %s", driver_error(result));
    if (settings->cuda_mpi && !transport_knows_cuda())
        return fail(error, "its Open MPI is not CUDA-aware: use one that is, or drop --cuda-mpi");
    if (settings->cuda_mpi && !cpu_device && (result = exchange_use_device()) != CUDA_SUCCESS)
        return fail(error, "cannot allocate buffers for MPI: %s", driver_error(result));
    return 0;
}

void executor_stop(void)
{
    neighbours_unregister();
    exchange_stop();
    device_stop();
}

static void release(const struct command *command)
{
    const struct rank_chunk *chunks = command->parts[PART_CHUNKS].data;
    device_wait();
    for (size_t i = 0; i < command->parts[PART_CHUNKS].size / sizeof *chunks; i++) {
        neighbours_forget(chunks[i].rank, chunks[i].chunk);
        if (chunks[i].rank == transport_rank())
            chunk_unback(chunks[i].chunk);
    }
}

static CUresult prepare(const struct command *command)
{
    double start = clock_seconds();
    CUresult result = module_prepare(command);
    if (result == CUDA_SUCCESS && command->merges)
        result = tools_prepare(command->twin_bytes);
    trace_host(ACTIVITY_COMPILE, command->entry, start);
    return result;
}

static CUresult back(const struct command *command)
{
    CUresult result = CUDA_SUCCESS;
    const struct rank_chunk *chunks = command->parts[PART_CHUNKS].data;
    size_t count = command->parts[PART_CHUNKS].size / sizeof *chunks;
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        if (chunks[i].rank == transport_rank())
            result = chunk_back(chunks[i].chunk);
    return result;
}

static void define_fetches(struct step *step, const struct command *command, struct viewpoint here)
{
    const struct transfer *transfers = command->parts[PART_TRANSFERS].data;
    size_t count = command->parts[PART_TRANSFERS].size / sizeof *transfers, first = 0, end = 0;
    step->phases = count ? transfers[count - 1].phase + 1 : 1;
    for (size_t phase = 0; phase < step->phases; phase++, first = end) {
        while (end < count && transfers[end].phase == phase)
            end++;
        if (phase == step->fetches.count)
            VEC_PUSH(step->fetches, (struct route){0});
        route_transfers(&step->fetches.at[phase], here, transfers + first, end - first);
        neighbours_share(&step->fetches.at[phase]);
    }
}

static void define_boxes(struct step *step, const struct command *command, unsigned rank)
{
    const struct box *boxes = command->parts[PART_BOXES].data;
    const struct box *interiors = command->parts[PART_INTERIORS].data;
    step->early = step->late[0] = step->late[1] = (struct box){0};
    step->launches = rank < command->parts[PART_BOXES].size / sizeof *boxes;
    if (!step->launches)
        return;
    module_define(&step->launch, command);
    step->drains = command->drains && step->fetches.at->pulled.count;
    step->is_common = command->parts[PART_BOXES].size == transport_ranks() * sizeof *boxes;
    step->share = step->late[0] = boxes[rank];
    /* Direct copies take less time than a further launch. */
    if (!command->parts[PART_INTERIORS].size || !interiors[rank].count[0] ||
        !step->fetches.at->receives.count)
        return;

    const struct box *whole = &boxes[rank], *early = &interiors[rank];
    int axis = 0;
    while (axis < 2 && early->count[axis] == whole->count[axis])
        axis++;
    step->early = *early;
    step->late[1] = *whole;
    step->late[0].count[axis] = early->first[axis] - whole->first[axis];
    step->late[1].first[axis] = early->first[axis] + early->count[axis];
    step->late[1].count[axis] -= step->late[0].count[axis] + early->count[axis];
}

static void define(struct step *step, const struct command *command)
{
    struct viewpoint here = {transport_rank(), transport_ranks(), neighbours_all()};
    step->entry = command->entry;
    define_fetches(step, command, here);
    define_boxes(step, command, here.rank);

    const struct contest *contests = command->parts[PART_CONTESTS].data;
    size_t count = command->parts[PART_CONTESTS].size / sizeof *contests;
    step->is_merged = count != 0;
    step->contests.count = 0;
    for (size_t i = 0; i < count; i++)
        if (rankset_has(&contests[i].writers, here.rank))
            VEC_PUSH(step->contests, contests[i]);
    route_merges(&step->merges, here, step->contests.at, step->contests.count);
    neighbours_share(&step->merges);
}

static void launch(struct step *step, const struct box *box)
{
    if (!box_blocks(box))
        return;
    trace_activity(ACTIVITY_COMPUTE);
    device_note(module_launch(&step->launch, box));
}

/* Afterwards all that comes to this rank is in its stream. exchange_end must follow. */
static void move(struct step *step, const struct route *route, enum activity activity)
{
    trace_route(route, activity);
    direct_begin(route);
    exchange_begin(route);
    direct_pull(route);
    tools_move_within(route);
    launch(step, &step->early);
    if (step->early.count[0])
        trace_activity(activity);
    exchange_receive();
    direct_end(route);
}

static void run(struct step *step)
{
    compiler_await_loads();
    device_pace();
    if (step->launches) {
        double seconds = module_begin_step(&step->launch, &step->share);
        own_busy += step->is_common ? seconds : 0;
    }
    trace_begin(step->entry);
    for (size_t phase = 0; phase < step->phases; phase++) {
        if (phase)
            exchange_end();
        move(step, &step->fetches.at[phase], ACTIVITY_TRANSFER);
    }
    VEC_EACH (contest, step->contests)
        tools_open_contest(contest, transport_rank());
    if (step->launches && step->drains) {
        exchange_end();
        device_wait();
    }
    launch(step, &step->late[0]);
    launch(step, &step->late[1]);
    trace_activity(step->contests.count ? ACTIVITY_MERGE : ACTIVITY_NONE);
    exchange_end();
    if (step->is_merged) {
        move(step, &step->merges, ACTIVITY_MERGE);
        exchange_end();
    }
    trace_end();
}

static CUresult reset(void)
{
    device_wait();
    trace_flush();
    modules_unload();
    tools_release();
    check_release();
    neighbours_forget_all();
    for (uint32_t chunk = 0; chunk < HEAP_CHUNKS; chunk++)
        chunk_unback(chunk);
    if (device.fault != CUDA_SUCCESS) {
        executor_stop();
        if (device_start() == CUDA_SUCCESS) {
            device_note(exchange_start());
            device_note(neighbours_register());
        }
    }
    direct_reset();
    return device.fault;
}

static struct vote vote_on(CUresult result)
{
    int value = result, rank;
    transport_vote(&value, &rank);
    return (struct vote){(CUresult)value, rank, -1};
}

static struct vote execute(const struct command *command)
{
    switch (command->type) {
    case COMMAND_STEP:
        define(&steps[command->step], command);
        run(&steps[command->step]);
        break;
    case COMMAND_REPEAT:
        if (command->parts[PART_ARGS].size && steps[command->step].launches)
            module_set_arguments(&steps[command->step].launch, command);
        run(&steps[command->step]);
        break;
    case COMMAND_TRACE:
        trace_start();
        break;
    case COMMAND_SEND_TRACE:
        if (transport_rank() != HOME)
            trace_send(command->entry);
        break;
    case COMMAND_BUSY:
        busy[transport_rank()] = own_busy;
        own_busy = 0;
        transport_share(busy, sizeof *busy);
        break;
    case COMMAND_QUIT:
        break;
    case COMMAND_OUTPUT:
        return (struct vote){.output = output_gather()};
    case COMMAND_RELEASE:
        release(command);
        return vote_on(CUDA_SUCCESS);
    case COMMAND_PREPARE:
        return vote_on(prepare(command));
    case COMMAND_BACK:
        return vote_on(back(command));
    case COMMAND_WAIT:
        return vote_on(device_wait());
    case COMMAND_RESET:
        return vote_on(reset());
    }
    return (struct vote){CUDA_SUCCESS, .output = -1};
}

struct vote executor_command(const struct command *command)
{
    command_encode(command, &message);
    transport_broadcast(&message);
    struct command own = command_decode(&message);
    return execute(&own);
}

const double *executor_busy(void)
{
    executor_command(&(struct command){COMMAND_BUSY});
    return busy;
}

void executor_follow(void)
{
    struct command command;
    do {
        transport_broadcast(&message);
        command = command_decode(&message);
        execute(&command);
    } while (command.type != COMMAND_QUIT);
}
