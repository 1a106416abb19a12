/* Comparisons and selections. */
#include "mapa/lift/lifter.h"

static LLVMValueRef compare_integers(struct lifter *l, struct ptx_type type)
{
    static const LLVMIntPredicate predicates[2][10] = {
        {LLVMIntEQ, LLVMIntNE, LLVMIntULT, LLVMIntULE, LLVMIntUGT, LLVMIntUGE, LLVMIntULT,
         LLVMIntULE, LLVMIntUGT, LLVMIntUGE},
        {LLVMIntEQ, LLVMIntNE, LLVMIntSLT, LLVMIntSLE, LLVMIntSGT, LLVMIntSGE, LLVMIntULT,
         LLVMIntULE, LLVMIntUGT, LLVMIntUGE}};
    int test = take_choice(l, "eq ne lt le gt ge lo ls hi hs");
    lift_require(l, test >= 0 && type.lanes == 1);
    LLVMValueRef a = source(l, 1, type), b = source(l, 2, type);
    return compare(l, predicates[type.kind == PTX_SIGNED][test < 0 ? 0 : test], a, b);
}

static void compare_reals(struct lifter *l, struct ptx_type type, LLVMValueRef *lanes)
{
    /* The names are in the order of LLVMRealPredicate. */
    int test = take_choice(l, "eq gt ge lt le ne num nan equ gtu geu ltu leu neu");
    lift_require(l, test >= 0);
    struct real_mode mode = {.type = type, .ftz = take_modifier(l, "ftz")};
    for (unsigned lane = 0; lane < type.lanes; lane++) {
        LLVMValueRef a = real_unpack(l, &mode, source(l, 1, type), lane);
        LLVMValueRef b = real_unpack(l, &mode, source(l, 2, type), lane);
        lanes[lane] = LLVMBuildFCmp(l->b, LLVMRealOEQ + test, a, b, "");
    }
}

/* Gives an answer for each of two lanes, or the answer and its opposite for one. */
static void comparison(struct lifter *l, struct ptx_type type, LLVMValueRef answers[2])
{
    static const LLVMOpcode combiners[] = {LLVMAnd, LLVMOr, LLVMXor};
    if (is_real(type))
        compare_reals(l, type, answers);
    else
        answers[0] = compare_integers(l, type);
    if (!answers[1])
        answers[1] = invert(l, answers[0]);
    int combiner = take_choice(l, "and or xor");
    for (int i = 0; i < 2 && combiner >= 0; i++)
        answers[i] = binary(l, combiners[combiner], answers[i], source(l, 3, TYPE_PRED));
}

static void lift_set_predicate(struct lifter *l, int unused)
{
    (void)unused;
    LLVMValueRef answers[2] = {0};
    comparison(l, take_type(l), answers);
    result_pair(l, TYPE_PRED, answers[0], answers[1]);
}

/* True is 1.0 or all ones. */
static void lift_set(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type to = take_type(l), from = take_type(l);
    LLVMValueRef answers[2] = {0};
    comparison(l, from, answers);
    unsigned bits = to.bits * to.lanes / from.lanes;
    lift_require(l, (bits == 16 || bits == 32) && (!is_real(to) || to.lanes == from.lanes));
    if (l->failed)
        return;
    uint64_t one = bits == 32 ? 0x3f800000 : to.kind == PTX_BFLOAT ? 0x3f80 : 0x3c00;
    LLVMValueRef yes = int_constant(l, bits, is_real(to) ? one : UINT64_MAX);
    LLVMValueRef value = choose(l, answers[0], yes, like(yes, 0));
    if (from.lanes == 2)
        value = join(l, value, choose(l, answers[1], yes, like(yes, 0)));
    result(l, to, value);
}

static LLVMValueRef not_negative(struct lifter *l)
{
    struct real_mode mode = {.type = take_type(l), .ftz = take_modifier(l, "ftz")};
    LLVMValueRef c = source(l, 3, mode.type);
    if (is_real(mode.type))
        return real_compare(l, LLVMRealOGE, real_unpack(l, &mode, c, 0), 0);
    return compare_with(l, LLVMIntSGE, c, 0);
}

static void lift_select(struct lifter *l, int by_sign)
{
    struct ptx_type type = take_type(l);
    LLVMValueRef a = source(l, 1, type), b = source(l, 2, type);
    result(l, type, choose(l, by_sign ? not_negative(l) : source(l, 3, TYPE_PRED), a, b));
}

const struct opcode compare_opcodes[] = {
    {"setp", lift_set_predicate},
    {"set", lift_set},
    {"selp", lift_select, false},
    {"slct", lift_select, true},
    {NULL},
};
