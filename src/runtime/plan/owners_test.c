/* Owners against the bytes that each rank uses. */
#include "runtime/plan/testing.h"

#include "runtime/plan/owners.h"
#include "runtime/plan/widen.h"

enum { SHARE = 1024, SIZE = TEST_RANKS * SHARE };

static struct directory directory;
static struct allocation *array;
static struct demand demand;

static void start(void)
{
    demand_clear(&demand);
    directory_clear(&directory);
    directory = test_directory();
    array = directory_allocate(&directory, SIZE, 1);
}

static void add_use(struct region region, enum touch_kind kind, unsigned rank)
{
    region.start += array->start;
    demand_add(&demand, &directory, (struct use){region, kind, rank});
}

static void assert_even_owners(bool is_reversed)
{
    array->owners = owners_of_claim(demand.claims.at);
    assert_non_null(array->owners);
    for (uint64_t at = 0; at < array->end - array->start; at++) {
        uint64_t share = at < SIZE ? at / SHARE : TEST_RANKS - 1;
        struct rankset owner = rankset_of(is_reversed ? TEST_RANKS - 1 - share : share);
        assert_true(rankset_equal(holders_at(array->owners, array->start + at), &owner));
    }
}

static void writers_own_their_bytes_and_share_the_margins(void **state)
{
    (void)state;
    start();
    for (uint64_t rank = 0; rank < TEST_RANKS; rank++) {
        add_use(region_span((TEST_RANKS - 1 - rank) * SHARE + 16, SHARE - 32), TOUCH_WRITE, rank);
        add_use(region_span(0, SIZE), TOUCH_READ, rank);
    }
    add_use(region_span(0, 4), TOUCH_WRITE, 1);
    assert_even_owners(true);
}

static void halos_are_shared_among_readers(void **state)
{
    (void)state;
    start();
    for (uint64_t rank = 0; rank < TEST_RANKS; rank++)
        add_use(region_span(rank * SHARE - 64, SHARE + 128), TOUCH_READ, rank);
    assert_even_owners(false);
}

static void columns_are_owned_as_a_pattern(void **state)
{
    (void)state;
    start();
    for (uint64_t rank = 0; rank < TEST_RANKS; rank++)
        add_use(region_rows(rank * 16, 12, 64, SIZE / 64), TOUCH_WRITE, rank);
    array->owners = owners_of_claim(demand.claims.at);
    for (uint64_t at = 0; at < SIZE; at++)
        assert_int_equal(first_holder(array->owners, array->start + at),
                         at % 16 < 12 ? at % 64 / 16 : BLANK);
}

static void a_corner_says_nothing_about_the_rest(void **state)
{
    (void)state;
    start();
    for (uint64_t rank = 0; rank < TEST_RANKS; rank++)
        add_use(region_span(rank * 64, 64), TOUCH_WRITE, rank);
    assert_null(owners_of_claim(demand.claims.at));
}

static void a_pointer_between_two_uses_begins_another_array(void **state)
{
    (void)state;
    start();
    add_use(region_span(0, SHARE), TOUCH_READ, 0);
    add_use(region_span(SHARE + 8, SHARE), TOUCH_WRITE, 0);
    assert_true(owners_see_two_arrays(demand.claims.at, array->start + SHARE));
    assert_false(owners_see_two_arrays(demand.claims.at, array->start));
    assert_false(owners_see_two_arrays(demand.claims.at, array->start + 8));
    assert_false(owners_see_two_arrays(demand.claims.at, array->start + SIZE));
}

static void writes_are_in_order_if_each_array_has_a_run_for_each_rank(void **state)
{
    (void)state;
    enum { ARRAYS = 2, RUN = SHARE / ARRAYS };
    for (int is_reversed = 0; is_reversed < 2; is_reversed++) {
        start();
        for (uint64_t run = 0; run < (uint64_t)ARRAYS * TEST_RANKS; run++)
            add_use(region_span(run * RUN, RUN), TOUCH_WRITE,
                    is_reversed ? TEST_RANKS - 1 - run % TEST_RANKS : run % TEST_RANKS);
        assert_true(owners_bytes_out_of_order(demand.claims.at) == (is_reversed ? SIZE : 0));
    }
    for (enum touch_kind kind = TOUCH_READ; kind <= TOUCH_WRITE; kind++) {
        start();
        for (uint64_t rank = 0; rank < TEST_RANKS; rank++)
            add_use(region_rows(rank * 64, 64, (uint64_t)TEST_RANKS * 64, SHARE / 64), kind, rank);
        assert_true(owners_bytes_out_of_order(demand.claims.at) == (kind == TOUCH_READ ? 0 : SIZE));
    }
}

