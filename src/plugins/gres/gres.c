/*
 * gres/rhac: marks the nodes that offer RHAC. Slurm counts its slots, of which a job takes one on
 * each node. It owns no device: GPUs stay under gres/gpu.
 */
#include <errno.h>
#include <inttypes.h>
#include <slurm/slurm_version.h>
#include <slurm/spank.h>

#include "common/alloc.h"
#include "plugins/shared/policy.h"
#include "plugins/shared/slurm_private.h"
#include "plugins/shared/variables.h"

/* Slurm finds these by name, and no header of its own declares them. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

EXPORT const char plugin_name[] = "RHAC GRES plugin";
EXPORT const char plugin_type[] = "gres/rhac";
EXPORT const uint32_t plugin_version = SLURM_VERSION_NUMBER;

/* Tells the administrator of a fault when slurmd starts. Failing would stop other jobs too. */
EXPORT int gres_p_node_config_load(void *entries UNUSED, void *node UNUSED)
{
    struct config config;
    struct error error;
    if (policy_load(&config, &error) < 0)
        slurm_error("rhac: %s", error.text);
    config_clear(&config);
    return SLURM_SUCCESS;
}

/* Slurm calls this for every job and step. One that holds no slot may have inherited the name. */
static void hand_over(char ***environment, uint64_t slots)
{
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, slots);
    if (slots > 0)
        slurm_env_array_overwrite(environment, VARIABLE_SLOTS, number);
    else
        slurm_unsetenvp(*environment, VARIABLE_SLOTS);
}

EXPORT void gres_p_job_set_env(char ***environment, void *bits UNUSED, uint64_t slots,
                               int flags UNUSED)
{
    hand_over(environment, slots);
}

EXPORT void gres_p_step_set_env(char ***environment, void *bits UNUSED, uint64_t slots,
                                int flags UNUSED)
{
    hand_over(environment, slots);
}

/* Slurm insists on the rest, though they concern devices. Their names changed after 22.05. */

EXPORT void gres_p_task_set_env(char ***environment UNUSED, void *bits UNUSED,
                                uint64_t slots UNUSED, void *usable UNUSED, int flags UNUSED)
{
}

EXPORT void gres_p_send_stepd(void *buffer UNUSED)
{
}

EXPORT void gres_p_recv_stepd(void *buffer UNUSED)
{
}

EXPORT void *gres_p_get_devices(void)
{
    return NULL;
}

EXPORT void gres_p_step_hardware_init(void *usable UNUSED, char *settings UNUSED)
{
}

EXPORT void gres_p_step_hardware_fini(void)
{
}

EXPORT int gres_p_get_job_info(void *state UNUSED, uint32_t node UNUSED, int what UNUSED,
                               void *answer UNUSED)
{
    return EINVAL;
}

EXPORT void *gres_p_prep_build_env(void *state UNUSED)
{
    return NULL;
}

EXPORT void gres_p_prep_set_env(char ***environment UNUSED, void *state UNUSED, int node UNUSED)
{
}

#define ALIAS(name, target) EXPORT __typeof__(target)(name) __attribute__((alias(#target)))

ALIAS(gres_p_get_step_info, gres_p_get_job_info);
ALIAS(gres_p_epilog_build_env, gres_p_prep_build_env);
ALIAS(gres_p_epilog_set_env, gres_p_prep_set_env);
