#include "runtime/client/graph.h"

#include <string.h>

#include "runtime/client/client.h"
#include "runtime/client/copies.h"

/* A graph with more nodes than this has more than a step may. */
enum { NODES_MAX = 1 << 16 };

static void obstruct(struct graph *graph, enum reason reason)
{
    graph->obstacle = graph->obstacle ? graph->obstacle : reason;
}

static void clear_kernel(struct kernel_node *kernel)
{
    free(kernel->arguments);
    free(kernel->offer.values);
    *kernel = (struct kernel_node){0};
}

void graph_clear(struct graph *graph)
{
    VEC_EACH (node, graph->nodes) {
        if (node->kind == NODE_KERNEL)
            clear_kernel(&node->kernel);
    }
    VEC_EACH (vertex, graph->vertices)
        vertex_clear(vertex);
    VEC_FREE(graph->nodes);
    VEC_FREE(graph->vertices);
    VEC_FREE(graph->allocations);
    map_clear(&graph->by_handle, NULL);
    *graph = (struct graph){0};
}

struct node *graph_find(const struct graph *graph, CUgraphNode handle)
{
    size_t index = (uintptr_t)map_get(&graph->by_handle, &handle, sizeof(CUgraphNode));
    return index ? &graph->nodes.at[index] : NULL;
}

/* The driver's copy of them lasts only as long as the program's graph. */
static bool copy_arguments(struct kernel_node *kernel, const CUDA_KERNEL_NODE_PARAMS *params)
{
    CUfunction function = offer_load(&kernel->offer);
    size_t offset, size, buffer_size = 0;
    CUresult result;
    while ((result = cuda.cuFuncGetParamInfo(function, kernel->count, &offset, &size)) ==
           CUDA_SUCCESS) {
        kernel->size = offset + size > kernel->size ? offset + size : kernel->size;
        kernel->count++;
    }
    const unsigned char *buffer = offer_buffer(params->extra, &buffer_size);
    if (!function || result != CUDA_ERROR_INVALID_VALUE ||
        (!params->kernelParams && buffer_size < kernel->size))
        return false;
    kernel->arguments = xcalloc(kernel->size + 1, 1);
    kernel->offer.values = xcalloc(kernel->count + 1, sizeof(void *));
    for (size_t i = 0; i < kernel->count; i++) {
        cuda.cuFuncGetParamInfo(function, i, &offset, &size);
        kernel->offer.values[i] =
            memcpy(kernel->arguments + offset,
                   params->kernelParams ? params->kernelParams[i] : buffer + offset, size);
    }
    return true;
}

/* The first version of `params` ends before `kern`, but always has a function. */
void graph_set_kernel(struct graph *graph, struct client *client, struct node *node,
                      const CUDA_KERNEL_NODE_PARAMS *params)
{
    struct kernel_node *kernel = &node->kernel;
    struct offer *offer = &kernel->offer;
    clear_kernel(kernel);
    *offer = (struct offer){params->func ? (void *)params->func : (void *)params->kern,
                            {{params->gridDimX, params->gridDimY, params->gridDimZ},
                             {params->blockDimX, params->blockDimY, params->blockDimZ},
                             params->sharedMemBytes}};
    modules_recognise(client, offer->handle);
    offer->kernel = modules_kernel(client, offer->handle, &offer->is_function);
    if (!modules_introduce(client, offer->kernel))
        offer->kernel = NULL;
    /* A library may have launched its own kernel in ways that the node does not show. */
    if (!offer->kernel || offer->kernel->is_opaque || offer->kernel->is_modelled)
        obstruct(graph, REASON_GRAPH_KERNEL);
    else if (!cuda.cuFuncGetParamInfo || (!graph->obstacle && !copy_arguments(kernel, params)))
        obstruct(graph, REASON_GRAPH_UNREADABLE);
}

static uint64_t start_of(CUmemorytype type, const void *host, CUdeviceptr device)
{
    return type == CU_MEMORYTYPE_HOST ? (uintptr_t)host : device;
}

uint64_t graph_copy_source(const CUDA_MEMCPY3D *c)
{
    return start_of(c->srcMemoryType, c->srcHost, c->srcDevice) +
           (c->srcZ * c->srcHeight + c->srcY) * c->srcPitch + c->srcXInBytes;
}

