#include "runtime/transfer/nccl_keeper.h"

#include <pthread.h>
#include <string.h>

/* In seconds: how often the keeper looks for faults, and the main thread at its stream. */
static const double WATCH_INTERVAL = 20e-3, TEND_INTERVAL = 2e-3;

/* An error of NCCL's mostly follows from another rank's fault or death, which is known by then. */
static const double DOUBT_SECONDS = 3;

/* How long an abort waits for a call of the main thread, and that thread for the keeper's end. */
enum { CALL_SECONDS = 2, END_SECONDS = 10, UNFINISHED_END_SECONDS = 2 };

/* The keeper takes each step only once all ranks have taken the one before. */
enum step { STEP_LOAD, STEP_CONNECT, STEP_WATCH };

/* What a rank tells the others of a step. The blame goes to the highest state. */
struct outcome {
    enum { WORKED, INTERRUPTED, OVERDUE, FAILED, MISSING } state;
    struct error error;
    struct nccl_id id; /* rank 0's counts */
};

struct nccl_keeper {
    struct nccl_lane lane;
    struct transport *transport;
    CUcontext context;
    pthread_t thread;

    atomic_int allowed, finished; /* the last step that it may take, and how many it has taken */
    struct outcome outcome;       /* of the last finished step */
    atomic_bool is_stopping;

    pthread_mutex_t calling; /* the main thread holds it while it is in NCCL */
    atomic_bool is_aborted;
    atomic_int fault, failure; /* from the main thread: the device's CUresult, and NCCL's result */

    bool is_busy; /* the stream may not have finished the last messages */
    double tended;
};

static void doze(double seconds)
{
    nanosleep(&(struct timespec){0, (long)(seconds * 1e9)}, NULL);
}

static struct timespec time_in(int seconds)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += seconds;
    return time;
}

static int load(struct nccl_keeper *keeper, struct outcome *outcome)
{
    struct nccl *nccl = &keeper->lane.nccl;
    if (nccl_load(nccl, &outcome->error) < 0)
        return MISSING;
    CUresult result = nccl_lane_start(&keeper->lane);
    if (result != CUDA_SUCCESS) {
        fail(&outcome->error, "cannot make its buffers: %s", driver_error(result));
        return FAILED;
    }
    return keeper->transport->rank == 0 &&
                   nccl_check(nccl, nccl->ncclGetUniqueId(&outcome->id), &outcome->error) < 0
               ? FAILED
               : WORKED;
}

static int connect_all(struct nccl_keeper *keeper, struct outcome *outcome)
{
    struct nccl_lane *lane = &keeper->lane;
    struct ncclComm *comm = NULL;
    int result = lane->nccl.ncclCommInitRank(&comm, (int)keeper->transport->ranks, outcome->id,
                                             (int)keeper->transport->rank);
    if (nccl_check(&lane->nccl, result, &outcome->error) < 0)
        return FAILED;
    lane->comm = comm;
    if (keeper->is_stopping)
        return INTERRUPTED;
    return nccl_lane_try(lane, &keeper->is_stopping, &outcome->error) < 0 ? FAILED : WORKED;
}

/* Hands a step's outcome to the main thread, and returns whether to take the next step. */
static bool finish_step(struct nccl_keeper *keeper, int state)
{
    keeper->outcome.state = state;
    int next = ++keeper->finished;
    while (keeper->allowed < next && !keeper->is_stopping)
        doze(TEND_INTERVAL);
    return !keeper->is_stopping;
}

/* Returns CUDA_SUCCESS until NCCL has been in error for a while. `since` starts as 0. */
static CUresult judge_nccl(struct nccl_keeper *keeper, double *since)
{
    const struct nccl_lane *lane = &keeper->lane;
    int failure = keeper->failure;
    if (failure == NCCL_SUCCESS)
        lane->nccl.ncclCommGetAsyncError(lane->comm, &failure);
    if (failure == NCCL_SUCCESS)
        return CUDA_SUCCESS;
    *since = *since > 0 ? *since : clock_seconds();
    if (clock_seconds() < *since + DOUBT_SECONDS)
        return CUDA_SUCCESS;
    struct error error;
    nccl_check(&lane->nccl, failure, &error);
    log_line("NCCL has failed on rank %u: %s", keeper->transport->rank, error.text);
    return CUDA_ERROR_UNKNOWN;
}

/* Returns after the first fault of any rank, or when it is time to stop. */
static void watch(struct nccl_keeper *keeper)
{
    struct transport *transport = keeper->transport;
    for (double since = 0; !keeper->is_stopping; doze(WATCH_INTERVAL)) {
        struct ballot alarm;
        if (!transport_take_alarm(transport, &alarm)) {
            CUresult fault = keeper->fault ? (CUresult)keeper->fault : judge_nccl(keeper, &since);
            if (fault == CUDA_SUCCESS)
                continue;
            alarm = transport_raise_alarm(transport, (int)fault);
        }
        /* This comes before the abort, whose kernels end as if their bytes had arrived. */
        keeper->lane.device->alarm = alarm;
        return;
    }
}

/*
 * NCCL wants no other call to be under way. But one that does not return is waiting for the very
 * kernels that only the abort can end.
 */
static void abort_nccl(struct nccl_keeper *keeper)
{
    struct timespec deadline = time_in(CALL_SECONDS);
    keeper->is_aborted = true;
    if (pthread_mutex_timedlock(&keeper->calling, &deadline) == 0)
        pthread_mutex_unlock(&keeper->calling);
    keeper->lane.nccl.ncclCommAbort(keeper->lane.comm);
}

