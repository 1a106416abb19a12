/* Cuts that follow the owners, against the owner of each block's own elements. */
#include "runtime/plan/testing.h"

#include "runtime/plan/follow.h"

enum { BLOCKS = 400, BLOCK_BYTES = TEST_BLOCK * sizeof(int), SIZE = BLOCKS * BLOCK_BYTES };

static struct directory directory;
static struct allocation *array;

static void start(void)
{
    directory_clear(&directory);
    directory = test_directory();
    array = directory_allocate(&directory, SIZE, 1);
}

/* Runs of unequal lengths, in any order of the ranks. */
static void draw_owners(uint64_t *seed)
{
    uint64_t start = array->start, shift = unit_random(seed, TEST_RANKS),
             turn = 1 + 2 * unit_random(seed, 2);
    array->owners = layout_create();
    for (uint64_t run = 0; run < TEST_RANKS; run++) {
        struct rankset owner = rankset_of((shift + run * turn) % TEST_RANKS);
        uint64_t end = run + 1 < TEST_RANKS
                           ? start + BLOCK_BYTES * (1 + unit_random(seed, BLOCKS / 3))
                           : array->end;
        layout_append_span(array->owners, start, end, &owner);
        start = end;
    }
}

/* For the blocks of the array from `first` on. It destroys the profile. */
static struct split *cut_kernel(struct profile *profile, uint32_t first, uint32_t blocks,
                                struct following following)
{
    struct test_arguments arguments = {array->start, .first = (int32_t)first * TEST_BLOCK};
    struct launch launch = test_launch(blocks, &arguments);
    struct split_request request = test_request(profile, &launch, &directory);
    struct split *whole = split_whole(&request, HOME, NULL);
    struct machine machine = test_machine();
    assert_int_equal(follow_has_owners(whole), array->owners != NULL);
    request.whole = whole;
    following.machine = &machine;
    struct split *split = follow_owners(&request, &following, NULL);
    assert_non_null(split);
    split_destroy(whole);
    profile_destroy(profile);
    return split;
}

static struct split *cut(uint32_t first, uint32_t blocks, struct following following)
{
    return cut_kernel(test_kernel(false), first, blocks, following);
}

static int rank_of_block(const struct split *split, uint32_t block)
{
    int found = -1;
    VEC_EACH (box, split->boxes) {
        if (box_blocks(box) > 0 && block - box->first[0] < box->count[0]) {
            assert_int_equal(found, -1);
            found = (int)(box - split->boxes.at);
        }
    }
    return found;
}

static void each_block_runs_once_and_with_its_owner(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        start();
        draw_owners(&seed);
        uint32_t first = unit_random(&seed, BLOCKS - 2),
                 blocks = 2 + unit_random(&seed, BLOCKS - 1 - first);
        struct split *split =
            cut(first, blocks,
                (struct following){
                    .seconds = round % 2 ? 1 : 1e-6, LATITUDE_OWNERS, .is_strict = round % 2});
        for (uint64_t block = 0; block < blocks; block++)
            assert_int_equal(
                rank_of_block(split, block),
                first_holder(array->owners, array->start + (first + block) * BLOCK_BYTES));
        assert_int_equal(rank_of_block(split, blocks), -1);
        split_destroy(split);
    }
}

/* Its blocks write rows of `row` blocks, with room for `gap` more after each. */
static struct profile *padded_kernel(int row, int gap)
{
    struct profile *p = new_profile(sizeof(struct test_arguments));
    int rows = by_constant(p, OP_UDIV, leaf(p, OP_CTAID, 32, 0), row);
    int index =
        binary(p, OP_ADD, global_index(p, 0), by_constant(p, OP_MUL, rows, gap * TEST_BLOCK));
    int own = test_element(p, offsetof(struct test_arguments, out), index);
    VEC_PUSH(p->accesses, (struct access){true, 4, own, 0, xstrdup("a.cu:1"), {WRITE_STORE, 4}});
    return reloaded(p);
}

