// The runtime's own kernels. They are built to PTX, which rhacd carries.
#include <linux/futex.h>

#include "runtime/device/tools_abi.h"

// The threads that share a task, and this one's place among them.
struct team {
    uint64_t size, place;
};

__device__ static team whole_row()
{
    return {(uint64_t)gridDim.x * blockDim.x, (uint64_t)blockIdx.x * blockDim.x + threadIdx.x};
}

template <class Visit>
__device__ void each_unit(region rows, unsigned unit, team threads, Visit visit)
{
    uint64_t units = rows.length / unit;
    for (uint64_t i = threads.place; i < units * rows.count; i += threads.size) {
        uint64_t row = rows.count == 1 ? 0 : i / units;
        visit(row, (i - row * units) * unit);
    }
}

template <class T> constexpr T TOP = (T)1 << (8 * sizeof(T) - 1);

template <class T> __device__ T identity(unsigned op)
{
    switch (op) {
    case WRITE_FLOAT_ADD: // -0
    case WRITE_SMAX:
        return TOP<T>;
    case WRITE_SMIN:
        return TOP<T> - 1;
    case WRITE_AND:
    case WRITE_UMIN:
        return ~(T)0;
    default:
        return 0;
    }
}

template <class T> __device__ T float_sum(T a, T b)
{
    if (sizeof(T) == 8)
        return __double_as_longlong(__longlong_as_double(a) + __longlong_as_double(b));
    return __float_as_uint(__uint_as_float(a) + __uint_as_float(b));
}

// Makes the bits of floating-point numbers compare in IEEE 754's total order.
template <class T> __device__ T float_rank(T bits)
{
    return bits & TOP<T> ? (T)~bits : bits | TOP<T>;
}

template <class T> __device__ bool is_nan(T bits)
{
    return (T)(bits & ~TOP<T>) > (sizeof(T) == 8 ? 0x7ff0000000000000 : 0x7f800000);
}

// Of two values that ranks have changed the base to.
template <class T> __device__ T float_extremum(unsigned op, T own, T other)
{
    if ((op == WRITE_FLOAT_MIN || op == WRITE_FLOAT_MAX) && (is_nan(own) || is_nan(other)))
        return is_nan(own) ? other : own;
    bool is_least = op == WRITE_FLOAT_MIN || op == WRITE_BITS_MIN;
    return (float_rank(other) < float_rank(own)) == is_least ? other : own;
}

template <class T> __device__ T merged(unsigned op, T own, T other, T base)
{
    switch (op) {
    case WRITE_ADD:
        return own + other - base;
    case WRITE_XOR:
        return own ^ other ^ base;
    case WRITE_FLOAT_ADD:
        return float_sum(own, other);
    case WRITE_AND:
        return own & other;
    case WRITE_OR:
        return own | other;
    case WRITE_SMIN:
        return (other ^ TOP<T>) < (own ^ TOP<T>) ? other : own;
    case WRITE_SMAX:
        return (other ^ TOP<T>) > (own ^ TOP<T>) ? other : own;
    case WRITE_UMIN:
        return other < own ? other : own;
    case WRITE_UMAX:
        return other > own ? other : own;
    case WRITE_FLOAT_MIN:
    case WRITE_FLOAT_MAX:
    case WRITE_BITS_MIN:
    case WRITE_BITS_MAX:
        return own == base ? other : float_extremum(op, own, other);
    default:
        return other;
    }
}

// A unit of 16 bytes, which only stores have. Packets align it to 8 bytes and no more.
struct wide_unit {
    uint64_t low, high;
};

__device__ static void merge_wide_stores(const merge_task &task)
{
    each_unit(task.target, sizeof(wide_unit), whole_row(), [&](uint64_t row, uint64_t offset) {
        auto at = [&](operand rows) {
            return (wide_unit *)(rows.start + row * rows.stride + offset);
        };
        wide_unit base = *at(task.base);
        for (unsigned i = 0; i < task.source_count; i++) {
            wide_unit other = *at(task.sources[i]);
            if (other.low != base.low || other.high != base.high)
                *at({task.target.start, task.target.stride}) = other;
        }
    });
}

