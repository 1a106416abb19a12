#include "cmd/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "runtime/channel/channel.h"

enum { OPEN_FOLDERS = 8 };

/* Where Open MPI would put each kind of file: the first variable that is set names the place. */
static const char *const session_places[] = {"OMPI_MCA_orte_tmpdir_base", "TMPDIR", "TEMP", "TMP",
                                             NULL};
static const char *const shared_places[] = {"OMPI_MCA_btl_vader_backing_directory",
                                            "OMPI_MCA_btl_sm_backing_directory", NULL};

static char *new_path(const char *const *variables, const char *usual_place)
{
    while (*variables && !getenv(*variables))
        variables++;
    char *name = channel_new_name();
    char *path = xasprintf("%s/%s", *variables ? getenv(*variables) : usual_place, name);
    free(name);
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_folder(const char *path)
{
    if (path)
        nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* It must outlive whatever ends the job: a signal to the group, or a `pkill rhac`. */
static _Noreturn void sweep(const struct scratch *scratch, int lifeline)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "sweeper");
    /* Bytes are no sign to act: if the job starts with stderr closed, its messages come here. */
    for (char unwanted[256]; read(lifeline, unwanted, sizeof unwanted) > 0;)
        continue;
    remove_folder(scratch->session);
    remove_folder(scratch->shared);
    _exit(0);
}

struct scratch scratch_open(void)
{
    struct scratch scratch = {new_path(session_places, P_tmpdir),
                              new_path(shared_places, "/dev/shm")};
    int ends[2];
    scratch.sweeper = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (scratch.sweeper < 0)
        log_fatal("cannot start the job: %s", strerror(errno));
    close(ends[scratch.sweeper != 0]);
    if (scratch.sweeper == 0)
        sweep(&scratch, ends[1]);
    scratch.lifeline = ends[0];
    /* Without /dev/shm, Open MPI uses the session folder. */
    if (mkdir(scratch.shared, S_IRWXU) < 0) {
        free(scratch.shared);
        scratch.shared = NULL;
    }
    return scratch;
}

void scratch_pass_on(const struct scratch *scratch)
{
    /*
     * Open MPI 4 would put all of a user's jobs in one folder. A job that ends removes it if it is
     * empty, and one that has just made it then fails to start.
     */
    setenv("OMPI_MCA_orte_top_session_dir", scratch->session, 0);
    setenv("PRTE_MCA_prte_tmpdir_base", scratch->session, 0);
    for (const char *const *variable = shared_places; scratch->shared && *variable; variable++)
        setenv(*variable, scratch->shared, 1);
    fcntl(scratch->lifeline, F_SETFD, 0);
}

void scratch_close(struct scratch *scratch)
{
    shutdown(scratch->lifeline, SHUT_WR);
    waitpid(scratch->sweeper, NULL, 0);
    close(scratch->lifeline);
    free(scratch->session);
    free(scratch->shared);
}
