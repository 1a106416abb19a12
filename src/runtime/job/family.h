/* All that this process starts, however many generations down. */
#pragma once

#include <sys/types.h>

/* Orphans become children of this process from now on. The children that it has are not of it. */
void family_found(void);

/* Kills and reaps them all, but for one child, which may be 0, and that child's own. */
void family_kill(pid_t spared);
