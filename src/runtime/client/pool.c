#include <string.h>

#include "runtime/client/client.h"

/* A pool that has too many blocks gives up so many at once, since that takes a round trip. */
enum { BLOCKS_DROPPED = POOL_BLOCKS_MAX / 8 };

_Static_assert(POOL_BLOCKS_MAX * sizeof(uint64_t) <= PAYLOAD_MAX, "one request frees all");

static struct block *remove_at(struct pool *pool, size_t index)
{
    struct block *block = pool->blocks.at[index];
    memmove(&pool->blocks.at[index], &pool->blocks.at[index + 1],
            (--pool->blocks.count - index) * sizeof(struct block *));
    pool->bytes -= block->size;
    return block;
}

static void release_oldest(struct client *client, size_t count)
{
    struct block *blocks[POOL_BLOCKS_MAX];
    for (size_t i = 0; i < count; i++)
        blocks[i] = remove_at(&client->pool, 0);
    memory_release_all(client, blocks, count);
}

void pool_discard(struct client *client, struct block *block)
{
    uint64_t position =
        link_tell(client, (struct request){REQUEST_DISCARD, .block = {block->start}}, NULL, 0);
    if (position)
        memory_note_blank(client, block, position);
}

void pool_put(struct client *client, struct block *block)
{
    struct pool *pool = &client->pool;
    uint64_t limit = client->job.is_capped || client->memory.is_oversubscribed
                         ? 0
                         : client->job.memory / POOL_MEMORY_PART;
    if (!block_is_plain(block) || block->size > limit) {
        memory_release(client, block);
        return;
    }
    while (pool->blocks.count == POOL_BLOCKS_MAX || pool->bytes + block->size > limit)
        release_oldest(client, pool->blocks.count == POOL_BLOCKS_MAX ? BLOCKS_DROPPED : 1);
    pool_discard(client, block);
    VEC_PUSH(pool->blocks, block);
    pool->bytes += block->size;
}

/* The latest comes first, so that each step of a loop gets the same blocks. */
struct block *pool_take(struct client *client, uint64_t size)
{
    struct pool *pool = &client->pool;
    for (size_t i = pool->blocks.count; i > 0; i--) {
        if (pool->blocks.at[i - 1]->size == size) {
            pool_discard(client, pool->blocks.at[i - 1]);
            return remove_at(pool, i - 1);
        }
    }
    return NULL;
}

bool pool_has_blocks(const struct client *client)
{
    return client->pool.blocks.count != 0;
}

bool pool_empty(struct client *client)
{
    bool had_blocks = pool_has_blocks(client);
    while (pool_has_blocks(client))
        release_oldest(client, client->pool.blocks.count);
    return had_blocks;
}

void pool_forget(struct client *client)
{
    VEC_FREE(client->pool.blocks);
    client->pool.bytes = 0;
}
