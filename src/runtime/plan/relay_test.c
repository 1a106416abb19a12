/* Relays on jobs of many shapes, against a model of which rank has which cell of an array. */
#include "common/unit.h"

#include "runtime/plan/relay.h"

enum { CELLS = 1024 };

struct job {
    struct directory directory;
    uint64_t start, cell;
    unsigned ranks;
    uint32_t nodes[RANKS_MAX];
    struct demand demand;
    /* By cell. */
    struct rankset current[CELLS], needers[CELLS], writers[CELLS];
};

static struct job job;

static void start_job(unsigned ranks, uint64_t cell)
{
    job = (struct job){{(uint64_t)1 << 40, (uint64_t)1 << 41}, .cell = cell, ranks};
    job.start = directory_allocate(&job.directory, CELLS * cell, 1)->start;
    for (int i = 0; i < CELLS; i++)
        rankset_add(&job.current[i], HOME);
}

static void use_cells(unsigned rank, enum touch_kind kind, struct region cells)
{
    struct region bytes = region_rows(job.start + cells.start * job.cell, cells.length * job.cell,
                                      cells.stride * job.cell, cells.count);
    demand_add(&job.demand, &job.directory, (struct use){bytes, kind, rank});
    for (uint64_t i = cells.start; i < region_end(cells); i++) {
        if (region_has(cells, i))
            rankset_add(&job.needers[i], rank);
        if (region_has(cells, i) && kind != TOUCH_READ)
            rankset_add(&job.writers[i], rank);
    }
}

/* A sender must have had the cell before the phase began, and a receiver must need and lack it. */
static void check_transfer(const struct transfer *transfer, const struct rankset *before)
{
    struct region rows = transfer->region;
    assert_int_equal((rows.start - job.start) % job.cell + rows.length % job.cell, 0);
    for (uint64_t at = rows.start; at < region_end(rows); at += job.cell) {
        size_t i = (at - job.start) / job.cell;
        if (!region_has(rows, at))
            continue;
        if (!rankset_has(&before[i], transfer->from) ||
            !rankset_has(&job.needers[i], transfer->to) ||
            rankset_has(&job.current[i], transfer->to) ||
            (rankset_has(&job.writers[i], transfer->from) && !transfer->overwritten))
            fail_msg("cell %zu must not go so from rank %u to %u", i, transfer->from, transfer->to);
        rankset_add(&job.current[i], transfer->to);
    }
}

/* Plans and checks the uses so far. The caller destroys the plan. */
static struct plan *run_step(bool on_one_node)
{
    static struct rankset before[CELLS];
    struct plan *plan = plan_make_across(&job.demand, on_one_node ? NULL : job.nodes, NULL);
    assert_non_null(plan);
    int phase = -1;
    VEC_EACH (transfer, plan->transfers) {
        assert_in_range(transfer->phase, phase < 0 ? 0 : phase, phase + 1);
        if (transfer->phase != phase)
            memcpy(before, job.current, sizeof before);
        phase = transfer->phase;
        check_transfer(transfer, before);
    }
    for (int i = 0; i < CELLS; i++) {
        struct rankset lacking = rankset_without(&job.needers[i], &job.current[i]);
        assert_int_equal(rankset_count(&lacking), 0);
        job.current[i] = rankset_count(&job.writers[i]) ? job.writers[i] : job.current[i];
        job.needers[i] = job.writers[i] = (struct rankset){0};
    }
    plan_commit(plan, &job.directory);
    demand_clear(&job.demand);
    return plan;
}

static void write_shares(bool interleaved)
{
    for (unsigned rank = 0; rank < job.ranks; rank++) {
        unsigned first = rank * CELLS / job.ranks, end = (rank + 1) * CELLS / job.ranks;
        use_cells(rank, TOUCH_WRITE,
                  interleaved ? region_rows(rank, 1, job.ranks, CELLS / job.ranks)
                              : region_span(first, end - first));
    }
}

static void read_randomly(uint64_t *seed)
{
    uint64_t absent = unit_random(seed, 3) * 3, partial = unit_random(seed, 3) * 4;
    for (unsigned rank = 0; rank < job.ranks; rank++) {
        uint64_t first = unit_random(seed, 8) < partial ? unit_random(seed, CELLS) : 0;
        uint64_t length = first ? 1 + unit_random(seed, CELLS - first) : CELLS;
        if (unit_random(seed, 8) >= absent)
            use_cells(rank, TOUCH_READ, region_span(first, length));
    }
}

static void random_jobs_get_every_cell_once(void **state)
{
    (void)state;
    unsigned deep = 0;
    for (uint64_t run = 1; run <= 60; run++) {
        uint64_t seed = run, per_node = 1 + unit_random(&seed, run % 2 ? 2 : 9);
        start_job(4 + unit_random(&seed, run % 3 ? 200 : 20), unit_random(&seed, 2) ? 8 : 1 << 16);
        for (unsigned rank = 1; rank < job.ranks; rank++)
            job.nodes[rank] = unit_random(&seed, per_node) ? job.nodes[rank - 1] : rank;
        for (int step = 0; step < 6; step++) {
            uint64_t kind = unit_random(&seed, 3);
            if (kind != 0)
                write_shares(!unit_random(&seed, 4));
            if (kind != 1)
                read_randomly(&seed);
            struct plan *plan = run_step(run % 7 == 0);
            deep += plan->transfers.count && VEC_LAST(plan->transfers).phase > 1;
            plan_destroy(plan);
        }
        directory_clear(&job.directory);
    }
    assert_in_range(deep, 30, 300);
}

static void check_all_gather(unsigned per_node, size_t most_for_a_rank)
{
    start_job(RANKS_MAX, 8192);
    for (unsigned rank = 0; rank < RANKS_MAX; rank++)
        job.nodes[rank] = rank / per_node;
    write_shares(false);
    plan_destroy(run_step(false));
    for (unsigned rank = 0; rank < RANKS_MAX; rank++)
        use_cells(rank, TOUCH_READ, region_span(0, CELLS));
    struct plan *plan = run_step(false);

    uint64_t crossing = 0, sent[RANKS_MAX] = {0}, received[RANKS_MAX] = {0};
    VEC_EACH (transfer, plan->transfers) {
        if (job.nodes[transfer->from] != job.nodes[transfer->to])
            crossing += region_bytes(transfer->region);
        assert_in_range(++sent[transfer->from], 1, most_for_a_rank);
        assert_in_range(++received[transfer->to], 1, most_for_a_rank);
    }
    assert_int_equal(crossing, (RANKS_MAX / per_node - 1) * CELLS * job.cell);
    plan_destroy(plan);
    directory_clear(&job.directory);
}

static void an_all_gather_of_1024_takes_tens_of_transfers_a_rank(void **state)
{
    (void)state;
    check_all_gather(1, 33);
    check_all_gather(2, 40);
    check_all_gather(8, 40);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_jobs_get_every_cell_once),
        cmocka_unit_test(an_all_gather_of_1024_takes_tens_of_transfers_a_rank),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
