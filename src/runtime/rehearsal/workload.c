#include "runtime/rehearsal/workload.h"

#include "runtime/daemon/launches.h"
#include "runtime/daemon/memory.h"
#include "runtime/daemon/offers.h"

static uint32_t blocks(uint32_t size, uint32_t per_block)
{
    return (size + per_block - 1) / per_block;
}

/* The kernel takes the arrays, and then the size. */
static void define(struct workload *workload, struct launch launch, unsigned arrays, uint64_t bytes,
                   uint32_t size)
{
    for (unsigned i = 0; i < arrays; i++) {
        const struct allocation *array = memory_allocate(bytes, false, false);
        if (!array)
            log_fatal("the arrays for a size of %u do not fit the heap", size);
        workload->args[0][i] = workload->args[1][i < TURNS ? !i : i] = array->start;
    }
    launch.args_size = arrays * sizeof(uint64_t) + sizeof size;
    for (int turn = 0; turn < TURNS; turn++) {
        workload->args[turn][arrays] = size;
        launch.args = workload->args[turn];
        workload->launches[turn] = launch;
    }
}

void workload_start(struct workload *workload, const char *name, uint32_t size,
                    struct kernel *kernel)
{
    *workload = (struct workload){kernel};
    if (strcmp(name, "jacobi") == 0)
        define(workload, (struct launch){{blocks(size, 32), blocks(size, 8), 1}, {32, 8, 1}}, 2,
               sizeof(float) * size * size, size);
    else if (strcmp(name, "nbody") == 0)
        define(workload, (struct launch){{blocks(size, 128), 1, 1}, {128, 1, 1}}, 3,
               4 * sizeof(float) * size, size);
    else
        log_fatal("the workload must be jacobi or nbody, not %s", name);
}

bool workload_step(struct workload *workload)
{
    unsigned turn = workload->turn++ % TURNS;
    uint64_t before = rehearsal.launches;
    if (workload->known[turn])
        launches_repeat(turn, NULL, 0);
    else
        offers_decide(workload->kernel, turn, &workload->launches[turn]);
    return workload->known[turn] = rehearsal.launches > before;
}

void workload_forget(struct workload *workload)
{
    launches_forget();
    memset(workload->known, 0, sizeof workload->known);
}
