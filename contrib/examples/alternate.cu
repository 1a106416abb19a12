// alternate [rounds]: times a tiny kernel that can be split, one that cannot, and the two in turn.
// Prints microseconds per launch. The kernels share no data that a launch has to move.
#include <chrono>
#include <cstdio>
#include <cstdlib>

__global__ void splittable(int *data)
{
    data[blockIdx.x * blockDim.x + threadIdx.x] += 1;
}

// A grid of one block always runs at home.
__global__ void whole(int *data)
{
    data[threadIdx.x] += 1;
}

template <class Round> static double microseconds(int rounds, Round round)
{
    std::chrono::steady_clock::time_point start;
    for (int i = -100; i < rounds; i++) {
        if (i == 0 && cudaDeviceSynchronize() == cudaSuccess)
            start = std::chrono::steady_clock::now();
        round();
    }
    if (cudaError_t error = cudaDeviceSynchronize()) {
        fprintf(stderr, "alternate: %s\n", cudaGetErrorString(error));
        exit(1);
    }
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return time.count() / rounds;
}

int main(int argc, char **argv)
{
    int rounds = argc > 1 ? atoi(argv[1]) : 2000, *a, *b;
    cudaMalloc(&a, 64 * 32 * sizeof *a);
    cudaMalloc(&b, 32 * sizeof *b);
    auto split = [=] { splittable<<<64, 32>>>(a); };
    auto home = [=] { whole<<<1, 32>>>(b); };
    printf("home=%.1f", microseconds(rounds, home));
    printf(" split=%.1f", microseconds(rounds, split));
    printf(" both=%.1f\n", microseconds(rounds, [=] { split(), home(); }));
}
