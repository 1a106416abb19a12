/* The administrator's rules. The commands check them for a quick answer, the nodes to enforce. */
#pragma once

#include <slurm/slurm.h>

#include "plugins/shared/config.h"

/* Reads rhac.conf from beside slurm.conf, or else from RHAC's sysconfdir. */
int policy_load(struct config *config, struct error *error);

int policy_check_gpus(const struct config *config, int gpus, struct error *error);

/* `partitions` is a list separated by commas. */
int policy_check_partitions(const struct config *config, const char *partitions,
                            struct error *error);

/* Checks what the controller knows of a job. It is asked only if some rule needs that. */
int policy_check_job(const struct config *config, uint32_t id, struct error *error);

/* The controller's record of a job. The caller gives `*reply` to slurm_free_job_info_msg(). */
const job_info_t *job_load(uint32_t id, job_info_msg_t **reply, struct error *error);
