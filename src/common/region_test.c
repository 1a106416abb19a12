/* Whether regions meet, against their rows, at any scale up to the whole address space. */
#include "common/region.h"

#include "common/unit.h"

enum { ROUNDS = 200000, ROWS_MOST = 4 };

/* Small, or just below a power of two that may be as large as the address space. */
static uint64_t draw_size(uint64_t *seed)
{
    static const uint64_t tops[] = {12, 12, 40, 1ull << 32, 1ull << 63, UINT64_MAX};
    return tops[unit_random(seed, sizeof tops / sizeof *tops)] - unit_random(seed, 13);
}

static struct region draw_region(uint64_t *seed, uint64_t stride)
{
    struct region region = {0};
    while (!region_is_valid(region)) {
        region.start = draw_size(seed);
        region.length = draw_size(seed);
        region.count = 1 + unit_random(seed, ROWS_MOST);
        region.stride = region.count > 1 ? stride : 0;
    }
    return region;
}

static bool rows_meet(struct region a, struct region b)
{
    for (uint64_t i = 0; i < a.count * b.count; i++) {
        uint64_t x = a.start + i / b.count * a.stride, y = b.start + i % b.count * b.stride;
        if (x < y + b.length && y < x + a.length)
            return true;
    }
    return false;
}

static void no_meeting_is_missed_and_spans_are_exact(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t stride = draw_size(&seed);
        struct region a = draw_region(&seed, stride);
        struct region b = draw_region(&seed, round % 2 ? stride : draw_size(&seed));
        if (rows_meet(a, b) || a.count == 1 || b.count == 1)
            assert_int_equal(regions_may_meet(a, b), rows_meet(a, b));
    }
}

static void all_addresses_meet_every_column(void **state)
{
    (void)state;
    for (uint64_t column = 0; column < 64; column++) {
        struct region rows = region_rows(4096 + column, 4, 64, 100);
        assert_true(regions_may_meet(region_span(0, UINT64_MAX), rows));
        assert_true(regions_may_meet(rows, region_span(0, UINT64_MAX)));
    }
}

static void columns_side_by_side_do_not_meet(void **state)
{
    (void)state;
    struct region rows = region_rows(4096, 4, 64, 100);
    for (uint64_t column = 0; column < 64; column++)
        assert_int_equal(regions_may_meet(rows, region_rows(4096 + column, 4, 64, 100)),
                         column < 4 || column > 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_meeting_is_missed_and_spans_are_exact),
        cmocka_unit_test(all_addresses_meet_every_column),
        cmocka_unit_test(columns_side_by_side_do_not_meet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
