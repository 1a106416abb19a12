// Loops that stride over the grid and store, as nvcc compiles them. Their iterations are split
// where none needs another, and the near misses give wrong results if theirs are.
#include "cases.h"
#include <algorithm>

constexpr int ROW = 600, N = 110 * ROW, BLOCKS = 8, THREADS = 64, STRIDE = BLOCKS * THREADS;
constexpr int STEPS = 6;

#define EACH_INDEX(i, n) for (int i = thread_index(); i < (n); i += gridDim.x * blockDim.x)

static std::vector<unsigned> noise(size_t count)
{
    std::vector<unsigned> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = (i + 1) * 2654435761u >> 12;
    return values;
}

__host__ __device__ inline unsigned smoothed(const unsigned *in, int i)
{
    return i < ROW || i >= N - ROW ? in[i] : (in[i - ROW] + 2 * in[i] + in[i + ROW]) / 4;
}

__global__ void smooth(const unsigned *in, unsigned *out)
{
    EACH_INDEX (i, N)
        out[i] = smoothed(in, i);
}

__global__ void smooth_and_sum(const unsigned *in, unsigned *out, unsigned *total)
{
    unsigned sum = 0;
    EACH_INDEX (i, N)
        sum += out[i] = smoothed(in, i);
    atomicAdd(total, sum);
}

template <bool SUMS> static size_t stencil()
{
    std::vector<unsigned> want = noise(N), next(N), sum(1);
    unsigned *in = upload(want), *out = upload(next), *total = upload(sum);
    for (int step = 0; step < STEPS; step++) {
        if (SUMS)
            smooth_and_sum<<<BLOCKS, THREADS>>>(in, out, total);
        else
            smooth<<<BLOCKS, THREADS>>>(in, out);
        std::swap(in, out);
        for (int i = 0; i < N; i++)
            sum[0] += SUMS * (next[i] = smoothed(want.data(), i));
        want.swap(next);
    }
    return mismatches(in, want) + mismatches(total, sum);
}

// A matrix in the ELL format: entry j of each row is in a plane of its own, and -1 is no column.
__global__ void multiply(const int *columns, int width, const unsigned *x, unsigned *y)
{
    EACH_INDEX (row, N) {
        unsigned sum = 0;
        for (int j = 0; j < width; j++)
            sum += columns[j * N + row] < 0 ? 0 : x[columns[j * N + row]];
        y[row] = sum;
    }
}

__global__ void add(unsigned *x, const unsigned *y)
{
    EACH_INDEX (i, N)
        x[i] += y[i];
}

static size_t sparse()
{
    constexpr int WIDTH = 41; // so the vector is a small part of what a launch reads
    std::vector<int> columns(WIDTH * N);
    for (int i = 0; i < WIDTH * N; i++) {
        int column = i % N + (i / N - WIDTH / 2) * (ROW / (WIDTH / 2));
        columns[i] = column < 0 || column >= N ? -1 : column;
    }
    std::vector<unsigned> want = noise(N);
    int *matrix = upload(columns);
    unsigned *x = upload(want), *y = upload(want);
    for (int step = 0; step < STEPS; step++) {
        multiply<<<BLOCKS, THREADS>>>(matrix, WIDTH, x, y);
        add<<<BLOCKS, THREADS>>>(x, y);
        std::vector<unsigned> old = want;
        for (int i = 0; i < WIDTH * N; i++)
            want[i % N] += columns[i] < 0 ? 0 : old[columns[i]];
    }
    return mismatches(x, want);
}

// One allocation holds two fields, whose first and last rows are ghost cells.
__global__ void advance_fields(unsigned *fields)
{
    int i = thread_index();
    if (i >= ROW && i < N - ROW) {
        fields[i] += 3;
        fields[N + i] += fields[i];
    }
}

__global__ void largest_in_fields(const unsigned *fields, unsigned *largest)
{
    unsigned own = 0;
    EACH_INDEX (i, N) {
        if (i >= ROW && i < N - ROW)
            own = max(own, fields[i] ^ fields[N + i]);
    }
    atomicMax(largest, own);
}

static size_t fields()
{
    std::vector<unsigned> host = noise(2 * N), want(1);
    unsigned *device = upload(host), *largest = upload(want);
    for (int step = 0; step < STEPS; step++) {
        advance_fields<<<(N + THREADS - 1) / THREADS, THREADS>>>(device);
        largest_in_fields<<<BLOCKS, THREADS>>>(device, largest);
        for (int i = ROW; i < N - ROW; i++) {
            host[N + i] += host[i] += 3;
            want[0] = std::max(want[0], host[i] ^ host[N + i]);
        }
    }
    return mismatches(largest, want);
}

