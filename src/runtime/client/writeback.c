#include <string.h>

#include "common/backoff.h"
#include "runtime/client/client.h"
#include "runtime/client/thread.h"

/* While no stream waits, the thread looks so often. */
enum { TICK_NANOSECONDS = 1000000 };

/* So many bytes are compared at once, in the hope that none has changed. */
enum { RUN_BYTES = 256 };

/*
 * Changes some bytes of an aligned word in one step. So a thread that polls it sees no part of a
 * store, and one that writes its other bytes loses nothing.
 */
#define MERGE_WORD(type, host, bytes, mask)                                                     \
    do {                                                                                        \
        type old = __atomic_load_n((type *)(host), __ATOMIC_RELAXED);                           \
        while (!__atomic_compare_exchange_n((type *)(host), &old,                               \
                                            (type)((old & ~(mask)) | ((bytes) & (mask))), true, \
                                            __ATOMIC_RELEASE, __ATOMIC_RELAXED))                \
            continue;                                                                           \
    } while (0)

static void merge_word(void *host, const unsigned char *staged, const unsigned char *twin,
                       size_t size)
{
    uint64_t bytes = 0, mask = 0;
    memcpy(&bytes, staged, size);
    for (size_t i = 0; i < size; i++)
        mask |= staged[i] != twin[i] ? (uint64_t)0xff << 8 * i : 0;
    if (!mask)
        return;
    if (size == sizeof(uint64_t))
        MERGE_WORD(uint64_t, host, bytes, mask);
    else if (size == sizeof(uint32_t))
        MERGE_WORD(uint32_t, host, bytes, mask);
    else if (size == sizeof(uint16_t))
        MERGE_WORD(uint16_t, host, bytes, mask);
    else
        MERGE_WORD(uint8_t, host, bytes, mask);
}

static void write_changes(const struct writeback *item)
{
    for (size_t at = 0, size; at < item->size; at += size) {
        uintptr_t address = (uintptr_t)item->host + at;
        size_t left = item->size - at;
        size = RUN_BYTES;
        if (address % size == 0 && left >= size &&
            memcmp(item->staged + at, item->twin + at, size) == 0)
            continue;
        for (size = sizeof(uint64_t); address % size || left < size;)
            size /= 2;
        merge_word(item->host + at, item->staged + at, item->twin + at, size);
    }
    memcpy(item->twin, item->staged, item->size);
}

/* After a fault, or once the daemon has left, the staging memory may hold anything. */
static void apply(struct client *client, uint64_t finished)
{
    struct writebacks *all = &client->writebacks;
    struct control *control = client->control;
    bool are_sound = !control->fault && finished != INT64_MAX;
    for (; all->done < all->queue.count && all->queue.at[all->done].position <= finished;
         all->done++) {
        const struct writeback *item = &all->queue.at[all->done];
        if (are_sound && item->twin)
            write_changes(item);
        else if (are_sound)
            memcpy(item->host, item->staged, item->size);
        control->written_back = item->position;
    }
    if (all->done > all->queue.count / 2) {
        all->queue.count -= all->done;
        memmove(all->queue.at, all->queue.at + all->done, all->queue.count * sizeof *all->queue.at);
        all->done = 0;
    }
}

void writebacks_apply(struct client *client, uint64_t finished)
{
    struct writebacks *all = &client->writebacks;
    if (client->control->written_back >= all->last)
        return;
    pthread_mutex_lock(&all->lock);
    apply(client, finished);
    pthread_mutex_unlock(&all->lock);
}

static void wait_a_tick(struct writebacks *all)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += TICK_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_cond_clockwait(&all->has_work, &all->lock, CLOCK_MONOTONIC, &until);
}

/* The program may never wait, so the ranks are asked for news of whatever has lain for a tick. */
static void tend(struct client *client, uint64_t *asked)
{
    struct writebacks *all = &client->writebacks;
    uint64_t first = all->queue.at[all->done].position;
    wait_a_tick(all);
    if (first <= *asked || first <= client->link.fenced)
        return;
    pthread_mutex_unlock(&all->lock);
    *asked = link_post(client, (struct request){REQUEST_PROGRESS}, NULL, 0);
    pthread_mutex_lock(&all->lock);
}

static void *work(void *context)
{
    struct client *client = context;
    struct writebacks *all = &client->writebacks;
    struct backoff backoff = {0};
    pthread_mutex_lock(&all->lock);
    for (uint64_t asked = 0;;) {
        apply(client, client->control->finished);
        if (client->control->written_back < all->gated) {
            pthread_mutex_unlock(&all->lock);
            backoff_wait(&backoff, BACKOFF_BUSY);
            pthread_mutex_lock(&all->lock);
            continue;
        }
        backoff = (struct backoff){0};
        all->is_idle = all->done == all->queue.count;
        if (all->is_idle)
            pthread_cond_wait(&all->has_work, &all->lock);
        else
            tend(client, &asked);
    }
    return NULL;
}

bool writebacks_start(struct client *client)
{
    struct writebacks *all = &client->writebacks;
    all->has_thread = all->has_thread || thread_start(work, client, "rhac-writeback");
    return all->has_thread;
}

void writebacks_add(struct client *client, struct writeback writeback)
{
    struct writebacks *all = &client->writebacks;
    pthread_mutex_lock(&all->lock);
    VEC_PUSH(all->queue, writeback);
    all->last = writeback.position;
    if (all->is_idle)
        pthread_cond_signal(&all->has_work);
    pthread_mutex_unlock(&all->lock);
}

uint64_t writebacks_hasten(struct client *client, uint64_t position)
{
    struct writebacks *all = &client->writebacks;
    if (client->control->written_back >= all->last)
        return 0;
    pthread_mutex_lock(&all->lock);
    size_t end = all->queue.count;
    while (end > all->done && all->queue.at[end - 1].position > position)
        end--;
    uint64_t last = end > all->done ? all->queue.at[end - 1].position : 0;
    if (last > all->gated) {
        all->gated = last;
        pthread_cond_signal(&all->has_work);
    }
    pthread_mutex_unlock(&all->lock);
    return last;
}

void writebacks_await(struct client *client)
{
    link_await(client, client->writebacks.last, false);
}

void writebacks_await_within(struct client *client, struct region region)
{
    struct writebacks *all = &client->writebacks;
    uint64_t last = 0;
    pthread_mutex_lock(&all->lock);
    for (size_t i = all->queue.count; i > all->done && !last; i--) {
        const struct writeback *item = &all->queue.at[i - 1];
        if (regions_may_meet(region, region_span((uintptr_t)item->host, item->size)))
            last = item->position;
    }
    pthread_mutex_unlock(&all->lock);
    link_await(client, last, false);
}
