/*
 * All ranks of the job, as rank 0's planning code sees them. The executor is behind this table in a
 * job, and a stand-in in tests and rehearsals.
 */
#pragma once

#include "runtime/channel/guest.h"
#include "runtime/executor/command.h"
#include "runtime/transfer/endpoint.h"
#include "runtime/transfer/nccl_keeper.h"

/* For each module of COMMAND_STATUS. The last two are negated, so that the least wins the vote. */
enum { STATUS_RESULT, STATUS_THREADS, STATUS_SHARED_BYTES, STATUS_BALLOTS };

/* In the place of a result. */
enum { STATUS_COMPILING = INT32_MAX };

/* The worst result of a command, and a rank that had it. The lists last until the next command. */
struct vote {
    CUresult result;
    unsigned rank;
    int output;                   /* for COMMAND_OUTPUT: a file, which the caller closes, or -1 */
    const struct ballot *ballots; /* for COMMAND_STATUS */
    const struct estimate *busy;  /* for COMMAND_BUSY, by rank */
    /* For COMMAND_INSPECT, by question. A rank that has failed gives empty sets. */
    const struct intervals *answers;
    const struct nccl_refusal *refusal; /* for COMMAND_START_NCCL, or NULL if it has started */
};

struct ranks {
    /* Has all ranks carry out a command. Only those with a vote wait for them. */
    struct vote (*command)(struct ranks *ranks, const struct command *command);
    /* One turn of a wait for `finished`. */
    void (*pause)(struct ranks *ranks, struct backoff *backoff);

    /* These concern rank 0 alone. The first two return a descriptor of the chunk, or -1. */
    int (*back_home)(struct ranks *ranks, uint32_t chunk, enum chunk_memory where);
    int (*share_home)(struct ranks *ranks, uint32_t chunk); /* which is backed already */
    struct room (*room_at_home)(struct ranks *ranks);
    /* The variant that tuning chose, in words that the caller frees, or NULL. */
    char *(*variant)(struct ranks *ranks, uint32_t module);

    unsigned count;
    const struct rank_info *infos;
    struct heap heap;
    struct rankset peers;   /* that rank 0 reaches without MPI */
    struct rankset direct;  /* that the first rank of their node reaches so */
    int staging;            /* its descriptor */
    struct trace *trace;    /* rank 0's, or NULL if there is to be no report */
    bool checks_in_kernels; /* see check_is_in_kernels() */
    unsigned nccl_links;    /* a bit for each link_class that NCCL serves; none after a fault */

    bool holds_commands;    /* see ranks_flush() */
    uint64_t fences;        /* how many were commanded */
    bool is_unfenced;       /* work was commanded after the last of them */
    struct notice finished; /* the last that all ranks have passed, and the first fault */

    /* Set by the planning code. The second is called when `finished` has changed. */
    struct host_locator host;
    void (*on_finished)(void *context);
    void *context;
};

struct vote ranks_command(struct ranks *ranks, const struct command *command);

/* Sends the commands that were held back. Call this before rank 0 waits, or works for long. */
void ranks_flush(struct ranks *ranks);

/* The number of a fence after all work so far. The second lets it be held back. */
uint64_t ranks_fence(struct ranks *ranks);
uint64_t ranks_fence_lazily(struct ranks *ranks);

/* Waits for all work so far, and returns the first fault. */
CUresult ranks_wait(struct ranks *ranks);

/* Whether direct copies are likely to carry all bytes between the ranks of a node. */
bool ranks_are_direct_within_nodes(const struct ranks *ranks);

/* Whether a lower rank has the same GPU. */
bool ranks_share_gpu(const struct ranks *ranks, unsigned rank);
