#include "runtime/channel/request.h"

#include <math.h>
#include <string.h>

/* CUDA's limits. */
enum { BLOCK_THREADS_MAX = 1024, GRID_X_MAX = INT32_MAX, GRID_YZ_MAX = UINT16_MAX };

bool launch_is_possible(const struct launch *launch)
{
    for (int axis = 0; axis < 3; axis++)
        if (!launch->grid[axis] || launch->grid[axis] > (axis ? GRID_YZ_MAX : GRID_X_MAX) ||
            !launch->block[axis] || launch->block[axis] > BLOCK_THREADS_MAX)
            return false;
    return launch_block_threads(launch) <= BLOCK_THREADS_MAX;
}

static bool is_region_or_none(struct region region)
{
    return region.length ? region_is_valid(region) : region.count <= 1;
}

static bool is_time(double seconds)
{
    return seconds >= 0 && isfinite(seconds);
}

/* The side of an upload or download that is on the host must be packed, in the staging memory. */
static bool is_staged(const struct copy *copy, struct copy_side side)
{
    struct copy_side packed = copy_packed(copy, side.start);
    return memcmp(&side, &packed, sizeof side) == 0 && side.start <= STAGING_BYTES &&
           copy_bytes(copy) <= STAGING_BYTES - side.start;
}

static bool is_copy(const struct copy *copy)
{
    if (!copy_is_valid(copy) || copy->depth > COPY_DEPTH_MAX)
        return false;
    struct copy simple = *copy;
    copy_simplify(&simple);
    return memcmp(&simple, copy, sizeof simple) == 0;
}

/* A bool with any other bits may count as both true and false. */
static bool is_flag(const bool *flag)
{
    return *(const unsigned char *)flag <= 1;
}

bool request_is_sound(const struct request *request)
{
    const struct copy *copy = &request->copy;
    if (!is_flag(&request->wants_reply) || !is_flag(&request->stays_home) ||
        !is_flag(&request->insists) || !is_flag(&request->goes_on))
        return false;
    switch (request->type) {
    case REQUEST_KERNEL:
        return is_flag(&request->naming.is_model);
    case REQUEST_REASON:
        return request->reason != REASON_NONE && request->reason < REASONS;
    case REQUEST_DESCRIBE:
        return request->seconds >= 0;
    case REQUEST_SAW_LAUNCH:
    case REQUEST_LAUNCH:
    case REQUEST_NEED:
    case REQUEST_OFFER:
    case REQUEST_CONSIDER:
        return launch_is_possible(&request->launch) && is_time(request->seconds);
    case REQUEST_SAW_COPY:
        return is_copy(copy);
    case REQUEST_COPY:
        return is_copy(copy) && copy->kind != COPY_OUTSIDE &&
               (copy->kind != COPY_UPLOAD || is_staged(copy, copy->from)) &&
               (copy->kind != COPY_DOWNLOAD || is_staged(copy, copy->to));
    case REQUEST_TIME:
        return is_time(request->time.seconds) && is_time(request->time.clock);
    case REQUEST_FETCH:
    case REQUEST_WROTE:
    case REQUEST_PREFETCH:
    case REQUEST_PREFER_HOST:
        return is_region_or_none(request->ranges.source) &&
               is_region_or_none(request->ranges.target) && is_flag(&request->ranges.overwrites);
    case REQUEST_ALLOCATE:
    case REQUEST_ROOM:
        return is_flag(&request->block.is_managed) && is_flag(&request->block.may_spill) &&
               is_flag(&request->block.stands_in) && is_flag(&request->block.is_arena);
    default:
        return request->type < REQUEST_TYPES;
    }
}
