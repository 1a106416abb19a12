/*
 * Messages between ranks, over Open MPI. An MPI error ends the job. Only one thread may use it, but
 * for the alarms.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/alloc.h"
#include "common/backoff.h"

typedef VEC(char) byte_list;

/* Commands go down a tree in which each rank has this many children, and notices come up. */
enum { FAN_OUT = 16 };

/* A send or receive under way. */
struct pending {
    void *request;
};

/* How far a rank and all below it in the tree have come, and the first failure among them. */
struct notice {
    uint64_t fence;
    int32_t fault;
    uint32_t rank;
};

/* A value, and the rank that gave it. */
struct ballot {
    int value, rank;
};

struct transport {
    unsigned rank, ranks, children;

    /* Called whenever the rank waits, for work that must not stall. It returns true if it did any.
     */
    bool (*tend)(void *context);
    void *context;

    unsigned commands_sent;
    struct notice notice;
    struct pending awaited_notice;
    struct ballot alarm; /* that this rank has raised, or all zeros */
    unsigned alarms_taken;
};

/* `network` names the interfaces for TCP, or is NULL. */
void transport_start(struct transport *transport, const char *network);
void transport_stop(struct transport *transport);

/* Whether the library was built to take device memory. It cannot tell if that is turned on. */
bool transport_knows_cuda(void);

/* Data between two ranks arrives in the order in which it was sent. */
struct pending transport_send(unsigned to, const void *data, size_t size);
struct pending transport_receive(unsigned from, void *data, size_t size);
bool transport_done(struct pending *pending);
void transport_wait(struct transport *transport, struct pending pending);

/* Rank 0 gives a command; every other rank waits for it and gets it in `command`. */
void transport_broadcast(struct transport *transport, byte_list *command);

/* On the other ranks: whether transport_broadcast would not have to wait. */
bool transport_has_command(const struct transport *transport);

/* Tells the parent. And takes a child's notice, without waiting: it returns which child, or -1. */
void transport_notify(const struct transport *transport, struct notice notice);
int transport_next_notice(struct transport *transport, struct notice *notice);

/* All ranks call this, each with its own item of the array filled in. All get all. */
void transport_share(struct transport *transport, void *items, size_t item_size);

/* All ranks call this with their own values. Rank 0 gets the largest of each, and who gave it. */
void transport_vote(struct transport *transport, struct ballot *ballots, size_t count);

/*
 * An alarm tells all other ranks of a failure, whatever they are doing. A rank may raise one in its
 * life, with a value other than 0. Neither of these waits, and a second thread may call them.
 */
struct ballot transport_raise_alarm(struct transport *transport, int value);
bool transport_take_alarm(struct transport *transport, struct ballot *alarm);

/* All ranks call this once none will raise an alarm. It drops those that were not taken. */
void transport_clear_alarms(struct transport *transport);

/* Lets queued messages go out, and calls `tend`, whose result it returns. */
bool transport_progress(struct transport *transport);

/* One turn of a wait for something else: transport_progress, and then backoff_wait. */
void transport_pause(struct transport *transport, struct backoff *backoff);
