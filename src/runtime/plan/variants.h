/* Which variants of a kernel (mapa/ptx/vary.h) are worth timing. This does no I/O. */
#pragma once

#include "mapa/ptx/vary.h"
#include "runtime/plan/memo.h"

enum { VARIANTS_MAX = 6 };

struct prospect {
    struct freedom freedom;
    struct box box;
    double waves;   /* how many times the box fills the GPU */
    uint32_t reuse; /* from variants_reuse() */
};

/*
 * Lists them, the likeliest first, and returns how many. They have no constants yet, but each is to
 * get them if it may.
 */
unsigned variants_list(const struct prospect *prospect, struct variant variants[VARIANTS_MAX]);

/* In words, which the caller frees. */
char *variants_describe(const struct variant *variant);

/*
 * How many blocks apart along x those are that read the same bytes, as in the planes of a stencil
 * that is launched in one dimension, or 0. Running those in turn finds the bytes in the cache.
 */
uint32_t variants_reuse(struct memo *memo, const struct profile *profile,
                        const struct launch *launch);
