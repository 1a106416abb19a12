/* Plans in which home sends bytes of other ranks, against a model of which rank has which page. */
#include "common/unit.h"

#include "runtime/plan/handover.h"

enum { PAGE = 4096, PAGES = 1 << 18, RANKS = 8 };

static const uint64_t MIB = (1 << 20) / PAGE;

static const uint32_t TWO_A_NODE[RANKS] = {0, 0, 2, 2, 4, 4, 6, 6};
static const uint32_t FOUR_A_NODE[RANKS] = {0, 0, 0, 0, 4, 4, 4, 4};

/* By page, a bit for each rank that has it. */
struct pages {
    uint8_t ranks[PAGES];
};

/* The region is in pages. */
static void add_transfer(struct plan *plan, struct region pages, unsigned from, unsigned to,
                         uint8_t phase)
{
    struct region bytes =
        region_rows(pages.start * PAGE, pages.length * PAGE, pages.stride * PAGE, pages.count);
    VEC_PUSH(plan->transfers, (struct transfer){bytes, from, to, .phase = phase});
    plan_order(plan);
}

static void give(struct pages *pages, const struct pages *before, const struct transfer *transfer,
                 unsigned rank)
{
    struct region rows = transfer->region;
    assert_int_equal(rows.start % PAGE + rows.length % PAGE, 0);
    for (uint64_t row = 0; row < rows.count; row++) {
        uint64_t first = (rows.start + row * rows.stride) / PAGE;
        for (uint64_t page = first; page < first + rows.length / PAGE; page++) {
            if (before &&
                (!(before->ranks[page] >> transfer->from & 1) || pages->ranks[page] >> rank & 1))
                fail_msg("page %ju must not go from rank %u to %u", (uintmax_t)page, transfer->from,
                         rank);
            pages->ranks[page] |= 1 << rank;
        }
    }
}

/* A sender must have had a page before the phase began, and a receiver must lack it. */
static void carry_out(const struct plan *plan, struct pages *pages)
{
    static struct pages before;
    int phase = -1;
    VEC_EACH (transfer, plan->transfers) {
        if (transfer->phase != phase)
            before = *pages;
        phase = transfer->phase;
        give(pages, &before, transfer, transfer->to);
    }
}

/* Hands over, and checks that no rank but home ends up with other pages than it would have. */
static void hand_over(struct plan *plan, const uint32_t *nodes)
{
    static struct pages expected, actual;
    actual = (struct pages){0};
    VEC_EACH (transfer, plan->transfers)
        if (!transfer->phase)
            give(&actual, NULL, transfer, transfer->from);
    expected = actual;
    carry_out(plan, &expected);
    plan_hand_over(plan, nodes);
    carry_out(plan, &actual);
    for (size_t page = 0; page < PAGES; page++)
        actual.ranks[page] &= expected.ranks[page] | ~(1 << HOME);
    assert_memory_equal(&actual, &expected, sizeof actual);
}

static uint64_t pages_sent_far(const struct plan *plan, const uint32_t *nodes, unsigned rank)
{
    uint64_t bytes = 0;
    VEC_EACH (transfer, plan->transfers)
        if (transfer->from == rank && nodes[transfer->to] != nodes[rank])
            bytes += region_bytes(transfer->region);
    return bytes / PAGE;
}

/* Two ranks have the halves of an array of eight parts, and each part goes to its rank. */
static struct plan spread_halves(uint64_t part)
{
    struct plan plan = {0};
    for (unsigned rank = 1; rank < RANKS; rank++)
        add_transfer(&plan, region_span(rank * part, part), rank / 4, rank, 0);
    return plan;
}

static void two_ranks_send_equal_parts_of_a_spread(void **state)
{
    (void)state;
    struct plan plan = spread_halves(100 * MIB);
    hand_over(&plan, TWO_A_NODE);
    assert_int_equal(pages_sent_far(&plan, TWO_A_NODE, 0), 300 * MIB);
    assert_int_equal(pages_sent_far(&plan, TWO_A_NODE, 1), 300 * MIB);
    assert_int_equal(plan.bytes, 800 * MIB * PAGE);
    VEC_FREE(plan.transfers);
}

