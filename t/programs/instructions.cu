// Arithmetic on edge cases and random operands, compared bit for bit with the host's.
#include <cfenv>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <limits>

#include "expect.h"

using u32 = uint32_t;
using u64 = uint64_t;
using i64 = int64_t;

struct Operands {
    u32 a, b, c;
    u64 A, B;
    float x, y, z;
    double X, Y, Z;
};

// All NaNs count as one.
template <class T> __host__ __device__ u64 bits(T value)
{
    u64 all = 0;
    memcpy(&all, &value, sizeof value);
    return value != value ? 0x7ff8ull << 48 : all;
}

template <class T> static T reversed(T value)
{
    T result = 0;
    for (size_t i = 0; i < 8 * sizeof(T); i++)
        result = result << 1 | (value >> i & 1);
    return result;
}

static u32 permuted(u64 bytes, u32 selector)
{
    u32 result = 0;
    for (int i = 0; i < 4; i++)
        result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

static u32 add_bytes(u32 a, u32 b)
{
    u32 result = 0;
    for (int i = 0; i < 32; i += 8)
        result |= std::min((a >> i & 0xff) + (b >> i & 0xff), 255u) << i;
    return result;
}

static u32 dot(u32 a, u32 b, u32 sum)
{
    for (int i = 0; i < 32; i += 8)
        sum += int8_t(a >> i) * int8_t(b >> i);
    return sum;
}

template <class T> static T saturated(long double value)
{
    using limits = std::numeric_limits<T>;
    return value <= limits::min()   ? limits::min()
           : value >= limits::max() ? limits::max()
                                    : T(value);
}

// The operands are volatile, so the expression is computed while the mode is in force.
#define ROUNDED(mode, ...)                    \
    [&] {                                     \
        fesetround(mode);                     \
        volatile auto result = (__VA_ARGS__); \
        fesetround(FE_TONEAREST);             \
        return result;                        \
    }()

// Each entry has what the device computes, and what the host computes.
#define SAME(OP, ...) OP((__VA_ARGS__), (__VA_ARGS__))
#define NUMBER(v) (v == v ? v : 0)

// clang-format off
#define INTEGER(OP) \
    SAME(OP, a + b) SAME(OP, A - B) SAME(OP, a * b + c) SAME(OP, A * B) \
    SAME(OP, i64(int(a)) * int(b)) SAME(OP, u64(a) * b + A) \
    SAME(OP, a / (b | 1)) SAME(OP, a % (b | 1)) SAME(OP, A / (B | 1)) SAME(OP, A % (B | 1)) \
    SAME(OP, int(a) / int(b & ~1u | 2)) SAME(OP, int(a) % int(b & ~1u | 2)) \
    SAME(OP, i64(A) / i64(B & ~1ull | 2)) SAME(OP, int(a) / 7) SAME(OP, i64(A) % 1000) \
    SAME(OP, a << b % 32) SAME(OP, int(a) >> b % 32) SAME(OP, A >> b % 64) \
    SAME(OP, i64(A) >> b % 64) SAME(OP, a & ~b ^ c) SAME(OP, a >> 7 & 0x1ff) \
    SAME(OP, int(int8_t(a)) + int16_t(b)) SAME(OP, uint16_t(uint16_t(a) * u32(uint16_t(b)))) \
    SAME(OP, int(a) < int(b) ? A : B) SAME(OP, int(A >= B) + int(a != c && i64(A) > 0)) \
    OP(min(int(a), int(b)), std::min(int(a), int(b))) OP(max(A, B), A > B ? A : B) \
    OP(abs(int(a | 1)), std::abs(int(a | 1))) \
    OP(__mulhi(a, b), int(i64(int(a)) * int(b) >> 32)) OP(__umulhi(a, b), u32(u64(a) * b >> 32)) \
    OP(__umul64hi(A, B), u64((unsigned __int128)A * B >> 64)) \
    OP(__mul64hi(A, B), i64(__int128(i64(A)) * i64(B) >> 64)) \
    OP(__umul24(a, b), (a & 0xffffff) * (b & 0xffffff)) \
    OP(__usad(a, b, c), (a > b ? a - b : b - a) + c) \
    OP(__uhadd(a, b), u32((u64(a) + b) / 2)) \
    OP(__popc(a), __builtin_popcount(a)) OP(__popcll(A), __builtin_popcountll(A)) \
    OP(__clz(a), a ? __builtin_clz(a) : 32) OP(__clzll(A), A ? __builtin_clzll(A) : 64) \
    OP(__ffs(a), __builtin_ffs(a)) OP(__brev(a), reversed<u32>(a)) OP(__brevll(A), reversed<u64>(A)) \
    OP(__byte_perm(a, b, c & 0x7777), permuted(u64(b) << 32 | a, c)) \
    OP(__funnelshift_l(a, b, c), u32((u64(b) << 32 | a) << c % 32 >> 32)) \
    OP(__funnelshift_rc(a, b, c), u32((u64(b) << 32 | a) >> (c < 32 ? c : 32))) \
    OP(__dp4a(int(a), int(b), int(c)), dot(a, b, c)) \
    OP(__vaddus4(a, b), add_bytes(a, b)) \
    SAME(OP, u64((((unsigned __int128)A << 64 | B) + ((unsigned __int128)a << 64 | A)) >> 64))

#define REAL(OP) \
    SAME(OP, x + y) SAME(OP, x - z) SAME(OP, x * y) SAME(OP, x / y) SAME(OP, 1 / x) \
    SAME(OP, X + Y) SAME(OP, X * Y) SAME(OP, X / Y) SAME(OP, 1 / X) \
    SAME(OP, fmaf(x, y, z)) SAME(OP, fma(X, Y, Z)) SAME(OP, sqrtf(x)) SAME(OP, sqrt(X)) \
    SAME(OP, -fabsf(x)) SAME(OP, copysign(X, NUMBER(Y))) SAME(OP, fmodf(x, y)) \
    SAME(OP, floorf(x)) SAME(OP, ceil(X)) SAME(OP, truncf(x)) SAME(OP, rint(X)) SAME(OP, roundf(x)) \
    SAME(OP, fminf(x, 1.5f)) SAME(OP, fmax(X, -2.5)) \
    SAME(OP, (x < y) + 2 * !(x >= y) + 4 * (X == Y) + 8 * (X != Y)) \
    OP(__saturatef(x), x > 1 ? 1.f : x > 0 ? x : 0.f) \
    OP(__fadd_rz(x, y), ROUNDED(FE_TOWARDZERO, x + y)) OP(__fadd_rd(x, y), ROUNDED(FE_DOWNWARD, x + y)) \
    OP(__fmul_ru(x, y), ROUNDED(FE_UPWARD, x * y)) OP(__fdiv_rd(x, y), ROUNDED(FE_DOWNWARD, x / y)) \
    OP(__fmaf_rz(x, y, z), ROUNDED(FE_TOWARDZERO, fmaf(x, y, z))) \
    OP(__fsqrt_ru(x), ROUNDED(FE_UPWARD, sqrtf(x))) \
    OP(__dadd_ru(X, Y), ROUNDED(FE_UPWARD, X + Y)) OP(__dmul_rz(X, Y), ROUNDED(FE_TOWARDZERO, X * Y)) \
    OP(__fma_rd(X, Y, Z), ROUNDED(FE_DOWNWARD, fma(X, Y, Z)))

#define CONVERSION(OP) \
    SAME(OP, float(int(a))) SAME(OP, float(a)) SAME(OP, float(A)) SAME(OP, double(i64(A))) \
    SAME(OP, double(A)) SAME(OP, double(x)) SAME(OP, float(X)) \
    OP(__double2float_rz(X), ROUNDED(FE_TOWARDZERO, float(X))) \
    OP(__int2float_ru(a), ROUNDED(FE_UPWARD, float(int(a)))) \
    OP(__ll2double_rd(A), ROUNDED(FE_DOWNWARD, double(i64(A)))) \
    OP(__float2int_rz(x), saturated<int>(truncf(NUMBER(x)))) \
    OP(__float2int_rn(x), saturated<int>(rintf(NUMBER(x)))) \
    OP(__float2uint_ru(x), saturated<u32>(ceilf(NUMBER(x)))) \
    OP(__float2ll_rd(NUMBER(x)), saturated<i64>(floorf(NUMBER(x)))) \
    OP(__double2int_rd(NUMBER(X)), saturated<int>(floor(NUMBER(X)))) \
    OP(__double2ull_rz(NUMBER(X)), saturated<u64>(trunc(NUMBER(X)))) \
    SAME(OP, __half2float(__float2half_rn(x))) SAME(OP, __half2float(__float2half_rz(x))) \
    SAME(OP, __bfloat162float(__float2bfloat16_rn(x))) \
    SAME(OP, __half2float(__hadd(__float2half_rn(x), __float2half_rn(y)))) \
    SAME(OP, __half2float(__hmul(__float2half_rn(x), __float2half_rn(z))))
// clang-format on

#define UNPACK(qualifier, in)                                      \
    [[maybe_unused]] qualifier u32 a = in.a, b = in.b, c = in.c;   \
    [[maybe_unused]] qualifier u64 A = in.A, B = in.B;             \
    [[maybe_unused]] qualifier float x = in.x, y = in.y, z = in.z; \
    [[maybe_unused]] qualifier double X = in.X, Y = in.Y, Z = in.Z

constexpr int CASES = 4096, MAX_OPERATIONS = 64;

#define COMPUTE(device, host) *out++ = bits(device);
#define COMPARE(device, host) expect_equal(*got++, bits(host), #device, __LINE__);

#define GROUP(name, LIST)                                          \
    __global__ void name(u64 *out, const Operands *all)            \
    {                                                              \
        int i = blockIdx.x * blockDim.x + threadIdx.x;             \
        UNPACK(const, all[i]);                                     \
        out += i * MAX_OPERATIONS;                                 \
        LIST(COMPUTE)                                              \
    }                                                              \
    static void compare_##name(const u64 *got, const Operands &in) \
    {                                                              \
        UNPACK(volatile, in);                                      \
        LIST(COMPARE)                                              \
    }

GROUP(integer, INTEGER)
GROUP(real, REAL)
GROUP(conversion, CONVERSION)

// CUDA's own routines and the approximate instructions are only close to the host's.
__global__ void functions(double *out)
{
    double x = (threadIdx.x + 1) / 16.0;
    double values[] = {sinf(x * 1e5f), __cosf(x),     expf(x),       __logf(x), rsqrtf(x),
                       tanhf(x),       powf(x, 1.5f), sin(x * 1e10), log(x),    atan(x)};
    memcpy(out + threadIdx.x * 10, values, sizeof values);
}

static void compare_functions()
{
    std::vector<double> got = results_of(functions, 1, 48, 480);
    for (int i = 0; i < 48; i++) {
        double x = (i + 1) / 16.0;
        double want[] = {sin(x * 1e5), cos(x),      exp(x),        log(x), 1 / sqrt(x),
                         tanh(x),      pow(x, 1.5), sin(x * 1e10), log(x), atan(x)};
        for (int f = 0; f < 10; f++)
            EXPECT(fabs(got[i * 10 + f] - want[f]) <= (f < 7 ? 2e-6 : 1e-14) * (1 + fabs(want[f])));
    }
}

static u64 random_bits()
{
    u64 high = next_random(), middle = next_random();
    return high << 42 ^ middle << 21 ^ next_random();
}

template <class T> static T random_integer()
{
    const T top = T(1) << (8 * sizeof(T) - 1);
    const T edges[] = {0, 1, 2, 31, 32, 33, 64, T(-1), T(-2), top, top - 1, top + 1};
    u32 kind = next_random() % 3;
    return kind == 0 ? edges[next_random() % 12]
                     : T(random_bits() >> (kind == 1 ? 0 : next_random() % 64));
}

template <class T> static T random_real()
{
    using limits = std::numeric_limits<T>;
    const T edges[] = {0,
                       0.5,
                       1,
                       1.5,
                       2.5,
                       65520,
                       0x1p31,
                       0x1p32,
                       0x1p63,
                       limits::min(),
                       limits::denorm_min(),
                       limits::max(),
                       limits::infinity(),
                       limits::quiet_NaN()};
    T value, sign = next_random() % 2 ? -1 : 1;
    u64 any = random_bits();
    memcpy(&value, &any, sizeof value);
    switch (next_random() % 3) {
    case 0:
        return sign * edges[next_random() % 14];
    case 1:
        return sign * std::ldexp(T(any), int(next_random() % 40) - 84);
    default:
        return value == value ? value : 3;
    }
}

int main()
{
    std::vector<Operands> cases(CASES);
    for (Operands &in : cases)
        in = {random_integer<u32>(), random_integer<u32>(), random_integer<u32>(),
              random_integer<u64>(), random_integer<u64>(), random_real<float>(),
              random_real<float>(),  random_real<float>(),  random_real<double>(),
              random_real<double>(), random_real<double>()};
    const Operands *operands = upload(cases);

    auto check = [&](auto kernel, auto compare) {
        std::vector<u64> got =
            results_of(kernel, CASES / 128, 128, CASES * MAX_OPERATIONS, operands);
        for (int i = 0; i < CASES; i++)
            compare(&got[i * MAX_OPERATIONS], cases[i]);
    };
    check(integer, compare_integer);
    check(real, compare_real);
    check(conversion, compare_conversion);
    compare_functions();
    return conclude("instructions");
}
