/* Which times of long launches move the shares, if the balance is looked at after each launch. */
#include "common/unit.h"
#include "runtime/jit/tuner.h"
#include "runtime/plan/shares.h"

enum { RANKS = 7, SLOW_RANK = 2, LAUNCHES = 24, NEVER = -1 };

static const float USUAL_MILLISECONDS = 140;

/* Each rank's tuner has two events, which are both the address of its fake_rank. */
static struct fake_rank {
    struct tuner *tuner;
    float timed;    /* the milliseconds of the last launch that had events around it, */
    int ends_after; /* which is over once so many launches have been made */
} ranks[RANKS], *current;

static int launches, queued;
static float milliseconds;

static CUresult create_event(CUevent *event, unsigned flags)
{
    (void)flags;
    *event = (CUevent)current;
    return CUDA_SUCCESS;
}

static CUresult record_event(CUevent event, CUstream stream)
{
    (void)stream;
    struct fake_rank *rank = (struct fake_rank *)event;
    rank->timed = milliseconds;
    rank->ends_after = launches + queued;
    return CUDA_SUCCESS;
}

static CUresult query_event(CUevent event)
{
    return launches >= ((struct fake_rank *)event)->ends_after ? CUDA_SUCCESS
                                                               : CUDA_ERROR_NOT_READY;
}

static CUresult read_events(float *elapsed, CUevent start, CUevent end)
{
    (void)start;
    *elapsed = ((struct fake_rank *)end)->timed;
    return CUDA_SUCCESS;
}

static CUresult succeed(void)
{
    return CUDA_SUCCESS;
}

static struct estimate launch_on(struct fake_rank *rank)
{
    char parameters[sizeof(struct box_parameter)] = {0};
    struct box_launch launch = {.launch = {{1000 * RANKS, 1, 1}, {32, 1, 1}},
                                .hints = {USUAL_MILLISECONDS / 1e3},
                                .parameters = {parameters, sizeof parameters}};
    const struct box share = {.count = {1000, 1, 1}};
    current = rank;
    struct estimate estimate = tuner_prepare(rank->tuner, &launch, &share);
    assert_int_equal(tuner_launch(rank->tuner, &launch, &share), CUDA_SUCCESS);
    return estimate;
}

/*
 * One rank takes `factor` times as long for the launches from `first` to `last`, and each rank has
 * `depth` launches queued. Returns the launch after which the shares change, or NEVER.
 */
static int launch_that_moves_shares(float factor, int first, int last, int depth)
{
    struct device device = {0};
    struct compiler compiler = {&device};
    struct signature signature = {0};
    struct source source = {&compiler, .signature = &signature};
    struct code plain = {.source = &source};
    struct shares shares;
    int moved = NEVER;
    shares_start_equal(&shares, RANKS);
    queued = depth;
    for (int rank = 0; rank < RANKS; rank++)
        ranks[rank].tuner = tuner_create(&plain, &compiler, TUNE_NEVER);
    for (launches = 0; launches < LAUNCHES && moved == NEVER; launches++) {
        double seconds[RANKS];
        bool are_settled = true;
        for (int rank = 0; rank < RANKS; rank++) {
            bool is_slow = rank == SLOW_RANK && first <= launches && launches <= last;
            milliseconds = USUAL_MILLISECONDS * (is_slow ? factor : 1);
            struct estimate estimate = launch_on(&ranks[rank]);
            seconds[rank] = estimate.seconds;
            are_settled &= !estimate.is_unsettled;
        }
        moved = shares_balance(&shares, seconds, are_settled) ? launches : NEVER;
    }
    for (int rank = 0; rank < RANKS; rank++)
        tuner_destroy(ranks[rank].tuner);
    code_unload(&plain);
    return moved;
}

static void one_slow_launch_moves_nothing(void **state)
{
    (void)state;
    for (int depth = 1; depth <= 3; depth++)
        for (int slow = 0; slow < LAUNCHES; slow++)
            assert_int_equal(launch_that_moves_shares(1.5F, slow, slow, depth), NEVER);
}

static void a_slow_rank_does_once_two_times_say_so(void **state)
{
    (void)state;
    assert_int_equal(launch_that_moves_shares(1.2F, 0, LAUNCHES, 1), 4);
    assert_int_equal(launch_that_moves_shares(1.2F, 12, LAUNCHES, 1), 16);
}

static void a_far_slower_one_does_after_its_first(void **state)
{
    (void)state;
    assert_int_equal(launch_that_moves_shares(3, 0, LAUNCHES, 3), 5);
}

int main(void)
{
    cuda.cuEventCreate = create_event;
    cuda.cuEventRecord = record_event;
    cuda.cuEventQuery = query_event;
    cuda.cuEventElapsedTime = read_events;
    cuda.cuEventDestroy = (void *)succeed;
    cuda.cuLaunchKernel = (void *)succeed;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_slow_launch_moves_nothing),
        cmocka_unit_test(a_slow_rank_does_once_two_times_say_so),
        cmocka_unit_test(a_far_slower_one_does_after_its_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
