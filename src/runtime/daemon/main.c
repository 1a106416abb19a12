/* rhacd: one rank of an RHAC job. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "driver/rhac.h"
#include "runtime/channel/protocol.h"
#include "runtime/daemon/daemon.h"
#include "runtime/job/job.h"
#include "runtime/job/options.h"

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

/* The kernel module's descriptor, or -1. No program that the daemon runs will inherit it. */
static int claim_module(void)
{
    const char *text = getenv(JOB_MODULE_FD);
    if (!text)
        return getenv(JOB_SOCKET) ? open_module() : -1;
    char *end;
    long fd = strtol(text, &end, 10);
    if (*end || fd <= STDERR_FILENO || fd > INT_MAX || fcntl((int)fd, F_SETFD, FD_CLOEXEC) < 0)
        log_fatal(JOB_MODULE_FD " is '%s', which is no open descriptor of the kernel module", text);
    return (int)fd;
}

static int serve(const struct options *options, const char *socket_name, int module)
{
    /* Open MPI 5 does not start without it, and --export=NONE leaves none. */
    if (!getenv("HOME")) {
        const struct passwd *user = getpwuid(getuid());
        setenv("HOME", user ? user->pw_dir : "/", 1);
    }
    return daemon_run(&options->settings, socket_name, module);
}

/* Under Slurm the task of rank 0 supervises the command, and its daemon is a child. */
static int supervise(const struct options *options, int module)
{
    struct job job = {job_socket_name(), options->command, RHAC_LIBEXECDIR, .under_slurm = true};
    job.daemons = fork();
    if (job.daemons < 0)
        log_fatal("cannot start rank 0: %s", strerror(errno));
    if (job.daemons == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        exit(serve(options, job.socket_name, module));
    }
    if (module >= 0)
        close(module);
    unsetenv(JOB_MODULE_FD);
    prctl(PR_SET_NAME, "rhac");
    return job_supervise(&job);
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
    return serve(&options, socket_name, module);
}
