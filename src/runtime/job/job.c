#include "runtime/job/job.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/clock.h"
#include "common/spelling.h"
#include "runtime/channel/channel.h"
#include "runtime/job/command.h"
#include "runtime/job/connect.h"
#include "runtime/job/family.h"
#include "runtime/job/heartbeat.h"
#include "runtime/job/unattached.h"

enum { CONNECT_MILLISECONDS = 2, ENDING_MILLISECONDS = 50, FOR_EVER = -1 };

/* Slurm kills the other tasks when one fails, and their status would hide the command's. */
enum { PEERS_MILLISECONDS = 500 };

/* How long the kernels of a failed command may go on, and how long ranks may take to leave. */
enum { DRAINING_SECONDS = 3, LEAVING_SECONDS = 2 };

struct supervisor {
    const struct job *job;
    struct heritage heritage;
    int signals, channel;
    pid_t daemons, command; /* 0 if not running */
    int daemons_status, command_status;
    int signal; /* the last that came while there was no command */
};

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

int job_catch_signals(sigset_t *original)
{
    sigset_t signals = job_signals();
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, original);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        log_fatal("cannot wait for signals: %s", strerror(errno));
    return fd;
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

/* A terminal signals the whole foreground group, and Slurm every process of the step. */
static bool command_has_it(struct supervisor *self, const struct signalfd_siginfo *info)
{
    if (info->ssi_code == SI_KERNEL)
        return info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT;
    return self->job->child && (pid_t)info->ssi_pid == getppid();
}

static void pass_signals(struct supervisor *self)
{
    for (struct signalfd_siginfo info; read(self->signals, &info, sizeof info) > 0;) {
        if (info.ssi_signo == SIGCHLD)
            continue;
        if (!self->command)
            self->signal = (int)info.ssi_signo;
        else if (!command_has_it(self, &info))
            kill(self->command, (int)info.ssi_signo);
    }
}

static void reap(struct supervisor *self)
{
    struct child *child = self->job->child;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0;) {
        if (child && pid == child->pid) {
            struct note note = {WIFSTOPPED(status) ? NOTE_STOPPED : NOTE_RUNNING};
            child_changed(child, status, &note);
            heartbeat_hear(self->job->heartbeat, 0, note);
        }
        if (WIFSTOPPED(status) || WIFCONTINUED(status))
            continue;
        if (pid == self->daemons) {
            self->daemons = 0;
            self->daemons_status = status;
        } else if (pid == self->command) {
            self->command = 0;
            self->command_status = status;
        }
    }
}

/* Waits for something to happen, and deals with it. Returns whether `fd` is readable. */
static bool attend(struct supervisor *self, int fd, int milliseconds)
{
    struct child *child = self->job->child;
    struct pollfd watched[] = {{fd, POLLIN},
                               {self->signals, POLLIN},
                               {heartbeat_descriptor(self->job->heartbeat), POLLIN},
                               {child ? child->line.fd : -1, POLLIN}};
    if (poll(watched, COUNT_OF(watched), milliseconds) == 0)
        return false;
    for (const struct note *note; child && (note = child_listen(child));)
        heartbeat_expect(self->job->heartbeat, note->rank, note->text);
    pass_signals(self);
    heartbeat_serve(self->job->heartbeat);
    reap(self);
    return watched->revents;
}

static bool all_is_well(struct supervisor *self)
{
    return self->daemons && !heartbeat_failure(self->job->heartbeat);
}

/* Returns false if the ranks fail or refuse the job, or on a signal. */
static bool await_welcome(struct supervisor *self, struct welcome *welcome, char *driver,
                          size_t size)
{
    while (all_is_well(self) && !self->signal) {
        if (self->channel < 0)
            self->channel = channel_connect(self->job->socket_name);
        if (attend(self, self->channel, self->channel < 0 ? CONNECT_MILLISECONDS : FOR_EVER))
            return channel_receive(self->channel, welcome, sizeof *welcome, driver, size, NULL) > 0;
    }
    return false;
}

/* A port that is blocked must fail the job now, and not in mid-run. Returns as above. */
static bool await_guards(struct supervisor *self)
{
    heartbeat_started(self->job->heartbeat);
    while (heartbeat_awaits_guard(self->job->heartbeat)) {
        if (!all_is_well(self) || self->signal)
            return false;
        attend(self, -1, FOR_EVER);
    }
    return true;
}

/*
 * Tells rank 0 that the command has ended. Returns false if the kernels that a failed command has
 * left are to be killed, as they would be on one GPU. Under MPS that can hang a GPU, so there it
 * takes a further signal.
 */
static bool drain(struct supervisor *self, bool under_mps)
{
    shutdown(self->channel, SHUT_WR);
    double until = clock_seconds() + DRAINING_SECONDS;
    while (all_is_well(self) && !attend(self, self->channel, ENDING_MILLISECONDS)) {
        if (clock_seconds() < until)
            self->signal = 0;
        else if (self->signal || (self->command_status && !under_mps))
            return false;
    }
    return true;
}

