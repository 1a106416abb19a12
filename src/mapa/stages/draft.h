/*
 * Each kind of scheme has a function that proves that it suits a kernel, and drafts its stages by
 * editing the kernel's PTX. The stages are then analysed like any other kernel, and the scheme is
 * dropped unless all have footprints and the main one can be split.
 */
#pragma once

#include "mapa/analysis/kernel.h"
#include "mapa/profile/scheme.h"

/* As in struct scheme, with texts from edit_finish(). */
struct draft {
    /* A drafter that may find more than one scheme keeps its place here, and is called again. */
    size_t resume;
    bool regroups;
    uint32_t unit;
    char *stages[STAGES_MAX];
    char *counters;
    uint32_t condition;
};

/*
 * The kernel's IR is as its analysis left it, and its profile has a footprint. It may have guarded
 * obstacles. A launch runs in stages only if its main stage meets none.
 */
typedef bool drafter(struct kernel *kernel, struct draft *draft);

drafter draft_filter;
drafter draft_last_block;
drafter draft_loop;
drafter draft_loop_last_block;
drafter draft_map;
drafter draft_slots;
