// Graphs, memory pools, IPC handles, launch attributes and streams, as RHAC handles them. Kernels
// whose names start with home_ must stay at home, and all others can be split.
#include "cases.h"
#include <algorithm>
#include <atomic>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr int N = 8192, THREADS = 256;
constexpr size_t BYTES = N * sizeof(unsigned);
using Values = std::vector<unsigned>;

#define MIX(name)                                                          \
    __global__ void name(unsigned *to, const unsigned *from, unsigned add) \
    {                                                                      \
        int i = thread_index();                                            \
        to[i] = 3 * from[i] + from[max(i - 1, 0)] + add;                   \
    }

MIX(mix)
MIX(home_host_node)
MIX(home_pageable)
MIX(home_outlived)
MIX(home_changed)
MIX(home_shared)

__global__ void home_end_pointer(unsigned *to, const unsigned *from, const unsigned *end)
{
    to[thread_index()] = from + thread_index() < end ? from[thread_index()] + 1 : 0;
}

#define LAUNCH(kernel, stream, ...) kernel<<<N / THREADS, THREADS, 0, stream>>>(__VA_ARGS__)

static Values mixed(const Values &from, unsigned add)
{
    Values to(N);
    for (int i = 0; i < N; i++)
        to[i] = 3 * from[i] + from[std::max(i - 1, 0)] + add;
    return to;
}

// An array on the device, and what it should hold.
struct Array {
    Values want;
    unsigned *data;

    Array() : want(N)
    {
        for (unsigned &value : want)
            value = next_random();
        data = upload(want);
    }

    size_t wrong() const
    {
        CUDA(cudaDeviceSynchronize());
        return mismatches(data, want);
    }
};

static cudaStream_t new_stream()
{
    cudaStream_t stream;
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

template <class Calls> static cudaGraph_t capture(cudaStream_t stream, Calls calls)
{
    cudaGraph_t graph;
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    calls();
    CUDA(cudaStreamEndCapture(stream, &graph));
    return graph;
}

static cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned flags = 0)
{
    cudaGraphExec_t executable;
    CUDA(cudaGraphInstantiateWithFlags(&executable, graph, flags));
    return executable;
}

