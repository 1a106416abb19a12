#include "runtime/channel/request.h"

#include <math.h>

/* CUDA's limits. */
enum { BLOCK_THREADS_MAX = 1024, GRID_X_MAX = INT32_MAX, GRID_YZ_MAX = UINT16_MAX };

static bool is_launch(const struct launch *launch)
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

bool request_is_sound(const struct request *request)
{
    switch (request->type) {
    case REQUEST_COPY:
        return is_region_or_none(request->region) && is_region_or_none(request->source);
    case REQUEST_OVERWRITTEN:
    case REQUEST_PREFETCH:
    case REQUEST_PREFER_HOST:
        return is_region_or_none(request->region);
    case REQUEST_LAUNCH:
        return is_launch(&request->launch) && !isnan(request->seconds);
    default:
        return true;
    }
}
