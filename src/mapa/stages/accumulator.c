/*
 * Proves that a register is an accumulator. Its versions may pass through several registers within
 * an iteration. Each statement that reads a version must make another from it, by one and the same
 * associative operation, and no other statement may set those registers.
 */
#include <stdio.h>
#include <string.h>

#include "mapa/stages/loop.h"

struct search {
    struct striding_loop *loop;
    struct accumulator accumulator;
    int index; /* of the accumulator */
};

static const struct ptx_instruction *instruction_at(const struct search *search, int statement)
{
    return search->loop->code->statements.at[statement].ptx;
}

static int register_in(const struct search *search, const struct ptx_instruction *ptx, size_t place)
{
    return place < ptx->operand_count ? code_register(search->loop->code, &ptx->operands[place])
                                      : -1;
}

static bool is_version(const struct search *search, int number)
{
    return number >= 0 && search->loop->holders[number] == search->index;
}

static size_t count_versions(const struct search *search, const int_list *registers)
{
    size_t count = 0;
    VEC_EACH (number, *registers)
        count += is_version(search, *number);
    return count;
}

/* Returns false if the registers meet those of another accumulator, or a second one is carried. */
static bool collect_versions(struct search *search)
{
    struct striding_loop *loop = search->loop;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int i = loop->head; i <= loop->last; i++) {
            const struct statement *statement = &loop->code->statements.at[i];
            if (!count_versions(search, &statement->uses) ||
                ptx_opcode_is(statement->ptx, "setp") || is_mirror(statement))
                continue;
            int number = register_in(search, statement->ptx, 0);
            if (is_version(search, number))
                continue;
            if (number < 0 || loop->holders[number] >= 0 ||
                is_live(loop->liveness, loop->head, number))
                return false;
            loop->holders[number] = search->index;
            has_grown = true;
        }
    }
    return true;
}

static bool type_of(const struct ptx_instruction *ptx, struct ptx_type *type)
{
    const char *dot = strrchr(ptx->opcode, '.');
    return dot && ptx_type_from_name(dot + 1, strlen(dot + 1), type) && type->lanes == 1 &&
           (type->bits == 32 || type->bits == 64) && type->kind <= PTX_FLOAT;
}

/* Whether its opcode has nothing between its name and its type but some of these modifiers. */
static bool has_only(const struct ptx_instruction *ptx, const char *const *allowed, size_t count)
{
    size_t modifiers = 0;
    for (const char *dot = strchr(ptx->opcode, '.'); dot; dot = strchr(dot + 1, '.'))
        modifiers++;
    for (size_t i = 0; i < count; i++)
        modifiers -= has_modifier(ptx, allowed[i]);
    return modifiers == 1;
}

#define HAS_ONLY(ptx, ...) \
    has_only(ptx, (const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))

/* The first update fixes how the accumulator combines, and all others must agree. */
static bool agree(struct search *search, enum combination combination, const char *opcode,
                  unsigned bits, uint64_t identity)
{
    struct accumulator *accumulator = &search->accumulator;
    if (accumulator->bits)
        return accumulator->combination == combination && strcmp(accumulator->opcode, opcode) == 0;
    accumulator->combination = combination;
    accumulator->bits = bits;
    accumulator->identity = bits == 64 ? identity : (uint32_t)identity;
    return snprintf(accumulator->opcode, sizeof accumulator->opcode, "%s", opcode) <
           (int)sizeof accumulator->opcode;
}

static uint64_t sign_bit(unsigned bits)
{
    return UINT64_C(1) << (bits - 1);
}

static uint64_t infinity(unsigned bits)
{
    return bits == 32 ? 0x7f800000 : UINT64_C(0x7ff) << 52;
}

static uint64_t quiet_nan(unsigned bits)
{
    return sign_bit(bits) - 1;
}

/* `place` is that of the version among the operands. */
static bool match_sum(struct search *search, const struct ptx_instruction *ptx, size_t place,
                      struct ptx_type type)
{
    bool has_product = ptx_opcode_is(ptx, "mad") || ptx_opcode_is(ptx, "fma");
    if (has_product ? place != 3 : ptx_opcode_is(ptx, "sub") && place != 1)
        return false;
    if (type.kind == PTX_FLOAT) {
        search->accumulator.regroups = true;
        /* Unlike +0, this leaves either zero as it is. */
        return HAS_ONLY(ptx, "rn", "ftz") &&
               agree(search, COMBINE_OPERATION, type.bits == 32 ? "add.rn.f32" : "add.rn.f64",
                     type.bits, sign_bit(type.bits));
    }
    unsigned bits = has_modifier(ptx, "wide") ? 2 * type.bits : type.bits;
    return HAS_ONLY(ptx, "lo", "wide") && bits <= 64 &&
           agree(search, COMBINE_OPERATION, bits == 32 ? "add.s32" : "add.s64", bits, 0);
}

