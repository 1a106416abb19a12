/* One rank's part of a plan's transfers, of a launch's merges, or of an upload or download. */
#pragma once

#include "runtime/plan/split.h"

enum { PACKET_SIZE = 1 << 20, FRAGMENT_ALIGNMENT = 8 };

/* In one round of NCCL's, a rank sends at most this much, and at most a packet to each other. */
enum { NCCL_ROUND_BYTES = 64 << 20, NCCL_PACKET_SIZE_MAX = 8 << 20 };

/* Every pair of ranks is connected at the start, which takes time and memory. */
enum { NCCL_RANKS_MAX = 128 };

/* Rows further apart are copied one by one, since the chunks between them may have no memory. */
enum { STRIDE_MAX = 2 << 20 };

/* Where this rank's end of a fragment is. */
enum place { PLACE_DEVICE, PLACE_HOST, PLACE_STAGING };

/* Bytes that one device operation moves. */
struct fragment {
    struct region region;
    unsigned peer;
    enum place place;
    /* The receiver merges it into its own bytes, and does not copy it over them. */
    bool merged, has_twin;
    struct write_style style;
    struct rows other; /* offsets in the merger's twins, or in the staged bytes */
};

typedef VEC(struct fragment) fragment_list;

/* A message of MPI's or NCCL's. */
struct packet {
    unsigned peer;
    uint64_t order;
    size_t bytes;
    size_t first, count; /* its fragments, which lie in it one after another, aligned */
};

typedef VEC(struct packet) packet_list;

/* How many packets go the same way before it. */
static inline uint64_t packet_round(const struct packet *packet)
{
    return packet->order / HOLDERS;
}

/* A peer that this rank reads from, or that reads from it. */
struct partner {
    unsigned rank;
    bool source, reader;
    bool overwritten; /* this rank's kernel may write what the peer reads */
};

/*
 * All lists of packets follow one order that all ranks share. So the earliest unfinished packet is
 * at the head of its sender's list and of its receiver's, and a few buffers never deadlock.
 */
struct route {
    packet_list sends, receives; /* through MPI */
    packet_list nccl_sends, nccl_receives;
    fragment_list packed;

    VEC(struct partner) partners; /* by rank */
    fragment_list pulled, lent;   /* what this rank reads of theirs, and they of its own */

    /* Within this rank: to its device from nothing and from the host, and back to the host. */
    fragment_list zeroed, loaded, stored;
};

/* Each of two ranks must have the other in the same sets. */
struct viewpoint {
    unsigned rank, ranks;
    const struct rankset *peers;
    const struct rankset *over_nccl; /* or NULL; it is only for bytes between two devices */
};

/* These replace the route, which starts as all zeros. The transfers are in a plan's order. */
void route_transfers(struct route *route, struct viewpoint from, const struct transfer *transfers,
                     size_t count);
void route_merges(struct route *route, struct viewpoint from, const struct conflict *conflicts,
                  size_t count);

/* The *gateways* are the ranks that have the staging memory. They share the others' messages. */
void route_staged(struct route *route, unsigned rank, const struct rankset *gateways,
                  const struct copy_part *parts, size_t count, bool uploads);

void route_clear(struct route *route);

/* Whether it involves another rank; and whether it leaves this rank anything to do. */
bool route_is_shared(const struct route *route);
bool route_has_work(const struct route *route);

/* All that this rank sends, receives, or moves within itself. */
uint64_t route_bytes(const struct route *route);

size_t route_nccl_packet_size(unsigned ranks);

/* The room that a fragment takes in its packet. */
size_t fragment_room(const struct fragment *fragment);
