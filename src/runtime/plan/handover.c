#include "runtime/plan/handover.h"

#include <math.h>

/* Two ranks must together take at most this part of the time that one would. */
static const double WORTHWHILE = 0.85;

/* A span is cut at a multiple of this from its start, so that both parts stay aligned. */
enum { CUT_UNIT = 4096 };

/* The bytes that the first node's ranks send to other nodes. */
struct senders {
    uint64_t sent[RANKS_MAX], all;
    unsigned last; /* the highest rank that sends any */
};

bool handover_pays(const struct machine *machine)
{
    double sending = 1 / fmin(link_streams(machine->far), 2);
    double handing = machine->far.rate / machine->near.rate / 2;
    return sending + handing < WORTHWHILE;
}

/* In a later phase the sender may itself be waiting for the bytes. */
static bool leaves_first_node(const struct transfer *transfer, const uint32_t *nodes)
{
    return transfer->from < RANKS_MAX && transfer->to < RANKS_MAX && !transfer->phase &&
           !nodes[transfer->from] && nodes[transfer->to];
}

static void count_senders(struct senders *senders, const struct plan *plan, const uint32_t *nodes)
{
    VEC_EACH (transfer, plan->transfers) {
        if (!leaves_first_node(transfer, nodes))
            continue;
        senders->sent[transfer->from] += region_bytes(transfer->region);
        senders->all += region_bytes(transfer->region);
        senders->last = transfer->from > senders->last ? transfer->from : senders->last;
    }
}

/* The least that the busiest rank must send, if home takes whatever any other has above that. */
static uint64_t even_level(const struct senders *senders)
{
    uint64_t low = senders->sent[HOME], high = senders->all;
    while (low < high) {
        uint64_t level = low + (high - low) / 2, at_home = senders->sent[HOME];
        for (unsigned rank = HOME + 1; rank <= senders->last; rank++)
            at_home += senders->sent[rank] > level ? senders->sent[rank] - level : 0;
        if (at_home <= level)
            high = level;
        else
            low = level + 1;
    }
    return low;
}

static uint64_t most_sent(const struct senders *senders)
{
    uint64_t most = 0;
    for (unsigned rank = 0; rank <= senders->last; rank++)
        most = senders->sent[rank] > most ? senders->sent[rank] : most;
    return most;
}

/* Takes up to so many bytes off the region's start. Either part may end up with a length of 0. */
static struct region take_front(struct region *region, uint64_t bytes)
{
    struct region all = *region;
    if (bytes >= region_bytes(all)) {
        *region = (struct region){0};
        return all;
    }
    if (all.count == 1) {
        uint64_t length = bytes / CUT_UNIT * CUT_UNIT;
        *region = region_span(all.start + length, all.length - length);
        return region_span(all.start, length);
    }
    uint64_t rows = bytes / all.length;
    *region = region_rows(all.start + rows * all.stride, all.length, all.stride, all.count - rows);
    return rows ? region_rows(all.start, all.length, all.stride, rows) : (struct region){0};
}

void plan_hand_over(struct plan *plan, const uint32_t *nodes)
{
    if (plan->bytes < (uint64_t)2 * HANDOVER_LEAST)
        return;
    struct senders senders = {0};
    count_senders(&senders, plan, nodes);
    uint64_t level = even_level(&senders);
    if (most_sent(&senders) < level + HANDOVER_LEAST)
        return;

    /* Phase 0 has only the copies to home, so that all sending then goes on side by side. */
    transfer_list transfers = {0};
    VEC_EACH (each, plan->transfers) {
        struct transfer rest = *each;
        rest.phase++;
        bool has_excess = leaves_first_node(each, nodes) && senders.sent[each->from] > level;
        struct region part = has_excess ? take_front(&rest.region, senders.sent[each->from] - level)
                                        : (struct region){0};
        if (part.length) {
            senders.sent[each->from] -= region_bytes(part);
            VEC_PUSH(transfers, (struct transfer){part, each->from, HOME, each->overwritten});
            VEC_PUSH(transfers, (struct transfer){part, HOME, each->to, true, rest.phase});
        }
        if (rest.region.length)
            VEC_PUSH(transfers, rest);
    }
    VEC_FREE(plan->transfers);
    plan->transfers = transfers;
    plan_order(plan);
}
