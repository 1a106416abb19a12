#include "runtime/steps/single.h"

#include <math.h>

#include "runtime/steps/distribution.h"

/* A sample fills the GPU so many times, and has about this part of the blocks, or at most that. */
enum { SAMPLE_FILLS = 4, SAMPLE_PART = 256, SAMPLE_PART_MOST = 32 };

enum { SAMPLE_BYTES_MOST = 64 << 20 };

/* The first blocks, along the slowest axis that has several. Returns false if that is too many. */
static bool choose_grid(const struct machine *machine, const struct launch *launch, uint32_t *grid)
{
    double threads = launch_threads(launch);
    double wanted = fmax(SAMPLE_FILLS * machine->threads, threads / SAMPLE_PART), left = threads;
    memcpy(grid, launch->grid, sizeof launch->grid);
    for (int axis = 2; axis >= 0 && left > wanted; axis--) {
        left /= grid[axis];
        grid[axis] = (uint32_t)fmin(ceil(wanted / left), grid[axis]);
        if (grid[axis] > 1) {
            left *= grid[axis];
            break;
        }
    }
    return left * SAMPLE_PART_MOST <= threads;
}

static bool list_writes(const struct split *whole, struct sample *sample)
{
    uint64_t bytes = 0;
    VEC_EACH (claim, whole->demand.claims) {
        struct region span;
        if (!claim_span(claim, ONLY_WRITES, &span))
            continue;
        if (sample->count == SAMPLE_REGIONS_MAX || (bytes += span.length) > SAMPLE_BYTES_MOST)
            return false;
        sample->written[sample->count++] = span;
    }
    return true;
}

bool single_sample(const struct placer *placer, const struct operation *operation,
                   struct sample *sample)
{
    const struct kernel *kernel = operation->kernel;
    const struct signature *signature = kernel->signature;
    /* What pointers lead to is only a guess so far, and so could not be undone. */
    bool has_other_effects = signature->prints || signature->loads_pointers;
    for (size_t i = 0; i < signature->variable_count; i++)
        has_other_effects |= signature->variables[i].written;
    *sample = (struct sample){0};
    if (has_other_effects || profile_reads_grid_size(kernel->analysis.profile) ||
        !choose_grid(placer->machine, &operation->launch, sample->grid))
        return false;
    struct series_storage storage;
    struct split_request request = placer_request(placer, operation, &storage);
    struct launch part = operation->launch;
    memcpy(part.grid, sample->grid, sizeof part.grid);
    request.launch = &part;
    struct split *whole = split_whole(&request, HOME, NULL);
    bool can_undo = whole && !whole->leaves_heap && list_writes(whole, sample);
    split_destroy(whole);
    return can_undo;
}

/* The results must come back too, so the data count twice. */
static double gain_at(struct window *window, unsigned width, double *spread)
{
    struct outlook outlook = {0};
    distribution_choose(window, width, &outlook);
    VEC_FREE(outlook.transfers);
    *spread = outlook.spread;
    const struct operation *operation = window->items.at->operation;
    bool is_guess = operation->whole->is_guess && placer_is_untimed(operation);
    if (is_guess && outlook.moving + 2 * outlook.spread > window->work / OVERESTIMATE_MAX)
        return 0;
    return window->work - outlook.step - 2 * outlook.spread;
}

double single_place(struct placer *placer, struct operation *operation, unsigned near,
                    double *spread)
{
    struct window window = {placer};
    window_add_launch(&window, operation);
    unsigned all = placer->shares.ranks;
    double near_gain = near < all ? gain_at(&window, near, spread) : -INFINITY;
    double gain = gain_at(&window, all, spread);
    if (near_gain > gain)
        gain = gain_at(&window, near, spread);
    window_clear(&window);
    return gain;
}
