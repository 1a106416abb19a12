// order CASE: split kernels among streams, events, callbacks, threads, errors, resets and forks.
#include "cases.h"
#include <atomic>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr int N = 1 << 16;

__global__ void bump(unsigned *data, int n, unsigned by)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        data[i] = data[i] * 3 + by;
}

static void launch(unsigned *data, unsigned by, cudaStream_t stream = 0)
{
    bump<<<blocks(N, 256), 256, 0, stream>>>(data, N, by);
}

static unsigned *filled(unsigned value)
{
    return upload(std::vector<unsigned>(N, value));
}

static size_t differs(const unsigned *data, unsigned value)
{
    return download(data, N) != std::vector<unsigned>(N, value);
}

static size_t streams()
{
    cudaStream_t first, second;
    cudaEvent_t done;
    unsigned *pinned, *data = filled(0);
    size_t wrong = 0;
    CUDA(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
    CUDA(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
    CUDA(cudaEventCreate(&done));
    CUDA(cudaMallocHost(&pinned, N * sizeof *pinned));
    CUDA(cudaDeviceSynchronize());
    for (unsigned round = 1; round <= 10; round++) {
        std::fill(pinned, pinned + N, round);
        CUDA(cudaMemcpyAsync(data, pinned, N * sizeof *data, cudaMemcpyHostToDevice, first));
        launch(data, 1, first);
        CUDA(cudaEventRecord(done, first));
        CUDA(cudaStreamWaitEvent(second, done));
        launch(data, 2, second);
        CUDA(cudaMemcpyAsync(pinned, data, N * sizeof *data, cudaMemcpyDeviceToHost, second));
        CUDA(cudaStreamSynchronize(second));
        for (int i = 0; i < N; i++)
            wrong += pinned[i] != (round * 3 + 1) * 3 + 2;
    }
    return wrong;
}

// The second launch returns while the callback before it still waits for the host.
static size_t callback()
{
    static std::atomic<bool> released;
    unsigned *data = filled(1);
    launch(data, 1);
    CUDA(cudaLaunchHostFunc(
        0,
        [](void *) {
            while (!released)
                usleep(100);
        },
        nullptr));
    launch(data, 2);
    released = true;
    CUDA(cudaStreamSynchronize(0));
    launch(data, 3);
    return differs(data, 45);
}

static size_t threads()
{
    std::atomic<size_t> wrong{0};
    std::vector<std::thread> all;
    for (unsigned id = 0; id < 4; id++)
        all.emplace_back([id, &wrong] {
            unsigned *data = filled(id), want = id;
            for (unsigned round = 0; round < 15; round++) {
                launch(data, round);
                want = want * 3 + round;
                wrong += round % 4 == id && differs(data, want);
            }
            wrong += differs(data, want);
            CUDA(cudaFree(data));
        });
    for (std::thread &thread : all)
        thread.join();
    return wrong;
}

// None of these errors sticks, and none changes the data.
static size_t errors()
{
    unsigned *data = filled(1), *huge;
    launch(data, 1);
    bump<<<64, 2048>>>(data, N, 1);
    size_t wrong = cudaGetLastError() == cudaSuccess;
    bump<<<dim3(4, 70000), 32>>>(data, N, 1);
    wrong += cudaGetLastError() == cudaSuccess;
    bump<<<256, 256, 100000>>>(data, N, 1);
    wrong += cudaGetLastError() == cudaSuccess;
    wrong += cudaMalloc(&huge, (size_t)1 << 41) != cudaErrorMemoryAllocation;
    wrong += cudaFree(data + 1) != cudaErrorInvalidValue;
    cudaGetLastError();
    launch(data, 2);
    return wrong + differs(data, 14);
}

static size_t reset()
{
    size_t wrong = 0;
    for (unsigned round = 0; round < 3; round++) {
        unsigned *data = filled(round);
        launch(data, 1);
        wrong += differs(data, round * 3 + 1);
        launch(data, 1);
        CUDA(cudaDeviceReset());
    }
    return wrong;
}

static size_t forks()
{
    unsigned *data = filled(1);
    launch(data, 1);
    pid_t child = fork();
    if (child == 0)
        _exit(7);
    int status;
    waitpid(child, &status, 0);
    launch(data, 2);
    return (WEXITSTATUS(status) != 7) + differs(data, 14);
}

// More distinct launches than the runtime remembers, some of which come again with another `by`.
static size_t many()
{
    std::vector<unsigned> want(1024);
    unsigned *data = upload(want);
    for (unsigned i = 0; i < 900; i++) {
        int n = i % 3 ? 600 + i % 400 : 1024;
        bump<<<8, 128>>>(data, n, i / 6);
        for (int at = 0; at < n; at++)
            want[at] = want[at] * 3 + i / 6;
    }
    return mismatches(data, want);
}

// Allocations come and go beside a launch that is remembered, and then in the place of its own.
static size_t churn()
{
    unsigned *data = filled(0), want = 0, *other;
    for (unsigned round = 0; round < 12; round++) {
        CUDA(cudaMalloc(&other, 1000 << round));
        launch(data, round);
        want = want * 3 + round;
        CUDA(cudaFree(other));
        if (round % 4 == 3) {
            CUDA(cudaFree(data));
            data = filled(want = round);
        }
    }
    launch(data, 1);
    return differs(data, want * 3 + 1);
}

// It writes far outside the allocation. Only for the CPU device.
static size_t fault()
{
    unsigned *data = filled(1), value;
    bump<<<8, 256>>>(data + (1 << 28), N, 1);
    size_t wrong = cudaDeviceSynchronize() != cudaErrorIllegalAddress;
    return wrong + (cudaMemcpy(&value, data, 4, cudaMemcpyDeviceToHost) != cudaErrorIllegalAddress);
}

// The host never runs ahead of the device.
static size_t lockstep()
{
    constexpr int SIZE = 64;
    unsigned *data = filled(0), value = 0;
    for (int i = 0; i < 10000; i++) {
        bump<<<2, SIZE / 2>>>(data, SIZE, 1);
        CUDA(cudaDeviceSynchronize());
        value = value * 3 + 1;
    }
    return download(data, SIZE) != std::vector<unsigned>(SIZE, value);
}

// Stays attached until its standard input ends.
static size_t linger()
{
    unsigned *data = filled(1);
    puts("attached");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    launch(data, 1);
    return differs(data, 4);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv,
                    {{"streams", streams},
                     {"callback", callback},
                     {"threads", threads},
                     {"errors", errors},
                     {"reset", reset},
                     {"fork", forks},
                     {"many", many},
                     {"churn", churn},
                     {"fault", fault},
                     {"lockstep", lockstep},
                     {"linger", linger}});
}
