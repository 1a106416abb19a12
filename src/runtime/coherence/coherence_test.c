/* The coherence object against a model of every holder's memory, with a stand-in for the ranks. */
#include "runtime/plan/testing.h"

#include <math.h>

#include "runtime/coherence/coherence.h"
#include "runtime/coherence/inspector.h"
#include "runtime/executor/fake.h"

enum { SIZE = 2048, GPU_BYTES = 1 << 30 };

static struct fake_ranks *fake;
static struct coherence *coherence;
static struct machine machine;
static struct allocation *array;
static struct ledger ledger;

/* Of the array. The host's memory comes after those of the ranks. Undefined bytes have no `latest`.
 */
static struct {
    unsigned latest[SIZE], copies[TEST_RANKS + 1][SIZE], values;
    uint64_t sent[HOLDERS];
} model;

static unsigned *memory_of(unsigned holder)
{
    return model.copies[holder == HOST ? TEST_RANKS : holder];
}

static void run_transfers(void *context, const struct command *command)
{
    (void)context;
    const struct transfer *all = command->parts[PART_TRANSFERS].data;
    for (size_t i = 0; i < COMMAND_COUNT(command, PART_TRANSFERS, struct transfer); i++) {
        assert_int_not_equal(all[i].from, BLANK);
        model.sent[all[i].from] += region_bytes(all[i].region);
        for (uint64_t at = 0; at < SIZE; at++)
            if (region_has(all[i].region, array->start + at))
                memory_of(all[i].to)[at] = all[i].from == ZEROS ? 0 : memory_of(all[i].from)[at];
    }
}

static void ignore_chunk(void *context, uint32_t chunk, int fd)
{
    (void)context, (void)chunk, (void)fd;
}

static void ignore_plan(void *context, const struct plan *plan)
{
    (void)context, (void)plan;
}

static int set_up(void **unused)
{
    (void)unused;
    fake = fake_ranks_create(TEST_RANKS, TEST_RANKS, GPU_BYTES);
    fake->observe = run_transfers;
    machine = test_machine();
    coherence = coherence_create(&fake->ranks, &machine, 0, true,
                                 (struct coherence_hooks){ignore_chunk, .moved = ignore_plan});
    array = coherence_allocate(coherence, SIZE, 1, false);
    memset(&model, 0, sizeof model);
    for (unsigned rank = 0; rank < TEST_RANKS; rank++)
        for (int at = 0; at < SIZE; at++)
            model.copies[rank][at] = ++model.values;
    return 0;
}

static int tear_down(void **unused)
{
    (void)unused;
    ledger_clear(&ledger);
    coherence_destroy(coherence);
    fake_ranks_destroy(fake);
    return 0;
}

static struct use use_of(uint64_t offset, uint64_t length, enum touch_kind kind, unsigned rank)
{
    return (struct use){region_span(array->start + offset, length), kind, rank};
}

static struct demand demand_of(const struct use *uses, size_t count)
{
    struct demand demand = {0};
    for (size_t i = 0; i < count; i++)
        demand_add(&demand, coherence_directory(coherence), uses[i]);
    return demand;
}

/* A use that only may write leaves every other byte alone. */
static void carry_out(struct use use)
{
    for (uint64_t at = 0; at < SIZE; at++) {
        if (!region_has(use.region, array->start + at))
            continue;
        if (use.kind != TOUCH_OVERWRITE && model.latest[at])
            assert_int_equal(memory_of(use.rank)[at], model.latest[at]);
        if (use.kind == TOUCH_OVERWRITE || (use.kind == TOUCH_WRITE && at % 2))
            model.latest[at] = memory_of(use.rank)[at] = ++model.values;
    }
}

static void run_on_ranks(const struct use *uses, size_t count)
{
    struct demand demand = demand_of(uses, count);
    assert_int_equal(coherence_make_room(coherence, &demand, NULL), 0);
    coherence_acquire(coherence, &demand);
    coherence_tidy(coherence, &demand);
    struct plan *plan = coherence_plan(coherence, &demand);
    struct command command = {COMMAND_RUN, SLOT_FOR_ONCE};
    COMMAND_PART(command, PART_TRANSFERS, plan->transfers);
    ranks_command(&fake->ranks, &command);
    coherence_commit(coherence, plan);
    for (size_t i = 0; i < count; i++)
        carry_out(uses[i]);
    plan_destroy(plan);
    demand_clear(&demand);
}

