/* Conversions between types. */
#include <string.h>

#include "mapa/lift/lifter.h"

static void integer_to_integer(struct lifter *l, struct ptx_type to, struct ptx_type from)
{
    LLVMValueRef value = source(l, 1, from);
    bool is_signed = from.kind == PTX_SIGNED;
    if (take_modifier(l, "sat")) {
        unsigned room = 2 * (from.bits > to.bits ? from.bits : to.bits);
        result(l, to, saturate(l, resize(l, value, room, is_signed), to));
    } else {
        result(l, to, resize(l, value, to.bits, is_signed));
    }
}

/* In a conversion, .ftz applies to whichever side is f32. */
static struct real_mode mode_of(struct ptx_type type, bool ftz)
{
    return (struct real_mode){.type = type, .ftz = ftz && type.bits == 32};
}

static struct real_mode take_result_mode(struct lifter *l, struct ptx_type type, bool ftz)
{
    struct real_mode mode = mode_of(type, ftz);
    int rounding = take_choice(l, "rn rz rm rp");
    mode.rounding = rounding < 0 ? MATH_NEAREST : rounding;
    mode.sat = take_modifier(l, "sat");
    mode.relu = take_modifier(l, "relu");
    return mode;
}

static void integer_to_real(struct lifter *l, struct ptx_type to, struct ptx_type from)
{
    struct real_mode mode = take_result_mode(l, to, take_modifier(l, "ftz"));
    bool is_signed = from.kind == PTX_SIGNED;
    LLVMValueRef value = source(l, 1, from);
    if (to.bits > 16 && mode.rounding == MATH_NEAREST) {
        value =
            LLVMBuildCast(l->b, is_signed ? LLVMSIToFP : LLVMUIToFP, value, real_type(l, to), "");
    } else {
        value = resize(l, value, 64, is_signed);
        value = real_math(l, &mode, is_signed ? MATH_SIGNED : MATH_UNSIGNED, &value, 1);
    }
    result(l, to, real_pack(l, &mode, &value));
}

/* The name of the intrinsic that rounds to a whole number as the instruction asks, or NULL. */
static const char *take_whole_rounding(struct lifter *l)
{
    static const char *const names[] = {NULL, "llvm.rint", "llvm.trunc", "llvm.floor", "llvm.ceil"};
    return names[take_choice(l, "rni rzi rmi rpi") + 1];
}

/* It always saturates. A NaN gives 0, or only the top bit where either type has 64 bits. */
static void real_to_integer(struct lifter *l, struct ptx_type to, struct ptx_type from)
{
    struct real_mode mode = mode_of(from, take_modifier(l, "ftz"));
    const char *rounding = take_whole_rounding(l);
    take_modifier(l, "sat");
    lift_require(l, rounding);
    if (!rounding)
        return;
    LLVMValueRef real = real_unpack(l, &mode, source(l, 1, from), 0);
    LLVMValueRef whole = intrinsic(l, rounding, &real, 1);

    const char *name = to.kind == PTX_SIGNED ? "llvm.fptosi.sat" : "llvm.fptoui.sat";
    LLVMTypeRef types[] = {value_type(l, to), LLVMTypeOf(real)};
    LLVMValueRef function = LLVMGetIntrinsicDeclaration(
        l->out->module, LLVMLookupIntrinsicID(name, strlen(name)), types, 2);
    LLVMValueRef value =
        LLVMBuildCall2(l->b, LLVMGlobalGetValueType(function), function, &whole, 1, "");
    if (from.bits == 64 || to.bits == 64)
        value = choose(l, real_compare(l, LLVMRealUNO, real, 0),
                       int_constant(l, to.bits, 1ull << (to.bits - 1)), value);
    result(l, to, value);
}

/* With two lanes, the first source goes to the upper one. */
static void real_to_real(struct lifter *l, struct ptx_type to, struct ptx_type from)
{
    bool ftz = take_modifier(l, "ftz");
    struct real_mode in = mode_of(from, ftz), out = take_result_mode(l, to, ftz);
    const char *rounding = take_whole_rounding(l);
    bool native = to.bits > from.bits || (to.bits > 16 && out.rounding == MATH_NEAREST);
    LLVMValueRef lanes[2] = {0};
    for (unsigned lane = 0; lane < to.lanes; lane++) {
        LLVMValueRef real = real_unpack(l, &in, source(l, to.lanes - lane, from), 0);
        if (rounding)
            real = intrinsic(l, rounding, &real, 1);
        lanes[lane] = native ? LLVMBuildFPCast(l->b, real, real_type(l, to), "")
                             : real_math(l, &out, MATH_ROUND, &real, 1);
    }
    result(l, to, real_pack(l, &out, lanes));
}

static bool is_number(struct ptx_type type)
{
    return is_real(type) ||
           ((type.kind == PTX_SIGNED || type.kind == PTX_UNSIGNED) && type.lanes == 1);
}

static void lift_convert(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type to = take_type(l), from = take_type(l);
    lift_require(l, is_number(to) && is_number(from) && from.lanes == 1 &&
                        (to.lanes == 1 || is_real(from)));
    if (l->failed)
        return;
    if (is_real(from))
        (is_real(to) ? real_to_real : real_to_integer)(l, to, from);
    else
        (is_real(to) ? integer_to_real : integer_to_integer)(l, to, from);
}

const struct opcode convert_opcodes[] = {{"cvt", lift_convert}, {NULL}};