static void a_small_move_keeps_its_one_phase(void **state)
{
    (void)state;
    struct plan plan = spread_halves(HANDOVER_LEAST / PAGE - 1);
    hand_over(&plan, TWO_A_NODE);
    assert_int_equal(plan.transfers.count, RANKS - 1);
    assert_int_equal(VEC_LAST(plan.transfers).phase, 0);
    VEC_FREE(plan.transfers);
}

/* Home's kernel may write where the bytes lie, and so must wait until they have left. */
static void bytes_that_home_passes_on_count_as_overwritten(void **state)
{
    (void)state;
    struct plan plan = {0};
    add_transfer(&plan, region_span(0, 200 * MIB), 1, 2, 0);
    hand_over(&plan, TWO_A_NODE);
    assert_int_equal(plan.transfers.count, 3);
    VEC_EACH (transfer, plan.transfers)
        assert_int_equal(transfer->overwritten, transfer->from == HOME);
    VEC_FREE(plan.transfers);
}

/* Spans and rows go to other nodes, and some are relayed there. */
static struct plan random_plan(uint64_t *seed)
{
    enum { SLOTS = 16, SLOT = PAGES / SLOTS };
    struct plan plan = {0};
    for (uint64_t slot = 0; slot < SLOTS; slot++) {
        uint64_t rows = 1 + unit_random(seed, 2) * unit_random(seed, 40), stride = SLOT / rows;
        struct region pages =
            region_rows(slot * SLOT, 1 + unit_random(seed, stride - 1), stride, rows);
        unsigned from = unit_random(seed, 2) ? 1 : unit_random(seed, 4);
        unsigned to = 4 + unit_random(seed, 3);
        add_transfer(&plan, pages, from, to, 0);
        if (!unit_random(seed, 4))
            add_transfer(&plan, pages, to, RANKS - 1, 1);
    }
    return plan;
}

static uint64_t most_sent_far(const struct plan *plan, const uint32_t *nodes)
{
    uint64_t most = 0;
    for (unsigned rank = 0; !nodes[rank]; rank++) {
        uint64_t sent = pages_sent_far(plan, nodes, rank);
        most = sent > most ? sent : most;
    }
    return most;
}

static void random_plans_deliver_the_same_pages_and_relieve_the_busiest(void **state)
{
    (void)state;
    unsigned changed = 0;
    for (uint64_t run = 1; run <= 100; run++) {
        uint64_t seed = run;
        const uint32_t *nodes = run % 2 ? TWO_A_NODE : FOUR_A_NODE;
        struct plan plan = random_plan(&seed);
        uint64_t bytes = plan.bytes, most = most_sent_far(&plan, nodes);
        hand_over(&plan, nodes);
        assert_int_equal(most_sent_far(&plan, nodes) < most, plan.bytes > bytes);
        changed += plan.bytes > bytes;
        VEC_FREE(plan.transfers);
    }
    assert_in_range(changed, 50, 99);
}

static void it_pays_only_if_two_ranks_send_faster_and_the_near_link_is_fast(void **state)
{
    (void)state;
    assert_true(handover_pays(&(struct machine){.near.rate = 100, .far = {0, 3, 1.8}}));
    assert_false(handover_pays(&(struct machine){.near.rate = 100, .far = {0, 3, 1.1}}));
    assert_false(handover_pays(&(struct machine){.near.rate = 100, .far = {0, 3}}));
    assert_false(handover_pays(&(struct machine){.near.rate = 4, .far = {0, 3, 2}}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_ranks_send_equal_parts_of_a_spread),
        cmocka_unit_test(a_small_move_keeps_its_one_phase),
        cmocka_unit_test(bytes_that_home_passes_on_count_as_overwritten),
        cmocka_unit_test(random_plans_deliver_the_same_pages_and_relieve_the_busiest),
        cmocka_unit_test(it_pays_only_if_two_ranks_send_faster_and_the_near_link_is_fast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
