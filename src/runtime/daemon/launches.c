#include "runtime/daemon/launches.h"

#include "common/clock.h"
#include "runtime/cuda/driver.h"
#include "runtime/daemon/backing.h"
#include "runtime/daemon/host.h"
#include "runtime/daemon/inspector.h"
#include "runtime/daemon/memory.h"
#include "runtime/daemon/report.h"
#include "runtime/plan/interior.h"
#include "runtime/plan/relay.h"
#include "runtime/rank/trace.h"

/* Seconds that the ranks take to compile a kernel, and that GPU 0 takes to change contexts. */
static const double COMPILE_COST = 0.05, SWITCH_COST = 0.3e-3;

/* A box is launched in parts only if it fills a GPU so many times, since each part has a tail. */
enum { FILLS_TO_OVERLAP = 64 };

/*
 * Under MPS, kernels that are queued behind waits for other ranks run up to 5% slower. One that is
 * this long is launched by the host instead, once its data has come.
 */
static const double DRAIN_SECONDS = 20e-3;

/* A split launch. It has a plan for each of the last few states in which it found the data. */
struct slot {
    struct kernel *kernel;
    struct launch launch;
    struct split *split;
    struct evidence evidence;
    double gain;
    struct {
        struct plan *plan;
        double cost;
        bool has_old_args;
    } known[PLANS_PER_SLOT];
    unsigned oldest;
};

static struct slot slots[LAUNCH_SLOTS];
static bool any_slot_used;

static void clear_slot(struct slot *slot)
{
    for (int i = 0; i < PLANS_PER_SLOT; i++)
        plan_destroy(slot->known[i].plan);
    split_destroy(slot->split);
    VEC_FREE(slot->evidence.witnesses);
    free((void *)slot->launch.args);
    *slot = (struct slot){0};
}

void launches_forget(void)
{
    for (int i = 0; i < LAUNCH_SLOTS && any_slot_used; i++)
        clear_slot(&slots[i]);
    any_slot_used = false;
    coordinator_revoke();
}

void launches_forget_near(const struct allocation *allocation)
{
    struct region all = region_span(allocation->start, allocation->end - allocation->start);
    for (int i = 0; i < LAUNCH_SLOTS && any_slot_used; i++) {
        for (size_t use = 0; slots[i].split && use < slots[i].split->uses.count; use++)
            if (regions_may_meet(region_hull(slots[i].split->uses.at[use].region), all))
                launches_forget();
    }
}

static struct split_request request_for(const struct kernel *kernel, const struct launch *launch)
{
    return (struct split_request){kernel->profile,
                                  launch,
                                  &coordinator.directory,
                                  coordinator.ranks,
                                  coordinator.settings.exact_sums,
                                  coordinator.speeds};
}

static struct plan *try_plan(const struct split *split, struct error *error)
{
    struct plan *plan = plan_make(&split->demand, error);
    if (plan && coordinator.nodes[coordinator.ranks - 1])
        plan_relay(plan, coordinator.nodes);
    return plan;
}

static struct plan *make_plan(const struct split *split)
{
    struct plan *plan = try_plan(split, NULL);
    if (plan)
        return plan;
    /* Its strides clash with earlier ones. split_make has checked that it works from one place. */
    memory_simplify(&split->demand);
    return try_plan(split, NULL);
}

static void describe_step(struct command *command, const struct slot *slot, const struct plan *plan)
{
    static box_list interiors;
    struct split_request request = request_for(slot->kernel, &slot->launch);
    if (coordinator.uses_mpi) {
        interiors_find(&request, slot->split, plan, FILLS_TO_OVERLAP * coordinator.machine.threads,
                       &interiors);
        COMMAND_PART(*command, PART_INTERIORS, interiors);
    }
    command->type = COMMAND_STEP;
    command->drains = coordinator.shares_gpus && slot->gain > DRAIN_SECONDS * coordinator.ranks;
    command->kernel = slot->kernel->number;
    command->entry = slot->kernel->entry;
    command->launch = slot->launch;
    COMMAND_PART(*command, PART_BOXES, slot->split->boxes);
    COMMAND_PART(*command, PART_TRANSFERS, plan->transfers);
    COMMAND_PART(*command, PART_CONTESTS, slot->split->contests.all);
    if (coordinator.settings.check)
        COMMAND_PART(*command, PART_USES, slot->split->uses);
}

