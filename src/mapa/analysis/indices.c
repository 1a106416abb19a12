/* Which loaded integers are worth the cost of inspecting their arrays. */
#include "mapa/analysis/builder.h"

/* A mask or a modulus below this bounds an index well enough. */
#define SMALL_TABLE 4096

enum role {
    VARIES = 1 << 0,   /* it depends on a block, thread or iteration, and not only through a load */
    ADDRESS = 1 << 1,  /* it is a part of an address */
    TEST = 1 << 2,     /* it decides a guard, a loop or a choice of addresses */
    BOUND = 1 << 3,    /* such a test compares it with something that varies */
    UNSIGNED = 1 << 4, /* it is extended with zeros */
};

static void mark_varying(const struct profile *profile, uint8_t *roles)
{
    for (size_t i = 0; i < profile->nodes.count; i++) {
        const struct node *node = &profile->nodes.at[i];
        if (node->op == OP_TID || node->op == OP_CTAID || node->op == OP_COUNTER)
            roles[i] |= VARIES;
        for (int j = 0; j < op_table[node->op].arity; j++)
            roles[i] |= roles[node->of[j]] & VARIES;
    }
}

static bool is_small(const struct profile *profile, const struct node *node)
{
    if (node->op != OP_AND && node->op != OP_UREM && node->op != OP_SREM)
        return false;
    const struct node *limit = &profile->nodes.at[node->of[1]];
    return node->bits > 1 && limit->op == OP_CONST && limit->value >= 0 &&
           limit->value <= SMALL_TABLE;
}

static void mark_operands(const struct profile *profile, uint8_t *roles, size_t at)
{
    const struct node *node = &profile->nodes.at[at];
    unsigned passed = roles[at] & (ADDRESS | TEST | BOUND);
    if (!passed || is_small(profile, node))
        return;
    if (node->op == OP_EQ || node->op == OP_ULT || node->op == OP_SLT)
        passed = roles[at] & VARIES ? BOUND : 0;
    if (node->op == OP_ZEXT)
        passed |= UNSIGNED;
    for (int i = 0; i < op_table[node->op].arity; i++)
        roles[node->of[i]] |= node->op == OP_SELECT && i == 0 ? TEST : passed;
}

void choose_indices(struct profile *profile)
{
    uint8_t *roles = xcalloc(profile->nodes.count, sizeof *roles);
    mark_varying(profile, roles);
    VEC_EACH (access, profile->accesses)
        roles[access->address] |= ADDRESS;
    VEC_EACH (loop, profile->loops)
        roles[loop->repeat] |= TEST;
    VEC_EACH (scope, profile->scopes) {
        if (scope->condition != NONE)
            roles[scope->condition] |= TEST;
    }
    for (size_t i = profile->nodes.count; i-- > 0;)
        mark_operands(profile, roles, i);

    size_t count = 0;
    VEC_EACH (index, profile->indices) {
        const struct node *node = &profile->nodes.at[index->node];
        unsigned wanted = node->bits > 8 ? ADDRESS | BOUND : BOUND;
        index->is_signed = !(roles[index->node] & UNSIGNED);
        if (node->op == OP_UNKNOWN && (roles[index->node] & wanted) && count < PROFILE_MAX_INDICES)
            profile->indices.at[count++] = *index;
    }
    profile->indices.count = count;
    free(roles);
}
