/* What rank 0 keeps for the whole job, in which several programs may run one after another. */
#pragma once

#include "common/reason.h"
#include "runtime/analysis/analyser.h"
#include "runtime/plan/cost.h"
#include "runtime/report/report.h"

struct leader {
    struct ranks *ranks;
    const struct settings *settings;
    struct report *report;
    const char *driver_path;
    int module; /* the kernel module's descriptor, or -1 */

    struct machine machine;
    bool uses_nccl;
    struct link_speed near_without_nccl, far_without_nccl;
    uint32_t nodes[RANKS_MAX];
    struct analyser analyser;
    enum reason never_splits; /* or REASON_NONE */
    struct cluster cluster;   /* that --predict is for */
    uint64_t policy_seed;     /* for tests, or 0 */
    bool is_eager;            /* for tests */
};

/* The first five members must be set. It chooses data paths and times links, if that matters. */
void leader_start(struct leader *leader);
void leader_stop(struct leader *leader);

/* Call this after the ranks were reset, which ends NCCL if one has had a fault. */
void leader_note_reset(struct leader *leader);

/* Whether kernels are analysed and the program is watched: to split its work, or to predict. */
static inline bool leader_analyses(const struct leader *leader)
{
    return !leader->never_splits || leader->never_splits == REASON_PREDICTING;
}

/* What it says first to whoever connects. */
struct welcome leader_welcome(const struct leader *leader, bool is_busy);
