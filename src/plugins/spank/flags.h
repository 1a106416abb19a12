/* --rhac and --rhac-NAME. Slurm carries the latter to a job's steps and to the nodes. */
#pragma once

#include <slurm/spank.h>

#include "common/settings.h"

struct flags {
    bool rhac;
    char *values[SETTING_COUNT]; /* valid values, or NULL */
};

extern struct flags flags;

int flags_register(spank_t spank);
void flags_clear(void);
