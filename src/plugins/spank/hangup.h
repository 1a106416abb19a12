/*
 * In srun: a way for a step that has lost a node to end it. srun would wait for that node's tasks
 * until Slurm marks it down.
 */
#pragma once

#include <slurm/spank.h>

/* Listens, if this is an RHAC step on several nodes. Without that, the step still works. */
void hangup_listen(spank_t spank);
void hangup_stop(void);
