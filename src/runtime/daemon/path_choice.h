/* Rank 0's choice of the classes of link whose data goes over NCCL. */
#pragma once

#include "runtime/executor/ranks.h"
#include "runtime/plan/cost.h"

/* Starts NCCL if the settings ask for it or it may win, and sets ranks->nccl_links. The heap must
 * be empty. */
void path_choice_make(struct ranks *ranks, const struct settings *settings,
                      const struct machine *machine);
