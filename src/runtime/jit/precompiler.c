#include "runtime/jit/precompiler.h"

#include <string.h>

void precompiler_add(struct precompiler *precompiler, const char *ptx, bool is_own)
{
    uint64_t hash = hash_bytes(ptx, strlen(ptx));
    map_put(&precompiler->foreseen, &hash, sizeof hash, precompiler);
    if (is_own)
        VEC_PUSH(precompiler->waiting, xstrdup(ptx));
}

bool precompiler_has(const struct precompiler *precompiler, const char *ptx)
{
    uint64_t hash = hash_bytes(ptx, strlen(ptx));
    return !precompiler->is_behind && map_get(&precompiler->foreseen, &hash, sizeof hash);
}

static void finish(struct precompiler *precompiler)
{
    compiler_finish(precompiler->compilation, NULL);
    precompiler->compilation = NULL;
}

bool precompiler_collect(struct precompiler *precompiler)
{
    if (precompiler->compilation && compiler_await(precompiler->compilation, 0))
        finish(precompiler);
    return precompiler->compilation;
}

bool precompiler_start(struct precompiler *precompiler)
{
    while (!precompiler->compilation && precompiler->next < precompiler->waiting.count) {
        char *ptx = precompiler->waiting.at[precompiler->next++];
        int claim;
        if (claim_try(&(struct claimant){0}, ptx, clock_seconds(), &claim)) {
            log_debug("rank %u compiles a kernel ahead of its launch",
                      precompiler->compiler->device->transport->rank);
            precompiler->compilation =
                compiler_start(precompiler->compiler, ptx, COMPILE_LOAD, claim);
        }
        free(ptx);
    }
    return precompiler->compilation;
}

void precompiler_cancel(struct precompiler *precompiler)
{
    precompiler->is_behind |= precompiler->next < precompiler->waiting.count;
    while (precompiler->next < precompiler->waiting.count)
        free(precompiler->waiting.at[precompiler->next++]);
    VEC_FREE(precompiler->waiting);
    precompiler->next = 0;
}

void precompiler_stop(struct precompiler *precompiler)
{
    precompiler_cancel(precompiler);
    finish(precompiler);
    map_clear(&precompiler->foreseen, NULL);
    precompiler->is_behind = false;
}
