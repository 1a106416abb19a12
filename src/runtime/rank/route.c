#include "runtime/rank/route.h"

#include <limits.h>

/* The driver's limit on the pitch of a 2-D copy. */
static const uint64_t STRIDE_MAX = INT_MAX;

/* Pairs of ranks take turns, and in each turn no two senders have the same receiver. */
static void add_fragment(struct route *route, const struct transfer *transfer, bool sending,
                         struct region fragment)
{
    packet_list *packets = sending ? &route->sends : &route->receives;
    unsigned peer = sending ? transfer->to : transfer->from;
    bool same_peer = packets->count && VEC_LAST(*packets).peer == peer;
    if (!same_peer || VEC_LAST(*packets).bytes + region_bytes(fragment) > PACKET_SIZE) {
        uint64_t order = same_peer ? VEC_LAST(*packets).order + RANKS_MAX
                                   : (transfer->to - transfer->from) % RANKS_MAX;
        VEC_PUSH(*packets, (struct packet){peer, order, 0, route->fragments.count, 0});
    }
    VEC_PUSH(route->fragments, fragment);
    VEC_LAST(*packets).bytes += region_bytes(fragment);
    VEC_LAST(*packets).count++;
}

static void add_transfer(struct route *route, const struct transfer *transfer, bool sending)
{
    const struct region *whole = &transfer->region;
    uint64_t most_rows =
        whole->length > PACKET_SIZE || whole->stride > STRIDE_MAX ? 1 : PACKET_SIZE / whole->length;
    for (uint64_t row = 0; row < whole->count; row += most_rows) {
        uint64_t rows = whole->count - row < most_rows ? whole->count - row : most_rows;
        for (uint64_t done = 0; done < whole->length; done += PACKET_SIZE) {
            uint64_t length =
                whole->length - done < PACKET_SIZE ? whole->length - done : PACKET_SIZE;
            add_fragment(route, transfer, sending,
                         region_rows(whole->start + row * whole->stride + done, length,
                                     whole->stride, rows));
        }
    }
}

static int compare_packets(const void *a, const void *b)
{
    const struct packet *x = a, *y = b;
    return (x->order > y->order) - (x->order < y->order);
}

static void sort_packets(packet_list *packets)
{
    if (packets->count)
        qsort(packets->at, packets->count, sizeof *packets->at, compare_packets);
}

void route_make(struct route *route, const struct transfer *transfers, size_t count, unsigned rank)
{
    route->sends.count = route->receives.count = route->fragments.count = 0;
    for (size_t i = 0; i < count; i++)
        if (transfers[i].from == rank || transfers[i].to == rank)
            add_transfer(route, &transfers[i], transfers[i].from == rank);
    sort_packets(&route->sends);
    sort_packets(&route->receives);
}

void route_clear(struct route *route)
{
    VEC_FREE(route->sends);
    VEC_FREE(route->receives);
    VEC_FREE(route->fragments);
}
