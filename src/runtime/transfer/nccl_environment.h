/* The variables by which a rank sets up NCCL. The job's command does not see them. */
#pragma once

#include "runtime/transport/wireup.h"

/* Call this before NCCL is loaded. `network` is the setting of that name, or NULL. */
void nccl_environment_set(const struct transport *transport, const struct rank_info *infos,
                          const char *network);
