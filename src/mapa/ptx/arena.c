#include "mapa/ptx/arena.h"

#include <string.h>

enum { BLOCK_SIZE = 1 << 16, ALIGNMENT = 8 };

static void *add_block(struct arena *arena, size_t size)
{
    void *block = xcalloc(1, size);
    VEC_PUSH(arena->blocks, block);
    return block;
}

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size > BLOCK_SIZE / 4)
        return add_block(arena, size);
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size >= arena->left) {
        arena->next = add_block(arena, BLOCK_SIZE);
        arena->left = BLOCK_SIZE;
    }
    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

void arena_release(struct arena *arena)
{
    VEC_EACH (block, arena->blocks)
        free(*block);
    VEC_FREE(arena->blocks);
    *arena = (struct arena){0};
}
