// unified CASE: managed memory, and allocations that do not fit on one GPU.
#include "cases.h"
#include <algorithm>
#include <atomic>
#include <thread>
#include <unistd.h>

constexpr int N = 1 << 18;

__global__ void bump(unsigned *data, size_t n)
{
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        data[i] = data[i] * 3 + 1;
}

// It takes its pointer from memory, so it runs at home and may touch anything.
__global__ void bump_at_home(unsigned *given, size_t n)
{
    __shared__ unsigned *volatile data;
    data = given;
    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        data[i] = data[i] * 3 + 1;
}

// A managed array, and its model.
struct Array {
    unsigned *data;
    std::vector<unsigned> want;

    explicit Array(size_t n = N) : want(n)
    {
        CUDA(cudaMallocManaged(&data, n * sizeof *data));
        for (size_t i = 0; i < n; i++)
            data[i] = want[i] = next_random();
    }
    void step(size_t first, size_t n, bool at_home = false)
    {
        (at_home ? bump_at_home : bump)<<<blocks(n, 256), 256>>>(data + first, n);
        for (size_t i = first; i < first + n; i++)
            want[i] = want[i] * 3 + 1;
    }
    void step()
    {
        step(0, want.size());
    }
    size_t wrong() const
    {
        CUDA(cudaDeviceSynchronize());
        return !std::equal(want.begin(), want.end(), data);
    }
};

static size_t random_step(Array &a, Array &b)
{
    size_t n = 1 + next_random() % (N / 2), at = next_random() % (N - n);
    size_t from = next_random() % (N - n), bytes = n * sizeof(unsigned);
    std::vector<unsigned> host(n, next_random());
    switch (next_random() % 10) {
    case 0:
    case 1:
        a.step(at, n);
        return 0;
    case 2:
        a.step(at, n, true);
        return 0;
    case 3:
        CUDA(cudaDeviceSynchronize());
        for (size_t i = at, stride = 1 + next_random() % 5000; i < at + n; i += stride)
            a.data[i] += 5, a.want[i] += 5;
        return 0;
    case 4:
        CUDA(cudaStreamSynchronize(0));
        return !std::equal(a.data + at, a.data + at + n, &a.want[at]);
    case 5:
        CUDA(cudaMemcpy(a.data + at, host.data(), bytes, cudaMemcpyHostToDevice));
        std::copy(host.begin(), host.end(), &a.want[at]);
        return a.data[at] != host[0];
    case 6:
        CUDA(cudaMemcpy(host.data(), a.data + at, bytes, cudaMemcpyDefault));
        return !std::equal(host.begin(), host.end(), &a.want[at]);
    case 7:
        CUDA(cudaMemcpy(a.data + at, b.data + from, bytes, (cudaMemcpyKind)(next_random() % 5)));
        std::copy_n(&b.want[from], n, &a.want[at]);
        return 0;
    case 8:
        CUDA(cudaMemsetAsync(a.data + at, 1, bytes));
        std::fill_n(&a.want[at], n, 0x01010101);
        return 0;
    default:
        CUDA(cudaMemcpy2D(a.data + at, 64, b.data + from, 32, 8, n / 16, cudaMemcpyHostToDevice));
        for (size_t row = 0; row < n / 16; row++)
            std::copy_n(&b.want[from + 8 * row], 2, &a.want[at + 16 * row]);
        return 0;
    }
}

static size_t random_steps()
{
    Array a, b;
    size_t wrong = 0;
    for (int step = 0; step < 200; step++)
        wrong += next_random() % 2 ? random_step(a, b) : random_step(b, a);
    return wrong + a.wrong() + b.wrong();
}

// Each thread has an array, and touches it while the others launch kernels.
static size_t threads()
{
    std::vector<Array> arrays(4);
    std::vector<std::thread> all;
    std::atomic<size_t> wrong{0};
    for (Array &a : arrays)
        all.emplace_back([&] {
            for (int round = 0; round < 8; round++) {
                a.step(0, N, round % 4 == 3);
                wrong += a.wrong();
                a.data[round * 30000] = a.want[round * 30000] = round;
            }
        });
    for (std::thread &thread : all)
        thread.join();
    return wrong;
}

// The host fills one array while a kernel, which could touch any, works on another.
static size_t overlapped()
{
    Array a, b;
    for (int round = 0; round < 4; round++) {
        a.step(0, N, round % 2);
        for (int i = round; i < N; i += 777)
            b.data[i] = b.want[i] = i;
        b.step();
        CUDA(cudaDeviceSynchronize());
    }
    return a.wrong() + b.wrong();
}

