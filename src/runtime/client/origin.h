/* Whose code a module is. A user can add a compiler's flag only for their own. */
#pragma once

#include <stdbool.h>

#include "common/reason.h"
#include "runtime/channel/routine.h"

/* The path of the library's first loaded file, or NULL. */
const char *origin_library_file(enum library_kind library);

/* Whether a kernel has a name from cuBLAS, cuSPARSE or cuFFT, though that is no loaded file. */
bool origin_is_linked_in(const char *symbol);

/*
 * For an image in memory whose PTX could not be had because of `problem`: a reason that is true
 * of where it lies, or REASON_NONE if the problem says all.
 */
enum reason origin_reason(const void *image, const char *problem);

/* Whether an address lies in one of NVIDIA's libraries of kernels, such as cuBLAS. */
bool origin_is_nvidias(const void *address);
bool origin_is_nvidias_file(const char *path);
