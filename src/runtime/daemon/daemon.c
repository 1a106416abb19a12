#include "runtime/daemon/daemon.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/daemon/cache.h"
#include "runtime/daemon/coordinator.h"
#include "runtime/daemon/report.h"
#include "runtime/daemon/server.h"
#include "runtime/job/job.h"
#include "runtime/rank/chunks.h"
#include "runtime/rank/device.h"
#include "runtime/rank/neighbours.h"
#include "runtime/transport/network.h"

/* Standard input and standard output are the command's. */
static void withdraw(void)
{
    int nothing = open("/dev/null", O_RDONLY);
    dup2(nothing, STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    close(nothing);
    prctl(PR_SET_TIMERSLACK, 2000); /* nanoseconds; short sleeps must be short */
}

static void get_ready(const struct settings *settings, struct card *card)
{
    if (transport_ranks() > RANKS_MAX) {
        fail(&card->problem, "a job can have at most %d ranks", RANKS_MAX);
        return;
    }
    cache_choose(settings->cache);
    device_open(settings, wireup_local_rank(), card);
    if (card->problem.text[0] || executor_start(settings, card->cpu_device, &card->problem) < 0)
        return;
    if (transport_rank() == HOME)
        report_start(settings->report, &card->problem);
    if (transport_ranks() > 1 && settings->split != SPLIT_NEVER && !settings->staged)
        neighbours_offer(card);
}

static int lead(const struct settings *settings, const struct card *cards, const char *socket_name,
                int module, struct error *error)
{
    if (settings->device == DEVICE_AUTO && cards->cpu_device)
        log_line("there is no GPU driver, so this job runs on the CPU device, which is slow");
    coordinator_start(settings, cards, transport_ranks(), module);
    /* A network that does not work must fail now, and not after the command has run. */
    executor_command(&(struct command){COMMAND_WAIT});
    int status = server_run(socket_name, error);
    report_gather();
    executor_command(&(struct command){COMMAND_QUIT});
    return status < 0 ? -1 : report_finish(transport_ranks(), cards->cpu_device, error);
}

int daemon_run(const struct settings *settings, const struct duty *duty)
{
    withdraw();
    struct card own = {0};
    char *network = settings->network ? network_select(settings->network, &own.problem) : NULL;
    transport_start(network);
    free(network);
    wireup_start();
    if (duty->under_slurm)
        wireup_invite(duty->invitation);
    if (!own.problem.text[0])
        get_ready(settings, &own);
    struct card *cards = wireup_exchange(&own);

    struct error error;
    unsigned heap;
    bool home = transport_rank() == HOME;
    int status = wireup_agree(cards, transport_ranks(), &heap, &error);
    bool started = status == 0;
    if (started) {
        device_choose_heap(heap);
        if (!settings->memory)
            chunks_fit(cards, transport_ranks());
        neighbours_meet(cards);
        if (home)
            status = lead(settings, cards, duty->socket_name, duty->module, &error);
        else
            executor_follow();
    }
    if (status < 0 && home)
        log_line("%s", error.text);

    /* The device goes first, so that all ranks exit soon after MPI's closing barrier. */
    executor_stop();
    free(cards);
    wireup_stop();
    transport_stop();
    return status < 0 && started ? JOB_FAILURE_TOLD : 0;
}
