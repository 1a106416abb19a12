// Kernels that are split only in stages, as nvcc compiles them, and near misses that must not be.
#include "cases.h"
#include <algorithm>
#include <atomic>
#include <cmath>
#include <unistd.h>

constexpr int N = 1 << 16, BLOCKS = 8, THREADS = 64, STEPS = 3, CELLS = 40;

// Small whole numbers, whose floating-point sums are exact in any order.
__host__ __device__ inline int value_at(int i, int step)
{
    return (int)((i + step * N) * 2654435761u >> 22) - 500;
}

template <class T> __global__ void fill(T *values, int step)
{
    values[thread_index()] = value_at(thread_index(), step);
}

__global__ void dot(const double *a, const double *b, double *sums, int n)
{
    __shared__ double own[THREADS];
    own[threadIdx.x] = 0;
    for (int i = thread_index(); i < n; i += gridDim.x * blockDim.x)
        own[threadIdx.x] += a[i] * b[i];
    for (int offset = THREADS / 2; offset; offset /= 2) {
        __syncthreads();
        if (threadIdx.x < offset)
            own[threadIdx.x] += own[threadIdx.x + offset];
    }
    if (threadIdx.x == 0)
        sums[blockIdx.x] = own[0];
}

static size_t dots()
{
    double *a = upload(std::vector<double>(N)), *b = upload(std::vector<double>(N));
    double *sums = upload(std::vector<double>(BLOCKS));
    size_t wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        fill<<<N / THREADS, THREADS>>>(a, step);
        fill<<<N / THREADS, THREADS>>>(b, step + 9);
        dot<<<BLOCKS, THREADS>>>(a, b, sums, N - 77);
        std::vector<double> want(BLOCKS);
        for (int i = 0; i < N - 77; i++)
            want[i / THREADS % BLOCKS] += value_at(i, step) * value_at(i, step + 9);
        wrong += mismatches(sums, want);
    }
    return wrong;
}

// Each of these folds one thread's values into its two results.
struct Extremes {
    // A NaN replaces the first result and is replaced in turn, so that result depends on the order.
    __host__ __device__ static void fold(float2 &result, const float *values, size_t i)
    {
        float x = values[i] == 499 ? NAN : values[i];
        result = {result.x > x ? result.x : x, fminf(result.y, x)};
    }
};

struct Steered {
    __host__ __device__ static void fold(float2 &result, const float *values, size_t i)
    {
        result.x += values[i ^ ((int)result.x & 1)];
    }
};

struct Position {
    __host__ __device__ static void fold(float2 &result, const float *values, size_t i)
    {
        if (values[i] > result.x)
            result = {values[i], (float)i};
    }
};

template <class Fold> __global__ void reduce(const float *values, float2 *results, size_t n)
{
    float2 result = {-3, 3};
    for (size_t i = thread_index(); i < n; i += gridDim.x * blockDim.x)
        Fold::fold(result, values, i);
    results[thread_index()] = result;
}

template <class Fold> static size_t reduces()
{
    std::vector<float> host(N);
    float *values = upload(host);
    float2 *results = upload(std::vector<float2>(BLOCKS * THREADS));
    size_t wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        fill<<<N / THREADS, THREADS>>>(values, step);
        reduce<Fold><<<BLOCKS, THREADS>>>(values, results, N);
        std::vector<float2> got = download(results, BLOCKS * THREADS), want(got.size(), {-3, 3});
        for (int i = 0; i < N; i++)
            host[i] = value_at(i, step);
        for (int i = 0; i < N; i++)
            Fold::fold(want[i % want.size()], host.data(), i);
        for (size_t i = 0; i < want.size(); i++)
            wrong += (got[i].x != want[i].x && !(std::isnan(got[i].x) && std::isnan(want[i].x))) ||
                     got[i].y != want[i].y;
    }
    return wrong;
}

__constant__ int weight;

// Its arguments advance, and it uses a constant, a texture and pinned memory.
__global__ void log_sum(const int *values, cudaTextureObject_t bonus, int *log, int step)
{
    int sum = 0;
    for (int i = thread_index(); i < N; i += gridDim.x * blockDim.x)
        sum += weight * values[i];
    atomicAdd(&log[step], sum + tex1Dfetch<int>(bonus, blockIdx.x));
}

static size_t logs()
{
    constexpr int ENTRIES = 7;
    int *values = upload(std::vector<int>(N)), *log;
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {upload(std::vector<int>(BLOCKS, 5)), cudaCreateChannelDesc<int>(),
                           BLOCKS * sizeof(int)};
    cudaTextureDesc plain = {};
    cudaTextureObject_t bonus;
    CUDA(cudaCreateTextureObject(&bonus, &resource, &plain, nullptr));
    CUDA(cudaMallocHost(&log, ENTRIES * sizeof *log));
    std::vector<int> want(ENTRIES, 5 * BLOCKS * THREADS);
    std::fill_n(log, ENTRIES, 0);
    for (int step = 0; step < ENTRIES; step++) {
        CUDA(cudaMemcpyToSymbol(weight, &step, sizeof step));
        fill<<<N / THREADS, THREADS>>>(values, step);
        log_sum<<<BLOCKS, THREADS>>>(values, bonus, log, step);
        for (int i = 0; i < N; i++)
            want[step] += step * value_at(i, step);
    }
    CUDA(cudaDeviceSynchronize());
    return want != std::vector<int>(log, log + ENTRIES);
}

__device__ unsigned long long taken;

// The kernels below list the places of the positive values, in any order.
__global__ void list_by_variable(const int *values, int *list, int *, int *)
{
    for (int i = thread_index(); i < N; i += gridDim.x * blockDim.x) {
        unsigned long long slot = values[i] > 0 ? atomicAdd(&taken, 1) : N;
        if (slot < N)
            list[slot] = i;
    }
}

