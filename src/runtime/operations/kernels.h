/*
 * The attached program's kernels, by the numbers that it gave them. Each goes through the states of
 * enum kernel_state in the background, which the program sees in the control block.
 */
#pragma once

#include "mapa/profile/scheme.h"
#include "runtime/analysis/catalog.h"
#include "runtime/channel/routine.h"
#include "runtime/channel/signature.h"
#include "runtime/coherence/inspector.h"
#include "runtime/executor/trace.h"
#include "runtime/report/report.h"

struct kernel {
    uint32_t number, entry; /* in the program, and in the report */
    char *symbol;
    struct image *image;
    uint64_t print_buffer;
    uint32_t module;                /* its number on the ranks */
    struct routine_source *routine; /* if it is the model of a library's routine, or NULL */

    /* The stages of its schemes are kernels that the program does not know of. */
    VEC(struct kernel *) stages; /* STAGES_MAX for each scheme, with gaps */
    bool expects_stages;         /* its launches are likely to run in them */
    bool is_stage;

    enum kernel_state state;
    struct result analysis; /* its reason also tells why the ranks could not load it */
    struct signature *signature;

    /* What has been asked for. A compilation starts once the analysis is there. */
    bool wants_analysis, wants_code, is_compiling, cannot_load;
    enum urgency urgency;
    uint32_t block_threads_max, shared_bytes_max; /* on the ranks, once it is loaded */

    /* From launches that were timed at home, or 0: the last, and the lesser of the last two. */
    double last_per_thread, seconds_per_thread;
    double correction; /* a measured time over that of the cost model, or 0 */
    struct inspections inspections;

    uint64_t last_event; /* the number of its latest launch in the history */
    uint64_t split_launches, one_rank_launches;
    bool regroups_sums;
    char *reason;            /* why a launch last was not split */
    const char *obstruction; /* the obstacle in its code that a launch last met, or NULL */
};

/* Starts as all zeros but for the first five. */
struct kernels {
    struct ranks *ranks;
    struct catalog *catalog;
    struct control *control;
    struct report *report;
    bool precompiles; /* the kernels in the program's file, while it starts */

    VEC(struct image *) images; /* NULL for a cubin whose PTX is not known */
    VEC(struct kernel *) all, analysing, compiling;
    uint32_t modules, foreseen;
    uint64_t news; /* the catalog's, when it was last asked */
    double next_vote;
    uint32_t signature_bytes; /* that are in use in the control block */
};

/* The next kernel. Without an image it is opaque, for the reason `problem`. */
struct kernel *kernels_add(struct kernels *kernels, const char *symbol, struct image *image,
                           const char *problem);

/* NULL for a number that is not in use. */
struct kernel *kernels_get(const struct kernels *kernels, uint32_t number);

/*
 * Takes over the analysis of a kernel that has none, but keeps a reason that it has already. Tests
 * give theirs here, without a catalog.
 */
void kernels_set_analysis(struct kernels *kernels, struct kernel *kernel, struct result analysis);

/* These start the work if need be, and wait for it at most `patience` seconds. */
void kernels_analyse(struct kernels *kernels, struct kernel *kernel, double patience);
void kernels_load(struct kernels *kernels, struct kernel *kernel, double patience);

/* If it precompiles: has the ranks load a library, and has the source's model analysed. */
void kernels_foresee_library(struct kernels *kernels, struct image *models,
                             const struct routine_source *source);

/* Takes what has become ready. Returns whether more is under way. */
bool kernels_tend(struct kernels *kernels);

/* Before the ranks are reset. */
void kernels_unload(struct kernels *kernels);

/* Adds the kernels to the report and frees them. `cause` is why none could be split, or NULL. */
void kernels_finish(struct kernels *kernels, const char *cause);

static inline bool kernel_has_footprint(const struct kernel *kernel)
{
    return kernel->state >= KERNEL_ANALYSED;
}

/* Whether the ranks can run it, or may once they have compiled it. */
static inline bool kernel_suits_ranks(const struct kernel *kernel)
{
    return kernel_has_footprint(kernel) && !signature_always_may_wait(kernel->signature) &&
           !kernel->cannot_load;
}

static inline struct kernel *kernel_stage(const struct kernel *kernel, size_t scheme,
                                          unsigned stage)
{
    return kernel->stages.at[scheme * STAGES_MAX + stage];
}

/* Its image will give its footprint, but has nothing that the ranks could run. */
void kernel_keep_home(struct kernel *kernel, const char *reason);

void kernel_set_reason(struct kernel *kernel, const char *reason);
void kernel_note_time(struct kernel *kernel, double threads, double seconds);
