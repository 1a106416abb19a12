/*
 * Narrows the footprints of indirect accesses. It finds the range of the indices that each box
 * loads, at home, and keeps the answers until their array may have been written.
 */
#pragma once

#include "runtime/daemon/kernels.h"

struct witness {
    uint64_t address, version;
};

/* The allocations on whose contents a split relies. Starts as all zeros. */
struct evidence {
    VEC(struct witness) witnesses;
    uint64_t era;
};

/* As split_make. The evidence stays empty unless inspecting has helped. */
struct split *inspector_split(struct kernel *kernel, struct split_request request,
                              struct evidence *evidence, struct error *error);

bool evidence_holds(const struct evidence *evidence);
