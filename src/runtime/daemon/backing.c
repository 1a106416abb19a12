#include "runtime/daemon/backing.h"

#include <inttypes.h>
#include <unistd.h>

#include "runtime/daemon/launches.h"
#include "runtime/daemon/memory.h"
#include "runtime/rank/chunks.h"

enum { ALLOCATION_SLACK = 3 << 20 };

typedef VEC(struct rank_chunk) chunk_list;

static struct {
    struct rankset backers[HEAP_CHUNKS];
    uint64_t last_use[HEAP_CHUNKS], clock;
    uint32_t extent; /* no chunk from here on is backed, or holds an allocation */
    uint32_t count[RANKS_MAX], cap;
    uint64_t abroad; /* bytes, on all GPUs but home's */
} backing;

/* What some uses need. */
struct need {
    struct rankset *ranks; /* by chunk */
    uint32_t all[RANKS_MAX], missing[RANKS_MAX];
};

void backing_start(void)
{
    uint64_t cap = coordinator.settings.memory;
    backing.cap = cap && cap / chunk_size < HEAP_CHUNKS ? cap / chunk_size : HEAP_CHUNKS;
    for (unsigned rank = 1; rank < coordinator.ranks && !coordinator.never_splits; rank++) {
        uint64_t room = coordinator.cards[rank].room;
        if (cap || !coordinator_shares_gpu(rank))
            backing.abroad += (cap && cap < room ? cap : room) / chunk_size * chunk_size;
    }
}

static bool is_in_use(uint32_t chunk)
{
    return directory_overlaps(&coordinator.directory, chunk_start(chunk), chunk_start(chunk + 1));
}

static void note(struct rank_chunk entry, int change)
{
    (change > 0 ? rankset_add : rankset_remove)(&backing.backers[entry.chunk], entry.rank);
    backing.count[entry.rank] += change;
}

static struct vote command_chunks(enum command_type type, const chunk_list *chunks)
{
    struct command command = {type};
    COMMAND_PART(command, PART_CHUNKS, *chunks);
    coordinator.setting_up |= chunks->count != 0;
    return chunks->count ? executor_command(&command) : (struct vote){CUDA_SUCCESS};
}

/* Consumes the list. */
static void release(chunk_list *chunks)
{
    VEC_EACH (entry, *chunks) {
        if (entry->rank == HOME)
            coordinator_reply((struct reply){REPLY_UNMAP, .address = chunk_start(entry->chunk)},
                              NULL, 0, -1);
        note(*entry, -1);
    }
    command_chunks(COMMAND_RELEASE, chunks);
    VEC_FREE(*chunks);
}

static void release_unused(uint32_t first, uint32_t end)
{
    chunk_list chunks = {0};
    for (uint32_t chunk = first; chunk < end; chunk++) {
        if (is_in_use(chunk))
            continue;
        RANKSET_EACH (rank, &backing.backers[chunk])
            VEC_PUSH(chunks, (struct rank_chunk){rank, chunk});
    }
    release(&chunks);
}

void backing_release(uint64_t start, uint64_t end)
{
    /* The first chunk stays, so that a loop of small allocations costs no mapping. */
    release_unused(chunk_of(start) ? chunk_of(start) : 1, chunk_of(end - 1) + 1);
    while (backing.extent > 1 && !is_in_use(backing.extent - 1))
        backing.extent--;
}

void backing_release_all(void)
{
    release_unused(0, backing.extent);
    backing.extent = 0;
}

static bool back_home(uint32_t chunk, chunk_list *added)
{
    if (rankset_has(&backing.backers[chunk], HOME))
        return true;
    int fd = chunk_back(chunk) == CUDA_SUCCESS ? chunk_export(chunk) : -1;
    if (fd < 0) {
        chunk_unback(chunk);
        return false;
    }
    VEC_PUSH(*added, (struct rank_chunk){HOME, chunk});
    note(VEC_LAST(*added), +1);
    coordinator_reply((struct reply){REPLY_MAP, .address = chunk_start(chunk)}, NULL, 0, fd);
    close(fd);
    return true;
}

