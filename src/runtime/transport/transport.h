/* Messages between ranks, over Open MPI. An MPI error ends the job. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/alloc.h"

typedef VEC(char) byte_list;

/* A send or receive under way. */
struct pending {
    void *request;
};

/* `network` names the interfaces for TCP, or is NULL. */
void transport_start(const char *network);
void transport_stop(void);

unsigned transport_rank(void);
unsigned transport_ranks(void);

/* Whether the library was built to take device memory. It cannot tell if that is turned on. */
bool transport_knows_cuda(void);

/* Data between two ranks arrives in the order in which it was sent. */
struct pending transport_send(unsigned to, const void *data, size_t size);
struct pending transport_receive(unsigned from, void *data, size_t size);
bool transport_done(struct pending *pending);
void transport_wait(struct pending pending);

/* Rank 0 gives a command; every other rank waits for it and gets it in `command`. */
void transport_broadcast(byte_list *command);

/* All ranks call this, each with its own item of the array filled in. All get all. */
void transport_share(void *items, size_t item_size);

/* All ranks call this. Rank 0 gets the largest value in `value`, and who gave it in `rank`. */
void transport_vote(int *value, int *rank);

/* Lets queued messages go out while the caller waits for something else. */
void transport_progress(void);

/* The function is called then too, and while the transport itself waits. */
void transport_on_progress(void (*tend)(void));
