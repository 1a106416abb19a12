// toolkit: CUB and cuFFT between split kernels. Link with -lcufft; needs a GPU.
#include "cases.h"
#include <cub/device/device_scan.cuh>
#include <cufft.h>

constexpr int N = 1 << 18;

__global__ void add_index(unsigned *data)
{
    data[thread_index()] += thread_index();
}

static size_t scan()
{
    std::vector<unsigned> want(N, 3);
    unsigned *data = upload(want), sum = 0;
    void *space = nullptr;
    size_t size = 0;
    CUDA(cub::DeviceScan::InclusiveSum(space, size, data, data, N));
    CUDA(cudaMalloc(&space, size));
    add_index<<<N / 256, 256>>>(data);
    CUDA(cub::DeviceScan::InclusiveSum(space, size, data, data, N));
    add_index<<<N / 256, 256>>>(data);
    for (int i = 0; i < N; i++)
        want[i] = (sum += 3 + i) + i;
    return mismatches(data, want);
}

__global__ void wave(double2 *signal, int frequency)
{
    int i = thread_index();
    sincospi(2.0 * frequency * i / N, &signal[i].y, &signal[i].x);
}

__global__ void magnitude(const double2 *spectrum, unsigned *out)
{
    int i = thread_index();
    out[i] = (unsigned)(hypot(spectrum[i].x, spectrum[i].y) + 0.5);
}

static size_t transform()
{
    std::vector<unsigned> want(N);
    unsigned *out = upload(want);
    double2 *signal = upload(std::vector<double2>(N));
    cufftHandle plan;
    size_t wrong = cufftPlan1d(&plan, N, CUFFT_Z2Z, 1) != CUFFT_SUCCESS;
    wave<<<N / 256, 256>>>(signal, 200000);
    wrong += cufftExecZ2Z(plan, signal, signal, CUFFT_FORWARD) != CUFFT_SUCCESS;
    magnitude<<<N / 256, 256>>>(signal, out);
    want[200000] = N;
    return wrong + mismatches(out, want);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv, {{"cub", scan}, {"cufft", transform}});
}
