#include "runtime/daemon/survey.h"

#include <math.h>
#include <sys/mman.h>

#include "common/pattern.h"

enum { THREADS_TO_FILL_PROCESSOR = 512 };

enum { SMALL_BYTES = 64, LARGE_BYTES = 16 << 20, ROUNDS = 3, REPEATS_MAX = 64 };

/* So many ranks of the first node at most try the network at once. */
enum { STREAMS_TRIED = 4 };

/* The CPU device has no cache of compiled kernels. */
static const double FIRST_ON_GPU = 5e-3, FIRST_ON_CPU = 50e-3;

/* A round of trials lasts about this many seconds. */
static const double ROUND_SECONDS = 1e-3;

struct machine survey_ranks(const struct ranks *ranks, uint32_t *nodes)
{
    const struct rank_info *infos = ranks->infos;
    struct machine machine = {.instructions = infos->instructions,
                              .memory = infos->memory,
                              .threads = (infos->cpu_device ? 1.0 : infos->processors) *
                                         THREADS_TO_FILL_PROCESSOR,
                              .near = {40e-6, 20e9},
                              .far = {40e-6, 2e9},
                              .nodes = nodes,
                              .first = infos->cpu_device ? FIRST_ON_CPU : FIRST_ON_GPU,
                              .switching = infos->concurrent ? 0 : COST_OF_SWITCH};
    nodes[HOME] = HOME;
    machine.sharers = 1;
    for (unsigned rank = 1; rank < ranks->count; rank++) {
        nodes[rank] = strcmp(infos[rank].node, infos[rank - 1].node) == 0 ? nodes[rank - 1] : rank;
        /* The CPU device's rates are those of one core, which each rank is taken to have. */
        machine.sharers += !infos->cpu_device && have_same_gpu(&infos[rank], infos);
        machine.takes_turns |= !infos[rank].concurrent && ranks_share_gpu(ranks, rank);
    }
    return machine;
}

/* Seconds for each of a row of tasks with these transfers, in the best of a few rounds. */
static double time_tasks(struct ranks *ranks, const struct transfer *transfers, size_t count)
{
    struct command task = {COMMAND_RUN, SLOT_FOR_ONCE};
    task.parts[PART_TRANSFERS].data = transfers;
    task.parts[PART_TRANSFERS].size = count * sizeof *transfers;
    ranks_command(ranks, &task);
    ranks_wait(ranks);
    double least = INFINITY;
    for (int round = 0, repeats = 1; round < ROUNDS; round++) {
        double start = clock_seconds();
        for (int i = 0; i < repeats; i++)
            ranks_command(ranks, &(struct command){COMMAND_REPEAT, SLOT_FOR_ONCE});
        ranks_wait(ranks);
        least = fmin(least, (clock_seconds() - start) / repeats);
        repeats = (int)fmin(ceil(ROUND_SECONDS / least), REPEATS_MAX);
    }
    return least;
}

/* Backs or releases chunks, which are in the order of their ranks. */
static CUresult command_chunks(struct ranks *ranks, enum command_type type,
                               const struct rank_chunk *chunks, size_t count)
{
    struct command command = {type};
    command.parts[PART_CHUNKS].data = chunks;
    command.parts[PART_CHUNKS].size = count * sizeof *chunks;
    return ranks_command(ranks, &command).result;
}

/* The same for the first chunk of two ranks. */
static CUresult command_ends(struct ranks *ranks, enum command_type type, unsigned from,
                             unsigned to)
{
    const struct rank_chunk chunks[] = {{from < to ? from : to, 0}, {from < to ? to : from, 0}};
    return command_chunks(ranks, type, chunks, COUNT_OF(chunks));
}

static struct region bulk_of(const struct ranks *ranks)
{
    uint64_t chunk_size = ranks->heap.chunk_size;
    return region_span(ranks->heap.start, chunk_size < LARGE_BYTES ? chunk_size : LARGE_BYTES);
}

/* It leaves the receiver with the sender's bulk. */
static struct link_speed time_link(struct ranks *ranks, unsigned from, unsigned to)
{
    uint64_t start = ranks->heap.start;
    const struct transfer halos[] = {
        {.region = region_span(start, SMALL_BYTES), .from = from, .to = to},
        {.region = region_span(start + SMALL_BYTES, SMALL_BYTES), .from = to, .to = from}};
    const struct transfer bulk = {.region = bulk_of(ranks), .from = from, .to = to};
    double rate = (double)bulk.region.length / time_tasks(ranks, &bulk, 1);
    return (struct link_speed){time_tasks(ranks, halos, COUNT_OF(halos)), rate};
}

