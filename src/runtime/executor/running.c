#include "runtime/executor/running.h"

#include "runtime/plan/interior.h"

/* Once its GPU has a launch that is so long, a gateway turns back to the upload before it. */
static const double KEEPS_BUSY_SECONDS = 100e-6;

/* For the report. */
static struct lap_work work_of(const struct task *task)
{
    double threads = box_blocks(&task->share) * (double)launch_block_threads(&task->head.launch);
    return (struct lap_work){task->entry, threads, task->bytes};
}

static void launch(struct rank *self, struct task *task, const struct box *box)
{
    if (!box_blocks(box))
        return;
    trace_activity(self->trace, task->head.is_whole ? ACTIVITY_HOME : ACTIVITY_COMPUTE);
    device_note(self->device, modules_launch(self->modules, &task->launch, box));
}

static void launch_margins(struct rank *self, struct task *task)
{
    struct box margins[2];
    interior_margins(&task->share, &task->interior, margins);
    launch(self, task, &margins[0]);
    launch(self, task, &margins[1]);
}

static void begin_move(struct rank *self, const struct route *route, enum activity activity)
{
    if (route_is_shared(route))
        modules_await_loads(self->modules);
    trace_route(self->trace, route, activity);
    paths_begin(&self->paths, route);
    endpoint_move_within(self->endpoint, route);
}

/* Afterwards all that comes to this rank is in its stream. paths_end must follow. */
static void move(struct rank *self, const struct route *route, enum activity activity)
{
    begin_move(self, route, activity);
    paths_receive(&self->paths, route);
}

static void leave_waiting(struct rank *self, struct task *task)
{
    task->is_waiting = true;
    VEC_PUSH(self->waiting, task);
}

/* Runs the interior while messages carry the halos. Returns false if the margins are left waiting.
 */
static bool move_beside_interior(struct rank *self, struct task *task, bool stays_open)
{
    const struct route *route = task->fetches.at;
    bool goes_aside = exchange_step_aside(self->exchange, route);
    begin_move(self, route, ACTIVITY_TRANSFER);
    launch(self, task, &task->interior);
    task->has_run = true;
    if (stays_open && goes_aside) {
        exchange_suspend(self->exchange);
        leave_waiting(self, task);
    } else {
        trace_activity(self->trace, ACTIVITY_TRANSFER);
    }
    paths_receive(&self->paths, route);
    return !task->is_waiting;
}

static void finish_margins(struct rank *self)
{
    if (!self->waiting.count)
        return;
    modules_await_loads(self->modules);
    VEC_EACH (each, self->waiting) {
        struct task *task = *each;
        struct lap_work work = work_of(task);
        work.is_rest = true;
        trace_begin(self->trace, work);
        if (each == self->waiting.at) {
            trace_activity(self->trace, ACTIVITY_TRANSFER);
            exchange_resume(self->exchange);
        }
        modules_resume_launch(self->modules, &task->launch, &task->share);
        launch_margins(self, task);
        trace_end(self->trace);
        task->is_waiting = false;
    }
    self->waiting.count = 0;
    for (; self->fences_owed; self->fences_owed--)
        fences_add(self->fences);
    exchange_end(self->exchange);
}

void tasks_fence(struct rank *self)
{
    if (self->waiting.count)
        self->fences_owed++;
    else
        fences_add(self->fences);
}

void tasks_finish(struct rank *self)
{
    finish_margins(self);
    exchange_end_sends(self->exchange);
}

bool tasks_tend(struct rank *self)
{
    exchange_end_sends(self->exchange);
    if (self->waiting.count && exchange_advance(self->exchange))
        finish_margins(self);
    return self->waiting.count;
}

static void run_launch(struct rank *self, struct task *task, bool has_run_interior)
{
    VEC_EACH (conflict, task->conflicts)
        endpoint_open_conflict(self->endpoint, conflict, self->device->transport->rank);
    /*
     * A library may load code and so wait for the stream inside the driver, where this thread
     * serves no peer. Its first call is the most likely to.
     */
    bool is_routine = modules_is_routine(self->modules, task->launch.module);
    const struct route *route = task->fetches.at;
    bool stream_waits =
        route->pulled.count || route->nccl_sends.count || route->nccl_receives.count;
    bool drains = (task->head.drains && stream_waits) || (is_routine && !task->has_run);
    if (drains || is_routine)
        paths_end(&self->paths);
    if (drains)
        device_wait(self->device);
    task->has_run = true;
    if (has_run_interior)
        launch_margins(self, task);
    else
        launch(self, task, &task->share);
}

static void run_parts(struct rank *self, const struct task *task, uint32_t value)
{
    VEC_EACH (part, task->parts) {
        struct region to = {part->to.start, part->length, part->to.stride, part->count};
        if (task->head.copy_kind == COPY_MEMSET)
            tools_fill(self->endpoint->tools, to, value, task->head.unit);
        else
            tools_copy(self->endpoint->tools, to, operand_of(to),
                       (struct operand){part->from.start, part->from.stride}, WITHIN_DEVICE);
    }
}

