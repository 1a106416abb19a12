/* A step in which one launch writes an array, and two others each fetch a halo of it. */
#include "runtime/plan/testing.h"

#include "runtime/steps/prefetch.h"

enum { WRITER, FIRST_READER, SECOND_READER, LAUNCHES, HALO = 64 };

static void the_first_reader_fetches_both_wherever_the_window_starts(void **state)
{
    (void)state;
    for (int start = 0; start < LAUNCHES; start++) {
        struct directory directory = test_directory();
        struct allocation *array = directory_allocate(&directory, (uint64_t)LAUNCHES * HALO, 1);
        struct split *splits = xcalloc(LAUNCHES, sizeof *splits);
        struct operation *operations = xcalloc(LAUNCHES, sizeof *operations);
        struct use uses[LAUNCHES];
        struct item items[LAUNCHES];
        for (uint64_t i = 0; i < LAUNCHES; i++) {
            uses[i] = (struct use){region_span(array->start + i * HALO, HALO),
                                   i == WRITER ? TOUCH_WRITE : TOUCH_READ, 1};
            demand_add(&splits[i].demand, &directory, uses[i]);
            operations[i] = (struct operation){.split = &splits[i], .reach = {&uses[i], 1}};
            items[(i + LAUNCHES - start) % LAUNCHES] =
                (struct item){PLACE_RANKS, .operation = &operations[i], .is_first = true,
                              .fetched = {&array, i != WRITER}};
        }
        assert_true(prefetch_hoist(&(struct window){.items = {items, LAUNCHES}}));
        for (int i = 0; i < LAUNCHES; i++) {
            assert_int_equal(claim_bytes(splits[i].demand.claims.at),
                             i == FIRST_READER ? 2 * HALO : HALO);
            demand_clear(&splits[i].demand);
        }
        free(operations);
        free(splits);
        directory_clear(&directory);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_reader_fetches_both_wherever_the_window_starts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
