#include "runtime/executor/executor.h"

#include "runtime/executor/answers.h"
#include "runtime/executor/batch.h"
#include "runtime/executor/fences.h"
#include "runtime/executor/output.h"
#include "runtime/executor/ranges.h"
#include "runtime/executor/running.h"
#include "runtime/transfer/nccl_environment.h"
#include "runtime/transfer/nccl_path.h"

struct executor {
    struct ranks ranks; /* first, so that its functions find the rest */
    const struct settings *settings;
    struct rank self;
    struct transport *transport;
    struct tools tools;
    struct handshake handshake;
    struct endpoint endpoint;
    struct staging staging;
    struct check *check;
    struct fences fences;
    struct output output;
    struct ranges ranges;
    struct chunks *chunks;
    struct rank_info *infos;
    struct nccl_keeper *nccl; /* or NULL */
    struct nccl_refusal refusal;

    struct task *tasks[TASK_SLOTS];
    struct batch batch;
    unsigned longest_batch; /* of this program's */
    VEC(struct ballot) ballots;
    struct estimate busy[RANKS_MAX];
    answer_list answers;
};

static bool tend(void *context)
{
    struct executor *executor = context;
    struct ranks *ranks = &executor->ranks;
    paths_tend(&executor->self.paths);
    if (!fences_tend(&executor->fences))
        return false;
    ranks->finished = executor->fences.all;
    if (ranks->on_finished)
        ranks->on_finished(ranks->context);
    return true;
}

static int start_buffers(struct executor *executor, struct error *error)
{
    struct exchange *exchange = executor->self.exchange;
    CUresult result = exchange_start(exchange);
    if (result == CUDA_SUCCESS && executor->transport->rank == HOME)
        result = staging_create(&executor->staging);
    if (result != CUDA_SUCCESS)
        return fail(error, "cannot pin host memory: %s", driver_error(result));
    if (!executor->settings->cuda_mpi)
        return 0;
    if (!transport_knows_cuda())
        return fail(error, "its Open MPI is not CUDA-aware: use one that is, or drop --cuda-mpi");
    if (!executor->self.device->is_cpu && (result = exchange_use_device(exchange)) != CUDA_SUCCESS)
        return fail(error, "cannot allocate buffers for MPI: %s", driver_error(result));
    return 0;
}

static bool may_split(const struct executor *executor)
{
    return executor->transport->ranks > 1 && executor->settings->split != SPLIT_NEVER;
}

struct executor *executor_create(struct device *device, const struct settings *settings,
                                 struct rank_info *info)
{
    struct executor *executor = xcalloc(1, sizeof *executor);
    executor->settings = settings;
    executor->transport = device->transport;
    executor->tools.device = executor->fences.device = device;
    executor->handshake.tools = &executor->tools;
    executor->endpoint =
        (struct endpoint){&executor->tools, &executor->ranks.host, &executor->handshake};
    executor->check = settings->check ? check_create(device) : NULL;
    executor->output = (struct output){device, -1};
    executor->chunks = xcalloc(1, sizeof *executor->chunks);
    executor->chunks->device = device;

    struct rank *self = &executor->self;
    *self = (struct rank){device, &executor->endpoint, .staging = &executor->staging,
                          &executor->fences};
    self->peers = peers_create(device, executor->chunks, &executor->staging);
    self->exchange = exchange_create(&executor->endpoint);
    self->paths.at[PATH_DIRECT] = direct_create(&executor->endpoint, self->peers);
    self->paths.at[PATH_MPI] = exchange_path(self->exchange);
    bool is_staged = settings->staged || settings->data_path == DATA_PATH_MPI;
    if (start_buffers(executor, &info->problem) == 0 && may_split(executor) && !is_staged)
        peers_offer(self->peers, info);
    return executor;
}

/* The CPU device compiles slowly, and copies small pieces as fast one by one. */
static void load_tools_early(struct executor *executor)
{
    if (may_split(executor) && (!executor->self.device->is_cpu || executor->handshake.polls))
        tools_load(&executor->tools);
}

/* All ranks call this, each with the first rank of its node. */
static void find_direct_ranks(struct executor *executor, unsigned first)
{
    struct transport *transport = executor->transport;
    bool is_direct[RANKS_MAX];
    is_direct[transport->rank] = rankset_has(peers_all(executor->self.peers), first);
    transport_share(transport, is_direct, sizeof *is_direct);
    for (unsigned rank = 0; rank < transport->ranks; rank++)
        if (is_direct[rank])
            rankset_add(&executor->ranks.direct, rank);
}