uint64_t graph_copy_target(const CUDA_MEMCPY3D *c)
{
    return start_of(c->dstMemoryType, c->dstHost, c->dstDevice) +
           (c->dstZ * c->dstHeight + c->dstY) * c->dstPitch + c->dstXInBytes;
}

static enum outside side_of(const struct client *client, CUmemorytype type, uint64_t start)
{
    return type == CU_MEMORYTYPE_ARRAY                                     ? OUTSIDE_PAGEABLE
           : type == CU_MEMORYTYPE_DEVICE || memory_in_heap(client, start) ? OUTSIDE_DEVICE
                                                                           : copies_classify(start);
}

/* In a stream, a copy with pageable memory or within the host's would not wait for its turn. */
void graph_set_copy(struct graph *graph, struct client *client, struct node *node,
                    const CUDA_MEMCPY3D *copy)
{
    enum outside from = side_of(client, copy->srcMemoryType, graph_copy_source(copy)),
                 to = side_of(client, copy->dstMemoryType, graph_copy_target(copy));
    node->copy = *copy;
    if (from == OUTSIDE_PAGEABLE || to == OUTSIDE_PAGEABLE ||
        (from == OUTSIDE_PINNED && to == OUTSIDE_PINNED))
        obstruct(graph, REASON_GRAPH_NODE);
    if (!copy->Height || !copy->Depth)
        obstruct(graph, REASON_GRAPH_UNREADABLE);
}

static void check_attributes(struct graph *graph, CUgraphNode handle)
{
    static const CUlaunchAttributeID ids[] = {CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                              CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                              CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE};
    for (size_t i = 0; i < COUNT_OF(ids) && !graph->obstacle; i++) {
        CUlaunchAttribute attribute = {ids[i]};
        CUresult result = cuda.cuGraphKernelNodeGetAttribute(handle, ids[i], &attribute.value);
        /* A driver that can update a node from the device can also tell so. */
        if (result != CUDA_SUCCESS && ids[i] != CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE)
            obstruct(graph, REASON_GRAPH_UNREADABLE);
        else if (offer_attribute_obstacle(&attribute))
            obstruct(graph, REASON_GRAPH_KERNEL);
    }
}

/* Fills in a node that is no child graph. */
static CUresult read_node(struct graph *graph, struct client *client, struct node *node,
                          CUgraphNodeType type)
{
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    CUDA_MEMCPY3D copy = {0};
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {0};
    CUdeviceptr freed = 0;
    CUresult result = CUDA_SUCCESS;
    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        if ((result = cuda.cuGraphKernelNodeGetParams(node->handle, &kernel)) != CUDA_SUCCESS)
            break;
        node->kind = NODE_KERNEL;
        graph_set_kernel(graph, client, node, &kernel);
        check_attributes(graph, node->handle);
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        node->kind = NODE_COPY;
        if ((result = cuda.cuGraphMemcpyNodeGetParams(node->handle, &copy)) == CUDA_SUCCESS)
            graph_set_copy(graph, client, node, &copy);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        node->kind = NODE_MEMSET;
        result = cuda.cuGraphMemsetNodeGetParams(node->handle, &node->set);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        result = cuda.cuGraphMemAllocNodeGetParams(node->handle, &allocation);
        node->kind = NODE_ALLOCATE;
        node->memory = region_span(allocation.dptr, allocation.bytesize);
        VEC_PUSH(graph->allocations, node->memory);
        graph->allocates = true;
        break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        result = cuda.cuGraphMemFreeNodeGetParams(node->handle, &freed);
        node->kind = NODE_FREE;
        node->memory = region_span(freed, 0);
        graph->allocates = true;
        break;
    case CU_GRAPH_NODE_TYPE_EMPTY:
        break;
    default:
        obstruct(graph, REASON_GRAPH_NODE);
    }
    return result;
}

/* Takes over the list. Returns the index of the new node, which is empty. */
static uint32_t append(struct graph *graph, index_list after)
{
    VEC_PUSH(graph->nodes, (struct node){NODE_EMPTY});
    VEC_PUSH(graph->vertices, (struct vertex){after});
    return graph->nodes.count - 1;
}

/* A node of the driver's graph, while that is being sorted. */
struct unsorted {
    CUgraphNode handle;
    index_list after;      /* the nodes of the copy that it follows, as far as they are in it */
    index_list dependents; /* among the unsorted */
    size_t missing;        /* how many of those that it follows are not in the copy yet */
};

