#include "runtime/daemon/survey.h"

#include <math.h>

#include "common/clock.h"
#include "runtime/rank/chunks.h"
#include "runtime/rank/executor.h"
#include "runtime/rank/neighbours.h"

enum { THREADS_TO_FILL_PROCESSOR = 512 };

enum { SMALL_BYTES = 64, LARGE_BYTES = 16 << 20, ROUNDS = 3, REPEATS_MAX = 64 };

/* The CPU device has no cache of compiled kernels. */
static const double FIRST_ON_GPU = 5e-3, FIRST_ON_CPU = 50e-3;

/* A round of trials lasts about this many seconds. */
static const double ROUND_SECONDS = 1e-3;

bool survey_shares_gpu(const struct card *cards, unsigned rank)
{
    for (unsigned other = 0; other < rank; other++)
        if (memcmp(cards[other].uuid, cards[rank].uuid, sizeof cards->uuid) == 0)
            return true;
    return false;
}

struct machine survey_cards(const struct card *cards, unsigned ranks)
{
    static uint32_t nodes[RANKS_MAX];
    struct machine machine = {.instructions = cards->instructions,
                              .memory = cards->memory,
                              .threads = (cards->cpu_device ? 1.0 : cards->processors) *
                                         THREADS_TO_FILL_PROCESSOR,
                              .near = {40e-6, 20e9},
                              .far = {40e-6, 2e9},
                              .nodes = nodes,
                              .first = cards->cpu_device ? FIRST_ON_CPU : FIRST_ON_GPU};
    for (unsigned rank = 1; rank < ranks; rank++) {
        nodes[rank] = strcmp(cards[rank].node, cards[rank - 1].node) == 0 ? nodes[rank - 1] : rank;
        machine.takes_turns |= !cards[rank].concurrent && survey_shares_gpu(cards, rank);
    }
    return machine;
}

static void finish(void)
{
    executor_command(&(struct command){COMMAND_WAIT});
}

/* Seconds for each of a row of steps with these transfers, in the best of a few rounds. */
static double time_steps(const struct transfer *transfers, size_t count)
{
    struct command step = {COMMAND_STEP, STEP_MOVE};
    step.parts[PART_TRANSFERS].data = transfers;
    step.parts[PART_TRANSFERS].size = count * sizeof *transfers;
    executor_command(&step);
    finish();
    double least = INFINITY;
    for (int round = 0, repeats = 1; round < ROUNDS; round++) {
        double start = clock_seconds();
        for (int i = 0; i < repeats; i++)
            executor_command(&(struct command){COMMAND_REPEAT, STEP_MOVE});
        finish();
        least = fmin(least, (clock_seconds() - start) / repeats);
        repeats = (int)fmin(ceil(ROUND_SECONDS / least), REPEATS_MAX);
    }
    return least;
}

/* Leaves the speed as it is if there is no memory for the trial. */
static void time_link(unsigned peer, struct link_speed *speed)
{
    uint64_t start = chunk_start(0), large = chunk_size < LARGE_BYTES ? chunk_size : LARGE_BYTES;
    const struct rank_chunk chunks[] = {{HOME, 0}, {peer, 0}};
    struct command command = {COMMAND_BACK};
    command.parts[PART_CHUNKS].data = chunks;
    command.parts[PART_CHUNKS].size = sizeof chunks;
    if (executor_command(&command).result == CUDA_SUCCESS) {
        const struct transfer halos[] = {
            {.region = region_span(start, SMALL_BYTES), .from = HOME, .to = peer},
            {.region = region_span(start + SMALL_BYTES, SMALL_BYTES), .from = peer, .to = HOME}};
        const struct transfer bulk = {
            .region = region_span(start, large), .from = HOME, .to = peer};
        speed->latency = time_steps(halos, COUNT_OF(halos));
        speed->rate = (double)large / time_steps(&bulk, 1);
    }
    command.type = COMMAND_RELEASE;
    executor_command(&command);
}

void survey_links(struct machine *machine, unsigned ranks)
{
    /* The last on the node is the likeliest to be behind another switch; one without a map is
     * worse. */
    unsigned near = HOME;
    for (unsigned rank = 1; rank < ranks && !machine->nodes[rank]; rank++)
        if (near == HOME || rankset_has(neighbours_all(), near))
            near = rank;
    if (near != HOME)
        time_link(near, &machine->near);
    if (machine->nodes[ranks - 1])
        time_link(ranks - 1, &machine->far);
}
