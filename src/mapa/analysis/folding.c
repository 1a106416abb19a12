/* What instructions give for constant operands, and which ones only compute a value. */
#include "mapa/analysis/kernel.h"

#define MAX_DEPTH 8

static LLVMValueRef if_plain(LLVMValueRef constant)
{
    return LLVMIsAConstantInt(constant) || LLVMIsAConstantFP(constant) ? constant : NULL;
}

LLVMValueRef fold_binary(LLVMBuilderRef folder, LLVMValueRef instruction, LLVMValueRef a,
                         LLVMValueRef b)
{
    if (LLVMIsAICmpInst(instruction))
        return if_plain(LLVMBuildICmp(folder, LLVMGetICmpPredicate(instruction), a, b, ""));
    if (LLVMIsAFCmpInst(instruction))
        return if_plain(LLVMBuildFCmp(folder, LLVMGetFCmpPredicate(instruction), a, b, ""));
    if (!bits_of(instruction))
        return NULL;
    return if_plain(LLVMBuildBinOp(folder, LLVMGetInstructionOpcode(instruction), a, b, ""));
}

LLVMValueRef fold_cast(LLVMBuilderRef folder, LLVMValueRef instruction, LLVMValueRef a)
{
    return if_plain(LLVMBuildCast(folder, LLVMGetInstructionOpcode(instruction), a,
                                  LLVMTypeOf(instruction), ""));
}

LLVMValueRef without_casts(LLVMValueRef value)
{
    while (LLVMIsABitCastInst(value))
        value = LLVMGetOperand(value, 0);
    return value;
}

bool has_side_effect(LLVMValueRef instruction)
{
    struct memory_access access;
    if (!LLVMIsACallInst(instruction))
        return describe_access(instruction, &access) || LLVMIsATerminatorInst(instruction);
    /* The lifter's calls up to LIFT_MATH depend on their arguments alone. */
    return lift_call_of(instruction) > LIFT_MATH &&
           (!LLVMIsAIntrinsicInst(instruction) || LLVMIsAMemIntrinsic(instruction));
}

bool is_used(LLVMValueRef result, const struct map *ignored)
{
    value_list pending = {0};
    struct map seen = {0};
    bool used = false;
    VEC_PUSH(pending, result);
    while (pending.count && !used) {
        LLVMValueRef value = pending.at[--pending.count];
        EACH_USE(use, value)
        {
            LLVMValueRef user = LLVMGetUser(use);
            if (ignored && map_get(ignored, &user, sizeof user))
                continue;
            used |= has_side_effect(user);
            if (!map_put(&seen, &user, sizeof user, user))
                VEC_PUSH(pending, user);
        }
    }
    map_clear(&seen, NULL);
    VEC_FREE(pending);
    return used;
}

/* The conversions between generic and global addresses change no bit. */
static LLVMValueRef without_conversions(LLVMValueRef address)
{
    while (
        (lift_call_of(address) == LIFT_TO_GENERIC || lift_call_of(address) == LIFT_FROM_GENERIC) &&
        constant_operand(address, 0) == PTX_GLOBAL)
        address = LLVMGetOperand(address, 1);
    return address;
}

static bool are_equal(LLVMValueRef a, LLVMValueRef b, int depth)
{
    a = without_conversions(a);
    b = without_conversions(b);
    if (a == b)
        return true;
    struct memory_access access;
    bool is_pure = LLVMIsABinaryOperator(a) || LLVMIsACastInst(a) ||
                   lift_call_of(a) <= LIFT_VARIABLE ||
                   (LLVMIsALoadInst(a) && describe_access(a, &access) && access.space == PTX_PARAM);
    if (!depth || !is_pure || !LLVMIsAInstruction(b) || LLVMTypeOf(a) != LLVMTypeOf(b) ||
        LLVMGetInstructionOpcode(a) != LLVMGetInstructionOpcode(b) ||
        LLVMGetNumOperands(a) != LLVMGetNumOperands(b))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(a); i++) {
        if (!are_equal(LLVMGetOperand(a, i), LLVMGetOperand(b, i), depth - 1))
            return false;
    }
    return true;
}

bool access_same_bytes(LLVMValueRef a, LLVMValueRef b)
{
    struct memory_access first, second;
    return describe_access(a, &first) && describe_access(b, &second) && first.address &&
           second.address && first.bytes == second.bytes &&
           (first.space == PTX_GLOBAL || first.space == PTX_GENERIC) &&
           (second.space == PTX_GLOBAL || second.space == PTX_GENERIC) &&
           are_equal(first.address, second.address, MAX_DEPTH);
}
