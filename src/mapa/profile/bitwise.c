/* And, or and xor. */
#include "mapa/profile/evaluator.h"

struct operand {
    struct form form;
    struct range range; /* as an unsigned number; the whole window unless `fits` */
    bool fits;          /* the form equals that number */
};

static struct operand operand_of(struct evaluator *e, int node)
{
    int bits = node_at(e, node)->bits;
    struct operand operand = {.form = value_of(e, node), .range = window(bits, false)};
    operand.fits = fit_window(e, &operand.form, bits, false);
    if (operand.fits)
        operand.range = facts_range(&e->facts, &operand.form);
    return operand;
}

static wide apply(enum op op, wide a, wide b)
{
    return op == OP_AND ? a & b : op == OP_OR ? a | b : a ^ b;
}

/* The least 2^n - 1 that is not below a number. */
static wide ones_covering(wide number)
{
    return (uint64_t)number ? UINT64_MAX >> __builtin_clzll((uint64_t)number) : 0;
}

static bool is_multiple(const struct evaluator *e, const struct form *form, wide of)
{
    return of <= INT64_MAX && facts_residue(&e->facts, form, (int64_t)of) == 0;
}

/* A mask of adjacent ones takes a remainder, and rounds that down to a multiple. */
static bool keep_adjacent_bits(struct evaluator *e, const struct form *form, wide mask, int bits,
                               struct form *result)
{
    wide low = mask & -mask, high = mask + low;
    struct range range = facts_range(&e->facts, form);
    if ((high & mask) != 0 || high != (high & -high) || low > INT64_MAX ||
        !range_within(range, window(66, true)))
        return false;
    *result = high < power_of_two(bits) ? remainder_of(e, form, high) : *form;
    if (low == 1)
        return true;
    *result = quotient_of(e, result, low);
    return form_combine_modulo(result, result, (int64_t)low, result, 0, bits);
}

static bool with_constant(struct evaluator *e, const struct node *node, const struct form *form,
                          wide constant, struct form *result)
{
    bool ones = constant == window(node->bits, false).hi;
    if (constant != 0 && !ones)
        return node->op == OP_AND && keep_adjacent_bits(e, form, constant, node->bits, result);
    *result = *form;
    if (node->op == OP_XOR && ones) {
        form_negate(result);
        result->constant -= 1;
    } else if (node->op == (ones ? OP_OR : OP_AND)) {
        *result = form_constant(ones ? -1 : 0);
    }
    return true;
}

/* The result differs from `large` only in the bits that `small` can have. */
static struct form change_low_bits(struct evaluator *e, int node, const struct operand *large,
                                   const struct operand *small, unsigned flags)
{
    const struct node *n = node_at(e, node);
    wide low_bits = ones_covering(small->range.hi);
    struct form form, change;
    if (small->fits && is_multiple(e, &large->form, low_bits + 1) &&
        form_combine_modulo(&form, &large->form, 1, &small->form, 1, n->bits))
        return form;

    struct range range = {n->op == OP_OR ? large->range.lo : large->range.lo & ~low_bits,
                          large->range.hi | low_bits};
    form = variable_for(e, node, range, flags);
    if (large->fits && n->bits > 1 && range_within(facts_quick_range(&e->facts, &form), range) &&
        form_combine(&change, &form, 1, &large->form, -1))
        facts_constrain(&e->facts, &change,
                        (struct range){n->op == OP_OR ? 0 : -small->range.hi, small->range.hi});
    return form;
}

struct form compute_bitwise(struct evaluator *e, int node)
{
    const struct node *n = node_at(e, node);
    struct operand a = operand_of(e, n->of[0]), b = operand_of(e, n->of[1]);
    struct form result;
    if (range_is_single(a.range) && range_is_single(b.range))
        return form_constant(sign_extend((uint64_t)apply(n->op, a.range.lo, b.range.lo), n->bits));
    if (range_is_single(b.range) && with_constant(e, n, &a.form, b.range.lo, &result))
        return result;
    if (range_is_single(a.range) && with_constant(e, n, &b.form, a.range.lo, &result))
        return result;

    unsigned flags = facts_flags(&e->facts, &a.form) | facts_flags(&e->facts, &b.form);
    if (!a.fits || !b.fits)
        flags |= VARIABLE_LOOSE;
    if (n->op == OP_AND)
        return variable_for(e, node, (struct range){0, wide_min(a.range.hi, b.range.hi)}, flags);
    return a.range.hi >= b.range.hi ? change_low_bits(e, node, &a, &b, flags)
                                    : change_low_bits(e, node, &b, &a, flags);
}
