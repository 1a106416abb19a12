/* How long work and transfers take on the job's GPUs and links. All times are in seconds. */
#pragma once

#include "runtime/plan/split.h"

/* The loops of a kernel may be so many times shorter than their bounds. */
#define OVERESTIMATE_MAX 32

struct link_speed {
    double latency; /* of one exchange */
    double rate;    /* bytes per second, for one rank */
    double streams; /* so many ranks of a node reach that rate at once; or 0, which counts as 1 */
};

static inline double link_streams(struct link_speed link)
{
    return link.streams > 1 ? link.streams : 1;
}

struct machine {
    double instructions;    /* per second, at home */
    double memory;          /* bytes per second, likewise */
    double threads;         /* with fewer, a rank is not full and gets no faster */
    struct link_speed near; /* what a rank can send or receive within its node */
    struct link_speed far;  /* and to or from other nodes */
    const uint32_t *nodes;  /* by rank: the first rank of its node */
    bool takes_turns;       /* some ranks share a GPU, and do not run at once */
    double first;           /* to load a kernel on the ranks, and to map its memory */
    double switching;       /* for work at home between two operations on the ranks */
    unsigned sharers; /* so many ranks have the first GPU, and share its memory's rate; or 0 */
    bool hands_over;  /* see handover.h */
};

/* How many of so many ranks are on the first node. */
static inline unsigned machine_near_ranks(const struct machine *machine, unsigned ranks)
{
    unsigned near = 0;
    while (near < ranks && !machine->nodes[near])
        near++;
    return near;
}

/* For rank 0 to pass an operation on to all ranks, which they overlap with their GPUs' work. */
#define COST_OF_DISPATCH 10e-6

/* For the program to learn that the ranks have finished, and to have them start again. */
#define COST_OF_ROUND_TRIP 25e-6

/* For GPU 0 to change between the program's context and rank 0's and back, without MPS. */
#define COST_OF_SWITCH 0.4e-3

/* No launch or copy takes less. */
#define COST_OF_LAUNCH 3e-6

/* The least time that a split's whole work takes at home, going by peak rates. */
double cost_at_home(const struct machine *machine, const struct split *split);

/* The same for the model of a library's routine, which needs far fewer instructions. */
double cost_of_routine(const struct machine *machine, const struct split *split);

/* A rank's time for its part of a split that takes `seconds` at home; and the longest of those. */
double cost_on_rank(const struct machine *machine, const struct split *split, unsigned rank,
                    double seconds);
double cost_on_ranks(const struct machine *machine, const struct split *split, double seconds);

/* For the first GPU's memory, if several ranks share it, to read or write their part of these
 * bytes. */
double cost_of_sharing(const struct machine *machine, unsigned ranks, double bytes);

/* For moving many separate pieces of an allocation, beyond the few that halos have. */
double cost_of_fragments(const struct split *split);

/* For saving the twins, moving the other writers' bytes to the mergers, and applying them there. */
double cost_of_merges(const struct machine *machine, const struct split *split);

double cost_of_transfers(const struct machine *machine, const transfer_list *transfers);

/* For the busiest of so many ranks to send or receive these bytes. */
double cost_of_bytes(const struct machine *machine, unsigned ranks, double bytes);
