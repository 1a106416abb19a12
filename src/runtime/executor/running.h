/* Puts each task into this rank's stream: its transfers, its launch or copy, and its merges. */
#pragma once

#include "runtime/executor/task.h"

/* The command, which may be the one that made the task, has its parameters. */
void task_run(struct rank *self, struct task *task, const struct command *command);

/*
 * A task may leave its margins waiting, as operations/overlap.h describes. The first waits for
 * their messages and launches them, and ends an upload's. Call it before any command but a repeat
 * or a fence. The second launches them only if it need not wait, and returns whether any are left.
 */
void tasks_finish(struct rank *self);
bool tasks_tend(struct rank *self);

/* Adds a fence after all tasks so far. If margins are waiting, it follows them when they run. */
void tasks_fence(struct rank *self);