static void find_gateways(struct executor *executor)
{
    const struct rank_info *infos = executor->infos;
    rankset_add(&executor->self.gateways, HOME);
    RANKSET_EACH (rank, &executor->ranks.direct) {
        if (strcmp(infos[rank].node, infos[HOME].node) == 0)
            rankset_add(&executor->self.gateways, rank);
    }
}

void executor_join(struct executor *executor, struct rank_info *infos)
{
    const struct settings *settings = executor->settings;
    struct transport *transport = executor->transport;
    unsigned local_rank = 0, local_ranks = 0;
    for (unsigned rank = 0; rank < transport->ranks; rank++) {
        bool is_local = strcmp(infos[rank].node, infos[transport->rank].node) == 0;
        if (is_local)
            rankset_add(&executor->self.on_node, rank);
        local_ranks += is_local;
        local_rank += is_local && rank < transport->rank;
    }
    executor->self.modules =
        modules_create(executor->self.device, executor->check,
                       settings->check && settings->tune == TUNE_AUTO ? TUNE_NEVER : settings->tune,
                       local_rank, local_ranks);
    executor->ranks.infos = executor->infos = infos;
    transport->tend = tend;
    transport->context = executor;
    executor->handshake.polls = handshake_may_poll(infos, transport->ranks, transport->rank);
    load_tools_early(executor);
    peers_meet(executor->self.peers, infos, &executor->tools);
    find_direct_ranks(executor, transport->rank - local_rank);
    find_gateways(executor);
}

/* It may take half of the time for which a rank may be silent. */
static struct vote start_nccl(struct executor *executor)
{
    int timeout = executor->settings->timeout;
    nccl_environment_set(executor->transport, executor->infos, executor->settings->network);
    executor->nccl =
        nccl_keeper_start(executor->self.device, executor->infos,
                          (timeout > 0 ? timeout : TIMEOUT_DEFAULT) / 2.0, &executor->refusal);
    if (!executor->nccl)
        return (struct vote){.refusal = &executor->refusal};
    executor->self.paths.at[PATH_NCCL] = nccl_path_create(&executor->endpoint, executor->nccl);
    return (struct vote){CUDA_SUCCESS};
}

static void stop_nccl(struct executor *executor)
{
    if (!executor->nccl)
        return;
    free(executor->self.paths.at[PATH_NCCL]);
    executor->self.paths.at[PATH_NCCL] = NULL;
    executor->self.over_nccl = (struct rankset){0};
    executor->ranks.nccl_links = 0;
    nccl_keeper_stop(executor->nccl);
    executor->nccl = NULL;
}

static enum link_class class_of_link(const struct executor *executor, unsigned rank)
{
    if (strcmp(executor->infos[rank].node, executor->infos[executor->transport->rank].node) != 0)
        return LINK_NETWORK;
    return rankset_has(peers_all(executor->self.peers), rank) ? LINK_DIRECT : LINK_STAGED;
}

/* NCCL takes device memory, so the ranks tell each other what is left. */
static void share_rooms(struct executor *executor)
{
    struct transport *transport = executor->transport;
    uint64_t rooms[NCCL_RANKS_MAX];
    rooms[transport->rank] = device_room();
    transport_share(transport, rooms, sizeof *rooms);
    for (unsigned rank = 0; rank < transport->ranks; rank++)
        executor->infos[rank].room = rooms[rank];
}

static void use_nccl(struct executor *executor, unsigned links)
{
    struct transport *transport = executor->transport;
    executor->ranks.nccl_links = links;
    executor->self.over_nccl = (struct rankset){0};
    for (unsigned rank = 0; rank < transport->ranks; rank++)
        if (rank != transport->rank && links >> class_of_link(executor, rank) & 1)
            rankset_add(&executor->self.over_nccl, rank);
    share_rooms(executor);
}

/* All ranks call this, with idle streams. An aborted communicator is of no more use. */
static void stop_nccl_after_fault(struct executor *executor)
{
    bool is_faulty[NCCL_RANKS_MAX];
    if (!executor->nccl)
        return;
    is_faulty[executor->transport->rank] = executor->self.device->fault != CUDA_SUCCESS;
    transport_share(executor->transport, is_faulty, sizeof *is_faulty);
    if (memchr(is_faulty, true, executor->transport->ranks))
        stop_nccl(executor);
}

static void stop_device(struct executor *executor)
{
    peers_unregister(executor->self.peers);
    staging_unpin(&executor->staging);
    exchange_stop(executor->self.exchange);
    device_stop(executor->self.device);
}

