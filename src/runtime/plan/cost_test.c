/* Costs of small cases that can be worked out by hand. */
#include "runtime/plan/testing.h"

#include <math.h>

#define assert_seconds(got, want) assert_true(fabs((got) - (want)) <= 1e-9 * (want))

static const uint32_t two_a_node[] = {0, 0, 2, 2};
static const struct machine machine = {1e9, 1e6, 100, {1, 10}, {5, 2}, two_a_node};

static double cost_of(struct transfer *transfers, size_t count)
{
    return cost_of_transfers(&machine, &(transfer_list){transfers, count});
}

#define COST_OF(...) \
    cost_of((struct transfer[]){__VA_ARGS__}, COUNT_OF(((struct transfer[]){__VA_ARGS__})))

static void links_work_side_by_side_and_the_busiest_decides(void **state)
{
    (void)state;
    const struct region bytes = region_rows(0, 10, 20, 10);
    assert_seconds(cost_of(NULL, 0), 0);
    assert_seconds(COST_OF({bytes, ZEROS, 3}), 0);
    assert_seconds(COST_OF({bytes, 0, 1}, {bytes, 1, 0}, {bytes, 2, 3}), 1 + 10);
    assert_seconds(COST_OF({bytes, 0, 1}, {bytes, 0, 1}), 1 + 20);
    assert_seconds(COST_OF({bytes, 0, 1}, {bytes, 1, 2}, {bytes, 3, 0}), 5 + 50);
    /* The ranks of a node share its link. */
    assert_seconds(COST_OF({bytes, 0, 2}, {bytes, 1, 3}), 5 + 100);
    double with_host = COST_OF({bytes, HOST, HOME});
    assert_true(with_host > 0 && with_host < 1);
    assert_seconds(COST_OF({bytes, 1, HOST}), 1 + 10 + with_host);
}

static void a_node_may_carry_more_than_one_of_its_ranks(void **state)
{
    (void)state;
    const struct region bytes = region_span(0, 100);
    struct machine wider = machine;
    struct transfer two[] = {{bytes, 0, 2}, {bytes, 1, 3}};
    const transfer_list both = {two, COUNT_OF(two)};
    wider.far.streams = 1.25;
    assert_seconds(cost_of_transfers(&wider, &both), 5 + 80);
    wider.far.streams = 4;
    assert_seconds(cost_of_transfers(&wider, &both), 5 + 50);
    two[1].from = 0;
    assert_seconds(cost_of_transfers(&wider, &both), 5 + 100);
}

static void bytes_take_the_slowest_link_among_the_ranks(void **state)
{
    (void)state;
    assert_seconds(cost_of_bytes(&machine, 2, 100), 1 + 10);
    assert_seconds(cost_of_bytes(&machine, 3, 100), 5 + 50);
    assert_seconds(cost_of_bytes(&machine, 4, 0), 0);
}

/* The ranks below `ranks` all write the region, and rank 0 merges it. */
static double cost_of_merge(const struct machine *on, unsigned ranks, struct region region,
                            struct write_style style)
{
    bool is_store = style.op == WRITE_STORE;
    struct conflict conflict = {region, {{(1u << ranks) - 1}}, HOME, style, !is_store, is_store};
    struct split split = {.loads = {(double[4]){0}, ranks}, .conflicts.all = {&conflict, 1}};
    split.conflicts.bytes = split.conflicts.busiest = (ranks - 1) * region_bytes(region);
    return cost_of_merges(on, &split);
}

static void a_merge_saves_moves_compares_and_writes(void **state)
{
    (void)state;
    const struct write_style stores = {WRITE_STORE, 4}, sums = {WRITE_ADD, 4};
    const struct region bytes = region_span(0, 1000);
    const double pass = 1000 / machine.memory, launch = COST_OF_LAUNCH;
    assert_seconds(cost_of_merges(&machine, &(struct split){0}), 0);
    assert_seconds(cost_of_merge(&machine, 2, bytes, stores),
                   (launch + 2 * pass) + (1 + 100) + (launch + 3 * pass));
    /* Sums have no twin. The other rank starts from zeros, and the merger reads its own. */
    assert_seconds(cost_of_merge(&machine, 2, bytes, sums),
                   (launch + pass) + (1 + 100) + (launch + 3 * pass));
    /* Each of the two ranks on the other node has a launch of its own. */
    assert_seconds(cost_of_merge(&machine, 4, bytes, stores),
                   (launch + 2 * pass) + (5 + 1500) + 3 * (launch + 3 * pass));
    /* Rows of 4 bytes are read as sectors of 32. */
    assert_seconds(cost_of_merge(&machine, 2, region_rows(0, 4, 512, 250), stores),
                   (launch + 16 * pass) + (1 + 100) + (launch + 24 * pass));
}