// Each block sums a run of its own, and the last one to finish adds up the blocks.
__global__ void sum_runs(const unsigned *values, unsigned *sums, unsigned *finished)
{
    __shared__ unsigned own[THREADS];
    unsigned sum = 0, run = N / gridDim.x;
    for (unsigned i = blockIdx.x * run + threadIdx.x; i < (blockIdx.x + 1) * run; i += blockDim.x)
        sum += values[i];
    own[threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.x)
        return;
    for (int i = 1; i < THREADS; i++)
        sum += own[i];
    sums[blockIdx.x] = sum;
    __threadfence();
    if (atomicInc(finished, gridDim.x - 1) == gridDim.x - 1)
        for (int block = 0; block < BLOCKS; block++)
            sums[BLOCKS] += ((volatile unsigned *)sums)[block];
}

__global__ void increment(unsigned *values)
{
    if (thread_index() < N)
        values[thread_index()]++;
}

static size_t runs()
{
    std::vector<unsigned> host = noise(N), want(1);
    unsigned *values = upload(host), *sums = upload(std::vector<unsigned>(BLOCKS + 1));
    unsigned *finished = upload(want);
    for (int step = 0; step < STEPS; step++) {
        increment<<<(N + THREADS - 1) / THREADS, THREADS>>>(values);
        sum_runs<<<BLOCKS, THREADS>>>(values, sums, finished);
        for (unsigned &value : host)
            want[0] += ++value;
    }
    return mismatches(sums + BLOCKS, want);
}

__global__ void fill_large(unsigned *values, size_t count)
{
    for (size_t i = thread_index(); i < count; i += gridDim.x * blockDim.x)
        values[i] = i;
}

__global__ void triple_large(unsigned *values, size_t count)
{
    for (size_t i = thread_index(); i < count; i += gridDim.x * blockDim.x)
        values[i] *= 3;
}

__global__ void sum_large(const unsigned *values, size_t count, unsigned *total)
{
    unsigned sum = 0;
    for (size_t i = thread_index(); i < count; i += gridDim.x * blockDim.x)
        sum += values[i];
    atomicAdd(total, sum);
}

static size_t large()
{
    constexpr size_t COUNT = 13 << 20;
    unsigned *values;
    CUDA(cudaMalloc(&values, COUNT * sizeof *values));
    fill_large<<<BLOCKS, THREADS>>>(values, COUNT);
    std::vector<unsigned> want(COUNT), sum(1);
    unsigned *total = upload(sum);
    for (int step = 0; step < 2; step++) {
        triple_large<<<BLOCKS, THREADS>>>(values, COUNT);
        sum_large<<<BLOCKS, THREADS>>>(values, COUNT, total);
    }
    for (size_t i = 0; i < COUNT; i++)
        sum[0] += 3 * i + (want[i] = 9 * i);
    return mismatches(values, want) + mismatches(total, sum);
}

// In each of these, one thread's iterations depend on each other through memory.
struct ReadsLastWrite {
    __host__ __device__ static void run(unsigned *a, int first, int stride)
    {
#pragma unroll 1
        for (int i = first + stride; i < N; i += stride)
            a[i] += a[i - STRIDE];
    }
};

struct ReadsNextWrite {
    __host__ __device__ static void run(unsigned *a, int first, int stride)
    {
#pragma unroll 1
        for (int i = first; i < N - stride; i += stride)
            a[i] = a[i + STRIDE] + 1;
    }
};

struct WritesTwice {
    __host__ __device__ static void run(unsigned *a, int first, int stride)
    {
#pragma unroll 1
        for (int i = first; i < N - stride; i += stride) {
            a[i] = i;
            a[i + STRIDE] = 0;
        }
    }
};

// The value from before the loop is needed after it.
struct KeepsOldValue {
    __host__ __device__ static void run(unsigned *a, int first, int stride)
    {
        unsigned old = a[first], sum = 0;
#pragma unroll 1
        for (int i = first; i < N; i += stride)
            sum += ++a[i];
        a[N + first] += (sum ^ 5) * old;
    }
};

template <class Loop> __global__ void dependent(unsigned *a)
{
    Loop::run(a, thread_index(), gridDim.x * blockDim.x);
}

template <class Loop> static size_t depends()
{
    std::vector<unsigned> want = noise(N + STRIDE);
    unsigned *a = upload(want);
    for (int step = 0; step < 2; step++) {
        increment<<<(N + THREADS - 1) / THREADS, THREADS>>>(a);
        dependent<Loop><<<BLOCKS, THREADS>>>(a);
        for (int i = 0; i < N; i++)
            want[i]++;
        for (int thread = 0; thread < STRIDE; thread++)
            Loop::run(want.data(), thread, STRIDE);
    }
    return mismatches(a, want);
}

static size_t near_misses()
{
    return depends<ReadsLastWrite>() + depends<ReadsNextWrite>() + depends<WritesTwice>() +
           depends<KeepsOldValue>();
}

int main(int argc, char **argv)
{
    return run_case(argc, argv,
                    {{"stencil", stencil<false>},
                     {"fused", stencil<true>},
                     {"sparse", sparse},
                     {"fields", fields},
                     {"runs", runs},
                     {"large", large},
                     {"dependent", near_misses}});
}
