/* The order of packets, on which the exchange relies not to deadlock. */
#include "common/unit.h"

#include "runtime/transfer/route.h"

enum { RANKS = 6 };

/* Some pairs of ranks have no transfer, and the others one of up to five packets. */
static transfer_list draw_transfers(uint64_t *seed)
{
    transfer_list transfers = {0};
    for (unsigned from = 0; from < RANKS; from++) {
        for (unsigned to = 0; to < RANKS; to++) {
            struct region region = region_span(0, 1 + unit_random(seed, 5 * PACKET_SIZE));
            if (from != to && unit_random(seed, 4))
                VEC_PUSH(transfers, (struct transfer){region, from, to});
        }
    }
    return transfers;
}

/* Takes the packets that are first both for their sender and for their receiver, while it can. */
static uint64_t deliver(const struct route *routes)
{
    size_t sent[RANKS] = {0}, received[RANKS] = {0};
    uint64_t bytes = 0;
    for (unsigned from = 0, idle = 0; idle < RANKS; from = (from + 1) % RANKS) {
        idle++;
        if (sent[from] == routes[from].sends.count)
            continue;
        const struct packet *out = &routes[from].sends.at[sent[from]];
        const struct packet *in = &routes[out->peer].receives.at[received[out->peer]];
        if (in->peer != from)
            continue;
        struct region region = routes[from].packed.at[out->first].region;
        assert_memory_equal(&region, &routes[out->peer].packed.at[in->first].region, sizeof region);
        bytes += region_bytes(region);
        sent[from]++;
        received[out->peer]++;
        idle = 0;
    }
    return bytes;
}

static void all_packets_arrive_with_one_buffer_on_each_side(void **state)
{
    (void)state;
    static const struct rankset no_peers;
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        transfer_list transfers = draw_transfers(&seed);
        struct route routes[RANKS] = {0};
        uint64_t bytes = 0;
        VEC_EACH (transfer, transfers)
            bytes += region_bytes(transfer->region);
        for (unsigned rank = 0; rank < RANKS; rank++) {
            route_transfers(&routes[rank], (struct viewpoint){rank, RANKS, &no_peers}, transfers.at,
                            transfers.count);
            for (size_t i = 1; i < routes[rank].sends.count; i++)
                assert_true(routes[rank].sends.at[i - 1].order < routes[rank].sends.at[i].order);
        }
        assert_int_equal(deliver(routes), bytes);
        for (unsigned rank = 0; rank < RANKS; rank++)
            route_clear(&routes[rank]);
        VEC_FREE(transfers);
    }
}

/* NCCL matches messages by their order alone, and would hang on two that differ in their group. */
static void both_ends_of_an_nccl_packet_agree_on_its_round_and_size(void **state)
{
    (void)state;
    enum { FROM = 1, TO = 4, RANKS_IN_JOB = 100 };
    struct rankset both = rankset_of(FROM);
    rankset_add(&both, TO);
    size_t most = route_nccl_packet_size(RANKS_IN_JOB);
    assert_true(most * (RANKS_IN_JOB - 1) <= NCCL_ROUND_BYTES);
    const struct transfer transfers[] = {{region_span(0, 2 * most + 5), FROM, TO},
                                         {region_rows(4 * most, 12, 64, most / 4), FROM, TO},
                                         {region_span(0, 100), TO, FROM}};
    struct route sender = {0}, receiver = {0};
    route_transfers(&sender, (struct viewpoint){FROM, RANKS_IN_JOB, &both, &both}, transfers, 3);
    route_transfers(&receiver, (struct viewpoint){TO, RANKS_IN_JOB, &both, &both}, transfers, 3);
    assert_int_equal(sender.sends.count + sender.partners.count + receiver.partners.count, 0);
    assert_int_equal(sender.nccl_receives.count, 1);
    assert_int_equal(sender.nccl_sends.count, receiver.nccl_receives.count);
    uint64_t bytes = 0;
    for (size_t i = 0; i < sender.nccl_sends.count; i++) {
        const struct packet *out = &sender.nccl_sends.at[i], *in = &receiver.nccl_receives.at[i];
        assert_true(packet_round(out) == i && packet_round(in) == i);
        assert_true(out->bytes == in->bytes && out->bytes <= most);
        for (size_t k = 0; k < in->count; k++)
            bytes += region_bytes(receiver.packed.at[in->first + k].region);
    }
    assert_int_equal(bytes, 5 * most + 5);
    route_clear(&sender);
    route_clear(&receiver);
}

static void bytes_of_the_host_never_go_over_nccl(void **state)
{
    (void)state;
    static const struct rankset no_peers;
    struct rankset both = rankset_of(HOME);
    rankset_add(&both, 1);
    const struct transfer transfers[] = {{region_span(0, 8), 1, HOST},
                                         {region_span(8, 8), HOST, 1}};
    for (unsigned rank = 0; rank < 2; rank++) {
        struct route route = {0};
        route_transfers(&route, (struct viewpoint){rank, 2, &no_peers, &both}, transfers, 2);
        assert_true(route.sends.count == 1 && route.receives.count == 1);
        assert_int_equal(route.nccl_sends.count + route.nccl_receives.count, 0);
        route_clear(&route);
    }
}

static void gateways_share_the_downloads_of_the_other_ranks(void **state)
{
    (void)state;
    struct rankset gateways = rankset_of(0);
    rankset_add(&gateways, 1);
    struct copy_part parts[RANKS];
    for (uint64_t rank = 0; rank < RANKS; rank++)
        parts[rank] = (struct copy_part){rank, 64, 1, {64 * rank, 64}, {4096 + 64 * rank, 64}};
    for (unsigned rank = 0; rank < RANKS; rank++) {
        struct route route = {0};
        route_staged(&route, rank, &gateways, parts, RANKS, false);
        bool is_gateway = rank < 2;
        assert_int_equal(route.stored.count, is_gateway);
        assert_int_equal(route.receives.count, is_gateway ? RANKS / 2 - 1 : 0);
        assert_int_equal(route.sends.count, !is_gateway);
        VEC_EACH (fragment, route.packed) {
            assert_int_equal(fragment->peer % 2, rank % 2);
            assert_int_equal(fragment->other.start, 64 * (is_gateway ? fragment->peer : rank));
        }
        route_clear(&route);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gateways_share_the_downloads_of_the_other_ranks),
        cmocka_unit_test(all_packets_arrive_with_one_buffer_on_each_side),
        cmocka_unit_test(both_ends_of_an_nccl_packet_agree_on_its_round_and_size),
        cmocka_unit_test(bytes_of_the_host_never_go_over_nccl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
