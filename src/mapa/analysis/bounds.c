/* Bounds that hold for any launch, for the indices of small arrays in local memory. */
#include "mapa/analysis/frames.h"

#define MAX_VISITS 100

/* A loop's phi, and the range that it is being proved to keep. */
struct guess {
    LLVMValueRef phi;
    struct range range;
    const struct guess *outer;
};

struct search {
    const struct flow *flow;
    const struct guess *guess;
    int visits;
};

static struct range range_at(struct search *search, LLVMValueRef value, int block);

/* What a condition with the value `holds` says of a value, if it compares it with a constant. */
static struct range range_by_test(LLVMValueRef value, LLVMValueRef test, bool holds)
{
    while (LLVMIsAInstruction(test) && LLVMGetInstructionOpcode(test) == LLVMXor &&
           LLVMIsAConstantInt(LLVMGetOperand(test, 1))) {
        holds ^= constant_operand(test, 1);
        test = LLVMGetOperand(test, 0);
    }
    if (!LLVMIsAICmpInst(test) || LLVMGetOperand(test, 0) != value ||
        !LLVMIsAConstantInt(LLVMGetOperand(test, 1)))
        return RANGE_ALL;
    wide limit = LLVMConstIntGetSExtValue(LLVMGetOperand(test, 1));
    LLVMIntPredicate is = LLVMGetICmpPredicate(test);
    bool is_signed = is >= LLVMIntSGT;
    bool less = is == LLVMIntSLT || is == LLVMIntSLE || is == LLVMIntULT || is == LLVMIntULE;
    bool strict = is == LLVMIntSLT || is == LLVMIntSGT || is == LLVMIntULT || is == LLVMIntUGT;
    int gap = strict == holds;
    if (is == LLVMIntEQ || is == LLVMIntNE || (!is_signed && (less != holds || limit < 0)))
        return RANGE_ALL;
    return less == holds ? (struct range){is_signed ? -UNBOUNDED : 0, limit - gap}
                         : (struct range){limit + gap, UNBOUNDED};
}

static struct range range_by_guards(const struct flow *flow, LLVMValueRef value, int block)
{
    struct range range = RANGE_ALL;
    for (int top = flow_block_of(flow, value); block > top && top != NONE;
         block = flow->blocks.at[block].dominator) {
        const struct flow_block *own = &flow->blocks.at[block];
        const struct flow_block *before = &flow->blocks.at[own->dominator];
        LLVMValueRef branch = LLVMGetBasicBlockTerminator(before->llvm);
        if (own->predecessors.count == 1 && before->successors.count == 2 &&
            LLVMIsABranchInst(branch))
            range = range_meet(range, range_by_test(value, LLVMGetCondition(branch),
                                                    LLVMGetSuccessor(branch, 0) == own->llvm));
    }
    return range;
}

/* The hull of what the back edges bring, or the other edges. */
static struct range incoming_range(struct search *search, LLVMValueRef phi, bool backwards)
{
    struct range range = {UNBOUNDED, -UNBOUNDED};
    int block = flow_block_of(search->flow, phi);
    for (unsigned i = 0; i < LLVMCountIncoming(phi); i++) {
        int from = flow_index(search->flow, LLVMGetIncomingBlock(phi, i));
        if (from != NONE && (from >= block) == backwards)
            range = range_hull(range, range_at(search, LLVMGetIncomingValue(phi, i), from));
    }
    return range;
}

/* A counter stays on one side of its start if each step keeps it there. */
static struct range phi_range(struct search *search, LLVMValueRef phi, struct range all)
{
    for (const struct guess *guess = search->guess; guess; guess = guess->outer) {
        if (guess->phi == phi)
            return guess->range;
    }
    struct range start = incoming_range(search, phi, false);
    const struct range sides[] = {{start.lo, all.hi}, {all.lo, start.hi}};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        struct guess guess = {phi, sides[i], search->guess};
        search->guess = &guess;
        struct range next = incoming_range(search, phi, true);
        search->guess = guess.outer;
        if (range_within(next, sides[i]))
            return range_hull(start, next);
    }
    return all;
}

static struct range binary_range(struct search *search, LLVMValueRef value, int block)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    struct range a = range_at(search, LLVMGetOperand(value, 0), block);
    struct range b = range_at(search, LLVMGetOperand(value, 1), block);
    if (opcode == LLVMSub)
        b = range_negate(b);
    if (opcode == LLVMAdd || opcode == LLVMSub)
        return (struct range){a.lo + b.lo, a.hi + b.hi};
    if (!range_is_single(b) || b.lo < 0 || (opcode == LLVMShl && b.lo >= bits_of(value)))
        return RANGE_ALL;
    if (opcode == LLVMAnd)
        return (struct range){0, b.lo};
    wide factor = opcode == LLVMShl ? power_of_two((int)b.lo) : b.lo;
    return (struct range){saturating_mul(a.lo, factor), saturating_mul(a.hi, factor)};
}

/* It may lie outside `all`, the numbers of the value's width, and then says nothing. */
static struct range computed_range(struct search *search, LLVMValueRef value, int block,
                                   struct range all)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(value);
    struct range range;
    switch (opcode) {
    case LLVMPHI:
        return phi_range(search, value, all);
    case LLVMSExt:
    case LLVMZExt:
    case LLVMTrunc:
        range = range_at(search, LLVMGetOperand(value, 0), block);
        return opcode == LLVMZExt && range.lo < 0 ? RANGE_ALL : range;
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
    case LLVMAnd:
        return binary_range(search, value, block);
    default:
        return RANGE_ALL;
    }
}

static struct range range_at(struct search *search, LLVMValueRef value, int block)
{
    int bits = bits_of(value);
    if (bits == 0 || bits > 64)
        return RANGE_ALL;
    struct range all = window(bits, true);
    if (LLVMIsAConstantInt(value))
        return (struct range){LLVMConstIntGetSExtValue(value), LLVMConstIntGetSExtValue(value)};
    if (!LLVMIsAInstruction(value) || ++search->visits > MAX_VISITS)
        return all;
    struct range own = computed_range(search, value, block, all);
    own = range_within(own, all) ? own : all;
    struct range guarded = range_meet(own, range_by_guards(search->flow, value, block));
    return guarded.lo <= guarded.hi ? guarded : own;
}

struct range bounds_of(const struct flow *flow, LLVMValueRef value, LLVMValueRef user)
{
    return range_at(&(struct search){flow}, value, flow_block_of(flow, user));
}
