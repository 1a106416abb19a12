/* Logic, shifts and bit fields. */
#include "mapa/lift/lifter.h"

enum { NOT, IS_ZERO, REVERSE, COUNT_ONES, COUNT_LEADING_ZEROS };

static struct ptx_type take_bits(struct lifter *l, unsigned least, unsigned most)
{
    struct ptx_type type = take_type(l);
    lift_require(l, !is_real(type) && type.lanes == 1 && type.bits >= least && type.bits <= most);
    return l->failed ? TYPE_U32 : type;
}

/* An operand that counts bits, and that .clamp limits to 32 and .wrap takes modulo 32. */
static LLVMValueRef bit_count(struct lifter *l, unsigned index, bool wrap)
{
    LLVMValueRef count = source(l, index, TYPE_U32);
    if (wrap)
        return binary_with(l, LLVMAnd, count, 31);
    return choose(l, compare_with(l, LLVMIntULT, count, 32), count, like(count, 32));
}

static bool take_wrap(struct lifter *l)
{
    int mode = take_choice(l, "clamp wrap");
    lift_require(l, mode >= 0);
    return mode == 1;
}

static LLVMValueRef low_ones(struct lifter *l, unsigned bits, LLVMValueRef count)
{
    return invert(l, shift(l, LLVMShl, int_constant(l, bits, UINT64_MAX), count));
}

static LLVMValueRef leading_zeros(struct lifter *l, LLVMValueRef value)
{
    return resize(l, INTRINSIC(l, "llvm.ctlz", value, int_constant(l, 1, 0)), 32, false);
}

static void lift_logic(struct lifter *l, int opcode)
{
    struct ptx_type type = take_bits(l, 1, 64);
    LLVMValueRef a = source(l, 1, type);
    result(l, type, binary(l, opcode, a, source(l, 2, type)));
}

static void lift_unary(struct lifter *l, int variant)
{
    struct ptx_type type = take_bits(l, variant == NOT ? 1 : 16, 64);
    LLVMValueRef a = source(l, 1, type);
    if (variant == NOT)
        result(l, type, invert(l, a));
    else if (variant == IS_ZERO)
        result(l, type, resize(l, compare_with(l, LLVMIntEQ, a, 0), type.bits, false));
    else if (variant == REVERSE)
        result(l, type, INTRINSIC(l, "llvm.bitreverse", a));
    else if (variant == COUNT_ONES)
        result(l, TYPE_U32, resize(l, INTRINSIC(l, "llvm.ctpop", a), 32, false));
    else
        result(l, TYPE_U32, leading_zeros(l, a));
}

static void lift_truth_table(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_bits(l, 32, 32);
    LLVMValueRef inputs[] = {source(l, 3, type), source(l, 2, type), source(l, 1, type)};
    const struct ptx_operand *table = operand_at(l, 4);
    lift_require(l, table->kind == PTX_OPERAND_INTEGER);
    LLVMValueRef value = int_constant(l, 32, 0);
    for (unsigned row = 0; row < 8; row++) {
        if (!(table->value >> row & 1))
            continue;
        LLVMValueRef term = like(value, -1);
        for (unsigned i = 0; i < COUNT_OF(inputs); i++)
            term = binary(l, LLVMAnd, row >> i & 1 ? inputs[i] : invert(l, inputs[i]), term);
        value = binary(l, LLVMOr, term, value);
    }
    result(l, type, value);
}

static void lift_shift(struct lifter *l, int opcode)
{
    struct ptx_type type = take_bits(l, 16, 64);
    if (opcode == LLVMLShr && type.kind == PTX_SIGNED)
        opcode = LLVMAShr;
    LLVMValueRef a = source(l, 1, type);
    result(l, type, shift(l, opcode, a, source(l, 2, TYPE_U32)));
}

static void lift_funnel_shift(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_bits(l, 32, 32);
    bool left = take_modifier(l, "l");
    lift_require(l, left || take_modifier(l, "r"));
    LLVMValueRef low = source(l, 1, type), both = join(l, low, source(l, 2, type));
    LLVMValueRef amount = resize(l, bit_count(l, 3, take_wrap(l)), 64, false);
    result(l, type, field(l, binary(l, left ? LLVMShl : LLVMLShr, both, amount), left * 32, 32));
}

static void lift_find(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_bits(l, 32, 64);
    LLVMValueRef a = source(l, 1, type);
    if (type.kind == PTX_SIGNED)
        a = binary(l, LLVMXor, a, binary_with(l, LLVMAShr, a, type.bits - 1));
    LLVMValueRef place = leading_zeros(l, a);
    if (!take_modifier(l, "shiftamt"))
        place = binary(l, LLVMSub, like(place, type.bits - 1), place);
    result(l, TYPE_U32, choose(l, compare_with(l, LLVMIntEQ, a, 0), like(place, -1), place));
}

