/* Barriers, fences, and exchanges within a warp. */
#include "mapa/lift/lifter.h"

static LLVMValueRef word(struct lifter *l, unsigned index)
{
    return source(l, index, TYPE_U32);
}

static LLVMValueRef ballot(struct lifter *l, LLVMValueRef mask, LLVMValueRef predicate)
{
    return CALL(l, LIFT_BALLOT, mask, resize(l, predicate, 32, false));
}

static void lift_barrier_reduction(struct lifter *l)
{
    int kind = LIFT_SYNC_COUNT + take_choice(l, "popc and or");
    lift_require(l, kind >= LIFT_SYNC_COUNT &&
                        take_modifier(l, kind == LIFT_SYNC_COUNT ? "u32" : "pred"));
    bool counted = l->instruction->operand_count == 4;
    LLVMValueRef value = CALL(l, LIFT_BARRIER, int_constant(l, 32, kind), word(l, 1),
                              counted ? word(l, 2) : int_constant(l, 32, 0),
                              resize(l, source(l, 2 + counted, TYPE_PRED), 32, false));
    if (kind == LIFT_SYNC_COUNT)
        result(l, TYPE_U32, value);
    else
        result(l, TYPE_PRED, compare_with(l, LLVMIntNE, value, 0));
}

static void lift_barrier(struct lifter *l, int unused)
{
    (void)unused;
    if (take_modifier(l, "cluster"))
        lift_refuse(l, "uses thread block clusters (%s)", l->instruction->opcode);
    take_modifier(l, "cta");
    take_modifier(l, "aligned");
    if (take_modifier(l, "red")) {
        lift_barrier_reduction(l);
        return;
    }
    int kind = take_choice(l, "sync arrive");
    lift_require(l, kind >= 0);
    LLVMValueRef zero = int_constant(l, 32, 0);
    if (kind == LIFT_SYNC && take_modifier(l, "warp"))
        ballot(l, word(l, 0), zero);
    else
        CALL(l, LIFT_BARRIER, int_constant(l, 32, kind), word(l, 0),
             l->instruction->operand_count > 1 ? word(l, 1) : zero, zero);
}

static void lift_shuffle(struct lifter *l, int unused)
{
    (void)unused;
    enum { UP, DOWN, BUTTERFLY, INDEX };
    int mode = take_choice(l, "up down bfly idx");
    lift_require(l, mode >= 0 && take_modifier(l, "sync") && take_modifier(l, "b32"));
    LLVMValueRef lane = lane_number(l), b = binary_with(l, LLVMAnd, word(l, 2), 31), c = word(l, 3);
    LLVMValueRef segment = binary_with(l, LLVMAnd, binary_with(l, LLVMLShr, c, 8), 31);
    LLVMValueRef within = binary_with(l, LLVMXor, segment, 31);
    LLVMValueRef first = binary(l, LLVMAnd, lane, segment);
    LLVMValueRef bound = binary(l, LLVMOr, first, binary(l, LLVMAnd, c, within));
    LLVMValueRef from = mode == INDEX ? binary(l, LLVMOr, first, binary(l, LLVMAnd, b, within))
                                      : binary(l,
                                               mode == UP     ? LLVMSub
                                               : mode == DOWN ? LLVMAdd
                                                              : LLVMXor,
                                               lane, b);
    LLVMValueRef valid = compare(l, mode == UP ? LLVMIntSGE : LLVMIntSLE, from, bound);
    LLVMValueRef value = CALL(l, LIFT_SHUFFLE, word(l, 4), source(l, 1, TYPE_BITS(32)),
                              choose(l, valid, from, lane));
    result_pair(l, TYPE_BITS(32), value, valid);
}

static void lift_vote(struct lifter *l, int unused)
{
    (void)unused;
    enum { BALLOT, ANY, ALL, UNIFORM };
    int mode = take_choice(l, "ballot any all uni");
    lift_require(l, mode >= 0 && take_modifier(l, "sync") &&
                        take_modifier(l, mode == BALLOT ? "b32" : "pred"));
    LLVMValueRef predicate = source(l, 1, TYPE_PRED), mask = word(l, 2);
    LLVMValueRef lanes = ballot(l, mask, mode == ALL ? invert(l, predicate) : predicate);
    if (mode == BALLOT) {
        result(l, TYPE_U32, lanes);
        return;
    }
    LLVMValueRef answer = compare_with(l, mode == ANY ? LLVMIntNE : LLVMIntEQ, lanes, 0);
    if (mode == UNIFORM) {
        LLVMValueRef against = ballot(l, mask, invert(l, predicate));
        answer = binary(l, LLVMOr, answer, compare_with(l, LLVMIntEQ, against, 0));
    }
    result(l, TYPE_PRED, answer);
}