__global__ void list_by_block(const int *values, int *list, int *count, int *)
{
    __shared__ int own, first;
    if (threadIdx.x == 0)
        own = 0;
    __syncthreads();
    int i = thread_index(), slot = values[i] > 0 ? atomicAdd(&own, 1) : -1;
    __syncthreads();
    if (threadIdx.x == 0)
        first = atomicAdd(count, own);
    __syncthreads();
    if (slot >= 0)
        list[first + slot] = i;
}

// A result picks the next counter.
__global__ void list_by_chain(const int *values, int *list, int *count, int *others)
{
    int i = thread_index();
    if (values[i] <= 0)
        return;
    int slot = atomicAdd(count, 1);
    list[slot] = atomicAdd(&others[slot % CELLS], 1) < 0 ? -1 : i;
}

// Counting without the stores would take two slots for each value.
__global__ void list_by_marks(const int *values, int *list, int *count, int *marks)
{
#pragma unroll 1
    for (int i = thread_index(), round = 0; round < gridDim.y + 1; round++) {
        if (values[i] > 0 && !marks[i + round / 2]) {
            marks[i] = 1;
            list[atomicAdd(count, 1)] = i;
        }
    }
}

static size_t lists(void (*kernel)(const int *, int *, int *, int *), int blocks = N / THREADS)
{
    int *values = upload(std::vector<int>(N)), *list = upload(std::vector<int>(N));
    int *count = upload(std::vector<int>(1)), *others = upload(std::vector<int>(N));
    size_t wrong = 0;
    for (int step = 0; step < STEPS; step++) {
        unsigned long long total = 0;
        CUDA(cudaMemcpyToSymbol(taken, &total, sizeof total));
        CUDA(cudaMemset(count, 0, sizeof *count));
        CUDA(cudaMemset(others, 0, N * sizeof *others));
        fill<<<N / THREADS, THREADS>>>(values, step);
        kernel<<<blocks, THREADS>>>(values, list, count, others);
        CUDA(cudaMemcpyFromSymbol(&total, taken, sizeof total));
        std::vector<int> got = download(list, total + download(count, 1)[0]), want;
        for (int i = 0; i < N; i++)
            if (value_at(i, step) > 0)
                want.push_back(i);
        std::sort(got.begin(), got.end());
        wrong += got != want;
    }
    return wrong;
}

// For all that its code shows, it may read far beyond `values`.
__global__ void look_up(const double *values, const int *places, double *found)
{
    found[thread_index()] = values[places[thread_index()] & (4 * N - 1)];
}

// The scratch of the stages is allocated right after the last array.
static size_t reaches_scratch()
{
    int *places = upload(std::vector<int>(N, 7));
    double *found = upload(std::vector<double>(N)), *sums = upload(std::vector<double>(BLOCKS));
    double *values = upload(std::vector<double>(N));
    fill<<<N / THREADS, THREADS>>>(values, 0);
    dot<<<BLOCKS, THREADS>>>(values, values, sums, N);
    look_up<<<N / THREADS, THREADS>>>(values, places, found);
    return mismatches(found, std::vector<double>(N, value_at(7, 0)));
}

// Between its runs in stages, a launch runs at home while many allocations are made. RHAC has then
// seen that they do not concern the launch, but no longer knows that of its stages.
static size_t returns_from_home()
{
    double *values = upload(std::vector<double>(N)), *sums = upload(std::vector<double>(BLOCKS));
    fill<<<N / THREADS, THREADS>>>(values, 0);
    std::vector<double> want(BLOCKS);
    for (int i = 0; i < N; i++)
        want[i / THREADS % BLOCKS] += value_at(i, 0) * value_at(i, 0);
    size_t wrong = 0;
    for (int round = 0; round < 6; round++) {
        for (int i = 0; i < 30; i++)
            upload(std::vector<char>(1));
        // Nothing is offloaded while a host function is outstanding.
        std::atomic<bool> is_launched{false};
        auto hold = [](void *flag) {
            for (int naps = 0; naps < 4000 && !*static_cast<std::atomic<bool> *>(flag); naps++)
                usleep(1000);
        };
        CUDA(cudaMemset(sums, 0, BLOCKS * sizeof *sums));
        if (round != 0 && round != 5)
            CUDA(cudaLaunchHostFunc(0, hold, &is_launched));
        dot<<<BLOCKS, THREADS>>>(values, values, sums, N);
        is_launched = true;
        wrong += mismatches(sums, want);
    }
    return wrong;
}

__global__ void halve(int *values)
{
    values[thread_index()] /= 2;
}

// One launch that is split, and then one that is not.
static size_t stays_whole()
{
    int *values = upload(std::vector<int>(N, 2)), *list = upload(std::vector<int>(N));
    int *counts = upload(std::vector<int>(1 + CELLS));
    halve<<<N / THREADS, THREADS>>>(values);
    list_by_chain<<<N / THREADS, THREADS>>>(values, list, counts, counts + 1);
    return download(counts, 1)[0] != N;
}

int main(int argc, char **argv)
{
    return run_case(argc, argv,
                    {{"dot", dots},
                     {"log", logs},
                     {"beside", reaches_scratch},
                     {"returns", returns_from_home},
                     {"whole", stays_whole},
                     {"extremes", reduces<Extremes>},
                     {"unfoldable", [] { return reduces<Steered>() + reduces<Position>(); }},
                     {"slots", [] { return lists(list_by_variable, 37) + lists(list_by_block); }},
                     {"uncountable", [] { return lists(list_by_chain) + lists(list_by_marks); }}});
}
