#include "common/unit.h"

#include <string.h>

#include "runtime/paging/predictor.h"

enum { PAGE = 4096, PAGES = 1 << 18, BATCH = 2048 };
enum { READ = 1, WRITE = 2, TOUCHED = 4 };

/* A host that follows the predictions. */
static struct predictor *predictor;
static struct predictor_counts counts;
static uint8_t held[PAGES];
static uint64_t faults, unused; /* of the last round; unused pages are the truth about "in vain" */

static int set_up(void **state)
{
    (void)state;
    counts = (struct predictor_counts){0};
    predictor = predictor_create(PAGES, PAGE, &counts);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    predictor_destroy(predictor);
    return 0;
}

static void touch(uint64_t page, bool write)
{
    held[page] |= TOUCHED;
    if (held[page] & (write ? WRITE : READ))
        return;
    predictions out = {0};
    predictor_fault(predictor, page, write, &out);
    assert_true(out.at[0].pages.first <= page && page < out.at[0].pages.end);
    assert_int_equal(out.at[0].write, write);
    VEC_EACH (next, out) {
        assert_true(next->pages.first < next->pages.end && next->pages.end <= PAGES);
        for (uint64_t i = next->pages.first; i < next->pages.end; i++)
            held[i] |= next->write ? READ | WRITE : READ;
    }
    VEC_FREE(out);
}

static void launch(void)
{
    predictor_launch(predictor);
    unused = 0;
    for (uint64_t page = 0; page < PAGES; page++)
        unused += held[page] && !(held[page] & TOUCHED);
    memset(held, 0, sizeof held);
    faults = counts.faults;
    counts.faults = 0;
}

static void scan(int64_t first, int64_t stride, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        touch(first + i * stride, false);
    launch();
}

static void scatter(uint64_t seed, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        touch(unit_random(&seed, PAGES), i % 2);
    launch();
}

static void a_scan_faults_once_for_each_batch(void **state)
{
    (void)state;
    scan(0, 1, PAGES);
    assert_in_range(faults, PAGES / BATCH, PAGES / BATCH + 10);
    assert_int_equal(counts.prefetched_bytes, (PAGES - faults) * PAGE);
    scan(PAGES - 1, -1, PAGES);
    assert_in_range(faults, PAGES / BATCH, PAGES / BATCH + 10);
    assert_int_equal(counts.bytes_in_vain, 0);
}

static void a_short_scan_wastes_no_more_than_it_uses(void **state)
{
    (void)state;
    scan(500, 1, 1100);
    assert_in_range(unused, 1, 1100);
    /* The last batch, of 1024 pages, less the page that faulted. */
    assert_int_equal(counts.bytes_in_vain, 1023 * PAGE);
}

static void a_long_scan_is_kept_one_batch_ahead(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 3; round++) {
        for (uint64_t page = 0; page < 10 * BATCH; page++)
            touch(page, false);
        launch();
        assert_in_range(unused, BATCH, 2 * BATCH);
        assert_in_range(faults, 10, 30);
    }
}

static void threads_scan_and_update_side_by_side(void **state)
{
    (void)state;
    for (uint64_t page = 0; page < PAGES / 16; page++)
        for (uint64_t thread = 0; thread < 16; thread++) {
            touch(thread * (PAGES / 16) + page, false);
            touch(thread * (PAGES / 16) + page, true);
        }
    launch();
    assert_in_range(faults, 1, PAGES / 100);
}

static void a_stride_brings_only_its_pages(void **state)
{
    (void)state;
    scan(3, 50, PAGES / 50 + 1);
    assert_true(faults < 30 && unused == 0);
    scan(PAGES - 1, -77, PAGES / 77 + 1);
    assert_true(faults < 30 && unused == 0);
}

static void a_stride_of_no_whole_pages_is_a_scan(void **state)
{
    (void)state;
    for (uint64_t byte = 0; byte < (uint64_t)PAGES * PAGE; byte += 10000)
        touch(byte / PAGE, false);
    launch();
    assert_in_range(faults, 1, PAGES / BATCH + 10);
}

static void random_faults_bring_little_else(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed < 20; seed++) {
        scatter(seed, 500);
        assert_in_range(unused, 0, 150);
    }
}

static void patterns_are_learnt_and_may_alternate(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 6; round++) {
        scatter(1 + round % 2, 300);
        assert_in_range(faults, round < 2 ? 290 : 1, round < 2 ? 300 : 10);
        launch();
    }
}

static void a_pattern_that_ended_is_forgotten(void **state)
{
    (void)state;
    scatter(1, 6);
    scatter(1, 1);
    assert_int_equal(unused, 5);
    for (unsigned round = 0; round < 8; round++)
        scatter(1, 1);
    assert_int_equal(unused, 0);
}

static void any_mixture_stays_within_the_view(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 60; round++) {
        uint64_t seed = round % 7;
        for (unsigned run = 0; run < 20 + round; run++) {
            int64_t page = (int64_t)unit_random(&seed, 3000) + (run % 2 ? PAGES - 3000 : 0);
            int64_t stride = (int64_t)unit_random(&seed, 19) - 9;
            bool write = unit_random(&seed, 2);
            for (uint64_t n = unit_random(&seed, 300); n-- && page >= 0 && page < PAGES;) {
                touch(page, write);
                page += stride;
            }
        }
        launch();
        assert_true(counts.bytes_in_vain <= counts.prefetched_bytes);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_scan_faults_once_for_each_batch),   TEST(a_short_scan_wastes_no_more_than_it_uses),
        TEST(a_long_scan_is_kept_one_batch_ahead), TEST(threads_scan_and_update_side_by_side),
        TEST(a_stride_brings_only_its_pages),      TEST(a_stride_of_no_whole_pages_is_a_scan),
        TEST(random_faults_bring_little_else),     TEST(patterns_are_learnt_and_may_alternate),
        TEST(a_pattern_that_ended_is_forgotten),   TEST(any_mixture_stays_within_the_view),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