static void run_staged(struct rank *self, const struct task *task, uint64_t offset)
{
    if (route_is_shared(&task->staged))
        modules_await_loads(self->modules);
    self->endpoint->staged = self->staging->bytes ? self->staging->bytes + offset : NULL;
    self->endpoint->staged_on_device = self->staging->on_device + offset;
    exchange_begin(self->exchange, &task->staged);
    endpoint_move_within(self->endpoint, &task->staged);
    if (!rankset_equal(&self->gateways, &self->on_node) || !exchange_leave_sends(self->exchange))
        exchange_end(self->exchange);
    self->has_fetched_since_upload = false;
}

/* Returns how long this rank's share takes, or NAN. */
static double begin_launch(struct rank *self, struct task *task, const struct command *command)
{
    modules_await_loads(self->modules);
    if (command->type == COMMAND_REPEAT && command->parts[PART_ARGS].size)
        modules_set_arguments(self->modules, &task->launch, command->parts[PART_ARGS].data,
                              command->parts[PART_ARGS].size);
    struct estimate own = modules_begin_launch(self->modules, &task->launch, &task->share);
    self->busy.seconds += task->head.is_even ? own.seconds : 0;
    self->busy.is_unsettled |= task->head.is_even && own.is_unsettled;
    return own.seconds;
}

/* The task has no transfers. Its interior runs before the margins that are waiting. */
static void overtake(struct rank *self, struct task *task, const struct command *command)
{
    move(self, task->fetches.at, ACTIVITY_TRANSFER); /* since all ranks count all routes */
    if (task->launches) {
        begin_launch(self, task, command);
        trace_begin(self->trace, work_of(task));
        launch(self, task, &task->interior);
        trace_end(self->trace);
        leave_waiting(self, task);
    }
    if (!command->stays_open)
        finish_margins(self);
}

static bool any_is_from(const packet_list *packets, const struct rankset *ranks)
{
    VEC_EACH (packet, *packets) {
        if (rankset_has(ranks, packet->peer))
            return true;
    }
    return false;
}

/* Direct copies take less time than a further launch. */
static bool may_overlap(const struct rank *self, const struct task *task)
{
    const struct route *route = task->fetches.at;
    if (!box_blocks(&task->interior) || (!route->receives.count && !route->nccl_receives.count))
        return false;
    return !task->head.near_is_direct || (!any_is_from(&route->receives, &self->on_node) &&
                                          !any_is_from(&route->nccl_receives, &self->on_node));
}

static void fetch_and_launch(struct rank *self, struct task *task, const struct command *command)
{
    if (may_overlap(self, task)) {
        if (move_beside_interior(self, task, command->stays_open))
            run_launch(self, task, true);
        return;
    }
    VEC_EACH (route, task->fetches) {
        if (route != task->fetches.at)
            paths_end(&self->paths);
        move(self, route, ACTIVITY_TRANSFER);
    }
    if (task->launches && task->head.is_whole) {
        trace_end(self->trace);
        trace_begin(self->trace, work_of(task));
    }
    if (task->launches)
        run_launch(self, task, false);
}

/*
 * A gateway launches its next kernels while the others' parts of an upload are still leaving. Those
 * ranks stand still until then, and the driver may block this thread until its stream is empty. So
 * the stream must not yet wait for anything that they have a part in. It may wait for the other
 * gateways to begin the first route after the upload, since they have all that they need for that.
 */
static bool may_pass_upload(const struct rank *self, const struct task *task)
{
    const struct route *route = task->fetches.at;
    bool is_plain =
        !task->launches || (task->has_run && !modules_is_routine(self->modules, task_module(task)));
    bool is_first = !task->has_transfers || !self->has_fetched_since_upload;
    return is_plain && is_first && task->fetches.count == 1 && !task->is_merged &&
           !route->nccl_sends.count && !route->nccl_receives.count &&
           !route_has_work(&task->staged);
}

static void define_interior(const struct rank *self, struct task *task,
                            const struct command *command)
{
    const struct box *interiors = command->parts[PART_INTERIORS].data;
    if (command->parts[PART_INTERIORS].size)
        task->interior = interiors[self->device->transport->rank];
}

void task_run(struct rank *self, struct task *task, const struct command *command)
{
    device_pace(self->device);
    /* A task has room for the arguments of only one run. */
    if (!command->joins || task->is_waiting)
        finish_margins(self);
    if (task->launches)
        define_interior(self, task, command);
    if (!may_pass_upload(self, task))
        exchange_end_sends(self->exchange);
    self->passed_uploads += exchange_has_left_sends(self->exchange);
    self->has_fetched_since_upload |= task->has_transfers;
    if (self->waiting.count && (!task->launches || box_blocks(&task->interior))) {
        overtake(self, task, command);
        return;
    }
    finish_margins(self);
    task_slide(self, task, command->value);
    double seconds = task->launches ? begin_launch(self, task, command) : 0;
    struct lap_work work = work_of(task);
    work.kernel = task->head.is_whole ? FOR_NO_KERNEL : work.kernel;
    trace_begin(self->trace, work);
    fetch_and_launch(self, task, command);
    if (!(seconds < KEEPS_BUSY_SECONDS))
        exchange_end_sends(self->exchange);
    trace_activity(self->trace, task->conflicts.count ? ACTIVITY_MERGE : ACTIVITY_NONE);
    run_parts(self, task, (uint32_t)command->value);
    paths_end(&self->paths);
    if (route_has_work(&task->staged))
        run_staged(self, task, command->value);
    if (task->is_merged) {
        move(self, &task->merges, ACTIVITY_MERGE);
        paths_end(&self->paths);
    }
    trace_end(self->trace);
}