static void run_on_rank(struct use use)
{
    run_on_ranks(&use, 1);
}

static void run_at_home(struct use use)
{
    struct demand demand = demand_of(&use, 1);
    assert_int_equal(coherence_fetch(coherence, &demand, NULL, NULL), 0);
    carry_out(use);
    demand_clear(&demand);
}

/* The daemon hears of such a copy once it is queued, and so before it has run. */
static void overwrite_at_home(struct region span)
{
    if (coherence_is_oversubscribed(coherence))
        assert_int_equal(coherence_fetch(coherence, &(struct demand){0}, &span, NULL), 0);
    coherence_overwritten(coherence, span);
    carry_out((struct use){span, TOUCH_OVERWRITE, HOME});
}

static void gather(void)
{
    assert_int_equal(coherence_gather(coherence, NULL), 0);
    assert_false(coherence_is_remote(coherence));
    carry_out(use_of(0, SIZE, TOUCH_WRITE, HOME));
}

/* Merges tell what a rank has changed by comparing, so holders must agree even on undefined bytes.
 */
static void assert_holders_agree(void)
{
    for (uint64_t at = 0; at < SIZE; at++) {
        const struct rankset *holders = holders_at(array->layout, array->start + at);
        int first = rankset_next(holders, 0);
        assert_true(first <= HOST || !model.latest[at]);
        for (int holder = first; holder >= 0 && holder <= HOST;
             holder = rankset_next(holders, holder + 1))
            assert_int_equal(memory_of(holder)[at],
                             model.latest[at] ? model.latest[at] : memory_of(first)[at]);
    }
}

static struct use random_use(uint64_t *seed, enum touch_kind kind, unsigned rank)
{
    uint64_t length = 1 + unit_random(seed, unit_random(seed, 8) ? 6 : 200);
    struct use use = use_of(unit_random(seed, SIZE - 400), length, kind, rank);
    if (length < 7 && !unit_random(seed, 4))
        use.region = region_rows(use.region.start, length, 7 + unit_random(seed, 12), 20);
    return use;
}

static void run_randomly(uint64_t seed, bool may_gather)
{
    for (int turn = 0; turn < 2500; turn++) {
        uint64_t choice = unit_random(&seed, 1000);
        struct use use = random_use(&seed, unit_random(&seed, 3), unit_random(&seed, TEST_RANKS));
        if (choice < 2) {
            coherence_discard(coherence, array);
            memset(model.latest, 0, sizeof model.latest);
        } else if (choice < 3 && may_gather) {
            gather();
        } else if (choice < 150) {
            run_at_home((struct use){use.region, use.kind, HOME});
        } else if (choice < 350) {
            overwrite_at_home(region_span(use.region.start, use.region.length));
        } else if (choice < 450) {
            run_on_ranks((struct use[]){{use.region, TOUCH_READ, 1}, {use.region, TOUCH_READ, 2}},
                         2);
        } else {
            run_on_rank(use);
        }
        assert_holders_agree();
    }
}

static void every_use_finds_the_latest_bytes(void **state)
{
    (void)state;
    run_randomly(1, true);
    gather();
}

static void the_same_holds_while_home_is_oversubscribed(void **state)
{
    (void)state;
    assert_null(coherence_allocate(coherence, GPU_BYTES, 1, false));
    struct allocation *large = coherence_allocate(coherence, GPU_BYTES, 1, true);
    assert_true(coherence_is_oversubscribed(coherence));
    run_randomly(2, false);
    assert_int_equal(coherence_gather(coherence, NULL), -1);
    coherence_free(coherence, large);
    gather();
    assert_false(coherence_is_oversubscribed(coherence));
}

static void many_small_copies_leave_a_bounded_layout(void **state)
{
    (void)state;
    for (int is_oversubscribed = 0; is_oversubscribed < 2; is_oversubscribed++) {
        if (is_oversubscribed)
            coherence_allocate(coherence, GPU_BYTES, 1, true);
        run_on_rank(use_of(0, SIZE, TOUCH_OVERWRITE, 1));
        for (uint64_t at = 0; at < SIZE; at += 4) {
            overwrite_at_home(region_span(array->start + at, 2));
            assert_true(array->layout->bands.count < 200);
        }
        assert_holders_agree();
    }
}

