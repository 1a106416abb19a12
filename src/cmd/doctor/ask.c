/* Runs other programs for the checks. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/doctor/doctor.h"
#include "common/alloc.h"

enum { PATIENCE_SECONDS = 60, TEXT_MAX = 16 << 20, SIGNALLED = 128 };

static _Noreturn void become(const char *const *command, int output)
{
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    /* A trial job must not overwrite the user's report, and bad variables have their own check. */
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (strncasecmp(*entry, "RHAC_", 5) != 0)
            *kept++ = *entry;
    *kept = NULL;
    execvp(command[0], (char *const *)command);
    int cause = errno;
    dprintf(output, "cannot run %s: %s\n", command[0], strerror(cause));
    _exit(cause == ENOENT ? NOT_FOUND : 1);
}

/* srun takes SIGALRM for itself, so an alarm in the child would not do. */
static int await(pid_t child)
{
    enum { LOOKS_PER_SECOND = 100 };
    int status;
    for (int looks = 0; waitpid(child, &status, WNOHANG) == 0; looks++) {
        if (looks == PATIENCE_SECONDS * LOOKS_PER_SECOND)
            kill(child, SIGTERM);
        if (looks == (PATIENCE_SECONDS + 5) * LOOKS_PER_SECOND)
            kill(child, SIGKILL);
        usleep(1000000 / LOOKS_PER_SECOND);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNALLED + WTERMSIG(status);
}

struct answer ask(const char *const *command)
{
    signal(SIGCHLD, SIG_DFL);
    int output = memfd_create("answer", MFD_CLOEXEC);
    pid_t child = output < 0 ? -1 : fork();
    if (child < 0)
        log_fatal("cannot start %s: %s", command[0], strerror(errno));
    if (child == 0)
        become(command, output);
    struct answer answer = {await(child)};
    off_t size = lseek(output, 0, SEEK_END);
    size = size < TEXT_MAX ? size : TEXT_MAX;
    answer.text = xcalloc(size + 1, 1);
    if (pread(output, answer.text, size, 0) < 0)
        log_fatal("cannot read what %s said: %s", command[0], strerror(errno));
    close(output);
    return answer;
}

const char *complaint(struct answer *answer)
{
    const char *own = "rhac: ", *first = NULL;
    char *rest = answer->text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (strncmp(line, own, strlen(own)) == 0)
            return line + strlen(own);
        if (!first && line[strspn(line, "-* ")])
            first = line;
    }
    return first ? first : answer->status > SIGNALLED ? "it hung or was killed" : "it said nothing";
}
