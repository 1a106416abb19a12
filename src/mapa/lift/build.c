/* Short forms of LLVM's instruction builder. */
#include <string.h>

#include "mapa/lift/lifter.h"

LLVMTypeRef int_type(struct lifter *l, unsigned bits)
{
    return LLVMIntTypeInContext(l->context, bits);
}

LLVMValueRef int_constant(struct lifter *l, unsigned bits, uint64_t value)
{
    return LLVMConstInt(int_type(l, bits), bits < 64 ? value & ((1ull << bits) - 1) : value, false);
}

unsigned width_of(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    if (LLVMGetTypeKind(type) == LLVMIntegerTypeKind)
        return LLVMGetIntTypeWidth(type);
    return LLVMGetTypeKind(type) == LLVMFloatTypeKind ? 32 : 64;
}

LLVMValueRef like(LLVMValueRef model, int64_t value)
{
    return LLVMConstInt(LLVMTypeOf(model), value, value < 0);
}

LLVMValueRef binary(struct lifter *l, LLVMOpcode opcode, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildBinOp(l->b, opcode, a, b, "");
}

LLVMValueRef binary_with(struct lifter *l, LLVMOpcode opcode, LLVMValueRef a, int64_t b)
{
    return binary(l, opcode, a, like(a, b));
}

LLVMValueRef compare(struct lifter *l, LLVMIntPredicate predicate, LLVMValueRef a, LLVMValueRef b)
{
    return LLVMBuildICmp(l->b, predicate, a, b, "");
}

LLVMValueRef compare_with(struct lifter *l, LLVMIntPredicate predicate, LLVMValueRef a, int64_t b)
{
    return compare(l, predicate, a, like(a, b));
}

LLVMValueRef choose(struct lifter *l, LLVMValueRef condition, LLVMValueRef yes, LLVMValueRef no)
{
    if (LLVMIsAConstantInt(condition))
        return LLVMConstIntGetZExtValue(condition) ? yes : no;
    return LLVMBuildSelect(l->b, condition, yes, no, "");
}

LLVMValueRef invert(struct lifter *l, LLVMValueRef value)
{
    return LLVMBuildNot(l->b, value, "");
}

LLVMValueRef resize(struct lifter *l, LLVMValueRef value, unsigned bits, bool is_signed)
{
    return LLVMBuildIntCast2(l->b, value, int_type(l, bits), is_signed, "");
}

LLVMValueRef as_bits(struct lifter *l, LLVMValueRef value)
{
    return LLVMBuildBitCast(l->b, value, int_type(l, width_of(value)), "");
}

LLVMValueRef shift(struct lifter *l, LLVMOpcode opcode, LLVMValueRef value, LLVMValueRef amount)
{
    unsigned bits = width_of(value);
    LLVMValueRef within = compare_with(l, LLVMIntULT, amount, bits);
    LLVMValueRef clamped = choose(l, within, amount, like(amount, bits - 1));
    LLVMValueRef shifted = binary(l, opcode, value, resize(l, clamped, bits, false));
    return opcode == LLVMAShr ? shifted : choose(l, within, shifted, like(value, 0));
}

LLVMValueRef field(struct lifter *l, LLVMValueRef value, unsigned first, unsigned bits)
{
    return resize(l, first ? binary_with(l, LLVMLShr, value, first) : value, bits, false);
}

LLVMValueRef join(struct lifter *l, LLVMValueRef low, LLVMValueRef high)
{
    unsigned bits = width_of(low) + width_of(high);
    LLVMValueRef raised = binary_with(l, LLVMShl, resize(l, high, bits, false), width_of(low));
    return binary(l, LLVMOr, raised, resize(l, low, bits, false));
}

/* For an intrinsic that is overloaded on the type of its first argument. */
LLVMValueRef intrinsic(struct lifter *l, const char *name, LLVMValueRef *arguments, unsigned count)
{
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(l->out->module, id, &type, 1);
    return LLVMBuildCall2(l->b, LLVMGlobalGetValueType(function), function, arguments, count, "");
}

/* Clamps a signed value, which is wider than `type`, to the range of that. */
LLVMValueRef saturate(struct lifter *l, LLVMValueRef value, struct ptx_type type)
{
    bool is_signed = type.kind == PTX_SIGNED;
    LLVMValueRef most =
        int_constant(l, width_of(value), UINT64_MAX >> (64 - type.bits + is_signed));
    value = INTRINSIC(l, "llvm.smin", value, most);
    value = INTRINSIC(l, "llvm.smax", value, is_signed ? invert(l, most) : like(value, 0));
    return resize(l, value, type.bits, false);
}

LLVMBasicBlockRef new_block(struct lifter *l)
{
    return LLVMAppendBasicBlockInContext(l->context, l->value, "");
}
