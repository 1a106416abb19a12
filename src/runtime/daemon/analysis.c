#include "runtime/daemon/analysis.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/paths.h"
#include "runtime/channel/channel.h"
#include "runtime/rank/check.h"
#include "runtime/transport/backoff.h"

enum { SECONDS_MAX = 120 };

/* Above any process's id. */
enum { NO_PROCESS = INT_MAX };

static const char *tool_path(void)
{
    static char *path;
    if (!path)
        path = installed_path(RHAC_LIBEXECDIR, RHAC_LIBEXECDIR, "rhac-mapa");
    return path;
}

/* The hash of rhac-mapa, which may be replaced while a job runs. All zeros if it is unreadable. */
static struct cache_key tool_hash(void)
{
    static struct stat known;
    static struct cache_key hash;
    struct stat now = {0};
    stat(tool_path(), &now);
    if (now.st_ino == known.st_ino && now.st_size == known.st_size &&
        now.st_ctim.tv_sec == known.st_ctim.tv_sec && now.st_ctim.tv_nsec == known.st_ctim.tv_nsec)
        return hash;
    known = now;
    hash = (struct cache_key){0};
    size_t size;
    char *program = read_file(tool_path(), &size);
    if (program)
        hash = cache_hash(hash, program, size);
    free(program);
    return hash;
}

void analysis_warm_up(void)
{
    tool_hash();
}

static bool same_key(struct cache_key a, struct cache_key b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* The PTX counts as it is packed, so that a hit decompresses nothing. */
static bool find_cached(struct analysis *analysis, const char *symbol, const struct packed_ptx *ptx)
{
    char *options = xasprintf("packing=%d size=%" PRIu64 " check=%d symbol=%s", ptx->packing,
                              ptx->plain_size, check_is_in_kernels(), symbol);
    analysis->tool = tool_hash();
    analysis->key =
        cache_hash(cache_hash(analysis->tool, options, strlen(options)), ptx->data, ptx->size);
    free(options);
    analysis->cached = cache_load(analysis->key, &analysis->cached_size);
    if (analysis->cached)
        analysis->pid = NO_PROCESS;
    return analysis->cached;
}

/* A descriptor of the PTX as text, or -1. */
static int unpack(const struct packed_ptx *ptx, struct error *error)
{
    char *text = fatbin_unpack(ptx, error);
    if (!text)
        return -1;
    int file = channel_file(text, strlen(text));
    free(text);
    return file < 0 ? fail(error, "its PTX cannot be stored: %s", strerror(errno)) : file;
}

static int spawn(struct analysis *analysis, const char *symbol, int input)
{
    char *argv[] = {(char *)tool_path(), xasprintf("--prepare=%s", symbol),
                    check_is_in_kernels() ? "--check" : NULL, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, analysis->output, STDOUT_FILENO);
    int failure = posix_spawn(&analysis->pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(argv[1]);
    return failure;
}

static int start_tool(struct analysis *analysis, const char *symbol, const struct packed_ptx *ptx,
                      struct error *error)
{
    int input = unpack(ptx, error);
    if (input < 0)
        return -1;
    analysis->output = channel_file(NULL, 0);
    analysis->deadline = clock_seconds() + SECONDS_MAX;
    int failure = analysis->output < 0 ? errno : spawn(analysis, symbol, input);
    close(input);
    if (!failure)
        return 0;
    if (analysis->output >= 0)
        close(analysis->output);
    analysis->pid = 0;
    return fail(error, "rhac-mapa cannot be started: %s", strerror(failure));
}

int analysis_start(struct analysis *analysis, const char *symbol, struct packed_ptx ptx, int fd,
                   struct error *error)
{
    struct stat file;
    *analysis = (struct analysis){0};
    if (fstat(fd, &file) < 0 || (uint64_t)file.st_size < ptx.size)
        return fail(error, "its PTX is cut short");
    void *data = mmap(NULL, ptx.size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return fail(error, "its PTX cannot be read: %s", strerror(errno));
    ptx.data = data;
    int status =
        find_cached(analysis, symbol, &ptx) ? 0 : start_tool(analysis, symbol, &ptx, error);
    munmap(data, ptx.size);
    return status;
}

/*
 * Turns what the tool printed into a result: the profile as JSON, a NUL, and the PTX, which a hit
 * then need not parse. Returns NULL if the tool did not finish.
 */
static char *read_output(int output, size_t *size)
{
    lseek(output, 0, SEEK_SET);
    char *printed = read_all(output, READ_FILE_MAX, NULL);
    close(output);
    json_t *json = printed ? json_loads(printed, 0, NULL) : NULL;
    free(printed);
    const char *ptx = json_string_value(json_object_get(json, "ptx"));
    char *profile = json_dumps(json_object_get(json, "profile"), JSON_COMPACT), *result = NULL;
    if (profile) {
        result = xasprintf("%s%c%s", profile, 0, ptx ? ptx : "");
        *size = strlen(profile) + 1 + (ptx ? strlen(ptx) : 0);
    }
    free(profile);
    json_decref(json);
    return result;
}

/* Frees `result`. */
static int take_result(char *result, size_t size, struct profile **profile, char **ptx,
                       struct error *error)
{
    json_t *json = json_loads(result, 0, NULL);
    size_t start = strlen(result) + 1;
    *profile = profile_from_json(json, error);
    json_decref(json);
    if (*profile && (profile_reason(*profile) || start >= size)) {
        fail(error, "%s", profile_reason(*profile) ? profile_reason(*profile) : "it has no PTX");
        profile_destroy(*profile);
        *profile = NULL;
    }
    if (*profile)
        *ptx = xstrdup(result + start);
    free(result);
    return *profile ? 1 : -1;
}

static int take_output(struct analysis *analysis, struct profile **profile, char **ptx,
                       struct error *error)
{
    size_t size;
    char *result = read_output(analysis->output, &size);
    if (!result)
        return fail(error, "rhac-mapa failed on it");
    if (same_key(analysis->tool, tool_hash()) && !same_key(analysis->tool, (struct cache_key){0}))
        cache_store(analysis->key, result, size);
    return take_result(result, size, profile, ptx, error);
}

int analysis_finish(struct analysis *analysis, double seconds, struct profile **profile, char **ptx,
                    struct error *error)
{
    *profile = NULL;
    if (analysis->cached) {
        int status = take_result(analysis->cached, analysis->cached_size, profile, ptx, error);
        *analysis = (struct analysis){0};
        return status;
    }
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
    return take_output(analysis, profile, ptx, error);
}

void analysis_cancel(struct analysis *analysis)
{
    if (analysis->pid && !analysis->cached) {
        kill(analysis->pid, SIGKILL);
        waitpid(analysis->pid, NULL, 0);
        close(analysis->output);
    }
    free(analysis->cached);
    *analysis = (struct analysis){0};
}
