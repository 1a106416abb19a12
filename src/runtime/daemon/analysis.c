#include "runtime/daemon/analysis.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/paths.h"
#include "runtime/channel/channel.h"
#include "runtime/rank/check.h"
#include "runtime/transport/backoff.h"

enum { SECONDS_MAX = 120 };

/* A descriptor of the PTX as text, or -1. */
static int unpack(struct packed_ptx ptx, int fd, struct error *error)
{
    void *data = mmap(NULL, ptx.size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return fail(error, "its PTX cannot be read: %s", strerror(errno));
    ptx.data = data;
    char *text = fatbin_unpack(&ptx, error);
    munmap(data, ptx.size);
    if (!text)
        return -1;
    int file = channel_file(text, strlen(text));
    free(text);
    return file < 0 ? fail(error, "its PTX cannot be stored: %s", strerror(errno)) : file;
}

static int spawn(struct analysis *analysis, const char *symbol, int input)
{
    char *argv[] = {installed_path(RHAC_LIBEXECDIR, RHAC_LIBEXECDIR, "rhac-mapa"),
                    xasprintf("--prepare=%s", symbol), check_is_in_kernels() ? "--check" : NULL,
                    NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, analysis->output, STDOUT_FILENO);
    int failure = posix_spawn(&analysis->pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(argv[0]);
    free(argv[1]);
    return failure;
}

int analysis_start(struct analysis *analysis, const char *symbol, struct packed_ptx ptx, int fd,
                   struct error *error)
{
    int input = unpack(ptx, fd, error);
    if (input < 0)
        return -1;
    *analysis = (struct analysis){0, channel_file(NULL, 0), clock_seconds() + SECONDS_MAX};
    int failure = analysis->output < 0 ? errno : spawn(analysis, symbol, input);
    close(input);
    if (!failure)
        return 0;
    if (analysis->output >= 0)
        close(analysis->output);
    analysis->pid = 0;
    return fail(error, "rhac-mapa cannot be started: %s", strerror(failure));
}

static int read_result(int output, struct profile **profile, char **ptx, struct error *error)
{
    json_error_t problem;
    lseek(output, 0, SEEK_SET);
    FILE *file = fdopen(output, "r");
    json_t *result = file ? json_loadf(file, 0, &problem) : NULL;
    if (file)
        fclose(file);
    const char *text = json_string_value(json_object_get(result, "ptx"));
    *profile = result ? profile_from_json(json_object_get(result, "profile"), error) : NULL;
    int status = -1;
    if (!result)
        fail(error, "rhac-mapa failed on it");
    else if (*profile && (profile_reason(*profile) || !text))
        fail(error, "%s", profile_reason(*profile) ? profile_reason(*profile) : "it has no PTX");
    else if (*profile)
        status = 1;
    if (status > 0) {
        *ptx = xstrdup(text);
    } else {
        profile_destroy(*profile);
        *profile = NULL;
    }
    json_decref(result);
    return status;
}

int analysis_finish(struct analysis *analysis, double seconds, struct profile **profile, char **ptx,
                    struct error *error)
{
    double until = clock_seconds() + seconds;
    for (struct backoff backoff = {0}; waitpid(analysis->pid, NULL, WNOHANG) == 0;) {
        if (clock_seconds() > analysis->deadline) {
            analysis_cancel(analysis);
            return fail(error, "its analysis took more than %d s", SECONDS_MAX);
        }
        if (clock_seconds() >= until)
            return 0;
        backoff_wait(&backoff, BACKOFF_BUSY);
    }
    analysis->pid = 0;
    return read_result(analysis->output, profile, ptx, error);
}

void analysis_cancel(struct analysis *analysis)
{
    if (!analysis->pid)
        return;
    kill(analysis->pid, SIGKILL);
    waitpid(analysis->pid, NULL, 0);
    close(analysis->output);
    analysis->pid = 0;
}
