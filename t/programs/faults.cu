// faults NAME: runs a kernel that faults, and checks the error and that it lasts until a reset.
// Faults that a GPU may miss or hang on are refused there.
#include <cassert>
#include <string>

#include "expect.h"

__global__ void store(int *memory, long index)
{
    memory[index] = 1;
}

__global__ void misalign(int *memory, long offset)
{
    memory[8] = *(int *)((char *)memory + offset);
}

__global__ void overrun_shared(int *memory, long index)
{
    __shared__ int values[4];
    values[index] = 1;
    __syncthreads();
    *memory = values[threadIdx.x];
}

__global__ void overrun_local(int *memory, long index)
{
    int values[8] = {};
    values[index] = 1;
    *memory = values[*memory];
}

__device__ __noinline__ int descend(int *memory, long depth)
{
    return depth ? descend(memory, depth - 1) * memory[depth % 8] + 1 : 0;
}

__global__ void recurse(int *memory, long depth)
{
    *memory = descend(memory, depth);
}

__global__ void fail_assertion(int *, long block)
{
    assert(blockIdx.x != block);
}

__global__ void trap(int *, long)
{
    __trap();
}

__global__ void deadlock(int *, long)
{
    if (threadIdx.x < 32)
        asm volatile("bar.sync 1;");
    else
        asm volatile("bar.sync 2;");
}

static const struct {
    std::string name;
    void (*kernel)(int *, long);
    long argument;
    cudaError_t error;
    bool cpu_only;
} faults[] = {
    {"wild", store, 1l << 44, cudaErrorIllegalAddress},
    {"misaligned", misalign, 2, cudaErrorMisalignedAddress},
    {"assert", fail_assertion, 1, cudaErrorAssert},
    {"trap", trap, 0, cudaErrorLaunchFailure},
    {"shared", overrun_shared, 1 << 20, cudaErrorIllegalAddress},
    {"past-end", store, 100, cudaErrorIllegalAddress, true},
    {"local", overrun_local, 8, cudaErrorIllegalAddress, true},
    {"stack", recurse, 1l << 40, cudaErrorIllegalAddress, true},
    {"deadlock", deadlock, 0, cudaErrorLaunchFailure, true},
};

int main(int argc, char **argv)
{
    cudaDeviceProp device;
    CUDA(cudaGetDeviceProperties(&device, 0));
    for (const auto &fault : faults) {
        if (argc != 2 || fault.name != argv[1] || (fault.cpu_only && !strstr(device.name, "CPU")))
            continue;
        int *memory = upload(std::vector<int>(100)), value;
        fault.kernel<<<2, 64>>>(memory, fault.argument);
        EXPECT_EQ(cudaDeviceSynchronize(), fault.error);
        EXPECT_EQ(cudaGetLastError(), fault.error);
        EXPECT_EQ(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost), fault.error);
        EXPECT_EQ(cudaMalloc(&memory, 4), fault.error);
        // Whether a GPU recovers within the process depends on its driver.
        if (strstr(device.name, "CPU")) {
            CUDA(cudaDeviceReset());
            cudaGetLastError();
            EXPECT_EQ(results_of(store, 1, 1, 1, 0l)[0], 1);
        }
        return conclude("faults");
    }
    fprintf(stderr, "faults: name one fault that this device can show\n");
    return 2;
}