static void follow(cudaStream_t later, cudaStream_t earlier)
{
    cudaEvent_t event;
    CUDA(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    CUDA(cudaEventRecord(event, earlier));
    CUDA(cudaStreamWaitEvent(later, event));
}

// Two branches with every kind of node. Its launches must keep their order across two streams.
static size_t branches()
{
    Array a, b, c, d;
    unsigned *pinned;
    CUDA(cudaMallocHost(&pinned, BYTES));
    cudaStream_t main = new_stream(), side = new_stream();
    const size_t row = THREADS * sizeof(unsigned);
    cudaGraph_t graph = capture(main, [&] {
        follow(side, main);
        LAUNCH(mix, main, b.data, a.data, 1);
        LAUNCH(mix, side, c.data, a.data, 2);
        CUDA(cudaMemsetAsync(c.data + 5, 7, 8, side));
        CUDA(cudaMemset2DAsync(b.data, row, 9, 4, N / THREADS, main));
        follow(main, side);
        CUDA(cudaMemcpy2DAsync(b.data + 2, row, c.data + 5, row, 12, N / THREADS,
                               cudaMemcpyDeviceToDevice, main));
        CUDA(cudaMemcpyAsync(d.data, b.data, BYTES, cudaMemcpyDeviceToDevice, main));
        LAUNCH(mix, main, a.data, d.data, 3);
        CUDA(cudaMemcpyAsync(pinned, a.data, BYTES, cudaMemcpyDeviceToHost, main));
    });
    cudaGraphExec_t executable = instantiate(graph);
    CUDA(cudaGraphDestroy(graph));
    for (int step = 0; step < 12; step++) {
        CUDA(cudaGraphLaunch(executable, step % 3 ? main : side));
        b.want = mixed(a.want, 1);
        c.want = mixed(a.want, 2);
        c.want[5] = c.want[6] = 0x07070707;
        for (int i = 0; i < N; i += THREADS) {
            b.want[i] = 0x09090909;
            std::copy_n(&c.want[i + 5], 3, &b.want[i + 2]);
        }
        a.want = mixed(b.want, 3);
    }
    CUDA(cudaGraphExecDestroy(executable));
    CUDA(cudaStreamSynchronize(main));
    size_t wrong = !std::equal(a.want.begin(), a.want.end(), pinned);
    return wrong + a.wrong() + b.wrong() + c.wrong();
}

// The parameters of a node that launches a kernel like mix.
struct MixNode {
    unsigned *to, *from, add;
    void *values[3] = {&to, &from, &add};

    cudaKernelNodeParams params(void (*kernel)(unsigned *, const unsigned *, unsigned) = mix)
    {
        return {(void *)kernel, N / THREADS, THREADS, 0, values};
    }
};

// A graph that is built by hand and has a child. Its nodes are then changed, one by one.
static size_t updates()
{
    Array a, b, c;
    cudaStream_t stream = new_stream();
    cudaGraph_t graph, child = capture(stream, [&] { LAUNCH(mix, stream, a.data, c.data, 1); });
    cudaGraphNode_t kernel, set, copy, inner;
    MixNode node = {b.data, a.data, 2};
    cudaKernelNodeParams launch = node.params();
    cudaMemsetParams fill = {b.data, 0, 11, 4, 100, 1};
    CUDA(cudaGraphCreate(&graph, 0));
    // They are made in another order than they run in.
    CUDA(cudaGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, c.data, b.data, BYTES,
                                  cudaMemcpyDeviceToDevice));
    CUDA(cudaGraphAddChildGraphNode(&inner, graph, &copy, 1, child));
    CUDA(cudaGraphAddKernelNode(&kernel, graph, nullptr, 0, &launch));
    CUDA(cudaGraphAddMemsetNode(&set, graph, &kernel, 1, &fill));
    CUDA(cudaGraphAddDependencies(graph, &set, &copy, nullptr, 1));
    cudaGraphExec_t executable = instantiate(graph);
    size_t copied = N;
    for (int step = 0; step < 8; step++) {
        CUDA(cudaGraphLaunch(executable, stream));
        b.want = mixed(a.want, node.add);
        if (step != 5)
            std::fill_n(b.want.begin(), 100, fill.value);
        std::copy_n(b.want.begin(), copied, c.want.begin());
        a.want = mixed(c.want, 1);

        node.add = fill.value = 20 + step;
        copied -= 500;
        CUDA(cudaGraphExecKernelNodeSetParams(executable, kernel, &launch));
        CUDA(cudaGraphExecMemsetNodeSetParams(executable, set, &fill));
        CUDA(cudaGraphExecMemcpyNodeSetParams1D(
            executable, copy, c.data, b.data, copied * sizeof(unsigned), cudaMemcpyDeviceToDevice));
        CUDA(cudaGraphNodeSetEnabled(executable, set, step != 4));
    }
    return a.wrong() + b.wrong() + c.wrong();
}

// Each step is captured anew with other arguments, and updates the same executable graph.
static size_t recaptures()
{
    Array a, b;
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = nullptr;
    for (unsigned step = 0; step < 12; step++) {
        cudaGraph_t graph = capture(stream, [&] {
            LAUNCH(mix, stream, b.data, a.data, step);
            LAUNCH(mix, stream, a.data, b.data, 2 * step);
        });
        cudaGraphExecUpdateResultInfo result;
        if (executable)
            CUDA(cudaGraphExecUpdate(executable, graph, &result));
        else
            executable = instantiate(graph);
        CUDA(cudaGraphDestroy(graph));
        CUDA(cudaGraphLaunch(executable, stream));
        a.want = mixed(mixed(a.want, step), 2 * step);
    }
    return a.wrong();
}

