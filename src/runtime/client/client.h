/*
 * RHAC's libcuda.so.1. The program's work runs in its own context, on memory that is shared with
 * rank 0 (home), unless it is handed to the ranks. A process has one client, which entries.c passes
 * to the handlers. One lock guards all its state, and handlers are called with it held.
 */
#pragma once

#include <pthread.h>

#include "runtime/client/arrays.h"
#include "runtime/client/compilers.h"
#include "runtime/client/frees.h"
#include "runtime/client/graphs.h"
#include "runtime/client/ipc.h"
#include "runtime/client/launch.h"
#include "runtime/client/link.h"
#include "runtime/client/managed.h"
#include "runtime/client/mempools.h"
#include "runtime/client/order.h"
#include "runtime/client/pinned.h"
#include "runtime/client/pool.h"
#include "runtime/client/routines.h"
#include "runtime/client/rules.h"
#include "runtime/client/single.h"
#include "runtime/client/staged.h"
#include "runtime/client/textures.h"
#include "runtime/client/timing.h"
#include "runtime/client/variables.h"
#include "runtime/client/watch.h"
#include "runtime/client/writeback.h"

struct client {
    pthread_mutex_t lock;
    pthread_cond_t call_returned;

    struct control *control; /* NULL unless attached */
    struct welcome
        job;         /* if it `splits`, cudaMalloc uses the heap, as managed memory always does */
    CUresult fault;  /* of work on the ranks; it sticks until the context is reset */
    unsigned resets; /* handles of modules and functions are good for one context only */

    struct link link;
    struct order order;
    struct memory memory;
    struct pool pool;
    struct frees frees;
    struct mempools mempools;
    struct ipc ipc;
    struct managed managed;
    struct pinned pinned;
    struct writebacks writebacks;
    struct modules modules;
    struct graphs graphs;
    struct compilers compilers;
    struct variables variables;
    struct arrays arrays;
    struct textures textures;
    struct launches launches;
    struct routines routines;
    struct single single;
    struct staged staged;
    struct watch watch;
    struct timing timing;
};

#define CLIENT_INITIALIZER                                                         \
    {                                                                              \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,                       \
            .link = {.socket = -1, .ring_lock = PTHREAD_MUTEX_INITIALIZER},        \
            .writebacks = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER},   \
            .managed = {.gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP, \
                        .contexts_lock = PTHREAD_MUTEX_INITIALIZER},               \
    }

/* The first fault, of the ranks' or of the client's own work. */
static inline CUresult client_fault(struct client *client)
{
    if (!client->fault && client->control)
        client->fault = (CUresult)client->control->fault;
    return client->fault;
}

/* contexts.c */
handler_fn on_primary_reset, on_primary_release, on_context_destroy, on_device_attribute;

/* waits.c */
handler_fn on_context_wait, on_stream_wait, on_stream_query, on_event_record, on_event_wait,
    on_event_query, on_stream_wait_event, on_foreign_event;

/* pointers.c */
handler_fn on_pointer_attribute, on_pointer_attributes, on_set_pointer_attribute, on_range_handle;

/* copy_calls.c */
handler_fn on_copy, on_set_2d, on_copy_2d, on_copy_3d;
