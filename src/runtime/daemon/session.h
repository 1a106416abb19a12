/* All that rank 0 keeps for the attached program, from its first CUDA call to its end. */
#pragma once

#include "runtime/daemon/leader.h"
#include "runtime/daemon/program.h"
#include "runtime/steps/policy.h"

struct session {
    struct leader *leader;
    struct program program;
    struct coherence *coherence;
    struct kernels kernels;
    struct memo memo;
    struct placer placer;
    struct table table;
    struct dispatcher dispatcher;
    struct policy policy;

    uint64_t ipc_key; /* see channel/guest.h */

    double next_tending;
    bool has_background_work;
    struct error last_refusal;

    /* The request at hand. */
    struct request request;
    uint64_t position;
    size_t payload_size;
    union {
        char payload[PAYLOAD_MAX + 1];
        struct key seen;
    };
    struct key key;
};

/* Takes over the socket of a program that has connected, and welcomes it. */
struct session *session_open(struct leader *leader, int socket);
void session_close(struct session *session);

/* Frees all allocations, and has the ranks forget the program's kernels and recover from any fault.
 */
void session_reset(struct session *session);

/* Does the work that no request waits for. Unless `has_more`, there is none to serve. */
void session_tend(struct session *session, bool has_more);

/* Answers the request at hand, if it wants that. The state of the heap is filled in. */
void session_reply(struct session *session, struct reply reply, const void *payload, size_t size,
                   int fd);

/* The same with REPLY_REFUSED, for lack of memory. It tells the user why. The kernel may be NULL.
 */
void session_refuse(struct session *session, const struct kernel *kernel, const struct error *lack);
