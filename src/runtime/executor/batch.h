/*
 * Commands that go to the ranks in one message. Over a network each message costs rank 0 several
 * microseconds for each of its children, which is more than a short launch takes.
 */
#pragma once

#include "runtime/executor/command.h"

/* Starts as all zeros. */
struct batch {
    byte_list message; /* each command after its size */
    unsigned count;
};

void batch_add(struct batch *batch, const struct command *command);

/* Whether it should be sent before more is added. */
bool batch_is_full(const struct batch *batch);

/*
 * Reads the command at offset `at`, which starts as 0, and moves that on. Returns false at the end.
 * The command's parts point into the message. One that is damaged ends the process.
 */
bool batch_next(const struct batch *batch, size_t *at, struct command *command);

static inline void batch_empty(struct batch *batch)
{
    batch->message.count = batch->count = 0;
}
