/* The grids and the parameter of a launch's stages; see mapa/profile/scheme.h. This does no I/O. */
#pragma once

#include "mapa/profile/scheme.h"
#include "runtime/plan/split.h"

struct stage_shape {
    uint32_t grids[STAGES_MAX][3];
    struct stage_parameter parameter; /* but for the address of the scratch */
    uint64_t scratch_bytes;
};

/*
 * Returns false if the scheme does not suit the launch. The request must have `whole`. With
 * `lack_threads`, its blocks are too few to keep all ranks busy.
 */
bool stages_shape(const struct split_request *request, const struct scheme *scheme,
                  bool lack_threads, struct stage_shape *shape);

/* One stage of a launch. The caller frees its arguments. */
struct launch stage_launch(const struct profile *original, const struct launch *launch,
                           const struct profile *stage, const uint32_t *grid,
                           const struct stage_parameter *parameter);

/*
 * These are about memory outside the scratch, which may be NULL, and take the splits of whole
 * stages. They say whether a stage may write any, and whether it uses none that `writer` may write.
 */
bool stage_writes(const struct split *stage, const struct allocation *scratch);
bool stage_is_apart(const struct split *stage, const struct split *writer,
                    const struct allocation *scratch);

/*
 * Whether counting will find just what taking the slots then does: the launch writes nothing that
 * the counting reads, and only its atomics use the counters. Both splits are of a whole stage.
 */
bool stages_count_apart(const struct split *count, const struct split *take,
                        const struct allocation *scratch, struct region counters);
