// overrun last: only the last thread of a launch writes far outside its allocation. Only for the
// CPU device.
#include "cases.h"

constexpr int N = 1 << 14;

__global__ void fill(int *data, int *stray)
{
    int i = thread_index();
    data[i] = i;
    if (i == N - 1)
        *stray = i;
}

static size_t last()
{
    int *data = upload(std::vector<int>(N)), value;
    fill<<<N / 256, 256>>>(data, data + (1 << 28));
    size_t wrong = cudaMemcpy(&value, data, 4, cudaMemcpyDeviceToHost) != cudaErrorIllegalAddress;
    return wrong + (cudaDeviceSynchronize() != cudaErrorIllegalAddress);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv, {{"last", last}});
}
