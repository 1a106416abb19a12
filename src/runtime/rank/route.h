/* One rank's part of a plan's transfers, or of a launch's merges. */
#pragma once

#include "runtime/plan/contest.h"

enum { PACKET_SIZE = 1 << 20, FRAGMENT_ALIGNMENT = 8 };

/* Rows further apart are copied one by one, since the chunks between them may have no memory. */
enum { STRIDE_MAX = 2 << 20 };

/* Bytes that one device operation moves. */
struct fragment {
    struct region region;
    unsigned peer;
    bool on_host; /* this rank's end is the host's memory */
    /* The receiver merges it into its own bytes, and does not copy it over them. */
    bool merged, has_twin;
    struct write_style style;
    uint64_t twin, twin_stride;
};

typedef VEC(struct fragment) fragment_list;

/* A message through host memory. */
struct packet {
    unsigned peer;
    uint64_t order;
    size_t bytes;
    size_t first, count; /* its fragments, which lie in it one after another, aligned */
};

typedef VEC(struct packet) packet_list;

/* A rank whose memory this one has mapped, and the other way round. */
struct neighbour {
    unsigned rank;
    bool source, reader;
    bool overwritten; /* this rank's kernel may write what the neighbour reads */
};

/*
 * Both lists of packets follow one order that all ranks share. So the earliest unfinished packet is
 * at the head of its sender's list and of its receiver's, and a few buffers never deadlock.
 */
struct route {
    packet_list sends, receives;
    fragment_list packed;

    VEC(struct neighbour) neighbours; /* by rank */
    fragment_list pulled, lent;       /* what this rank reads of theirs, and they of its own */

    /* Within this rank: to its device from nothing and from the host, and from there to the host.
     */
    fragment_list zeroed, loaded, stored;
};

struct viewpoint {
    unsigned rank, ranks;
    const struct rankset *neighbours;
};

/* These replace the route, which starts as all zeros. The transfers are in a plan's order. */
void route_transfers(struct route *route, struct viewpoint from, const struct transfer *transfers,
                     size_t count);
void route_merges(struct route *route, struct viewpoint from, const struct contest *contests,
                  size_t count);

/* The room that a fragment takes in its packet. */
size_t fragment_room(const struct fragment *fragment);
