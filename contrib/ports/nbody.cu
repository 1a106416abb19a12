// nbody [bodies] [steps] [rewritten], ported to MPI. Each rank advances its own bodies. The digest
// needs every sum to run in the bodies' order, so what can overlap the exchange is the pull of the
// first rank's bodies, which are sent first.
#include "port.h"

constexpr float DT = 0.01f, SOFTENING = 0.01f;
constexpr int THREADS = 128, BODIES_PER_THREAD = 3;

struct Range {
    int begin, end;
};

struct Fields {
    float4 *pos, *next, *vel, *sum;
    int n;
};

__device__ inline void attract(float4 p, float4 q, float4 &a)
{
    float dx = q.x - p.x, dy = q.y - p.y, dz = q.z - p.z;
    float inv = rsqrtf(dx * dx + dy * dy + dz * dz + SOFTENING), pull = q.w * inv * inv * inv;
    a.x += dx * pull, a.y += dy * pull, a.z += dz * pull;
}

__device__ inline void finish(Fields f, Range sources, int i, float4 p, float4 a)
{
    float4 v = f.vel[i];
    if (sources.end < f.n) {
        f.sum[i] = a;
        return;
    }
    // nvcc fuses only the first of these in the workload, whose digest this must give.
    f.vel[i] = v =
        make_float4(fmaf(DT, a.x, v.x), v.y + __fmul_rn(DT, a.y), v.z + __fmul_rn(DT, a.z), a.x);
    f.next[i] = make_float4(p.x + DT * v.x, p.y + DT * v.y, p.z + DT * v.z, p.w);
}

__global__ void advance(Fields f, Range own, Range sources)
{
    int i = own.begin + blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= own.end)
        return;
    float4 p = f.pos[i], a = sources.begin ? f.sum[i] : float4{};
#pragma unroll 16
    for (int j = sources.begin; j < sources.end; j++)
        attract(p, f.pos[j], a);
    finish(f, sources, i, p, a);
}

// Several bodies in each thread, against tiles in shared memory.
__global__ void __launch_bounds__(THREADS, 11) advance_tiled(Fields f, Range own, Range sources)
{
    __shared__ float4 tile[THREADS];
    int first = own.begin + blockIdx.x * THREADS * BODIES_PER_THREAD + threadIdx.x;
    float4 p[BODIES_PER_THREAD], a[BODIES_PER_THREAD];
    for (int k = 0; k < BODIES_PER_THREAD; k++) {
        int i = min(first + k * THREADS, own.end - 1);
        p[k] = f.pos[i], a[k] = sources.begin ? f.sum[i] : float4{};
    }
    for (int base = sources.begin; base < sources.end; base += THREADS) {
        __syncthreads();
        int j = base + threadIdx.x;
        tile[threadIdx.x] = j < sources.end ? f.pos[j] : float4{}; // no mass, no pull
        __syncthreads();
#pragma unroll 8
        for (j = 0; j < THREADS; j++)
            for (int k = 0; k < BODIES_PER_THREAD; k++)
                attract(p[k], tile[j], a[k]);
    }
    for (int k = 0; k < BODIES_PER_THREAD; k++)
        if (first + k * THREADS < own.end)
            finish(f, sources, first + k * THREADS, p[k], a[k]);
}

int main(int argc, char **argv)
{
    Job job;
    int n = arg(argc, argv, 1, 2000), steps = arg(argc, argv, 2, 3);
    bool rewritten = arg(argc, argv, 3, 0);
    auto unit = [] { return next_random() % 10000 / 10000.f; };
    std::vector<float4> bodies(n);
    for (float4 &p : bodies)
        p = {unit(), unit(), unit(), 1.f / n};
    Fields f = {upload(bodies), upload(bodies), upload(std::vector<float4>(n)), upload(bodies), n};

    Range own = {job.first(job.rank, n), job.first(job.rank + 1, n)};
    Range early = {0, job.first(1, n)}, late = {early.end, n};
    std::vector<int> counts, offsets;
    for (int rank = 0; rank < job.ranks; rank++) {
        offsets.push_back(4 * job.first(rank, n));
        counts.push_back(rank ? 4 * job.first(rank + 1, n) - offsets.back() : 0);
    }
    float4 *host = pinned<float4>(n);
    cudaStream_t copies = new_stream(0), kernels = new_stream(0);
    auto compute = [&](Range sources) {
        int count = own.end - own.begin;
        if (rewritten)
            advance_tiled<<<blocks(count, THREADS * BODIES_PER_THREAD), THREADS, 0, kernels>>>(
                f, own, sources);
        else
            advance<<<blocks(count, THREADS), THREADS, 0, kernels>>>(f, own, sources);
    };
    // Others' bodies only: a kernel may be reading this rank's own.
    auto load = [&](Range range) {
        for (Range part : {Range{range.begin, min(range.end, own.begin)},
                           Range{max(range.begin, own.end), range.end}})
            if (part.begin < part.end)
                cudaMemcpyAsync(f.pos + part.begin, host + part.begin,
                                (part.end - part.begin) * sizeof *host, cudaMemcpyHostToDevice,
                                copies);
        cudaStreamSynchronize(copies);
    };
    auto exchange = [&](bool overlaps) {
        cudaMemcpyAsync(host + own.begin, f.pos + own.begin, (own.end - own.begin) * sizeof *host,
                        cudaMemcpyDeviceToHost, kernels);
        cudaStreamSynchronize(kernels);
        MPI_Bcast(host, 4 * early.end, MPI_FLOAT, 0, MPI_COMM_WORLD);
        load(early);
        if (overlaps)
            compute(early);
        MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_FLOAT, host, counts.data(), offsets.data(), MPI_FLOAT,
                       MPI_COMM_WORLD);
        load(late);
    };
    compute({0, 0}); // loads the kernel, and opens the connections
    exchange(false);

    double start = job.seconds();
    for (int s = 0; s < steps; s++, std::swap(f.pos, f.next)) {
        bool overlaps = s && job.ranks > 1;
        if (overlaps)
            exchange(true);
        compute(overlaps ? late : Range{0, n});
    }
    double seconds = job.seconds() - start;

    exchange(false);
    return job.rank ? 0 : verdict("nbody", 0, download(f.pos, n), seconds);
}
