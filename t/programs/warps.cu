// How threads work together: warp operations, barriers, atomics and spinning.
#include <algorithm>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "expect.h"

constexpr unsigned ALL = 0xffffffff, EVEN = 0x55555555;

static unsigned square(unsigned i)
{
    return i * i;
}

struct Shuffled {
    unsigned index, up, down, butterfly;
    double wide;
};

__global__ void shuffles(Shuffled *out)
{
    unsigned i = threadIdx.x, value = i * i;
    out[i] = {__shfl_sync(ALL, value, 3 * i, 16), __shfl_up_sync(ALL, value, 3, 8),
              __shfl_down_sync(ALL, value, 5), __shfl_xor_sync(ALL, value, 9),
              __shfl_xor_sync(ALL, i + 0.1, 1)};
}

static void test_shuffles()
{
    std::vector<Shuffled> got = results_of(shuffles, 1, 64, 64);
    for (unsigned i = 0; i < 64; i++) {
        EXPECT_EQ(got[i].index, square(i / 16 * 16 + 3 * i % 16));
        EXPECT_EQ(got[i].up, square(i % 8 >= 3 ? i - 3 : i));
        EXPECT_EQ(got[i].down, square(i % 32 < 27 ? i + 5 : i));
        EXPECT_EQ(got[i].butterfly, square(i ^ 9));
        EXPECT(got[i].wide == (i ^ 1) + 0.1);
    }
}

struct Votes {
    unsigned ballot, all, any, match, sum, largest;
    int smallest;
};

// The last lanes leave first, and must not be waited for.
__global__ void votes(Votes *out)
{
    unsigned i = threadIdx.x, mask = __ballot_sync(ALL, i < 20);
    if (i >= 20)
        return;
    out[i] = {__ballot_sync(mask, i % 2 == 0),
              unsigned(__all_sync(mask, i < 20) + 2 * __all_sync(mask, i)),
              unsigned(__any_sync(mask, i == 19) + 2 * __any_sync(mask, i == 20)),
              __match_any_sync(mask, (i / 4ull) << 32),
              __reduce_add_sync(mask, i),
              __reduce_max_sync(mask, i - 5),
              __reduce_min_sync(mask, int(i) - 5)};
}

static void test_votes()
{
    std::vector<Votes> got = results_of(votes, 1, 32, 20);
    for (unsigned i = 0; i < 20; i++) {
        Votes want = {EVEN & 0xfffff, 1, 1, 0xfu << i / 4 * 4, 190, ALL, -5};
        EXPECT(memcmp(&got[i], &want, sizeof want) == 0);
    }
}

// Two halves of a warp shuffle apart, a different number of times, and then meet again.
__global__ void diverge(unsigned *out, int rounds)
{
    __shared__ unsigned values[32];
    unsigned i = threadIdx.x, value = i;
    if (i % 2)
        for (int round = 0; round < rounds; round++)
            value = __shfl_sync(~EVEN, value, (i + 2) % 32);
    else
        value = 100 + __shfl_xor_sync(EVEN, value, 2);
    values[i] = value;
    __syncwarp();
    out[i] = values[31 - i];
}

// Whichever lanes are active together, each must get a slot of its own.
__global__ void aggregate(unsigned *out)
{
    if (threadIdx.x % 3)
        return;
    unsigned group = __activemask(), rank = __popc(group & ((1u << threadIdx.x % 32) - 1));
    unsigned first = rank ? 0 : atomicAdd(&out[0], __popc(group));
    out[1 + __shfl_sync(group, first, __ffs(group) - 1) + rank] = threadIdx.x;
}

__global__ void active(unsigned *out)
{
    out[threadIdx.x] = __activemask();
}

static void test_divergence()
{
    std::vector<unsigned> got = results_of(diverge, 1, 32, 32, 3);
    for (unsigned i = 0; i < 32; i++)
        EXPECT_EQ(got[31 - i], i % 2 ? (i + 6) % 32 : 100 + (i ^ 2));

    got = results_of(aggregate, 1, 100, 35);
    EXPECT_EQ(got[0], 34);
    std::sort(got.begin() + 1, got.end());
    for (unsigned i = 0; i < 34; i++)
        EXPECT_EQ(got[1 + i], 3 * i);

    got = results_of(active, 1, 40, 40);
    for (unsigned i = 0; i < 40; i++)
        EXPECT_EQ(got[i], i < 32 ? ALL : 0xff);
}

// Some warps leave whole, and one in part.
__global__ void count(int *out, unsigned staying)
{
    unsigned i = threadIdx.x;
    if (i >= staying)
        return;
    int thirds = __syncthreads_count(i % 3 == 0), all = __syncthreads_and(i != 70),
        any = __syncthreads_or(i == 70);
    out[blockIdx.x * staying + i] = thirds * 4 + all * 2 + any;
}