bool backing_at_home(const struct allocation *allocation)
{
    uint32_t first = chunk_of(allocation->start), end = chunk_of(allocation->end - 1) + 1;
    backing.extent = end > backing.extent ? end : backing.extent;
    uint64_t missing = 0;
    for (uint32_t chunk = first; chunk < end; chunk++)
        missing += !rankset_has(&backing.backers[chunk], HOME);
    bool fits = backing.count[HOME] + missing <= backing.cap &&
                allocation->size <= coordinator.cards[HOME].total;
    chunk_list added = {0};
    for (uint32_t chunk = first; chunk < end && fits; chunk++)
        fits = back_home(chunk, &added);
    if (!fits)
        release(&added);
    VEC_FREE(added);
    return fits;
}

static struct room room_at_home(void)
{
    size_t available = 0, total = 0;
    cuda.cuMemGetInfo(&available, &total);
    uint64_t allowed = (backing.cap - backing.count[HOME]) * chunk_size;
    uint64_t cap = backing.cap * chunk_size;
    return (struct room){allowed < available ? allowed : available, cap < total ? cap : total};
}

int64_t backing_balance(bool abroad)
{
    int64_t balance = (int64_t)(room_at_home().available + (abroad ? backing.abroad : 0));
    for (uint32_t chunk = 0; chunk < backing.extent; chunk++)
        if (!rankset_has(&backing.backers[chunk], HOME) && is_in_use(chunk))
            balance -= (int64_t)chunk_size;
    return balance;
}

struct room backing_room(bool abroad)
{
    /* An allocation is padded and aligned, and may begin and end inside a chunk. */
    int64_t available = backing_balance(abroad) - (int64_t)(2 * chunk_size + ALLOCATION_SLACK);
    return (struct room){available > 0 ? available : 0,
                         room_at_home().total + (abroad ? backing.abroad : 0)};
}

/* Returns whether anything is missing. With a `need` of NULL it finds out only that. */
static bool survey(const use_list *uses, struct need *need)
{
    bool lacks = false;
    backing.clock++;
    VEC_EACH (use, *uses) {
        uint32_t last = chunk_of(region_end(use->region) - 1);
        for (uint32_t chunk = chunk_of(use->region.start); chunk <= last && chunk < backing.extent;
             chunk++) {
            bool backed = rankset_has(&backing.backers[chunk], use->rank);
            if (!backed && !is_in_use(chunk))
                continue;
            lacks |= !backed;
            backing.last_use[chunk] = backing.clock;
            if (need && !rankset_has(&need->ranks[chunk], use->rank)) {
                rankset_add(&need->ranks[chunk], use->rank);
                need->all[use->rank]++;
                need->missing[use->rank] += !backed;
            }
        }
    }
    return lacks;
}

static void demand_drop(struct demand *demand, struct rank_chunk entry)
{
    struct region all = region_span(chunk_start(entry.chunk), chunk_size);
    demand_add(demand, &coordinator.directory,
               (struct use){all, .rank = entry.rank, .drops = true});
}

struct candidate {
    struct rank_chunk entry;
    bool spills;
};

static struct candidate consider(struct rank_chunk entry)
{
    struct demand demand = {0};
    demand_drop(&demand, entry);
    struct plan *plan = plan_make(&demand, NULL);
    struct candidate candidate = {entry, plan->transfers.count != 0};
    plan_destroy(plan);
    demand_clear(&demand);
    return candidate;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    uint64_t first = backing.last_use[x->entry.chunk], second = backing.last_use[y->entry.chunk];
    return x->spills != y->spills ? x->spills - y->spills : (first > second) - (first < second);
}

