#pragma once

#include <sched.h>

/* How many processors this thread may run on. */
static inline unsigned cpus_available(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}