static size_t allocations()
{
    Array a;
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(capture(stream, [&] {
        unsigned *first, *second;
        CUDA(cudaMallocAsync(&first, BYTES + 64, stream));
        LAUNCH(mix, stream, first + 16, a.data, 1);
        CUDA(cudaMallocAsync(&second, BYTES, stream));
        CUDA(cudaMemcpyAsync(second, first + 16, BYTES, cudaMemcpyDeviceToDevice, stream));
        CUDA(cudaFreeAsync(first, stream));
        CUDA(cudaMemsetAsync(second + 1, 0, 4, stream));
        LAUNCH(mix, stream, a.data, second, 2);
        CUDA(cudaFreeAsync(second, stream));
    }));
    for (int step = 0; step < 12; step++) {
        CUDA(cudaGraphLaunch(executable, stream));
        Values between = mixed(a.want, 1);
        between[1] = 0;
        a.want = mixed(between, 2);
    }
    return a.wrong();
}

// Graphs that only the driver can run, each between launches that are split.
static size_t obstacles()
{
    Array a, b;
    cudaStream_t stream = new_stream();
    size_t wrong = 0;
    // The graph makes b from a.
    auto run = [&](cudaGraphExec_t executable, auto model) {
        for (int step = 0; step < 2; step++) {
            LAUNCH(mix, stream, a.data, b.data, 1);
            CUDA(cudaGraphLaunch(executable, stream));
            b.want = model(mixed(b.want, 1));
            wrong += b.wrong();
        }
    };
    auto mix_with = [](unsigned add) { return [=](Values from) { return mixed(from, add); }; };

    std::atomic<int> calls{0};
    run(instantiate(capture(stream,
                            [&] {
                                LAUNCH(home_host_node, stream, b.data, a.data, 2);
                                CUDA(cudaLaunchHostFunc(
                                    stream, [](void *count) { ++*(std::atomic<int> *)count; },
                                    &calls));
                            })),
        mix_with(2));
    wrong += calls != 2;

    Values pageable(N);
    run(instantiate(capture(stream,
                            [&] {
                                LAUNCH(home_pageable, stream, b.data, a.data, 3);
                                CUDA(cudaMemcpyAsync(pageable.data(), b.data, BYTES,
                                                     cudaMemcpyDeviceToHost, stream));
                            })),
        mix_with(3));
    wrong += pageable != b.want;

    unsigned *own;
    auto outlived = [&] {
        CUDA(cudaMallocAsync(&own, BYTES, stream));
        LAUNCH(home_outlived, stream, own, a.data, 4);
        CUDA(cudaMemcpyAsync(b.data, own, BYTES, cudaMemcpyDeviceToDevice, stream));
    };
    run(instantiate(capture(stream, outlived), cudaGraphInstantiateFlagAutoFreeOnLaunch),
        mix_with(4));
    wrong += mismatches(own, b.want);

    auto compared = [&] {
        CUDA(cudaMallocAsync(&own, BYTES, stream));
        CUDA(cudaMemcpyAsync(own, a.data, BYTES, cudaMemcpyDeviceToDevice, stream));
        LAUNCH(home_end_pointer, stream, b.data, own, own + N / 2);
        CUDA(cudaFreeAsync(own, stream));
    };
    run(instantiate(capture(stream, compared)), [](Values values) {
        for (int i = 0; i < N; i++)
            values[i] = i < N / 2 ? values[i] + 1 : 0;
        return values;
    });

    // After an update of the whole graph, its nodes still go by the handles of the first.
    cudaGraph_t graphs[2];
    for (cudaGraph_t &graph : graphs)
        graph = capture(stream, [&] { LAUNCH(home_changed, stream, b.data, a.data, 5); });
    cudaGraphExec_t changed = instantiate(graphs[0]);
    cudaGraphExecUpdateResultInfo result;
    cudaGraphNode_t kernel;
    size_t count = 1;
    MixNode node = {b.data, a.data, 6};
    cudaKernelNodeParams launch = node.params(home_changed);
    CUDA(cudaGraphExecUpdate(changed, graphs[1], &result));
    CUDA(cudaGraphGetNodes(graphs[0], &kernel, &count));
    CUDA(cudaGraphExecKernelNodeSetParams(changed, kernel, &launch));
    run(changed, mix_with(6));
    return wrong;
}

