#include "runtime/transfer/endpoint.h"

/* For more bytes than these a copy engine is as fast, and takes no multiprocessor from a kernel. */
enum { KERNEL_DOWNLOAD_MAX = 4096 };

static struct operand host_rows(const struct endpoint *endpoint, const struct fragment *fragment)
{
    if (fragment->place == PLACE_STAGING)
        return (struct operand){(uintptr_t)endpoint->staged + fragment->other.start,
                                fragment->other.stride};
    return (struct operand){
        (uintptr_t)endpoint->host->locate(endpoint->host->context, fragment->region),
        fragment->region.stride};
}

char *endpoint_staged_whole(const struct endpoint *endpoint, const struct fragment *fragment,
                            size_t size)
{
    struct region rows = fragment->region;
    bool has_gaps = rows.count > 1 && fragment->other.stride != rows.length;
    return fragment->place == PLACE_STAGING && !has_gaps && region_bytes(rows) == size
               ? endpoint->staged + fragment->other.start
               : NULL;
}

static void save_twin(struct endpoint *endpoint, struct region region, uint64_t offset)
{
    uint64_t together = region.stride > STRIDE_MAX ? 1 : region.count;
    for (uint64_t row = 0; row < region.count; row += together) {
        struct region part =
            region_rows(region.start + row * region.stride, region.length, region.stride, together);
        struct operand twin = {endpoint->twins.start + offset + row * region.length, region.length};
        tools_copy(endpoint->tools, part, twin, operand_of(part), WITHIN_DEVICE);
    }
}

void endpoint_open_conflict(struct endpoint *endpoint, const struct conflict *conflict,
                            unsigned rank)
{
    if (rank == conflict->merger && conflict->has_twin)
        save_twin(endpoint, conflict->region, conflict->twin);
    else if (rank != conflict->merger && conflict->fresh)
        tools_merge(endpoint->tools,
                    &(struct merge_task){conflict->region, .style = conflict->style});
}

struct merge_task endpoint_merge_task(const struct endpoint *endpoint,
                                      const struct fragment *fragment)
{
    struct operand twin = {fragment->has_twin ? endpoint->twins.start + fragment->other.start : 0,
                           fragment->other.stride};
    return (struct merge_task){fragment->region, twin, fragment->style};
}

void endpoint_take(struct endpoint *endpoint, const struct fragment *fragment,
                   struct operand source)
{
    if (fragment->merged) {
        struct merge_task task = endpoint_merge_task(endpoint, fragment);
        task.sources[task.source_count++] = source;
        tools_merge(endpoint->tools, &task);
    } else if (fragment->place == PLACE_DEVICE) {
        tools_copy_later(endpoint->tools, fragment->region, source);
    } else {
        tools_copy(endpoint->tools, fragment->region, host_rows(endpoint, fragment), source,
                   TO_HOST);
    }
}

static void copy_on_host(struct region shape, struct operand to, struct operand from)
{
    for (uint64_t row = 0; row < shape.count; row++)
        memcpy((char *)(uintptr_t)to.start + row * to.stride,
               (const char *)(uintptr_t)from.start + row * from.stride, shape.length);
}

void endpoint_pack(struct endpoint *endpoint, const struct fragment *fragment, char *packed)
{
    struct region rows = fragment->region;
    struct operand to = {(uintptr_t)packed, rows.length};
    if (fragment->place == PLACE_DEVICE)
        tools_copy(endpoint->tools, rows, to, operand_of(rows), TO_HOST);
    else
        copy_on_host(rows, to, host_rows(endpoint, fragment));
}

void endpoint_unpack(struct endpoint *endpoint, const struct fragment *fragment, char *packed)
{
    struct region rows = fragment->region;
    struct operand from = {(uintptr_t)packed, rows.length};
    if (fragment->place == PLACE_DEVICE)
        tools_copy(endpoint->tools, rows, operand_of(rows), from, FROM_HOST);
    else
        copy_on_host(rows, host_rows(endpoint, fragment), from);
}

/* The program waits for a small download, and a kernel starts sooner than a copy engine. */
static bool download_by_kernel(struct endpoint *endpoint, const fragment_list *fragments)
{
    struct copy_task copies[HANDSHAKE_COPIES_MAX];
    if (fragments->count > COUNT_OF(copies))
        return false;
    for (size_t i = 0; i < fragments->count; i++) {
        const struct fragment *fragment = &fragments->at[i];
        if (fragment->place != PLACE_STAGING ||
            region_bytes(fragment->region) > KERNEL_DOWNLOAD_MAX)
            return false;
        copies[i] = (struct copy_task){{endpoint->staged_on_device + fragment->other.start,
                                        fragment->region.length, fragment->other.stride,
                                        fragment->region.count},
                                       operand_of(fragment->region)};
    }
    return handshake_copy(endpoint->handshake, copies, fragments->count) &&
           handshake_flush(endpoint->handshake);
}

static void store(struct endpoint *endpoint, const fragment_list *fragments)
{
    if (download_by_kernel(endpoint, fragments))
        return;
    VEC_EACH (fragment, *fragments)
        tools_copy(endpoint->tools, fragment->region, host_rows(endpoint, fragment),
                   operand_of(fragment->region), TO_HOST);
}

void endpoint_move_within(struct endpoint *endpoint, const struct route *route)
{
    store(endpoint, &route->stored);
    VEC_EACH (fragment, route->loaded)
        tools_copy(endpoint->tools, fragment->region, operand_of(fragment->region),
                   host_rows(endpoint, fragment), FROM_HOST);
    VEC_EACH (fragment, route->zeroed)
        tools_fill(endpoint->tools, fragment->region, 0, 1);
}
