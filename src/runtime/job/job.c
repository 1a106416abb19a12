#include "runtime/job/job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/spelling.h"
#include "runtime/channel/channel.h"
#include "runtime/job/command.h"

static const struct timespec CONNECT_PAUSE = {0, 2000000};

/* Slurm kills the other tasks when one fails, and their status would hide the command's. */
static const struct timespec PEERS_GRACE = {0, 500000000};

char *job_socket_name(void)
{
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        log_fatal("cannot get random bytes: %s", strerror(errno));
    return xasprintf("rhac-%016" PRIx64 "%016" PRIx64, random[0], random[1]);
}

sigset_t job_signals(void)
{
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGXCPU, SIGPWR};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&signals, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&signals, number);
    return signals;
}

static int die_of(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the command's core is the one that matters */
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    raise(number);
    return 128 + number;
}

static int daemons_failed(int status)
{
    if (WIFSIGNALED(status))
        log_line("the job's daemons were killed: %s", strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status) && WEXITSTATUS(status) != JOB_FAILURE_TOLD)
        log_line("the job's daemons failed with status %d", WEXITSTATUS(status));
    return 1;
}

/* Returns the channel once the ranks are wired up. Exits if they fail, or on a signal. */
static int await_daemons(const struct job *job, const sigset_t *watched)
{
    int channel, status;
    while ((channel = channel_connect(job->socket_name)) < 0) {
        if (waitpid(job->daemons, &status, WNOHANG) > 0)
            exit(daemons_failed(status));
        int number = sigtimedwait(watched, NULL, &CONNECT_PAUSE);
        if (number > 0 && number != SIGCHLD) {
            kill(job->daemons, job->under_slurm ? SIGKILL : SIGTERM);
            waitpid(job->daemons, NULL, 0);
            exit(die_of(number));
        }
    }
    return channel;
}

/* A terminal signals the whole foreground group, and Slurm every process of the step. */
static bool command_has_it(const struct job *job, const siginfo_t *info)
{
    if (info->si_code == SI_KERNEL)
        return info->si_signo == SIGINT || info->si_signo == SIGQUIT;
    return job->under_slurm && info->si_pid == getppid();
}

/* Returns the command's wait status. Exits if the daemons end first. */
static int await_command(const struct job *job, pid_t command, const sigset_t *watched)
{
    int status;
    while (waitpid(command, &status, WNOHANG) == 0) {
        if (waitpid(job->daemons, &status, WNOHANG) > 0) {
            kill(command, SIGKILL);
            waitpid(command, NULL, 0);
            exit(daemons_failed(status));
        }
        siginfo_t info;
        int number = sigwaitinfo(watched, &info);
        if (number > 0 && number != SIGCHLD && !command_has_it(job, &info))
            kill(command, number);
    }
    return status;
}

int job_supervise(const struct job *job)
{
    sigset_t watched = job_signals(), original;
    sigaddset(&watched, SIGCHLD);
    sigprocmask(SIG_BLOCK, &watched, &original);

    spelling_warn();
    int channel = await_daemons(job, &watched);
    struct welcome welcome;
    static char driver[PAYLOAD_MAX];
    int status = W_EXITCODE(1, 0), daemons_status;
    if (channel_receive(channel, &welcome, sizeof welcome, driver, sizeof driver - 1, NULL) > 0)
        status = await_command(job, command_start(job, &welcome, driver, &original), &watched);

    close(channel);
    waitpid(job->daemons, &daemons_status, 0);
    if (daemons_status != 0) {
        int failure = daemons_failed(daemons_status);
        status = status ? status : W_EXITCODE(failure, 0);
    }
    if (status != 0 && job->under_slurm)
        nanosleep(&PEERS_GRACE, NULL);
    return WIFSIGNALED(status) ? die_of(WTERMSIG(status)) : WEXITSTATUS(status);
}
