/*
 * Cuts the iterations of a kernel's loop, or the indices of its list, into the parts of a stage;
 * see LOOP_PARTS and FILTER_PARTS in mapa/profile/scheme.h. This does no I/O.
 */
#pragma once

#include "mapa/profile/scheme.h"
#include "runtime/plan/split.h"

/*
 * Sets the parameter's `parts`, `first` and `length`, or returns false if cutting is of no use.
 * A loop that strides over an array is cut where the array's owners change. One that stays within
 * its block's own run of the array is cut only if the ranks `lack_threads`.
 *
 * The request is that of the original launch, and must have `whole`.
 */
bool iterations_cut(const struct split_request *request, const struct scheme *scheme,
                    bool lack_threads, struct stage_parameter *parameter);

/* The same for a filter, which is cut where the owners of the indexed array change. */
bool indices_cut(const struct split_request *request, const struct profile *parts,
                 struct stage_parameter *parameter);

/*
 * Whether no part uses a byte that another may write, so that they can run in any order. That holds
 * whatever memory holds. The request is that of the stage, and must have `whole`.
 */
bool iterations_are_independent(const struct split_request *request);
