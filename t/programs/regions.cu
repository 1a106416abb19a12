// Kernels over a list of elements that is sorted by material, so that each block has elements from
// all over the arrays. The near misses give wrong results if their threads go by their indices.
#include "cases.h"
#include <algorithm>

constexpr int ROW = 256, N = 256 * ROW, THREADS = 64, BLOCKS = N / THREADS, MATERIALS = 5,
              STEPS = 6;

static std::vector<int> sorted_by_material()
{
    std::vector<int> list(N);
    for (int i = 0; i < N; i++)
        list[i] = i;
    std::stable_sort(list.begin(), list.end(), [](int a, int b) {
        return a / 7 * 2654435761u % MATERIALS < b / 7 * 2654435761u % MATERIALS;
    });
    return list;
}

__global__ void carry_over(unsigned *now, const unsigned *next)
{
    now[thread_index()] += next[thread_index()];
}

// Each of these does the work of thread i.
struct Neighbours {
    __host__ __device__ static void run(int i, int *list, const unsigned *now, unsigned *next)
    {
        int element = list[i];
        next[element] += now[element < ROW ? element : element - ROW] + i;
    }
};

// A part that saw the new index would run the thread a second time.
struct RewritesList {
    __host__ __device__ static void run(int i, int *list, const unsigned *now, unsigned *next)
    {
        int element = list[i];
        next[element] += now[element];
        list[i] = (element + N / 2) % N;
    }
};

// Every part would count.
struct CountsFirst {
    __host__ __device__ static void run(int i, int *list, const unsigned *now, unsigned *next)
    {
        next[N + i]++;
        next[list[i]] += now[i];
    }
};

template <class Work> __global__ void update(int *list, const unsigned *now, unsigned *next)
{
    Work::run(thread_index(), list, now, next);
}

// The threads of a block need each other.
__global__ void update_reversed(int *list, const unsigned *now, unsigned *next)
{
    __shared__ unsigned values[THREADS];
    int element = list[thread_index()];
    values[threadIdx.x] = now[element];
    __syncthreads();
    next[element] += values[THREADS - 1 - threadIdx.x];
}

struct Reversed {
    static void run(int i, int *list, const unsigned *now, unsigned *next)
    {
        next[list[i]] += now[list[i ^ (THREADS - 1)]];
    }
};

template <class Work>
static size_t updates(int steps, void (*kernel)(int *, const unsigned *, unsigned *))
{
    std::vector<int> list = sorted_by_material();
    std::vector<unsigned> now(N, 1), next(2 * N);
    int *device_list = upload(list);
    unsigned *device_now = upload(now), *device_next = upload(next);
    for (int step = 0; step < steps; step++) {
        carry_over<<<BLOCKS, THREADS>>>(device_now, device_next);
        kernel<<<BLOCKS, THREADS>>>(device_list, device_now, device_next);
        for (int i = 0; i < N; i++)
            now[i] += next[i];
        for (int i = 0; i < N; i++)
            Work::run(i, list.data(), now.data(), next.data());
    }
    return mismatches(device_next, next);
}

static size_t near_misses()
{
    return updates<RewritesList>(3, update<RewritesList>) +
           updates<CountsFirst>(3, update<CountsFirst>) + updates<Reversed>(3, update_reversed);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv,
                    {{"neighbours", [] { return updates<Neighbours>(STEPS, update<Neighbours>); }},
                     {"entangled", near_misses}});
}
