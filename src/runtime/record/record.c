#include "runtime/record/record.h"

#include <string.h>

static const double FINEST_GRAIN = 10e-6;

const char *const activity_names[ACTIVITIES] = {
    [ACTIVITY_COMPUTE] = "compute", [ACTIVITY_TRANSFER] = "transfer", [ACTIVITY_MERGE] = "merge",
    [ACTIVITY_HOME] = "home",       [ACTIVITY_ANALYSE] = "analyse",   [ACTIVITY_PLAN] = "plan",
    [ACTIVITY_COMPILE] = "compile",
};

static bool absorb(struct span *last, const struct span *next, double grain)
{
    double start = last->start < next->start ? last->start : next->start;
    double end = last->end > next->end ? last->end : next->end;
    if (grain == 0 || end - start > grain)
        return false;
    *last = (struct span){last->activity,
                          last->kernel == next->kernel ? last->kernel : FOR_NO_KERNEL,
                          start,
                          end,
                          last->busy + next->busy,
                          last->count + next->count,
                          last->timed + next->timed};
    return true;
}

static void append(struct timeline *timeline, struct span span)
{
    uint32_t *after = &timeline->after[span.activity];
    if (*after && absorb(&timeline->spans[*after - 1], &span, timeline->grain))
        return;
    timeline->spans[timeline->count++] = span;
    *after = timeline->count;
}

static void coarsen(struct timeline *timeline)
{
    uint32_t count = timeline->count;
    timeline->grain = timeline->grain > 0 ? 2 * timeline->grain : FINEST_GRAIN;
    timeline->count = 0;
    memset(timeline->after, 0, sizeof timeline->after);
    for (uint32_t i = 0; i < count; i++)
        append(timeline, timeline->spans[i]);
}

void timeline_add(struct timeline *timeline, struct span span)
{
    while (timeline->count >= (timeline->limit ? timeline->limit : SPANS_MAX))
        coarsen(timeline);
    append(timeline, span);
}

void record_add(struct record *record, struct span span)
{
    record->tallies[span.kernel].seconds[span.activity] += span.busy;
    timeline_add(&record->timeline, span);
}
