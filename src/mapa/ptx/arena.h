/* Zeroed memory that is handed out in pieces and freed at once. An arena starts as all zeros. */
#pragma once

#include "common/alloc.h"

struct arena {
    VEC(void *) blocks;
    char *next;
    size_t left;
};

__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);

/* The copy has a NUL after it. */
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *data,
                                                  size_t size);
void arena_release(struct arena *arena);

#define ARENA_COPY_VEC(arena, v) arena_copy(arena, (v).at, (v).count * sizeof *(v).at)