int launches_repeat(uint32_t number, const void *args, size_t size)
{
    if (number >= LAUNCH_SLOTS || !slots[number].split)
        return -1;
    struct slot *slot = &slots[number];
    if (size) {
        if (size != slot->launch.args_size)
            return -1;
        memcpy((void *)slot->launch.args, args, size);
        for (int way = 0; way < PLANS_PER_SLOT; way++)
            slot->known[way].has_old_args = true;
    }
    struct command command = {COMMAND_REPEAT};
    host_yield(&slot->split->demand);
    unsigned way = 0;
    while (way < PLANS_PER_SLOT && !(slot->known[way].plan && plan_fits(slot->known[way].plan)))
        way++;
    if (way == PLANS_PER_SLOT) {
        double start = clock_seconds();
        way = slot->oldest++ % PLANS_PER_SLOT;
        plan_destroy(slot->known[way].plan);
        slot->known[way].plan = make_plan(slot->split);
        slot->known[way].cost = policy_cost(&coordinator.machine, slot->known[way].plan);
        describe_step(&command, slot, slot->known[way].plan);
        trace_host(ACTIVITY_PLAN, slot->kernel->entry, start);
    }
    if (command.type == COMMAND_STEP || slot->known[way].has_old_args) {
        command.parts[PART_ARGS].data = slot->launch.args;
        command.parts[PART_ARGS].size = slot->launch.args_size;
    }
    slot->known[way].has_old_args = false;
    command.step = number * PLANS_PER_SLOT + way;
    executor_command(&command);
    coordinator.unfinished = true;
    plan_commit(slot->known[way].plan, &coordinator.directory);
    coordinator.printed |= slot->kernel->signature->prints;
    report_moved(slot->kernel->entry, slot->known[way].plan->bytes + slot->split->contests.bytes,
                 slot->known[way].plan->host_bytes);
    if (!policy_book(&coordinator.policy, slot->gain, slot->known[way].cost))
        coordinator_revoke();
    return 0;
}

void launches_recheck(uint32_t number, const void *args, size_t size)
{
    const struct slot *slot = number < LAUNCH_SLOTS && slots[number].split ? &slots[number] : NULL;
    if (slot)
        host_yield(&slot->split->demand);
    bool holds = slot && evidence_holds(&slot->evidence);
    coordinator_reply((struct reply){holds ? REPLY_SPLIT : REPLY_DONE}, NULL, 0, -1);
    if (holds)
        launches_repeat(number, args, size);
}

static bool is_prepared(const struct kernel *kernel, const struct command *command)
{
    return kernel->loaded && launch_block_threads(&command->launch) <= kernel->block_threads &&
           command->launch.shared_bytes <= kernel->shared_bytes &&
           (!command->merges || (kernel->merges && command->twin_bytes <= kernel->twin_bytes));
}

/* Has the ranks compile the kernel, if need be. One refusal keeps the launch at home. */
static int prepare(struct kernel *kernel, const struct launch *launch, const struct split *split,
                   struct error *error)
{
    struct command command = {COMMAND_PREPARE,
                              0,
                              kernel->number,
                              *launch,
                              .merges = split->contests.all.count != 0,
                              split->contests.twin_bytes,
                              kernel->print_buffer,
                              kernel->entry};
    if (is_prepared(kernel, &command))
        return 0;
    if (!kernel->loaded) {
        command.parts[PART_SYMBOL].data = kernel->symbol;
        command.parts[PART_SYMBOL].size = strlen(kernel->symbol) + 1;
        command.parts[PART_PTX].data = kernel->ptx;
        command.parts[PART_PTX].size = strlen(kernel->ptx) + 1;
        command.parts[PART_SIGNATURE].data = kernel->signature;
        command.parts[PART_SIGNATURE].size = kernel->signature->size;
    }
    struct vote vote = executor_command(&command);
    if (vote.result == CUDA_SUCCESS) {
        kernel->loaded = true;
        kernel->merges = command.merges;
        kernel->twin_bytes = command.twin_bytes;
        kernel->block_threads = launch_block_threads(launch);
        kernel->shared_bytes = launch->shared_bytes;
    } else {
        kernel->always_home = vote.result != CUDA_ERROR_OUT_OF_MEMORY;
        fail(error, "rank %u could not prepare for it: %s", vote.rank, driver_error(vote.result));
    }
    return vote.result == CUDA_SUCCESS ? 0 : -1;
}

