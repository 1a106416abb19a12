/*
 * A stand-in for the ranks, for tests and rehearsals. It needs neither CUDA nor MPI, and moves no
 * data. Every kernel loads at once, and every command succeeds. One that the executor could not
 * carry out, such as a repeat of an empty slot, aborts the process.
 */
#pragma once

#include "runtime/executor/ranks.h"

enum { COMMAND_TYPES = COMMAND_RESET + 1 };

struct fake_ranks {
    struct ranks ranks;      /* first, so that its functions find the rest */
    struct rank_info *infos; /* the same as the ranks', to be changed before they are used */
    unsigned per_node;

    /* What it answers. These may be changed at any time. */
    CUresult results[COMMAND_TYPES]; /* for COMMAND_STATUS, that of each module */
    struct estimate busy[RANKS_MAX];
    int64_t low, high; /* the bounds of every array of indices */
    bool holds_fences; /* they are passed only once somebody waits for them */

    /* Unless it is NULL, this sees each command as a rank would decode it. */
    void (*observe)(void *context, const struct command *command);
    void *context;

    uint64_t counts[COMMAND_TYPES];

    byte_list message;
    VEC(struct ballot) ballots;
    VEC(struct intervals) answers;
    bool has_task[TASK_SLOTS];
    bool is_backed[HEAP_CHUNKS]; /* at home */
    uint64_t backed;
};

/* The GPUs have the peak rates of an H100, and `memory` bytes each. */
struct fake_ranks *fake_ranks_create(unsigned count, unsigned per_node, uint64_t memory);
void fake_ranks_destroy(struct fake_ranks *fake);

/* The other ranks on a rank's node. */
struct rankset fake_ranks_peers(const struct fake_ranks *fake, unsigned rank);