static void a_merge_is_slower_for_narrow_units_and_on_a_shared_gpu(void **state)
{
    (void)state;
    struct machine fast = test_machine();
    fast.near = (struct link_speed){0, INFINITY};
    const struct region bytes = region_span(0, 1 << 30);
    const double pass = (1 << 30) / fast.memory, twin = COST_OF_LAUNCH + 2 * pass;
    double narrow = cost_of_merge(&fast, 4, bytes, (struct write_style){WRITE_STORE, 1});
    double wide = cost_of_merge(&fast, 4, bytes, (struct write_style){WRITE_STORE, 8});
    assert_seconds(narrow - twin - COST_OF_LAUNCH, 8 * (wide - twin - COST_OF_LAUNCH));

    fast.threads = 1e9;
    double apart = cost_of_merge(&fast, 4, bytes, (struct write_style){WRITE_STORE, 1});
    assert_seconds(apart, twin + COST_OF_LAUNCH + 5 * pass);
    fast.sharers = 4;
    assert_seconds(cost_of_merge(&fast, 4, bytes, (struct write_style){WRITE_STORE, 1}),
                   apart + 2 * 3 * pass);
}

static void a_share_gains_only_while_it_fills_its_gpu(void **state)
{
    (void)state;
    struct split split = {.threads = 1000, .loads = {(double[]){0.75, 0, 0.25}, 3}, .share = 0.75};
    assert_seconds(cost_on_ranks(&machine, &split, 8), 6);
    assert_seconds(cost_on_rank(&machine, &split, 2, 8), 2);
    assert_seconds(cost_on_rank(&machine, &split, 1, 8) + cost_on_rank(&machine, &split, 3, 8), 0);
    assert_seconds(cost_on_rank(&machine, &split, 2, 2 * COST_OF_LAUNCH), COST_OF_LAUNCH);
    split.threads = 200;
    assert_seconds(cost_on_rank(&machine, &split, 2, 8), 4);
    split.threads = 50;
    assert_seconds(cost_on_ranks(&machine, &split, 8), 8);

    struct machine shared = machine;
    shared.takes_turns = true;
    split.threads = 1000;
    assert_seconds(cost_on_ranks(&shared, &split, 8), 8);
}

static void home_is_bound_by_instructions_or_by_memory(void **state)
{
    (void)state;
    struct directory directory = test_directory();
    struct profile *profile = test_kernel(false);
    struct test_arguments arguments = {directory_allocate(&directory, 1 << 20, 1)->start};
    struct launch launch = test_launch(1000, &arguments);
    struct split_request request = test_request(profile, &launch, &directory);
    struct split *whole = split_whole(&request, HOME, NULL);
    assert_seconds(cost_at_home(&machine, whole), 1000.0 * TEST_BLOCK * sizeof(int) / 1e6);
    whole->work = 3e9;
    assert_seconds(cost_at_home(&machine, whole), 3);
    assert_seconds(cost_at_home(&machine, &(struct split){0}), COST_OF_LAUNCH);
    split_destroy(whole);
    profile_destroy(profile);
    directory_clear(&directory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(links_work_side_by_side_and_the_busiest_decides),
        cmocka_unit_test(a_node_may_carry_more_than_one_of_its_ranks),
        cmocka_unit_test(bytes_take_the_slowest_link_among_the_ranks),
        cmocka_unit_test(a_merge_saves_moves_compares_and_writes),
        cmocka_unit_test(a_merge_is_slower_for_narrow_units_and_on_a_shared_gpu),
        cmocka_unit_test(a_share_gains_only_while_it_fills_its_gpu),
        cmocka_unit_test(home_is_bound_by_instructions_or_by_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
