/*
 * How the client treats each driver function. A function is known by its exact name and version.
 * Any other gets the default rule, so a newer driver can cost time but cannot hide an access.
 * The table is constant, and these functions are thread safe.
 */
#pragma once

#include <stddef.h>

#include "runtime/client/call.h"

/* The release whose cuda.h the table was checked against. A newer toolkit does not change it. */
enum { RULES_CUDA_VERSION = 13000 };

enum rule_flag {
    RULE_QUEUES = 1 << 0,       /* it may queue work that uses the heap */
    RULE_WAITS = 1 << 1,        /* when it succeeds, the program may know that work has ended */
    RULE_SYNC_MEMOP = 1 << 2,   /* a copy or memset without Async in its name */
    RULE_CALLS_HOST = 1 << 3,   /* it queues a host function */
    RULE_CAPTURES = 1 << 4,     /* it begins a capture */
    RULE_AFTER_FAULT = 1 << 5,  /* it goes on even after a split kernel has failed */
    RULE_SINCE_V2 = 1 << 6,     /* its first version has another signature, and gets the default */
    RULE_ANY_VERSION = 1 << 7,  /* the default would be no safer for an unknown version */
    RULE_MEMSET = 1 << 8,       /* its second argument is a value, and no source */
    RULE_LAUNCH = 1 << 9,       /* of a kernel */
    RULE_CONFIG = 1 << 10,      /* its grid and stream are in a CUlaunchConfig */
    RULE_COOPERATIVE = 1 << 11, /* all its blocks run at once, and it takes no `extra` */
    /* These two say how it is treated inside a library's call; see routines.c. */
    RULE_ALLOCATES = 1 << 14, /* device memory, which may come from the heap */
    RULE_FREES = 1 << 15,
};

struct rule {
    const char *symbol;  /* of the newest version that the rule holds for */
    handler_fn *handler; /* NULL for a harmless call, which goes straight to the driver */
    unsigned flags;
    unsigned char unit;   /* of a copy's or a memset's count, in bytes */
    unsigned char stream; /* which argument that is, counted from 1, or 0 */
};

/* Brings all data home before the call. */
extern const struct rule default_rule;

/* For an exported symbol, such as cuMemcpyHtoD_v2_ptds. Sets whether it has a per-thread suffix. */
const struct rule *rule_for_symbol(const char *text, bool *per_thread);

/*
 * For the arguments of cuGetProcAddress. `has_changed` says that the driver gives another function
 * for `cuda_version` than for the earlier RULES_CUDA_VERSION.
 */
const struct rule *rule_for_name(const char *name, int cuda_version, bool has_changed);

/* Each listed rule in turn, and then NULL. */
const struct rule *rule_at(size_t index);