/* Without the edges, which the driver withholds if they have data, the nodes are still listed. */
static struct unsorted *list_nodes(struct graph *graph, CUgraph source, size_t *count)
{
    size_t edges = 0;
    if (cuda.cuGraphGetNodes(source, NULL, count) != CUDA_SUCCESS ||
        graph->nodes.count + *count > NODES_MAX) {
        obstruct(graph, REASON_GRAPH_UNREADABLE);
        *count = 0;
    }
    if (!cuda.cuGraphGetEdges_v1 ||
        cuda.cuGraphGetEdges_v1(source, NULL, NULL, &edges) != CUDA_SUCCESS)
        obstruct(graph, REASON_GRAPH_UNREADABLE);
    edges *= *count != 0;
    struct unsorted *nodes = xcalloc(*count + 1, sizeof *nodes);
    CUgraphNode *handles = xcalloc(*count + 2 * edges + 1, sizeof(CUgraphNode)),
                *from = handles + *count, *to = from + edges;
    if (*count && cuda.cuGraphGetNodes(source, handles, count) != CUDA_SUCCESS)
        obstruct(graph, REASON_GRAPH_UNREADABLE);
    if (edges && cuda.cuGraphGetEdges_v1(source, from, to, &edges) != CUDA_SUCCESS) {
        obstruct(graph, REASON_GRAPH_UNREADABLE);
        edges = 0;
    }
    struct map by_handle = {0};
    for (size_t i = 0; i < *count; i++) {
        nodes[i].handle = handles[i];
        map_put(&by_handle, &handles[i], sizeof(CUgraphNode), &nodes[i]);
    }
    for (size_t i = 0; i < edges; i++) {
        struct unsorted *first = map_get(&by_handle, &from[i], sizeof(CUgraphNode)),
                        *second = map_get(&by_handle, &to[i], sizeof(CUgraphNode));
        VEC_PUSH(first->dependents, (uint32_t)(second - nodes));
        second->missing++;
    }
    map_clear(&by_handle, NULL);
    free(handles);
    return nodes;
}

static uint32_t append_graph(struct graph *graph, struct client *client, CUgraph source,
                             index_list after);

/* Returns the index of the node that its dependents follow. */
static uint32_t append_node(struct graph *graph, struct client *client, struct unsorted node)
{
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraph child;
    CUresult result = cuda.cuGraphNodeGetType(node.handle, &type);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
        cuda.cuGraphChildGraphNodeGetGraph(node.handle, &child) == CUDA_SUCCESS)
        return append_graph(graph, client, child, node.after);
    uint32_t index = append(graph, node.after);
    graph->nodes.at[index].handle = node.handle;
    map_put(&graph->by_handle, &node.handle, sizeof(CUgraphNode), (void *)(uintptr_t)index);
    if (result != CUDA_SUCCESS ||
        read_node(graph, client, &graph->nodes.at[index], type) != CUDA_SUCCESS)
        obstruct(graph, REASON_GRAPH_UNREADABLE);
    return index;
}

/* Appends its nodes between two empty ones, and returns the index of the second. */
static uint32_t append_graph(struct graph *graph, struct client *client, CUgraph source,
                             index_list after)
{
    size_t count;
    struct unsorted *nodes = list_nodes(graph, source, &count);
    uint32_t first = append(graph, after);
    index_list ready = {0}, leaves = {0};
    for (uint32_t i = 0; i < count; i++) {
        if (nodes[i].missing)
            continue;
        VEC_PUSH(nodes[i].after, first);
        VEC_PUSH(ready, i);
    }
    for (size_t next = 0; next < ready.count; next++) {
        struct unsorted *node = &nodes[ready.at[next]];
        uint32_t index = append_node(graph, client, *node);
        if (!node->dependents.count)
            VEC_PUSH(leaves, index);
        VEC_EACH (dependent, node->dependents) {
            VEC_PUSH(nodes[*dependent].after, index);
            if (!--nodes[*dependent].missing)
                VEC_PUSH(ready, *dependent);
        }
        VEC_FREE(node->dependents);
    }
    if (!count)
        VEC_PUSH(leaves, first);
    VEC_FREE(ready);
    free(nodes);
    return append(graph, leaves);
}

void graph_read(struct graph *graph, struct client *client, CUgraph source)
{
    graph_clear(graph);
    append_graph(graph, client, source, (index_list){0});
    lanes_assign(graph->vertices.at, graph->vertices.count);
}
