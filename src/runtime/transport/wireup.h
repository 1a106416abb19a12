/* How ranks learn of their place, from PMIx, and of each other. Start the transport first. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/log.h"
#include "runtime/transport/transport.h"

/* What each rank publishes. `version` and `node` stay first in every release. */
struct rank_info {
    char version[32];
    char node[64];
    struct error problem; /* empty unless the rank cannot take part */
    bool cpu_device, caches_code;
    bool concurrent; /* it runs at the same time as other processes on its device */
    unsigned char uuid[16];
    uint32_t arch, processors;
    double instructions, memory; /* peak rates, per second */
    uint64_t total, room;        /* bytes of device memory: all, and those free for the heap */
    uint32_t heap_choices;       /* a bit for each heap address that it could reserve */
    char socket[48];             /* where ranks on its node can reach it, or empty */
    int driver;                  /* as in cuda/version.h */
};

static inline bool have_same_gpu(const struct rank_info *a, const struct rank_info *b)
{
    return memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0;
}

void wireup_start(void);
void wireup_stop(void);

/* The name of a rank's node, as the launcher knows it. The caller frees it. */
char *wireup_node(unsigned rank);

/* For a guard whose daemon has ended: has the launcher kill the job, the caller included. */
void wireup_abort(void);

/* This rank's number among those on its node. */
unsigned wireup_local_rank(void);

/* Fills in the version and the node, and returns all ranks' infos. The caller frees them. */
struct rank_info *wireup_exchange(struct transport *transport, const char *version,
                                  struct rank_info *own);

/* Whether the ranks can work together. If so, `heap_choice` is the first that suits them all. */
int wireup_agree(const struct rank_info *infos, unsigned ranks, unsigned *heap_choice,
                 struct error *error);

/* Tells the user, in one line, of the first rank that may not be able to run what rank 0 can. */
void wireup_tell_of_differences(const struct rank_info *infos, unsigned ranks);
