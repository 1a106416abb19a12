#include "runtime/executor/task.h"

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
    task->has_transfers = count != 0;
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
        task->bytes += route_bytes(route);
    }
}

static void define_launch(struct rank *self, struct task *task, const struct command *command)
{
    unsigned rank = self->device->transport->rank;
    const struct box *boxes = command->parts[PART_BOXES].data;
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

    task->share = boxes[rank];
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
    task->bytes += route_bytes(&task->merges);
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

void task_slide(struct rank *self, struct task *task, uint64_t position)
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

uint32_t task_module(const struct task *task)
{
    return task->launches ? task->launch.module : UINT32_MAX;
}
