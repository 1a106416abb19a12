/* Copies and memsets run at home. Only the bytes that they read are fetched for them. */
#include "runtime/client/variables.h"

/* Makes a region current at home. Anything outside the heap already is. */
static CUresult fetch(enum request_type type, struct region region)
{
    if (client.spread && memory_in_heap(region.start))
        link_ask((struct request){type, .region = region}, NULL, 0, -1);
    return client.fault;
}

static bool is_valid(struct region region)
{
    return !memory_in_heap(region.start) || memory_holds(region);
}

/* A region that starts at 0 stands for none. */
static CUresult copy(const struct call *call, struct region target, struct region source)
{
    if (!is_valid(target) || !is_valid(source))
        return CUDA_ERROR_INVALID_VALUE;
    variables_recall_at(source, false);
    variables_recall_at(target, true);
    if (fetch(REQUEST_READ, source) || (target.count > 1 && fetch(REQUEST_WRITE, target)) ||
        order_wait_split())
        return client.fault;
    if (!client.spread || !memory_in_heap(target.start) || target.count > 1)
        return order_run_at_home(call);

    /*
     * The old bytes are not fetched, so the daemon may hear of the copy only if it succeeds. The
     * lock stays held, or another thread could fetch them over the new ones.
     */
    order_single_context();
    CUresult result = call_forward(call);
    client.home_pending = true;
    if (result == CUDA_SUCCESS)
        link_post((struct request){REQUEST_OVERWRITTEN, .region = target}, NULL, 0);
    return result;
}

CUresult on_copy(struct call *call)
{
    const struct rule *rule = call->entry->rule;
    uint64_t count = ARG(call, rule->size, size_t);
    if (!count || count > UINT64_MAX / rule->unit)
        return on_mark(call);
    uint64_t size = count * rule->unit;
    return copy(call, region_span(ARG(call, rule->target, uint64_t), size),
                region_span(rule->source ? ARG(call, rule->source, uint64_t) : 0, size));
}

static struct region side(const CUDA_MEMCPY2D *shape, CUmemorytype type, CUdeviceptr base, size_t x,
                          size_t y, size_t pitch)
{
    if (type != CU_MEMORYTYPE_DEVICE && type != CU_MEMORYTYPE_UNIFIED)
        return region_span(0, 1);
    return region_rows(base + y * pitch + x, shape->WidthInBytes, pitch, shape->Height);
}

CUresult on_copy_2d(struct call *call)
{
    const CUDA_MEMCPY2D *c = ARG(call, 1, const CUDA_MEMCPY2D *);
    if (!c || !c->WidthInBytes || !c->Height || c->Height > UINT32_MAX ||
        c->srcPitch > UINT32_MAX || c->dstPitch > UINT32_MAX)
        return on_anything(call);
    return copy(call, side(c, c->dstMemoryType, c->dstDevice, c->dstXInBytes, c->dstY, c->dstPitch),
                side(c, c->srcMemoryType, c->srcDevice, c->srcXInBytes, c->srcY, c->srcPitch));
}
