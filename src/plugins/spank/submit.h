/* The SPANK plugin's part in srun, sbatch and salloc, around the cli_filter's. */
#pragma once

#include <slurm/spank.h>

/* Before the options are read. */
void submit_begin(void);

/* After the cli_filter has run. Prints the cause of a failure. */
int submit_check(spank_t spank);