static size_t system_calls()
{
    Array a;
    FILE *file = tmpfile();
    const ssize_t bytes = N * sizeof *a.data;
    a.step();
    CUDA(cudaDeviceSynchronize());
    size_t wrong = pwrite(fileno(file), a.data, bytes, 0) != bytes;
    std::vector<unsigned> saved = a.want;
    a.step();
    CUDA(cudaDeviceSynchronize());
    wrong += pread(fileno(file), a.data + 3, bytes / 2, 12) != bytes / 2;
    std::copy_n(&saved[3], N / 2, &a.want[3]);
    a.step();
    return wrong + a.wrong();
}

static size_t callback()
{
    Array a;
    for (int round = 0; round < 3; round++) {
        a.step();
        CUDA(cudaLaunchHostFunc(
            0, [](void *data) { ((unsigned *)data)[N - 1] += 7; }, a.data));
        a.want[N - 1] += 7;
    }
    a.step();
    return a.wrong();
}

struct Node {
    unsigned *data;
};

__global__ void bump_through(const Node *node)
{
    node->data[thread_index()] += thread_index();
}

static size_t nested()
{
    Node *node;
    CUDA(cudaMallocManaged(&node, sizeof *node));
    size_t wrong = 0;
    for (int round = 0; round < 3; round++) {
        CUDA(cudaMallocManaged(&node->data, N * sizeof(unsigned)));
        node->data[N - 1] = round;
        bump_through<<<N / 256, 256>>>(node);
        CUDA(cudaDeviceSynchronize());
        wrong += node->data[N - 1] != N - 1 + round;
        cudaPointerAttributes attributes;
        CUDA(cudaPointerGetAttributes(&attributes, node->data + 9));
        wrong += attributes.type != cudaMemoryTypeManaged;
        wrong += attributes.hostPointer != node->data + 9;
        CUDA(cudaFree(node->data));
    }
    CUDA(cudaDeviceReset());
    Array again;
    again.step();
    return wrong + again.wrong();
}

__global__ void gather(const unsigned *index, const unsigned *in, unsigned *out)
{
    out[thread_index()] = in[index[thread_index()]];
}

static size_t indices()
{
    Array index, in, out;
    size_t wrong = 0;
    for (int i = 0; i < N; i++)
        index.data[i] = i;
    for (int round = 0; round < 4; round++) {
        in.step();
        gather<<<N / 256, 256>>>(index.data, in.data, out.data);
        CUDA(cudaDeviceSynchronize());
        wrong += out.data[N - 1] != in.want[index.data[N - 1]];
        index.data[N - 1] = round % 2 ? N - 1 : round;
    }
    return wrong;
}

static size_t hints()
{
    Array a(16 * N);
    const size_t bytes = a.want.size() * sizeof *a.data;
    cudaMemLocation device = {cudaMemLocationTypeDevice, 0}, host = {cudaMemLocationTypeHost, 0};
    CUDA(cudaMemAdvise(a.data, bytes, cudaMemAdviseSetAccessedBy, device));
    CUDA(cudaMemPrefetchAsync(a.data, bytes, device, 0));
    a.step();
    CUDA(cudaMemPrefetchAsync(a.data, bytes, host, 0));
    CUDA(cudaDeviceSynchronize());
    size_t wrong = 0;
    for (int i = 0; i < 2000; i++) {
        size_t at = next_random() % a.want.size();
        wrong += a.data[at] != a.want[at];
    }
    return wrong;
}

// The cases from here on need a cap on each rank's memory.
static size_t half_of_all()
{
    size_t available, total;
    CUDA(cudaMemGetInfo(&available, &total));
    return available / 2 / sizeof(unsigned);
}

static size_t large_managed()
{
    Array a(half_of_all());
    a.step();
    size_t wrong = a.wrong();
    a.data[a.want.size() - 1] = a.want.back() = 3;
    a.step();
    return wrong + a.wrong();
}

// Together the arrays need more than each rank has, so ranks must give some up for the next.
static size_t large_in_turns()
{
    const size_t n = half_of_all() * 3 / 5;
    unsigned *arrays[3];
    for (unsigned *&array : arrays) {
        CUDA(cudaMalloc(&array, n * sizeof *array));
        CUDA(cudaMemset(array, 0, n * sizeof *array));
    }
    for (int round = 0; round < 2; round++)
        for (unsigned *array : arrays)
            bump<<<blocks(n, 256), 256>>>(array, n);
    CUDA(cudaMemcpy(arrays[0], arrays[1], n * sizeof(unsigned), cudaMemcpyDeviceToDevice));
    bump<<<blocks(n, 256), 256>>>(arrays[0], n);
    return mismatches(arrays[0], std::vector<unsigned>(n, 13)) +
           mismatches(arrays[2], std::vector<unsigned>(n, 4));
}

