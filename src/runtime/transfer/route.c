#include "runtime/transfer/route.h"

size_t fragment_room(const struct fragment *fragment)
{
    return (region_bytes(fragment->region) + FRAGMENT_ALIGNMENT - 1) / FRAGMENT_ALIGNMENT *
           FRAGMENT_ALIGNMENT;
}

/* A power of two, so that no unit of a merge is cut. */
size_t route_nccl_packet_size(unsigned ranks)
{
    size_t size = NCCL_PACKET_SIZE_MAX;
    while (size * (ranks - 1) > NCCL_ROUND_BYTES)
        size /= 2;
    return size;
}

/* A fragment's way: between two holders, of which this rank stands for one. */
struct way {
    unsigned from, to;
    bool sending, overwritten;
    bool is_staged;   /* the host stands for the staging memory, */
    unsigned gateway; /* and this rank for the host */
};

/* Pairs of holders take turns, and in each turn no two senders have the same receiver. */
static void pack(struct route *route, packet_list *packets, size_t packet_size, struct way way,
                 struct fragment fragment)
{
    uint64_t turn = (way.to + HOLDERS - way.from) % HOLDERS;
    const struct packet *last = packets->count ? &VEC_LAST(*packets) : NULL;
    bool same_way = last && last->peer == fragment.peer && last->order % HOLDERS == turn;
    if (!same_way || last->bytes + fragment_room(&fragment) > packet_size) {
        uint64_t order = same_way ? last->order + HOLDERS : turn;
        VEC_PUSH(*packets, (struct packet){fragment.peer, order, 0, route->packed.count, 0});
    }
    VEC_PUSH(route->packed, fragment);
    VEC_LAST(*packets).bytes += fragment_room(&fragment);
    VEC_LAST(*packets).count++;
}

static void note_partner(struct route *route, unsigned rank, bool sending, bool overwritten)
{
    size_t at = 0;
    while (at < route->partners.count && route->partners.at[at].rank < rank)
        at++;
    if (at == route->partners.count || route->partners.at[at].rank != rank) {
        VEC_PUSH(route->partners, (struct partner){0});
        struct partner *slot = &route->partners.at[at];
        memmove(slot + 1, slot, (route->partners.count - 1 - at) * sizeof *slot);
        *slot = (struct partner){rank};
    }
    struct partner *partner = &route->partners.at[at];
    partner->source |= !sending;
    partner->reader |= sending;
    partner->overwritten |= sending && overwritten;
}

/* The list for fragments that need no packet, or NULL. */
static fragment_list *shortcut(struct route *route, struct viewpoint from, struct way way,
                               unsigned peer)
{
    if (way.from == ZEROS)
        return &route->zeroed;
    if (peer == from.rank)
        return way.from == HOST ? &route->loaded : &route->stored;
    if (way.from == HOST || !rankset_has(from.peers, peer))
        return NULL;
    note_partner(route, peer, way.sending, way.overwritten);
    return way.sending ? &route->lent : &route->pulled;
}

/* All that goes one way must be added together. */
static void add(struct route *route, struct viewpoint from, struct way way, struct fragment whole)
{
    const struct region region = whole.region;
    unsigned other = way.sending ? way.to : way.from;
    whole.peer = way.is_staged && other == HOST ? way.gateway : rank_of(other);
    bool over_nccl = way.from < RANKS_MAX && way.to < RANKS_MAX && from.over_nccl &&
                     rankset_has(from.over_nccl, whole.peer);
    fragment_list *list = over_nccl ? NULL : shortcut(route, from, way, whole.peer);
    packet_list *packets = over_nccl ? (way.sending ? &route->nccl_sends : &route->nccl_receives)
                                     : (way.sending ? &route->sends : &route->receives);
    size_t packet_size = over_nccl ? route_nccl_packet_size(from.ranks) : PACKET_SIZE;
    if ((way.sending ? way.from : way.to) == HOST || (list && way.is_staged))
        whole.place = way.is_staged ? PLACE_STAGING : PLACE_HOST;
    uint64_t most = list ? region_bytes(region) : packet_size;
    uint64_t most_rows =
        region.length > most || region.stride > STRIDE_MAX ? 1 : most / region.length;
    for (uint64_t row = 0; row < region.count; row += most_rows) {
        for (uint64_t done = 0; done < region.length; done += most) {
            struct fragment part = whole;
            part.region = region_rows(
                region.start + row * region.stride + done,
                region.length - done < most ? region.length - done : most, region.stride,
                region.count - row < most_rows ? region.count - row : most_rows);
            part.other.start += row * whole.other.stride + done;
            if (list)
                VEC_PUSH(*list, part);
            else
                pack(route, packets, packet_size, way, part);
        }
    }
}

