/*
 * A fixture for unit tests: fake ranks, an empty history, three arrays at home, and two kernels.
 * One writes an array, and one reads through an index list.
 */
#pragma once

#include "runtime/plan/testing.h"

#include "runtime/executor/fake.h"
#include "runtime/steps/window.h"

enum { BLOCKS = 4096, BYTES = BLOCKS * TEST_BLOCK * sizeof(int) };

static struct fake_ranks *fake;
static struct coherence *coherence;
static struct machine machine;
static struct settings settings;
static struct placer placer;
static struct table table;
static struct history *history;
static struct kernel writer, reader;
static uint64_t indices, values, other;

/* Thread i reads log[out[i]]. */
static struct profile *reading_kernel(void)
{
    struct profile *p = new_profile(sizeof(struct test_arguments));
    int own = test_element(p, offsetof(struct test_arguments, out), global_index(p, 0));
    int index = leaf(p, OP_UNKNOWN, 32, NONE);
    int value = test_element(p, offsetof(struct test_arguments, log), index);
    VEC_PUSH(p->accesses, (struct access){false, 4, own, 0, xstrdup("b.cu:1")});
    VEC_PUSH(p->accesses, (struct access){false, 4, value, 0, xstrdup("b.cu:2")});
    VEC_PUSH(p->indices, (struct index){index, 0, 0, true});
    return reloaded(p);
}

/* Adds a launch to the history. The event gives its kernel, size, time and stream. */
static inline void see_launch_as(const struct launch *launch, struct event event)
{
    static struct key key;
    event.kind = EVENT_LAUNCH;
    event.detail = &key;
    event.detail_size = key_make(&key, event.kernel->number, event.kernel->signature, launch);
    history_add(history, &event);
}

/* The same for one that took so long at home. */
static inline void see_timed_launch(struct kernel *kernel, uint32_t blocks,
                                    struct test_arguments arguments, double seconds)
{
    struct launch launch = test_launch(blocks, &arguments);
    see_launch_as(
        &launch,
        (struct event){.kernel = kernel, .size = launch_threads(&launch), .seconds = seconds});
}

static void ignore_chunk(void *context, uint32_t chunk, int fd)
{
    (void)context, (void)chunk, (void)fd;
}

static void ignore_plan(void *context, const struct plan *plan)
{
    (void)context, (void)plan;
}

static int set_up(void **unused)
{
    (void)unused;
    static const struct profile_parameter all = {0, sizeof(struct test_arguments)};
    static struct signature signature = {.parameters = &all,
                                         .steering = &all,
                                         .parameter_count = 1,
                                         .steering_count = 1,
                                         .is_splittable = true};
    fake = fake_ranks_create(TEST_RANKS, TEST_RANKS, 1 << 30);
    machine = test_machine();
    coherence = coherence_create(&fake->ranks, &machine, 0, true,
                                 (struct coherence_hooks){ignore_chunk, .moved = ignore_plan});
    placer_start(&placer, coherence, &fake->ranks, &machine, &settings);
    table = (struct table){&placer};
    history = history_create();
    writer = (struct kernel){0, .state = KERNEL_ANALYSED, .analysis.profile = test_kernel(false),
                             .signature = &signature};
    reader = (struct kernel){1, .state = KERNEL_ANALYSED, .analysis.profile = reading_kernel(),
                             .signature = &signature};
    indices = coherence_allocate(coherence, BYTES, 1, false)->start;
    values = coherence_allocate(coherence, BYTES, 1, false)->start;
    other = coherence_allocate(coherence, BYTES, 1, false)->start;
    coherence_gather(coherence, NULL);
    return 0;
}

static int tear_down(void **unused)
{
    (void)unused;
    table_clear(&table);
    history_destroy(history);
    profile_destroy(writer.analysis.profile);
    profile_destroy(reader.analysis.profile);
    coherence_destroy(coherence);
    fake_ranks_destroy(fake);
    return 0;
}
