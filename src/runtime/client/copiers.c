#include "runtime/client/copiers.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "runtime/client/thread.h"

enum { CHUNK_BYTES = 64 << 10 };

/* With the caller, they take at most this part of the processors. The ranks need theirs. */
enum { PROCESSORS_PER_THREAD = 4, THREADS_MAX = 3 };

static void *address_of(struct copy_side side, uint64_t x, uint64_t y, uint64_t z)
{
    return (void *)(uintptr_t)(side.start + z * side.slice + y * side.pitch + x);
}

/* The bytes are counted through all rows. */
static void copy_range(const struct copy *copy, uint64_t start, uint64_t end)
{
    uint64_t row = start / copy->width, x = start % copy->width;
    for (uint64_t y = row % copy->height, z = row / copy->height; start < end; x = 0) {
        uint64_t length = copy->width - x < end - start ? copy->width - x : end - start;
        memcpy(address_of(copy->to, x, y, z), address_of(copy->from, x, y, z), length);
        start += length;
        if (++y == copy->height) {
            y = 0;
            z++;
        }
    }
}

/* Returns false if no chunk was left. */
static bool copy_chunk(struct copiers *copiers)
{
    unsigned left = copiers->unclaimed;
    while (left && !atomic_compare_exchange_weak(&copiers->unclaimed, &left, left - 1))
        continue;
    if (!left)
        return false;
    uint64_t bytes = copy_bytes(&copiers->copy), end = (uint64_t)left * CHUNK_BYTES;
    copy_range(&copiers->copy, end - CHUNK_BYTES, end < bytes ? end : bytes);
    copiers->unfinished--;
    return true;
}

static void *help(void *context)
{
    struct copiers *copiers = context;
    /* The program may protect its pages, and have a handler that opens them. */
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
    for (;;) {
        for (double until = clock_seconds() + COPIERS_AWAKE_SECONDS; clock_seconds() < until;) {
            if (copy_chunk(copiers))
                until = clock_seconds() + COPIERS_AWAKE_SECONDS;
            else
                sched_yield();
        }
        copiers->sleepers++;
        syscall(SYS_futex, &copiers->unclaimed, FUTEX_WAIT_PRIVATE, 0, NULL);
        copiers->sleepers--;
    }
    return NULL;
}

unsigned copiers_wanted(unsigned processors)
{
    unsigned with_caller = processors / PROCESSORS_PER_THREAD;
    return with_caller > THREADS_MAX ? THREADS_MAX : with_caller ? with_caller - 1 : 0;
}

void copiers_start(struct copiers *copiers, unsigned threads)
{
    copiers->has_started = true;
    while (threads-- && thread_start(help, copiers, "rhac-copy"))
        continue;
}

void copiers_wake(struct copiers *copiers)
{
    if (copiers->sleepers)
        syscall(SYS_futex, &copiers->unclaimed, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void copiers_copy(struct copiers *copiers, const struct copy *copy)
{
    uint64_t bytes = copy_bytes(copy);
    if (bytes < COPIERS_BYTES_LEAST) {
        if (bytes)
            copy_range(copy, 0, bytes);
        return;
    }
    copiers->copy = *copy;
    copiers->unfinished = (bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
    copiers->unclaimed = copiers->unfinished;
    copiers_wake(copiers);
    while (copy_chunk(copiers))
        continue;
    while (copiers->unfinished)
        sched_yield();
}
