/* A kernel of the program, rewritten to run a box, as this rank has loaded it. */
#pragma once

#include "runtime/rank/command.h"

/* What launching boxes of one grid needs. Starts as all zeros, and may be defined again and again.
 */
struct box_launch {
    uint32_t kernel;
    struct launch launch;
    byte_list parameters, arguments; /* the first with the box's, the second with the variables' */
    VEC(struct touch) expected;
};

/* Loads the kernel of COMMAND_PREPARE if it is new, and says whether its launch would work. */
CUresult module_prepare(const struct command *command);

void module_define(struct box_launch *launch, const struct command *command);
void module_set_arguments(struct box_launch *launch, const struct command *command);

/* An empty box does nothing. */
CUresult module_launch(struct box_launch *launch, const struct box *box);

void modules_unload(void);