/* What the whole launch touches at home. NULL stands for everything. */
static struct split *at_home(const struct kernel *kernel, const struct launch *launch)
{
    struct split_request request = request_for(kernel, launch);
    return coordinator.directory.spread || host_is_eager() ? split_whole(&request, NULL) : NULL;
}

static int weigh(const struct kernel *kernel, const struct launch *launch,
                 const struct split *split, double gain, unsigned *skips, struct error *error)
{
    if (coordinator_must_split())
        return 0;
    host_yield(&split->demand);
    struct plan *plan = try_plan(split, error);
    if (!plan)
        return -1;
    struct split *whole = at_home(kernel, launch);
    struct plan *home = memory_plan_home(whole ? &whole->demand : NULL);
    split_destroy(whole);
    double cost = policy_cost(&coordinator.machine, plan) + (kernel->loaded ? 0 : COMPILE_COST);
    double home_cost = policy_cost(&coordinator.machine, home) + SWITCH_COST;
    plan_destroy(plan);
    plan_destroy(home);
    if (policy_accepts(&coordinator.policy, gain, cost, home_cost, skips))
        return 0;
    return fail(error, gain > 0 ? "it had not yet run long enough to repay moving its data"
                                : "it is too short to gain from more GPUs");
}

static void refuse(struct kernel *kernel, const struct launch *launch, unsigned skips,
                   const char *reason)
{
    struct split *whole = at_home(kernel, launch);
    struct error lack;
    kernel_set_reason(kernel, reason);
    kernel->skips = skips;
    if (kernel_fetch(kernel, whole ? &whole->demand : NULL, &lack) < 0)
        coordinator_refuse(kernel->symbol, reason, &lack);
    else
        coordinator_reply((struct reply){kernel->always_home ? REPLY_ALWAYS_HOME : REPLY_HOME,
                                         .skips = skips, .confined = whole != NULL,
                                         .timed = kernel->timed_estimate > 0},
                          NULL, 0, -1);
    split_destroy(whole);
}

void launches_offer(struct kernel *kernel, uint32_t slot, const struct launch *launch)
{
    struct error error;
    struct evidence evidence = {0};
    double start = clock_seconds();
    struct split *split = inspector_split(kernel, request_for(kernel, launch), &evidence, &error);
    trace_host(ACTIVITY_PLAN, kernel->entry, start);
    double gain = split ? kernel_gain(kernel, split, launch) : 0;
    unsigned skips = coordinator.settings.split == SPLIT_AUTO ? kernel_more_skips(kernel) : 0;
    if (!split || weigh(kernel, launch, split, gain, &skips, &error) < 0 ||
        prepare(kernel, launch, split, &error) < 0 || backing_provide(&split->uses, &error) < 0) {
        bool timed = split && !coordinator_must_split();
        kernel->timed_estimate = timed ? policy_estimate(&coordinator.machine, split) : 0;
        split_destroy(split);
        VEC_FREE(evidence.witnesses);
        refuse(kernel, launch, skips, error.text);
        return;
    }

    kernel->skips = 0;
    clear_slot(&slots[slot]);
    slots[slot] = (struct slot){kernel, *launch, split, evidence, gain};
    slots[slot].launch.args = xmemdup(launch->args, launch->args_size);
    any_slot_used = true;
    coordinator_reply((struct reply){REPLY_SPLIT, .fragile = evidence.witnesses.count != 0}, NULL,
                      0, -1);
    launches_repeat(slot, NULL, 0);
}