static bool match_operation(struct search *search, const struct ptx_instruction *ptx, size_t place)
{
    struct ptx_type type;
    if (!type_of(ptx, &type))
        return false;
    if (ptx_opcode_is(ptx, "add") || ptx_opcode_is(ptx, "sub") || ptx_opcode_is(ptx, "mad") ||
        ptx_opcode_is(ptx, "fma"))
        return match_sum(search, ptx, place, type);
    uint64_t identity, sign = type.kind == PTX_SIGNED ? sign_bit(type.bits) : 0;
    bool is_min = ptx_opcode_is(ptx, "min");
    if (is_min || ptx_opcode_is(ptx, "max"))
        identity = type.kind == PTX_FLOAT ? quiet_nan(type.bits) : is_min ? sign - 1 : sign;
    else if (ptx_opcode_is(ptx, "and"))
        identity = UINT64_MAX;
    else if (ptx_opcode_is(ptx, "or") || ptx_opcode_is(ptx, "xor"))
        identity = 0;
    else if (ptx_opcode_is(ptx, "mul") && has_modifier(ptx, "lo"))
        identity = 1;
    else
        return false;
    return ptx->operand_count == 3 && HAS_ONLY(ptx, "lo", "ftz") &&
           agree(search, COMBINE_OPERATION, ptx->opcode, type.bits, identity);
}

/* Bit 0 of a place here swaps the operands, bit 1 adds equality, and bit 2 adds NaNs. */
static const char *const comparisons[] = {"lt", "gt", "le", "ge", "ltu", "gtu", "leu", "geu"};
enum { GREATER = 1, UNORDERED = 4, NEGATED = 7 };

/* A comparison of the version with x, and then a choice between the two: a minimum or maximum. */
static bool match_select(struct search *search, int statement)
{
    struct striding_loop *loop = search->loop;
    if (statement == loop->last)
        return false;
    const struct ptx_instruction *test = instruction_at(search, statement), *choice = test + 1;
    struct ptx_type type;
    unsigned which = 0;
    while (which < COUNT_OF(comparisons) && !has_modifier(test, comparisons[which]))
        which++;
    int left = register_in(search, test, 1), right = register_in(search, test, 2);
    int predicate = register_in(search, test, 0), chosen = register_in(search, choice, 1);
    if (which == COUNT_OF(comparisons) || !type_of(test, &type) || type.kind != PTX_FLOAT ||
        test->operand_count != 3 || test->guard || choice->guard || left < 0 || right < 0 ||
        is_version(search, left) == is_version(search, right) || predicate < 0 ||
        !ptx_opcode_is(choice, "selp") || loop->code->statements.at[statement + 1].is_target ||
        register_in(search, choice, 3) != predicate || choice->operands[3].negated ||
        is_live(loop->liveness, statement + 2, predicate) || (chosen != left && chosen != right) ||
        register_in(search, choice, 2) != (chosen == left ? right : left))
        return false;
    which ^= (is_version(search, left) ? 0 : GREATER) ^ (is_version(search, chosen) ? 0 : NEGATED);
    char opcode[sizeof search->accumulator.opcode];
    snprintf(opcode, sizeof opcode, "setp.%s%s.f%u", comparisons[which],
             has_modifier(test, "ftz") ? ".ftz" : "", type.bits);
    loop->updates[statement + 1] = (struct update){{is_version(search, left) ? left : right, -1},
                                                   is_version(search, chosen) ? 2 : 1};
    if (!(which & UNORDERED))
        return agree(search, COMBINE_SELECT_RESET, opcode, type.bits, quiet_nan(type.bits));
    return agree(search, COMBINE_SELECT, opcode, type.bits,
                 infinity(type.bits) | (which & GREATER ? sign_bit(type.bits) : 0));
}

static bool match_update(struct search *search, int statement)
{
    const struct statement *at = &search->loop->code->statements.at[statement];
    const struct ptx_instruction *ptx = at->ptx;
    size_t versions = count_versions(search, &at->uses), place = 1;
    while (place < ptx->operand_count && !is_version(search, register_in(search, ptx, place)))
        place++;
    if (at->effect != EFFECT_NONE || place == ptx->operand_count || at->defs.count != 1)
        return false;
    struct update *update = &search->loop->updates[statement];
    *update = (struct update){{register_in(search, ptx, place), -1}};
    if (ptx_opcode_is(ptx, "selp")) {
        update->sources[1] = register_in(search, ptx, 2);
        return versions == 2 && place == 1 && is_version(search, update->sources[1]) && !ptx->guard;
    }
    return versions == 1 && (ptx_opcode_is(ptx, "mov") || match_operation(search, ptx, place));
}

bool accumulator_find(struct striding_loop *loop, int carried)
{
    struct search search = {loop, {carried}, (int)loop->accumulators.count};
    if (loop->holders[carried] >= 0)
        return false;
    loop->holders[carried] = search.index;
    if (!collect_versions(&search))
        return false;
    for (int i = loop->head; i <= loop->last; i++) {
        const struct statement *statement = &loop->code->statements.at[i];
        if (is_mirror(statement) || (!count_versions(&search, &statement->uses) &&
                                     !count_versions(&search, &statement->defs)))
            continue;
        if (ptx_opcode_is(statement->ptx, "setp") ? !match_select(&search, i++)
                                                  : !match_update(&search, i))
            return false;
    }
    for (size_t number = 0; number < loop->code->registers.count; number++)
        if (is_version(&search, (int)number) &&
            loop->code->registers.at[number]->variable->type.bits != search.accumulator.bits)
            return false;
    VEC_PUSH(loop->accumulators, search.accumulator);
    return true;
}
