/* Rewrites a kernel so that one launch of it runs one box of a larger grid. */
#pragma once

#include "common/log.h"
#include "mapa/ptx/ptx.h"

/*
 * Prints a module that holds only the kernel, its callees and the variables they use, all under
 * their own names. The kernel takes a struct box_parameter (common/launch.h) after its own
 * parameters. The caller frees the text. The error is a reason for the user.
 */
char *ptx_rewrite(const struct ptx_module *module, const char *kernel, struct error *error);