/* Call it while the guards are still there. `status` is as from waitpid(). */
static void share_status(struct supervisor *self, int status)
{
    if (self->job->child && WIFEXITED(status) && WEXITSTATUS(status))
        heartbeat_share_status(self->job->heartbeat, WEXITSTATUS(status));
}

/* Returns whether the daemons are ending by themselves. */
static bool run_command(struct supervisor *self)
{
    struct welcome welcome;
    static char driver[PAYLOAD_MAX];
    if (!await_welcome(self, &welcome, driver, sizeof driver - 1) || !await_guards(self)) {
        self->command_status = self->signal ? self->signal : W_EXITCODE(1, 0);
        return !self->signal;
    }
    struct unattached watch;
    unattached_open(&watch, self->job->socket_name);
    self->command = command_start(self->job, &welcome, driver, &self->heritage);
    while (all_is_well(self) && self->command)
        attend(self, watch.fd, unattached_check(&watch, self->command));
    /* Without RHAC there is no CPU device, so a CUDA program fails before a scan can see it. */
    unattached_close(&watch, welcome.cpu_device && self->command_status);
    share_status(self, self->command_status);
    if (self->command || drain(self, welcome.under_mps))
        return true;
    if (self->job->report)
        log_line("the command's kernels were still running, so %s is not written",
                 self->job->report);
    return false;
}

/* Returns whether the job has failed. */
static bool tell_failure(struct supervisor *self)
{
    int status = self->daemons ? 0 : self->daemons_status;
    bool told = WIFEXITED(status) && WEXITSTATUS(status) == JOB_FAILURE_TOLD;
    const char *failure = status && !told ? heartbeat_blame_absent(self->job->heartbeat)
                                          : heartbeat_failure(self->job->heartbeat);
    if (failure && *failure)
        log_line("%s", failure);
    else if (!failure && WIFSIGNALED(status))
        log_line("mpirun on %s was killed: %s", watch_node(), strsignal(WTERMSIG(status)));
    else if (!failure && status && !told)
        log_line("mpirun on %s failed with status %d", watch_node(), WEXITSTATUS(status));
    /* Slurm may kill all tasks at any moment now, and this one's end must not be told as well. */
    if (failure || status)
        heartbeat_announce(self->job->heartbeat, NOTE_TOLD);
    return failure || status;
}

static void await_leaving(struct supervisor *self, double seconds)
{
    double until = clock_seconds() + seconds;
    while ((self->daemons || heartbeat_is_attended(self->job->heartbeat)) &&
           clock_seconds() < until)
        attend(self, -1, ENDING_MILLISECONDS);
}

/* The command goes first, so that it never sees the ranks go. */
static void abort_job(struct supervisor *self)
{
    family_kill(&self->job->family, self->daemons);
    if (self->job->child && heartbeat_failure(self->job->heartbeat))
        connect_srun();
    self->command = 0;
    heartbeat_dismiss(self->job->heartbeat, NOTE_ABORT);
    if (self->daemons && self->job->child)
        kill(self->daemons, SIGKILL);
    /* An mpirun that aborts takes up to 2 s. One that lost a rank as it connected may hang. */
    await_leaving(self, self->job->child ? LEAVING_SECONDS : 2 * LEAVING_SECONDS);
    family_kill(&self->job->family, 0);
    if (self->job->abort_step && heartbeat_failure(self->job->heartbeat) &&
        heartbeat_has_missing(self->job->heartbeat))
        self->job->abort_step();
}

int job_supervise(const struct job *job)
{
    struct supervisor *self = &(struct supervisor){job};
    self->channel = -1;
    self->daemons = job->child ? job->child->pid : job->launcher;
    self->signals = job_catch_signals(&self->heritage.mask);
    getrlimit(RLIMIT_NOFILE, &self->heritage.files);
    rlim_t most = self->heritage.files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    if (job->child)
        heartbeat_hear(job->heartbeat, 0, (struct note){NOTE_RUNNING});
    reap(self);

    spelling_warn();
    bool orderly = run_command(self);
    while (orderly && all_is_well(self))
        attend(self, -1, FOR_EVER);
    bool failed = tell_failure(self);
    int status = failed && !self->command_status ? W_EXITCODE(1, 0) : self->command_status;
    if (failed || !orderly) {
        share_status(self, status);
        abort_job(self);
    } else {
        heartbeat_dismiss(job->heartbeat, NOTE_DONE);
        if (WIFSIGNALED(status))
            family_kill(&job->family, 0);
    }
    if (status != 0 && job->child)
        poll(NULL, 0, PEERS_MILLISECONDS);
    return status;
}

int job_end_as(int status)
{
    return WIFSIGNALED(status) ? die_of(WTERMSIG(status)) : WEXITSTATUS(status);
}
