/* Recognises the values that a loop steps: start + counter * step, or start shifted. */
#include "mapa/analysis/kernel.h"

#define MAX_VISITS 2000

/* Besides a node and NONE: the value moves on by some number that is not a pointer. */
enum { IRREGULAR = -2 };

struct search {
    struct kernel *kernel;
    LLVMValueRef phi;
    int header, loop, bits, visits;
};

static bool is_global_conversion(LLVMValueRef value)
{
    enum lift_call call = lift_call_of(value);
    return (call == LIFT_TO_GENERIC || call == LIFT_FROM_GENERIC) &&
           constant_operand(value, 0) == PTX_GLOBAL;
}

/* Whether a value can be translated now, without the loop's phis. */
static bool is_independent(struct search *search, LLVMValueRef value)
{
    const struct flow *flow = &search->kernel->flow;
    if (!LLVMIsAInstruction(value) || flow_block_of(flow, value) < search->header)
        return true;
    if (++search->visits > MAX_VISITS || LLVMIsAPHINode(value))
        return false;
    for (int i = 0; i < LLVMGetNumOperands(value); i++) {
        if (!is_independent(search, LLVMGetOperand(value, i)))
            return false;
    }
    return true;
}

/* The node of a value that is the same in every iteration, cut to the phi's width; or NONE. */
static int invariant_node(struct search *search, LLVMValueRef value)
{
    struct builder *builder = &search->kernel->builder;
    int node = is_independent(search, value) ? node_of(search->kernel, value) : NONE;
    if (node == NONE || !node_is_invariant(&builder->profile->nodes.at[node], search->loop))
        return NONE;
    return build_resize(builder, OP_ZEXT, node, search->bits);
}

static int step_to(struct search *search, LLVMValueRef value);

static int step_through_sum(struct search *search, LLVMValueRef sum, enum op op, int side)
{
    int step = step_to(search, LLVMGetOperand(sum, side));
    if (step == NONE)
        return NONE;
    LLVMValueRef other = LLVMGetOperand(sum, !side);
    int more = invariant_node(search, other);
    if (step != IRREGULAR && more != NONE)
        return build_binary(&search->kernel->builder, op, step, more);
    return sources_of(search->kernel, other) & ~(SOURCE_ZERO | SOURCE_NUMBER) ? NONE : IRREGULAR;
}

/* The step that all of a phi's or select's values from `first` on share. */
static int common_step(struct search *search, LLVMValueRef choice, int first)
{
    int common = NONE;
    for (int i = first; i < LLVMGetNumOperands(choice); i++) {
        if (choice == search->phi &&
            flow_index(&search->kernel->flow, LLVMGetIncomingBlock(choice, i)) < search->header)
            continue;
        int step = step_to(search, LLVMGetOperand(choice, i));
        if (step == NONE)
            return NONE;
        common = common == NONE || common == step ? step : IRREGULAR;
    }
    return common;
}

/* What a value adds to the phi, modulo the phi's width. */
static int step_to(struct search *search, LLVMValueRef value)
{
    const struct flow *flow = &search->kernel->flow;
    if (value == search->phi)
        return build_constant(&search->kernel->builder, search->bits, 0);
    if (!LLVMIsAInstruction(value) || flow_block_of(flow, value) < search->header ||
        bits_of(value) < search->bits || ++search->visits > MAX_VISITS)
        return NONE;
    switch (LLVMGetInstructionOpcode(value)) {
    case LLVMAdd: {
        int step = step_through_sum(search, value, OP_ADD, 0);
        return step != NONE ? step : step_through_sum(search, value, OP_ADD, 1);
    }
    case LLVMSub:
        return step_through_sum(search, value, OP_SUB, 0);
    case LLVMZExt:
    case LLVMSExt:
    case LLVMTrunc:
        return step_to(search, LLVMGetOperand(value, 0));
    case LLVMSelect:
        return common_step(search, value, 1);
    case LLVMPHI:
        return flow_is_header(flow, flow_block_of(flow, value)) ? NONE
                                                                : common_step(search, value, 0);
    default:
        return is_global_conversion(value) ? step_to(search, LLVMGetOperand(value, 1)) : NONE;
    }
}

/* The one value that the back edges bring, or NULL. */
static LLVMValueRef next_value(const struct search *search)
{
    LLVMValueRef next = NULL;
    for (unsigned i = 0; i < LLVMCountIncoming(search->phi); i++) {
        if (flow_index(&search->kernel->flow, LLVMGetIncomingBlock(search->phi, i)) <
            search->header)
            continue;
        if (next && next != LLVMGetIncomingValue(search->phi, i))
            return NULL;
        next = LLVMGetIncomingValue(search->phi, i);
    }
    return next;
}

/* For the distance in a tree reduction: s >>= 1. */
static int shifted_value(const struct search *search, int start)
{
    struct builder *builder = &search->kernel->builder;
    LLVMValueRef next = next_value(search);
    LLVMOpcode opcode = next ? LLVMGetInstructionOpcode(next) : LLVMUnreachable;
    if ((opcode != LLVMLShr && opcode != LLVMAShr) || LLVMGetOperand(next, 0) != search->phi ||
        !LLVMIsAConstantInt(LLVMGetOperand(next, 1)))
        return NONE;
    int count = build_leaf(builder, OP_COUNTER, 64, search->loop);
    int all = build_constant(builder, 64, search->bits);
    int each = build_constant(builder, 64, (int64_t)constant_operand(next, 1));
    int amount = build_binary(builder, OP_MUL, build_binary(builder, OP_UMIN, count, all), each);
    amount = build_binary(builder, OP_UMIN, amount, all);
    return build_binary(builder, opcode == LLVMLShr ? OP_LSHR : OP_ASHR, start,
                        build_resize(builder, OP_ZEXT, amount, search->bits));
}

int induction_value(struct kernel *kernel, LLVMValueRef phi)
{
    struct builder *builder = &kernel->builder;
    int header = flow_block_of(&kernel->flow, phi);
    struct search search = {kernel, phi, header, kernel->flow.blocks.at[header].loop, bits_of(phi)};
    int start = entry_value(kernel, phi), step = common_step(&search, phi, 0);
    if (step == NONE)
        return shifted_value(&search, start);
    if (step == IRREGULAR && search.bits < 64)
        return NONE;

    /* A pointer that moves irregularly is still an offset from its start. */
    int count =
        build_leaf(builder, step == IRREGULAR ? OP_UNKNOWN : OP_COUNTER, search.bits, search.loop);
    if (step == IRREGULAR)
        step = build_constant(builder, search.bits, 1);
    return build_binary(builder, OP_ADD, start, build_binary(builder, OP_MUL, count, step));
}
