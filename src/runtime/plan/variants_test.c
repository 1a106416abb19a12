#include "mapa/profile/testing.h"

#include <string.h>

#include "runtime/plan/variants.h"

static void expect(struct prospect prospect, const char *const *wanted)
{
    struct variant variants[VARIANTS_MAX];
    unsigned count = variants_list(&prospect, variants);
    unsigned seen = 0;
    for (; wanted[seen] && seen < count; seen++) {
        char *text = variants_describe(&variants[seen]);
        assert_string_equal(text, wanted[seen]);
        free(text);
    }
    assert_null(wanted[seen]);
    assert_int_equal(count, seen);
}

static void walks_leave_enough_waves(void **state)
{
    (void)state;
    const struct freedom walks = {.walks = true};
    expect((struct prospect){walks, {.count = {512, 256, 1}}, 1000},
           (const char *[]){"16 blocks in one (1 apart in y)", "16 blocks in one (1 apart in x)",
                            NULL});
    expect((struct prospect){walks, {.count = {9000, 1, 1}}, 100, 1600},
           (const char *[]){"4 blocks in one (1600 apart in x)", "8 blocks in one (1 apart in x)",
                            NULL});
    expect((struct prospect){{true, true}, {.count = {528, 1, 1}}, 3},
           (const char *[]){"unrolled", NULL});
    expect((struct prospect){.box.count = {512, 256, 1}, 1000}, (const char *[]){NULL});
}

static void add_access(struct profile *p, int argument, int shift, bool write)
{
    int index = cast(p, OP_SEXT, 64, by_constant(p, OP_ADD, global_index(p, 0), shift));
    int address =
        binary(p, OP_ADD, leaf(p, OP_ARG, 64, 8L * argument), by_constant(p, OP_MUL, index, 4));
    VEC_PUSH(p->accesses,
             (struct access){write, 4, address, 0, xstrdup("here"), {WRITE_STORE, 4 * write}});
}

/* Of out[i] = in[i - far] + in[i] + in[i + far] + other[i], in 4,000 blocks of 100 threads. */
static uint32_t reuse_of(int far)
{
    const uint64_t pointers[] = {0x300000000000, 0x300001000000, 0x300002000000};
    struct profile *p = new_profile(sizeof pointers);
    for (int shift = -1; shift <= 1; shift++)
        add_access(p, 0, shift * far, false);
    add_access(p, 1, 0, false);
    add_access(p, 2, 0, true);
    p = reloaded(p);
    uint32_t reuse = variants_reuse(
        NULL, p, &(struct launch){{4000, 1, 1}, {100, 1, 1}, 0, sizeof pointers, pointers});
    profile_destroy(p);
    return reuse;
}

static void reuse_is_the_distance_of_a_stencils_planes(void **state)
{
    (void)state;
    assert_int_equal(reuse_of(10000), 100);
    assert_int_equal(reuse_of(9990), 100);
    assert_int_equal(reuse_of(200), 0);
    assert_int_equal(reuse_of(0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(walks_leave_enough_waves),
        cmocka_unit_test(reuse_is_the_distance_of_a_stencils_planes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
