/* The coordinator's side of the heap: allocations, and the moves that no split launch makes. */
#pragma once

#include "runtime/daemon/coordinator.h"

/* Returns NULL if there is no room. With `may_roam` it need not fit at home. */
struct allocation *memory_allocate(uint64_t size, bool managed, bool may_roam);
void memory_free(uint64_t address);

/* Frees everything, and has all ranks forget their kernels and recover from any fault. */
void memory_reset(void);

/* A plan that meets a demand of home; or if that is NULL, brings everything home. */
struct plan *memory_plan_home(const struct demand *demand);

/*
 * Carries out such a plan. Home also gets ready to overwrite `target`, unless that is NULL. It
 * fails if home has no room.
 */
int memory_fetch(const struct demand *demand, const struct region *target, struct error *error);

/* Says that home has replaced the bytes of a region without a stride. */
void memory_overwritten(struct region region);

/* Carries out a plan without a launch, waits for all work, and destroys the plan. */
void memory_move(struct plan *plan);

/* Collects each of the demand's allocations in one place. It needs no room, and cannot fail. */
void memory_simplify(const struct demand *demand);
