#include "runtime/executor/fences.h"

#include <string.h>

void fences_add(struct fences *fences)
{
    struct device *device = fences->device;
    CUevent event = fences->spare.count ? fences->spare.at[--fences->spare.count] : NULL;
    if (!event)
        device_note(device, cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    if (event)
        device_note(device, cuda.cuEventRecord(event, device->stream));
    VEC_PUSH(fences->events, event);
    fences->added++;
}

static void pass_own(struct fences *fences)
{
    size_t over = 0;
    for (; over < fences->events.count; over++) {
        CUevent event = fences->events.at[over];
        if (event && !device_over(fences->device, cuda.cuEventQuery(event)))
            break;
        if (event)
            VEC_PUSH(fences->spare, event);
    }
    fences->passed += over;
    fences->events.count -= over;
    if (over)
        memmove(fences->events.at, fences->events.at + over,
                fences->events.count * sizeof(CUevent));
}

/* The first fault that a rank hears of is the cause. Later ones may only follow from it. */
static void note_fault(struct fences *fences, int fault, unsigned rank)
{
    if (fault != CUDA_SUCCESS && fences->all.fault == CUDA_SUCCESS) {
        fences->all.fault = fault;
        fences->all.rank = rank;
    }
}

bool fences_tend(struct fences *fences)
{
    struct transport *transport = fences->device->transport;
    if (!fences_are_open(fences))
        return false;
    pass_own(fences);
    note_fault(fences, fences->device->fault, device_faulty_rank(fences->device));
    struct notice notice;
    for (int child;
         transport->children && (child = transport_next_notice(transport, &notice)) >= 0;) {
        fences->passed_below[child] = notice.fence;
        note_fault(fences, notice.fault, notice.rank);
    }
    uint64_t least = fences->passed;
    for (unsigned child = 0; child < transport->children; child++)
        least = fences->passed_below[child] < least ? fences->passed_below[child] : least;
    if (least == fences->all.fence)
        return false;
    fences->all.fence = least;
    if (transport->rank != 0)
        transport_notify(transport, fences->all);
    return true;
}

void fences_reset(struct fences *fences)
{
    VEC_EACH (event, fences->spare)
        cuda.cuEventDestroy(*event);
    fences->spare.count = 0;
    fences->all.fault = CUDA_SUCCESS;
}
