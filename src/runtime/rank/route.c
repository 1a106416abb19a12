#include "runtime/rank/route.h"

size_t fragment_room(const struct fragment *fragment)
{
    return (region_bytes(fragment->region) + FRAGMENT_ALIGNMENT - 1) / FRAGMENT_ALIGNMENT *
           FRAGMENT_ALIGNMENT;
}

/* A fragment's way: between two holders, of which this rank stands for one. */
struct way {
    unsigned from, to;
    bool sending, overwritten;
};

/* Pairs of holders take turns, and in each turn no two senders have the same receiver. */
static void pack(struct route *route, struct way way, struct fragment fragment)
{
    packet_list *packets = way.sending ? &route->sends : &route->receives;
    uint64_t turn = (way.to + HOLDERS - way.from) % HOLDERS;
    const struct packet *last = packets->count ? &VEC_LAST(*packets) : NULL;
    bool same_way = last && last->peer == fragment.peer && last->order % HOLDERS == turn;
    if (!same_way || last->bytes + fragment_room(&fragment) > PACKET_SIZE) {
        uint64_t order = same_way ? last->order + HOLDERS : turn;
        VEC_PUSH(*packets, (struct packet){fragment.peer, order, 0, route->packed.count, 0});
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

/* The list for fragments that need no packet, or NULL. */
static fragment_list *shortcut(struct route *route, struct viewpoint from, struct way way,
                               unsigned peer)
{
    if (way.from == ZEROS)
        return &route->zeroed;
    if (peer == from.rank)
        return way.from == HOST ? &route->loaded : &route->stored;
    if (way.from == HOST || !rankset_has(from.neighbours, peer))
        return NULL;
    note_neighbour(route, peer, way.sending, way.overwritten);
    return way.sending ? &route->lent : &route->pulled;
}

/* All that goes one way must be added together. */
static void add(struct route *route, struct viewpoint from, struct way way, struct fragment whole)
{
    const struct region region = whole.region;
    whole.peer = rank_of(way.sending ? way.to : way.from);
    whole.on_host = (way.sending ? way.from : way.to) == HOST;
    fragment_list *list = shortcut(route, from, way, whole.peer);
    uint64_t most = list ? region_bytes(region) : PACKET_SIZE;
    uint64_t most_rows =
        region.length > most || region.stride > STRIDE_MAX ? 1 : most / region.length;
    for (uint64_t row = 0; row < region.count; row += most_rows) {
        for (uint64_t done = 0; done < region.length; done += most) {
            struct fragment part = whole;
            part.region = region_rows(
                region.start + row * region.stride + done,
                region.length - done < most ? region.length - done : most, region.stride,
                region.count - row < most_rows ? region.count - row : most_rows);
            part.twin += row * whole.twin_stride + done;
            if (list)
                VEC_PUSH(*list, part);
            else
                pack(route, way, part);
        }
    }
}

static int compare_packets(const void *a, const void *b)
{
    const struct packet *x = a, *y = b;
    if (x->order != y->order)
        return x->order < y->order ? -1 : 1;
    return x->first < y->first ? -1 : 1;
}

static void begin(struct route *route)
{
    route->sends.count = route->receives.count = route->packed.count = 0;
    route->neighbours.count = route->pulled.count = route->lent.count = 0;
    route->zeroed.count = route->loaded.count = route->stored.count = 0;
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
        struct way way = {t->from, t->to, rank_of(t->from) == from.rank, t->overwritten};
        bool is_idle = t->from == ZEROS && t->to == HOST; /* the host's memory starts as zeros */
        if (!is_idle && (way.sending || rank_of(t->to) == from.rank))
            add(route, from, way, (struct fragment){t->region});
    }
    finish(route);
}

static void add_merges(struct route *route, struct viewpoint from, unsigned peer, bool sending,
                       const struct contest *contests, size_t count)
{
    unsigned sender = sending ? from.rank : peer, merger = sending ? peer : from.rank;
    for (const struct contest *c = contests; c < contests + count; c++)
        if (c->merger == merger && rankset_has(&c->writers, sender))
            add(route, from, (struct way){sender, merger, sending},
                (struct fragment){c->region, .merged = true, c->has_twin, c->style, c->twin,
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
