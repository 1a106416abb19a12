/* Floating point that lifted code calls out for. */
#include "mapa/lift/softmath.h"

#include <fenv.h>
#include <math.h>
#include <string.h>

#include "mapa/lift/lift.h"

static const struct format {
    int fraction_bits, exponent_bits;
} formats[] = {[MATH_F16] = {10, 5}, [MATH_BF16] = {7, 8}, [MATH_F32] = {23, 8}};

static const int host_rounding[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};

static double from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint64_t to_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static int least_exponent(const struct format *format)
{
    return 2 - (1 << (format->exponent_bits - 1));
}

static uint64_t sign_bit(const struct format *format)
{
    return 1ull << (format->exponent_bits + format->fraction_bits);
}

static uint64_t infinity_bits(const struct format *format)
{
    return sign_bit(format) - (1ull << format->fraction_bits);
}

static double decode(const struct format *format, uint64_t bits)
{
    uint64_t magnitude = bits & (sign_bit(format) - 1);
    double value = magnitude == infinity_bits(format) ? INFINITY : NAN;
    if (magnitude < infinity_bits(format)) {
        uint64_t biased = magnitude >> format->fraction_bits, steps = biased ? biased - 1 : 0;
        value = ldexp((double)(magnitude - (steps << format->fraction_bits)),
                      least_exponent(format) + (int)steps - format->fraction_bits);
    }
    return bits & sign_bit(format) ? -value : value;
}

static uint64_t encode(const struct format *format, enum math_rounding rounding, double value)
{
    uint64_t sign = signbit(value) ? sign_bit(format) : 0, infinity = infinity_bits(format);
    if (isnan(value))
        return sign_bit(format) - 1;
    if (isinf(value))
        return sign | infinity;

    int least = least_exponent(format);
    int exponent = value != 0 && ilogb(value) > least ? ilogb(value) : least;
    double units = ldexp(fabs(value), format->fraction_bits - exponent);
    bool away = rounding == (sign ? MATH_DOWN : MATH_UP), nearest = rounding == MATH_NEAREST;
    units = nearest ? nearbyint(units) : away ? ceil(units) : floor(units);
    uint64_t magnitude = ((uint64_t)(exponent - least) << format->fraction_bits) + (uint64_t)units;
    if (magnitude >= infinity)
        magnitude = nearest || away ? infinity : infinity - 1;
    return sign | magnitude;
}

/* The arguments are volatile so that the arithmetic stays after the change of rounding mode. */
static double compute(enum math_function function, const volatile uint64_t *arguments)
{
    double a = from_bits(arguments[0]), b = from_bits(arguments[1]);
    switch (function) {
    case MATH_SIGNED:
        return (double)(int64_t)arguments[0];
    case MATH_UNSIGNED:
        return fabs((double)arguments[0]);
    case MATH_ADD:
        return a + b;
    case MATH_SUB:
        return a - b;
    case MATH_MUL:
        return a * b;
    case MATH_DIV:
        return a / b;
    case MATH_FMA:
        return fma(a, b, from_bits(arguments[2]));
    case MATH_RCP:
        return 1 / a;
    case MATH_SQRT:
        return sqrt(a);
    case MATH_RSQRT:
        return 1 / sqrt(a);
    case MATH_SIN:
        return sin(a);
    case MATH_COS:
        return cos(a);
    case MATH_LG2:
        return log2(a);
    case MATH_EX2:
        return exp2(a);
    case MATH_TANH:
        return tanh(a);
    default:
        return a;
    }
}

static double compute_rounded(enum math_function function, enum math_rounding rounding,
                              const uint64_t *arguments)
{
    fesetround(host_rounding[rounding]);
    volatile double value = compute(function, arguments);
    fesetround(FE_TONEAREST);
    return value;
}

/* Of the two doubles around an inexact result, the odd one rounds again without error. */
static double compute_for_narrowing(enum math_function function, enum math_rounding rounding,
                                    const uint64_t *arguments)
{
    double down = compute_rounded(function, MATH_DOWN, arguments);
    double up = compute_rounded(function, MATH_UP, arguments);
    if (down == up)
        return rounding == MATH_DOWN ? down : up;
    return to_bits(down) & 1 ? down : up;
}

uint64_t lift_math(uint32_t operation, uint64_t a, uint64_t b, uint64_t c)
{
    enum math_function function = operation >> 4;
    enum math_format which = operation >> 2 & 3;
    enum math_rounding rounding = operation & 3;
    const uint64_t arguments[] = {a, b, c};
    if (which == MATH_F64)
        return to_bits(compute_rounded(function, rounding, arguments));

    const struct format *format = &formats[which];
    if (function == MATH_DECODE)
        return to_bits(decode(format, a));
    if (function == MATH_ENCODE)
        return encode(format, rounding, from_bits(a));
    bool rounds_twice = function != MATH_ROUND && function < MATH_RSQRT;
    double value = rounds_twice ? compute_for_narrowing(function, rounding, arguments)
                                : compute(function, arguments);
    return to_bits(decode(format, encode(format, rounding, value)));
}
