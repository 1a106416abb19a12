// cub-sums CASE [steps]: sums by CUB's kernels that have no usable PTX, between kernels that are
// split. This file is compiled twice: with WITHOUT_PTX for the sums, and without it for the rest.
#include "check.h"
#include <cstring>

// Each takes CUB's workspace, its size, the input, the result and the count.
void sum_all(void *, size_t &, const unsigned *, uint64_t *, int);
void sum_looked_up(void *, size_t &, const unsigned *, uint64_t *, int, const unsigned *table);

#ifdef WITHOUT_PTX
#include <cub/device/device_reduce.cuh>

struct identity { // as libcu++'s is named, but it reaches another array
    const unsigned *table;
    __device__ uint64_t operator()(unsigned index) const
    {
        return table[index];
    }
};

void sum_all(void *work, size_t &room, const unsigned *in, uint64_t *out, int n)
{
    CUDA(cub::DeviceReduce::Sum(work, room, in, out, n));
}

void sum_looked_up(void *work, size_t &room, const unsigned *in, uint64_t *out, int n,
                   const unsigned *table)
{
    CUDA(cub::DeviceReduce::TransformReduce(work, room, in, out, n, cuda::std::plus<>(),
                                            identity{table}, uint64_t(0)));
}
#else
__global__ void fill(unsigned *array, int n, unsigned first)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        array[i] = first + i;
}

int main(int argc, char **argv)
{
    bool looks_up = argc > 1 && strcmp(argv[1], "looked-up") == 0;
    const int n = argc > 1 && strcmp(argv[1], "large") == 0 ? 5 << 20 : 1 << 18;
    int steps = arg(argc, argv, 2, 4);
    // Only the middle third of `all` is summed.
    unsigned *all, *table, *part;
    uint64_t *sum = upload(std::vector<uint64_t>(1));
    size_t room, wrong = 0;
    void *work;
    CUDA(cudaMalloc(&all, 3 * n * sizeof *all));
    CUDA(cudaMalloc(&table, 2 * n * sizeof *table));
    part = all + n;
    sum_all(nullptr, room, part, sum, n);
    CUDA(cudaMalloc(&work, room));
    for (int step = 0; step < steps; step++) {
        fill<<<blocks(3 * n, 256), 256>>>(all, 3 * n, 0);
        fill<<<blocks(2 * n, 256), 256>>>(table, 2 * n, step);
        if (looks_up)
            sum_looked_up(work, room, part, sum, n, table);
        else
            sum_all(work, room, part, sum, n);
        uint64_t expected = (3ull * n - 1) * n / 2 + (looks_up ? (uint64_t)step * n : 0);
        wrong += download(sum, 1)[0] != expected;
    }
    return verdict("cub-sums", wrong, std::vector<char>(), 0);
}
#endif
