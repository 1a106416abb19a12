/*
 * mpirun starts only the daemons. The command is a child of this process, so its terminal, signals
 * and exit status do not pass through mpirun.
 */
#include "cmd/run.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cmd/scratch.h"
#include "cmd/site.h"
#include "common/alloc.h"
#include "common/paths.h"
#include "runtime/channel/channel.h"
#include "runtime/channel/protocol.h"
#include "runtime/job/family.h"
#include "runtime/job/heartbeat.h"
#include "runtime/job/job.h"
#include "runtime/job/options.h"

static const char usage[] = "usage: rhac run -n N [OPTION...] -- COMMAND...\n"
                            "       rhac run --predict [OPTION...] -- COMMAND...\n"
                            "Runs a single-GPU CUDA program on N GPUs of this machine.\n";

/* Defaults for one machine, which spare Open MPI a search for networks and for ssh. */
static const char *const mpi_defaults[][2] = {
    {"OMPI_MCA_pml", "ob1"},
    {"OMPI_MCA_btl", "self,vader"},
    /* Reading another process's memory fails with a message of Open MPI's own if that has died. */
    {"OMPI_MCA_btl_vader_single_copy_mechanism", "none"},
    /* Each rank would look at every PCI device, and load X11 and OpenCL to look for more. */
    {"HWLOC_COMPONENTS", "-linuxio"},
    {"HWLOC_PLUGINS_BLACKLIST", "hwloc_pci,hwloc_opencl,hwloc_gl,hwloc_xml_libxml"},
    {"OMPI_MCA_plm_rsh_agent", "false"},
    {"PRTE_MCA_plm_ssh_agent", "false"},
    {"OMPI_MCA_orte_execute_quiet", "1"},
    /* The ranks of a failed job leave without MPI_Finalize, and mpirun need not abort for that. */
    {"OMPI_MCA_orte_allowed_exit_without_sync", "1"},
    {"PRTE_MCA_prte_allowed_exit_without_sync", "1"},
    {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
};

static _Noreturn void become_mpirun(const struct options *options, const char *socket_name,
                                    const struct scratch *scratch)
{
    setsid(); /* Ctrl-C is for the command */
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);

    setenv(JOB_SOCKET, socket_name, 1);
    for (size_t i = 0; i < COUNT_OF(mpi_defaults); i++)
        setenv(mpi_defaults[i][0], mpi_defaults[i][1], 0);
    scratch_pass_on(scratch);
    for (int id = 0; id < SETTING_COUNT; id++)
        if (options->given[id])
            setenv(setting_table[id].variable, options->given[id], 1);
    /* Inside an allocation, mpirun would put ranks on other nodes. */
    unsetenv("SLURM_JOBID");
    unsetenv("SLURM_JOB_ID");

    /* Called by a full path, it would put its own folders first in the ranks' search paths. */
    execlp(site_mpirun(), "mpirun", "-n", xasprintf("%u", options->ranks), "--oversubscribe",
           "--bind-to", "none", installed_path(RHAC_BINDIR, RHAC_LIBEXECDIR, "rhacd"),
           (char *)NULL);
    log_line("cannot run Open MPI's mpirun: %s", strerror(errno));
    _exit(JOB_FAILURE_TOLD);
}

int run_main(int argc, char **argv)
{
    struct options options = options_parse(argc, argv, usage, true);
    if (!options.ranks && options.settings.predict)
        options.ranks = 1;
    if (!options.ranks || !options.command[0]) {
        log_line("rhac run needs %s; see rhac run --help",
                 options.ranks ? "a command" : "the number of ranks (-n N)");
        return 2;
    }
    if (getenv(JOB_DRIVER))
        log_fatal("this is already an RHAC job, and jobs cannot be nested");

    struct scratch scratch = scratch_open(); /* before the family, which an abort kills */
    struct job job = {channel_new_name(), options.command, RHAC_BINDIR, options.settings.report};
    job.family = family_found();
    job.heartbeat = heartbeat_open(job.socket_name, options.settings.timeout, false, NULL);
    for (unsigned rank = 0; rank < options.ranks; rank++)
        heartbeat_expect(job.heartbeat, rank, watch_node());
    job.launcher = fork();
    if (job.launcher < 0)
        log_fatal("cannot start mpirun: %s", strerror(errno));
    if (job.launcher == 0)
        become_mpirun(&options, job.socket_name, &scratch);
    int status = job_supervise(&job);
    scratch_close(&scratch);
    return job_end_as(status);
}
