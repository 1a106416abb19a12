/*
 * Runs rhac-mapa on one kernel, as a process of its own, so that LLVM cannot take the job down.
 * Results are kept in the cache.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "mapa/fatbin/fatbin.h"
#include "mapa/profile/profile.h"
#include "runtime/daemon/cache.h"

struct analysis {
    pid_t pid; /* 0 unless there is a result to wait for or to take */
    int output;
    double deadline;
    struct cache_key key, tool;
    char *cached; /* if so, there is no process */
    size_t cached_size;
};

/* Does now what the first analysis would otherwise make the program wait for. */
void analysis_warm_up(void);

/* `fd` holds the data of `ptx`. */
int analysis_start(struct analysis *analysis, const char *symbol, struct packed_ptx ptx, int fd,
                   struct error *error);

/*
 * Waits up to `seconds`. Returns 0 if it is still running, and 1 with a profile and the rewritten
 * PTX, which the caller frees. If the kernel must stay home it returns -1 with the reason.
 */
int analysis_finish(struct analysis *analysis, double seconds, struct profile **profile, char **ptx,
                    struct error *error);

void analysis_cancel(struct analysis *analysis);