template <class T> __device__ void merge(const merge_task &task)
{
    unsigned op = task.style.op;
    each_unit(task.target, sizeof(T), whole_row(), [&](uint64_t row, uint64_t offset) {
        auto value = [&](operand rows) {
            return rows.start ? *(const T *)(rows.start + row * rows.stride + offset)
                              : identity<T>(op);
        };
        T *own = (T *)(task.target.start + row * task.target.stride + offset);
        T base = value(task.base);
        if (!task.source_count)
            *own = base;
        for (unsigned i = 0; i < task.source_count; i++) {
            T other = value(task.sources[i]);
            if (other != base)
                *own = merged(op, *own, other, base);
        }
    });
}

extern "C" __global__ void rhac_merge(const __grid_constant__ merge_task task)
{
    if (task.style.unit == 1)
        merge<uint8_t>(task);
    else if (task.style.unit == 2)
        merge<uint16_t>(task);
    else if (task.style.unit == 4)
        merge<uint32_t>(task);
    else if (task.style.unit == 8)
        merge<uint64_t>(task);
    else
        merge_wide_stores(task);
}

// A thread has several loads under way at once. A task has under 2^32 bytes.
template <class T> __device__ void copy_units(const copy_task &task, team threads)
{
    enum { LOADS = 4 };
    uint32_t width = task.target.length / sizeof(T), all = width * task.target.count;
    for (uint32_t first = threads.place; first < all; first += LOADS * threads.size) {
        T values[LOADS], *targets[LOADS];
#pragma unroll
        for (uint32_t k = 0; k < LOADS; k++) {
            uint32_t i = first + k * threads.size, row = task.target.count == 1 ? 0 : i / width;
            uint64_t offset = (i - row * width) * sizeof(T);
            targets[k] = (T *)(task.target.start + row * task.target.stride + offset);
            if (i < all)
                values[k] = *(const T *)(task.source.start + row * task.source.stride + offset);
        }
#pragma unroll
        for (uint32_t k = 0; k < LOADS; k++)
            if (first + k * threads.size < all)
                *targets[k] = values[k];
    }
}

__device__ static void copy_rows(const copy_task &task, team threads)
{
    unsigned unit = copy_task_unit(&task);
    if (unit == sizeof(uint4))
        copy_units<uint4>(task, threads);
    else if (unit == sizeof(uint64_t))
        copy_units<uint64_t>(task, threads);
    else if (unit == sizeof(uint32_t))
        copy_units<uint32_t>(task, threads);
    else
        copy_units<uint8_t>(task, threads);
}

// The grid has a row of blocks for each task.
extern "C" __global__ void rhac_copy(const __grid_constant__ copy_batch batch)
{
    copy_rows(batch.tasks[blockIdx.y], whole_row());
}

__device__ static bool has_died(uint64_t life)
{
    return *(const volatile uint32_t *)life & FUTEX_OWNER_DIED;
}