static uint64_t pool_count(cudaMemPool_t pool, cudaMemPoolAttr attribute)
{
    uint64_t count;
    CUDA(cudaMemPoolGetAttribute(pool, attribute, &count));
    return count;
}

// Scratch arrays of changing sizes, from the default pool and from one of the program's.
static size_t pools()
{
    Array a;
    cudaStream_t stream = new_stream();
    cudaMemPool_t pool;
    cudaMemPoolProps properties = {
        cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    CUDA(cudaMemPoolCreate(&pool, &properties));
    size_t wrong = 0;
    for (int step = 0; step < 12; step++) {
        unsigned *first, *second;
        CUDA(cudaMallocAsync(&first, BYTES + 4 + 8 * step, stream));
        CUDA(cudaMallocFromPoolAsync(&second, BYTES, pool, stream));
        wrong += pool_count(pool, cudaMemPoolAttrUsedMemCurrent) != BYTES;
        LAUNCH(mix, stream, first, a.data, 1);
        LAUNCH(mix, stream, second, first, 2);
        CUDA(cudaFreeAsync(first, stream));
        LAUNCH(mix, stream, a.data, second, 3);
        CUDA(cudaFreeAsync(second, stream));
        a.want = mixed(mixed(mixed(a.want, 1), 2), 3);
    }
    wrong += a.wrong() + pool_count(pool, cudaMemPoolAttrUsedMemCurrent);
    wrong += pool_count(pool, cudaMemPoolAttrUsedMemHigh) < BYTES;
    CUDA(cudaMemPoolTrimTo(pool, 0));
    CUDA(cudaMemPoolDestroy(pool));
    return wrong;
}

static void hold(cudaStream_t stream, std::atomic<bool> &may_go)
{
    auto wait = [](void *flag) {
        while (!*(std::atomic<bool> *)flag)
            usleep(100);
    };
    CUDA(cudaLaunchHostFunc(stream, wait, &may_go));
}

// A stream is held up while it has yet to read a block that it has freed. No other may get that.
static size_t held_free()
{
    Array a, b;
    cudaStream_t held = new_stream(), other = new_stream();
    unsigned *first, *second;
    std::atomic<bool> may_go{false};
    CUDA(cudaMallocAsync(&first, BYTES, held));
    LAUNCH(mix, held, first, a.data, 1);
    hold(held, may_go);
    CUDA(cudaMemcpyAsync(a.data, first, BYTES, cudaMemcpyDeviceToDevice, held));
    CUDA(cudaFreeAsync(first, held));
    CUDA(cudaMallocAsync(&second, BYTES, other));
    CUDA(cudaMemcpyAsync(second, b.data, BYTES, cudaMemcpyDeviceToDevice, other));
    CUDA(cudaStreamSynchronize(other));
    Values got(N);
    CUDA(cudaMemcpyAsync(got.data(), second, BYTES, cudaMemcpyDeviceToHost, other));
    CUDA(cudaStreamSynchronize(other));
    CUDA(cudaFree(second)); // which does not wait, for such memory
    may_go = true;
    a.want = mixed(a.want, 1);
    return a.wrong() + (got != b.want);
}

// Launches return at once behind a held stream, though their nodes are more than that can queue.
// NVIDIA's driver itself blocks on so many, so this is for the CPU device.
static size_t held_graphs()
{
    Array a;
    unsigned *pinned;
    std::atomic<bool> may_go{false};
    cudaStream_t stream = new_stream();
    CUDA(cudaMallocHost(&pinned, 2 * sizeof *pinned));
    pinned[0] = 5;
    cudaGraphExec_t within_host = instantiate(capture(stream, [&] {
        CUDA(cudaMemcpyAsync(pinned + 1, pinned, sizeof *pinned, cudaMemcpyDefault, stream));
    }));
    cudaGraphExec_t sets = instantiate(capture(stream, [&] {
        for (int i = 0; i < 100; i++)
            CUDA(cudaMemsetAsync(a.data + i, 0, sizeof *a.data, stream));
    }));
    hold(stream, may_go);
    CUDA(cudaGraphLaunch(within_host, stream));
    for (int i = 0; i < 700; i++)
        CUDA(cudaGraphLaunch(sets, stream));
    may_go = true;
    std::fill_n(a.want.begin(), 100, 0);
    size_t wrong = a.wrong();
    return wrong + (pinned[1] != 5);
}

// Two threads launch graphs into one stream. Each graph must run as a whole.
static size_t threads()
{
    constexpr int LAUNCHES = 40;
    Array a, b;
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = capture(stream, [&] {
        CUDA(cudaMemcpyAsync(b.data, a.data, BYTES, cudaMemcpyDeviceToDevice, stream));
        LAUNCH(mix, stream, a.data, b.data, 1);
    });
    auto work = [&](cudaGraphExec_t executable) {
        for (int i = 0; i < LAUNCHES; i++)
            CUDA(cudaGraphLaunch(executable, stream));
    };
    cudaGraphExec_t first = instantiate(graph), second = instantiate(graph);
    std::thread other(work, first);
    work(second);
    other.join();
    for (int i = 0; i < 2 * LAUNCHES; i++)
        a.want = mixed(a.want, 1);
    return a.wrong();
}

__global__ void home_slowly(unsigned *out, int rounds, unsigned value)
{
    for (int i = 0; i < rounds; i++)
        out[1] = out[1] * 3 + (out[1] >> 7);
    out[0] = value;
}

// Another stream's kernels and host functions share managed memory while a capture is open.
static size_t beside_capture()
{
    static unsigned *managed, seen;
    auto look = [](void *) {
        usleep(20000);
        seen = 10 * seen + managed[0];
    };
    Array freed;
    cudaStream_t captured = new_stream(), other = new_stream();
    cudaGraph_t graph;
    CUDA(cudaMallocManaged(&managed, BYTES));
    managed[0] = 1;
    CUDA(cudaStreamBeginCapture(captured, cudaStreamCaptureModeRelaxed));
    CUDA(cudaFree(freed.data));
    for (unsigned value = 2; value < 5; value++) {
        CUDA(cudaLaunchHostFunc(other, look, nullptr));
        home_slowly<<<1, 1, 0, other>>>(managed, 2000000, value);
    }
    CUDA(cudaStreamEndCapture(captured, &graph));
    CUDA(cudaDeviceSynchronize());
    return (seen != 123) + (managed[0] != 4);
}

static size_t survives_reset()
{
    Array a;
    unsigned *kept;
    CUDA(cudaMallocAsync(&kept, BYTES, 0));
    LAUNCH(mix, 0, kept, a.data, 1);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaDeviceReset());
    Array first, second;
    return mismatches(kept, mixed(a.want, 1)) + first.wrong();
}

