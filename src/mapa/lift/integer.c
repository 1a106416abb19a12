/* Integer arithmetic. */
#include "mapa/lift/lifter.h"

enum { WITH_ADDEND = 1, WITH_CARRY = 2, SUBTRACT = 4, OF_24_BITS = 8 };
enum { LOW, HIGH, WIDE };
enum { PACKED_SUM, PACKED_LEAST, PACKED_GREATEST };

static struct ptx_type take_integer(struct lifter *l)
{
    struct ptx_type type = take_type(l);
    lift_require(l, (type.kind == PTX_SIGNED || type.kind == PTX_UNSIGNED) && type.bits >= 16 &&
                        type.lanes == 1);
    return l->failed ? TYPE_U32 : type;
}

/* The result is a + b or a - b, with the instruction's carries and saturation. */
static void finish_sum(struct lifter *l, int variant, struct ptx_type type, LLVMValueRef a,
                       LLVMValueRef b)
{
    LLVMOpcode opcode = variant & SUBTRACT ? LLVMSub : LLVMAdd;
    bool carry_in = variant & WITH_CARRY, carry_out = take_modifier(l, "cc");
    if (!carry_in && !carry_out) {
        if (type.kind == PTX_SIGNED && type.bits == 32 && take_modifier(l, "sat")) {
            LLVMValueRef exact = binary(l, opcode, resize(l, a, 64, true), resize(l, b, 64, true));
            result(l, type, saturate(l, exact, type));
        } else {
            result(l, type, binary(l, opcode, a, b));
        }
        return;
    }
    LLVMIntPredicate wrapped = variant & SUBTRACT ? LLVMIntUGT : LLVMIntULT;
    LLVMValueRef sum = binary(l, opcode, a, b), carry = compare(l, wrapped, sum, a);
    if (carry_in) {
        LLVMValueRef flag = LLVMBuildLoad2(l->b, int_type(l, 1), carry_flag(l), ""), partial = sum;
        sum = binary(l, opcode, partial, resize(l, flag, type.bits, false));
        carry = binary(l, LLVMOr, carry, compare(l, wrapped, sum, partial));
    }
    if (carry_out)
        LLVMBuildStore(l->b, carry, carry_flag(l));
    result(l, type, sum);
}

static void lift_add(struct lifter *l, int variant)
{
    struct ptx_type type = take_integer(l);
    LLVMValueRef a = source(l, 1, type), b = source(l, 2, type);
    finish_sum(l, variant, type, a, b);
}

static LLVMValueRef factor(struct lifter *l, unsigned index, struct ptx_type type, int variant,
                           unsigned bits)
{
    LLVMValueRef value = source(l, index, type);
    if (variant & OF_24_BITS && type.kind == PTX_SIGNED)
        value = binary_with(l, LLVMAShr, binary_with(l, LLVMShl, value, 8), 8);
    else if (variant & OF_24_BITS)
        value = binary(l, LLVMAnd, value, int_constant(l, type.bits, 0xffffff));
    return resize(l, value, bits, type.kind == PTX_SIGNED);
}

static void lift_multiply(struct lifter *l, int variant)
{
    struct ptx_type type = take_integer(l);
    int part = take_choice(l, "lo hi wide");
    lift_require(l, part >= 0 && (part != WIDE || type.bits < 64));
    lift_require(l, !(variant & OF_24_BITS) || (type.bits == 32 && part != WIDE));
    unsigned bits = part == HIGH || part == WIDE ? 2 * type.bits : type.bits;
    LLVMValueRef a = factor(l, 1, type, variant, bits), b = factor(l, 2, type, variant, bits);
    LLVMValueRef product = binary(l, LLVMMul, a, b);
    if (part == HIGH)
        product = field(l, product, variant & OF_24_BITS ? 16 : type.bits, type.bits);
    type.bits = width_of(product);
    if (variant & WITH_ADDEND)
        finish_sum(l, variant, type, product, source(l, 3, type));
    else
        result(l, type, product);
}

/* LLVM leaves x / 0 and INT_MIN / -1 undefined, so those divide by 1 and are then put right. */
static void lift_divide(struct lifter *l, int remainder)
{
    struct ptx_type type = take_integer(l);
    bool is_signed = type.kind == PTX_SIGNED;
    LLVMValueRef a = source(l, 1, type), b = source(l, 2, type);
    LLVMValueRef by_zero = compare_with(l, LLVMIntEQ, b, 0);
    LLVMValueRef negates = is_signed ? compare_with(l, LLVMIntEQ, b, -1) : int_constant(l, 1, 0);
    LLVMValueRef divisor = choose(l, by_zero, like(b, 1), choose(l, negates, like(b, 1), b));
    LLVMValueRef value;
    if (remainder) {
        value = binary(l, is_signed ? LLVMSRem : LLVMURem, a, divisor);
    } else {
        value = binary(l, is_signed ? LLVMSDiv : LLVMUDiv, a, divisor);
        value = choose(l, negates, binary(l, LLVMSub, like(a, 0), a), value);
    }
    result(l, type, choose(l, by_zero, like(a, -1), value));
}

