/* rhac-task: what Slurm runs for each task of an RHAC step. It binds itself and becomes rhacd. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/paths.h"
#include "plugins/shared/lists.h"
#include "plugins/shared/variables.h"
#include "plugins/task/affinity.h"

/* The node's number for this rank's GPU, or -1. Its ranks take the step's GPUs in turn. */
static int own_gpu(void)
{
    const char *rank = getenv("SLURM_LOCALID"), *gpus = getenv("SLURM_STEP_GPUS");
    if (!rank || !gpus || parse_count(rank) < 0)
        return -1;
    char *copy = xstrdup(gpus), *rest = copy;
    const char *entry = strsep(&rest, ",");
    for (int skip = parse_count(rank); skip > 0; skip--)
        entry = strsep(&rest, ",");
    int gpu = entry ? parse_count(entry) : -1;
    free(copy);
    return gpu;
}

int main(int argc, char **argv)
{
    const char *program = getenv(VARIABLE_PROGRAM);
    if (!program && argc < 2)
        log_fatal("rhac-task is started by srun --rhac, and not by hand");
    VEC(char *) words = {0};
    VEC_PUSH(words, installed_path(RHAC_LIBEXECDIR, RHAC_LIBEXECDIR, "rhacd"));
    VEC_PUSH(words, "--");
    if (program)
        VEC_PUSH(words, xstrdup(program));
    for (int i = 1; i <= argc; i++)
        VEC_PUSH(words, argv[i]);
    unsetenv(VARIABLE_PROGRAM);

    /* Slurm numbers GPUs by their place on the bus, and CUDA by default puts the fastest first. */
    setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 0);
    int gpu = own_gpu();
    if (gpu >= 0)
        bind_near_gpu(gpu);
    execv(words.at[0], words.at);
    log_fatal("cannot run %s: %s", words.at[0], strerror(errno));
}