void executor_stop(struct executor *executor)
{
    if (!executor)
        return;
    executor->transport->tend = NULL;
    stop_nccl(executor);
    stop_device(executor);
}

static void compile(struct executor *executor, const struct command *command)
{
    struct modules *modules = executor->self.modules;
    if (command->parts[PART_SYMBOL].size) {
        struct signature *signature = signature_unpack(command->parts[PART_SIGNATURE].data,
                                                       command->parts[PART_SIGNATURE].size);
        if (signature->prints)
            device_note(executor->self.device, output_capture(&executor->output, command->value));
        ranges_name(&executor->ranges, command->module, command->parts[PART_SYMBOL].data);
        if (command->parts[PART_ROUTINE].size)
            modules_add_routine(modules, command->module, command->parts[PART_ROUTINE].data,
                                signature);
        else
            modules_add(modules, command->module, xstrdup(command->parts[PART_SYMBOL].data),
                        xstrdup(command->parts[PART_PTX].data), signature);
    }
    modules_want(modules, command->module, command->urgency);
}

static void foresee(struct modules *modules, const struct command *command)
{
    if (command->parts[PART_ROUTINE].size)
        modules_add_routine(modules, command->module, command->parts[PART_ROUTINE].data, NULL);
    else
        modules_foresee(modules, command->module, command->parts[PART_PTX].data);
}

static void run_task(struct executor *executor, struct task *task, const struct command *command)
{
    ranges_begin(&executor->ranges, task_module(task));
    task_run(&executor->self, task, command);
    ranges_end();
    if (command->ends_with_fence)
        tasks_fence(&executor->self);
}

/* Fills the ballots, and returns whether all the modules are done. */
static bool look_at_modules(struct executor *executor, const struct command *command)
{
    const uint32_t *numbers = command->parts[PART_MODULES].data;
    bool all_are_done = true;
    executor->ballots.count = 0;
    for (size_t i = 0; i < COMMAND_COUNT(command, PART_MODULES, uint32_t); i++) {
        int threads = 0, shared_bytes = 0;
        CUresult result =
            modules_status(executor->self.modules, numbers[i], &threads, &shared_bytes);
        all_are_done &= result != CUDA_ERROR_NOT_READY;
        /* A rank that is not done outvotes one that has failed, so that all are heard in the end.
         */
        VEC_PUSH(executor->ballots,
                 (struct ballot){result == CUDA_ERROR_NOT_READY ? STATUS_COMPILING : (int)result});
        VEC_PUSH(executor->ballots, (struct ballot){-threads});
        VEC_PUSH(executor->ballots, (struct ballot){-shared_bytes});
    }
    return all_are_done;
}

static struct vote vote_on_modules(struct executor *executor, const struct command *command)
{
    double start = clock_seconds(), until = start + command->patience;
    modules_tend(executor->self.modules);
    for (struct backoff backoff = {0};
         !look_at_modules(executor, command) && clock_seconds() < until;) {
        transport_pause(executor->transport, &backoff);
        modules_tend(executor->self.modules);
    }
    if (command->patience > 0)
        trace_host(executor->self.trace, ACTIVITY_COMPILE, command->entry, start);
    transport_vote(executor->transport, executor->ballots.at, executor->ballots.count);
    return (struct vote){.ballots = executor->ballots.at};
}

static CUresult reserve(struct executor *executor, uint64_t twin_bytes)
{
    CUresult result = tools_load(&executor->tools);
    return result == CUDA_SUCCESS
               ? scratch_reserve(executor->self.device, &executor->endpoint.twins, twin_bytes)
               : result;
}

static CUresult admit(struct executor *executor, const struct command *command)
{
    unsigned rank = executor->transport->rank;
    const struct box *boxes = command->parts[PART_BOXES].data;
    if (rank >= COMMAND_COUNT(command, PART_BOXES, struct box) || !box_blocks(&boxes[rank]))
        return CUDA_SUCCESS;
    return modules_admit_tile(executor->self.modules, command->module, &command->head.launch,
                              command->parts[PART_ARGS].data, &boxes[rank]);
}

static CUresult back(struct executor *executor, const struct command *command)
{
    CUresult result = CUDA_SUCCESS;
    const struct rank_chunk *chunks = command->parts[PART_CHUNKS].data;
    size_t count = COMMAND_COUNT(command, PART_CHUNKS, struct rank_chunk);
    modules_await_loads(executor->self.modules);
    for (size_t i = 0; i < count && result == CUDA_SUCCESS; i++)
        if (chunks[i].rank == executor->transport->rank)
            result = chunks_back(executor->chunks, chunks[i].chunk, CHUNK_ON_DEVICE);
    return result;
}

