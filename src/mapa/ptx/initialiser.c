/* The initial values of variables. */
#include <string.h>

#include "mapa/ptx/parser.h"

struct initialiser {
    struct parser *p;
    struct ptx_type type;
    unsigned size; /* of one value */
    struct shape *shape;
    VEC(uint8_t) bytes;
    VEC(struct ptx_relocation) relocations;
};

static void put(struct initialiser *init, uint64_t offset, uint64_t value)
{
    if (init->p->initialised_bytes + offset + init->size > PTX_MAX_INITIALISER) {
        parser_fail(init->p, "more than %u bytes of initial values", PTX_MAX_INITIALISER);
        return;
    }
    /* Zeros that the text leaves out cost time here, but none of its length. */
    init->p->gap_bytes += offset - init->bytes.count;
    if (init->p->gap_bytes > PTX_MAX_GAPS) {
        parser_fail(init->p, "more than %u bytes of gaps between initial values", PTX_MAX_GAPS);
        return;
    }
    VEC_RESERVE(init->bytes, offset + init->size);
    memset(init->bytes.at + init->bytes.count, 0, offset - init->bytes.count);
    memcpy(init->bytes.at + offset, &value, init->size);
    init->bytes.count = offset + init->size;
}

/* `name`, `name+4`, `generic(name)` or `generic(name)+4`. */
static void parse_address(struct initialiser *init, uint64_t offset, unsigned shift)
{
    struct parser *p = init->p;
    struct ptx_relocation relocation = {.offset = offset, .size = init->size, .shift = shift};
    relocation.generic = parser_accept(p, "generic");
    if (relocation.generic)
        parser_expect(p, "(");
    struct ptx_operand target = parse_operand(p, 0);
    if (relocation.generic) {
        parser_expect(p, ")");
        if (parser_accept(p, "+") || parser_at(p, "-")) {
            bool negative = parser_accept(p, "-");
            uint64_t term = parser_integer(p, INT64_MAX);
            target.value += negative ? -term : term;
        }
    }
    if (target.kind == PTX_OPERAND_FUNCTION)
        relocation.function = target.function;
    else if (target.kind == PTX_OPERAND_VARIABLE &&
             (target.variable->space == PTX_GLOBAL || target.variable->space == PTX_CONST))
        relocation.variable = target.variable;
    else
        parser_fail(p, "an initial value must be a number, or the address of a declared name");
    relocation.addend = (int64_t)target.value;
    VEC_PUSH(init->relocations, relocation);
    put(init, offset, 0);
}

/* 0xff00(address) is the second byte of the address. */
static void parse_address_byte(struct initialiser *init, uint64_t offset, uint64_t mask)
{
    unsigned shift = mask ? __builtin_ctzll(mask) : 0;
    if (shift % 8 || mask >> shift != 0xff || init->size != 1)
        parser_fail(init->p, "a mask must select one byte");
    parse_address(init, offset, shift);
    parser_expect(init->p, ")");
}

static void parse_value(struct initialiser *init, uint64_t offset)
{
    struct parser *p = init->p;
    if (p->token.kind == TOKEN_WORD) {
        parse_address(init, offset, 0);
        return;
    }
    struct ptx_operand number = parse_operand(p, 0);
    uint64_t bits;
    if (number.kind == PTX_OPERAND_INTEGER && parser_accept(p, "("))
        parse_address_byte(init, offset, number.value);
    else if (ptx_constant_bits(&number, init->type, &bits))
        put(init, offset, bits);
    else
        parser_fail(p, "an initial value does not have its variable's type");
}

static void parse_level(struct initialiser *init, unsigned level, uint64_t offset)
{
    struct parser *p = init->p;
    struct shape *shape = init->shape;
    if (level == shape->count) {
        parse_value(init, offset);
        return;
    }
    uint64_t stride = init->size, count = 0;
    for (unsigned i = level + 1; i < shape->count; i++)
        stride *= shape->extents[i];
    bool open_ended = !level && !shape->extents[0];
    parser_expect(p, "{");
    for (; !p->failed && !parser_at(p, "}"); count++) {
        if (count)
            parser_expect(p, ",");
        if (!open_ended && count == shape->extents[level])
            parser_fail(p, "too many initial values");
        else if (count * stride > PTX_MAX_VARIABLE)
            parser_fail(p, "more than %llu bytes in a variable", PTX_MAX_VARIABLE);
        else
            parse_level(init, level + 1, offset + count * stride);
    }
    parser_expect(p, "}");
    if (open_ended)
        shape->extents[0] = count;
}

void parse_initialiser(struct parser *p, struct ptx_variable *variable, struct shape *shape)
{
    struct initialiser init = {.p = p, .type = variable->type, .shape = shape};
    init.size = variable->type.bits * variable->type.lanes / 8;
    if ((variable->space != PTX_GLOBAL && variable->space != PTX_CONST) || !init.size ||
        init.size > sizeof(uint64_t)) {
        parser_fail(p, "%s cannot have an initial value", variable->name);
        return;
    }
    parse_level(&init, 0, 0);
    if (!p->failed) {
        p->initialised_bytes += init.bytes.count;
        variable->initial = ARENA_COPY_VEC(&p->module->arena, init.bytes);
        variable->initial_size = init.bytes.count;
        variable->relocations = ARENA_COPY_VEC(&p->module->arena, init.relocations);
        variable->relocation_count = init.relocations.count;
    }
    VEC_FREE(init.bytes);
    VEC_FREE(init.relocations);
}
