// scan [MiB] [rounds]: times the host's scan of memory that a kernel wrote. It is either managed,
// or copied to pageable memory first. Prints milliseconds, for the first round and the median one.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>

__global__ void fill(unsigned *data, size_t n, unsigned value)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        data[i] = value;
}

static void require(bool good, const char *what)
{
    if (!good) {
        fprintf(stderr, "scan: %s\n", what);
        exit(1);
    }
}

// `host` is where the scan reads; if that is not `device`, it is copied there.
static void measure(const char *name, unsigned *device, unsigned *host, size_t n, unsigned rounds)
{
    std::vector<double> times;
    for (unsigned round = 1; round <= rounds; round++) {
        fill<<<(n + 255) / 256, 256>>>(device, n, round);
        require(cudaDeviceSynchronize() == cudaSuccess, "the kernel failed");
        auto start = std::chrono::steady_clock::now();
        if (host != device)
            cudaMemcpy(host, device, n * sizeof *host, cudaMemcpyDeviceToHost);
        require(std::accumulate(host, host + n, (size_t)0) == n * round, "the sum is wrong");
        std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        times.push_back(time.count());
    }
    printf("%s_first=%.0f ", name, times[0]);
    std::sort(times.begin(), times.end());
    printf("%s=%.0f ", name, times[rounds / 2]);
}

int main(int argc, char **argv)
{
    size_t bytes = (size_t)(argc > 1 ? atoi(argv[1]) : 1024) << 20, n = bytes / sizeof(unsigned);
    int rounds = argc > 2 ? atoi(argv[2]) : 5;
    unsigned *plain, *managed, *pageable = (unsigned *)malloc(bytes);
    require(n > 0 && rounds > 0, "usage: scan [MiB] [rounds]");
    require(pageable && cudaMalloc(&plain, bytes) == cudaSuccess &&
                cudaMallocManaged(&managed, bytes) == cudaSuccess,
            "out of memory");
    measure("copied", plain, pageable, n, rounds);
    measure("managed", managed, managed, n, rounds);
    puts("");
}