static void lift_match(struct lifter *l, int unused)
{
    (void)unused;
    bool all = take_modifier(l, "all");
    lift_require(l, (all || take_modifier(l, "any")) && take_modifier(l, "sync"));
    struct ptx_type type = take_type(l);
    lift_require(l, type.kind == PTX_BITS && type.bits <= 64);
    LLVMValueRef mask = word(l, 2), value = resize(l, as_bits(l, source(l, 1, type)), 64, false);
    LLVMValueRef same = CALL(l, LIFT_MATCH, mask, value);
    if (!all) {
        result(l, TYPE_U32, same);
        return;
    }
    LLVMValueRef agreed = compare(l, LLVMIntEQ, same, ballot(l, mask, int_constant(l, 1, 1)));
    result_pair(l, TYPE_U32, choose(l, agreed, same, like(same, 0)), agreed);
}

static void lift_reduce(struct lifter *l, int unused)
{
    (void)unused;
    static const LLVMAtomicRMWBinOp operations[][2] = {
        {LLVMAtomicRMWBinOpAdd, LLVMAtomicRMWBinOpAdd},
        {LLVMAtomicRMWBinOpAnd, LLVMAtomicRMWBinOpAnd},
        {LLVMAtomicRMWBinOpOr, LLVMAtomicRMWBinOpOr},
        {LLVMAtomicRMWBinOpXor, LLVMAtomicRMWBinOpXor},
        {LLVMAtomicRMWBinOpUMin, LLVMAtomicRMWBinOpMin},
        {LLVMAtomicRMWBinOpUMax, LLVMAtomicRMWBinOpMax}};
    int which = take_choice(l, "add and or xor min max");
    bool is_signed = take_modifier(l, "s32");
    lift_require(l, which >= 0 && take_modifier(l, "sync") &&
                        (is_signed || take_choice(l, "u32 b32") >= 0));
    LLVMValueRef operation = int_constant(l, 32, operations[which < 0 ? 0 : which][is_signed]);
    result(l, TYPE_U32, CALL(l, LIFT_REDUCE, word(l, 2), operation, word(l, 1)));
}

static void lift_active_mask(struct lifter *l, int unused)
{
    (void)unused;
    lift_require(l, take_modifier(l, "b32"));
    result(l, TYPE_U32, emit_call(l, LIFT_ACTIVE_MASK, NULL));
}

static void lift_fence(struct lifter *l, int unused)
{
    (void)unused;
    take_choice(l, "sc acq_rel acquire release");
    int scope = take_modifier(l, "gl") ? LIFT_SCOPE_DEVICE : take_choice(l, "cta gpu sys");
    lift_require(l, scope >= 0);
    CALL(l, LIFT_FENCE, int_constant(l, 32, scope));
}

static void lift_sleep(struct lifter *l, int unused)
{
    (void)unused;
    lift_require(l, take_modifier(l, "u32"));
    CALL(l, LIFT_SLEEP, word(l, 0));
}

/* It lets consecutive launches overlap, and does nothing when they run one after the other. */
static void lift_grid_dependency(struct lifter *l, int unused)
{
    (void)unused;
    lift_require(l, take_choice(l, "launch_dependents wait") >= 0);
}

const struct opcode sync_opcodes[] = {
    {"bar", lift_barrier},
    {"barrier", lift_barrier},
    {"shfl", lift_shuffle},
    {"vote", lift_vote},
    {"match", lift_match},
    {"redux", lift_reduce},
    {"activemask", lift_active_mask},
    {"membar", lift_fence},
    {"fence", lift_fence},
    {"nanosleep", lift_sleep},
    {"griddepcontrol", lift_grid_dependency},
    {NULL},
};
