#include "runtime/plan/relay.h"

/* A further phase costs about as much as sending this many bytes. */
enum { RELAY_MIN = 128 << 10 };

static int compare_cargo(const struct transfer *x, const struct transfer *y)
{
    if (x->from != y->from)
        return x->from < y->from ? -1 : 1;
    return memcmp(&x->region, &y->region, sizeof x->region);
}

static int compare_transfers(const void *a, const void *b)
{
    const struct transfer *x = a, *y = b;
    int order = compare_cargo(x, y);
    return order ? order : (x->to > y->to) - (x->to < y->to);
}

/* The relay has the bytes only because it uses them, and so may write them. */
static void relay(struct transfer *transfer, const struct transfer *earlier, unsigned phase)
{
    transfer->from = earlier->to;
    transfer->phase = phase;
    transfer->overwritten = true;
}

/* In each phase the number of nodes that have the bytes doubles. */
static void make_tree(struct transfer **leaders, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        unsigned phase = 63 - __builtin_clzll(i + 1);
        size_t parent = i + 1 - ((size_t)1 << phase);
        leaders[i]->phase = phase;
        if (parent)
            relay(leaders[i], leaders[parent - 1], phase);
    }
}

/* The transfers have one sender and one region, and receivers in order, which is node by node. */
static void relay_cargo(struct transfer *transfers, size_t count, const uint32_t *nodes, bool tree)
{
    unsigned sender = rank_of(transfers->from);
    struct transfer *leaders[RANKS_MAX];
    struct {
        size_t first, end;
    } groups[RANKS_MAX];
    size_t group_count = 0;
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        while (end < count && nodes[transfers[end].to] == nodes[transfers[first].to])
            end++;
        if (nodes[transfers[first].to] == nodes[sender])
            continue;
        groups[group_count].first = first;
        groups[group_count].end = end;
        leaders[group_count++] = &transfers[first + sender % (end - first)];
    }
    if (tree)
        make_tree(leaders, group_count);
    unsigned last = group_count ? leaders[group_count - 1]->phase + 1 : 0;
    for (size_t group = 0; group < group_count; group++)
        for (size_t i = groups[group].first; i < groups[group].end; i++)
            if (&transfers[i] != leaders[group])
                relay(&transfers[i], leaders[group], last);
}

void plan_relay(struct plan *plan, const uint32_t *nodes)
{
    uint64_t sent[HOLDERS] = {0}, received[HOLDERS] = {0}, most_received = 0;
    VEC_EACH (transfer, plan->transfers) {
        sent[transfer->from] += region_bytes(transfer->region);
        received[transfer->to] += region_bytes(transfer->region);
        most_received =
            received[transfer->to] > most_received ? received[transfer->to] : most_received;
    }
    if (most_received < RELAY_MIN)
        return;

    struct transfer *all = plan->transfers.at;
    qsort(all, plan->transfers.count, sizeof *all, compare_transfers);
    for (size_t first = 0, end = 0; first < plan->transfers.count; first = end) {
        while (end < plan->transfers.count && compare_cargo(&all[end], &all[first]) == 0)
            end++;
        /* Halos go to one or two ranks, and gain nothing. */
        if (end - first > 2 && all[first].from != ZEROS && all[end - 1].to != HOST)
            relay_cargo(all + first, end - first, nodes, sent[all[first].from] > 2 * most_received);
    }
    plan_order(plan);
}
