// graphs [CASE]: graphs, stream capture and memory pools. Without an argument, it runs all cases
// that are right on a GPU too. The others use a graph's allocation outside its life.
#include <algorithm>
#include <atomic>
#include <string>
#include <thread>
#include <unistd.h>

#include "entry.h"

// The call fails with this error, and leaves none behind.
#define EXPECT_ERROR(call, error) (EXPECT_EQ(call, error), (void)cudaGetLastError())
#define EXPECT_FAILURE(call) (EXPECT((call) != cudaSuccess), (void)cudaGetLastError())

constexpr int N = 1024, BLOCK = 128, GRID = N / BLOCK;
constexpr size_t BYTES = N * sizeof(int);
using Nodes = std::vector<cudaGraphNode_t>;

__device__ int variable[N];

// The order of the kernels can be read from the digits.
__global__ void append(int *numbers, int digit)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    numbers[i] = numbers[i] * 10 + digit;
}

__global__ void add(int *to, const int *from)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] += from[i];
}

static int *filled(int value)
{
    int *numbers = upload(std::vector<int>(N, value));
    CUDA(cudaDeviceSynchronize());
    return numbers;
}

static int *pinned(int value)
{
    int *numbers;
    CUDA(cudaMallocHost(&numbers, BYTES));
    std::fill_n(numbers, N, value);
    return numbers;
}

// The value that all the numbers have once the device is idle, or -1.
static int value_of(const int *numbers)
{
    std::vector<int> host(N);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(host.data(), numbers, BYTES, cudaMemcpyDefault));
    return std::count(host.begin(), host.end(), host[0]) == N ? host[0] : -1;
}

static cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    CUDA(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static cudaEvent_t new_event()
{
    cudaEvent_t event;
    CUDA(cudaEventCreate(&event));
    return event;
}

static cudaEvent_t record(cudaStream_t stream)
{
    cudaEvent_t event = new_event();
    CUDA(cudaEventRecord(event, stream));
    return event;
}

static cudaGraph_t new_graph()
{
    cudaGraph_t graph;
    CUDA(cudaGraphCreate(&graph, 0));
    return graph;
}

template <class Body> static cudaGraph_t capture(cudaStream_t stream, Body body)
{
    cudaGraph_t graph;
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    body();
    CUDA(cudaGetLastError());
    CUDA(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned long long flags = 0)
{
    cudaGraphExec_t exec;
    CUDA(cudaGraphInstantiateWithFlags(&exec, graph, flags));
    return exec;
}

static cudaGraphNodeType type_of(cudaGraphNode_t node)
{
    cudaGraphNodeType type;
    CUDA(cudaGraphNodeGetType(node, &type));
    return type;
}

static Nodes nodes_of(cudaGraph_t graph, cudaGraphNodeType type)
{
    size_t count;
    CUDA(cudaGraphGetNodes(graph, nullptr, &count));
    Nodes all(count), found;
    CUDA(cudaGraphGetNodes(graph, all.data(), &count));
    for (cudaGraphNode_t node : all)
        if (type_of(node) == type)
            found.push_back(node);
    return found;
}

static size_t count_edges(cudaGraph_t graph)
{
    size_t count;
    CUDA(cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &count));
    return count;
}

static cudaStreamCaptureStatus status_of(cudaStream_t stream)
{
    cudaStreamCaptureStatus status;
    CUDA(cudaStreamIsCapturing(stream, &status));
    return status;
}

// The parameters of a node that calls append().
struct Append {
    int *numbers;
    int digit;
    void *arguments[2] = {&numbers, &digit};
    cudaKernelNodeParams params = {(void *)append, GRID, BLOCK, 0, arguments};
};

static cudaGraphNode_t add_append(cudaGraph_t graph, Nodes after, int *numbers, int digit)
{
    Append call{numbers, digit};
    cudaGraphNode_t node;
    CUDA(cudaGraphAddKernelNode(&node, graph, after.data(), after.size(), &call.params));
    return node;
}

// Holds a stream until it is opened. A call that waits for the stream before that fails the test.
struct Gate {
    std::atomic<bool> is_open{false};

    explicit Gate(cudaStream_t stream)
    {
        auto hold = [](void *gate) {
            const auto &is_open = static_cast<Gate *>(gate)->is_open;
            for (int naps = 0; naps < 4000 && !is_open; naps++)
                usleep(1000);
            EXPECT(is_open);
        };
        CUDA(cudaLaunchHostFunc(stream, hold, this));
    }
};

static void count_call(void *calls)
{
    ++*static_cast<int *>(calls);
}

static void test_capture()
{
    int *a = filled(0), *b = filled(0), *in = pinned(1), *out = pinned(0), calls = 0;
    cudaStream_t stream = new_stream(), side = new_stream();
    cudaGraph_t graph = capture(stream, [&] {
        CUDA(cudaMemcpyAsync(a, in, BYTES, cudaMemcpyHostToDevice, stream));
        EXPECT_EQ(status_of(side), cudaStreamCaptureStatusNone);
        CUDA(cudaStreamWaitEvent(side, record(stream)));
        EXPECT_EQ(status_of(side), cudaStreamCaptureStatusActive);
        append<<<GRID, BLOCK, 0, stream>>>(a, 2);
        CUDA(cudaMemset2DAsync(b, 256, 0, 256, BYTES / 256, side));
        append<<<GRID, BLOCK, 0, side>>>(b, 3);
        CUDA(cudaStreamWaitEvent(stream, record(side)));

        cudaStreamCaptureStatus status;
        unsigned long long id, side_id;
        const cudaGraphNode_t *last;
        size_t count;
        CUDA(cudaStreamGetCaptureInfo(side, &status, &side_id));
        CUDA(cudaStreamGetCaptureInfo(stream, &status, &id, nullptr, &last, nullptr, &count));
        EXPECT(id == side_id && count == 2 && type_of(last[1]) == cudaGraphNodeTypeKernel);

        add<<<GRID, BLOCK, 0, stream>>>(a, b);
        CUDA(cudaMemcpyAsync(out, a, BYTES, cudaMemcpyDefault, stream));
        CUDA(cudaLaunchHostFunc(stream, count_call, &calls));
    });
    EXPECT_EQ(status_of(side), cudaStreamCaptureStatusNone);
    EXPECT_EQ(nodes_of(graph, cudaGraphNodeTypeKernel).size(), 3);
    EXPECT_EQ(count_edges(graph), 7);
    EXPECT_EQ(value_of(a), 0);
    cudaGraphExec_t exec = instantiate(graph);
    CUDA(cudaGraphDestroy(graph));
    CUDA(cudaGraphUpload(exec, stream));
    CUDA(cudaGraphLaunch(exec, stream));
    EXPECT_EQ(value_of(out), 15);

    // The copy reads its source when it runs, and destroying the graph does not cancel a launch.
    // NVIDIA's driver waits for that launch, so the gate must be open by then.
    Gate gate(side);
    CUDA(cudaGraphLaunch(exec, side));
    std::fill_n(in, N, 4);
    gate.is_open = true;
    CUDA(cudaGraphExecDestroy(exec));
    EXPECT_EQ(value_of(out), 45);
    EXPECT_EQ(calls, 2);
}

static void test_launch_order()
{
    int *a = filled(0);
    cudaStream_t first = new_stream(), second = new_stream();
    cudaGraphExec_t exec =
        instantiate(capture(first, [&] { append<<<GRID, BLOCK, 0, first>>>(a, 2); }));
    CUDA(cudaGraphLaunch(exec, first));
    EXPECT_EQ(value_of(a), 2);
    Gate gate(first);
    append<<<GRID, BLOCK, 0, first>>>(a, 1);
    CUDA(cudaGraphLaunch(exec, first));
    CUDA(cudaGraphLaunch(exec, second));
    append<<<GRID, BLOCK, 0, second>>>(a, 3);
    EXPECT_EQ(cudaStreamQuery(second), cudaErrorNotReady);
    gate.is_open = true;
    EXPECT_EQ(value_of(a), 21223);
}

// The call gives the error, and the capture of the stream fails.
template <class Call> static void breaks(cudaStream_t stream, cudaError_t error, Call call)
{
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_ERROR(call(), error);
    EXPECT_EQ(status_of(stream), cudaStreamCaptureStatusInvalidated);
    cudaGraph_t graph = new_graph();
    EXPECT_ERROR(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    EXPECT(!graph && status_of(stream) == cudaStreamCaptureStatusNone);
}

static void test_illegal_calls()
{
    int *a = filled(0), *more;
    cudaStream_t stream = new_stream(cudaStreamDefault), side = new_stream();
    cudaEvent_t outside = record(side);
    const cudaError_t unsupported = cudaErrorStreamCaptureUnsupported;
    breaks(stream, unsupported, [&] { return cudaStreamSynchronize(stream); });
    breaks(stream, unsupported, [&] { return cudaStreamQuery(stream); });
    breaks(stream, unsupported, [&] { return cudaDeviceSynchronize(); });
    breaks(stream, unsupported, [&] { return cudaMalloc(&more, BYTES); });
    breaks(stream, unsupported, [&] { return cudaEventQuery(outside); });
    breaks(stream, cudaErrorCapturedEvent, [&] { return cudaEventQuery(record(stream)); });
    breaks(stream, cudaErrorCapturedEvent, [&] { return cudaEventSynchronize(record(stream)); });
    breaks(stream, cudaErrorStreamCaptureImplicit, [&] { return cudaMemsetAsync(a, 1, BYTES); });
    breaks(stream, cudaErrorStreamCaptureIsolation,
           [&] { return cudaStreamWaitEvent(stream, outside); });

    cudaGraph_t graph;
    EXPECT_ERROR(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal),
                 unsupported);
    EXPECT_ERROR(cudaStreamEndCapture(stream, &graph), cudaErrorIllegalState);
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    cudaStreamCaptureStatus status;
    EXPECT_ERROR(cudaStreamIsCapturing(cudaStreamLegacy, &status), cudaErrorStreamCaptureImplicit);
    CUDA(cudaStreamWaitEvent(side, record(stream)));
    append<<<GRID, BLOCK, 0, side>>>(a, 1);
    EXPECT_ERROR(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureUnjoined);
    EXPECT_EQ(value_of(a), 0);
}

// Whether a capture in this mode survives a cudaMalloc by a thread in that mode.
static bool survives(cudaStreamCaptureMode mode, cudaStreamCaptureMode thread_mode,
                     bool same_thread)
{
    cudaStream_t stream = new_stream();
    auto allocate = [&] {
        void *memory;
        CUDA(cudaThreadExchangeStreamCaptureMode(&thread_mode));
        cudaMalloc(&memory, BYTES);
        CUDA(cudaThreadExchangeStreamCaptureMode(&thread_mode));
    };
    CUDA(cudaStreamBeginCapture(stream, mode));
    same_thread ? allocate() : std::thread(allocate).join();
    cudaGraph_t graph;
    cudaStreamEndCapture(stream, &graph);
    cudaGetLastError();
    return graph;
}

static void test_modes()
{
    const auto global = cudaStreamCaptureModeGlobal, local = cudaStreamCaptureModeThreadLocal,
               relaxed = cudaStreamCaptureModeRelaxed;
    EXPECT(!survives(global, global, false));
    EXPECT(survives(global, local, false));
    EXPECT(survives(local, global, false));
    EXPECT(!survives(local, global, true));
    EXPECT(survives(relaxed, global, true));
    EXPECT(survives(global, relaxed, true));
}

static void test_built()
{
    int *a = filled(0), *b = filled(7), *out = pinned(0), calls = 0;
    cudaGraph_t graph = new_graph(), child = new_graph();
    add_append(child, {add_append(child, {}, a, 2)}, a, 3);

    // They are added in another order than they run in.
    cudaGraphNode_t host, copy, inner, empty, clear, save, done, extra;
    cudaHostNodeParams call = {count_call, &calls};
    CUDA(cudaGraphAddHostNode(&host, graph, nullptr, 0, &call));
    CUDA(cudaGraphAddMemcpyNodeFromSymbol(&copy, graph, nullptr, 0, out, variable, BYTES, 0,
                                          cudaMemcpyDeviceToHost));
    CUDA(cudaGraphAddChildGraphNode(&inner, graph, nullptr, 0, child));
    cudaGraphNodeParams fill = {cudaGraphNodeTypeMemset};
    fill.memset = {a, 0, 1, sizeof(int), N, 1};
    CUDA(cudaGraphAddNode(&clear, graph, nullptr, nullptr, 0, &fill));
    CUDA(cudaGraphAddEmptyNode(&empty, graph, &inner, 1));
    CUDA(cudaGraphAddMemcpyNodeToSymbol(&save, graph, &empty, 1, variable, a, BYTES, 0,
                                        cudaMemcpyDeviceToDevice));
    cudaEvent_t event = new_event();
    CUDA(cudaGraphAddEventRecordNode(&done, graph, &host, 1, event));
    Nodes from = {clear, save, copy}, to = {inner, copy, host};
    CUDA(cudaGraphAddDependencies(graph, from.data(), to.data(), nullptr, 3));
    EXPECT_FAILURE(cudaGraphAddDependencies(graph, &clear, &inner, nullptr, 1));
    extra = add_append(graph, {done}, a, 9);
    CUDA(cudaGraphDestroyNode(extra));
    add_append(child, {}, a, 9); // the graph has a clone of the child

    cudaGraph_t clone, embedded;
    CUDA(cudaGraphChildGraphNodeGetGraph(inner, &embedded));
    EXPECT_EQ(nodes_of(embedded, cudaGraphNodeTypeKernel).size(), 2);
    CUDA(cudaGraphClone(&clone, graph));
    CUDA(cudaGraphNodeFindInClone(&extra, clear, clone));
    cudaMemsetParams other = {a, 0, 5, sizeof(int), N, 1};
    CUDA(cudaGraphMemsetNodeSetParams(extra, &other));

    cudaStream_t stream = new_stream(), side = new_stream();
    cudaGraphExec_t exec;
    cudaGraphInstantiateParams how = {cudaGraphInstantiateFlagUpload, stream};
    CUDA(cudaGraphInstantiateWithParams(&exec, graph, &how));
    EXPECT_EQ(how.result_out, cudaGraphInstantiateSuccess);
    CUDA(cudaGraphLaunch(exec, stream));
    CUDA(cudaEventSynchronize(event));
    EXPECT(out[N - 1] == 123 && calls == 1);

    // One graph waits for the event that another records.
    cudaGraphExec_t cloned = instantiate(clone),
                    waiter = instantiate(capture(side, [&] {
                        CUDA(cudaStreamWaitEvent(side, event, cudaEventWaitExternal));
                        add<<<GRID, BLOCK, 0, side>>>(b, a);
                    }));
    CUDA(cudaGraphUpload(waiter, side));
    Gate gate(stream);
    CUDA(cudaGraphLaunch(cloned, stream));
    CUDA(cudaGraphLaunch(waiter, side));
    gate.is_open = true;
    EXPECT_EQ(value_of(b), 530);

    CUDA(cudaGraphAddDependencies(graph, &done, &clear, nullptr, 1));
    EXPECT_FAILURE(cudaGraphInstantiate(&exec, graph));
    CUDA(cudaGraphRemoveDependencies(graph, &done, &clear, nullptr, 1));
    CUDA(cudaGraphInstantiate(&exec, graph));
}

static void test_queries()
{
    int *a = filled(0), *host = pinned(0);
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = capture(stream, [&] {
        append<<<GRID, BLOCK, 64, stream>>>(a, 7);
        CUDA(cudaMemsetAsync(a + 1, 5, 40, stream));
        CUDA(cudaMemcpy2DAsync(host, 64, a, 128, 32, 4, cudaMemcpyDeviceToHost, stream));
    });
    cudaGraphNode_t kernel = nodes_of(graph, cudaGraphNodeTypeKernel).at(0),
                    fill = nodes_of(graph, cudaGraphNodeTypeMemset).at(0),
                    copy = nodes_of(graph, cudaGraphNodeTypeMemcpy).at(0);

    CUDA_KERNEL_NODE_PARAMS launch;
    CU_OK(cuGraphKernelNodeGetParams, kernel, &launch);
    EXPECT(launch.gridDimX == GRID && launch.blockDimX == BLOCK && launch.sharedMemBytes == 64);
    EXPECT(*(int **)launch.kernelParams[0] == a && *(int *)launch.kernelParams[1] == 7);
    const char *name;
    size_t offset, size;
    CU_OK(cuFuncGetName, &name, launch.func);
    CU_OK(cuFuncGetParamInfo, launch.func, 1, &offset, &size);
    EXPECT(strstr(name, "append") && offset == 8 && size == 4);
    cudaKernelNodeParams same;
    CUDA(cudaGraphKernelNodeGetParams(kernel, &same));
    EXPECT(same.func == (void *)append);

    CUDA_MEMSET_NODE_PARAMS bytes;
    CU_OK(cuGraphMemsetNodeGetParams, fill, &bytes);
    EXPECT(bytes.dst == (CUdeviceptr)(a + 1) && bytes.width * bytes.elementSize == 40);
    EXPECT((bytes.value & 0xff) == 5 && bytes.height == 1);
    EXPECT_EQ(CU(cuGraphMemsetNodeGetParams, copy, &bytes), CUDA_ERROR_INVALID_VALUE);
    cudaMemcpy3DParms rows;
    CUDA(cudaGraphMemcpyNodeGetParams(copy, &rows));
    EXPECT(rows.dstPtr.ptr == host && rows.srcPtr.ptr == a && rows.srcPtr.pitch == 128);
    EXPECT(rows.extent.width == 32 && rows.extent.height == 4 && rows.extent.depth == 1);

    // The older form of the call, with more room than it needs.
    using GetEdges = CUresult(CUgraph, CUgraphNode *, CUgraphNode *, size_t *);
    CUgraphNode from[3] = {kernel, kernel, kernel}, to[3];
    size_t count = 3;
    EXPECT_EQ(((GetEdges *)driver_entry("cuGraphGetEdges", 12000))(graph, from, to, &count), 0);
    EXPECT(count == 2 && !from[2] && !to[2]);
    for (size_t i = 0; i < count; i++)
        EXPECT(from[i] == kernel ? to[i] == fill : from[i] == fill && to[i] == copy);
    count = 3;
    CUDA(cudaGraphGetRootNodes(graph, from, &count));
    EXPECT(count == 1 && from[0] == kernel);
}

static void test_attributes()
{
    int *a = filled(0);
    cudaStream_t stream = new_stream();
    cudaLaunchAttribute all[8] = {};
    all[0].id = cudaLaunchAttributePriority;
    all[1].id = cudaLaunchAttributeCooperative;
    all[2].id = cudaLaunchAttributeAccessPolicyWindow;
    all[2].val.accessPolicyWindow = {a, BYTES, 1, cudaAccessPropertyStreaming,
                                     cudaAccessPropertyNormal};
    all[3].id = cudaLaunchAttributeMemSyncDomain;
    all[3].val.memSyncDomain = cudaLaunchMemSyncDomainRemote;
    all[4].id = cudaLaunchAttributeMemSyncDomainMap;
    all[4].val.memSyncDomainMap = {0, 1};
    all[5].id = cudaLaunchAttributeClusterDimension;
    all[5].val.clusterDim = {1, 1, 1};
    all[6].id = cudaLaunchAttributePreferredSharedMemoryCarveout;
    all[6].val.sharedMemCarveout = 50;
    all[7].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    all[7].val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {GRID, BLOCK, 0, stream, all, 8};
    CUDA(cudaLaunchKernelEx(&config, append, a, 1));
    EXPECT_EQ(value_of(a), 1);

    // The second kernel may start early, so it has numbers of its own.
    int *b = filled(0);
    cudaGraph_t graph = capture(stream, [&] {
        append<<<GRID, BLOCK, 0, stream>>>(b, 3);
        CUDA(cudaLaunchKernelEx(&config, append, a, 2));
    });
    cudaGraphNode_t from, to;
    cudaGraphEdgeData edge;
    size_t count = 1;
    EXPECT_ERROR(cudaGraphGetEdges(graph, &from, &to, nullptr, &count), cudaErrorLossyQuery);
    CUDA(cudaGraphGetEdges(graph, &from, &to, &edge, &count));
    EXPECT_EQ(edge.type, cudaGraphDependencyTypeProgrammatic);
    cudaKernelNodeAttrValue value;
    CUDA(cudaGraphKernelNodeGetAttribute(to, cudaLaunchAttributeMemSyncDomain, &value));
    EXPECT_EQ(value.memSyncDomain, cudaLaunchMemSyncDomainRemote);
    CUDA(cudaGraphKernelNodeGetAttribute(from, cudaLaunchAttributeCooperative, &value));
    EXPECT_EQ(value.cooperative, 0);
    CUDA(cudaGraphLaunch(instantiate(graph), stream));
    EXPECT(value_of(a) == 12 && value_of(b) == 3);
}

// Captures an allocation that is set to the digit.
static int *scratch(cudaStream_t stream, int digit)
{
    int *numbers;
    CUDA(cudaMallocAsync(&numbers, BYTES, stream));
    CUDA(cudaMemsetAsync(numbers, 0, BYTES, stream));
    append<<<GRID, BLOCK, 0, stream>>>(numbers, digit);
    return numbers;
}

static void test_allocations()
{
    int *a = filled(0), *first, *kept;
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = capture(stream, [&] {
        for (int digit : {1, 2}) {
            add<<<GRID, BLOCK, 0, stream>>>(a, first = scratch(stream, digit));
            CUDA(cudaFreeAsync(first, stream));
        }
    });
    cudaMemAllocNodeParams allocation;
    void *freed;
    CUDA(cudaGraphMemAllocNodeGetParams(nodes_of(graph, cudaGraphNodeTypeMemAlloc).at(1),
                                        &allocation));
    CUDA(cudaGraphMemFreeNodeGetParams(nodes_of(graph, cudaGraphNodeTypeMemFree).at(1), &freed));
    EXPECT(allocation.dptr == first && allocation.bytesize == BYTES && freed == first);
    cudaGraphExec_t exec = instantiate(graph), second;
    cudaGraph_t clone;
    EXPECT_FAILURE(cudaGraphInstantiate(&second, graph));
    EXPECT_FAILURE(cudaGraphClone(&clone, graph));
    for (int i = 0; i < 3; i++)
        CUDA(cudaGraphLaunch(exec, stream));
    EXPECT_EQ(value_of(a), 9);

    // An allocation that the graph leaves must be freed before the next launch, in one of four
    // ways.
    graph = capture(stream, [&] { kept = scratch(stream, 5); });
    exec = instantiate(graph);
    CUDA(cudaGraphLaunch(exec, stream));
    EXPECT_ERROR(cudaGraphLaunch(exec, stream), cudaErrorInvalidValue);
    CUDA(cudaMemcpyAsync(a, kept, BYTES, cudaMemcpyDeviceToDevice, stream));
    CUDA(cudaFreeAsync(kept, stream));
    CUDA(cudaGraphLaunch(exec, stream));
    EXPECT(value_of(a) == 5 && value_of(kept) == 5);
    CUDA(cudaFree(kept));
    CUDA(cudaGraphLaunch(exec, stream));
    cudaGraph_t freeing = new_graph();
    cudaGraphNode_t node;
    CUDA(cudaGraphAddMemFreeNode(&node, freeing, nullptr, 0, kept));
    EXPECT_FAILURE(cudaGraphAddMemFreeNode(&node, freeing, nullptr, 0, a));
    CUDA(cudaGraphLaunch(instantiate(freeing), stream));
    CUDA(cudaGraphExecDestroy(exec));
    exec = instantiate(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
    CUDA(cudaGraphLaunch(exec, stream));
    CUDA(cudaGraphLaunch(exec, stream));
    CUDA(cudaGraphExecDestroy(exec));
    CUDA(cudaGraphDestroy(graph));
    EXPECT_EQ(value_of(kept), 5);
    CUDA(cudaFree(kept));
}

static void test_node_updates()
{
    int *a = filled(0), *b = filled(0), *out = pinned(0), calls[2] = {};
    cudaGraph_t graph = new_graph(), child = new_graph(), other_child = new_graph();
    add_append(child, {}, a, 3);
    add_append(other_child, {}, b, 6);
    cudaGraphNode_t fill, kernel, inner, copy, host;
    cudaMemsetParams ones = {a, 0, 1, sizeof(int), N, 1}, fours = {b, 0, 4, sizeof(int), N, 1};
    cudaHostNodeParams call = {count_call, &calls[0]};
    CUDA(cudaGraphAddMemsetNode(&fill, graph, nullptr, 0, &ones));
    kernel = add_append(graph, {fill}, a, 2);
    CUDA(cudaGraphAddChildGraphNode(&inner, graph, &kernel, 1, child));
    CUDA(cudaGraphAddMemcpyNode1D(&copy, graph, &inner, 1, out, a, BYTES, cudaMemcpyDefault));
    CUDA(cudaGraphAddHostNode(&host, graph, &copy, 1, &call));
    cudaGraphExec_t exec = instantiate(graph);

    // A launch that is queued keeps the old parameters.
    cudaStream_t stream = new_stream();
    CUDA(cudaGraphLaunch(exec, stream));
    CUDA(cudaGraphExecMemsetNodeSetParams(exec, fill, &fours));
    Append five{b, 5};
    CUDA(cudaGraphExecKernelNodeSetParams(exec, kernel, &five.params));
    CUDA(cudaGraphExecChildGraphNodeSetParams(exec, inner, other_child));
    CUDA(cudaGraphExecMemcpyNodeSetParams1D(exec, copy, out, b, BYTES, cudaMemcpyDefault));
    call.userData = &calls[1];
    CUDA(cudaGraphExecHostNodeSetParams(exec, host, &call));
    CUDA(cudaGraphLaunch(exec, stream));
    EXPECT(value_of(a) == 123 && value_of(out) == 456 && calls[0] == 1 && calls[1] == 1);

    unsigned is_enabled;
    CUDA(cudaGraphNodeSetEnabled(exec, fill, 0));
    CUDA(cudaGraphNodeGetEnabled(exec, fill, &is_enabled));
    EXPECT_EQ(is_enabled, 0);
    EXPECT_FAILURE(cudaGraphNodeSetEnabled(exec, host, 0));
    Append seven{b, 7};
    cudaGraphNodeParams any = {cudaGraphNodeTypeKernel};
    any.kernel.func = (void *)append;
    any.kernel.gridDim = GRID;
    any.kernel.blockDim = BLOCK;
    any.kernel.kernelParams = seven.arguments;
    CUDA(cudaGraphExecNodeSetParams(exec, kernel, &any));
    EXPECT_FAILURE(cudaGraphExecNodeSetParams(exec, fill, &any));
    CUDA(cudaGraphLaunch(exec, stream));
    EXPECT_EQ(value_of(out), 45676);

    // The graph itself has not changed.
    CUDA(cudaGraphLaunch(instantiate(graph), stream));
    EXPECT_EQ(value_of(out), 123);
}

static void test_graph_updates()
{
    int *a = filled(0), *b = filled(0);
    cudaStream_t stream = new_stream();
    auto chain = [&](int *numbers, std::vector<int> digits) {
        return capture(stream, [&] {
            for (int digit : digits)
                digit ? append<<<GRID, BLOCK, 0, stream>>>(numbers, digit)
                      : (void)cudaMemsetAsync(numbers, 0, BYTES, stream);
        });
    };
    cudaGraph_t graph = chain(a, {1, 2});
    cudaGraphExec_t exec = instantiate(graph);
    cudaGraphExecUpdateResultInfo info;
    CUDA(cudaGraphLaunch(exec, stream));
    CUDA(cudaGraphExecUpdate(exec, chain(b, {3, 4}), &info));
    CUDA(cudaGraphLaunch(exec, stream));
    EXPECT(value_of(a) == 12 && value_of(b) == 34);

    const cudaError_t failure = cudaErrorGraphExecUpdateFailure;
    EXPECT_ERROR(cudaGraphExecUpdate(exec, chain(a, {5, 6, 7}), &info), failure);
    EXPECT_EQ(info.result, cudaGraphExecUpdateErrorTopologyChanged);
    EXPECT_ERROR(cudaGraphExecUpdate(exec, chain(a, {0, 6}), &info), failure);
    EXPECT_EQ(info.result, cudaGraphExecUpdateErrorNodeTypeChanged);

    // Nodes are paired by their edges, and the first graph's nodes still name them.
    cudaGraph_t reversed = new_graph();
    cudaGraphNode_t last = add_append(reversed, {}, b, 6), first = add_append(reversed, {}, b, 5);
    CUDA(cudaGraphAddDependencies(reversed, &first, &last, nullptr, 1));
    CUDA(cudaGraphExecUpdate(exec, reversed, &info));
    size_t count = 1;
    CUDA(cudaGraphGetRootNodes(graph, &first, &count));
    Append eight{b, 8};
    CUDA(cudaGraphExecKernelNodeSetParams(exec, first, &eight.params));
    CUDA(cudaGraphLaunch(exec, stream));
    EXPECT(value_of(a) == 12 && value_of(b) == 3486);
}

static uint64_t attribute(cudaMemPool_t pool, cudaMemPoolAttr which)
{
    uint64_t value;
    CUDA(cudaMemPoolGetAttribute(pool, which, &value));
    return value;
}

static cudaMemPool_t pool_of(const void *pointer)
{
    CUmemoryPool pool;
    CU_OK(cuPointerGetAttribute, &pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, (CUdeviceptr)pointer);
    return pool;
}

static void test_pools()
{
    int supported, *a, *b;
    CUDA(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, 0));
    EXPECT(supported);
    cudaMemPoolProps properties = {cudaMemAllocationTypePinned};
    properties.location = {cudaMemLocationTypeDevice, 0};
    cudaMemPool_t pool, standard, current;
    CUDA(cudaMemPoolCreate(&pool, &properties));
    CUDA(cudaDeviceGetDefaultMemPool(&standard, 0));
    EXPECT_ERROR(cudaMemPoolDestroy(standard), cudaErrorInvalidValue);
    cudaStream_t stream = new_stream();
    CUDA(cudaMallocFromPoolAsync((void **)&a, BYTES, pool, stream));
    CUDA(cudaDeviceSetMemPool(0, pool));
    CUDA(cudaMallocAsync(&b, 2 * BYTES, stream));
    EXPECT(pool_of(a + 1) == pool && pool_of(b) == pool);
    EXPECT_EQ(attribute(pool, cudaMemPoolAttrUsedMemCurrent), 3 * BYTES);
    cudaIpcMemHandle_t handle;
    EXPECT_FAILURE(cudaIpcGetMemHandle(&handle, a));

    // The pool keeps what its threshold allows, until it is trimmed.
    uint64_t all = UINT64_MAX, zero = 0;
    CUDA(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &all));
    EXPECT_EQ(attribute(pool, cudaMemPoolAttrReleaseThreshold), all);
    CUDA(cudaFreeAsync(a, stream));
    CUDA(cudaFreeAsync(b, stream));
    CUDA(cudaStreamSynchronize(stream));
    EXPECT_EQ(attribute(pool, cudaMemPoolAttrUsedMemCurrent), 0);
    EXPECT_EQ(attribute(pool, cudaMemPoolAttrUsedMemHigh), 3 * BYTES);
    EXPECT(attribute(pool, cudaMemPoolAttrReservedMemCurrent) >= 3 * BYTES);
    CUDA(cudaMemPoolTrimTo(pool, 0));
    EXPECT_EQ(attribute(pool, cudaMemPoolAttrReservedMemCurrent), 0);
    EXPECT(attribute(pool, cudaMemPoolAttrReservedMemHigh) >= 3 * BYTES);
    CUDA(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &zero));
    EXPECT_EQ(attribute(pool, cudaMemPoolAttrUsedMemHigh), 0);
    CUDA(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &zero));
    CUDA(cudaFreeAsync(scratch(stream, 1), stream));
    CUDA(cudaStreamSynchronize(stream));
    EXPECT_EQ(attribute(pool, cudaMemPoolAttrReservedMemCurrent), 0);

    // An allocation outlives its pool, and its context.
    a = scratch(stream, 4);
    CUDA(cudaMemPoolDestroy(pool));
    CUDA(cudaDeviceGetMemPool(&current, 0));
    EXPECT(current == standard && value_of(a) == 4);
    CUDA(cudaFree(a));
    b = scratch(stream, 6);
    EXPECT(pool_of(b) == standard);
    CUDA(cudaStreamSynchronize(stream));
    CUDA(cudaDeviceReset());
    EXPECT_EQ(value_of(b), 6);
    CUDA(cudaFreeAsync(b, nullptr));
}