static uint64_t bytes_sent_by_ranks(void)
{
    uint64_t bytes = 0;
    for (int rank = 0; rank < TEST_RANKS; rank++)
        bytes += model.sent[rank];
    return bytes;
}

static void blank_and_discarded_bytes_are_never_shipped(void **state)
{
    (void)state;
    run_on_rank(use_of(0, 100, TOUCH_WRITE, 1));
    assert_int_equal(model.sent[ZEROS], 0);
    run_on_ranks((struct use[]){use_of(100, 50, TOUCH_READ, 2), use_of(100, 50, TOUCH_READ, 3)}, 2);
    assert_int_equal(model.sent[ZEROS], 2 * 50);
    assert_int_equal(bytes_sent_by_ranks(), 0);
    gather();
    assert_int_equal(bytes_sent_by_ranks(), 100);

    run_on_rank(use_of(0, SIZE, TOUCH_OVERWRITE, 1));
    coherence_discard(coherence, array);
    memset(model.latest, 0, sizeof model.latest);
    run_on_rank(use_of(0, 100, TOUCH_OVERWRITE, 2));
    gather();
    assert_int_equal(bytes_sent_by_ranks(), 200);
}

static void a_forecast_moves_nothing_and_is_undone(void **state)
{
    (void)state;
    run_on_rank(use_of(0, 100, TOUCH_OVERWRITE, 1));
    struct layout *before = layout_retain(array->layout);
    uint64_t version = array->version;
    struct demand demand = demand_of((struct use[]){use_of(40, 100, TOUCH_WRITE, 2)}, 1);
    coherence_begin_guessing(coherence);
    const uint64_t bytes[] = {60, 140, 0};
    for (int i = 0; i < 3; i++) {
        if (i == 2)
            coherence_try_discard(coherence, array);
        struct plan *plan = coherence_try(coherence, i == 1 ? NULL : &demand);
        assert_int_equal(plan->bytes, bytes[i]);
        plan_destroy(plan);
    }
    coherence_undo_trials(coherence);
    assert_true(array->layout == before && array->version == version && bytes_sent_by_ranks() == 0);
    layout_release(before);
    demand_clear(&demand);
}

static void a_demand_is_void_once_the_heap_changes_within_its_reach(void **state)
{
    (void)state;
    struct use use = use_of(0, SIZE, TOUCH_READ, 1);
    const use_list uses = {&use, 1};
    uint64_t stamp = 0;
    assert_false(coherence_still_holds(coherence, &stamp, NULL));
    struct allocation *next = coherence_allocate(coherence, SIZE, 1, false);
    assert_true(coherence_still_holds(coherence, &stamp, &uses));
    use.region.length = next->start + 1 - array->start;
    coherence_free(coherence, next);
    assert_false(coherence_still_holds(coherence, &stamp, &uses));
    assert_true(coherence_still_holds(coherence, &stamp, &uses));

    /* Also if that was long ago. */
    coherence_allocate(coherence, SIZE, 1, false);
    for (int i = 0; i < 1000; i++)
        coherence_allocate(coherence, SIZE, 1, false);
    assert_false(coherence_still_holds(coherence, &stamp, &uses));
}

/* A launch that reads as many bytes as the largest index in the array says, or else very many. */
enum { UNINSPECTED = 1 << 20, INDEX_BYTES = SIZE / 2 };

static struct split *cut(const struct cutter *cutter, const struct split_request *request,
                         struct error *error)
{
    (void)cutter, (void)error;
    struct index_array indices = {region_span(array->start, INDEX_BYTES), 4};
    struct intervals values = intervals_from(0, UNINSPECTED);
    if (request->inspector)
        request->inspector->values(request->inspector, &indices, &values);
    int64_t high = values.at[values.count - 1].high;
    struct split *split = xmemdup(&(struct split){.ranks = 1}, sizeof *split);
    VEC_PUSH(split->uses, (struct use){region_span(0, high)});
    return split;
}

/* Returns the bound that the split relies on, when the largest index really is `high`. */
static uint64_t inspect(struct evidence *evidence, int64_t high, enum touch_kind kind)
{
    struct use use = use_of(0, SIZE, kind, HOME);
    struct split whole = {.uses = {&use, 1}, .demand = demand_of(&use, 1)};
    fake->high = high;
    struct split *split =
        inspector_cut(coherence, &(struct cutter){cut}, (struct split_request){.whole = &whole},
                      &(struct inspections){0}, evidence, &ledger, NULL);
    uint64_t bound = split->uses.at->region.length;
    split_destroy(split);
    demand_clear(&whole.demand);
    return bound;
}

