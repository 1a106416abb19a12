/* The coordinator's side of the heap: allocations, the chunks behind them, and the way home. */
#pragma once

#include "runtime/daemon/coordinator.h"

typedef VEC(struct rank_chunk) chunk_list;

/* Returns 0 if there is no room. */
uint64_t memory_allocate(uint64_t size);
void memory_free(uint64_t address);

/* Frees everything, and has all ranks forget their kernels and recover from any fault. */
void memory_reset(void);

/* Lists the chunks that ranks have yet to back for these uses. They count as backed from now on. */
void memory_claim_chunks(const use_list *uses, chunk_list *chunks);
void memory_release(const chunk_list *chunks);

/* A plan that meets a demand of home; or if that is NULL or too fine, brings everything home. */
struct plan *memory_plan_home(const struct demand *demand);

/* Carries out a plan without a launch, waits for all work, and destroys the plan. */
void memory_move(struct plan *plan);

/* The same, for one thing that home does to a region. An overwritten one must have no stride. */
void memory_use_at_home(struct region region, enum touch_kind kind);
