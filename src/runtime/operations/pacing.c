#include "runtime/operations/pacing.h"

/* A launch is long if it takes its busiest rank more than this. */
static const double LONG_SECONDS = 20e-3;

/* Beside a launch that is so long, a wait for all ranks costs little. */
static const double ROUND_SECONDS = 1e-3;

static bool shares_gpus(const struct ranks *ranks)
{
    return ranks->count > 1 && ranks_share_gpu(ranks, 1);
}

static bool have_equal_sizes(const struct ranks *ranks)
{
    for (unsigned rank = 1; rank < ranks->count; rank++)
        if (ranks->infos[rank].processors != ranks->infos[HOME].processors)
            return false;
    return true;
}

static bool is_long(const struct placer *placer, const struct operation *operation)
{
    return placer_seconds_on_rank(placer, operation) > LONG_SECONDS;
}

bool pacing_drains(const struct ranks *ranks, const struct placer *placer,
                   const struct operation *operation)
{
    return shares_gpus(ranks) && is_long(placer, operation);
}

void pacing_await_idle(struct ranks *ranks, const struct placer *placer,
                       const struct operation *operation)
{
    /* The wait keeps uploads from running beside the launch, so it is only for MPS itself. */
    bool is_under_mps = placer->machine->sharers > 1 && !placer->machine->takes_turns;
    if (is_under_mps && operation->split->ranks > 1 && is_long(placer, operation) &&
        have_equal_sizes(ranks))
        ranks_wait(ranks);
}

void pacing_await_round(struct rounds *rounds, struct ranks *ranks, const struct placer *placer,
                        const struct operation *operation)
{
    const struct split *split = operation->split;
    if (!placer->is_grouped || split->ranks != 1 || !shares_gpus(ranks) ||
        launch_threads(&operation->launch) > placer->machine->threads ||
        placer_seconds(placer, operation) < ROUND_SECONDS)
        return;
    unsigned rank = 0;
    while (!box_blocks(&split->boxes.at[rank]))
        rank++;
    if (rank < rounds->last_rank)
        ranks_wait(ranks);
    rounds->last_rank = rank;
}
