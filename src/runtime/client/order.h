/*
 * The order of work at home and work on the ranks.
 *
 * The ranks work in the order of submission, each operation after all home work submitted before
 * it. That is a valid order for any streams and events, unless home work waits for something that
 * the host has yet to do. So nothing goes to the ranks while such an *open end* is outstanding. A
 * kernel that polls memory is waited for a little while, and then counts as one. So does, after a
 * longer while, *unknown work*: kernels that have not been analysed, and calls that have no rule.
 *
 * Work at home follows only the ranks' work in its own stream and on its own data. It does so
 * without blocking the program: its stream waits at a *gate* until the ranks have finished up to a
 * position, and their results are in pinned memory.
 */
#pragma once

#include <stdatomic.h>

#include "common/alloc.h"
#include "runtime/channel/protocol.h"
#include "runtime/client/call.h"

struct stream_work {
    CUstream stream; /* NULL once it is destroyed */
    uint64_t position;
};

/* An event behind some work at home. */
struct marker {
    CUevent event;
    CUcontext context;
};

typedef VEC(struct marker) marker_list;

struct order {
    /* Some bytes may not be at home, or the daemon relies on hearing what is written there. */
    bool is_remote;
    bool has_printed; /* a kernel on the ranks may have, since its output was last fetched */

    /* Positions in the ring. */
    uint64_t last;     /* of any work for the ranks */
    uint64_t gathered; /* of the last gather; what was noted of a block before it is void */
    uint64_t barrier;  /* of the last gather that moved data, which all work at home follows */
    VEC(struct stream_work) streams; /* that may have unfinished work on the ranks */
    uint64_t untracked;              /* of the last work that found no room among those */

    bool home_pending;   /* home work may be unfinished */
    bool events_pending; /* and so may an event */
    unsigned in_driver;  /* calls that are queueing home work now, without the lock */
    atomic_uint captures;
    bool has_foreign_events; /* which may follow another process's work */

    CUcontext context;
    bool several_contexts;
    marker_list open_ends, polls;
    bool open_end_lost;
    bool has_unknown_work; /* that has not been waited for */
    int unended_waits;     /* how often such work outlasted the wait */

    bool has_tried_gate;
    CUdeviceptr gate; /* the control block's first page, as the context sees it, or 0 */
    uint64_t draw;    /* for tests that choose at random where work runs */
    unsigned drawn;
};

/* Where work is to run now. */
enum offload order_offload(struct client *client);

/* Why nothing may go to the ranks now, or REASON_NONE. The second waits for other threads' calls
 * and for polling kernels, with the lock released. */
enum reason order_obstacle_now(struct client *client);
enum reason order_obstacle(struct client *client);

/*
 * Waits for unknown work, with the lock held. Returns false if that has not ended in time, and so
 * has become an open end. There must be no obstacle.
 */
bool order_await_unknown_work(struct client *client);

/* Before work for the ranks, and after that: waits for all the work queued at home. */
CUresult order_wait_home(struct client *client);

/* Before a call that leaves the earlier events complete: they now count as work at home. */
void order_expect_events(struct client *client);

/* After it was requested, at that position. */
void order_note_offload(struct client *client, CUstream stream, uint64_t position);

/* The position of the last work on the ranks that new work in the stream follows, or 0. */
uint64_t order_position(struct client *client, CUstream stream);

/* The same without gathers, which do not make an idle stream busy. */
uint64_t order_own_position(struct client *client, CUstream stream);

/* Waits for the ranks up to a position, with the lock released, and returns the fault. */
CUresult order_wait_ranks(struct client *client, uint64_t position);

/* Makes later work in the stream follow its own work on the ranks, and that up to `position`. */
CUresult order_follow(struct client *client, CUstream stream, uint64_t position);

/*
 * Brings everything home, for a kernel or for NO_KERNEL. Work there may then touch anything, once
 * it follows the ranks. It fails if home has no room.
 */
CUresult order_gather(struct client *client, uint32_t kernel);

/*
 * Whether work is to run at home now, with nothing to gather and nothing to follow. It may then
 * leave out order_gather() and order_follow().
 */
bool order_is_settled(struct client *client);

/* Gathers once the daemon wants no more work, unless managed memory would only leave home again. */
CUresult order_return_home(struct client *client, uint32_t kernel);

/* Forwards a call that may block, with the lock released meanwhile. */
CUresult order_forward_unlocked(struct client *client, const struct call *call);

/* The same, for a call that queues work at home. Its data must be there. */
CUresult order_run_at_home(struct client *client, const struct call *call);

/* Its two halves, for a caller that forwards the call itself. They release and take the lock. */
void order_begin_home(struct client *client);
void order_end_home(struct client *client);

/* Brings everything home, and then forwards a call that may touch anything. */
CUresult order_run_after_gather(struct client *client, const struct call *call);

/* Whether work in the stream would only become part of a graph. */
bool order_is_captured(const struct client *client, CUstream stream);

/* To be called before a stream is destroyed. */
void order_stream_ends(struct client *client, CUstream stream);

/* Around any other driver call that may block while it queues something. They release and take the
 * lock. */
void order_enter_driver(struct client *client);
void order_leave_driver(struct client *client);

/* Notes the calling thread's context, and says whether it is the only one seen. */
bool order_single_context(struct client *client);

bool order_has_open_ends(struct client *client);

/* Whether there were open ends or polling kernels at the last look. It does not look again. */
bool order_may_be_held(const struct client *client);

/* After a launch at home of a kernel that may wait for the host or for another stream. */
void order_note_poll(struct client *client, CUstream stream);

/* Whether waiting for all streams can neither hang nor break a capture. It awaits unknown work. */
bool order_may_wait(struct client *client);

/*
 * These release the lock meanwhile. The second lets calls that are queueing work return. The third
 * tells the user if it takes long, and names `cause` as what makes it necessary.
 */
void order_pause(struct client *client);
void order_await_calls(struct client *client);
void order_await_open_ends(struct client *client, const char *cause);

/* A context has ended, and its streams and events with it. */
void order_context_ended(struct client *client, CUcontext context);

/* Whether the context was the only one, so that the heap has ended with it. */
bool order_ends_heap(const struct client *client, CUcontext context);
void order_forget(struct client *client);

handler_fn on_anything, on_mark, on_enqueue, on_host_call, on_open_ended, on_begin_capture,
    on_end_capture, on_green_context, on_stream_destroy;
