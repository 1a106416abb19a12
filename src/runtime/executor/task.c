#include "runtime/executor/task.h"

struct task {
    struct task_head head;
    uint32_t entry;
    VEC(struct route) fetches; /* by phase; all ranks have as many */

    bool launches, has_run;
    struct box_launch launch;
    struct box share, early, late[2]; /* a task with an early box has one phase, and no merges */

    bool is_merged;                 /* alike on all ranks */
    VEC(struct conflict) conflicts; /* those in which this rank writes */
    uint64_t position;              /* in its series, that the conflicts are for */
    struct route merges;
    struct rankset merging_peers; /* kept, since the other end of a link may not route anew */

    VEC(struct copy_part) parts; /* of a copy within the heap, or of a memset */
    struct route staged;         /* of an upload or a download */
};

static struct viewpoint viewpoint_of(const struct rank *self, const struct rankset *peers)
{
    const struct transport *transport = self->device->transport;
    return (struct viewpoint){transport->rank, transport->ranks, peers, &self->over_nccl};
}

static bool share(struct rank *self, const struct route *route, struct rankset *peers)
{
    if (route_is_shared(route))
        modules_await_loads(self->modules);
    return peers_share(self->peers, route, peers);
}

static void define_fetches(struct rank *self, struct task *task, const struct command *command)
{
    const struct transfer *transfers = command->parts[PART_TRANSFERS].data;
    size_t count = COMMAND_COUNT(command, PART_TRANSFERS, struct transfer), first = 0, end = 0;
    size_t phases = count ? transfers[count - 1].phase + 1 : 1;
    for (size_t phase = 0; phase < phases; phase++, first = end) {
        while (end < count && transfers[end].phase == phase)
            end++;
        VEC_PUSH(task->fetches, (struct route){0});
        struct route *route = &VEC_LAST(task->fetches);
        struct rankset peers = *peers_usable(self->peers);
        do
            route_transfers(route, viewpoint_of(self, &peers), transfers + first, end - first);
        while (!share(self, route, &peers));
    }
}

/* The interior runs early, while messages carry the halos. The blocks on each side of it follow. */
static void define_overlap(struct task *task, struct box interior)
{
    const struct box *whole = &task->share;
    int axis = 0;
    while (axis < 2 && interior.count[axis] == whole->count[axis])
        axis++;
    task->early = interior;
    task->late[1] = *whole;
    task->late[0].count[axis] = interior.first[axis] - whole->first[axis];
    task->late[1].first[axis] = interior.first[axis] + interior.count[axis];
    task->late[1].count[axis] -= task->late[0].count[axis] + interior.count[axis];
}

static void define_launch(struct rank *self, struct task *task, const struct command *command)
{
    unsigned rank = self->device->transport->rank;
    const struct box *boxes = command->parts[PART_BOXES].data;
    const struct box *interiors = command->parts[PART_INTERIORS].data;
    task->launches =
        rank < COMMAND_COUNT(command, PART_BOXES, struct box) && box_blocks(&boxes[rank]);
    if (!task->launches)
        return;
    task->launch = (struct box_launch){command->module, task->head.launch, task->head.hints};
    device_note(self->device, modules_admit(self->modules, &task->launch));
    modules_set_arguments(self->modules, &task->launch, command->parts[PART_ARGS].data,
                          command->parts[PART_ARGS].size);
    const struct use *uses = command->parts[PART_USES].data;
    for (size_t i = 0; i < COMMAND_COUNT(command, PART_USES, struct use); i++)
        if (uses[i].rank == rank)
            VEC_PUSH(task->launch.expected, (struct touch){uses[i].region, uses[i].kind});

    task->share = task->late[0] = boxes[rank];
    /* Direct copies take less time than a further launch. */
    if (command->parts[PART_INTERIORS].size && box_blocks(&interiors[rank]) &&
        (task->fetches.at->receives.count || task->fetches.at->nccl_receives.count))
        define_overlap(task, interiors[rank]);
}

static void route_conflicts(struct rank *self, struct task *task)
{
    do
        route_merges(&task->merges, viewpoint_of(self, &task->merging_peers), task->conflicts.at,
                     task->conflicts.count);
    while (!share(self, &task->merges, &task->merging_peers));
}

static void define_merges(struct rank *self, struct task *task, const struct command *command)
{
    const struct conflict *conflicts = command->parts[PART_CONFLICTS].data;
    size_t count = COMMAND_COUNT(command, PART_CONFLICTS, struct conflict);
    task->is_merged = count != 0;
    task->merging_peers = *peers_usable(self->peers);
    for (size_t i = 0; i < count; i++)
        if (rankset_has(&conflicts[i].writers, self->device->transport->rank))
            VEC_PUSH(task->conflicts, conflicts[i]);
    route_conflicts(self, task);
}

