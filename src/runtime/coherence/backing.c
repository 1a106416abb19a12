#include "runtime/coherence/backing.h"

#include <inttypes.h>
#include <unistd.h>

enum { ALLOCATION_SLACK = 3 << 20 };

typedef VEC(struct rank_chunk) chunk_list;

struct backing {
    struct coherence *coherence;
    struct ranks *ranks;
    struct heap heap;
    struct rankset backers[HEAP_CHUNKS];
    uint64_t last_use[HEAP_CHUNKS], clock;
    uint32_t extent; /* no chunk from here on is backed, or holds an allocation */
    uint32_t count[RANKS_MAX], cap;
    uint64_t remote; /* bytes, on all GPUs but home's */

    /* Home's chunks that are in the host's memory, which are not part of its count. */
    bool is_overflow[HEAP_CHUNKS];
    uint32_t overflow;
};

/* What some uses need. */
struct need {
    struct rankset *ranks; /* by chunk */
    uint32_t all[RANKS_MAX], missing[RANKS_MAX];
};

struct backing *backing_create(struct coherence *coherence, uint64_t cap, bool splits)
{
    struct backing *backing = xcalloc(1, sizeof *backing);
    struct ranks *ranks = backing->ranks = coherence->ranks;
    uint64_t size = ranks->heap.chunk_size;
    backing->coherence = coherence;
    backing->heap = ranks->heap;
    backing->cap = cap && cap / size < HEAP_CHUNKS ? cap / size : HEAP_CHUNKS;
    for (unsigned rank = 1; rank < ranks->count && splits; rank++) {
        uint64_t room = ranks->infos[rank].room;
        if (cap || !ranks_share_gpu(ranks, rank))
            backing->remote += (cap && cap < room ? cap : room) / size * size;
    }
    return backing;
}

static void tell_program(const struct backing *backing, uint32_t chunk, int fd)
{
    const struct coherence_hooks *hooks = &backing->coherence->hooks;
    hooks->map(hooks->context, chunk, fd);
}

static bool is_in_use(const struct backing *backing, uint32_t chunk)
{
    return directory_overlaps(&backing->coherence->directory, chunk_start(backing->heap, chunk),
                              chunk_start(backing->heap, chunk + 1));
}

static void note(struct backing *backing, struct rank_chunk entry, int change)
{
    (change > 0 ? rankset_add : rankset_remove)(&backing->backers[entry.chunk], entry.rank);
    if (entry.rank == HOME && backing->is_overflow[entry.chunk]) {
        backing->overflow += change;
        backing->is_overflow[entry.chunk] = change > 0;
    } else {
        backing->count[entry.rank] += change;
    }
}

static struct vote command_chunks(struct backing *backing, enum command_type type,
                                  const chunk_list *chunks)
{
    struct command command = {type};
    COMMAND_PART(command, PART_CHUNKS, *chunks);
    return chunks->count ? ranks_command(backing->ranks, &command) : (struct vote){CUDA_SUCCESS};
}

/* Consumes the list. */
static void release(struct backing *backing, chunk_list *chunks)
{
    /* Unmapping waits for the program's streams, which may be waiting for a fence. */
    if (chunks->count)
        ranks_wait(backing->ranks);
    VEC_EACH (entry, *chunks) {
        if (entry->rank == HOME)
            tell_program(backing, entry->chunk, -1);
        note(backing, *entry, -1);
    }
    command_chunks(backing, COMMAND_RELEASE, chunks);
    VEC_FREE(*chunks);
}

static void release_unused(struct backing *backing, uint32_t first, uint32_t end)
{
    chunk_list chunks = {0};
    for (uint32_t chunk = first; chunk < end; chunk++) {
        if (is_in_use(backing, chunk))
            continue;
        RANKSET_EACH (rank, &backing->backers[chunk])
            VEC_PUSH(chunks, (struct rank_chunk){rank, chunk});
    }
    release(backing, &chunks);
}

void backing_release(struct backing *backing, uint64_t start, uint64_t end)
{
    /* The first chunk stays, so that a loop of small allocations costs no mapping. */
    release_unused(backing, chunk_of(backing->heap, start) ? chunk_of(backing->heap, start) : 1,
                   chunk_of(backing->heap, end - 1) + 1);
    while (backing->extent > 1 && !is_in_use(backing, backing->extent - 1))
        backing->extent--;
}

void backing_release_all(struct backing *backing)
{
    release_unused(backing, 0, backing->extent);
    backing->extent = 0;
}

static bool back_home(struct backing *backing, uint32_t chunk, enum chunk_memory where,
                      chunk_list *added)
{
    if (rankset_has(&backing->backers[chunk], HOME))
        return true;
    int fd = backing->ranks->back_home(backing->ranks, chunk, where);
    if (fd < 0)
        return false;
    backing->is_overflow[chunk] = where == CHUNK_ON_HOST;
    VEC_PUSH(*added, (struct rank_chunk){HOME, chunk});
    note(backing, VEC_LAST(*added), +1);
    tell_program(backing, chunk, fd);
    close(fd);
    return true;
}

