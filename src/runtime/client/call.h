/*
 * A driver call on its way through. On Linux x86-64 and AArch64 every driver function's arguments
 * fit in these words and two floating-point registers, so one forwarder serves them all, also those
 * of drivers newer than RHAC.
 */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "forwarding driver calls is written for x86-64 and AArch64"
#endif

enum { CALL_WORDS = 18 };

struct call;
struct client;
typedef CUresult handler_fn(struct client *client, struct call *call);

struct entry_point {
    void *real;
    const struct rule *rule;
    bool per_thread; /* stream 0 means the calling thread's own */
};

struct call {
    const struct entry_point *entry;
    uint64_t words[CALL_WORDS];
    double floats[2];
    const void *caller; /* the address that it returns to */
    bool is_lost;       /* it is a launch for whose data there was no room */
};

/* Argument `n`, counted from 1. The upper half of a 32-bit argument's word is undefined. */
#define ARG(call, n, type) ((type)(uintptr_t)(call)->words[(n)-1])

CUresult call_forward(const struct call *call);

/* Takes the lock, and calls the rule's handler. */
CUresult call_handler(struct client *client, struct call *call);

/* The stream that the call's rule names, or else its default stream. It is never NULL. */
CUstream call_stream(const struct call *call);

/* The handler of cuGetProcAddress. */
handler_fn on_get_proc_address;
