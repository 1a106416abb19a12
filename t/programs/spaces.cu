// Thread indices, each kind of memory, generic pointers, calls and printf.
#include "expect.h"

__global__ void indices(unsigned *out)
{
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[block * blockDim.x * blockDim.y * blockDim.z + thread] += block << 16 | thread << 8 | lane;
}

static void test_indices()
{
    std::vector<unsigned> got = results_of(indices, dim3(2, 3, 4), dim3(5, 3, 7), 24 * 105);
    for (unsigned i = 0; i < got.size(); i++)
        EXPECT_EQ(got[i], i / 105 << 16 | i % 105 << 8 | i % 105 % 32);
}

__constant__ short small[3] = {-1, 2, -3};
__constant__ double scale[2];
__device__ int table[5] = {10, 20, 30};
__device__ int *into_table = &table[2];
__device__ const char *names[] = {"zero", "one"};
__device__ int launches;

__global__ void variables(int *out, int i)
{
    out[0] = small[i + 1] * scale[i];
    out[1] = *into_table + table[i + 3];
    out[2] = names[i][2];
    launches++;
}

static void test_variables()
{
    double seven = 7;
    CUDA(cudaMemcpyToSymbol(scale, &seven, sizeof seven, sizeof(double)));
    EXPECT(results_of(variables, 1, 1, 3, 1) == std::vector<int>({-21, 30, 'e'}));
    EXPECT(results_of(variables, 1, 1, 3, 0) == std::vector<int>({0, 30, 'r'}));
    int *address;
    CUDA(cudaGetSymbolAddress((void **)&address, launches));
    EXPECT_EQ(download(address, 1)[0], 2);
}

__global__ void reverse(int *out)
{
    __shared__ char offsets[3];
    extern __shared__ int4 dynamic[];
    int i = threadIdx.x;
    if (i < 3)
        offsets[i] = i + blockIdx.x;
    dynamic[i * 16] = {i, 1, 2, 3};
    __syncthreads();
    int4 other = dynamic[(blockDim.x - 1 - i) * 16];
    out[blockIdx.x * blockDim.x + i] = other.x * other.w + offsets[i % 3];
}

static void test_shared()
{
    const int threads = 400, bytes = threads * 16 * sizeof(int4);
    int *out = upload(std::vector<int>(2 * threads));
    CUDA(cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
    reverse<<<2, threads, bytes>>>(out);
    std::vector<int> got = download(out, 2 * threads);
    for (int i = 0; i < 2 * threads; i++)
        EXPECT_EQ(got[i], (threads - 1 - i % threads) * 3 + i % threads % 3 + i / threads);
}

struct Bundle {
    char tag;
    double weight;
    int items[9];
};

__constant__ int constants[4] = {1, 2, 3, 4};

__device__ __noinline__ int describe(const int *pointer)
{
    return *pointer * 16 + __isGlobal(pointer) + 2 * __isShared(pointer) + 4 * __isLocal(pointer) +
           8 * __isConstant(pointer);
}

__global__ void generic(int *out, const __grid_constant__ Bundle bundle)
{
    __shared__ int shared[4];
    int i = threadIdx.x, local[4];
    for (int k = 0; k < 4; k++)
        local[k] = 100 * i + k;
    shared[3 - i] = 50 + i;
    __syncthreads();
    const int *pointers[] = {&table[i], &shared[i], &local[i], &constants[i]};
    for (int k = 0; k < 4; k++)
        out[5 * i + (i + k) % 4] = describe(pointers[(i + k) % 4]);
    out[5 * i + 4] = describe(&bundle.items[i]) / 16;
}

static void test_generic()
{
    std::vector<int> got = results_of(generic, 1, 4, 20, Bundle{0, 0, {5, 6, 7, 8}});
    for (int i = 0; i < 4; i++) {
        EXPECT_EQ(got[5 * i], (i < 3 ? 10 * (i + 1) : 0) * 16 + 1);
        EXPECT_EQ(got[5 * i + 1], (53 - i) * 16 + 2);
        EXPECT_EQ(got[5 * i + 2], 101 * i * 16 + 4);
        EXPECT_EQ(got[5 * i + 3] & ~1, (i + 1) * 16 + 8); // a GPU keeps constants in global memory
        EXPECT_EQ(got[5 * i + 4], 5 + i);
    }
}

__host__ __device__ __noinline__ Bundle rotate(Bundle bundle, int by)
{
    Bundle result = {char(bundle.tag + 1), bundle.weight * 2};
    for (int i = 0; i < 9; i++)
        result.items[(i + by) % 9] = bundle.items[i];
    return result;
}

__host__ __device__ __noinline__ int climb(int depth, const int *above)
{
    int here[3] = {above[1] + depth, above[2] * 3, above[0]};
    return depth ? climb(depth - 1, here) ^ here[depth % 3] : here[0];
}

__host__ __device__ int mixture(int i, Bundle bundle)
{
    Bundle turned = rotate(bundle, i);
    return turned.tag + int(turned.weight) + climb(i % 6, turned.items);
}

__device__ __noinline__ void leave_if(bool condition)
{
    if (condition)
        asm volatile("exit;");
}

__global__ void calls(int *out, Bundle bundle)
{
    leave_if(threadIdx.x % 5 == 4);
    out[threadIdx.x] = mixture(threadIdx.x, bundle);
}

static void test_calls()
{
    Bundle bundle = {3, 2.5, {9, 8, 7, 6, 5, 4, 3, 2, 1}};
    CUDA(cudaDeviceSetLimit(cudaLimitStackSize, 4096));
    std::vector<int> got = results_of(calls, 1, 40, 40, bundle);
    for (int i = 0; i < 40; i++)
        EXPECT_EQ(got[i], i % 5 == 4 ? 0 : mixture(i, bundle));
}

__global__ void print(int *out, int one)
{
    *out = printf("%d|%5u|%-4x|%lld|%c|%s|%.2f|%8.1e|%03hd|100%%\n", -one, 2 * one, 255 * one,
                  -(1ll << 40) * one, 'y' + one, names[one], 0.125f + one, 1e10 * one, short(one));
}

int main()
{
    test_indices();
    test_variables();
    test_shared();
    test_generic();
    test_calls();
    EXPECT_EQ(results_of(print, 1, 1, 1, 1)[0], 9);
    CUDA(cudaDeviceSynchronize());
    return conclude("spaces");
}