/* The low `count` bits of a value, extended as its type says. */
static LLVMValueRef extend_low(struct lifter *l, struct ptx_type type, LLVMValueRef value,
                               LLVMValueRef count)
{
    LLVMValueRef mask = low_ones(l, type.bits, count), low = binary(l, LLVMAnd, value, mask);
    if (type.kind != PTX_SIGNED)
        return low;
    LLVMValueRef sign = binary(l, LLVMXor, mask, binary_with(l, LLVMLShr, mask, 1));
    return binary(l, LLVMSub, binary(l, LLVMXor, low, sign), sign);
}

static LLVMValueRef low_byte(struct lifter *l, unsigned index)
{
    return binary_with(l, LLVMAnd, source(l, index, TYPE_U32), 0xff);
}

static void lift_extract(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_bits(l, 32, 64);
    LLVMValueRef a = source(l, 1, type);
    a = shift(l, type.kind == PTX_SIGNED ? LLVMAShr : LLVMLShr, a, low_byte(l, 2));
    result(l, type, extend_low(l, type, a, low_byte(l, 3)));
}

static void lift_extend(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_bits(l, 32, 32);
    LLVMValueRef a = source(l, 1, type);
    result(l, type, extend_low(l, type, a, bit_count(l, 2, take_wrap(l))));
}

static void lift_insert(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_bits(l, 32, 64);
    LLVMValueRef first = low_byte(l, 3);
    LLVMValueRef mask = shift(l, LLVMShl, low_ones(l, type.bits, low_byte(l, 4)), first);
    LLVMValueRef inserted = binary(l, LLVMAnd, shift(l, LLVMShl, source(l, 1, type), first), mask);
    LLVMValueRef rest = source(l, 2, type);
    result(l, type, binary(l, LLVMOr, inserted, binary(l, LLVMAnd, rest, invert(l, mask))));
}

static void lift_mask(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_bits(l, 32, 32);
    bool wrap = take_wrap(l);
    LLVMValueRef ones = low_ones(l, 32, bit_count(l, 2, wrap));
    result(l, type, shift(l, LLVMShl, ones, bit_count(l, 1, wrap)));
}

/* A named mode is four ordinary selectors, of which the low two bits of c pick one. */
static LLVMValueRef permutation_selector(struct lifter *l)
{
    static const uint64_t modes[] = {0x6543543243213210, 0x0123701267015670, 0x3333222211110000,
                                     0x3333322232113210, 0x3210221011100000, 0x3232101032321010};
    int mode = take_choice(l, "f4e b4e rc8 ecl ecr rc16");
    LLVMValueRef c = source(l, 3, TYPE_U32);
    if (mode < 0)
        return c;
    LLVMValueRef first = binary_with(l, LLVMShl, binary_with(l, LLVMAnd, c, 3), 4);
    return shift(l, LLVMLShr, int_constant(l, 64, modes[mode]), first);
}

static void lift_permute(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_bits(l, 32, 32);
    LLVMValueRef low = source(l, 1, type), bytes = join(l, low, source(l, 2, type));
    LLVMValueRef selector = permutation_selector(l), value = NULL;
    for (unsigned i = 0; i < 4; i++) {
        LLVMValueRef index = resize(l, field(l, selector, 4 * i, 3), 64, false);
        LLVMValueRef byte = binary(l, LLVMLShr, bytes, binary_with(l, LLVMShl, index, 3));
        byte = resize(l, byte, 8, false);
        LLVMValueRef sign = binary_with(l, LLVMAShr, byte, 7);
        byte = choose(l, field(l, selector, 4 * i + 3, 1), sign, byte);
        value = value ? join(l, value, byte) : byte;
    }
    result(l, type, value);
}

const struct opcode bit_opcodes[] = {
    {"and", lift_logic, LLVMAnd},
    {"or", lift_logic, LLVMOr},
    {"xor", lift_logic, LLVMXor},
    {"not", lift_unary, NOT},
    {"cnot", lift_unary, IS_ZERO},
    {"brev", lift_unary, REVERSE},
    {"popc", lift_unary, COUNT_ONES},
    {"clz", lift_unary, COUNT_LEADING_ZEROS},
    {"lop3", lift_truth_table},
    {"shl", lift_shift, LLVMShl},
    {"shr", lift_shift, LLVMLShr},
    {"shf", lift_funnel_shift},
    {"bfind", lift_find},
    {"bfe", lift_extract},
    {"szext", lift_extend},
    {"bfi", lift_insert},
    {"bmsk", lift_mask},
    {"prmt", lift_permute},
    {NULL},
};
