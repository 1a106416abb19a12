/*
 * The program's kernels, rewritten to run a box, as this rank compiles and loads them. They are
 * compiled in the background, and known by the numbers that rank 0 gives them.
 */
#pragma once

#include "runtime/jit/code.h"
#include "runtime/libraries/libraries.h"

enum urgency {
    URGENCY_WANTED,  /* it is needed, but the program goes on without it */
    URGENCY_AWAITED, /* the program is waiting for it */
};

struct modules;

/* This rank is number `local_rank` of the `local_ranks` that share its node, and so a cache. */
struct modules *modules_create(struct device *device, struct check *check, enum tune_choice tune,
                               unsigned local_rank, unsigned local_ranks);

/* Adds a kernel, and takes over its source. */
void modules_add(struct modules *modules, uint32_t number, char *symbol, char *ptx,
                 struct signature *signature);

/*
 * The same for a library's routine. To compile it is to load the library, which runs its boxes. One
 * without a signature is only to be loaded.
 */
void modules_add_routine(struct modules *modules, uint32_t number,
                         const struct routine_source *source, struct signature *signature);

/* A kernel that may be wanted later. The ranks of a node take turns at compiling those. */
void modules_foresee(struct modules *modules, uint32_t turn, const char *ptx);

bool modules_is_routine(const struct modules *modules, uint32_t number);

/* See tiler_admit(). */
CUresult modules_admit_tile(struct modules *modules, uint32_t number, const struct launch *launch,
                            const void *arguments, const struct box *box);

/* Raises a kernel's urgency. */
void modules_want(struct modules *modules, uint32_t number, enum urgency urgency);

/* Starts and finishes compilations. Call it between commands. Returns whether any is left. */
bool modules_tend(struct modules *modules);

/* Says that the rank will have no launches for a while. Each launch says the opposite. */
void modules_idle(struct modules *modules);

/* Call this before work that involves other ranks, and see compiler.h. */
void modules_await_loads(struct modules *modules);

/* As code_limits. It is CUDA_ERROR_NOT_READY while the kernel is being compiled. */
CUresult modules_status(const struct modules *modules, uint32_t number, int *threads,
                        int *shared_bytes);

/* Gets a launch ready, whose `module` and `launch` are set. The arguments end with the variables.
 */
void modules_set_arguments(struct modules *modules, struct box_launch *launch,
                           const void *arguments, size_t size);
CUresult modules_admit(const struct modules *modules, const struct box_launch *launch);

/* These pass on to the kernel's tuner. */
struct estimate modules_begin_launch(struct modules *modules, const struct box_launch *launch,
                                     const struct box *share);
void modules_resume_launch(struct modules *modules, const struct box_launch *launch,
                           const struct box *share);
CUresult modules_launch(struct modules *modules, struct box_launch *launch, const struct box *box);
char *modules_variant(const struct modules *modules, uint32_t number);

/* Those that the kernels' launches use. */
struct textures *modules_textures(struct modules *modules);

/* Forgets the kernels and the textures. The rank must be idle. */
void modules_unload(struct modules *modules);
