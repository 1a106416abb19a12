/*
 * A *scheme* is another way to run a kernel: as several *stages*, one after another. Each stage is
 * a kernel that MAPA has derived from the original, and has a profile of its own. Together they
 * have the effect of a schedule that one GPU could have run.
 */
#pragma once

#include "mapa/profile/profile.h"

/* In the order in which they are tried. */
enum scheme_kind {
    SCHEME_LOOP_LAST_BLOCK, /* LOOP_PARTS, and then the rest of the kernel as SCHEME_LAST_BLOCK */
    SCHEME_LOOP,            /* the iterations of a loop that accumulates are cut into parts */
    SCHEME_MAP,             /* LOOP_PARTS alone, for a kernel that is one loop of stores */
    SCHEME_LAST_BLOCK,      /* the block that finishes the job runs after all others */
    SCHEME_SLOTS,           /* each part of the grid takes slots from counters of its own */
    SCHEME_FILTER,          /* each thread runs in the part that has the index which it loads */
    SCHEME_KINDS
};

/* The stages of each kind, and their grids. Their blocks are those of the original launch. */
enum {
    LOOP_PARTS, /* the original x and y, and a part in each z: accumulates into the scratch */
    LOOP_REST,  /* the original: combines the parts, and does all but the loop */
};

enum {
    LAST_BLOCK_OTHERS, /* the original; its last block does nothing */
    LAST_BLOCK_ALONE,  /* one block, which stands for the last */
};

enum {
    SLOTS_CLEAR, /* a thread for each counter, and a part in each z: zeroes the scratch */
    SLOTS_COUNT, /* `length` blocks, and a part in each z: counts there, and stores nothing */
    SLOTS_SCAN,  /* a thread for each counter: turns the counts into first slots */
    SLOTS_TAKE,  /* as SLOTS_COUNT: the original kernel, with its part's counters */
};

enum {
    FILTER_PARTS, /* the original x and y, and a part in each z */
};

/* A kernel may have several loops, of which its arguments choose one. */
enum { STAGES_MAX = 4, SCHEMES_OF_KIND_MAX = 4 };

/* A stage takes this after the original's parameters. Its variables are among the original's. */
struct stage_parameter {
    uint64_t scratch;  /* memory that the stages share, with `pitch` bytes for each part */
    uint64_t counters; /* the span of `counter_bytes` that SCHEME_SLOTS copies */
    uint32_t counter_bytes, pitch;
    uint32_t grid[3]; /* of the original launch */
    uint32_t parts;
    /*
     * Iteration k of block b, in a grid of G blocks, has the position k * G + b. Part 0 of a loop
     * has the positions below `first`, each further part the next `length`, and the last the rest.
     * In a filter, a thread's index stands for its position.
     */
    uint32_t first, length;
};

struct stage {
    struct profile *profile;
    char *ptx; /* rewritten, as for any kernel */
};

struct scheme {
    enum scheme_kind kind;
    bool regroups; /* floating-point sums */
    uint32_t unit; /* bytes of scratch for each thread of a loop's part, or for each counter */
    struct stage stages[STAGES_MAX];
    /* Of a kernel that writes only the counters of SCHEME_SLOTS, or the list of SCHEME_FILTER. */
    struct profile *counters;
    uint32_t condition; /* 1 + a node of the original that must hold for a launch, or 0 */
};

struct scheme_info {
    const char *name;
    unsigned stages;
    unsigned main;                 /* the stage that does the bulk of the work */
    bool has_loop, has_last_block; /* it begins with LOOP_PARTS; it ends with LAST_BLOCK_ALONE */
    bool has_scratch, has_counters;
    bool is_seldom_used; /* so its stages are not worth compiling ahead */
};

extern const struct scheme_info scheme_table[SCHEME_KINDS];

const struct scheme *profile_schemes(const struct profile *profile, size_t *count);

/* Whether it has a scheme whose main stage can be split whatever its arguments. */
bool profile_splits_in_stages(const struct profile *profile);

/* Where the last parameter or slot ends. */
uint32_t profile_argument_bytes(const struct profile *profile);

/* Where a byte of a launch's arguments is among those of a stage, or -1 if that has no use for it.
 */
int64_t stage_offset(const struct profile *original, const struct profile *stage, uint32_t offset);

/* The reverse, which is -1 for the stage's own parameter. */
int64_t stage_original_offset(const struct profile *original, const struct profile *stage,
                              uint32_t offset);

/* Copies what a stage takes of a launch's arguments. It leaves the stage's parameter as it is. */
void stage_take_arguments(const struct profile *original, const struct profile *stage,
                          const void *from, void *to);

/* For MAPA itself. */
json_t *scheme_to_json(const struct scheme *scheme);
int schemes_from_json(struct profile *profile, const json_t *list, struct error *error);
void scheme_release(struct scheme *scheme);
