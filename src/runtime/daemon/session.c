#include "runtime/daemon/session.h"

#include <linux/futex.h>
#include <sodium.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/cpus.h"
#include "common/text.h"
#include "runtime/coherence/managed.h"

enum { PIECE_MAX = 256 << 20 };

static const double TENDING_SECONDS = 1e-3;

static void tell_of_chunk(void *context, uint32_t chunk, int fd)
{
    struct session *session = context;
    program_reply(&session->program,
                  (struct reply){fd < 0 ? REPLY_UNMAP : REPLY_MAP, .chunk = chunk}, NULL, 0, fd);
}

static void want_quiet(void *context)
{
    atomic_uint *wanted = &((struct session *)context)->program.control->quiet_wanted;
    atomic_fetch_add(wanted, 1);
    syscall(SYS_futex, wanted, FUTEX_WAKE, 1);
}

/* The kernel of the request at hand, if that is a launch with its arguments. */
static const struct kernel *launched_kernel(const struct session *session)
{
    enum request_type type = session->request.type;
    const struct kernel *kernel =
        type == REQUEST_LAUNCH || type == REQUEST_OFFER || type == REQUEST_NEED
            ? kernels_get(&session->kernels, session->request.kernel)
            : NULL;
    return kernel && kernel_has_footprint(kernel) &&
                   session->payload_size == signature_argument_bytes(kernel->signature)
               ? kernel
               : NULL;
}

static void tell_of_array(struct session *session, const struct allocation *allocation,
                          uint64_t bytes)
{
    const struct kernel *kernel = launched_kernel(session);
    struct field argument = kernel ? signature_find_pointer(kernel->signature, session->payload,
                                                            allocation->start, allocation->end)
                                   : NO_FIELD;
    report_moved_array(session->leader->report, kernel ? kernel->entry : FOR_NO_KERNEL,
                       (struct moved_array){allocation->number, allocation->size, bytes, argument});
}

static void count_moved(void *context, const struct plan *plan)
{
    struct session *session = context;
    report_moved(session->leader->report, plan->bytes, plan->host_bytes);
    VEC_EACH (change, plan->changes) {
        const struct allocation *allocation = change->allocation;
        if (change->bytes)
            history_add_move(session->policy.history,
                             (struct move){allocation->number, allocation->size, change->bytes});
        if (change->bytes && report_takes_times(session->leader->report))
            tell_of_array(session, allocation, change->bytes);
    }
}

static void note_finished(void *context)
{
    struct session *session = context;
    program_publish(&session->program, session->leader->ranks);
    policy_see_fence(&session->policy);
}

/* Under --split=auto, nothing may wait for an analysis, so those that are likely to be needed start
 * now. */
