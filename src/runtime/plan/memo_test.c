/* Footprints from the memo, against those that are evaluated each time. */
#include "runtime/plan/testing.h"

#include "runtime/plan/memo.h"

enum { BLOCKS = 64, BOXES = 8, ACCESSES = 200 };

/* Each thread makes many stores to out[log[i] + first + k], which is long enough to be kept. */
static struct profile *scatter(void)
{
    struct profile *p = new_profile(sizeof(struct test_arguments));
    int list = test_element(p, offsetof(struct test_arguments, log), global_index(p, 0));
    int index = leaf(p, OP_UNKNOWN, 32, NONE);
    VEC_PUSH(p->accesses, (struct access){false, 4, list, 0, xstrdup("a.cu:1")});
    VEC_PUSH(p->indices, (struct index){index, 0, 0, true});
    index = binary(p, OP_ADD, index, leaf(p, OP_ARG, 32, offsetof(struct test_arguments, first)));
    for (int k = 0; k < ACCESSES; k++) {
        int own =
            test_element(p, offsetof(struct test_arguments, out), by_constant(p, OP_ADD, index, k));
        VEC_PUSH(p->accesses,
                 (struct access){true, 4, own, 0, xstrdup("a.cu:2"), {WRITE_STORE, 4}});
    }
    return reloaded(p);
}

/* A list whose values are their own places plus `shift`. It knows nothing if that is negative. */
struct list {
    struct inspector inspector;
    int64_t shift;
    uint64_t questions, sum_of_starts;
};

static const uint64_t OUT = TEST_HEAP, LIST = TEST_HEAP + (1 << 30);

static bool answer(struct inspector *inspector, const struct index_array *array,
                   struct intervals *values)
{
    struct list *list = (struct list *)inspector;
    int64_t first = (int64_t)(array->region.start - LIST) / 4 + list->shift;
    list->questions++;
    list->sum_of_starts += array->region.start;
    *values = intervals_from(first, first + (int64_t)array->region.length / 4 - 1);
    return list->shift >= 0;
}

static struct box box_number(const struct launch *launch, uint32_t number)
{
    return launch_slab(launch, 0, number * (BLOCKS / BOXES), BLOCKS / BOXES);
}

/* The inspector must also hear each question, since a split's evidence is made of those. */
static void compare(struct memo *memo, const struct profile *profile, const struct launch *launch,
                    struct box box, int64_t shift)
{
    struct list plain = {{answer}, shift}, remembering = plain;
    struct footprint expected = {&plain.inspector}, got = {&remembering.inspector};
    assert_int_equal(footprint_evaluate(profile, launch, &box, &expected, NULL), 0);
    assert_int_equal(memo_evaluate(memo, profile, launch, &box, &got, NULL), 0);
    check_touches(&got, expected.touches.at, expected.touches.count);
    assert_true(got.work == expected.work && got.is_guess == expected.is_guess);
    assert_true(plain.questions > 0 && remembering.questions >= plain.questions);
    assert_int_equal(remembering.sum_of_starts / remembering.questions,
                     plain.sum_of_starts / plain.questions);
    VEC_FREE(expected.touches);
    VEC_FREE(got.touches);
}

static void a_footprint_is_reused_only_for_the_same_box_arguments_and_answers(void **state)
{
    (void)state;
    struct profile *profile = scatter();
    struct memo memo = {1};
    bool was_seen[BOXES][2][4] = {0};
    uint64_t seed = 1, different = 0;
    for (int round = 0; round < 400; round++) {
        uint32_t number = unit_random(&seed, BOXES), first = unit_random(&seed, 2),
                 answers = unit_random(&seed, 4);
        struct test_arguments arguments = {OUT, LIST, (int32_t)first * 1000};
        struct launch launch = test_launch(BLOCKS, &arguments);
        compare(&memo, profile, &launch, box_number(&launch, number), ((int64_t)answers - 1) * 77);
        different += !was_seen[number][first][answers];
        was_seen[number][first][answers] = true;
        assert_int_equal(memo.evaluations, different);
    }
    memo_clear(&memo);
    profile_destroy(profile);
}

static void boxes_that_threads_have_prefetched_are_not_evaluated_again(void **state)
{
    (void)state;
    struct profile *profile = scatter();
    struct test_arguments arguments = {OUT, LIST};
    struct launch launch = test_launch(BLOCKS, &arguments);
    struct foreseen_box boxes[BOXES];
    for (uint32_t i = 0; i < BOXES; i++)
        boxes[i] = (struct foreseen_box){box_number(&launch, i)};
    struct memo memo = {4};
    struct list list = {{answer}, 5};
    for (int round = 0; round < 2; round++)
        memo_prefetch(&memo, profile, &launch, &(struct footprint){&list.inspector}, boxes, BOXES);
    assert_int_equal(memo.evaluations, BOXES);
    for (uint32_t i = 0; i < BOXES; i++)
        compare(&memo, profile, &launch, boxes[i].box, 5);
    assert_int_equal(memo.evaluations, BOXES);
    memo_clear(&memo);
    profile_destroy(profile);
}

static void a_failure_keeps_its_reason(void **state)
{
    (void)state;
    struct profile *profile = scatter();
    struct test_arguments arguments = {OUT, LIST};
    struct launch launch = test_launch(BLOCKS, &arguments);
    struct foreseen_box outside = {box_number(&launch, BOXES)};
    struct memo memo = {2};
    struct footprint footprint = {0};
    struct error error;
    memo_prefetch(&memo, profile, &launch, &footprint, &outside, 1);
    assert_int_equal(memo_evaluate(&memo, profile, &launch, &outside.box, &footprint, &error), -1);
    assert_string_equal(error.text, "the box of blocks reaches outside the grid");
    memo_clear(&memo);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_footprint_is_reused_only_for_the_same_box_arguments_and_answers),
        cmocka_unit_test(boxes_that_threads_have_prefetched_are_not_evaluated_again),
        cmocka_unit_test(a_failure_keeps_its_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
