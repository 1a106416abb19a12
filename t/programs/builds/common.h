// A program of two files, which is built in many ways. With -rdc=true they share device code.
#pragma once

enum { BLOCKS = 12, THREADS = 64, COUNT = BLOCKS * THREADS };

template <class T> __device__ __noinline__ T square(T x)
{
    return x * x;
}

template <class T> __global__ void add_index(T *data)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] += square<T>(i);
}

#ifdef __CUDACC_RDC__
extern __device__ int offset;
extern __constant__ int factor;
__device__ int mirrored_index();
#endif

void run_other(int *data);
