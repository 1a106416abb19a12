/*
 * Compiles kernels that the program has, but has not launched yet, while the rank has nothing else
 * to do. That only fills the driver's cache, so each kernel needs just one of a node's ranks.
 */
#pragma once

#include "common/map.h"
#include "runtime/jit/compiler.h"

/* Starts as all zeros but for the compiler. */
struct precompiler {
    struct compiler *compiler;
    VEC(char *) waiting;
    size_t next;
    struct compilation *compilation;
    struct map foreseen; /* the hashes of those that were given to any rank of the node */
    bool is_behind;      /* it has dropped some, and so may the others have */
};

/* Unless `is_own`, another rank compiles it. */
void precompiler_add(struct precompiler *precompiler, const char *ptx, bool is_own);

/* Whether the driver's cache is likely to have it. */
bool precompiler_has(const struct precompiler *precompiler, const char *ptx);

/* Ends a compilation that is done. Returns whether one is still under way. */
bool precompiler_collect(struct precompiler *precompiler);

/* Starts the next one. None may be under way. Returns false if none is left. */
bool precompiler_start(struct precompiler *precompiler);

/* Forgets those that have not been started. */
void precompiler_cancel(struct precompiler *precompiler);

/* Forgets all, and waits for the one under way. */
void precompiler_stop(struct precompiler *precompiler);
