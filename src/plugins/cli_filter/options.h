/* The options of one srun, sbatch or salloc command, by their long names. */
#pragma once

#include "common/alloc.h"
#include "plugins/shared/slurm_private.h"

struct options {
    slurm_opt_t *slurm;
    struct option *table;
    VEC(char *) values; /* those handed out */
};

void options_open(struct options *options, slurm_opt_t *slurm);
void options_close(struct options *options);

/* An option's value from any source, or NULL. It lasts until options_close(). */
const char *option_value(struct options *options, const char *name);

/* Likewise, but only from the command line or #SBATCH, and not from the environment. */
const char *option_typed(struct options *options, const char *name);

/* Sets an option as if it had been typed. If Slurm refuses, the command ends. */
void option_set(struct options *options, const char *name, const char *format, ...) PRINTF_LIKE(3);

void option_reset(struct options *options, const char *name);

/* Resets an option that only the environment gave. */
void option_forget(struct options *options, const char *name);