static void release(struct executor *executor, const struct command *command)
{
    const struct rank_chunk *chunks = command->parts[PART_CHUNKS].data;
    device_wait(executor->self.device);
    for (size_t i = 0; i < COMMAND_COUNT(command, PART_CHUNKS, struct rank_chunk); i++) {
        peers_forget(executor->self.peers, chunks[i].rank, chunks[i].chunk);
        if (chunks[i].rank == executor->transport->rank)
            chunks_unback(executor->chunks, chunks[i].chunk);
    }
}

/* What only jobs across nodes do, for the program that has ended. */
static void log_savings(struct executor *executor)
{
    struct rank *self = &executor->self;
    if (executor->longest_batch > 1)
        log_debug("up to %u commands shared a message", executor->longest_batch);
    if (self->passed_uploads)
        log_debug("rank %u began %ju operations while an upload was leaving",
                  executor->transport->rank, (uintmax_t)self->passed_uploads);
    self->passed_uploads = executor->longest_batch = 0;
}

static CUresult reset(struct executor *executor)
{
    struct rank *self = &executor->self;
    struct device *device = self->device;
    log_savings(executor);
    device_wait(device);
    stop_nccl_after_fault(executor);
    trace_flush(self->trace);
    for (size_t slot = 0; slot < TASK_SLOTS; slot++) {
        task_destroy(executor->tasks[slot]);
        executor->tasks[slot] = NULL;
    }
    ranges_clear(&executor->ranges);
    modules_unload(self->modules);
    scratch_release(&executor->endpoint.twins);
    check_release(executor->check);
    fences_reset(&executor->fences);
    executor->ranks.finished = executor->fences.all;
    peers_forget_all(self->peers);
    for (uint32_t chunk = 0; chunk < HEAP_CHUNKS; chunk++)
        chunks_unback(executor->chunks, chunk);
    if (device->fault != CUDA_SUCCESS) {
        tools_release(&executor->tools);
        stop_device(executor);
        if (device_start(device) == CUDA_SUCCESS) {
            device_note(device, exchange_start(self->exchange));
            device_note(device, peers_register(self->peers));
            device_note(device, staging_pin(&executor->staging));
            load_tools_early(executor);
        }
    }
    direct_reset(self->paths.at[PATH_DIRECT]);
    return device->fault;
}

static struct vote vote_on(struct executor *executor, CUresult result)
{
    struct ballot ballot = {(int)result};
    transport_vote(executor->transport, &ballot, 1);
    return (struct vote){(CUresult)ballot.value, ballot.rank};
}

static struct vote share_busy(struct executor *executor)
{
    executor->busy[executor->transport->rank] = executor->self.busy;
    executor->self.busy = (struct estimate){0};
    transport_share(executor->transport, executor->busy, sizeof *executor->busy);
    return (struct vote){.busy = executor->busy};
}

static struct vote execute(struct executor *executor, const struct command *command)
{
    struct rank *self = &executor->self;
    struct task **task = &executor->tasks[command->slot];
    if (command->type != COMMAND_REPEAT && command->type != COMMAND_FENCE &&
        command->type != COMMAND_NOTHING)
        tasks_finish(self);
    switch (command->type) {
    case COMMAND_RUN:
        task_destroy(*task);
        *task = task_create(self, command);
        run_task(executor, *task, command);
        break;
    case COMMAND_REPEAT:
        run_task(executor, *task, command);
        break;
    case COMMAND_MAP:
        task_destroy(task_create(self, command));
        break;
    case COMMAND_FENCE:
        tasks_fence(self);
        break;
    case COMMAND_COMPILE:
        compile(executor, command);
        break;
    case COMMAND_FORESEE:
        foresee(self->modules, command);
        break;
    case COMMAND_IDLE:
        modules_idle(self->modules);
        break;
    case COMMAND_OUTPUT:
        return (struct vote){.output = output_gather(&executor->output)};
    case COMMAND_TRACE:
        executor->ranks.trace = self->trace = trace_create(self->device);
        break;
    case COMMAND_SEND_TRACE:
        if (executor->transport->rank != HOME)
            trace_send(self->trace, command->entry);
        break;
    case COMMAND_BUSY:
        return share_busy(executor);
    case COMMAND_INSPECT:
        answers_collect(&executor->tools, command, &executor->answers);
        return (struct vote){.answers = executor->answers.at};
    case COMMAND_NOTHING:
    case COMMAND_QUIT:
        break;
    case COMMAND_START_NCCL:
        return start_nccl(executor);
    case COMMAND_USE_NCCL:
        use_nccl(executor, (unsigned)command->value);
        break;
    case COMMAND_STOP_NCCL:
        stop_nccl(executor);
        share_rooms(executor);
        break;
    case COMMAND_STATUS:
        return vote_on_modules(executor, command);
    case COMMAND_RESERVE:
        return vote_on(executor, reserve(executor, command->value));
    case COMMAND_ADMIT:
        return vote_on(executor, admit(executor, command));
    case COMMAND_TEXTURE:
        return vote_on(executor, textures_change(modules_textures(self->modules),
                                                 command->parts[PART_TEXTURE].data));
    case COMMAND_BACK:
        return vote_on(executor, back(executor, command));
    case COMMAND_RELEASE:
        release(executor, command);
        return vote_on(executor, CUDA_SUCCESS);
    case COMMAND_RESET:
        return vote_on(executor, reset(executor));
    }
    return (struct vote){CUDA_SUCCESS};
}

