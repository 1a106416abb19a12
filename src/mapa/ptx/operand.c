/* Operands of instructions. */
#include <string.h>

#include "mapa/ptx/parser.h"

static void parse_number(struct parser *p, struct ptx_operand *operand)
{
    bool negative = parser_accept(p, "-");
    uint64_t value = p->token.value;
    if (p->token.kind == TOKEN_INTEGER) {
        operand->kind = PTX_OPERAND_INTEGER;
        operand->value = negative ? -value : value;
    } else if (p->token.kind == TOKEN_F32) {
        operand->kind = PTX_OPERAND_F32;
        operand->value = value ^ (uint64_t)negative << 31;
    } else if (p->token.kind == TOKEN_F64) {
        operand->kind = PTX_OPERAND_F64;
        operand->value = value ^ (uint64_t)negative << 63;
    } else {
        parser_expected(p, "an operand");
    }
    parser_advance(p);
}

/* The sum of any terms such as +4, +-4 and -4. */
static uint64_t parse_offset(struct parser *p)
{
    uint64_t sum = 0;
    while (parser_accept(p, "+") || parser_at(p, "-")) {
        bool negative = parser_accept(p, "-");
        uint64_t term = parser_integer(p, UINT64_MAX);
        sum += negative ? -term : term;
    }
    return sum;
}

/* Takes .x, .y, .z, .w or .r, .g, .b, .a off the end of a word. */
static int split_component(const char *word, size_t *length)
{
    static const char letters[] = "xyzwrgba";
    const char *letter = strchr(letters, word[*length - 1]);
    if (*length < 3 || word[*length - 2] != '.' || !letter)
        return -1;
    *length -= 2;
    return (int)(letter - letters) % 4;
}

static void parse_name(struct parser *p, struct ptx_operand *operand)
{
    const char *word = p->token.text;
    size_t length = p->token.length;
    operand->component = split_component(word, &length);
    const struct symbol *symbol = scope_resolve(p, word, length, &operand->value);
    parser_advance(p);
    if (!symbol) {
        operand->kind = PTX_OPERAND_NAME;
        operand->name = arena_copy(&p->module->arena, word, length);
    } else if (symbol->function) {
        operand->kind = PTX_OPERAND_FUNCTION;
        operand->function = symbol->function;
    } else if (symbol->variable->space == PTX_REG) {
        operand->kind = PTX_OPERAND_REGISTER;
        operand->variable = symbol->variable;
    } else {
        operand->kind = PTX_OPERAND_VARIABLE;
        operand->variable = symbol->variable;
        operand->value = parse_offset(p);
    }
}

static void parse_items(struct parser *p, unsigned depth, struct ptx_operand *operand,
                        const char *close)
{
    uint32_t count = 0;
    if (!parser_at(p, close))
        operand->items = parse_operands(p, depth + 1, &count);
    operand->count = count;
    if (operand->kind == PTX_OPERAND_ADDRESS) {
        if (!count)
            parser_expected(p, "an address");
        operand->value = parse_offset(p);
    }
    parser_expect(p, close);
}

static struct ptx_operand parse_single(struct parser *p, unsigned depth)
{
    struct ptx_operand operand = {.component = -1, .span.begin = parser_offset(p)};
    if (!parser_within_nesting(p, depth))
        return operand;
    operand.negated = parser_accept(p, "!");
    if (parser_accept(p, "_")) {
        operand.kind = PTX_OPERAND_SINK;
    } else if (parser_accept(p, "WARP_SZ")) {
        operand.value = 32;
    } else if (p->token.kind == TOKEN_WORD) {
        parse_name(p, &operand);
    } else if (parser_accept(p, "[")) {
        operand.kind = PTX_OPERAND_ADDRESS;
        parse_items(p, depth, &operand, "]");
    } else if (parser_accept(p, "{")) {
        operand.kind = PTX_OPERAND_VECTOR;
        parse_items(p, depth, &operand, "}");
    } else if (parser_accept(p, "(")) {
        operand.kind = PTX_OPERAND_LIST;
        parse_items(p, depth, &operand, ")");
    } else {
        parse_number(p, &operand);
    }
    operand.span.end = p->previous_end;
    return operand;
}

struct ptx_operand parse_operand(struct parser *p, unsigned depth)
{
    struct ptx_operand first = parse_single(p, depth);
    if (!parser_accept(p, "|"))
        return first;
    struct ptx_operand both[] = {first, parse_single(p, depth)};
    return (struct ptx_operand){.kind = PTX_OPERAND_PAIR,
                                .component = -1,
                                .count = 2,
                                .items = arena_copy(&p->module->arena, both, sizeof both),
                                .span = {first.span.begin, p->previous_end}};
}

/* One or more, between commas. */
struct ptx_operand *parse_operands(struct parser *p, unsigned depth, uint32_t *count)
{
    size_t first = p->operands.count;
    do {
        struct ptx_operand operand = parse_operand(p, depth);
        VEC_PUSH(p->operands, operand);
        if (p->operands.count - first > UINT16_MAX)
            parser_fail(p, "more than %d operands", UINT16_MAX);
    } while (parser_accept(p, ","));

    *count = p->operands.count - first;
    p->operands.count = first;
    struct ptx_operand *operands =
        arena_copy(&p->module->arena, p->operands.at + first, *count * sizeof *operands);
    for (uint32_t i = 0; i < *count; i++) {
        if (operands[i].kind == PTX_OPERAND_NAME && operands[i].component < 0 && p->depth)
            VEC_PUSH(p->undeclared, &operands[i]);
    }
    return operands;
}