/* Gives up at most so many chunks. Returns false if the rank has none to spare. */
static bool evict(unsigned rank, uint32_t count, const struct need *need)
{
    VEC(struct candidate) spare = {0};
    for (uint32_t chunk = 0; chunk < backing.extent; chunk++)
        if (rankset_has(&backing.backers[chunk], rank) && !rankset_has(&need->ranks[chunk], rank))
            VEC_PUSH(spare, consider((struct rank_chunk){rank, chunk}));
    if (!spare.count)
        return false;
    qsort(spare.at, spare.count, sizeof *spare.at, compare_candidates);

    struct demand demand = {0};
    chunk_list chunks = {0};
    for (size_t i = 0; i < spare.count && i < count; i++) {
        VEC_PUSH(chunks, spare.at[i].entry);
        demand_drop(&demand, spare.at[i].entry);
    }
    launches_forget();
    coordinator.tight |= rank == HOME;
    memory_move(plan_make(&demand, NULL));
    release(&chunks);
    demand_clear(&demand);
    VEC_FREE(spare);
    return true;
}

/* Backs all that is missing, or nothing. Returns a rank that failed, or -1. */
static int back(const struct need *need)
{
    chunk_list added = {0}, abroad = {0};
    int failed = -1;
    for (uint32_t chunk = 0; chunk < backing.extent && failed < 0; chunk++) {
        struct rankset missing = rankset_without(&need->ranks[chunk], &backing.backers[chunk]);
        RANKSET_EACH (rank, &missing) {
            if (rank != HOME)
                VEC_PUSH(abroad, (struct rank_chunk){rank, chunk});
            else if (!back_home(chunk, &added))
                failed = HOME;
        }
    }
    if (failed < 0) {
        VEC_EACH (entry, abroad) {
            note(*entry, +1);
            VEC_PUSH(added, *entry);
        }
        struct vote vote = command_chunks(COMMAND_BACK, &abroad);
        failed = vote.result == CUDA_SUCCESS ? -1 : (int)vote.rank;
    }
    if (failed >= 0)
        release(&added);
    VEC_FREE(added);
    VEC_FREE(abroad);
    return failed;
}

static int meet(const struct need *need)
{
    for (unsigned rank = 0; rank < coordinator.ranks; rank++)
        if (need->all[rank] > backing.cap)
            return (int)rank;
    for (unsigned rank = 0; rank < coordinator.ranks; rank++)
        if (backing.count[rank] + need->missing[rank] > backing.cap)
            evict(rank, backing.count[rank] + need->missing[rank] - backing.cap, need);
    int failed;
    while ((failed = back(need)) >= 0 && evict(failed, need->missing[failed], need))
        continue;
    return failed;
}

bool backing_extend(const use_list *uses)
{
    struct need need = {xcalloc(backing.extent + 1, sizeof *need.ranks)};
    bool fits = true;
    survey(uses, &need);
    for (unsigned rank = 0; rank < coordinator.ranks; rank++)
        fits &= backing.count[rank] + need.missing[rank] <= backing.cap;
    fits = fits && back(&need) < 0;
    free(need.ranks);
    return fits;
}

int backing_provide(const use_list *uses, struct error *error)
{
    if (!survey(uses, NULL))
        return 0;
    struct need need = {xcalloc(backing.extent, sizeof *need.ranks)};
    survey(uses, &need);
    int failed = meet(&need);
    free(need.ranks);
    if (failed < 0)
        return 0;
    uint64_t needed = need.all[failed] * chunk_size >> 20;
    if (need.all[failed] > backing.cap)
        return fail(error,
                    "it needs %" PRIu64 " MiB on rank %d, which has a cap of %" PRIu64 " MiB",
                    needed, failed, backing.cap * chunk_size >> 20);
    return fail(error,
                "it needs %" PRIu64 " MiB on rank %d, whose GPU of %" PRIu64 " MiB has less free",
                needed, failed, coordinator.cards[failed].total >> 20);
}
