/* The lanes of floating-point values, and what happens to them before and after arithmetic. */
#include <float.h>

#include "mapa/lift/lifter.h"

bool is_real(struct ptx_type type)
{
    return type.kind == PTX_FLOAT || type.kind == PTX_BFLOAT;
}

LLVMTypeRef real_type(struct lifter *l, struct ptx_type type)
{
    return type.bits == 64 ? LLVMDoubleTypeInContext(l->context)
                           : LLVMFloatTypeInContext(l->context);
}

static enum math_format format_of(struct ptx_type type)
{
    if (type.bits == 16)
        return type.kind == PTX_BFLOAT ? MATH_BF16 : MATH_F16;
    return type.bits == 32 ? MATH_F32 : MATH_F64;
}

LLVMValueRef real_compare(struct lifter *l, LLVMRealPredicate predicate, LLVMValueRef a, double b)
{
    return LLVMBuildFCmp(l->b, predicate, a, LLVMConstReal(LLVMTypeOf(a), b), "");
}

/* Arguments are reals or i64. The result is a real, except from MATH_ENCODE. */
LLVMValueRef real_math(struct lifter *l, const struct real_mode *mode, enum math_function function,
                       const LLVMValueRef *arguments, unsigned count)
{
    LLVMTypeRef wide = LLVMDoubleTypeInContext(l->context);
    LLVMValueRef zero = int_constant(l, 64, 0);
    LLVMValueRef passed[] = {
        int_constant(l, 32, MATH_OPERATION(function, format_of(mode->type), mode->rounding)), zero,
        zero, zero};
    for (unsigned i = 0; i < count; i++) {
        bool narrow = width_of(arguments[i]) == 32;
        passed[i + 1] =
            as_bits(l, narrow ? LLVMBuildFPExt(l->b, arguments[i], wide, "") : arguments[i]);
    }
    LLVMValueRef bits = emit_call(l, LIFT_MATH, passed);
    if (function == MATH_ENCODE)
        return resize(l, bits, mode->type.bits, false);
    return LLVMBuildFPCast(l->b, LLVMBuildBitCast(l->b, bits, wide, ""), real_type(l, mode->type),
                           "");
}

/* Turns a subnormal into a zero of the same sign. */
static LLVMValueRef flush(struct lifter *l, struct ptx_type type, LLVMValueRef real)
{
    static const double least_normal[] = {
        [MATH_F16] = 0x1p-14, [MATH_BF16] = FLT_MIN, [MATH_F32] = FLT_MIN, [MATH_F64] = DBL_MIN};
    LLVMValueRef size = INTRINSIC(l, "llvm.fabs", real);
    LLVMValueRef tiny = real_compare(l, LLVMRealOLT, size, least_normal[format_of(type)]);
    return choose(l, tiny, binary(l, LLVMFMul, real, LLVMConstNull(LLVMTypeOf(real))), real);
}

LLVMValueRef real_unpack(struct lifter *l, const struct real_mode *mode, LLVMValueRef value,
                         unsigned lane)
{
    if (mode->type.bits == 16) {
        LLVMValueRef bits = resize(l, field(l, value, 16 * lane, 16), 64, false);
        value = real_math(l, mode, MATH_DECODE, &bits, 1);
    }
    return mode->ftz ? flush(l, mode->type, value) : value;
}

static LLVMValueRef pack_lane(struct lifter *l, const struct real_mode *mode, LLVMValueRef real)
{
    LLVMValueRef zero = LLVMConstNull(LLVMTypeOf(real)), one = LLVMConstReal(LLVMTypeOf(real), 1);
    if (mode->ftz)
        real = flush(l, mode->type, real);
    if (mode->sat) {
        real = choose(l, real_compare(l, LLVMRealOGT, real, 0), real, zero);
        real = choose(l, real_compare(l, LLVMRealOLT, real, 1), real, one);
    }
    if (mode->relu)
        real = choose(l, real_compare(l, LLVMRealOLE, real, 0), zero, real);
    return mode->type.bits == 16 ? real_math(l, mode, MATH_ENCODE, &real, 1) : real;
}

LLVMValueRef real_pack(struct lifter *l, const struct real_mode *mode, LLVMValueRef *lanes)
{
    LLVMValueRef low = pack_lane(l, mode, lanes[0]);
    return mode->type.lanes == 2 ? join(l, low, pack_lane(l, mode, lanes[1])) : low;
}