/* A stable counting sort by `order / unit % values`. */
static void sort_by_digit(const struct packet *from, struct packet *to, size_t count, uint64_t unit,
                          uint64_t values)
{
    size_t *places = xcalloc(values + 1, sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[from[i].order / unit % values + 1]++;
    for (uint64_t value = 1; value < values; value++)
        places[value] += places[value - 1];
    for (size_t i = 0; i < count; i++)
        to[places[from[i].order / unit % values]++] = from[i];
    free(places);
}

/* In linear time, since spreading a large array takes 100,000 packets and more. */
static void sort_packets(packet_list *packets)
{
    uint64_t last = 0;
    bool is_sorted = true;
    VEC_EACH (packet, *packets) {
        is_sorted &= packet->order >= last;
        last = packet->order > last ? packet->order : last;
    }
    if (is_sorted)
        return;
    struct packet *by_turn = xcalloc(packets->count, sizeof *by_turn);
    sort_by_digit(packets->at, by_turn, packets->count, 1, HOLDERS);
    sort_by_digit(by_turn, packets->at, packets->count, HOLDERS, last / HOLDERS + 1);
    free(by_turn);
}

static void begin(struct route *route)
{
    route->sends.count = route->receives.count = route->packed.count = 0;
    route->nccl_sends.count = route->nccl_receives.count = 0;
    route->partners.count = route->pulled.count = route->lent.count = 0;
    route->zeroed.count = route->loaded.count = route->stored.count = 0;
}

static void finish(struct route *route)
{
    sort_packets(&route->sends);
    sort_packets(&route->receives);
    sort_packets(&route->nccl_sends);
    sort_packets(&route->nccl_receives);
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
                       const struct conflict *conflicts, size_t count)
{
    unsigned sender = sending ? from.rank : peer, merger = sending ? peer : from.rank;
    for (const struct conflict *c = conflicts; c < conflicts + count; c++)
        if (c->merger == merger && rankset_has(&c->writers, sender))
            add(route, from, (struct way){sender, merger, sending},
                (struct fragment){
                    c->region, .merged = true, c->has_twin, c->style, {c->twin, c->region.length}});
}

static int compare_merged(const void *a, const void *b)
{
    const struct fragment *x = a, *y = b;
    if (x->region.start != y->region.start)
        return x->region.start < y->region.start ? -1 : 1;
    return (x->peer > y->peer) - (x->peer < y->peer);
}

void route_merges(struct route *route, struct viewpoint from, const struct conflict *conflicts,
                  size_t count)
{
    begin(route);
    for (unsigned peer = 0; peer < from.ranks && count; peer++) {
        if (peer != from.rank) {
            add_merges(route, from, peer, true, conflicts, count);
            add_merges(route, from, peer, false, conflicts, count);
        }
    }
    if (route->pulled.count)
        qsort(route->pulled.at, route->pulled.count, sizeof(struct fragment), compare_merged);
    finish(route);
}

static unsigned gateway_of(unsigned rank, const struct rankset *gateways)
{
    if (rankset_has(gateways, rank))
        return rank;
    int gateway = rankset_next(gateways, 0);
    for (unsigned turn = rank % rankset_count(gateways); turn; turn--)
        gateway = rankset_next(gateways, gateway + 1);
    return gateway;
}

void route_staged(struct route *route, unsigned rank, const struct rankset *gateways,
                  const struct copy_part *parts, size_t count, bool uploads)
{
    static const struct rankset no_peers;
    struct viewpoint from = {rank, .peers = &no_peers};
    begin(route);
    for (const struct copy_part *part = parts; part < parts + count; part++) {
        unsigned gateway = gateway_of(part->rank, gateways);
        bool is_own = part->rank == rank;
        if (!is_own && gateway != rank)
            continue;
        struct rows device = uploads ? part->to : part->from;
        struct way way = {uploads ? HOST : part->rank, uploads ? part->rank : HOST,
                          uploads != is_own, .is_staged = true, gateway};
        add(route, from, way,
            (struct fragment){region_rows(device.start, part->length, device.stride, part->count),
                              .other = uploads ? part->from : part->to});
    }
    finish(route);
}

void route_clear(struct route *route)
{
    VEC_FREE(route->sends);
    VEC_FREE(route->receives);
    VEC_FREE(route->nccl_sends);
    VEC_FREE(route->nccl_receives);
    VEC_FREE(route->packed);
    VEC_FREE(route->partners);
    VEC_FREE(route->pulled);
    VEC_FREE(route->lent);
    VEC_FREE(route->zeroed);
    VEC_FREE(route->loaded);
    VEC_FREE(route->stored);
}

bool route_is_shared(const struct route *route)
{
    return route->packed.count || route->partners.count;
}

bool route_has_work(const struct route *route)
{
    return route_is_shared(route) || route->zeroed.count || route->loaded.count ||
           route->stored.count;
}

uint64_t route_bytes(const struct route *route)
{
    const fragment_list *lists[] = {&route->packed, &route->pulled, &route->lent,
                                    &route->zeroed, &route->loaded, &route->stored};
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        VEC_EACH (fragment, *lists[i])
            bytes += region_bytes(fragment->region);
    }
    return bytes;
}
