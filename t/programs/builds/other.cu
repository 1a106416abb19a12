#include "check.h"
#include "common.h"

#ifdef __CUDACC_RDC__
__device__ int offset = 5;
__constant__ int factor;

__device__ int mirrored_index()
{
    return gridDim.x * blockDim.x - 1 - (blockIdx.x * blockDim.x + threadIdx.x);
}
#endif

// The other file has all three of these names too.
static __constant__ int bias;

static __device__ __noinline__ int adjust(int x)
{
    return x - bias;
}

static __global__ void step(int *data)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = adjust(data[i]);
}

void run_other(int *data)
{
    int seven = 7;
    CUDA(cudaMemcpyToSymbol(bias, &seven, sizeof seven));
    step<<<BLOCKS, THREADS>>>(data);
    add_index<<<BLOCKS, THREADS>>>(data);
}
