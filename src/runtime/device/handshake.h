/*
 * The steps by which a rank's stream keeps in order with its peers': it sets counters in shared
 * host memory, and waits for theirs. The steps are collected, and go to the stream together.
 *
 * By themselves they are the stream's own memory operations. Around small copies they are one
 * kernel that polls, in the place of two such operations and a launch. It has one block, so that it
 * never keeps a peer on the same GPU from running.
 */
#pragma once

#include "runtime/device/tools.h"

/* Starts as all zeros but for the tools. `task.life` must be set before any wait. */
struct handshake {
    struct tools *tools;
    bool polls; /* it may use the kernel, as long as the tools are loaded */
    struct handshake_task task;
};

/* Whether a kernel of this rank's that polls would keep no other rank from running. */
bool handshake_may_poll(const struct rank_info *infos, unsigned ranks, unsigned rank);

void handshake_signal(struct handshake *handshake, CUdeviceptr counter, uint64_t value);
void handshake_await(struct handshake *handshake, struct counter_wait wait);

/* Adds all of the copies and returns true, or none if they need a launch of their own. */
bool handshake_copy(struct handshake *handshake, const struct copy_task *copies, size_t count);

/* Call this before anything else goes to the stream. Returns whether there were any steps. */
bool handshake_flush(struct handshake *handshake);