struct tried_link survey_link_of(const struct ranks *ranks, const struct machine *machine,
                                 unsigned rank)
{
    if (machine->nodes[rank] == rank)
        return (struct tried_link){HOME, LINK_NETWORK};
    return (struct tried_link){machine->nodes[rank],
                               rankset_has(&ranks->direct, rank) ? LINK_DIRECT : LINK_STAGED};
}

void survey_link(struct ranks *ranks, unsigned from, unsigned to, struct link_speed *speed)
{
    if (command_ends(ranks, COMMAND_BACK, from, to) == CUDA_SUCCESS)
        *speed = time_link(ranks, from, to);
    command_ends(ranks, COMMAND_RELEASE, from, to);
}

/* Copies the bulk between a rank and the staging memory, and waits for that. */
static CUresult stage(struct ranks *ranks, enum copy_kind kind, unsigned rank)
{
    struct region bulk = bulk_of(ranks);
    struct copy_part part = {rank, bulk.length, 1, {0, bulk.length}, {0, bulk.length}};
    (kind == COPY_UPLOAD ? &part.to : &part.from)->start = bulk.start;
    struct command command = {COMMAND_RUN, SLOT_FOR_ONCE, .head = {.copy_kind = kind, .unit = 1}};
    command.parts[PART_COPY].data = &part;
    command.parts[PART_COPY].size = sizeof part;
    ranks_command(ranks, &command);
    return ranks_wait(ranks);
}

void survey_try_link(struct ranks *ranks, struct link_trial *trial)
{
    _Static_assert((int)LARGE_BYTES <= (int)STAGING_BYTES,
                   "the bulk passes through the staging memory");
    unsigned from = trial->from.rank, to = trial->to.rank;
    uint64_t seed = (uint64_t)from * RANKS_MAX + to;
    trial->bytes = bulk_of(ranks).length;
    void *staged = mmap(NULL, trial->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ranks->staging, 0);
    if (staged == MAP_FAILED)
        log_fatal("out of host memory");
    trial->fault = command_ends(ranks, COMMAND_BACK, from, to);
    if (!trial->fault) {
        pattern_fill(staged, trial->bytes, seed);
        stage(ranks, COPY_UPLOAD, from);
        struct link_speed speed = time_link(ranks, from, to);
        memset(staged, 0, trial->bytes);
        trial->fault = stage(ranks, COPY_DOWNLOAD, to);
        trial->wrong_bytes = pattern_count_wrong(staged, trial->bytes, seed);
        trial->latency = speed.latency;
        trial->rate = speed.rate;
    }
    command_ends(ranks, COMMAND_RELEASE, from, to);
    munmap(staged, trial->bytes);
}

/* The first node's ranks each send to one of the last ranks, all at once. */
static void survey_streams(struct machine *machine, struct ranks *ranks)
{
    unsigned near = machine_near_ranks(machine, ranks->count), far = ranks->count - near;
    unsigned pairs = (unsigned)fmin(fmin(near, far), STREAMS_TRIED);
    if (pairs < 2)
        return;
    struct rank_chunk chunks[2 * STREAMS_TRIED];
    struct transfer transfers[STREAMS_TRIED];
    struct region bulk = bulk_of(ranks);
    for (unsigned i = 0; i < pairs; i++) {
        transfers[i] = (struct transfer){bulk, i, ranks->count - pairs + i};
        chunks[i] = (struct rank_chunk){transfers[i].from};
        chunks[pairs + i] = (struct rank_chunk){transfers[i].to};
    }
    if (command_chunks(ranks, COMMAND_BACK, chunks, (size_t)2 * pairs) == CUDA_SUCCESS) {
        double rate = pairs * (double)bulk.length / time_tasks(ranks, transfers, pairs);
        machine->far.streams = fmin(rate / machine->far.rate, pairs);
    }
    command_chunks(ranks, COMMAND_RELEASE, chunks, (size_t)2 * pairs);
}

void survey_links(struct machine *machine, struct ranks *ranks)
{
    /* The last on the node is the likeliest to be behind another switch; one without a map is
     * worse. */
    unsigned near = HOME;
    for (unsigned rank = 1; rank < ranks->count && !machine->nodes[rank]; rank++)
        if (near == HOME || rankset_has(&ranks->peers, near))
            near = rank;
    if (near != HOME)
        survey_link(ranks, HOME, near, &machine->near);
    if (machine->nodes[ranks->count - 1])
        survey_link(ranks, HOME, ranks->count - 1, &machine->far);
    survey_streams(machine, ranks);
}