static void write_somehow(int way)
{
    if (way == 0)
        run_on_rank(use_of(8, 4, TOUCH_WRITE, 2));
    else if (way == 1)
        run_at_home(use_of(8, 4, TOUCH_WRITE, HOME));
    else if (way == 2)
        overwrite_at_home(region_span(array->start + 8, 4));
    else if (way == 3)
        gather();
    else
        coherence_discard(coherence, array);
}

static void inspected_bounds_last_until_their_array_may_be_written(void **state)
{
    (void)state;
    struct evidence evidence = {0};
    run_on_rank(use_of(0, SIZE, TOUCH_OVERWRITE, 1));
    assert_int_equal(inspect(&evidence, 100, TOUCH_READ), 100);
    for (int way = 0; way < 5; way++) {
        run_at_home(use_of(0, SIZE, TOUCH_READ, HOME));
        run_on_rank(use_of(0, SIZE, TOUCH_READ, 3));
        assert_true(evidence_holds(coherence, &evidence));
        assert_int_equal(inspect(&evidence, 999, TOUCH_READ), 100 + way);
        write_somehow(way);
        coherence_acquire(coherence, &(struct demand){0});
        assert_false(evidence_holds(coherence, &evidence));
        /* Discarded bytes count as zeros. */
        assert_int_equal(inspect(&evidence, 101 + way, TOUCH_READ), way < 4 ? 101 + way : 0);
    }
    assert_int_equal(inspect(&evidence, 100, TOUCH_WRITE), UNINSPECTED);
    assert_int_equal(evidence.witnesses.count, 0);
}

static void bounds_found_while_home_is_at_work_are_only_guesses(void **state)
{
    (void)state;
    struct evidence evidence = {0};
    gather();
    assert_int_equal(inspect(&evidence, 100, TOUCH_READ), 100);
    assert_true(evidence_holds(coherence, &evidence));
    coherence_acquire(coherence, &(struct demand){0});
    assert_false(evidence_holds(coherence, &evidence));
    assert_int_equal(inspect(&evidence, 200, TOUCH_READ), 200);

    /* Nothing is moved for a guess, so it cannot put an index together. */
    run_on_rank(use_of(2, 4, TOUCH_OVERWRITE, 1));
    coherence_begin_guessing(coherence);
    assert_int_equal(inspect(&evidence, 300, TOUCH_READ), UNINSPECTED);
    assert_int_equal(bytes_sent_by_ranks(), 0);
    coherence_acquire(coherence, &(struct demand){0});
    assert_int_equal(inspect(&evidence, 300, TOUCH_READ), 300);
    assert_int_equal(bytes_sent_by_ranks(), 4);
    evidence_clear(&evidence);
}

static void check_questions(void *context, const struct command *command)
{
    const struct question *all = command->parts[PART_QUESTIONS].data;
    for (size_t i = 0; i < COMMAND_COUNT(command, PART_QUESTIONS, struct question); i++) {
        for (uint64_t at = 0; at < SIZE; at++) {
            if (!region_has(all[i].array.region, array->start + at))
                continue;
            assert_int_equal(memory_of(all[i].rank)[at], model.latest[at]);
            ++*(unsigned *)context;
        }
    }
    run_transfers(NULL, command);
}

static void each_index_is_inspected_once_by_a_rank_that_holds_it(void **state)
{
    (void)state;
    struct evidence evidence = {0};
    unsigned scanned = 0;
    run_on_rank(use_of(0, SIZE, TOUCH_OVERWRITE, 1));
    run_on_rank(use_of(400, 200, TOUCH_OVERWRITE, 2));
    run_on_rank((struct use){region_rows(array->start + 8, 12, 40, 30), TOUCH_OVERWRITE, 3});
    fake->observe = check_questions;
    fake->context = &scanned;
    assert_int_equal(inspect(&evidence, 100, TOUCH_READ), 100);
    assert_int_equal(scanned, INDEX_BYTES);
    assert_int_equal(bytes_sent_by_ranks(), 0);
    evidence_clear(&evidence);
}

