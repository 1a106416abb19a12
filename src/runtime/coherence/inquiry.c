#include "runtime/coherence/inquiry.h"

#include <string.h>

#include "runtime/coherence/host.h"

/* An assumption is given up once it allows so many times more values than there are. */
static const double SLACK_MOST = 2;

/* Padding fills a range that is at least so full, and adds this part to its upper end. */
enum { PADDING_PART = 16 };
static const double FULL_LEAST = 0.67;

void evidence_clear(struct evidence *evidence)
{
    VEC_FREE(evidence->assumptions);
    VEC_FREE(evidence->witnesses);
    *evidence = (struct evidence){0};
}

bool evidence_holds(const struct coherence *coherence, const struct evidence *evidence)
{
    if (evidence->is_guess)
        return coherence->home_may_write;
    VEC_EACH (witness, evidence->witnesses) {
        const struct allocation *now = directory_find(&coherence->directory, witness->address);
        if (evidence->era != coherence->era || !now || now->version != witness->version)
            return false;
    }
    return true;
}

/* Eras and versions only grow, so their sum does with each write or gather. */
uint64_t evidence_date(struct coherence *coherence, struct region region, struct dating *last)
{
    const struct allocation *allocation = findings_allocation(coherence, region);
    if (!allocation)
        return 0;
    bool is_same = last->date && last->era == coherence->era &&
                   memcmp(&last->region, &region, sizeof region) == 0 &&
                   findings_is_untouched(allocation, last->version, region);
    findings_watch(allocation);
    *last = (struct dating){region, coherence->era, allocation->version,
                            is_same ? last->date : coherence->era + allocation->version};
    return last->date;
}

static void collect(struct coherence *coherence, struct region region)
{
    if (coherence->home_may_write || LIST_EMPTY(&coherence->views))
        return;
    struct demand demand = {0};
    demand_add(&demand, &coherence->directory, (struct use){region, TOUCH_READ, HOME});
    host_yield(coherence, &demand);
    demand_clear(&demand);
}

void evidence_collect(struct coherence *coherence, const struct evidence *evidence)
{
    VEC_EACH (assumption, evidence->assumptions)
        collect(coherence, assumption->array.region);
}

/* A witness keeps its first version, which is the one that all its assumptions are as new as. */
static void rely_on(const struct coherence *coherence, struct evidence *evidence,
                    const struct index_array *array, const struct finding *finding)
{
    const struct allocation *allocation = findings_allocation(coherence, array->region);
    evidence->is_guess |= finding->is_guess;
    evidence->era = coherence->era;
    VEC_EACH (witness, evidence->witnesses) {
        if (witness->address == allocation->start)
            return;
    }
    VEC_PUSH(evidence->witnesses, (struct witness){allocation->start, allocation->version});
}

/* Cuts the array down to whole units of the allocation. False if none is left. */
static bool trim(struct index_array *array, const struct allocation *allocation)
{
    struct region rows = array->region;
    uint64_t unit = array->unit, limit = allocation->start + allocation->size;
    if (rows.start >= allocation->start && region_end(rows) <= limit &&
        (rows.start | rows.length | rows.stride) % unit == 0)
        return true;
    uint64_t start = rows.start > allocation->start ? rows.start : allocation->start;
    uint64_t end = region_end(rows) < limit ? region_end(rows) : limit;
    start = (start + unit - 1) / unit * unit;
    end = end / unit * unit;
    array->region = region_span(start, end - start);
    return start < end;
}

static bool is_allocated(const struct coherence *coherence, struct region region)
{
    const struct allocation *allocation = findings_allocation(coherence, region);
    return allocation && region.start >= allocation->start &&
           region_end(region) <= allocation->start + allocation->size;
}

static bool is_confirmed(const struct assumption *assumption, const struct finding *finding)
{
    return finding && !finding->has_blanks &&
           intervals_contain(&assumption->values, &finding->values) &&
           intervals_size(&assumption->values) <= SLACK_MOST * intervals_size(&finding->values);
}

bool evidence_renew(struct coherence *coherence, struct evidence *evidence)
{
    array_list arrays = {0};
    bool holds = evidence->assumptions.count;
    VEC_EACH (assumption, evidence->assumptions) {
        holds &= is_allocated(coherence, assumption->array.region);
        VEC_PUSH(arrays, assumption->array);
    }
    if (holds)
        findings_obtain(coherence, &arrays);
    VEC_FREE(arrays);
    VEC_EACH (assumption, evidence->assumptions)
        holds = holds && is_confirmed(assumption, findings_recall(coherence, &assumption->array));
    if (!holds)
        return false;
    evidence->witnesses.count = 0;
    evidence->is_guess = false;
    VEC_EACH (assumption, evidence->assumptions)
        rely_on(coherence, evidence, &assumption->array,
                findings_recall(coherence, &assumption->array));
    return true;
}

/* Values all over a range from about 0, such as labels, will be others of that range next time. */
static struct intervals padded(const struct intervals *values)
{
    int64_t low = values->at[0].low, high = values->at[values->count - 1].high;
    bool are_labels = low >= 0 && low <= high / PADDING_PART && high <= INT32_MAX &&
                      intervals_size(values) >= FULL_LEAST * (double)high;
    return are_labels ? intervals_from(0, high + high / PADDING_PART) : *values;
}

static bool answer(struct inspector *inspector, const struct index_array *asked,
                   struct intervals *values)
{
    struct inquiry *inquiry = (struct inquiry *)inspector;
    struct coherence *coherence = inquiry->coherence;
    struct index_array array = *asked;
    const struct allocation *allocation = findings_allocation(coherence, array.region);
    if (!allocation || (inquiry->demand && !demand_claim(inquiry->demand, allocation)) ||
        !trim(&array, allocation) || uses_may_write(inquiry->uses, array.region))
        return false;
    bool is_new = !map_put(&inquiry->seen, &array, sizeof array, inquiry);
    if (is_new && !inquiry->demand)
        collect(coherence, array.region);
    const struct finding *finding = inquiry->is_mute ? NULL : findings_recall(coherence, &array);
    if (!finding && is_new)
        VEC_PUSH(inquiry->open, array);
    /* Blank bytes may take any value without a write, and with it the launch's allocations. */
    if (!finding || (finding->has_blanks && !inquiry->demand))
        return false;
    *values = inquiry->pads ? padded(&finding->values) : finding->values;
    if (is_new) {
        VEC_PUSH(inquiry->evidence->assumptions, (struct assumption){array, *values});
        rely_on(coherence, inquiry->evidence, &array, finding);
    }
    return true;
}

struct inquiry inquiry_start(struct coherence *coherence, struct evidence *evidence,
                             const use_list *uses, const struct demand *demand)
{
    evidence_clear(evidence);
    return (struct inquiry){{answer}, coherence, evidence, uses, demand};
}

bool inquiry_learn(struct inquiry *inquiry)
{
    bool has_learnt = findings_obtain(inquiry->coherence, &inquiry->open) || inquiry->is_mute;
    if (has_learnt) {
        evidence_clear(inquiry->evidence);
        map_clear(&inquiry->seen, NULL);
        inquiry->open.count = 0;
        inquiry->is_mute = false;
    }
    return has_learnt;
}

void inquiry_end(struct inquiry *inquiry)
{
    VEC_FREE(inquiry->open);
    map_clear(&inquiry->seen, NULL);
}
