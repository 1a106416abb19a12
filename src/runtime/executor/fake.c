#include "runtime/executor/fake.h"

#include <unistd.h>

#include "runtime/channel/channel.h"

enum { BLOCK_THREADS_MAX = 1024, SHARED_BYTES_MAX = 48 << 10 };

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    log_line("the ranks were given %s", what);
    abort();
}

static void pass_fences(struct ranks *ranks)
{
    if (ranks->finished.fence == ranks->fences)
        return;
    ranks->finished.fence = ranks->fences;
    if (ranks->on_finished)
        ranks->on_finished(ranks->context);
}

static void set_backed(struct fake_ranks *fake, struct rank_chunk chunk, bool is_backed)
{
    require(chunk.rank < fake->ranks.count && chunk.chunk < HEAP_CHUNKS, "a chunk out of range");
    if (chunk.rank != HOME)
        return;
    fake->backed += is_backed - fake->is_backed[chunk.chunk];
    fake->is_backed[chunk.chunk] = is_backed;
}

static const struct ballot *vote_on_modules(struct fake_ranks *fake, size_t count)
{
    fake->ballots.count = 0;
    for (size_t i = 0; i < count; i++) {
        VEC_PUSH(fake->ballots, (struct ballot){(int)fake->results[COMMAND_STATUS]});
        VEC_PUSH(fake->ballots, (struct ballot){-BLOCK_THREADS_MAX});
        VEC_PUSH(fake->ballots, (struct ballot){-SHARED_BYTES_MAX});
    }
    return fake->ballots.at;
}

static const struct intervals *answer(struct fake_ranks *fake, size_t count)
{
    for (fake->answers.count = 0; fake->answers.count < count;)
        VEC_PUSH(fake->answers, intervals_from(fake->low, fake->high));
    return fake->answers.at;
}

static struct vote execute(struct fake_ranks *fake, const struct command *command)
{
    struct vote vote = {fake->results[command->type], .output = -1, .busy = fake->busy};
    const struct rank_chunk *chunks = command->parts[PART_CHUNKS].data;
    switch (command->type) {
    case COMMAND_RUN:
        fake->has_task[command->slot] = true;
        break;
    case COMMAND_REPEAT:
        require(fake->has_task[command->slot], "an empty slot to repeat");
        break;
    case COMMAND_STATUS:
        vote.ballots = vote_on_modules(fake, COMMAND_COUNT(command, PART_MODULES, uint32_t));
        break;
    case COMMAND_INSPECT:
        vote.answers = answer(fake, COMMAND_COUNT(command, PART_QUESTIONS, struct question));
        break;
    case COMMAND_BACK:
    case COMMAND_RELEASE:
        for (size_t i = 0; i < COMMAND_COUNT(command, PART_CHUNKS, struct rank_chunk); i++)
            set_backed(fake, chunks[i], command->type == COMMAND_BACK);
        break;
    case COMMAND_RESET:
        memset(fake->has_task, 0, sizeof fake->has_task);
        memset(fake->is_backed, 0, sizeof fake->is_backed);
        fake->backed = 0;
        fake->ranks.finished = (struct notice){fake->ranks.fences};
        break;
    default:
        break;
    }
    if ((command->type == COMMAND_FENCE || command->ends_with_fence) && !fake->holds_fences)
        pass_fences(&fake->ranks);
    return vote;
}

static struct vote command_all(struct ranks *ranks, const struct command *command)
{
    struct fake_ranks *fake = (struct fake_ranks *)ranks;
    fake->message.count = 0;
    command_encode(command, &fake->message);
    struct command own = command_decode(&fake->message);
    fake->counts[own.type]++;
    if (fake->observe)
        fake->observe(fake->context, &own);
    return execute(fake, &own);
}

static void pause_for_fence(struct ranks *ranks, struct backoff *backoff)
{
    pass_fences(ranks);
    backoff_wait(backoff, BACKOFF_BUSY);
}

static struct room room_at_home(struct ranks *ranks)
{
    const struct rank_info *home = &ranks->infos[HOME];
    uint64_t used = ((struct fake_ranks *)ranks)->backed * ranks->heap.chunk_size;
    return (struct room){used < home->room ? home->room - used : 0, home->total};
}

static int back_home(struct ranks *ranks, uint32_t chunk, enum chunk_memory where)
{
    if (where == CHUNK_ON_HOST || room_at_home(ranks).available < ranks->heap.chunk_size)
        return -1;
    set_backed((struct fake_ranks *)ranks, (struct rank_chunk){HOME, chunk}, true);
    return dup(ranks->staging);
}

static char *describe_variant(struct ranks *ranks, uint32_t module)
{
    (void)ranks;
    (void)module;
    return NULL;
}

struct fake_ranks *fake_ranks_create(unsigned count, unsigned per_node, uint64_t memory)
{
    struct fake_ranks *fake = xcalloc(1, sizeof *fake);
    fake->per_node = per_node;
    fake->infos = xcalloc(count, sizeof *fake->infos);
    for (unsigned rank = 0; rank < count; rank++) {
        struct rank_info *info = &fake->infos[rank];
        *info = (struct rank_info){.concurrent = true,
                                   .arch = 90,
                                   .processors = 132,
                                   .instructions = 33e12,
                                   .memory = 3.35e12,
                                   .total = memory,
                                   .room = memory};
        snprintf(info->node, sizeof info->node, "node%u", rank / per_node);
        memcpy(info->uuid, &rank, sizeof rank);
    }
    fake->ranks = (struct ranks){command_all,
                                 pause_for_fence,
                                 back_home,
                                 NULL,
                                 room_at_home,
                                 describe_variant,
                                 count,
                                 fake->infos,
                                 {HEAP_SIZE, heap_chunk_size(0, memory)},
                                 .staging = channel_memory(STAGING_BYTES)};
    fake->ranks.peers = fake_ranks_peers(fake, HOME);
    for (unsigned rank = 0; rank < count; rank++)
        if (rank % per_node)
            rankset_add(&fake->ranks.direct, rank);
    return fake;
}

void fake_ranks_destroy(struct fake_ranks *fake)
{
    if (!fake)
        return;
    close(fake->ranks.staging);
    VEC_FREE(fake->message);
    VEC_FREE(fake->ballots);
    VEC_FREE(fake->answers);
    free(fake->infos);
    free(fake);
}

struct rankset fake_ranks_peers(const struct fake_ranks *fake, unsigned rank)
{
    struct rankset peers = {0};
    unsigned first = rank - rank % fake->per_node;
    for (unsigned other = first; other < first + fake->per_node; other++)
        if (other != rank && other < fake->ranks.count)
            rankset_add(&peers, other);
    return peers;
}
