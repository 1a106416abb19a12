#include "plugins/task/affinity.h"

#include <glob.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"

/* Reads a list such as "0-15,32-47". */
static void read_cpus(const char *path, cpu_set_t *cpus)
{
    char list[4096];
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *rest = fgets(list, sizeof list, file);
    fclose(file);
    for (char *range, *end; (range = strsep(&rest, ","));) {
        unsigned long first = strtoul(range, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;
        for (unsigned long cpu = first; end > range && cpu <= last && cpu < CPU_SETSIZE; cpu++)
            CPU_SET(cpu, cpus);
    }
}

/* NVIDIA's driver lists each GPU by its PCI address, also those that this job may not open. */
static void find_near_cpus(int gpu, cpu_set_t *cpus)
{
    glob_t gpus;
    if (glob("/proc/driver/nvidia/gpus/*", 0, NULL, &gpus) == 0 && (size_t)gpu < gpus.gl_pathc) {
        const char *address = strrchr(gpus.gl_pathv[gpu], '/') + 1;
        char *path = xasprintf("/sys/bus/pci/devices/%s/local_cpulist", address);
        read_cpus(path, cpus);
        free(path);
    }
    globfree(&gpus);
}

void bind_near_gpu(int gpu)
{
    cpu_set_t near, allowed;
    CPU_ZERO(&near);
    find_near_cpus(gpu, &near);
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return;
    CPU_AND(&near, &near, &allowed);
    if (CPU_COUNT(&near) > 0)
        sched_setaffinity(0, sizeof near, &near);
}