bool executor_tend(struct executor *executor)
{
    if (tasks_tend(&executor->self))
        return true;
    bool compiles = modules_tend(executor->self.modules);
    return compiles || fences_are_open(&executor->fences);
}

void executor_follow(struct executor *executor)
{
    struct transport *transport = executor->transport;
    struct command command = {0};
    do {
        for (struct backoff backoff = {0}; !transport_has_command(transport);) {
            /* Once a fence has been passed, the next command is likely to follow at once. */
            if (tend(executor))
                backoff = (struct backoff){0};
            backoff_wait(&backoff, executor_tend(executor) ? BACKOFF_BUSY : BACKOFF_IDLE);
        }
        transport_broadcast(transport, &executor->batch.message);
        for (size_t at = 0; batch_next(&executor->batch, &at, &command);)
            execute(executor, &command);
        tend(executor);
    } while (command.type != COMMAND_QUIT);
}

static bool spans_nodes(const struct executor *executor)
{
    return rankset_count(&executor->self.on_node) < executor->transport->ranks;
}

static struct vote command_all(struct ranks *ranks, const struct command *command)
{
    struct executor *executor = (struct executor *)ranks;
    struct batch *batch = &executor->batch;
    struct vote vote = {CUDA_SUCCESS};
    batch_add(batch, command);
    ranks->holds_commands = command->may_wait && !command->ends_with_fence &&
                            !batch_is_full(batch) && spans_nodes(executor);
    if (ranks->holds_commands)
        return vote;
    if (batch->count > executor->longest_batch)
        executor->longest_batch = batch->count;
    transport_broadcast(executor->transport, &batch->message);
    struct command own;
    for (size_t at = 0; batch_next(batch, &at, &own);)
        vote = execute(executor, &own);
    batch_empty(batch);
    return vote;
}

static void pause_for_fence(struct ranks *ranks, struct backoff *backoff)
{
    struct executor *executor = (struct executor *)ranks;
    ranks_flush(ranks);
    tasks_tend(&executor->self);
    transport_pause(executor->transport, backoff);
}

static int back_home(struct ranks *ranks, uint32_t chunk, enum chunk_memory where)
{
    struct chunks *chunks = ((struct executor *)ranks)->chunks;
    int fd = chunks_back(chunks, chunk, where) == CUDA_SUCCESS ? chunks_export(chunks, chunk) : -1;
    if (fd < 0)
        chunks_unback(chunks, chunk);
    return fd;
}

static int share_home(struct ranks *ranks, uint32_t chunk)
{
    return chunks_export(((struct executor *)ranks)->chunks, chunk);
}

static struct room room_at_home(struct ranks *unused)
{
    (void)unused;
    size_t available = 0, total = 0;
    cuda.cuMemGetInfo(&available, &total);
    return (struct room){available, total};
}

static char *describe_variant(struct ranks *ranks, uint32_t module)
{
    return modules_variant(((struct executor *)ranks)->self.modules, module);
}

struct ranks *executor_ranks(struct executor *executor)
{
    unsigned count = executor->transport->ranks;
    executor->ranks = (struct ranks){command_all,
                                     pause_for_fence,
                                     back_home,
                                     share_home,
                                     room_at_home,
                                     describe_variant,
                                     count,
                                     executor->ranks.infos,
                                     executor->self.device->heap,
                                     *peers_all(executor->self.peers),
                                     executor->ranks.direct,
                                     executor->staging.fd,
                                     .checks_in_kernels = check_is_in_kernels(executor->check)};
    return &executor->ranks;
}