static void *keep(void *argument)
{
    struct nccl_keeper *keeper = argument;
    cuda.cuCtxSetCurrent(keeper->context);
    if (finish_step(keeper, load(keeper, &keeper->outcome)) &&
        finish_step(keeper, connect_all(keeper, &keeper->outcome)))
        watch(keeper);
    /* Unlike ncclCommDestroy, this waits for no other rank. */
    if (keeper->lane.comm)
        abort_nccl(keeper);
    return NULL;
}

/* A rank that fails raises the alarm, since the others would wait for it inside NCCL. */
static struct outcome await_step(struct nccl_keeper *keeper, enum step step, double deadline)
{
    struct outcome outcome = {OVERDUE};
    struct ballot alarm;
    for (struct backoff backoff = {0}; keeper->finished <= (int)step && clock_seconds() < deadline;
         transport_pause(keeper->transport, &backoff)) {
        if (transport_take_alarm(keeper->transport, &alarm))
            return (struct outcome){INTERRUPTED};
    }
    if (keeper->finished > (int)step)
        outcome = keeper->outcome;
    if (outcome.state != WORKED && step == STEP_CONNECT)
        transport_raise_alarm(keeper->transport, CUDA_ERROR_UNKNOWN);
    return outcome;
}

/* Returns the outcome of the first rank that has done worst, and sets `blamed` to that rank. */
static struct outcome agree(struct transport *transport, struct outcome own, unsigned *blamed)
{
    struct outcome *all = xcalloc(transport->ranks, sizeof *all);
    all[transport->rank] = own;
    transport_share(transport, all, sizeof *all);
    *blamed = 0;
    for (unsigned rank = 1; rank < transport->ranks; rank++)
        *blamed = all[rank].state > all[*blamed].state ? rank : *blamed;
    struct outcome worst = all[*blamed];
    free(all);
    return worst;
}

struct nccl_keeper *nccl_keeper_start(struct device *device, const struct rank_info *infos,
                                      double patience, struct nccl_refusal *refusal)
{
    struct nccl_keeper *keeper = xcalloc(1, sizeof *keeper);
    keeper->lane.device = device;
    keeper->transport = device->transport;
    pthread_mutex_init(&keeper->calling, NULL);
    cuda.cuCtxGetCurrent(&keeper->context);
    int failure = pthread_create(&keeper->thread, NULL, keep, keeper);
    if (failure)
        log_fatal("rank %u cannot start a thread: %s", device->transport->rank, strerror(failure));

    double deadline = clock_seconds() + patience;
    for (enum step step = STEP_LOAD; step < STEP_WATCH; step++) {
        unsigned rank;
        struct outcome worst = agree(keeper->transport, await_step(keeper, step, deadline), &rank);
        if (worst.state != WORKED) {
            if (worst.state == OVERDUE)
                fail(&worst.error, "it has not started in %g s", patience);
            fail(&refusal->error, "rank %u on %s: %s", rank, infos[rank].node, worst.error.text);
            refusal->is_missing = worst.state == MISSING;
            nccl_keeper_stop(keeper);
            return NULL;
        }
        keeper->outcome.id = worst.id;
        keeper->allowed = (int)step + 1;
    }
    return keeper;
}

void nccl_keeper_stop(struct nccl_keeper *keeper)
{
    bool is_starting = keeper->allowed < STEP_WATCH && keeper->finished <= keeper->allowed;
    struct timespec deadline = time_in(is_starting ? UNFINISHED_END_SECONDS : END_SECONDS);
    keeper->is_stopping = true;
    bool has_ended = pthread_timedjoin_np(keeper->thread, NULL, &deadline) == 0;
    transport_clear_alarms(keeper->transport);
    keeper->lane.device->alarm = (struct ballot){0};
    if (!has_ended) {
        /* It keeps what it has. NCCL spins while it waits, so it gets only idle processors. */
        pthread_setschedparam(keeper->thread, SCHED_IDLE, &(struct sched_param){0});
        pthread_detach(keeper->thread);
        return;
    }
    nccl_lane_stop(&keeper->lane);
    pthread_mutex_destroy(&keeper->calling);
    free(keeper);
}

const struct nccl_lane *nccl_keeper_lane(const struct nccl_keeper *keeper)
{
    return &keeper->lane;
}

void nccl_keeper_post(struct nccl_keeper *keeper, const struct nccl_message *messages, size_t count)
{
    struct device *device = keeper->lane.device;
    pthread_mutex_lock(&keeper->calling);
    bool is_aborted = keeper->is_aborted;
    int result = is_aborted ? NCCL_SUCCESS : nccl_lane_post(&keeper->lane, messages, count);
    pthread_mutex_unlock(&keeper->calling);
    keeper->is_busy = true;
    if (!is_aborted && result == NCCL_SUCCESS)
        return;
    /* The cause shows either in the stream or, once the keeper knows it, as the device's alarm. */
    keeper->failure = result;
    for (struct backoff backoff = {0}; device->fault == CUDA_SUCCESS;
         transport_pause(keeper->transport, &backoff))
        device_over(device, cuda.cuStreamQuery(device->stream));
}

void nccl_keeper_tend(struct nccl_keeper *keeper)
{
    struct device *device = keeper->lane.device;
    if (keeper->is_busy && clock_seconds() > keeper->tended + TEND_INTERVAL) {
        keeper->is_busy = !device_over(device, cuda.cuStreamQuery(device->stream));
        keeper->tended = clock_seconds();
    }
    if (device->fault != CUDA_SUCCESS)
        keeper->fault = (int)device->fault;
}
