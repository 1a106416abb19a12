#include "runtime/rank/route.h"

size_t fragment_room(const struct fragment *fragment)
{
    return (region_bytes(fragment->region) + FRAGMENT_ALIGNMENT - 1) / FRAGMENT_ALIGNMENT *
           FRAGMENT_ALIGNMENT;
}

/* Pairs of ranks take turns, and in each turn no two senders have the same receiver. */
static void pack(struct route *route, unsigned rank, bool sending, struct fragment fragment)
{
    packet_list *packets = sending ? &route->sends : &route->receives;
    unsigned peer = fragment.peer;
    const struct packet *last = packets->count ? &VEC_LAST(*packets) : NULL;
    bool same_peer = last && last->peer == peer;
    if (!same_peer || last->bytes + fragment_room(&fragment) > PACKET_SIZE) {
        uint64_t order =
            same_peer ? last->order + RANKS_MAX : (sending ? peer - rank : rank - peer) % RANKS_MAX;
        VEC_PUSH(*packets, (struct packet){peer, order, 0, route->packed.count, 0});
    }
    VEC_PUSH(route->packed, fragment);
    VEC_LAST(*packets).bytes += fragment_room(&fragment);
    VEC_LAST(*packets).count++;
}

static void note_neighbour(struct route *route, unsigned rank, bool sending, bool overwritten)
{
    size_t at = 0;
    while (at < route->neighbours.count && route->neighbours.at[at].rank < rank)
        at++;
    if (at == route->neighbours.count || route->neighbours.at[at].rank != rank) {
        VEC_PUSH(route->neighbours, (struct neighbour){0});
        struct neighbour *slot = &route->neighbours.at[at];
        memmove(slot + 1, slot, (route->neighbours.count - 1 - at) * sizeof *slot);
        *slot = (struct neighbour){rank};
    }
    struct neighbour *neighbour = &route->neighbours.at[at];
    neighbour->source |= !sending;
    neighbour->reader |= sending;
    neighbour->overwritten |= sending && overwritten;
}

/* All that goes to one peer must be added together, and so must all that comes from one. */
static void add(struct route *route, struct viewpoint from, bool sending, bool overwritten,
                struct fragment whole)
{
    const struct region region = whole.region;
    bool direct = rankset_has(from.neighbours, whole.peer);
    uint64_t most = direct ? region_bytes(region) : PACKET_SIZE;
    uint64_t most_rows =
        region.length > most || region.stride > STRIDE_MAX ? 1 : most / region.length;
    if (direct)
        note_neighbour(route, whole.peer, sending, overwritten);
    for (uint64_t row = 0; row < region.count; row += most_rows) {
        for (uint64_t done = 0; done < region.length; done += most) {
            struct fragment part = whole;
            part.region = region_rows(
                region.start + row * region.stride + done,
                region.length - done < most ? region.length - done : most, region.stride,
                region.count - row < most_rows ? region.count - row : most_rows);
            part.twin += row * whole.twin_stride + done;
            if (direct)
                VEC_PUSH(*(sending ? &route->lent : &route->pulled), part);
            else
                pack(route, from.rank, sending, part);
        }
    }
}

static int compare_packets(const void *a, const void *b)
{
    const struct packet *x = a, *y = b;
    return (x->order > y->order) - (x->order < y->order);
}

static void begin(struct route *route)
{
    route->sends.count = route->receives.count = route->packed.count = 0;
    route->neighbours.count = route->pulled.count = route->lent.count = 0;
}

static void finish(struct route *route)
{
    if (route->sends.count)
        qsort(route->sends.at, route->sends.count, sizeof(struct packet), compare_packets);
    if (route->receives.count)
        qsort(route->receives.at, route->receives.count, sizeof(struct packet), compare_packets);
}

void route_transfers(struct route *route, struct viewpoint from, const struct transfer *transfers,
                     size_t count)
{
    begin(route);
    for (const struct transfer *t = transfers; t < transfers + count; t++) {
        bool sending = t->from == from.rank;
        if (sending || t->to == from.rank)
            add(route, from, sending, t->overwritten,
                (struct fragment){t->region, sending ? t->to : t->from});
    }
    finish(route);
}

static void add_merges(struct route *route, struct viewpoint from, unsigned peer, bool sending,
                       const struct contest *contests, size_t count)
{
    unsigned sender = sending ? from.rank : peer, merger = sending ? peer : from.rank;
    for (const struct contest *c = contests; c < contests + count; c++)
        if (c->merger == merger && rankset_has(&c->writers, sender))
            add(route, from, sending, false,
                (struct fragment){c->region, peer, true, c->has_twin, c->style, c->twin,
                                  c->region.length});
}

void route_merges(struct route *route, struct viewpoint from, const struct contest *contests,
                  size_t count)
{
    begin(route);
    for (unsigned peer = 0; peer < from.ranks && count; peer++) {
        if (peer != from.rank) {
            add_merges(route, from, peer, true, contests, count);
            add_merges(route, from, peer, false, contests, count);
        }
    }
    finish(route);
}