// Warp 0 produces and warp 1 consumes, while warp 2 waits at another barrier.
__global__ void pipeline(int *out)
{
    __shared__ int buffer[32];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    for (int round = 1; round <= 3; round++) {
        if (warp == 0) {
            buffer[lane] = round * lane;
            asm volatile("bar.arrive 1, 64;" ::: "memory");
            asm volatile("bar.sync 2, 64;" ::: "memory");
        } else if (warp == 1) {
            asm volatile("bar.sync 1, 64;" ::: "memory");
            out[lane] += buffer[31 - lane];
            asm volatile("bar.arrive 2, 64;" ::: "memory");
        }
    }
    __syncthreads();
    if (warp == 2)
        out[32 + lane] = out[lane];
}

static void test_barriers()
{
    for (int value : results_of(count, 3, 1024, 3 * 75, 75u))
        EXPECT_EQ(value, 25 * 4 + 1);
    for (int value : results_of(count, 1, 1024, 64, 64u))
        EXPECT_EQ(value, 22 * 4 + 2);
    std::vector<int> got = results_of(pipeline, 1, 96, 64);
    for (int i = 0; i < 64; i++)
        EXPECT_EQ(got[i], 6 * (31 - i % 32));
}

struct Totals {
    unsigned long long wide, exchanged, seen;
    double real;
    float single, tiny;
    int low, high, in_shared;
    unsigned ored, xored, wrapped, unwound, by_swap;
};

__global__ void atomics(Totals *totals)
{
    __shared__ int block_sum;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0)
        block_sum = 0;
    __syncthreads();
    atomicAdd(&block_sum, i);
    atomicAdd(&totals->wide, 1ull << 32);
    atomicAdd(&totals->seen, atomicExch(&totals->exchanged, i));
    atomicAdd(&totals->real, 0.25);
    atomicAdd(&totals->single, 0.5f);
    atomicAdd(&totals->tiny, 1e-40f); // flushed to zero
    atomicMin(&totals->low, 100 - i);
    atomicMax(&totals->high, i - 100);
    atomicOr(&totals->ored, 1u << i % 20);
    atomicXor(&totals->xored, i + 1);
    atomicInc(&totals->wrapped, 6);
    atomicDec(&totals->unwound, 6);
    for (unsigned old = 0, now; (now = atomicCAS(&totals->by_swap, old, old + 3)) != old;)
        old = now;
    __syncthreads();
    if (threadIdx.x == 0)
        atomicSub(&totals->in_shared, block_sum);
}

static void test_atomics()
{
    const int n = 600, sum = n * (n - 1) / 2;
    Totals got = results_of(atomics, 3, n / 3, 1)[0];
    EXPECT_EQ(got.wide, n * (1ull << 32));
    EXPECT_EQ(got.seen + got.exchanged, sum);
    EXPECT(got.real == n * 0.25 && got.single == n * 0.5f && got.tiny == 0);
    EXPECT_EQ(got.low, 101 - n);
    EXPECT_EQ(got.high, n - 101);
    EXPECT_EQ(got.in_shared, -sum);
    EXPECT_EQ(got.ored, 0xfffff);
    EXPECT_EQ(got.xored, n);
    EXPECT_EQ(got.wrapped, n % 7);
    EXPECT_EQ(got.unwound, 7 - n % 7);
    EXPECT_EQ(got.by_swap, 3 * n);
}

// Each thread spins until the one after it has had its turn.
__global__ void take_turns(unsigned *out, bool by_atomic)
{
    unsigned turn = blockDim.x - 1 - threadIdx.x;
    for (bool done = false; !done;) {
        done = (by_atomic ? atomicAdd(out, 0) : *(volatile unsigned *)out) == turn;
        if (done)
            atomicAdd(out, 1);
    }
}

// Tiles of several warps talk through shared memory that the driver reserves.
__global__ void wide_tiles(unsigned *out)
{
    namespace cg = cooperative_groups;
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i] = cg::reduce(tile, i, cg::plus<unsigned>());
}

static void test_wide_tiles()
{
    std::vector<unsigned> sums = results_of(wide_tiles, 2, 256, 512);
    for (unsigned i = 0; i < 512; i++)
        EXPECT_EQ(sums[i], i / 64 * 64 * 64 + 63 * 32);
}

int main()
{
    test_shuffles();
    test_votes();
    test_divergence();
    test_barriers();
    test_atomics();
    test_wide_tiles();
    EXPECT_EQ(results_of(take_turns, 1, 70, 1, false)[0], 70);
    EXPECT_EQ(results_of(take_turns, 1, 70, 1, true)[0], 70);
    return conclude("warps");
}