static void addresses_that_grow_unevenly_are_followed_too(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 100; round++) {
        start();
        draw_owners(&seed);
        int row = 2 + (int)unit_random(&seed, 60), gap = 1 + (int)unit_random(&seed, 20);
        uint32_t blocks = BLOCKS / (row + gap) * row;
        struct split *split =
            cut_kernel(padded_kernel(row, gap), 0, blocks,
                       (struct following){.seconds = 1, LATITUDE_OWNERS, .is_strict = true});
        for (uint64_t block = 0; block < blocks; block++) {
            uint64_t address = array->start + (block + block / row * gap) * BLOCK_BYTES;
            assert_int_equal(rank_of_block(split, block), first_holder(array->owners, address));
        }
        split_destroy(split);
    }
}

static void data_on_one_rank_is_spread_only_for_a_long_launch(void **state)
{
    (void)state;
    start();
    struct layout *remote = layout_held_by(2, array->start, array->end);
    directory_set_layout(&directory, array, remote);
    layout_release(remote);
    const struct following ways[] = {{.seconds = 1e-6, LATITUDE_ANY},
                                     {.seconds = 1, LATITUDE_WHOLE},
                                     {.seconds = 1, LATITUDE_ANY}};
    for (int way = 0; way < 3; way++) {
        struct split *split = cut(0, BLOCKS, ways[way]);
        for (uint32_t block = 0; block < BLOCKS; block++)
            assert_int_equal(rank_of_block(split, block),
                             way < 2 ? 2 : block / (BLOCKS / TEST_RANKS));
        split_destroy(split);
    }
}

static void owners_that_are_all_ranks_do_not_draw_the_work_to_the_first(void **state)
{
    (void)state;
    start();
    struct rankset all = {0};
    for (unsigned rank = 0; rank < TEST_RANKS; rank++)
        rankset_add(&all, rank);
    array->owners = layout_create();
    layout_append_span(array->owners, array->start, array->end, &all);
    struct split *split =
        cut(0, BLOCKS, (struct following){.seconds = 1, LATITUDE_OWNERS, .is_strict = true});
    assert_int_equal(split->ranks, TEST_RANKS);
    split_destroy(split);
}

static void a_rival_with_the_same_boxes_gives_the_same_split_without_evaluations(void **state)
{
    (void)state;
    start();
    struct profile *profile = test_kernel(false);
    struct test_arguments arguments = {array->start};
    struct launch launch = test_launch(BLOCKS, &arguments);
    struct split_request request = test_request(profile, &launch, &directory);
    struct memo memo = {1};
    struct split *rival = split_make(&request, NULL), *other = split_whole(&request, HOME, NULL);
    request.memo = &memo;
    for (int is_same = 1; is_same >= 0; is_same--) {
        request.rival = is_same ? rival : other;
        struct split *split = split_make(&request, NULL);
        assert_int_equal(memo.evaluations, is_same ? 0 : TEST_RANKS);
        assert_int_equal(split->ranks, TEST_RANKS);
        assert_true(split->work == rival->work && split->threads == rival->threads &&
                    split->share == rival->share && split->steps == rival->steps);
        assert_memory_equal(split->loads.at, rival->loads.at, TEST_RANKS * sizeof(double));
        assert_int_equal(split->uses.count, rival->uses.count);
        assert_true(split_bytes(split) == SIZE);
        split_destroy(split);
    }
    memo_clear(&memo);
    split_destroy(rival);
    split_destroy(other);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_block_runs_once_and_with_its_owner),
        cmocka_unit_test(addresses_that_grow_unevenly_are_followed_too),
        cmocka_unit_test(owners_that_are_all_ranks_do_not_draw_the_work_to_the_first),
        cmocka_unit_test(data_on_one_rank_is_spread_only_for_a_long_launch),
        cmocka_unit_test(a_rival_with_the_same_boxes_gives_the_same_split_without_evaluations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