bool backing_at_home(struct backing *backing, const struct allocation *allocation)
{
    uint32_t first = chunk_of(backing->heap, allocation->start),
             end = chunk_of(backing->heap, allocation->end - 1) + 1;
    backing->extent = end > backing->extent ? end : backing->extent;
    uint64_t missing = 0;
    for (uint32_t chunk = first; chunk < end; chunk++)
        missing += !rankset_has(&backing->backers[chunk], HOME);
    bool fits = backing->count[HOME] + missing <= backing->cap &&
                allocation->size <= backing->ranks->infos[HOME].total;
    chunk_list added = {0};
    for (uint32_t chunk = first; chunk < end && fits; chunk++)
        fits = back_home(backing, chunk, CHUNK_ON_DEVICE, &added);
    if (!fits)
        release(backing, &added);
    VEC_FREE(added);
    return fits;
}

static struct room room_at_home(const struct backing *backing)
{
    struct room room = backing->ranks->room_at_home(backing->ranks);
    uint64_t available = room.available, total = room.total;
    uint64_t allowed = (backing->cap - backing->count[HOME]) * backing->heap.chunk_size;
    uint64_t cap = backing->cap * backing->heap.chunk_size;
    return (struct room){allowed < available ? allowed : available, cap < total ? cap : total};
}

static bool lacks_home(const struct backing *backing, uint32_t chunk)
{
    return !rankset_has(&backing->backers[chunk], HOME) && is_in_use(backing, chunk);
}

uint64_t backing_overflow_bytes(const struct backing *backing)
{
    return backing->overflow * backing->heap.chunk_size;
}

int64_t backing_balance(const struct backing *backing, bool remote)
{
    int64_t balance = (int64_t)(room_at_home(backing).available + (remote ? backing->remote : 0));
    for (uint32_t chunk = 0; chunk < backing->extent; chunk++)
        if (lacks_home(backing, chunk) || backing->is_overflow[chunk])
            balance -= (int64_t)backing->heap.chunk_size;
    return balance;
}

struct room backing_room(const struct backing *backing, bool remote)
{
    /* An allocation is padded and aligned, and may begin and end inside a chunk. */
    int64_t available = backing_balance(backing, remote) -
                        (int64_t)(2 * backing->heap.chunk_size + ALLOCATION_SLACK);
    return (struct room){available > 0 ? available : 0,
                         room_at_home(backing).total + (remote ? backing->remote : 0)};
}

/* Returns whether anything is missing. With a `need` of NULL it finds out only that. */
static bool survey(struct backing *backing, const use_list *uses, struct need *need)
{
    bool lacks = false;
    backing->clock++;
    VEC_EACH (use, *uses) {
        uint32_t last = chunk_of(backing->heap, region_end(use->region) - 1);
        for (uint32_t chunk = chunk_of(backing->heap, use->region.start);
             chunk <= last && chunk < backing->extent; chunk++) {
            bool backed = rankset_has(&backing->backers[chunk], use->rank);
            if (!backed && !is_in_use(backing, chunk))
                continue;
            lacks |= !backed;
            backing->last_use[chunk] = backing->clock;
            if (need && !rankset_has(&need->ranks[chunk], use->rank)) {
                rankset_add(&need->ranks[chunk], use->rank);
                need->all[use->rank]++;
                need->missing[use->rank] += !backed;
            }
        }
    }
    return lacks;
}

