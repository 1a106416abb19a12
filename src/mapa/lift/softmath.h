/* The operations of lift_math(). Arguments and results are the bits of doubles, unless stated. */
#pragma once

enum math_function {
    MATH_DECODE,   /* from the bits of the format */
    MATH_ENCODE,   /* to the bits of the format */
    MATH_ROUND,    /* the rest give a double that is rounded to the format */
    MATH_SIGNED,   /* from an int64_t */
    MATH_UNSIGNED, /* from a uint64_t */
    MATH_ADD,
    MATH_SUB,
    MATH_MUL,
    MATH_DIV,
    MATH_FMA,
    MATH_RCP,
    MATH_SQRT,
    MATH_RSQRT,
    MATH_SIN,
    MATH_COS,
    MATH_LG2,
    MATH_EX2,
    MATH_TANH,
};

enum math_format { MATH_F16, MATH_BF16, MATH_F32, MATH_F64 };

/* In the order of .rn, .rz, .rm and .rp. */
enum math_rounding { MATH_NEAREST, MATH_TO_ZERO, MATH_DOWN, MATH_UP };

#define MATH_OPERATION(function, format, rounding) ((function) << 4 | (format) << 2 | (rounding))
