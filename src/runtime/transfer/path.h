/*
 * A data path is one way to move a route's bytes between ranks: direct copies, MPI or NCCL. route.c
 * gives each fragment to one of them. Every rank takes every route through all stages of all paths.
 */
#pragma once

#include "runtime/transfer/route.h"

/* The first member of a path's own struct. A stage in which it has nothing to do is NULL. */
struct path {
    /* Starts what needs no waiting. */
    void (*begin)(struct path *path, const struct route *route);
    /* Brings in what is not worth overlapping with a kernel. */
    void (*pull)(struct path *path, const struct route *route);
    /* Afterwards all that comes to this rank is in its stream, and its kernel may follow. */
    void (*receive)(struct path *path, const struct route *route);
    /* Returns once the route needs nothing more of this rank's host. */
    void (*end)(struct path *path);
    /* Called now and then. After a fault, it releases the ranks that would wait for this one. */
    void (*tend)(struct path *path);
};

/*
 * They begin in this order, and receive in the opposite one. So all of NCCL's work is in the stream
 * before the host waits for MPI, whose copies may be behind that work on another rank.
 */
enum { PATH_DIRECT, PATH_MPI, PATH_NCCL, PATHS };

struct paths {
    struct path *at[PATHS]; /* NULL for one that the job does not have */
};

/* A kernel that needs none of the route's bytes may be launched between the first two. */
void paths_begin(const struct paths *paths, const struct route *route);
void paths_receive(const struct paths *paths, const struct route *route);

/* Call this before the next route begins. It may be called again. */
void paths_end(const struct paths *paths);

void paths_tend(const struct paths *paths);
