// Kernels for rhac mapa. A comment "home: NAME: TEXT" marks the line that keeps one on one GPU.
#include <cassert>
#include <cstdio>

__device__ int total;
__constant__ float scale;

namespace physics
{
template <typename T> __global__ void axpy(T a, const T *x, T *y, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = a * x[i];
}
template __global__ void axpy<double>(double, const double *, double *, int);
} // namespace physics

extern "C" {

__global__ void f()
{
}

__global__ void block_sum(const float *in, float *out)
{
    extern __shared__ float sums[];
    __shared__ int arrived;
    float sum = in[blockIdx.x * blockDim.x + threadIdx.x];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    ((volatile float *)sums)[threadIdx.x] = sum;
    atomicAdd(&arrived, 1);
    __syncthreads();
    if (threadIdx.x == 0)
        out[blockIdx.x] = sums[0] + sums[32];
}

__global__ void trigonometry(float *a, double *b)
{
    a[blockIdx.x] = sinf(a[blockIdx.x]);
    b[blockIdx.x] = cos(b[blockIdx.x]) + pow(b[blockIdx.x], 1.5);
}

__global__ void local_table(int *a)
{
    const int primes[] = {2,  3,  5,  7,  11, 13, 17, 19, 23, 29,
                          31, 37, 41, 43, 47, 53, 59, 61, 67, 71};
    a[blockIdx.x] = primes[a[blockIdx.x]] + "text"[threadIdx.x];
}

__device__ __noinline__ void clear(int *a)
{
    a[blockIdx.x] = 0;
}

__global__ void with_call(int *a)
{
    clear(a);
}

__global__ void counts(int *a)
{
    atomicAdd(a, 1); // home: counts: has an atomic operation on global memory
}

__global__ void fences(int *a)
{
    __threadfence(); // home: fences: has a memory fence
}

__global__ void polls(volatile int *a)
{
    a[1] = a[0]; // home: polls: has a volatile or ordered access to global memory
}

__global__ void device_variable(int *a)
{
    *a = total; // home: device_variable: uses the __device__ variable total
}

__global__ void constant_variable(float *a)
{
    *a = scale; // home: constant_variable: uses the __constant__ variable scale
}

__global__ void prints(int *a)
{
    printf("%s\n", "text"); // home: prints: calls printf
}

__global__ void asserts(int *a)
{
    assert(a); // home: asserts: calls assert
}

__global__ void chases(int **rows)
{
    rows[blockIdx.x][threadIdx.x] = 0; // home: chases: uses a pointer or 64-bit offset loaded
}

__global__ void times(long long *a)
{
    *a = clock64(); // home: times: reads the GPU's clock
}

__global__ void allocates(void **a)
{
    *a = malloc(8); // home: allocates: .*malloc
}

__global__ void samples(cudaTextureObject_t texture, float *a)
{
    *a = tex1Dfetch<float>(texture, 0); // home: samples: uses textures
}

__device__ int fibonacci(int n)
{
    return n < 2 ? n
                 : fibonacci(n - 1) + fibonacci(n - 2); // home: recurses: makes a recursive call
}

__global__ void recurses(int *a)
{
    *a = fibonacci(*a);
}
}

int main()
{
}