__device__ static uint64_t load_acquire(uint64_t address)
{
    uint64_t value;
    asm volatile("ld.acquire.sys.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
    return value;
}

// Under MPS a kernel outlives its process, and one that polled for ever would hang the GPU.
__device__ static void poll(counter_wait wait, uint64_t own_life)
{
    enum { EAGER_POLLS = 256, NAP_NANOSECONDS = 1000 };
    for (uint64_t polls = 1; load_acquire(wait.counter) < wait.value; polls++) {
        if (polls % EAGER_POLLS == 0 && (has_died(wait.life) || has_died(own_life)))
            break;
        if (polls > EAGER_POLLS)
            __nanosleep(NAP_NANOSECONDS);
    }
}

// A counter says that earlier kernels have ended, or that this one's loads have. Neither needs a
// fence, which would take long on a busy GPU.
__device__ static void meet(const meeting &meeting, uint64_t own_life)
{
    if (threadIdx.x == 0 && meeting.counter)
        *(volatile uint64_t *)meeting.counter = meeting.value;
    __syncwarp();
    if (threadIdx.x < meeting.wait_count)
        poll(meeting.waits[threadIdx.x], own_life);
}

extern "C" __global__ void __launch_bounds__(HANDSHAKE_THREADS)
    rhac_handshake(const __grid_constant__ handshake_task task)
{
    meet(task.before, task.life);
    __syncthreads();
    unsigned share = task.copy_count ? handshake_threads_per_copy(task.copy_count) : blockDim.x;
    if (threadIdx.x / share < task.copy_count)
        copy_rows(task.copies[threadIdx.x / share], {share, threadIdx.x % share});
    __syncthreads();
    meet(task.after, task.life);
}

__device__ static uint64_t biased_value(uint64_t address, unsigned unit, bool is_signed)
{
    uint64_t value = unit == 1   ? *(const uint8_t *)address
                     : unit == 2 ? *(const uint16_t *)address
                     : unit == 4 ? *(const uint32_t *)address
                                 : *(const uint64_t *)address;
    uint64_t sign = is_signed ? (uint64_t)1 << (8 * unit - 1) : 0;
    return ((value ^ sign) - sign) ^ SCAN_BIAS;
}

// Each block has a stretch of its own, so that in a sorted array the blocks meet in few bins.
template <class Visit> __device__ void each_value(const scan_task &task, Visit visit)
{
    region rows = task.region;
    uint64_t units = rows.length / task.unit, all = units * rows.count;
    uint64_t share = (all + gridDim.x - 1) / gridDim.x, first = blockIdx.x * share;
    for (uint64_t i = first + threadIdx.x; i < first + share && i < all; i += blockDim.x) {
        uint64_t row = rows.count == 1 ? 0 : i / units;
        visit(biased_value(rows.start + row * rows.stride + (i - row * units) * task.unit,
                           task.unit, task.is_signed));
    }
}

// The numbers only grow, so one that is out of date costs an atomic and nothing else.
__device__ static void widen(bin &wide, bin by)
{
    if (by.not_low > wide.not_low)
        atomicMax((unsigned long long *)&wide.not_low, by.not_low);
    if (by.high > wide.high)
        atomicMax((unsigned long long *)&wide.high, by.high);
}

__device__ static bin with_value(bin narrow, uint64_t value)
{
    return {max(narrow.not_low, ~value), max(narrow.high, value)};
}

// All threads of a warp call this. They mostly have one bin, for which a single atomic then does.
__device__ static void widen_together(bin &wide, bin by)
{
    const unsigned all = ~0u;
    if (!__all_sync(all, __shfl_sync(all, (uint64_t)&wide, 0) == (uint64_t)&wide)) {
        widen(wide, by);
        return;
    }
    for (int distance = WARP / 2; distance; distance /= 2)
        by = {max(by.not_low, __shfl_xor_sync(all, by.not_low, distance)),
              max(by.high, __shfl_xor_sync(all, by.high, distance))};
    if (threadIdx.x % WARP == 0)
        widen(wide, by);
}

extern "C" __global__ void rhac_bounds(scan_task task)
{
    bin own = {0, 0};
    each_value(task, [&](uint64_t value) { own = with_value(own, value); });
    widen_together(((histogram *)task.histogram)->all, own);
}

// A value beyond the bounds was written meanwhile, by the program at home.
extern "C" __global__ void rhac_bins(scan_task task)
{
    histogram *found = (histogram *)task.histogram;
    uint64_t low = ~found->all.not_low, current = 0;
    int shift = max(64 - __clzll(found->all.high - low) - SCAN_BIN_BITS, 0);
    bin own = {0, 0}; // the latest values, which are all in the current bin
    each_value(task, [&](uint64_t value) {
        uint64_t number = min((value - low) >> shift, (uint64_t)SCAN_BINS - 1);
        if (number != current)
            widen(found->bins[current], own);
        own = with_value(number == current ? own : bin{0, 0}, value);
        current = number;
    });
    widen_together(found->bins[current], own);
}
