/*
 * An operation is a unit of work for the ranks: a launch, or a copy or memset. It keeps all that
 * has been worked out about it, so that running it again costs only a few comparisons and one short
 * command. One operation stands for all launches with its key, or of its series.
 */
#pragma once

#include <sys/queue.h>

#include "runtime/channel/key.h"
#include "runtime/coherence/pointers.h"
#include "runtime/operations/kernels.h"

enum operation_kind { OPERATION_LAUNCH, OPERATION_COPY };

/* It has a plan for each of the last few states in which it found the data. */
enum { PLANS_KEPT = 4 };

/* So many, with their stages, have slots for all their plans on the ranks. */
enum { OPERATIONS_MAX = (TASK_SLOTS - 1) / PLANS_KEPT / (1 + STAGES_MAX) };

struct kept_plan {
    struct plan *plan;
    struct split *parts;          /* of a copy, which suit only that state */
    uint64_t argument_date;       /* of the arguments that the ranks' task has */
    struct overlap_part *overlap; /* or NULL; see overlap.h */
    unsigned joins;               /* how many of those it has had */
};

void kept_plan_clear(struct kept_plan *kept);

struct operation {
    enum operation_kind kind;
    uint32_t first_slot; /* of its PLANS_KEPT tasks on the ranks */
    uint64_t runs;
    double measured; /* seconds at home, or 0 */
    double planning; /* the most seconds that placing it for a forecast has taken */

    /* Its name in the table: a struct key, or a struct copy without what may change freely. */
    void *name;
    size_t name_size;

    /* A launch. Of its arguments only the steering bytes are set: those of a series' first launch.
     */
    struct kernel *kernel;
    struct launch launch;
    struct key_series series;
    uint64_t series_number;  /* which no other series has had, or 0 */
    struct split *whole;     /* what it touches if it runs at home; NULL if that is not known */
    char *obstacle;          /* why the ranks cannot run it, or NULL */
    const char *obstruction; /* the obstacle in its code that keeps it whole, or NULL */
    struct split *split;     /* where its blocks run, or NULL before that is decided */
    char *reason;            /* why that is not really a split, or NULL */
    struct evidence evidence;
    struct ledger ledger;
    bool has_memory;
    void *last_arguments; /* as they were last sent, and how often they have changed */
    uint64_t argument_date;
    struct dating offsets; /* if it is a routine with a sparse matrix */

    /* A launch that runs in stages. Its own split is for when they cannot run. */
    const struct scheme *scheme;
    VEC(struct operation *) stages;
    struct allocation *scratch;                 /* or NULL */
    struct region counters;                     /* of SCHEME_SLOTS */
    bool runs_in_stages, prepares_stages_early; /* this time */

    /* A stage. */
    struct operation *parent;
    double weight;   /* its time over that of the parent */
    void *arguments; /* all of them, for the launch at hand */

    /* If its kernel loads pointers. See table_follow_pointers(). */
    struct pointers pointers;
    unsigned sibling, siblings_made; /* the one that ran last, of which it is itself number 0 */

    /* A copy. */
    struct copy copy;

    use_list reach; /* covers all that it may touch */
    bool is_surveyed;
    uint64_t stamp; /* see coherence_still_holds() */
    uint64_t date;  /* of its placement, by the placer's clock */
    struct kept_plan plans[PLANS_KEPT];
    unsigned plans_made;

    TAILQ_ENTRY(operation) link;
};

/* What runs for a placed operation: its stages in their order, or else itself. */
static inline size_t operation_stage_count(const struct operation *operation)
{
    return operation->stages.count ? operation->stages.count : 1;
}

static inline struct operation *operation_stage(const struct operation *operation, size_t index)
{
    return operation->stages.count ? operation->stages.at[index] : (struct operation *)operation;
}

static inline struct operation *operation_main_stage(const struct operation *operation)
{
    return operation_stage(operation,
                           operation->scheme ? scheme_table[operation->scheme->kind].main : 0);
}

/* Whether the ranks can run a surveyed launch now. */
bool operation_fits_ranks(const struct operation *operation);

void operation_drop_stages(struct operation *operation);

static inline bool operation_loads_pointers(const struct operation *operation)
{
    return operation->kernel && operation->kernel->signature->loads_pointers;
}

/* The first forgets its placement and its plans, and the second all that names an allocation. */
void operation_drop_placement(struct operation *operation);
void operation_drop_survey(struct operation *operation);

void operation_destroy(struct operation *operation);
