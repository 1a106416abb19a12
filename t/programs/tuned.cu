// tuned CASE: kernels whose variants would be wrong if a loop, a constant or a walk were off by
// one.
#include "cases.h"

constexpr int N = 5000;

// Every thread has its own numbers of rounds, from none to several times the unrolling.
__host__ __device__ inline unsigned rounds(int i, int first)
{
    unsigned hash = i;
    for (int j = first; j < i % 97 - 20; j++)
        hash = hash * 31 + j;
    for (long j = i % 211 * 3; j != 0; j -= 3)
        hash = (hash ^ j) * 17;
    for (unsigned j = 0xfffffe00u + i % 300; j < 0xffffff00u; j += 7)
        hash = hash * 13 ^ j;
    return hash;
}

__global__ void count(unsigned *out, int first)
{
    if (thread_index() < N)
        out[thread_index()] = rounds(thread_index(), first);
}

static size_t counts()
{
    std::vector<unsigned> want(N);
    unsigned *out = upload(want);
    count<<<blocks(N, 64), 64>>>(out, -9);
    for (int i = 0; i < N; i++)
        want[i] = rounds(i, -9);
    return mismatches(out, want);
}

struct Terms {
    int factor, offset;
    long divisor;
};

__constant__ unsigned bias;

__global__ void mix(unsigned *data, Terms terms, unsigned last)
{
    int i = thread_index();
    data[i] = (data[i] * terms.factor + terms.offset + bias) / terms.divisor + last + i;
}

// One argument after another turns out not to be a constant.
static size_t changes()
{
    std::vector<unsigned> want(64 * 64, 1);
    unsigned *data = upload(want);
    for (unsigned round = 0; round < 12; round++) {
        Terms terms = {round < 2 ? 7 : 9, round < 4 ? 1 : 1 << 24, round < 6 ? 3 : 2};
        unsigned last = round < 9 ? 5 : round;
        CUDA(cudaMemcpyToSymbol(bias, &round, sizeof round));
        mix<<<64, 64>>>(data, terms, last);
        for (size_t i = 0; i < want.size(); i++)
            want[i] = (want[i] * terms.factor + terms.offset + round) / terms.divisor + last + i;
    }
    return mismatches(data, want);
}

__global__ void visit(unsigned *visits)
{
    int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    if (threadIdx.x == block % 3)
        return;
    visits[block * blockDim.x + threadIdx.x] += blockDim.x;
}

// More shapes than are tuned, and none a multiple of a walk.
static size_t shapes()
{
    std::vector<unsigned> want(1 << 16);
    unsigned *visits = upload(want);
    unsigned threads = 3;
    for (dim3 grid :
         {dim3(101), dim3(7, 59), dim3(5, 3, 71), dim3(101), dim3(2, 2, 2), dim3(67, 2)}) {
        visit<<<grid, ++threads>>>(visits);
        for (unsigned i = 0; i < grid.x * grid.y * grid.z * threads; i++)
            want[i] += i % threads == i / threads % 3 ? 0 : threads;
    }
    return mismatches(visits, want);
}

int main(int argc, char **argv)
{
    return run_case(argc, argv, {{"counts", counts}, {"changes", changes}, {"shapes", shapes}});
}
