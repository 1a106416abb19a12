#include "runtime/daemon/daemon.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/daemon/server.h"
#include "runtime/job/child.h"
#include "runtime/job/job.h"
#include "runtime/transport/network.h"

struct daemon {
    const struct settings *settings;
    const struct duty *duty;
    struct transport transport;
    struct device device;
    struct executor *executor;
    struct report *report; /* on rank 0 */
};

/* Standard input and standard output are the command's. */
static void withdraw(void)
{
    int nothing = open("/dev/null", O_RDONLY);
    dup2(nothing, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close(nothing);
    prctl(PR_SET_TIMERSLACK, 2000); /* nanoseconds; short sleeps must be short */
}

static void tell_nodes(unsigned ranks)
{
    for (unsigned rank = 0; rank < ranks; rank++) {
        struct note note = {NOTE_NODE, rank};
        char *node = wireup_node(rank);
        snprintf(note.text, NODE_NAME_SIZE, "%s", node);
        free(node);
        child_tell(note);
    }
}

/*
 * Passes rank 0's invitation on to the guards of the others. Whatever its size, another version's
 * is received, and left for wireup_agree.
 */
static void invite(struct transport *transport, const struct invitation *invitation)
{
    byte_list bytes = {0};
    if (invitation) {
        tell_nodes(transport->ranks);
        bytes = (byte_list){xmemdup(invitation, sizeof *invitation), sizeof *invitation};
    }
    transport_broadcast(transport, &bytes);
    if (!invitation && bytes.count == sizeof *invitation && strcmp(bytes.at, watch_version) == 0) {
        struct note note = {NOTE_INVITATION};
        memcpy(&note.invitation, bytes.at, bytes.count);
        child_tell(note);
    }
    if (transport->ranks > 1)
        child_is_watched();
    VEC_FREE(bytes);
}

static void get_ready(struct daemon *daemon, struct rank_info *info)
{
    const struct settings *settings = daemon->settings;
    if (daemon->transport.ranks > RANKS_MAX) {
        fail(&info->problem, "a job can have at most %d ranks", RANKS_MAX);
        return;
    }
    cache_choose(settings->cache);
    device_open(&daemon->device, settings->device, wireup_local_rank(), info);
    if (!info->problem.text[0])
        daemon->executor = executor_create(&daemon->device, settings, info);
    if (!info->problem.text[0] && daemon->transport.rank == HOME)
        daemon->report = report_create(settings->report, &info->problem);
}

static int lead(struct daemon *daemon, struct error *error)
{
    const struct settings *settings = daemon->settings;
    struct ranks *ranks = executor_ranks(daemon->executor);
    if (settings->device == DEVICE_AUTO && ranks->infos->cpu_device)
        log_line("there is no GPU driver, so this job runs on the CPU device, which is slow");
    struct leader leader = {ranks, settings, daemon->report, daemon->device.driver_path,
                            daemon->duty->module};
    leader_start(&leader);
    int status =
        server_run(&leader, daemon->executor, &daemon->transport, daemon->duty->socket_name, error);
    leader_stop(&leader);
    struct usage usage = report_usage(daemon->report);
    if (daemon->duty->usage >= 0)
        (void)!write(daemon->duty->usage, &usage, sizeof usage);
    report_gather(daemon->report, ranks);
    ranks_command(ranks, &(struct command){COMMAND_QUIT});
    if (status < 0)
        return -1;
    if (ranks->count > 1 && settings->split != SPLIT_NEVER && !settings->predict)
        report_tell_if_nothing_split(daemon->report,
                                     leader.never_splits ? reason_text(leader.never_splits) : NULL);
    return report_write(daemon->report, ranks, error);
}

int daemon_run(const struct settings *settings, const struct duty *duty)
{
    withdraw();
    struct daemon daemon = {settings, duty, .device = {&daemon.transport}};
    struct transport *transport = &daemon.transport;
    struct rank_info own = {0};
    char *network = settings->network ? network_select(settings->network, &own.problem) : NULL;
    transport_start(transport, network);
    free(network);
    wireup_start();
    if (duty->under_slurm)
        invite(transport, duty->invitation);
    if (!own.problem.text[0])
        get_ready(&daemon, &own);
    struct rank_info *infos = wireup_exchange(transport, watch_version, &own);

    if (settings->debug)
        log_start_debug();

    struct error error;
    unsigned heap;
    bool home = transport->rank == HOME;
    int status = wireup_agree(infos, transport->ranks, &heap, &error);
    bool started = status == 0;
    if (started && home)
        wireup_tell_of_differences(infos, transport->ranks);
    if (started) {
        device_choose_heap(&daemon.device, infos, heap, settings->memory);
        executor_join(daemon.executor, infos);
        if (home)
            status = lead(&daemon, &error);
        else
            executor_follow(daemon.executor);
    }
    if (status < 0 && home)
        log_line("%s", error.text);

    /* The device goes first, so that all ranks exit soon after MPI's closing barrier. */
    executor_stop(daemon.executor);
    report_destroy(daemon.report);
    free(infos);
    wireup_stop();
    transport_stop(transport);
    return status < 0 && started ? JOB_FAILURE_TOLD : 0;
}
