/* One rank's part of a plan's transfers, packed into messages of bounded size. */
#pragma once

#include "runtime/plan/overlay.h"

enum { PACKET_SIZE = 1 << 20 };

struct packet {
    unsigned peer;
    uint64_t order;
    size_t bytes;
    size_t first, count; /* its fragments, which lie back to back in the message */
};

typedef VEC(struct packet) packet_list;

/*
 * Both lists follow one order that all ranks share. So the earliest unfinished packet is at the
 * head of its sender's list and of its receiver's, and a few buffers are enough to never deadlock.
 */
struct route {
    packet_list sends, receives;
    VEC(struct region) fragments;
};

/* Replaces the route, which starts as all zeros. The transfers are in a plan's order. */
void route_make(struct route *route, const struct transfer *transfers, size_t count, unsigned rank);
void route_clear(struct route *route);