// The other process of `shared`.
static int borrow(int from_owner, int to_owner)
{
    cudaIpcMemHandle_t handle;
    unsigned *data, *again;
    if (read(from_owner, &handle, sizeof handle) != sizeof handle)
        return 1;
    CUDA(cudaIpcOpenMemHandle((void **)&data, handle, cudaIpcMemLazyEnablePeerAccess));
    CUDA(cudaIpcOpenMemHandle((void **)&again, handle, cudaIpcMemLazyEnablePeerAccess));
    CUDA(cudaIpcCloseMemHandle(again));
    LAUNCH(mix, 0, data, upload(download(data, N)), 2);
    CUDA(cudaIpcCloseMemHandle(data));
    return write(to_owner, "", 1) != 1 || again != data;
}

static size_t shared()
{
    int there[2], back[2], status;
    if (pipe(there) < 0 || pipe(back) < 0)
        return 1;
    pid_t other = fork();
    if (!other)
        _exit(close(there[1]) + borrow(there[0], back[1]));
    close(back[1]);
    Array a, b, c;
    cudaIpcMemHandle_t handle;
    void *own;
    LAUNCH(mix, 0, b.data, a.data, 1);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaIpcGetMemHandle(&handle, b.data));
    size_t wrong = !cudaIpcOpenMemHandle(&own, handle, cudaIpcMemLazyEnablePeerAccess);
    cudaGetLastError();
    wrong += write(there[1], &handle, sizeof handle) != sizeof handle;
    wrong += read(back[0], &status, 1) != 1 || waitpid(other, &status, 0) != other || status;
    LAUNCH(home_shared, 0, c.data, b.data, 3);
    LAUNCH(mix, 0, a.data, c.data, 4);
    a.want = mixed(mixed(mixed(mixed(a.want, 1), 2), 3), 4);
    return wrong + a.wrong();
}