static void define_copy(struct rank *self, struct task *task, const struct command *command)
{
    const struct copy_part *parts = command->parts[PART_COPY].data;
    size_t count = COMMAND_COUNT(command, PART_COPY, struct copy_part);
    enum copy_kind kind = task->head.copy_kind;
    if (kind == COPY_UPLOAD || kind == COPY_DOWNLOAD) {
        route_staged(&task->staged, self->device->transport->rank, &self->gateways, parts, count,
                     kind == COPY_UPLOAD);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (parts[i].rank == self->device->transport->rank)
            VEC_PUSH(task->parts, parts[i]);
}

struct task *task_create(struct rank *self, const struct command *command)
{
    struct task *task = xmemdup(&(struct task){command->head, command->entry}, sizeof *task);
    define_fetches(self, task, command);
    define_launch(self, task, command);
    define_merges(self, task, command);
    define_copy(self, task, command);
    return task;
}

void task_destroy(struct task *task)
{
    if (!task)
        return;
    VEC_EACH (route, task->fetches)
        route_clear(route);
    VEC_FREE(task->fetches);
    VEC_FREE(task->launch.parameters);
    VEC_FREE(task->launch.arguments);
    VEC_FREE(task->launch.expected);
    VEC_FREE(task->conflicts);
    VEC_FREE(task->parts);
    route_clear(&task->merges);
    route_clear(&task->staged);
    free(task);
}

/* Moves the conflicts on to another launch of the series. */
static void slide_conflicts(struct rank *self, struct task *task, uint64_t position)
{
    bool has_moved = false;
    VEC_EACH (conflict, task->conflicts) {
        conflict->region.start += (position - task->position) * conflict->slide;
        has_moved |= conflict->slide && position != task->position;
    }
    task->position = position;
    if (has_moved)
        route_conflicts(self, task);
}

static void launch(struct rank *self, struct task *task, const struct box *box)
{
    if (!box_blocks(box))
        return;
    trace_activity(self->trace, task->head.is_whole ? ACTIVITY_HOME : ACTIVITY_COMPUTE);
    device_note(self->device, modules_launch(self->modules, &task->launch, box));
}

/* Afterwards all that comes to this rank is in its stream. paths_end must follow. */
static void move(struct rank *self, struct task *task, const struct route *route,
                 enum activity activity)
{
    if (route_is_shared(route))
        modules_await_loads(self->modules);
    trace_route(self->trace, route, activity);
    paths_begin(&self->paths, route);
    endpoint_move_within(self->endpoint, route);
    launch(self, task, &task->early);
    if (box_blocks(&task->early))
        trace_activity(self->trace, activity);
    paths_receive(&self->paths, route);
}

static void run_launch(struct rank *self, struct task *task)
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
    launch(self, task, &task->late[0]);
    launch(self, task, &task->late[1]);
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
    exchange_end(self->exchange);
}

void task_run(struct rank *self, struct task *task, const struct command *command)
{
    device_pace(self->device);
    slide_conflicts(self, task, command->value);
    if (task->launches) {
        modules_await_loads(self->modules);
        if (command->type == COMMAND_REPEAT && command->parts[PART_ARGS].size)
            modules_set_arguments(self->modules, &task->launch, command->parts[PART_ARGS].data,
                                  command->parts[PART_ARGS].size);
        struct estimate own = modules_begin_launch(self->modules, &task->launch, &task->share);
        self->busy.seconds += task->head.is_even ? own.seconds : 0;
        self->busy.is_unsettled |= task->head.is_even && own.is_unsettled;
    }
    trace_begin(self->trace, task->head.is_whole ? FOR_NO_KERNEL : task->entry);
    VEC_EACH (route, task->fetches) {
        if (route != task->fetches.at)
            paths_end(&self->paths);
        move(self, task, route, ACTIVITY_TRANSFER);
    }
    if (task->launches && task->head.is_whole) {
        trace_end(self->trace);
        trace_begin(self->trace, task->entry);
    }
    if (task->launches)
        run_launch(self, task);
    trace_activity(self->trace, task->conflicts.count ? ACTIVITY_MERGE : ACTIVITY_NONE);
    run_parts(self, task, (uint32_t)command->value);
    paths_end(&self->paths);
    if (route_has_work(&task->staged))
        run_staged(self, task, command->value);
    if (task->is_merged) {
        move(self, task, &task->merges, ACTIVITY_MERGE);
        paths_end(&self->paths);
    }
    trace_end(self->trace);
}

uint32_t task_module(const struct task *task)
{
    return task->launches ? task->launch.module : UINT32_MAX;
}
