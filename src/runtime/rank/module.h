/* A kernel of the program, rewritten to run a box, as this rank has loaded it. */
#pragma once

#include "runtime/rank/code.h"

/*
 * Compiles the kernel of COMMAND_PREPARE if it is new, and says whether its launch would work:
 * CUDA_ERROR_NOT_READY while it is being compiled.
 */
CUresult module_prepare(const struct command *command);

void module_define(struct box_launch *launch, const struct command *command);
void module_set_arguments(struct box_launch *launch, const struct command *command);

/* These pass on to the kernel's tuner. */
double module_begin_step(const struct box_launch *launch, const struct box *share);
CUresult module_launch(struct box_launch *launch, const struct box *box);
char *module_variant(uint32_t kernel);

void modules_unload(void);
