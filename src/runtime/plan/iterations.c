#include "runtime/plan/iterations.h"

#include <math.h>

#include "runtime/plan/stages.h"

/* Owners that take more looks than this for each rank are too intricate to follow. */
enum { LOOKS_A_RANK = 16 };

/* A part of a block's own run is worth starting for so many iterations. */
enum { ITERATIONS_LEAST = 4 };

/* Finds where the iterations of a loop have their data. Positions are as in stage_parameter. */
struct gauge {
    const struct split_request *request;
    const struct profile *parts;
    struct stage_parameter parameter;
    uint32_t blocks;
    struct footprint footprint;
};

/* Evaluates the gauge's `length` positions from one on, for the blocks from `x` on. */
static void evaluate_from(struct gauge *gauge, uint32_t position, uint32_t x)
{
    const struct split_request *request = gauge->request;
    const uint32_t grid[] = {request->launch->grid[0], request->launch->grid[1],
                             gauge->parameter.parts};
    gauge->parameter.first = position;
    struct launch launch =
        stage_launch(request->profile, request->launch, gauge->parts, grid, &gauge->parameter);
    if (memo_evaluate(request->memo, gauge->parts, &launch,
                      &(struct box){{x, 0, 1}, {grid[0] - x, grid[1], 1}}, &gauge->footprint,
                      NULL) < 0) {
        gauge->footprint.touches.count = 0;
        gauge->footprint.iterations = 0;
    }
    free((void *)launch.args);
}

/* In that evaluation, the lowest address that was written or, if the claim only reads, read; or 0.
 */
static double lowest_address(const struct gauge *gauge, const struct claim *claim)
{
    uint64_t lowest = 0;
    VEC_EACH (touch, gauge->footprint.touches) {
        uint64_t start = touch->region.start;
        if ((touch->kind != TOUCH_READ) == claim->writes && !touch->anywhere &&
            start >= claim->allocation->start && start < claim->allocation->end &&
            (!lowest || start < lowest))
            lowest = start;
    }
    return (double)lowest;
}

/* At position p a loop's data begin at about start + p * stride. */
struct course {
    const struct claim *claim;
    double start, stride;
};

/* Writes count twice, as they do for the launches that follow owners. */
static double course_weight(struct course course)
{
    return course.claim ? course.stride * (course.claim->writes ? 2 : 1) : 0;
}

/* The allocation through which the loop moves fastest between two positions, or no claim. */
static struct course find_course(struct gauge *gauge, uint32_t near, uint32_t far)
{
    const struct demand *demand = &gauge->request->whole->demand;
    double *starts = xcalloc(demand->claims.count + 1, sizeof *starts);
    struct course best = {0};
    evaluate_from(gauge, near, 0);
    for (size_t i = 0; i < demand->claims.count; i++)
        starts[i] = lowest_address(gauge, &demand->claims.at[i]);
    evaluate_from(gauge, far, 0);
    for (size_t i = 0; i < demand->claims.count; i++) {
        const struct claim *claim = &demand->claims.at[i];
        double stride = (lowest_address(gauge, claim) - starts[i]) / (far - near);
        struct course course = {claim, starts[i] - near * stride, stride};
        if (starts[i] > 0 && course_weight(course) > course_weight(best))
            best = course;
    }
    free(starts);
    return best;
}

/* Whether the middle block is further from the first than the next iteration is. */
static bool stays_in_blocks(struct gauge *gauge, struct course course, uint32_t position)
{
    evaluate_from(gauge, position, gauge->request->launch->grid[0] / 2);
    return lowest_address(gauge, course.claim) >
           course.start + ((double)position + gauge->blocks) * course.stride;
}

static double end_of(const struct claim *claim)
{
    uint64_t end = 0;
    VEC_EACH (use, claim->uses)
        end = region_end(use->region) > end ? region_end(use->region) : end;
    return (double)(end < claim->allocation->end ? end : claim->allocation->end);
}

/* How many parts there are, and the positions where the second and the last begin. */
struct cut {
    uint32_t parts;
    double first, last;
};

static struct cut cut_equally(double positions, uint32_t parts)
{
    return (struct cut){parts, positions / parts, positions - positions / parts};
}

/* It cuts equally if there are no owners, or if some have several runs on the loop's way. */
static struct cut cut_by_owners(struct course course, double positions, unsigned ranks)
{
    const struct allocation *allocation = course.claim->allocation;
    uint64_t address = (uint64_t)fmax(course.start, (double)allocation->start), until;
    double end = course.start + positions * course.stride;
    struct cut cut = {0};
    for (int looks = 0, owner = -1; allocation->owners && (double)address < end; address = until) {
        int rank = rankset_next(layout_holders(allocation->owners, address, &until), 0);
        if (rank >= 0 && rank < HOST && rank != owner) {
            cut.last = ((double)address - course.start) / course.stride;
            cut.first = ++cut.parts == 2 ? cut.last : cut.first;
            owner = rank;
        }
        if (cut.parts > ranks || ++looks > LOOKS_A_RANK * (int)ranks)
            return cut_equally(positions, ranks);
    }
    return cut.parts ? cut : cut_equally(positions, ranks);
}

