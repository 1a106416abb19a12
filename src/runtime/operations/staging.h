/*
 * Runs a launch in stages where that beats running it as it is; see mapa/profile/scheme.h. Each
 * stage is an operation of its own, which the launch's operation owns.
 */
#pragma once

#include "runtime/operations/placement.h"

/*
 * Gives a placed launch its stages, placed too, if one of its kernel's schemes is better. With
 * `must_split` that is so if it splits more or moves less, however long it takes. Owners that are
 * newer than `since`, by the placer's clock, are the launch's own choice.
 */
void staging_place(struct placer *placer, struct operation *operation, uint64_t since,
                   bool must_split);

/*
 * Brings the stages' surveys up to date. If it returns false, a stage has lost its placement, and
 * the caller must place the launch anew: others rely on a placed launch's stages being placed too.
 */
bool staging_still_holds(struct placer *placer, struct operation *operation);

/* All arguments of a stage, made from those of its launch. They last until the next call. */
const void *staging_arguments(struct operation *stage, const void *arguments);
