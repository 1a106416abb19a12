#include "runtime/plan/stages.h"

#include <math.h>

#include "mapa/profile/obstruction.h"
#include "runtime/plan/iterations.h"

enum { SCRATCH_MOST = 1 << 30, PITCH_ALIGNMENT = 256 };

struct launch stage_launch(const struct profile *original, const struct launch *launch,
                           const struct profile *stage, const uint32_t *grid,
                           const struct stage_parameter *parameter)
{
    size_t count;
    const struct profile_parameter *parameters = profile_parameters(stage, &count);
    struct profile_parameter own = parameters[count - 1];
    struct launch made = *launch;
    char *arguments = xcalloc(made.args_size = profile_argument_bytes(stage), 1);
    stage_take_arguments(original, stage, launch->args, arguments);
    memcpy(arguments + own.offset, parameter, sizeof *parameter);
    memcpy(made.grid, grid, sizeof made.grid);
    made.args = arguments;
    return made;
}

static void set_grid(uint32_t *grid, uint32_t x, uint32_t y, uint32_t z)
{
    memcpy(grid, (uint32_t[]){x, y, z}, 3 * sizeof *grid);
}

static bool set_scratch(struct stage_shape *shape, uint32_t parts, double part_bytes)
{
    double pitch = ceil(part_bytes / PITCH_ALIGNMENT) * PITCH_ALIGNMENT;
    if (parts < 2 || pitch * parts > SCRATCH_MOST)
        return false;
    shape->parameter.parts = parts;
    shape->parameter.pitch = (uint32_t)pitch;
    shape->scratch_bytes = (uint64_t)pitch * parts;
    return true;
}

static bool shape_loop(const struct split_request *request, const struct scheme *scheme,
                       bool lack_threads, struct stage_shape *shape)
{
    if (!iterations_cut(request, scheme, lack_threads, &shape->parameter))
        return false;
    shape->grids[LOOP_PARTS][2] = shape->parameter.parts;
    return set_scratch(shape, shape->parameter.parts,
                       launch_threads(request->launch) * scheme->unit);
}

/* What the profile `counters` touches, or NULL if that is not known. The caller destroys it. */
static struct split *survey_counters(const struct split_request *request,
                                     const struct scheme *scheme, const struct stage_shape *shape)
{
    struct launch launch = stage_launch(request->profile, request->launch, scheme->counters,
                                        request->launch->grid, &shape->parameter);
    struct split *whole =
        split_whole(&(struct split_request){scheme->counters, &launch, request->directory, 1,
                                            .speeds = request->speeds},
                    HOME, NULL);
    free((void *)launch.args);
    return whole;
}

/* The list of a series may move. */
static bool shape_filter(const struct split_request *request, const struct scheme *scheme,
                         struct stage_shape *shape)
{
    struct split *list = request->series ? NULL : survey_counters(request, scheme, shape);
    bool stays_the_same = list;
    for (size_t i = 0; list && i < list->uses.count; i++)
        stays_the_same &= list->uses.at[i].kind == TOUCH_READ ||
                          !uses_may_write(&request->whole->uses, list->uses.at[i].region);
    split_destroy(list);
    if (!stays_the_same ||
        !indices_cut(request, scheme->stages[FILTER_PARTS].profile, &shape->parameter))
        return false;
    shape->grids[FILTER_PARTS][2] = shape->parameter.parts;
    return true;
}

/* The span of one allocation that the atomics may add to. It has no length if there is none. */
static struct region find_counters(const struct split_request *request, const struct scheme *scheme,
                                   const struct stage_shape *shape)
{
    struct split *whole = survey_counters(request, scheme, shape);
    struct extent written = whole ? uses_extent(&whole->uses, ONLY_WRITES) : (struct extent){0};
    uint64_t start = written.start, end = written.end;
    split_destroy(whole);
    const struct allocation *allocation = end ? directory_from(request->directory, start) : NULL;
    if (!allocation || start < allocation->start || end > allocation->end ||
        (start | end) % scheme->unit)
        return (struct region){0};
    return region_span(start, end - start);
}

static bool shape_slots(const struct split_request *request, const struct scheme *scheme,
                        struct stage_shape *shape)
{
    const struct launch *launch = request->launch;
    double threads = (double)launch_block_threads(launch),
           blocks = launch_threads(launch) / threads;
    /* The counters of a series may move. */
    struct region counters =
        request->series ? (struct region){0} : find_counters(request, scheme, shape);
    double length = ceil(blocks / request->ranks);
    if (!counters.length || blocks > INT32_MAX ||
        !set_scratch(shape, (uint32_t)ceil(blocks / length), (double)counters.length))
        return false;
    struct stage_parameter *parameter = &shape->parameter;
    parameter->counters = counters.start;
    parameter->counter_bytes = (uint32_t)counters.length;
    parameter->length = (uint32_t)length;
    uint32_t scanning = (uint32_t)ceil((double)counters.length / scheme->unit / threads);
    set_grid(shape->grids[SLOTS_CLEAR], scanning, 1, parameter->parts);
    set_grid(shape->grids[SLOTS_COUNT], parameter->length, 1, parameter->parts);
    set_grid(shape->grids[SLOTS_SCAN], scanning, 1, 1);
    set_grid(shape->grids[SLOTS_TAKE], parameter->length, 1, parameter->parts);
    return true;
}

bool stages_shape(const struct split_request *request, const struct scheme *scheme,
                  bool lack_threads, struct stage_shape *shape)
{
    const struct scheme_info *info = &scheme_table[scheme->kind];
    const uint32_t *grid = request->launch->grid;
    *shape = (struct stage_shape){.parameter.grid = {grid[0], grid[1], grid[2]}};
    for (int i = 0; i < STAGES_MAX; i++)
        set_grid(shape->grids[i], grid[0], grid[1], grid[2]);
    if (!scheme_suits(request->profile, scheme, request->launch, request->series))
        return false;
    if (info->has_last_block) {
        set_grid(shape->grids[info->stages - 1], 1, 1, 1);
        if ((double)grid[0] * grid[1] * grid[2] < 2)
            return false;
    }
    if (info->has_loop)
        return shape_loop(request, scheme, lack_threads, shape);
    if (scheme->kind == SCHEME_FILTER)
        return shape_filter(request, scheme, shape);
    return scheme->kind != SCHEME_SLOTS || shape_slots(request, scheme, shape);
}

/* A loose footprint may begin in the scratch, and end in the program's memory. */
static bool is_in(const struct allocation *scratch, struct region region)
{
    return scratch && region.start >= scratch->start && region_end(region) <= scratch->end;
}

bool stage_writes(const struct split *stage, const struct allocation *scratch)
{
    VEC_EACH (use, stage->uses) {
        if (use->kind != TOUCH_READ && !is_in(scratch, use->region))
            return true;
    }
    return false;
}

bool stage_is_apart(const struct split *stage, const struct split *writer,
                    const struct allocation *scratch)
{
    VEC_EACH (use, stage->uses) {
        if (!is_in(scratch, use->region) && uses_may_write(&writer->uses, use->region))
            return false;
    }
    return true;
}

bool stages_count_apart(const struct split *count, const struct split *take,
                        const struct allocation *scratch, struct region counters)
{
    VEC_EACH (use, take->uses) {
        if (regions_may_meet(use->region, counters))
            return false;
    }
    return stage_is_apart(count, take, scratch);
}
