#include "runtime/executor/ranks.h"

struct vote ranks_command(struct ranks *ranks, const struct command *command)
{
    ranks->is_unfenced |= command->type == COMMAND_RUN || command->type == COMMAND_REPEAT;
    if (command->ends_with_fence) {
        ranks->is_unfenced = false;
        ranks->fences++;
    }
    return ranks->command(ranks, command);
}

void ranks_flush(struct ranks *ranks)
{
    if (ranks->holds_commands)
        ranks->command(ranks, &(struct command){COMMAND_NOTHING});
}

static uint64_t fence(struct ranks *ranks, bool may_wait)
{
    if (ranks->is_unfenced) {
        ranks->is_unfenced = false;
        ranks->fences++;
        ranks->command(ranks, &(struct command){COMMAND_FENCE, .may_wait = may_wait});
    }
    return ranks->fences;
}

uint64_t ranks_fence(struct ranks *ranks)
{
    uint64_t number = fence(ranks, false);
    ranks_flush(ranks);
    return number;
}

uint64_t ranks_fence_lazily(struct ranks *ranks)
{
    return fence(ranks, true);
}

CUresult ranks_wait(struct ranks *ranks)
{
    uint64_t number = ranks_fence(ranks);
    for (struct backoff backoff = {0}; ranks->finished.fence < number;)
        ranks->pause(ranks, &backoff);
    return (CUresult)ranks->finished.fault;
}

bool ranks_are_direct_within_nodes(const struct ranks *ranks)
{
    for (unsigned rank = 1; rank < ranks->count; rank++)
        if (strcmp(ranks->infos[rank].node, ranks->infos[rank - 1].node) == 0 &&
            !rankset_has(&ranks->direct, rank))
            return false;
    return !(ranks->nccl_links >> LINK_DIRECT & 1);
}

bool ranks_share_gpu(const struct ranks *ranks, unsigned rank)
{
    const struct rank_info *infos = ranks->infos;
    for (unsigned other = 0; other < rank; other++)
        if (have_same_gpu(&infos[other], &infos[rank]))
            return true;
    return false;
}
