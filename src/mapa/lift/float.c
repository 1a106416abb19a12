/* Floating-point arithmetic. */
#include <float.h>
#include <math.h>

#include "mapa/lift/lifter.h"

/* The operations that never round, after those of enum math_function. */
enum { ABSOLUTE = MATH_TANH + 1, NEGATE, LEAST, GREATEST };

static unsigned arity(int function)
{
    if (function == MATH_FMA)
        return 3;
    return (function >= MATH_ADD && function <= MATH_DIV) || function >= LEAST ? 2 : 1;
}

/* A NaN loses to a number unless .NaN is given, and -0 is below +0. */
static LLVMValueRef extreme(struct lifter *l, bool greatest, bool nan_wins, LLVMValueRef a,
                            LLVMValueRef b)
{
    LLVMValueRef a_beyond = LLVMBuildFCmp(l->b, greatest ? LLVMRealOGT : LLVMRealOLT, a, b, "");
    LLVMValueRef equal = LLVMBuildFCmp(l->b, LLVMRealOEQ, a, b, "");
    LLVMValueRef a_sign = compare_with(l, greatest ? LLVMIntSGE : LLVMIntSLT, as_bits(l, a), 0);
    LLVMValueRef a_by_nan = real_compare(l, LLVMRealUNO, nan_wins ? a : b, 0);
    LLVMValueRef a_wins = binary(l, LLVMOr, a_beyond, binary(l, LLVMAnd, equal, a_sign));
    return choose(l, binary(l, LLVMOr, a_wins, a_by_nan), a, b);
}

/* NULL where LLVM has no instruction. */
static LLVMValueRef rounded_to_nearest(struct lifter *l, int function, LLVMValueRef *x)
{
    static const LLVMOpcode opcodes[] = {
        [MATH_ADD] = LLVMFAdd, [MATH_SUB] = LLVMFSub, [MATH_MUL] = LLVMFMul, [MATH_DIV] = LLVMFDiv};
    LLVMValueRef one = LLVMConstReal(LLVMTypeOf(x[0]), 1);
    switch (function) {
    case MATH_FMA:
        return intrinsic(l, "llvm.fma", x, 3);
    case MATH_RCP:
        return binary(l, LLVMFDiv, one, x[0]);
    case MATH_SQRT:
        return intrinsic(l, "llvm.sqrt", x, 1);
    case MATH_RSQRT:
        return binary(l, LLVMFDiv, one, intrinsic(l, "llvm.sqrt", x, 1));
    default:
        return function <= MATH_DIV ? binary(l, opcodes[function], x[0], x[1]) : NULL;
    }
}

static LLVMValueRef apply(struct lifter *l, const struct real_mode *mode, int function,
                          bool nan_wins, LLVMValueRef *x)
{
    if (function == ABSOLUTE)
        return intrinsic(l, "llvm.fabs", x, 1);
    if (function == NEGATE)
        return LLVMBuildFNeg(l->b, x[0], "");
    if (function >= LEAST)
        return extreme(l, function == GREATEST, nan_wins, x[0], x[1]);
    bool native = mode->type.bits > 16 && mode->rounding == MATH_NEAREST;
    LLVMValueRef value = native ? rounded_to_nearest(l, function, x) : NULL;
    return value ? value : real_math(l, mode, function, x, arity(function));
}

static struct real_mode take_mode(struct lifter *l, int function)
{
    struct real_mode mode = {.type = take_type(l), .ftz = take_modifier(l, "ftz")};
    if (function >= ABSOLUTE)
        return mode;
    int rounding = function <= MATH_SQRT ? take_choice(l, "rn rz rm rp") : -1;
    if (rounding >= 0)
        mode.rounding = rounding;
    else if (function > MATH_MUL)
        lift_require(l, function != MATH_FMA && take_choice(l, "approx full") >= 0);
    mode.sat = take_modifier(l, "sat");
    mode.relu = take_modifier(l, "relu");
    return mode;
}