static void own_evenly(void)
{
    start();
    for (uint64_t rank = 0; rank < TEST_RANKS; rank++)
        add_use(region_span(rank * SHARE, SHARE), TOUCH_WRITE, rank);
    assert_even_owners(false);
}

static void the_distance_is_what_the_busiest_rank_fetches_and_gives_back(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        own_evenly();
        assert_true(owners_distance(demand.claims.at) == 0);
        demand_clear(&demand);
        uint64_t most = 0;
        for (uint64_t rank = 0; rank < TEST_RANKS; rank++) {
            uint64_t first = unit_random(&seed, SIZE),
                     length = 1 + unit_random(&seed, SIZE - first), bytes = 0;
            bool writes = unit_random(&seed, 2);
            add_use(region_span(first, length), writes ? TOUCH_WRITE : TOUCH_READ, rank);
            for (uint64_t at = first; at < first + length; at++)
                bytes += at / SHARE == rank ? 0 : 1 + writes;
            most = bytes > most ? bytes : most;
        }
        assert_int_equal((uint64_t)owners_distance(demand.claims.at), most);
    }
}

static void the_distance_holds_for_runs_of_readers_among_many_ranks(void **state)
{
    (void)state;
    enum { PARTS = 8, PART = SHARE / PARTS };
    uint64_t seed = 3;
    for (int round = 0; round < 100; round++) {
        own_evenly();
        demand_clear(&demand);
        uint64_t first[PARTS], end[PARTS], most = 0;
        for (int part = 0; part < PARTS; part++) {
            first[part] = 64 * (1 + unit_random(&seed, RANKS_MAX / 64 - 1)) - unit_random(&seed, 2);
            end[part] = first[part] + 64 * unit_random(&seed, 3) + unit_random(&seed, 3);
        }
        for (uint64_t rank = 1; rank < RANKS_MAX; rank++) {
            uint64_t bytes = 0;
            for (uint64_t part = 0; part < PARTS; part++) {
                if (rank >= first[part] && rank <= end[part]) {
                    add_use(region_span(part * PART, PART), TOUCH_READ, rank);
                    bytes += PART;
                }
            }
            most = bytes > most ? bytes : most;
        }
        assert_int_equal((uint64_t)owners_distance(demand.claims.at), most);
    }
}

static void balancing_evens_out_the_loads(void **state)
{
    (void)state;
    uint64_t seed = 2;
    struct box boxes[TEST_RANKS] = {[1] = {.count = {SHARE / 4, 1, 1}}};
    const struct split split = {{boxes, TEST_RANKS}};
    for (int round = 0; round < 200; round++) {
        double loads[TEST_RANKS], after[TEST_RANKS] = {0}, work = 0, speed = 0;
        uint32_t speeds[TEST_RANKS];
        own_evenly();
        for (int rank = 0; rank < TEST_RANKS; rank++) {
            speeds[rank] = 2 + unit_random(&seed, 2);
            loads[rank] = (double)(4 + unit_random(&seed, 5));
            work += loads[rank] * speeds[rank];
            speed += speeds[rank];
        }
        struct layout *owners = owners_balance(&split, demand.claims.at, loads, speeds, false);
        /* A run's work is spread evenly over it, its padding included. */
        VEC_EACH (run, array->owners->bands) {
            int old = first_holder(array->owners, run->start);
            for (uint64_t at = run->start; at < run->end; at++)
                after[first_holder(owners, at)] +=
                    loads[old] * speeds[old] / (double)(run->end - run->start);
        }
        for (int rank = 0; rank < TEST_RANKS; rank++)
            assert_float_equal(after[rank] / speeds[rank], work / speed, 0.06);
        layout_release(owners);
    }
}

