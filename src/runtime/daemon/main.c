/* rhacd: one rank of an RHAC job. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/usage.h"
#include "driver/rhac.h"
#include "runtime/channel/channel.h"
#include "runtime/channel/protocol.h"
#include "runtime/daemon/daemon.h"
#include "runtime/job/family.h"
#include "runtime/job/guard.h"
#include "runtime/job/heartbeat.h"
#include "runtime/job/job.h"
#include "runtime/job/options.h"
#include "runtime/transport/wireup.h"

static const char usage[] = "usage: rhacd [OPTION...] -- COMMAND...\n"
                            "One rank of an RHAC job. srun --rhac and rhac run start it.\n";

/* Outside Slurm nobody grants the module to a job, but root can help itself. */
static int open_module(void)
{
    int fd = open("/dev/rhac", O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY);
    struct rhac_grant grant = {RHAC_VERSION, geteuid(), (uint64_t)1 << 32 | getppid()};
    if (fd < 0 || ioctl(fd, RHAC_GRANT, &grant) == 0)
        return fd;
    close(fd);
    return -1;
}

/* A descriptor from the SPANK plugin. No program that the daemon runs will inherit it. */
static int claim(const char *variable, const char *what)
{
    const char *text = getenv(variable);
    if (!text)
        return -1;
    char *end;
    long fd = strtol(text, &end, 10);
    if (*end || fd <= STDERR_FILENO || fd > INT_MAX || fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0)
        log_fatal("%s is '%s', which is no open descriptor of %s", variable, text, what);
    return (int)fd;
}

/* The kernel module's descriptor, or -1. */
static int claim_module(void)
{
    int fd = claim(JOB_MODULE_FD, "the kernel module");
    return fd < 0 && getenv(JOB_SOCKET) ? open_module() : fd;
}

static bool slurm_says(const char *variable, const char *value)
{
    const char *text = getenv(variable);
    return text && strcmp(text, value) == 0;
}

static int serve(const struct options *options, struct duty duty)
{
    /* Open MPI 5 does not start without it, and --export=NONE leaves none. */
    if (!getenv("HOME")) {
        const struct passwd *user = getpwuid(getuid());
        setenv("HOME", user ? user->pw_dir : "/", 1);
    }
    /* Open MPI would listen on a TCP port, which any user of the node can reach. */
    if (slurm_says("SLURM_STEP_NUM_NODES", "1"))
        setenv("OMPI_MCA_btl", "self,vader", 0);
    /* What is predicted is a run under --split=auto. */
    struct settings settings = options->settings;
    settings.split = settings.predict ? SPLIT_AUTO : settings.split;
    return daemon_run(&settings, &duty);
}

/* Under Slurm the task of rank 0 supervises the command, and guards its daemon itself. */
static int supervise(const struct options *options, int module)
{
    const struct settings *settings = &options->settings;
    int usage_pipe = claim(JOB_USAGE_FD, "a pipe");
    struct child child;
    struct job job = {channel_new_name(), options->command, RHAC_LIBEXECDIR,
                      settings->report,   .child = &child,  wireup_abort};
    job.family = family_found();
    job.heartbeat = heartbeat_open(job.socket_name, settings->timeout,
                                   !slurm_says("SLURM_STEP_NUM_NODES", "1"), settings->network);
    heartbeat_expect(job.heartbeat, 0, watch_node());
    if (child_start(&child, 0, true)) {
        heartbeat_disown(job.heartbeat);
        exit(serve(options, (struct duty){job.socket_name, module, true,
                                          heartbeat_invitation(job.heartbeat), usage_pipe}));
    }
    if (module >= 0)
        close(module);
    unsetenv(JOB_MODULE_FD);
    unsetenv(JOB_USAGE_FD);
    return job_end_as(job_supervise(&job));
}

/* The backup monitor is on another node than the supervisor, if there is one. */
static bool is_backup_monitor(unsigned rank)
{
    if (slurm_says("SLURM_STEP_NUM_NODES", "1"))
        return rank == 1;
    return slurm_says("SLURM_NODEID", "1") && slurm_says("SLURM_LOCALID", "0");
}

/* The first name of a list such as "gpu[03-05,9],login". */
static const char *first_node(void)
{
    static char name[NODE_NAME_SIZE];
    const char *list = getenv("SLURM_STEP_NODELIST");
    size_t length = 0;
    for (; list && *list && *list != ',' && length < sizeof name - 1; list++) {
        if (*list != '[') {
            name[length++] = *list;
            continue;
        }
        while (list[1] >= '0' && list[1] <= '9' && length < sizeof name - 1)
            name[length++] = *++list;
        if (!(list = strchr(list, ']')))
            break;
    }
    return length ? name : "the first node";
}

static int guard_daemon(const struct options *options, unsigned rank, int module)
{
    bool under_slurm = options->command[0];
    struct guard guard = {.rank = rank,
                          options->settings.timeout,
                          under_slurm ? NULL : getenv(JOB_SOCKET),
                          first_node(),
                          under_slurm ? is_backup_monitor(rank) : rank == 0,
                          under_slurm ? wireup_abort : NULL};
    if (child_start(&guard.child, rank, under_slurm))
        return serve(options, (struct duty){guard.socket_name, module, under_slurm, .usage = -1});
    if (module >= 0)
        close(module);
    guard_run(&guard);
}

int main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, usage, false);
    const char *rank = getenv("PMIX_RANK"), *socket_name = getenv(JOB_SOCKET);
    if (!rank)
        log_fatal("rhacd needs PMIx: start it with srun --rhac (or --mpi=pmix) or with rhac run");
    if (!options.command[0] && !socket_name)
        log_fatal("there is no command to run");
    int module = claim_module();
    if (options.command[0] && strcmp(rank, "0") == 0)
        return supervise(&options, module);
    return guard_daemon(&options, strtoul(rank, NULL, 10), module);
}
