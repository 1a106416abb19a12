/*
 * What a job's other processes may ask of rank 0, beside the program that is attached. Such a
 * *guest* connects to a second socket, and makes one request.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/alloc.h"

enum guest_request_type {
    /*
     * One chunk of an allocation whose IPC handle the guest has. The reply is one byte, with a
     * descriptor of home's memory, or without if there is no such allocation or chunk.
     */
    GUEST_CHUNK,
    /* Try the job's links. The replies are struct link_trial, up to one of LINK_END or LINK_BUSY.
     */
    GUEST_LINKS,
};

struct guest_request {
    uint64_t type;
    uint64_t key;   /* from the reply to REQUEST_EXPORT; each program has another */
    uint64_t start; /* of the allocation */
    uint64_t index; /* of the chunk, counted from the allocation's first */
};

enum link_class {
    LINK_DIRECT,  /* within a node, from one GPU's memory to the other's */
    LINK_STAGED,  /* within a node, where that cannot be done */
    LINK_NETWORK, /* between nodes */
    LINK_CLASSES,
    LINK_END = LINK_CLASSES,
    LINK_BUSY, /* a CUDA program has the job's GPUs */
};

/* One direction of one link. */
struct link_trial {
    enum link_class class;
    struct link_end {
        uint32_t rank;
        char node[64];
    } from, to;
    bool over_nccl;
    int32_t fault; /* a CUresult; the rest counts only if it is 0 */
    uint64_t bytes, wrong_bytes;
    double latency, rate; /* in seconds, and bytes a second */
};

/* The caller frees it. */
static inline char *guest_socket_name(const char *job_socket)
{
    return xasprintf("%s-guests", job_socket);
}

/* Returns a channel on which the reply will come, or -1 if this process is in no job. */
int guest_ask(struct guest_request request);