/* That memory is pinned, so half of what is free stays so. */
static bool host_has_room(const struct backing *backing, uint64_t chunks)
{
    return chunks * backing->heap.chunk_size <=
           (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 2;
}

bool backing_overflow(struct backing *backing, const use_list *uses)
{
    struct need need = {xcalloc(backing->extent + 1, sizeof *need.ranks)};
    survey(backing, uses, &need);
    uint64_t missing = need.missing[HOME],
             room = room_at_home(backing).available / backing->heap.chunk_size;
    bool fits = missing <= room || host_has_room(backing, missing - room);
    chunk_list added = {0};
    for (uint32_t chunk = 0; chunk < backing->extent && fits; chunk++)
        fits = !rankset_has(&need.ranks[chunk], HOME) ||
               (added.count < room && back_home(backing, chunk, CHUNK_ON_DEVICE, &added)) ||
               back_home(backing, chunk, CHUNK_ON_HOST, &added);
    if (!fits)
        release(backing, &added);
    VEC_FREE(added);
    free(need.ranks);
    return fits;
}

static void demand_drop(const struct backing *backing, struct demand *demand,
                        struct rank_chunk entry)
{
    struct region all =
        region_span(chunk_start(backing->heap, entry.chunk), backing->heap.chunk_size);
    demand_add(demand, &backing->coherence->directory,
               (struct use){all, .rank = entry.rank, .drops = true});
}

struct candidate {
    struct rank_chunk entry;
    bool spills;
    uint64_t last_use;
};

static struct candidate consider(const struct backing *backing, struct rank_chunk entry)
{
    struct demand demand = {0};
    demand_drop(backing, &demand, entry);
    struct plan *plan = plan_make(&demand, NULL);
    struct candidate candidate = {entry, plan->transfers.count != 0,
                                  backing->last_use[entry.chunk]};
    plan_destroy(plan);
    demand_clear(&demand);
    return candidate;
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    uint64_t first = x->last_use, second = y->last_use;
    return x->spills != y->spills ? x->spills - y->spills : (first > second) - (first < second);
}

static bool is_exported(const struct backing *backing, uint32_t chunk)
{
    DIRECTORY_EACH (each, &backing->coherence->directory, chunk_start(backing->heap, chunk),
                    chunk_start(backing->heap, chunk + 1))
        if (coherence_is_exported(each))
            return true;
    return false;
}

/* Gives up at most so many chunks. Returns false if the rank has none to spare. */
static bool evict(struct backing *backing, unsigned rank, uint32_t count, const struct need *need)
{
    VEC(struct candidate) spare = {0};
    for (uint32_t chunk = 0; chunk < backing->extent; chunk++)
        if (rankset_has(&backing->backers[chunk], rank) &&
            !rankset_has(&need->ranks[chunk], rank) &&
            (rank != HOME || (!is_exported(backing, chunk) && !backing->is_overflow[chunk])))
            VEC_PUSH(spare, consider(backing, (struct rank_chunk){rank, chunk}));
    if (!spare.count)
        return false;
    qsort(spare.at, spare.count, sizeof *spare.at, compare_candidates);

    struct demand demand = {0};
    chunk_list chunks = {0};
    for (size_t i = 0; i < spare.count && i < count; i++) {
        VEC_PUSH(chunks, spare.at[i].entry);
        demand_drop(backing, &demand, spare.at[i].entry);
    }
    coherence_note_change(backing->coherence, region_span(0, UINT64_MAX));
    backing->coherence->is_oversubscribed |= rank == HOME;
    coherence_move(backing->coherence, plan_make(&demand, NULL));
    release(backing, &chunks);
    demand_clear(&demand);
    VEC_FREE(spare);
    return true;
}

/* Backs all that is missing, or nothing. Returns a rank that failed, or -1. */
static int back(struct backing *backing, const struct need *need)
{
    chunk_list added = {0}, remote = {0};
    int failed = -1;
    for (uint32_t chunk = 0; chunk < backing->extent && failed < 0; chunk++) {
        struct rankset missing = rankset_without(&need->ranks[chunk], &backing->backers[chunk]);
        RANKSET_EACH (rank, &missing) {
            if (rank != HOME)
                VEC_PUSH(remote, (struct rank_chunk){rank, chunk});
            else if (!back_home(backing, chunk, CHUNK_ON_DEVICE, &added))
                failed = HOME;
        }
    }
    if (failed < 0) {
        VEC_EACH (entry, remote) {
            note(backing, *entry, +1);
            VEC_PUSH(added, *entry);
        }
        struct vote vote = command_chunks(backing, COMMAND_BACK, &remote);
        failed = vote.result == CUDA_SUCCESS ? -1 : (int)vote.rank;
    }
    if (failed >= 0)
        release(backing, &added);
    VEC_FREE(added);
    VEC_FREE(remote);
    return failed;
}

static int meet(struct backing *backing, const struct need *need)
{
    for (unsigned rank = 0; rank < backing->ranks->count; rank++)
        if (need->all[rank] > backing->cap)
            return (int)rank;
    for (unsigned rank = 0; rank < backing->ranks->count; rank++)
        if (backing->count[rank] + need->missing[rank] > backing->cap)
            evict(backing, rank, backing->count[rank] + need->missing[rank] - backing->cap, need);
    int failed;
    while ((failed = back(backing, need)) >= 0 &&
           evict(backing, failed, need->missing[failed], need))
        continue;
    return failed;
}

bool backing_extend(struct backing *backing, const use_list *uses)
{
    if (!survey(backing, uses, NULL))
        return true;
    struct need need = {xcalloc(backing->extent + 1, sizeof *need.ranks)};
    bool fits = true;
    survey(backing, uses, &need);
    for (unsigned rank = 0; rank < backing->ranks->count; rank++)
        fits &= backing->count[rank] + need.missing[rank] <= backing->cap;
    fits = fits && back(backing, &need) < 0;
    free(need.ranks);
    return fits;
}

int backing_provide(struct backing *backing, const use_list *uses, struct error *error)
{
    if (!survey(backing, uses, NULL))
        return 0;
    struct need need = {xcalloc(backing->extent, sizeof *need.ranks)};
    survey(backing, uses, &need);
    int failed = meet(backing, &need);
    free(need.ranks);
    if (failed < 0)
        return 0;
    uint64_t needed = need.all[failed] * backing->heap.chunk_size >> 20;
    if (need.all[failed] > backing->cap)
        return fail(error,
                    "it needs %" PRIu64 " MiB on rank %d, which has a cap of %" PRIu64 " MiB",
                    needed, failed, backing->cap * backing->heap.chunk_size >> 20);
    return fail(error,
                "it needs %" PRIu64 " MiB on rank %d, whose GPU of %" PRIu64 " MiB has less free",
                needed, failed, backing->ranks->infos[failed].total >> 20);
}