static void lift_arithmetic(struct lifter *l, int function)
{
    struct real_mode mode = take_mode(l, function);
    bool nan_wins = function >= LEAST && take_modifier(l, "NaN");
    LLVMValueRef lanes[2] = {0};
    for (unsigned lane = 0; lane < mode.type.lanes; lane++) {
        LLVMValueRef x[3] = {0};
        for (unsigned i = 0; i < arity(function); i++)
            x[i] = real_unpack(l, &mode, source(l, i + 1, mode.type), lane);
        lanes[lane] = apply(l, &mode, function, nan_wins, x);
    }
    result(l, mode.type, real_pack(l, &mode, lanes));
}

static struct ptx_type take_wide_type(struct lifter *l)
{
    struct ptx_type type = take_type(l);
    lift_require(l, type.bits > 16);
    return (struct ptx_type){PTX_FLOAT, type.bits == 64 ? 64 : 32, 1};
}

/* The sign comes from the first source, unlike in C. */
static void lift_copy_sign(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_wide_type(l);
    LLVMValueRef negative = compare_with(l, LLVMIntSLT, as_bits(l, source(l, 1, type)), 0);
    LLVMValueRef value = source(l, 2, type), size = intrinsic(l, "llvm.fabs", &value, 1);
    result(l, type, choose(l, negative, LLVMBuildFNeg(l->b, size, ""), size));
}

/* PTX counts zero as normal. */
static void lift_test(struct lifter *l, int unused)
{
    (void)unused;
    enum { FINITE, INFINITE, NUMBER, NOT_A_NUMBER, NORMAL };
    static const LLVMRealPredicate with_infinity[] = {LLVMRealOLT, LLVMRealOEQ, LLVMRealORD,
                                                      LLVMRealUNO, LLVMRealOLT, LLVMRealOLT};
    struct ptx_type type = take_wide_type(l);
    int test = take_choice(l, "finite infinite number notanumber normal subnormal");
    lift_require(l, test >= 0);
    LLVMValueRef value = source(l, 1, type), size = intrinsic(l, "llvm.fabs", &value, 1);
    LLVMValueRef holds = real_compare(l, with_infinity[test < 0 ? 0 : test], size, INFINITY);
    if (test >= NORMAL) {
        LLVMValueRef tiny = real_compare(l, LLVMRealOLT, size, type.bits == 64 ? DBL_MIN : FLT_MIN);
        LLVMValueRef subnormal = binary(l, LLVMAnd, tiny, real_compare(l, LLVMRealOGT, size, 0));
        holds = test == NORMAL ? binary(l, LLVMAnd, holds, invert(l, subnormal)) : subnormal;
    }
    result(l, TYPE_PRED, holds);
}

const struct opcode float_opcodes[] = {
    {"add", lift_arithmetic, MATH_ADD},
    {"sub", lift_arithmetic, MATH_SUB},
    {"mul", lift_arithmetic, MATH_MUL},
    {"div", lift_arithmetic, MATH_DIV},
    {"fma", lift_arithmetic, MATH_FMA},
    {"mad", lift_arithmetic, MATH_FMA},
    {"rcp", lift_arithmetic, MATH_RCP},
    {"sqrt", lift_arithmetic, MATH_SQRT},
    {"rsqrt", lift_arithmetic, MATH_RSQRT},
    {"sin", lift_arithmetic, MATH_SIN},
    {"cos", lift_arithmetic, MATH_COS},
    {"lg2", lift_arithmetic, MATH_LG2},
    {"ex2", lift_arithmetic, MATH_EX2},
    {"tanh", lift_arithmetic, MATH_TANH},
    {"abs", lift_arithmetic, ABSOLUTE},
    {"neg", lift_arithmetic, NEGATE},
    {"min", lift_arithmetic, LEAST},
    {"max", lift_arithmetic, GREATEST},
    {"copysign", lift_copy_sign},
    {"testp", lift_test},
    {NULL},
};
