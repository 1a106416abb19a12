// The runtime's calls: copies, streams, events, host memory, attributes and errors.
#include <atomic>
#include <thread>

#include "expect.h"

__device__ int counter = 5;

__global__ void __launch_bounds__(256) add(int *values, int amount)
{
    values[threadIdx.x] += amount;
}

__global__ void tiled(int *values)
{
    __shared__ int tile[100];
    tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[99 - threadIdx.x] + counter;
}

static std::vector<unsigned char> random_bytes(size_t count)
{
    std::vector<unsigned char> bytes(count);
    for (unsigned char &byte : bytes)
        byte = next_random();
    return bytes;
}

static void test_device()
{
    int count, major;
    cudaDeviceProp device;
    CUDA(cudaGetDeviceCount(&count));
    CUDA(cudaGetDeviceProperties(&device, 0));
    CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
    EXPECT(count >= 1 && device.major == major && device.warpSize == 32);
    EXPECT(device.sharedMemPerBlock == 48 << 10 && device.maxThreadsDim[2] == 64);
    EXPECT_EQ(cudaSetDevice(count), cudaErrorInvalidDevice);
    EXPECT_EQ(cudaPeekAtLastError(), cudaErrorInvalidDevice);
    EXPECT_EQ(cudaGetLastError(), cudaErrorInvalidDevice);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT(!strcmp(cudaGetErrorName(cudaErrorNotReady), "cudaErrorNotReady"));
    EXPECT(!strcmp(cudaGetErrorString(cudaErrorMemoryAllocation), "out of memory"));
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    cudaSharedMemConfig banks;
    CUDA(cudaDeviceSetSharedMemConfig(cudaSharedMemBankSizeEightByte));
    CUDA(cudaDeviceGetSharedMemConfig(&banks));
    EXPECT_EQ(banks, cudaSharedMemBankSizeFourByte);
}

static void test_boxes()
{
    const size_t width = 30, height = 7, depth = 5;
    std::vector<unsigned char> want = random_bytes(width * height * depth), got(want.size());
    cudaPitchedPtr device;
    CUDA(cudaMalloc3D(&device, {width, height, depth}));
    cudaMemcpy3DParms in = {}, inside = {};
    in.srcPtr = {want.data(), width, width, height};
    in.dstPtr = inside.srcPtr = inside.dstPtr = device;
    in.extent = {width, height, depth};
    in.kind = cudaMemcpyHostToDevice;
    CUDA(cudaMemcpy3D(&in));

    inside.srcPos = {1, 2, 0};
    inside.dstPos = {11, 3, 3};
    inside.extent = {9, 4, 2};
    inside.kind = cudaMemcpyDefault;
    CUDA(cudaMemcpy3DAsync(&inside));
    CUDA(cudaMemset3D(device, 0xab, {3, 2, 4}));
    CUDA(cudaMemset2DAsync((char *)device.ptr + 28, device.pitch, 1, 2, 9));
    CUDA(cudaMemcpy2D(got.data(), width, device.ptr, device.pitch, width, height * depth,
                      cudaMemcpyDeviceToHost));

    auto at = [&](size_t x, size_t y, size_t z) { return &want[(z * height + y) * width + x]; };
    for (size_t row = 0; row < 8; row++)
        memcpy(at(11, 3 + row % 4, 3 + row / 4), at(1, 2 + row % 4, row / 4), 9);
    for (size_t row = 0; row < 8; row++)
        memset(at(0, row % 2, row / 2), 0xab, 3);
    for (size_t row = 0; row < 9; row++)
        memset(at(28, row, 0), 1, 2);
    EXPECT(got == want);
    EXPECT_EQ(cudaMemcpy2D(got.data(), 4, device.ptr, device.pitch, 5, 2, cudaMemcpyDeviceToHost),
              cudaErrorInvalidPitchValue);
    CUDA(cudaFree(device.ptr));
}

static void test_host_memory()
{
    int *pinned, *mapped, *device = upload(std::vector<int>(4));
    std::vector<int> registered(2048, 1);
    CUDA(cudaMallocHost(&pinned, sizeof(int)));
    CUDA(cudaHostRegister(registered.data(), 8192, cudaHostRegisterMapped));
    EXPECT_EQ(cudaHostRegister(registered.data(), 8192, 0), cudaErrorHostMemoryAlreadyRegistered);
    CUDA(cudaHostGetDevicePointer(&mapped, &registered[7], 0));
    *pinned = 40;
    add<<<1, 1>>>(pinned, 2);
    add<<<1, 1>>>(mapped, 3);
    CUDA(cudaDeviceSynchronize());
    EXPECT(*pinned == 42 && registered[7] == 4);

    auto type_of = [](const void *pointer) {
        cudaPointerAttributes attributes;
        CUDA(cudaPointerGetAttributes(&attributes, pointer));
        return attributes.type;
    };
    EXPECT_EQ(type_of(device + 1), cudaMemoryTypeDevice);
    EXPECT_EQ(type_of(pinned), cudaMemoryTypeHost);
    CUDA(cudaHostUnregister(registered.data()));
    EXPECT_EQ(type_of(registered.data()), cudaMemoryTypeUnregistered);
    CUDA(cudaFreeHost(pinned));
}