/* Whether the split may run again, when the largest index has become `high`. */
static bool review(struct evidence *evidence, int64_t high)
{
    struct use use = use_of(0, SIZE, TOUCH_READ, HOME);
    struct split whole = {.demand = demand_of(&use, 1)};
    fake->high = high;
    bool holds = inspector_review(coherence, &whole, evidence, &ledger);
    demand_clear(&whole.demand);
    return holds;
}

static void a_split_outlives_writes_that_leave_its_indices_within_their_bounds(void **state)
{
    (void)state;
    struct evidence evidence = {0};
    run_on_rank(use_of(0, SIZE, TOUCH_OVERWRITE, 1));
    inspect(&evidence, 100, TOUCH_READ);
    ledger = (struct ledger){.cost = 1, .saving = INFINITY};
    run_on_rank(use_of(INDEX_BYTES, 4, TOUCH_WRITE, 2));
    assert_true(review(&evidence, 999));
    assert_int_equal(fake->counts[COMMAND_INSPECT], 1);

    /* Only so many writes are remembered. */
    run_on_rank(use_of(INDEX_BYTES - 4, 4, TOUCH_WRITE, 2));
    for (int i = 0; i < 40; i++)
        run_on_rank(use_of(INDEX_BYTES, 4, TOUCH_WRITE, 2));
    assert_true(review(&evidence, 90));
    assert_int_equal(fake->counts[COMMAND_INSPECT], 2);
    for (int64_t high = 10; high <= 101; high += 91) {
        run_on_rank(use_of(0, 4, TOUCH_WRITE, 2));
        assert_false(review(&evidence, high));
    }
    evidence_clear(&evidence);
}

static void labels_that_have_changed_once_get_some_room(void **state)
{
    (void)state;
    struct evidence evidence = {0};
    run_on_rank(use_of(0, SIZE, TOUCH_OVERWRITE, 1));
    assert_int_equal(inspect(&evidence, 1590, TOUCH_READ), 1590);
    ledger = (struct ledger){.cost = 1, .saving = INFINITY};
    run_on_rank(use_of(0, 4, TOUCH_WRITE, 2));
    assert_false(review(&evidence, 1600));
    assert_int_equal(inspect(&evidence, 1600, TOUCH_READ), 1700);
    ledger.saving = INFINITY;
    for (int64_t high = 1699; high <= 1701; high++) {
        run_on_rank(use_of(0, 4, TOUCH_WRITE, 2));
        assert_int_equal(review(&evidence, high), high <= 1700);
    }
    evidence_clear(&evidence);
}

static void a_list_is_left_alone_while_its_rewrites_cost_more_than_they_save(void **state)
{
    (void)state;
    struct evidence evidence = {0};
    int64_t high = 100;
    fake->low = high / 2; /* so that they are no labels */
    run_on_rank(use_of(0, SIZE, TOUCH_OVERWRITE, 1));
    /* A cut costs ten launches' savings. At first the list lasts for twenty, and then for one. */
    for (int step = 0; step < 140; step++) {
        if (step % 20 == 0 || step > 100)
            run_on_rank(use_of(0, 4, TOUCH_WRITE, 2)), high++;
        if (!step || !review(&evidence, high))
            assert_int_equal(inspect(&evidence, high, TOUCH_READ),
                             step <= 102 ? high : UNINSPECTED);
        ledger.cost = 10;
        ledger.saving = 1;
    }
    assert_int_equal(fake->counts[COMMAND_INSPECT], 8);
    for (int step = 0; step < 10; step++)
        assert_true(review(&evidence, high));
    assert_false(review(&evidence, high));
    assert_int_equal(inspect(&evidence, high, TOUCH_READ), high);
    evidence_clear(&evidence);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_use_finds_the_latest_bytes, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_same_holds_while_home_is_oversubscribed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(many_small_copies_leave_a_bounded_layout, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(blank_and_discarded_bytes_are_never_shipped, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_forecast_moves_nothing_and_is_undone, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_demand_is_void_once_the_heap_changes_within_its_reach,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(inspected_bounds_last_until_their_array_may_be_written,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(bounds_found_while_home_is_at_work_are_only_guesses, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(each_index_is_inspected_once_by_a_rank_that_holds_it,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_split_outlives_writes_that_leave_its_indices_within_their_bounds, set_up, tear_down),
        cmocka_unit_test_setup_teardown(labels_that_have_changed_once_get_some_room, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            a_list_is_left_alone_while_its_rewrites_cost_more_than_they_save, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
