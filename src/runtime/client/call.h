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
typedef CUresult handler_fn(struct call *call);

/* How some entry points are treated. The numbers say which arguments a handler looks at. */
struct rule {
    const char *pattern; /* for fnmatch, against the name without _vN and _ptsz */
    handler_fn *handler; /* NULL for a harmless call, which goes straight to the driver */
    signed char target, source, size, unit, stream; /* counted from 1; unit is in bytes */
    bool since_v2;    /* its first version has another signature, and gets the default rule */
    bool after_fault; /* it goes on even after a split kernel has failed */
};

struct entry_point {
    void *real;
    const struct rule *rule;
    bool per_thread; /* stream 0 means the calling thread's own */
    bool async;      /* its name says so */
};

struct call {
    const struct entry_point *entry;
    uint64_t words[CALL_WORDS];
    double floats[2];
};

/* Argument `n`, counted from 1. The upper half of a 32-bit argument's word is undefined. */
#define ARG(call, n, type) ((type)(uintptr_t)(call)->words[(n)-1])

CUresult call_forward(const struct call *call);

/* Takes the lock, and calls the rule's handler. */
CUresult call_handler(struct call *call);

const struct rule *rule_for(const char *name, bool first_version);
extern const struct rule default_rule;

/* Whether such a call may queue work that uses the heap, and whether it may wait for work. */
bool rule_queues_work(const struct rule *rule);
bool rule_may_wait(const struct rule *rule);

/* The handler of cuGetProcAddress. */
handler_fn on_get_proc_address;
