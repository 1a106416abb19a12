/* One rank's part of an operation: its transfers, then its launch or copy, then its merges. */
#pragma once

#include "runtime/executor/command.h"
#include "runtime/executor/fences.h"
#include "runtime/executor/trace.h"
#include "runtime/transfer/direct.h"
#include "runtime/transfer/exchange.h"

/* The parts of this rank that tasks use. */
struct rank {
    struct device *device;
    struct endpoint *endpoint;
    struct peers *peers;
    struct paths paths;
    struct rankset on_node;   /* the ranks of its node */
    struct rankset over_nccl; /* the ranks that it reaches so */
    struct rankset gateways;  /* see route_staged() */
    struct exchange *exchange;
    struct modules *modules;
    struct staging *staging;
    struct fences *fences;
    struct trace *trace;
    struct estimate busy;          /* in the launches that all ranks share evenly */
    VEC(struct task *) waiting;    /* whose margins wait for the first one's messages, in order */
    unsigned fences_owed;          /* which follow those margins */
    bool has_fetched_since_upload; /* a task with transfers has run since the last one */
    uint64_t passed_uploads;       /* tasks that began before the last one had left */
};

struct task {
    struct task_head head;
    uint32_t entry;
    VEC(struct route) fetches; /* by phase; all ranks have as many */

    bool has_transfers; /* on any rank */
    uint64_t bytes;     /* of this rank's fetches and merges */

    bool launches, has_run;
    struct box_launch launch;
    struct box share, interior; /* a task with an interior has one phase, and no merges */
    bool is_waiting;            /* its margins have yet to be launched */

    bool is_merged;                 /* alike on all ranks */
    VEC(struct conflict) conflicts; /* those in which this rank writes */
    uint64_t position;              /* in its series, that the conflicts are for */
    struct route merges;
    struct rankset merging_peers; /* kept, since the other end of a link may not route anew */

    VEC(struct copy_part) parts; /* of a copy within the heap, or of a memset */
    struct route staged;         /* of an upload or a download */
};

/* Makes the task of COMMAND_RUN, or with COMMAND_MAP one that is never run. All ranks call this. */
struct task *task_create(struct rank *self, const struct command *command);
void task_destroy(struct task *task);

/* Moves the conflicts on to another launch of the series. */
void task_slide(struct rank *self, struct task *task, uint64_t position);

/* The kernel that this rank launches for it, or UINT32_MAX. */
uint32_t task_module(const struct task *task);
