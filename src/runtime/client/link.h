/* The program's end of the connection to the daemon. See channel/protocol.h. Losing it ends the
 * program. */
#pragma once

#include <pthread.h>

#include "runtime/channel/protocol.h"
#include "runtime/client/call.h"

struct link {
    int socket;
    pthread_mutex_t ring_lock;
    bool has_tried;          /* to attach */
    _Atomic uint64_t fenced; /* the position of the last fence */

    /* Of the last reply. The caller closes the descriptor. */
    uint64_t position; /* of its request */
    int descriptor;
    size_t payload_size;
    _Alignas(16) char payload[PAYLOAD_MAX];
};

/* For a forked child, in which the driver refuses to work: the daemon must see the parent's end. */
void link_detach(struct client *client);

/* Returns the request's position. It does not need the client's lock. */
uint64_t link_post(struct client *client, struct request request, const void *payload, size_t size);

/*
 * The same for news that the daemon can do without. Returns 0 if it is resting, or if it is far
 * behind and does not predict.
 */
uint64_t link_tell(struct client *client, struct request request, const void *payload, size_t size);

/* Sends the descriptor for the next request that takes one. */
void link_send_descriptor(struct client *client, int fd);

struct reply link_ask(struct client *client, struct request request, const void *payload,
                      size_t size);

/* Asks only if the answer matters: home may then lack room, or memory is managed. Returns the
 * error. */
CUresult link_request(struct client *client, struct request request, uint64_t *position);

/*
 * The position up to which the ranks have done all, and their results are in pinned memory. The
 * control block's `finished` does not say the latter, so nothing else may be taken for this.
 */
uint64_t link_finished(struct client *client);

/* Whether the ranks have done all that was requested up to a position. If not, they will say when.
 */
bool link_has_finished(struct client *client, uint64_t position);

/* Waits for that. With `unlocks`, other threads may use the client meanwhile. */
void link_await(struct client *client, uint64_t position, bool unlocks);

/* The same with the lock held, but no longer than until clock_seconds() reaches the deadline. */
void link_await_until(struct client *client, uint64_t position, double deadline);

handler_fn on_init;
