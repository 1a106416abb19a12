// copies [seed] [steps]: a random mix of kernels, copies and memsets on parts of two allocations,
// with the same steps done on the host. Each kind leaves the bytes spread in another way.
#include "check.h"
#include <cstring>

constexpr int WIDTH = 384, HEIGHT = 256, CELLS = WIDTH * HEIGHT;
constexpr size_t PITCH = WIDTH * sizeof(unsigned), BYTES = CELLS * sizeof(unsigned);

__global__ void linear(unsigned *to, const unsigned *from, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        to[i] = to[i] * 3 + from[n - 1 - i];
}

// The grid has one row of blocks, so ranks get columns.
__global__ void columns(unsigned *to, const unsigned *from, int width, int height)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (x < width)
        for (int y = 0; y < height; y++)
            to[y * WIDTH + x] += from[y * WIDTH + x] ^ y;
}

__global__ void strided(unsigned *to, int n)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        to[i] = to[i] * 5 + i;
}

// It uses an atomic's result, so it runs at home.
__global__ void exchange(unsigned *a, unsigned *b, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        b[i] = atomicExch(&a[i], b[i]);
}

struct Array {
    std::vector<unsigned> host;
    unsigned *device;
    char *host_at(size_t byte)
    {
        return (char *)host.data() + byte;
    }
    char *device_at(size_t byte)
    {
        return (char *)device + byte;
    }
};

static size_t wrong;

static int below(int limit)
{
    return next_random() % limit;
}

static void run_kernel(Array &a, Array &b)
{
    int n = 4096 + below(CELLS - 4096), to = below(CELLS - n + 1), from = below(CELLS - n + 1);
    int width = 256 + below(WIDTH - 255), height = 1 + below(HEIGHT);
    switch (below(7)) {
    case 0:
    case 1:
        linear<<<blocks(n, 128), 128>>>(a.device + to, b.device + from, n);
        for (int i = 0; i < n; i++)
            a.host[to + i] = a.host[to + i] * 3 + b.host[from + n - 1 - i];
        break;
    case 2:
    case 3:
        columns<<<blocks(width, 32), 32>>>(a.device, b.device, width, height);
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                a.host[y * WIDTH + x] += b.host[y * WIDTH + x] ^ y;
        break;
    case 4:
    case 5:
        strided<<<8 + below(9), 64>>>(a.device + to, n);
        for (int i = 0; i < n; i++)
            a.host[to + i] = a.host[to + i] * 5 + i;
        break;
    default:
        exchange<<<blocks(n, 128), 128>>>(a.device + to, b.device + from, n);
        for (int i = 0; i < n; i++)
            std::swap(a.host[to + i], b.host[from + i]);
    }
    CUDA(cudaGetLastError());
}

static void copy_span(Array &a, Array &b)
{
    size_t size = 1 + below(below(2) ? BYTES : 100);
    size_t to = below(BYTES - size + 1), from = below(BYTES - size + 1);
    std::vector<char> buffer(size);
    switch (below(4)) {
    case 0:
        CUDA(cudaMemcpy(buffer.data(), a.device_at(from), size, cudaMemcpyDeviceToHost));
        wrong += memcmp(buffer.data(), a.host_at(from), size) != 0;
        break;
    case 1:
        memcpy(a.host_at(to), b.host_at(from), size);
        CUDA(cudaMemcpy(a.device_at(to), a.host_at(to), size, cudaMemcpyDefault));
        break;
    case 2:
        memcpy(a.host_at(to), b.host_at(from), size);
        CUDA(cudaMemcpyAsync(a.device_at(to), b.device_at(from), size, cudaMemcpyDeviceToDevice));
        break;
    default:
        memset(a.host_at(to), (int)from, size);
        CUDA(cudaMemsetAsync(a.device_at(to), (int)from & 0xff, size));
    }
}

static void copy_rows(Array &a, Array &b)
{
    size_t width = 1 + below(PITCH), height = 1 + below(HEIGHT);
    size_t at = below(HEIGHT - height + 1) * PITCH + below(PITCH - width + 1);
    std::vector<char> buffer(width * height);
    int kind = below(3);
    if (kind == 0)
        CUDA(cudaMemcpy2D(buffer.data(), width, a.device_at(at), PITCH, width, height,
                          cudaMemcpyDeviceToHost));
    else if (kind == 1)
        CUDA(cudaMemcpy2D(a.device_at(at), PITCH, b.device, PITCH, width, height,
                          cudaMemcpyDeviceToDevice));
    else
        CUDA(cudaMemset2D(a.device_at(at), PITCH, 7, width, height));
    for (size_t y = 0; y < height; y++) {
        char *row = a.host_at(at + y * PITCH);
        if (kind == 0)
            wrong += memcmp(&buffer[y * width], row, width) != 0;
        else if (kind == 1)
            memcpy(row, b.host_at(y * PITCH), width);
        else
            memset(row, 7, width);
    }
}

// Copies that fail must leave the bytes as they were, wherever they are.
static void fail_to_copy(Array &a)
{
    wrong += cudaMemcpy(a.device, nullptr, BYTES, cudaMemcpyHostToDevice) != cudaErrorInvalidValue;
    wrong += cudaMemset(a.device, 0, 1 << 30) != cudaErrorInvalidValue;
    cudaGetLastError();
}

static void reallocate(Array &a)
{
    unsigned *moved;
    CUDA(cudaMalloc(&moved, BYTES + below(2) * (40 << 20)));
    CUDA(cudaMemcpy(moved, a.device, BYTES, cudaMemcpyDeviceToDevice));
    CUDA(cudaFree(a.device));
    a.device = moved;
}

int main(int argc, char **argv)
{
    for (long skip = arg(argc, argv, 1, 0) * 1000003; skip > 0; skip--)
        next_random();
    Array arrays[2];
    for (Array &array : arrays) {
        for (int i = 0; i < CELLS; i++)
            array.host.push_back(next_random());
        array.device = upload(array.host);
    }
    for (long step = arg(argc, argv, 2, 300); step > 0; step--) {
        int first = below(2), kind = below(20);
        Array &a = arrays[first], &b = arrays[!first];
        if (kind < 9)
            run_kernel(a, b);
        else if (kind < 15)
            copy_span(a, b);
        else if (kind < 18)
            copy_rows(a, b);
        else if (kind < 19)
            fail_to_copy(a);
        else
            reallocate(a);
    }
    for (Array &array : arrays)
        wrong += download(array.device, CELLS) != array.host;
    return verdict("copies", wrong, arrays[0].host, 0);
}