// While a host function holds the stream, later work must not have happened.
static void test_streams()
{
    cudaStream_t first, second;
    cudaEvent_t start, end;
    CUDA(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    CUDA(cudaStreamCreate(&second));
    CUDA(cudaEventCreate(&start));
    CUDA(cudaEventCreate(&end));
    int *device, *pinned, pageable = 10;
    CUDA(cudaMallocHost(&pinned, sizeof(int)));
    CUDA(cudaMallocAsync(&device, sizeof(int), first));
    CUDA(cudaMemcpyAsync(device, &pageable, sizeof(int), cudaMemcpyHostToDevice, first));
    pageable = *pinned = 0;

    static std::atomic<bool> open;
    CUDA(cudaEventRecord(start, first));
    CUDA(cudaLaunchHostFunc(
        first,
        [](void *) {
            while (!open)
                std::this_thread::yield();
        },
        nullptr));
    add<<<1, 1, 0, first>>>(device, 1);
    CUDA(cudaEventRecord(end, first));
    CUDA(cudaStreamWaitEvent(second, end));
    EXPECT_EQ(cudaStreamQuery(second), cudaErrorNotReady);
    CUDA(cudaMemcpyAsync(pinned, device, sizeof(int), cudaMemcpyDeviceToHost, second));
    float milliseconds = -1;
    EXPECT_EQ(cudaEventQuery(end), cudaErrorNotReady);
    EXPECT_EQ(cudaEventElapsedTime(&milliseconds, start, end), cudaErrorNotReady);
    EXPECT_EQ(*pinned, 0);

    open = true;
    CUDA(cudaStreamAddCallback(
        second, [](cudaStream_t, cudaError_t status, void *value) { *(int *)value *= 2 + status; },
        pinned, 0));
    CUDA(cudaFreeAsync(device, second));
    CUDA(cudaStreamSynchronize(second));
    EXPECT_EQ(*pinned, 22);
    CUDA(cudaEventElapsedTime(&milliseconds, start, end));
    EXPECT(milliseconds >= 0);
    CUDA(cudaEventDestroy(start));
    CUDA(cudaStreamDestroy(first));
}

static void test_threads()
{
    std::vector<std::thread> threads;
    std::vector<int> sums(4);
    for (int &sum : sums) {
        threads.emplace_back([&sum] {
            for (int i = 1; i <= 100; i++)
                sum += results_of(add, 1, 1, 1, i)[0];
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    EXPECT(sums == std::vector<int>(4, 5050));
}

static void test_attributes()
{
    cudaFuncAttributes attributes;
    CUDA(cudaFuncGetAttributes(&attributes, add));
    EXPECT_EQ(attributes.maxThreadsPerBlock, 256);
    CUDA(cudaFuncGetAttributes(&attributes, tiled));
    EXPECT_EQ(attributes.sharedSizeBytes, 400);
    EXPECT_EQ(attributes.maxDynamicSharedSizeBytes, (48 << 10) - 400);
    int blocks, grid, block;
    CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, tiled, 512, 0));
    EXPECT_EQ(blocks, 4);
    CUDA(cudaOccupancyMaxPotentialBlockSize(&grid, &block, add));
    EXPECT_EQ(block, 256);
}

// NVIDIA's runtimes differ in which of the two errors a bad launch gives.
static bool launch_was_refused()
{
    cudaError_t error = cudaGetLastError();
    return error == cudaErrorInvalidConfiguration || error == cudaErrorInvalidValue;
}

static void test_errors()
{
    int *device = upload(std::vector<int>(100)), host[4];
    void *huge;
    EXPECT_EQ(cudaMalloc(&huge, 1ull << 50), cudaErrorMemoryAllocation);
    EXPECT_EQ(cudaFree(device + 1), cudaErrorInvalidValue);
    EXPECT_EQ(cudaMemset(device, 0, 1ull << 40), cudaErrorInvalidValue);
    EXPECT_EQ(cudaMemcpy(host, device, 4, cudaMemcpyKind(9)), cudaErrorInvalidMemcpyDirection);
    EXPECT_EQ(cudaMemcpyFromSymbol(host, counter, 8), cudaErrorInvalidValue);
    EXPECT_EQ(cudaMemcpyToSymbol((const void *)host, host, 4), cudaErrorInvalidSymbol);
    cudaGetLastError();
    tiled<<<0, 1>>>(device);
    EXPECT(launch_was_refused());
    tiled<<<1, dim3(32, 33)>>>(device);
    EXPECT(launch_was_refused());
    tiled<<<dim3(1, 65536), 1>>>(device);
    EXPECT(launch_was_refused());
    tiled<<<1, 1, 48 << 10>>>(device);
    EXPECT(launch_was_refused());
    add<<<1, 257>>>(device, 1);
    EXPECT(cudaGetLastError() != cudaSuccess);
    CUDA(cudaDeviceSynchronize());
}

// Their header is an optional part of the toolkit.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

static void test_profiler()
{
    CUDA(cudaProfilerStart());
    CUDA(cudaProfilerStop());
}

static void test_reset()
{
    int value = 9;
    CUDA(cudaMemcpyToSymbol(counter, &value, sizeof value));
    EXPECT_EQ(results_of(tiled, 1, 100, 100)[0], 9);
    CUDA(cudaDeviceReset());
    EXPECT_EQ(results_of(tiled, 1, 100, 100)[0], 5);
}

int main()
{
    for (auto test : {test_device, test_boxes, test_host_memory, test_streams, test_threads,
                      test_attributes, test_errors, test_profiler, test_reset}) {
        test();
        cudaGetLastError();
    }
    return conclude("runtime-api");
}