// Of two ranks, home has the only copy of `kept`, and the older one. It has to make room for a part
// of `next`, and can: reading the other rank's half of `shared` has left it a spare copy.
static size_t replicas()
{
    const size_t mib = (1 << 20) / sizeof(unsigned);
    unsigned *kept = upload(std::vector<unsigned>(4 * mib, 9));
    unsigned *shared = upload(std::vector<unsigned>(20 * mib)), *next;
    bump<<<blocks(20 * mib, 256), 256>>>(shared, 20 * mib);
    size_t wrong = mismatches(shared, std::vector<unsigned>(20 * mib, 1));
    CUDA(cudaMalloc(&next, 12 * mib * sizeof *next));
    CUDA(cudaMemset(next, 0, 8 * mib * sizeof *next));
    return wrong + mismatches(kept, std::vector<unsigned>(4 * mib, 9));
}

// Either array fits at home under a cap of 32 MiB, but a kernel that may touch both does not.
static size_t crowded()
{
    const size_t n = (20 << 20) / sizeof(unsigned);
    unsigned *first = upload(std::vector<unsigned>(n, 1)), *second;
    CUDA(cudaMalloc(&second, n * sizeof *second));
    bump_at_home<<<blocks(n, 256), 256>>>(first, n);
    size_t wrong = cudaGetLastError() != cudaErrorMemoryAllocation;
    // A program that has not checked the launch must not take the old bytes for its result.
    unsigned result;
    wrong += cudaDeviceSynchronize() != cudaErrorMemoryAllocation;
    wrong += cudaMemcpy(&result, first, sizeof result, cudaMemcpyDeviceToHost) !=
             cudaErrorMemoryAllocation;
    cudaGetLastError();
    CUDA(cudaFree(second));
    bump_at_home<<<blocks(n, 256), 256>>>(first, n);
    return wrong + mismatches(first, std::vector<unsigned>(n, 4));
}

// Three arrays of a GPU's size are filled by all ranks, and then each is used by a kernel that may
// touch everything. The program goes on as it would on one large GPU.
static size_t overflow()
{
    const size_t n = half_of_all() * 2 / 5;
    unsigned *arrays[4];
    for (int i = 0; i < 3; i++) {
        CUDA(cudaMalloc(&arrays[i], n * sizeof(unsigned)));
        CUDA(cudaMemset(arrays[i], 0, n * sizeof(unsigned)));
        bump<<<blocks(n, 256), 256>>>(arrays[i], n);
    }
    for (int i = 0; i < 3; i++)
        bump_at_home<<<blocks(n, 256), 256>>>(arrays[i], n);
    arrays[3] = upload(std::vector<unsigned>(n, 4));
    size_t wrong = 0;
    for (unsigned *array : arrays)
        bump<<<blocks(n, 256), 256>>>(array, n);
    for (unsigned *array : arrays) {
        wrong += mismatches(array, std::vector<unsigned>(n, 13));
        CUDA(cudaFree(array));
    }
    // The whole GPU is free again.
    size_t available, total;
    CUDA(cudaMemGetInfo(&available, &total));
    return wrong + (available < total / 2);
}

static size_t room()
{
    size_t available, total, after;
    unsigned *all, *more;
    CUDA(cudaMemGetInfo(&available, &total));
    printf("total=%zu\n", total >> 20);
    size_t wrong = cudaMalloc(&more, total + 1) != cudaErrorMemoryAllocation;
    cudaGetLastError();
    CUDA(cudaMalloc(&all, available));
    CUDA(cudaMemGetInfo(&after, &total));
    wrong += after > available / 8;
    bump_at_home<<<4, 256>>>(all, 1024);
    wrong += cudaGetLastError() != cudaErrorMemoryAllocation;
    CUDA(cudaFree(all));
    Array a;
    a.step(0, N, true);
    CUDA(cudaMemGetInfo(&after, &total));
    printf("then=%zu\n", total >> 20);
    return wrong + a.wrong();
}

int main(int argc, char **argv)
{
    return run_case(argc, argv,
                    {{"random", random_steps},
                     {"threads", threads},
                     {"overlapped", overlapped},
                     {"system-calls", system_calls},
                     {"callback", callback},
                     {"nested", nested},
                     {"indices", indices},
                     {"hints", hints},
                     {"large-managed", large_managed},
                     {"large-in-turns", large_in_turns},
                     {"replicas", replicas},
                     {"crowded", crowded},
                     {"overflow", overflow},
                     {"room", room}});
}
