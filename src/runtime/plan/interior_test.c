/* Each of four ranks has a quarter of a launch in which thread i stores to element i. */
#include "runtime/plan/testing.h"

#include <math.h>

#include "runtime/plan/interior.h"

enum { SHARE = 1024, BLOCK_BYTES = TEST_BLOCK * sizeof(int), RANK = 1 };

static const uint32_t two_nodes[] = {0, 0, 2, 2};

static struct profile *profile;
static struct launch launch;
static struct split split;
static struct backlog backlog;
static box_list interiors;

static int set_up(void **state)
{
    static const struct test_arguments arguments = {TEST_HEAP};
    (void)state;
    profile = test_kernel(false);
    launch = test_launch(TEST_RANKS * SHARE, &arguments);
    for (uint32_t rank = 0; rank < TEST_RANKS; rank++)
        VEC_PUSH(split.boxes, (struct box){{rank * SHARE}, {SHARE, 1, 1}});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    profile_destroy(profile);
    backlog_clear(&backlog);
    VEC_FREE(split.boxes);
    VEC_FREE(interiors);
    return 0;
}

/* The blocks are counted from the start of RANK's share. */
static void add_transfer(uint32_t first, uint32_t blocks, unsigned from, unsigned to)
{
    struct transfer transfer = {region_span(TEST_HEAP + (uint64_t)(SHARE + first) * BLOCK_BYTES,
                                            (uint64_t)blocks * BLOCK_BYTES),
                                from, to};
    backlog_add_transfers(&backlog, &(struct plan){.transfers = {&transfer, 1}}, two_nodes);
}

static void assert_interior(double fill_threads, uint32_t first, uint32_t blocks)
{
    struct split_request request = test_request(profile, &launch, NULL);
    interiors_find(&request, &split, &backlog, fill_threads, &interiors);
    assert_int_equal(box_blocks(&interiors.at[RANK]), blocks);
    assert_int_equal(interiors.at[RANK].first[0], blocks ? SHARE + first : 0);
}

static void a_margin_covers_the_halo_and_fills_the_gpu_once(void **state)
{
    (void)state;
    add_transfer(SHARE - 3, 3, 2, RANK);
    assert_interior(TEST_BLOCK, 0, SHARE - 4);
    assert_interior(10 * TEST_BLOCK, 0, SHARE - 10);
    add_transfer(0, 1, 3, RANK);
    assert_interior(TEST_BLOCK, 4, SHARE - 8);
}

static void bytes_from_the_node_are_there_in_time_but_those_for_it_must_stay(void **state)
{
    (void)state;
    add_transfer(SHARE, 2, 2, RANK);
    add_transfer(0, 2, 0, RANK);
    assert_interior(TEST_BLOCK, 1, SHARE - 1);
    add_transfer(0, 2, RANK, 0);
    assert_interior(TEST_BLOCK, 2, SHARE - 2);
}

static void a_halo_beyond_an_eighth_leaves_none(void **state)
{
    (void)state;
    add_transfer(0, SHARE / 8, 2, RANK);
    assert_interior(TEST_BLOCK, SHARE / 8, SHARE - SHARE / 8);
    add_transfer(SHARE / 8, 1, 2, RANK);
    assert_interior(TEST_BLOCK, 0, 0);
}

static void a_small_box_is_all_or_nothing(void **state)
{
    (void)state;
    add_transfer(SHARE, 1, 2, RANK);
    assert_interior(INFINITY, 0, SHARE);
    add_transfer(SHARE - 1, 1, 2, RANK);
    assert_interior(INFINITY, 0, 0);
}

static void a_later_launch_keeps_off_the_margins_of_an_earlier_one(void **state)
{
    (void)state;
    add_transfer(0, 1, 2, RANK);
    assert_interior(10 * TEST_BLOCK, 10, SHARE - 10);
    struct split_request request = test_request(profile, &launch, NULL);
    backlog_add_margins(&backlog, &request, &split, &interiors);
    assert_interior(TEST_BLOCK, 16, SHARE - 16);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_margin_covers_the_halo_and_fills_the_gpu_once),
        TEST(bytes_from_the_node_are_there_in_time_but_those_for_it_must_stay),
        TEST(a_halo_beyond_an_eighth_leaves_none),
        TEST(a_small_box_is_all_or_nothing),
        TEST(a_later_launch_keeps_off_the_margins_of_an_earlier_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