static LLVMValueRef extreme(struct lifter *l, struct ptx_type type, bool greatest, LLVMValueRef a,
                            LLVMValueRef b)
{
    static const char *const names[2][2] = {{"llvm.umin", "llvm.umax"}, {"llvm.smin", "llvm.smax"}};
    return INTRINSIC(l, names[type.kind == PTX_SIGNED][greatest], a, b);
}

static void lift_extreme(struct lifter *l, int greatest)
{
    struct ptx_type type = take_integer(l);
    LLVMValueRef a = source(l, 1, type), value = extreme(l, type, greatest, a, source(l, 2, type));
    if (take_modifier(l, "relu"))
        value = extreme(l, type, true, value, like(value, 0));
    result(l, type, value);
}

static void lift_sign(struct lifter *l, int negate)
{
    struct ptx_type type = take_integer(l);
    LLVMValueRef a = source(l, 1, type);
    result(l, type,
           negate ? binary(l, LLVMSub, like(a, 0), a)
                  : INTRINSIC(l, "llvm.abs", a, int_constant(l, 1, 0)));
}

static void lift_absolute_difference(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_integer(l);
    LLVMValueRef a = source(l, 1, type), b = source(l, 2, type);
    LLVMValueRef most = extreme(l, type, true, a, b), least = extreme(l, type, false, a, b);
    LLVMValueRef distance = binary(l, LLVMSub, most, least);
    result(l, type, binary(l, LLVMAdd, distance, source(l, 3, type)));
}

static void lift_dot_product(struct lifter *l, int terms)
{
    struct ptx_type a_type = take_integer(l), b_type = take_integer(l);
    int half = terms == 2 ? take_choice(l, "lo hi") : LOW;
    lift_require(l, half >= 0);
    LLVMValueRef a = source(l, 1, TYPE_U32), b = source(l, 2, TYPE_U32);
    LLVMValueRef sum = source(l, 3, TYPE_U32);
    for (int i = 0; i < terms; i++) {
        LLVMValueRef x = field(l, a, i * 32 / terms, 32 / terms);
        LLVMValueRef y = field(l, b, 8 * i + (half == HIGH ? 16 : 0), 8);
        x = resize(l, x, 32, a_type.kind == PTX_SIGNED);
        y = resize(l, y, 32, b_type.kind == PTX_SIGNED);
        sum = binary(l, LLVMAdd, sum, binary(l, LLVMMul, x, y));
    }
    result(l, TYPE_U32, sum);
}

static void lift_packed(struct lifter *l, int variant)
{
    struct ptx_type type = take_type(l);
    bool relu = variant != PACKED_SUM && take_modifier(l, "relu");
    LLVMValueRef a = source(l, 1, type), b = source(l, 2, type), lanes[2];
    for (unsigned lane = 0; lane < 2; lane++) {
        LLVMValueRef x = field(l, a, 16 * lane, 16), y = field(l, b, 16 * lane, 16);
        x = variant == PACKED_SUM ? binary(l, LLVMAdd, x, y)
                                  : extreme(l, type, variant == PACKED_GREATEST, x, y);
        lanes[lane] = relu ? extreme(l, type, true, x, like(x, 0)) : x;
    }
    result(l, type, join(l, lanes[0], lanes[1]));
}

const struct opcode packed_opcodes[] = {
    {"add", lift_packed, PACKED_SUM},
    {"min", lift_packed, PACKED_LEAST},
    {"max", lift_packed, PACKED_GREATEST},
    {NULL},
};

const struct opcode integer_opcodes[] = {
    {"add", lift_add},
    {"addc", lift_add, WITH_CARRY},
    {"sub", lift_add, SUBTRACT},
    {"subc", lift_add, SUBTRACT | WITH_CARRY},
    {"mul", lift_multiply},
    {"mad", lift_multiply, WITH_ADDEND},
    {"madc", lift_multiply, WITH_ADDEND | WITH_CARRY},
    {"mul24", lift_multiply, OF_24_BITS},
    {"mad24", lift_multiply, OF_24_BITS | WITH_ADDEND},
    {"div", lift_divide, false},
    {"rem", lift_divide, true},
    {"min", lift_extreme, false},
    {"max", lift_extreme, true},
    {"abs", lift_sign, false},
    {"neg", lift_sign, true},
    {"sad", lift_absolute_difference},
    {"dp2a", lift_dot_product, 2},
    {"dp4a", lift_dot_product, 4},
    {NULL},
};