static void use_before_allocation()
{
    cudaStream_t stream = new_stream();
    int *numbers;
    instantiate(capture(stream, [&] { numbers = scratch(stream, 1); }));
    append<<<GRID, BLOCK, 0, stream>>>(numbers, 2);
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
}

static void use_after_free()
{
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = capture(stream, [&] {
        int *numbers = scratch(stream, 1);
        CUDA(cudaFreeAsync(numbers, stream));
        append<<<GRID, BLOCK, 0, stream>>>(numbers, 2);
    });
    CUDA(cudaGraphLaunch(instantiate(graph), stream));
    EXPECT_EQ(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
}

int main(int argc, char **argv)
{
    const struct {
        std::string name;
        void (*run)();
        bool faults;
    } cases[] = {
        {"capture", test_capture},
        {"launch-order", test_launch_order},
        {"illegal-calls", test_illegal_calls},
        {"modes", test_modes},
        {"built", test_built},
        {"queries", test_queries},
        {"attributes", test_attributes},
        {"allocations", test_allocations},
        {"node-updates", test_node_updates},
        {"graph-updates", test_graph_updates},
        {"pools", test_pools},
        {"use-before-allocation", use_before_allocation, true},
        {"use-after-free", use_after_free, true},
    };
    bool is_known = false;
    for (const auto &each : cases) {
        if (argc > 1 ? each.name == argv[1] : !each.faults) {
            each.run();
            is_known = true;
        }
    }
    if (!is_known)
        fprintf(stderr, "there is no case named %s\n", argv[1]);
    return is_known ? conclude("graphs") : 2;
}
