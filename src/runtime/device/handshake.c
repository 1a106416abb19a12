#include "runtime/device/handshake.h"

#include <string.h>

/* With more, a launch with further blocks is faster. */
enum { UNITS_PER_THREAD_MOST = 16 };

/* On the CPU device polling takes the other ranks' cores, so only tests ask for it. */
bool handshake_may_poll(const struct rank_info *infos, unsigned ranks, unsigned rank)
{
    const struct rank_info *own = &infos[rank];
    if (own->cpu_device)
        return getenv("RHAC_TEST_POLLING");
    unsigned sharers = 0;
    for (unsigned other = 0; other < ranks; other++)
        sharers += have_same_gpu(&infos[other], own);
    return sharers == 1 || (own->concurrent && sharers < own->processors);
}

static bool is_empty(const struct meeting *meeting)
{
    return !meeting->counter && !meeting->wait_count;
}

/* Returns how many operations it has listed. */
static unsigned list_operations(const struct meeting *meeting, CUstreamBatchMemOpParams *operations)
{
    unsigned count = 0;
    if (meeting->counter)
        operations[count++] =
            (CUstreamBatchMemOpParams){.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64,
                                                      meeting->counter, .value64 = meeting->value}};
    for (const struct counter_wait *wait = meeting->waits;
         wait < meeting->waits + meeting->wait_count; wait++)
        operations[count++] = (CUstreamBatchMemOpParams){
            .waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_64, wait->counter, .value64 = wait->value,
                          .flags = CU_STREAM_WAIT_VALUE_GEQ}};
    return count;
}

static void submit(struct tools *tools, const struct handshake_task *task)
{
    if (task->copy_count) {
        tools_handshake(tools, task);
        return;
    }
    CUstreamBatchMemOpParams operations[2 * (1 + MEETING_WAITS_MAX)];
    unsigned count = list_operations(&task->before, operations);
    count += list_operations(&task->after, operations + count);
    device_note(tools->device,
                cuda.cuStreamBatchMemOp(tools->device->stream, count, operations, 0));
}

bool handshake_flush(struct handshake *handshake)
{
    struct handshake_task *task = &handshake->task;
    bool has_steps = !is_empty(&task->before) || task->copy_count;
    if (has_steps && handshake->tools->device->fault == CUDA_SUCCESS)
        submit(handshake->tools, task);
    task->before.counter = task->after.counter = 0;
    task->before.wait_count = task->after.wait_count = task->copy_count = 0;
    return has_steps;
}

void handshake_signal(struct handshake *handshake, CUdeviceptr counter, uint64_t value)
{
    struct handshake_task *task = &handshake->task;
    if (!is_empty(&task->after))
        handshake_flush(handshake);
    struct meeting *meeting =
        is_empty(&task->before) && !task->copy_count ? &task->before : &task->after;
    meeting->counter = counter;
    meeting->value = value;
}

void handshake_await(struct handshake *handshake, struct counter_wait wait)
{
    struct handshake_task *task = &handshake->task;
    struct meeting *meeting =
        is_empty(&task->after) && !task->copy_count ? &task->before : &task->after;
    if (meeting->wait_count == MEETING_WAITS_MAX) {
        handshake_flush(handshake);
        meeting = &task->before;
    }
    meeting->waits[meeting->wait_count++] = wait;
}

bool handshake_copy(struct handshake *handshake, const struct copy_task *copies, size_t count)
{
    struct handshake_task *task = &handshake->task;
    if (!handshake->polls || !handshake->tools->module || !count || count > HANDSHAKE_COPIES_MAX)
        return false;
    uint64_t units_most = (uint64_t)handshake_threads_per_copy(count) * UNITS_PER_THREAD_MOST;
    for (const struct copy_task *copy = copies; copy < copies + count; copy++)
        if (region_bytes(copy->target) / copy_task_unit(copy) > units_most)
            return false;
    if (task->copy_count || !is_empty(&task->after))
        handshake_flush(handshake);
    memcpy(task->copies, copies, count * sizeof *copies);
    task->copy_count = count;
    return true;
}
