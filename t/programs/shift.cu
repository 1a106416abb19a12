// shift [quarter]: an array of four quarters is added to another, one quarter further on. Then it
// is rewritten, and added one quarter further back. So each of four ranks needs all of a
// neighbour's part.
#include "check.h"

__host__ __device__ inline unsigned value_at(size_t i, unsigned salt)
{
    return (i + salt) * 2654435761u;
}

__global__ void fill(unsigned *out, unsigned salt)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = value_at(i, salt);
}

// Adds in[i + offset] to out[i], if that lies within the array.
__global__ void add(const unsigned *in, unsigned *out, long offset, long n)
{
    long i = (long)blockIdx.x * blockDim.x + threadIdx.x;
    if (i + offset >= 0 && i + offset < n)
        out[i] += in[i + offset];
}

int main(int argc, char **argv)
{
    long quarter = arg(argc, argv, 1, 1024), n = 4 * quarter;
    unsigned *in, *out;
    for (unsigned **each : {&in, &out}) {
        CUDA(cudaMalloc(each, n * sizeof(unsigned)));
        fill<<<n / 256, 256>>>(*each, 1);
    }

    double start = device_seconds();
    add<<<n / 256, 256>>>(in, out, -quarter, n);
    fill<<<n / 256, 256>>>(in, 2);
    add<<<n / 256, 256>>>(in, out, quarter, n);
    double seconds = device_seconds() - start;

    std::vector<unsigned> result = download(out, n);
    size_t wrong = 0;
    for (long i = 0; i < n; i++)
        wrong += result[i] != value_at(i, 1) + (i >= quarter ? value_at(i - quarter, 1) : 0) +
                                  (i + quarter < n ? value_at(i + quarter, 2) : 0);
    return verdict("shift", wrong, result, seconds);
}
