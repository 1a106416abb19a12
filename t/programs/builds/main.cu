#include "common.h"
#include "expect.h"

#ifndef __CUDACC_RDC__
static __device__ int offset = 5;
static __constant__ int factor;

static __device__ int mirrored_index()
{
    return gridDim.x * blockDim.x - 1 - (blockIdx.x * blockDim.x + threadIdx.x);
}
#endif

static __constant__ int bias = 1000;

static __device__ __noinline__ int adjust(int x)
{
    return x + bias;
}

static __global__ void step(int *data)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = adjust(i);
}

__global__ void mirror(const int *in, int *out)
{
    out[blockIdx.x * blockDim.x + threadIdx.x] = in[mirrored_index()] * factor + offset;
}

int main()
{
    int *data = upload(std::vector<int>(COUNT)), *out = upload(std::vector<int>(COUNT)), three = 3;
    CUDA(cudaMemcpyToSymbol(factor, &three, sizeof three));
    step<<<BLOCKS, THREADS>>>(data);
    add_index<<<BLOCKS, THREADS>>>(data);
    run_other(data);
    mirror<<<BLOCKS, THREADS>>>(data, out);
    CUDA(cudaGetLastError());
    std::vector<int> results = download(out, COUNT);
    for (int i = 0; i < COUNT; i++)
        EXPECT_EQ(results[COUNT - 1 - i], (i + 1000 + 2 * i * i - 7) * 3 + 5);
    return conclude("builds");
}
