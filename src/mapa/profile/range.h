/* Integers wide enough for any 64-bit value of either sign, and intervals of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef __int128 wide;

/* As the end of a range, this or its negative means that there is no bound on that side. */
#define UNBOUNDED ((wide)1 << 120)

/* Both ends are included. */
struct range {
    wide lo, hi;
};

#define RANGE_ALL ((struct range){-UNBOUNDED, UNBOUNDED})

static inline wide wide_min(wide a, wide b)
{
    return a < b ? a : b;
}

static inline wide wide_max(wide a, wide b)
{
    return a > b ? a : b;
}

static inline wide wide_abs(wide a)
{
    return a < 0 ? -a : a;
}

static inline wide power_of_two(int exponent)
{
    return (wide)1 << exponent;
}

/* The divisor is positive. Division of 128 bits is slow, and seldom needed. */
static inline wide floor_div(wide a, wide divisor)
{
    if (divisor == 1)
        return a;
    bool small = a == (int64_t)a && divisor == (int64_t)divisor;
    wide quotient = small ? (int64_t)a / (int64_t)divisor : a / divisor;
    return quotient - (quotient * divisor > a);
}

static inline wide floor_mod(wide a, wide divisor)
{
    return a - floor_div(a, divisor) * divisor;
}

/* a * b, or plus or minus UNBOUNDED if it is beyond that. */
static inline wide saturating_mul(wide a, wide b)
{
    wide product;
    if (__builtin_mul_overflow(a, b, &product))
        return (a < 0) == (b < 0) ? UNBOUNDED : -UNBOUNDED;
    return wide_max(-UNBOUNDED, wide_min(product, UNBOUNDED));
}

static inline bool is_bounded(wide a)
{
    return wide_abs(a) < UNBOUNDED;
}

static inline bool range_is_bounded(struct range range)
{
    return is_bounded(range.lo) && is_bounded(range.hi);
}

static inline bool range_is_single(struct range range)
{
    return range.lo == range.hi;
}

static inline bool range_within(struct range inner, struct range outer)
{
    return inner.lo >= outer.lo && inner.hi <= outer.hi;
}

static inline struct range range_meet(struct range a, struct range b)
{
    return (struct range){wide_max(a.lo, b.lo), wide_min(a.hi, b.hi)};
}

static inline struct range range_hull(struct range a, struct range b)
{
    return (struct range){wide_min(a.lo, b.lo), wide_max(a.hi, b.hi)};
}

static inline struct range range_negate(struct range range)
{
    return (struct range){-range.hi, -range.lo};
}

/* An end without a bound stays so. */
static inline struct range range_shift(struct range range, wide by)
{
    return (struct range){is_bounded(range.lo) ? range.lo + by : -UNBOUNDED,
                          is_bounded(range.hi) ? range.hi + by : UNBOUNDED};
}

/* The numbers that `bits` bits can stand for. */
static inline struct range window(int bits, bool is_signed)
{
    wide lo = is_signed ? -power_of_two(bits - 1) : 0;
    return (struct range){lo, lo + power_of_two(bits) - 1};
}
