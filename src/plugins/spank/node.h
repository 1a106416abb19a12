/*
 * The SPANK plugin's part in slurmstepd. A failure here could drain the node, so nothing fails:
 * the cause is kept, and the step's tasks report it and exit.
 */
#pragma once

#include <slurm/spank.h>

/* As root. Of the user's environment it acts only on the request to run under RHAC. */
void node_begin_step(spank_t spank);

/* As the user, in each task, which becomes rhac-task. */
void node_begin_task(spank_t spank);

/* Once the tasks exist, they alone hold what the step was given. */
void node_release(spank_t spank);
