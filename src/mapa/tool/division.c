#include "mapa/tool/division.h"

#include "mapa/tool/sum.h"

/* A smaller factor is no reciprocal. */
enum { RECIPROCAL_MIN = 1 << 28, SHIFTS_MAX = 3 };

__extension__ typedef unsigned __int128 wide;

static const struct node *operand(const struct profile *profile, const struct node *node, int i)
{
    return &profile->nodes.at[sum_bare(profile, node->of[i])];
}

/* The node under right shifts by constants, and what they add up to. */
static const struct node *unshifted(const struct profile *profile, const struct node *node,
                                    uint64_t *shift)
{
    *shift = 0;
    for (int i = 0; i < SHIFTS_MAX && (node->op == OP_LSHR || node->op == OP_ASHR) &&
                    operand(profile, node, 1)->op == OP_CONST;
         i++) {
        uint64_t amount = operand(profile, node, 1)->value;
        *shift += amount < 64 ? amount : 128;
        node = operand(profile, node, 0);
    }
    return node;
}

/* a / d is a*m >> s, where m is 2^s / d rounded up. With a sign, the product's top bit is added. */
static bool by_reciprocal(const struct profile *profile, const struct node *node,
                          struct division *division)
{
    uint64_t shift, sign_shift;
    const struct node *product =
        unshifted(profile, node->op == OP_ADD ? operand(profile, node, 0) : node, &shift);
    if (node->op == OP_ADD &&
        (unshifted(profile, operand(profile, node, 1), &sign_shift) != product || sign_shift != 63))
        return false;
    shift += product->op == OP_UMULH ? (uint64_t)product->bits : 0;
    if ((product->op != OP_MUL && product->op != OP_UMULH) || shift < 32 || shift > 120 ||
        operand(profile, product, 1)->op != OP_CONST)
        return false;
    uint64_t factor = operand(profile, product, 1)->value;
    factor &= UINT64_MAX >> (64 - product->bits);
    if (factor < RECIPROCAL_MIN)
        return false;
    wide power = (wide)1 << shift, divisor = power / factor + 1;
    *division = (struct division){sum_bare(profile, product->of[0]), NONE, (int64_t)divisor};
    return divisor > 2 && divisor < INT32_MAX && divisor * factor - power < divisor;
}

static bool quotient_of(const struct profile *profile, const struct node *node,
                        struct division *division)
{
    if (node->op != OP_UDIV && node->op != OP_SDIV)
        return by_reciprocal(profile, node, division);
    *division = (struct division){sum_bare(profile, node->of[0]), sum_bare(profile, node->of[1])};
    return true;
}

/* a % b is a - a/b*b. */
static bool remainder_of(const struct profile *profile, const struct node *node,
                         struct division *division)
{
    if ((node->op != OP_SUB && node->op != OP_ADD) || operand(profile, node, 1)->op != OP_MUL)
        return false;
    const struct node *product = operand(profile, node, 1);
    for (int i = 0; i < 2; i++) {
        const struct node *factor = operand(profile, product, 1 - i);
        if (!quotient_of(profile, operand(profile, product, i), division) ||
            division->dividend != sum_bare(profile, node->of[0]))
            continue;
        int64_t constant = node->op == OP_SUB ? division->constant : -division->constant;
        division->remainder = true;
        if (division->divisor == NONE
                ? factor->op == OP_CONST && factor->value == constant
                : node->op == OP_SUB && factor == &profile->nodes.at[division->divisor])
            return true;
    }
    return false;
}

bool division_of(const struct profile *profile, int node, struct division *division)
{
    const struct node *n = &profile->nodes.at[node];
    return remainder_of(profile, n, division) || by_reciprocal(profile, n, division);
}