static size_t attributes()
{
    Array a, b;
    cudaLaunchAttribute hints[5] = {{cudaLaunchAttributePriority},
                                    {cudaLaunchAttributeCooperative},
                                    {cudaLaunchAttributeMemSyncDomain},
                                    {cudaLaunchAttributeProgrammaticStreamSerialization},
                                    {cudaLaunchAttributeClusterDimension}};
    hints[4].val.clusterDim = {1, 1, 1};
    cudaLaunchConfig_t config = {N / THREADS, THREADS, 0, 0, hints, 5};
    CUDA(cudaLaunchKernelEx(&config, mix, b.data, a.data, 1u));
    b.want = mixed(a.want, 1);
    return b.wrong();
}

__host__ __device__ inline unsigned stirred(unsigned value, int rounds)
{
    for (int round = 0; round < rounds; round++)
        value = (value ^ value >> 15) * 2246822519u + round;
    return value;
}

__global__ void stir(unsigned *batch, int rounds)
{
    batch[threadIdx.x] = stirred(batch[threadIdx.x], rounds);
}

// Batches of one block go up and down in three streams, from and to one pinned array.
static size_t batches()
{
    constexpr int STREAMS = 3, ITEMS = 300, SIZE = 1024, ROUNDS = 1000;
    unsigned *host, *batch[STREAMS];
    cudaStream_t streams[STREAMS];
    CUDA(cudaMallocHost(&host, ITEMS * SIZE * sizeof *host));
    for (int i = 0; i < ITEMS * SIZE; i++)
        host[i] = i;
    for (int s = 0; s < STREAMS; s++) {
        streams[s] = new_stream();
        CUDA(cudaMalloc(&batch[s], SIZE * sizeof *host));
    }
    // RHAC holds a program back only so long behind a launch, and the first one compiles.
    stir<<<1, SIZE>>>(batch[0], 0);
    CUDA(cudaDeviceSynchronize());
    for (int item = 0, s = 0; item < ITEMS; s = ++item % STREAMS) {
        unsigned *part = host + item * SIZE;
        CUDA(cudaMemcpyAsync(batch[s], part, SIZE * sizeof *host, cudaMemcpyDefault, streams[s]));
        stir<<<1, SIZE, 0, streams[s]>>>(batch[s], ROUNDS);
        CUDA(cudaMemcpyAsync(part, batch[s], SIZE * sizeof *host, cudaMemcpyDefault, streams[s]));
    }
    CUDA(cudaDeviceSynchronize());
    size_t wrong = 0;
    for (int i = 0; i < ITEMS * SIZE; i += 97)
        wrong += host[i] != stirred(i, ROUNDS);
    return wrong;
}

// Runs rhac doctor while this program has the job's GPUs.
static size_t attached()
{
    Array a;
    return system("rhac doctor") != 0;
}

int main(int argc, char **argv)
{
    return run_case(argc, argv,
                    {{"branches", branches},
                     {"updates", updates},
                     {"recaptures", recaptures},
                     {"allocations", allocations},
                     {"obstacles", obstacles},
                     {"pools", pools},
                     {"held-free", held_free},
                     {"held-graphs", held_graphs},
                     {"threads", threads},
                     {"beside-capture", beside_capture},
                     {"survives-reset", survives_reset},
                     {"shared", shared},
                     {"attributes", attributes},
                     {"batches", batches},
                     {"attached", attached}});
}
