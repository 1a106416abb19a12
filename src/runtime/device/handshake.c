#include "runtime/device/handshake.h"

#include <string.h>

/* A thread waits for each unit before it loads the next. With more, further blocks pay. */
enum { UNITS_PER_THREAD_MOST = 16 };

/* On the CPU device polling takes the other ranks' cores, so only tests ask for it. */
bool handshake_may_poll(const struct rank_info *infos, unsigned ranks, unsigned rank)
{
    const struct rank_info *own = &infos[rank];
    if (getenv("NOPOLL"))
        return false; // TEMP
    if (own->cpu_device)
        return getenv("RHAC_TEST_POLLING");
    unsigned sharers = 0;
    for (unsigned other = 0; other < ranks; other++)
        sharers += memcmp(infos[other].uuid, own->uuid, sizeof own->uuid) == 0;
    return sharers == 1 || (own->concurrent && sharers < own->processors);
}

static bool is_by_kernel(const struct handshake *handshake)
{
    return handshake->polls && handshake->tools->module;
}

static bool is_empty(const struct meeting *meeting)
{
    return !meeting->counter && !meeting->wait_count;
}

bool handshake_flush(struct handshake *handshake)
{
    struct device *device = handshake->tools->device;
    struct handshake_task *task = &handshake->task;
    bool has_task = !is_empty(&task->before) || task->copy_count;
    bool has_operations = handshake->operation_count;
    if (has_task && device->fault == CUDA_SUCCESS)
        tools_handshake(handshake->tools, task);
    if (has_operations && device->fault == CUDA_SUCCESS)
        device_note(device, cuda.cuStreamBatchMemOp(device->stream, handshake->operation_count,
                                                    handshake->operations, 0));
    task->before.counter = task->after.counter = 0;
    task->before.wait_count = task->after.wait_count = task->copy_count = 0;
    handshake->operation_count = 0;
    return has_task || has_operations;
}

static void add_operation(struct handshake *handshake, CUstreamBatchMemOpParams operation)
{
    if (handshake->operation_count == HANDSHAKE_OPERATIONS_MAX)
        handshake_flush(handshake);
    handshake->operations[handshake->operation_count++] = operation;
}

void handshake_signal(struct handshake *handshake, CUdeviceptr counter, uint64_t value)
{
    struct handshake_task *task = &handshake->task;
    if (!is_by_kernel(handshake)) {
        add_operation(handshake,
                      (CUstreamBatchMemOpParams){.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64,
                                                                counter, .value64 = value}});
        return;
    }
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
    if (!is_by_kernel(handshake)) {
        add_operation(handshake,
                      (CUstreamBatchMemOpParams){.waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_64,
                                                               wait.counter, .value64 = wait.value,
                                                               .flags = CU_STREAM_WAIT_VALUE_GEQ}});
        return;
    }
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
    if (!is_by_kernel(handshake) || !count || count > HANDSHAKE_COPIES_MAX)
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