static void round_borders_are_at_a_32nd_of_a_share(void **state)
{
    (void)state;
    struct box boxes[TEST_RANKS] = {[1] = {.count = {SHARE / 4, 1, 1}}};
    const struct split split = {{boxes, TEST_RANKS}};
    const double loads[TEST_RANKS] = {7, 5, 5, 6};
    const uint32_t speeds[TEST_RANKS] = {1, 1, 1, 1};
    const uint64_t exact[] = {840, 1944}, round[] = {832, 1952};
    for (int rounds = 0; rounds < 2; rounds++) {
        own_evenly();
        struct layout *owners = owners_balance(&split, demand.claims.at, loads, speeds, rounds);
        for (size_t rank = 0; rank < COUNT_OF(exact); rank++)
            assert_int_equal(owners->bands.at[rank].end - array->start,
                             (rounds ? round : exact)[rank]);
        layout_release(owners);
    }
}

static void carry_out(const struct demand *wanted)
{
    struct plan *plan = plan_make(wanted, NULL);
    plan_commit(plan, &directory);
    plan_destroy(plan);
}

static void a_column_is_recalled_only_for_another_stride(void **state)
{
    (void)state;
    own_evenly();
    carry_out(&demand);
    demand_clear(&demand);
    add_use(region_rows(SHARE - 256, 4, 64, 8), TOUCH_WRITE, 2);
    carry_out(&demand);
    assert_int_equal(owners_recall(&demand).claims.count, 0);

    demand_clear(&demand);
    add_use(region_rows(0, 16, 96, SIZE / 96), TOUCH_READ, 3);
    struct demand recall = owners_recall(&demand);
    carry_out(&recall);
    VEC_EACH (band, array->layout->bands)
        assert_int_equal(band->period, 0);
    assert_int_equal(first_holder(array->layout, array->start + SHARE - 128), 0);
    assert_int_equal(first_holder(array->layout, array->start + SHARE + 64), 1);
    demand_clear(&recall);
}

static bool is_claimed(uint64_t address, unsigned rank)
{
    VEC_EACH (use, demand.claims.at->uses) {
        if (use->rank == rank && use->kind == TOUCH_WRITE && region_has(use->region, address))
            return true;
    }
    return false;
}

static void widening_a_column_adds_only_its_own_bytes(void **state)
{
    (void)state;
    uint64_t seed = 3;
    for (int round = 0; round < 200; round++) {
        own_evenly();
        demand_clear(&demand);
        struct region column =
            region_rows(SHARE - 256 + unit_random(&seed, 128), 1 + unit_random(&seed, 2),
                        40 + unit_random(&seed, 20), 25);
        add_use(column, TOUCH_WRITE, 1);
        widen_claim(demand.claims.at);
        assert_true(is_claimed(array->start + SHARE * 3 / 2, 1) &&
                    is_claimed(array->start + SHARE * 3 / 2 + 8, 1));
        for (uint64_t at = 0; at < SIZE; at++) {
            if (region_has(column, at) || at / SHARE != 1)
                assert_int_equal(is_claimed(array->start + at, 1), region_has(column, at));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writers_own_their_bytes_and_share_the_margins),
        cmocka_unit_test(halos_are_shared_among_readers),
        cmocka_unit_test(columns_are_owned_as_a_pattern),
        cmocka_unit_test(a_corner_says_nothing_about_the_rest),
        cmocka_unit_test(writes_are_in_order_if_each_array_has_a_run_for_each_rank),
        cmocka_unit_test(a_pointer_between_two_uses_begins_another_array),
        cmocka_unit_test(the_distance_is_what_the_busiest_rank_fetches_and_gives_back),
        cmocka_unit_test(the_distance_holds_for_runs_of_readers_among_many_ranks),
        cmocka_unit_test(balancing_evens_out_the_loads),
        cmocka_unit_test(round_borders_are_at_a_32nd_of_a_share),
        cmocka_unit_test(a_column_is_recalled_only_for_another_stride),
        cmocka_unit_test(widening_a_column_adds_only_its_own_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
