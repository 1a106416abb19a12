#include "runtime/operations/operation.h"

#include "runtime/operations/overlap.h"

void kept_plan_clear(struct kept_plan *kept)
{
    plan_destroy(kept->plan);
    split_destroy(kept->parts);
    overlap_part_release(kept->overlap);
    *kept = (struct kept_plan){0};
}

bool operation_fits_ranks(const struct operation *operation)
{
    const struct kernel *kernel = operation->kernel;
    return !operation->obstacle && kernel->state == KERNEL_LOADED &&
           launch_block_threads(&operation->launch) <= kernel->block_threads_max &&
           operation->launch.shared_bytes <= kernel->shared_bytes_max;
}

void operation_drop_stages(struct operation *operation)
{
    VEC_EACH (stage, operation->stages)
        operation_destroy(*stage);
    VEC_FREE(operation->stages);
    operation->runs_in_stages = false;
    operation->scheme = NULL;
    operation->scratch = NULL;
}

void operation_drop_placement(struct operation *operation)
{
    operation_drop_stages(operation);
    for (int i = 0; i < PLANS_KEPT; i++)
        kept_plan_clear(&operation->plans[i]);
    split_destroy(operation->split);
    free(operation->reason);
    evidence_clear(&operation->evidence);
    operation->split = NULL;
    operation->reason = NULL;
    operation->has_memory = false;
}

void operation_drop_survey(struct operation *operation)
{
    operation_drop_placement(operation);
    split_destroy(operation->whole);
    pointers_clear(&operation->pointers);
    free(operation->obstacle);
    VEC_FREE(operation->reach);
    operation->whole = NULL;
    operation->obstacle = NULL;
    operation->is_surveyed = false;
}

void operation_destroy(struct operation *operation)
{
    operation_drop_survey(operation);
    ledger_clear(&operation->ledger);
    free((void *)operation->launch.args);
    free(operation->last_arguments);
    free(operation->arguments);
    free(operation->name);
    free(operation);
}
