#include "runtime/daemon/memory.h"

#include <unistd.h>

#include "runtime/daemon/report.h"
#include "runtime/rank/chunks.h"
#include "runtime/rank/device.h"

static struct rankset backers[HEAP_CHUNKS];
static uint32_t chunks_used; /* none from here on is backed */

void memory_release(const chunk_list *chunks)
{
    if (!chunks->count)
        return;
    VEC_EACH (entry, *chunks) {
        if (entry->rank == HOME)
            coordinator_reply((struct reply){REPLY_UNMAP, .address = chunk_start(entry->chunk)},
                              NULL, 0, -1);
        rankset_remove(&backers[entry->chunk], entry->rank);
    }
    struct command command = {COMMAND_RELEASE};
    COMMAND_PART(command, PART_CHUNKS, *chunks);
    executor_command(&command);
}

/* Releases the chunks from `first` to `last` that hold no allocation. */
static void release_unused(uint32_t first, uint32_t last)
{
    chunk_list chunks = {0};
    for (uint32_t chunk = first; chunk <= last; chunk++) {
        if (directory_overlaps(&coordinator.directory, chunk_start(chunk), chunk_start(chunk + 1)))
            continue;
        RANKSET_EACH (rank, &backers[chunk])
            VEC_PUSH(chunks, (struct rank_chunk){rank, chunk});
    }
    memory_release(&chunks);
    VEC_FREE(chunks);
}

static void discard(struct allocation *allocation)
{
    uint32_t first = chunk_of(allocation->start), last = chunk_of(allocation->end - 1);
    directory_free(&coordinator.directory, allocation);
    /* The first chunk stays, so that a loop of small allocations costs no mapping. */
    release_unused(first ? first : 1, last);
}

static bool back_home(uint32_t chunk)
{
    if (rankset_has(&backers[chunk], HOME))
        return true;
    int fd = chunk_back(chunk) == CUDA_SUCCESS ? chunk_export(chunk) : -1;
    if (fd < 0) {
        chunk_unback(chunk);
        return false;
    }
    rankset_add(&backers[chunk], HOME);
    chunks_used = chunk < chunks_used ? chunks_used : chunk + 1;
    coordinator_reply((struct reply){REPLY_MAP, .address = chunk_start(chunk)}, NULL, 0, fd);
    close(fd);
    return true;
}

uint64_t memory_allocate(uint64_t size)
{
    size_t total = 0;
    cuda.cuDeviceTotalMem(&total, device.id);
    struct allocation *allocation =
        size <= total ? directory_allocate(&coordinator.directory, size) : NULL;
    if (!allocation)
        return 0;
    for (uint32_t chunk = chunk_of(allocation->start); chunk_start(chunk) < allocation->end;
         chunk++) {
        if (!back_home(chunk)) {
            discard(allocation);
            return 0;
        }
    }
    return allocation->start;
}

void memory_free(uint64_t address)
{
    coordinator_wait();
    struct allocation *allocation = directory_find(&coordinator.directory, address);
    if (allocation)
        discard(allocation);
    if (!coordinator.directory.spread)
        policy_end_spell(&coordinator.policy);
}

void memory_reset(void)
{
    coordinator_wait();
    directory_clear(&coordinator.directory);
    release_unused(0, chunks_used ? chunks_used - 1 : 0);
    chunks_used = 0;
    coordinator.policy = (struct policy){0};
    coordinator.fault = CUDA_SUCCESS;
    struct vote vote = executor_command(&(struct command){COMMAND_RESET});
    if (vote.result != CUDA_SUCCESS) {
        log_line("rank %u cannot recover, so the rest of the job runs on one GPU: %s", vote.rank,
                 driver_error(vote.result));
        coordinator.never_splits = "a rank could not recover from an earlier kernel's fault";
    }
}

void memory_claim_chunks(const use_list *uses, chunk_list *chunks)
{
    VEC_EACH (use, *uses) {
        uint32_t last = chunk_of(region_end(use->region) - 1);
        for (uint32_t chunk = chunk_of(use->region.start); chunk <= last && chunk < chunks_used;
             chunk++) {
            if (rankset_has(&backers[chunk], HOME) && !rankset_has(&backers[chunk], use->rank)) {
                VEC_PUSH(*chunks, (struct rank_chunk){use->rank, chunk});
                rankset_add(&backers[chunk], use->rank);
            }
        }
    }
}

struct plan *memory_plan_home(const struct demand *demand)
{
    struct plan *plan = demand ? plan_make(demand, NULL) : NULL;
    if (plan)
        return plan;
    struct demand everything = {0};
    if (coordinator.directory.spread) {
        VEC_EACH (allocation, coordinator.directory.allocations)
            demand_home(&everything, *allocation);
    }
    plan = plan_make(&everything, NULL);
    demand_clear(&everything);
    return plan;
}

void memory_move(struct plan *plan)
{
    if (plan->transfers.count) {
        struct command command = {COMMAND_STEP, STEP_MOVE};
        COMMAND_PART(command, PART_TRANSFERS, plan->transfers);
        executor_command(&command);
        coordinator.unfinished = true;
        report_moved(plan->bytes);
    }
    plan_commit(plan, &coordinator.directory);
    bool was_in_spell = coordinator.policy.in_spell;
    policy_book(&coordinator.policy, 0, policy_cost(&coordinator.machine, plan));
    if (!coordinator.directory.spread)
        policy_end_spell(&coordinator.policy);
    if (was_in_spell && !coordinator.policy.in_spell)
        coordinator_revoke();
    plan_destroy(plan);
    coordinator_wait();
}

void memory_use_at_home(struct region region, enum touch_kind kind)
{
    struct demand demand = {0};
    demand_add(&demand, &coordinator.directory, (struct use){region, kind, HOME});
    memory_move(memory_plan_home(&demand));
    demand_clear(&demand);
}
