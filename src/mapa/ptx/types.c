/* PTX's types, and constants of them. */
#include <string.h>

#include "common/alloc.h"
#include "mapa/ptx/ptx.h"

static const struct {
    const char *name;
    struct ptx_type type;
} types[] = {
    {"b32", {PTX_BITS, 32, 1}},
    {"b64", {PTX_BITS, 64, 1}},
    {"u32", {PTX_UNSIGNED, 32, 1}},
    {"u64", {PTX_UNSIGNED, 64, 1}},
    {"s32", {PTX_SIGNED, 32, 1}},
    {"s64", {PTX_SIGNED, 64, 1}},
    {"f32", {PTX_FLOAT, 32, 1}},
    {"f64", {PTX_FLOAT, 64, 1}},
    {"b8", {PTX_BITS, 8, 1}},
    {"b16", {PTX_BITS, 16, 1}},
    {"u8", {PTX_UNSIGNED, 8, 1}},
    {"u16", {PTX_UNSIGNED, 16, 1}},
    {"s8", {PTX_SIGNED, 8, 1}},
    {"s16", {PTX_SIGNED, 16, 1}},
    {"pred", {PTX_PRED, 1, 1}},
    {"b128", {PTX_BITS, 128, 1}},
    {"f16", {PTX_FLOAT, 16, 1}},
    {"f16x2", {PTX_FLOAT, 16, 2}},
    {"bf16", {PTX_BFLOAT, 16, 1}},
    {"bf16x2", {PTX_BFLOAT, 16, 2}},
    {"u16x2", {PTX_UNSIGNED, 16, 2}},
    {"s16x2", {PTX_SIGNED, 16, 2}},
    {"texref", {PTX_OPAQUE, 64, 1}},
    {"surfref", {PTX_OPAQUE, 64, 1}},
    {"samplerref", {PTX_OPAQUE, 64, 1}},
};

bool ptx_type_from_name(const char *name, size_t length, struct ptx_type *type)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strncmp(types[i].name, name, length) == 0 && !types[i].name[length]) {
            *type = types[i].type;
            return true;
        }
    }
    return false;
}

bool ptx_constant_bits(const struct ptx_operand *operand, struct ptx_type type, uint64_t *bits)
{
    bool floating = type.kind == PTX_FLOAT || type.kind == PTX_BFLOAT;
    *bits = operand->value;
    if (operand->kind == PTX_OPERAND_INTEGER)
        return !floating;
    if (operand->kind != PTX_OPERAND_F32 && operand->kind != PTX_OPERAND_F64)
        return false;
    if (type.bits == (operand->kind == PTX_OPERAND_F32 ? 32 : 64))
        return floating || type.kind == PTX_BITS;
    if (operand->kind != PTX_OPERAND_F64 || type.kind != PTX_FLOAT || type.bits != 32)
        return false;

    double wide;
    memcpy(&wide, &operand->value, sizeof wide);
    float narrow = (float)wide;
    *bits = 0;
    memcpy(bits, &narrow, sizeof narrow);
    return true;
}