/* It has fewer than two parts if there is no good one. */
static struct cut find_cut(struct gauge *gauge, double iterations, bool lack_threads)
{
    double positions = iterations * gauge->blocks;
    if (positions < 2 || positions > UINT32_MAX)
        return (struct cut){0};
    /* Guards often leave the ends idle. A loop with one iteration is measured by its blocks. */
    uint32_t unit = iterations > 1 ? gauge->blocks : 1, units = (uint32_t)positions / unit;
    uint32_t near = units / 4 * unit, far = (units - 1 - units / 4) * unit;
    struct course course = find_course(gauge, near, far);
    if (!course.claim)
        return (struct cut){0};
    unsigned ranks = gauge->request->ranks;
    if (iterations > 1 && stays_in_blocks(gauge, course, near)) {
        uint32_t parts = (uint32_t)fmin(ranks, iterations / ITERATIONS_LEAST);
        if (!lack_threads || parts < 2)
            return (struct cut){0};
        double length = ceil(iterations / parts) * gauge->blocks;
        return (struct cut){parts, length, length * (parts - 1)};
    }
    /* The last iteration may be for few of the blocks. */
    positions = fmin(positions, floor((end_of(course.claim) - course.start) / course.stride));
    return cut_by_owners(course, positions, ranks);
}

/* It looks at the second of two parts, which has no end, or at the middle one of three. */
static struct gauge gauge_start(const struct split_request *request, const struct profile *parts,
                                struct stage_parameter parameter, uint32_t count)
{
    parameter.scratch = request->directory->end;
    parameter.parts = count;
    parameter.length = 1;
    return (struct gauge){request,
                          parts,
                          parameter,
                          parameter.grid[0] * parameter.grid[1],
                          {.skips_overwrites = true}};
}

static bool has_room_for_parts(const struct launch *launch)
{
    return launch->grid[2] == 1 && (double)launch->grid[0] * launch->grid[1] <= INT32_MAX;
}

static bool adopt_cut(struct cut cut, double most, struct stage_parameter *parameter)
{
    if (cut.parts < 2 || !(cut.first >= 0) || cut.last > most)
        return false;
    parameter->parts = cut.parts;
    parameter->first = (uint32_t)round(cut.first);
    parameter->length =
        cut.parts > 2 ? (uint32_t)round((cut.last - cut.first) / (cut.parts - 2)) : 0;
    return true;
}

bool iterations_cut(const struct split_request *request, const struct scheme *scheme,
                    bool lack_threads, struct stage_parameter *parameter)
{
    if (!has_room_for_parts(request->launch))
        return false;
    struct gauge gauge = gauge_start(request, scheme->stages[LOOP_PARTS].profile, *parameter, 2);
    evaluate_from(&gauge, 0, 0);
    double iterations = gauge.footprint.iterations;
    /* A map with one iteration is no other than its kernel. */
    int too_few = scheme->kind == SCHEME_MAP ? 1 : 0;
    struct cut cut =
        iterations > too_few ? find_cut(&gauge, iterations, lack_threads) : (struct cut){0};
    VEC_FREE(gauge.footprint.touches);
    return adopt_cut(cut, UINT32_MAX, parameter);
}

bool indices_cut(const struct split_request *request, const struct profile *parts,
                 struct stage_parameter *parameter)
{
    if (!has_room_for_parts(request->launch))
        return false;
    struct gauge gauge = gauge_start(request, parts, *parameter, 3);
    struct course course = find_course(&gauge, 1, 2);
    VEC_FREE(gauge.footprint.touches);
    if (!course.claim)
        return false;
    double indices = floor((end_of(course.claim) - course.start) / course.stride);
    /* The filter works out its borders in 32 bits. */
    return adopt_cut(cut_by_owners(course, indices, request->ranks), INT32_MAX, parameter);
}

/* Each part stands for a rank, and a read of what the launch may write for a write. */
bool iterations_are_independent(const struct split_request *request)
{
    box_list boxes = {0};
    for (uint32_t part = 0; part < request->launch->grid[2]; part++)
        VEC_PUSH(boxes, launch_slab(request->launch, 2, part, 1));
    struct split_request uninspected = *request;
    uninspected.inspector = NULL;
    struct split *split = split_into(&uninspected, boxes, 2, NULL);
    if (!split)
        return false;
    struct demand demand = {0};
    VEC_EACH (use, split->uses) {
        if (use->kind != TOUCH_READ || uses_may_write(&request->whole->uses, use->region))
            demand_add(&demand, request->directory,
                       (struct use){use->region, TOUCH_WRITE, use->rank, {WRITE_STORE, 1}});
    }
    struct conflicts conflicts = {0};
    bool are_independent =
        conflicts_find(&conflicts, &demand, false, NULL) == 0 && !conflicts.all.count;
    conflicts_clear(&conflicts);
    demand_clear(&demand);
    split_destroy(split);
    return are_independent;
}
