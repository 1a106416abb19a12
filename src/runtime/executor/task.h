/* One rank's part of an operation: its transfers, then its launch or copy, then its merges. */
#pragma once

#include "runtime/executor/command.h"
#include "runtime/executor/trace.h"
#include "runtime/transfer/direct.h"
#include "runtime/transfer/exchange.h"

/* The parts of this rank that tasks use. */
struct rank {
    struct device *device;
    struct endpoint *endpoint;
    struct peers *peers;
    struct paths paths;
    struct rankset over_nccl; /* the ranks that it reaches so */
    struct rankset gateways;  /* see route_staged() */
    struct exchange *exchange;
    struct modules *modules;
    struct staging *staging;
    struct trace *trace;
    struct estimate busy; /* in the launches that all ranks share evenly */
};

struct task;

/* Makes the task of COMMAND_RUN, or with COMMAND_MAP one that is never run. All ranks call this. */
struct task *task_create(struct rank *self, const struct command *command);
void task_destroy(struct task *task);

/* Puts it into the stream. The command, which may be the one that made it, has its parameters. */
void task_run(struct rank *self, struct task *task, const struct command *command);

/* The kernel that this rank launches for it, or UINT32_MAX. */
uint32_t task_module(const struct task *task);