static void foresee(struct session *session)
{
    const struct leader *leader = session->leader;
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (!leader_analyses(leader) || leader->settings->split != SPLIT_AUTO ||
        getsockopt(session->program.socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return;
    char *path = xasprintf("/proc/%d/exe", (int)peer.pid);
    catalog_foresee(session->kernels.catalog, path, leader->ranks->infos[HOME].arch);
    free(path);
}

static void start_operations(struct session *session)
{
    struct leader *leader = session->leader;
    placer_start(&session->placer, session->coherence, leader->ranks, &leader->machine,
                 leader->settings);
    session->placer.seed = leader->policy_seed;
    session->placer.ignores_times = leader->is_eager;
    session->memo.threads = cpus_available();
    session->placer.memo = &session->memo;
    session->table = (struct table){&session->placer};
    session->dispatcher =
        (struct dispatcher){leader->ranks, &session->placer, leader->report, &session->kernels};
    policy_start(&session->policy, &session->kernels, &session->table, &session->dispatcher);
    session->dispatcher.overlap.near_is_direct = ranks_are_direct_within_nodes(leader->ranks);
    session->policy.is_eager = session->dispatcher.overlap.is_eager = leader->is_eager;
    if (leader->settings->predict)
        policy_start_predicting(&session->policy, leader->cluster);
}

struct session *session_open(struct leader *leader, int socket)
{
    struct session *session = xcalloc(1, sizeof *session);
    struct ranks *ranks = leader->ranks;
    struct welcome welcome = leader_welcome(leader, false);
    session->leader = leader;
    randombytes_buf(&session->ipc_key, sizeof session->ipc_key);
    program_open(&session->program, socket, &welcome, leader->driver_path,
                 report_takes_times(leader->report));
    session->coherence =
        coherence_create(ranks, &leader->machine, leader->settings->memory, !leader->never_splits,
                         (struct coherence_hooks){tell_of_chunk, want_quiet, count_moved, session});
    session->kernels = (struct kernels){
        ranks, catalog_create(&leader->analyser), session->program.control, leader->report,
        ranks->infos->caches_code && !leader->never_splits && !leader->settings->predict};
    start_operations(session);
    ranks->on_finished = note_finished;
    ranks->context = session;
    foresee(session);
    return session;
}

static void clear(struct session *session)
{
    struct leader *leader = session->leader;
    policy_stop_predicting(&session->policy);
    dispatch_clear(&session->dispatcher);
    table_clear(&session->table);
    memo_clear(&session->memo);
    coherence_clear(session->coherence);
    kernels_unload(&session->kernels);
    struct vote vote = ranks_command(leader->ranks, &(struct command){COMMAND_RESET});
    leader_note_reset(leader);
    if (vote.result != CUDA_SUCCESS) {
        log_line("rank %u cannot recover, so the rest of the job runs on one GPU: %s", vote.rank,
                 driver_error(vote.result));
        leader->never_splits = REASON_RANK_LOST;
    }
    policy_stop(&session->policy);
}

void session_reset(struct session *session)
{
    clear(session);
    session->program.control->fault = CUDA_SUCCESS;
    start_operations(session);
    if (session->leader->never_splits)
        session->program.control->offload = OFFLOAD_NONE;
}

void session_close(struct session *session)
{
    struct leader *leader = session->leader;
    enum reason cause = leader->never_splits;
    clear(session);
    leader->ranks->on_finished = NULL;
    coherence_destroy(session->coherence);
    kernels_finish(&session->kernels, cause ? reason_text(cause) : NULL);
    catalog_destroy(session->kernels.catalog);
    program_close(&session->program);
    free(session);
}

void session_tend(struct session *session, bool has_more)
{
    double now = clock_seconds();
    if (now > session->next_tending) {
        session->has_background_work = kernels_tend(&session->kernels);
        session->next_tending = now + TENDING_SECONDS;
        faults_watch(session->coherence);
        now = clock_seconds();
    }
    if (!session->leader->never_splits)
        policy_tend(&session->policy, has_more, now);
}

void session_reply(struct session *session, struct reply reply, const void *payload, size_t size,
                   int fd)
{
    if (!session->request.wants_reply)
        return;
    uint64_t cap = session->leader->settings->memory;
    reply.is_remote = coherence_is_remote(session->coherence);
    reply.is_oversubscribed = coherence_is_oversubscribed(session->coherence);
    reply.piece = cap && cap / 4 < PIECE_MAX ? cap / 4 : PIECE_MAX;
    session->policy.history->counters.round_trips++;
    program_reply(&session->program, reply, payload, size, fd);
}

void session_refuse(struct session *session, const struct kernel *kernel, const struct error *lack)
{
    struct error refusal;
    if (kernel) {
        char *name = demangle(kernel->symbol);
        const char *reason = kernel->analysis.reason ? kernel->analysis.reason : kernel->reason;
        fail(&refusal, "kernel %.200s cannot be split (%.200s), and on one GPU %s", name,
             reason ? reason
                    : reason_text(session->leader->never_splits ? session->leader->never_splits
                                                                : REASON_ANALYSING),
             lack->text);
        free(name);
    } else {
        fail(&refusal, "a CUDA call needs its data on one GPU, and %s", lack->text);
    }
    if (strcmp(refusal.text, session->last_refusal.text) != 0)
        log_line("out of memory: %s", refusal.text);
    session->last_refusal = refusal;
    /* A program that does not wait for the answer must still never go on as if all were well. */
    if (!session->request.wants_reply)
        session->program.control->fault = CUDA_ERROR_OUT_OF_MEMORY;
    session_reply(session, (struct reply){REPLY_REFUSED}, NULL, 0, -1);
}
