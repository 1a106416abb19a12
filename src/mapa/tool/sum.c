#include "mapa/tool/sum.h"

#include <string.h>

#include "mapa/tool/division.h"

enum { STEPS_MAX = 256, CASTS_MAX = 16 };

int sum_bare(const struct profile *profile, int node)
{
    for (int i = 0; i < CASTS_MAX && op_table[profile->nodes.at[node].op].arity == 1; i++)
        node = profile->nodes.at[node].of[0];
    return node;
}

static const struct node *operand(const struct profile *profile, const struct node *node, int i)
{
    return &profile->nodes.at[sum_bare(profile, node->of[i])];
}

/* What a node multiplies its first operand by, or 0. */
static int64_t factor_of(const struct profile *profile, const struct node *node)
{
    if (op_table[node->op].arity != 2 || profile->nodes.at[node->of[1]].op != OP_CONST)
        return 0;
    int64_t value = profile->nodes.at[node->of[1]].value;
    if (node->op == OP_SHL)
        return value >= 0 && value < 31 ? 1 << value : 0;
    return node->op == OP_MUL || (node->op == OP_XOR && value == -1) ? value : 0;
}

bool sum_splits(const struct profile *profile, int node)
{
    const struct node *n = &profile->nodes.at[node];
    struct division division;
    return n->bits > 1 && (n->op == OP_ADD || n->op == OP_SUB || factor_of(profile, n)) &&
           !division_of(profile, node, &division);
}

void sum_remove(struct sum *sum, int index)
{
    sum->count--;
    memmove(&sum->terms[index], &sum->terms[index + 1], (sum->count - index) * sizeof *sum->terms);
}

static void add_term(struct sum *sum, int node, uint64_t times)
{
    int i = 0;
    while (i < sum->count && sum->terms[i].node != node)
        i++;
    sum->partial |= i == TERMS_MAX;
    if (i == TERMS_MAX)
        return;
    if (i == sum->count)
        sum->terms[sum->count++] = (struct term){0, node};
    sum->terms[i].times = (int64_t)(sum->terms[i].times + times);
    if (!sum->terms[i].times)
        sum_remove(sum, i);
}

static void add(const struct profile *profile, int node, uint64_t times, struct sum *sum,
                int *steps)
{
    node = sum_bare(profile, node);
    const struct node *n = &profile->nodes.at[node];
    if (++*steps > STEPS_MAX) {
        sum->partial = true;
    } else if (n->op == OP_CONST && n->bits > 1) {
        sum->constant = (int64_t)(sum->constant + times * n->value);
    } else if (!sum_splits(profile, node)) {
        add_term(sum, node, times);
    } else if (n->op == OP_ADD || n->op == OP_SUB) {
        add(profile, n->of[0], times, sum, steps);
        add(profile, n->of[1], n->op == OP_ADD ? times : -times, sum, steps);
    } else {
        add(profile, n->of[0], times * factor_of(profile, n), sum, steps);
        if (n->op == OP_XOR) /* ~a is -a - 1 */
            sum->constant = (int64_t)(sum->constant - times);
    }
}

void sum_of(const struct profile *profile, int node, struct sum *sum)
{
    int steps = 0;
    *sum = (struct sum){0};
    add(profile, node, 1, sum, &steps);
}

static bool is_block_start(const struct profile *profile, const struct node *node, int64_t axis)
{
    if (node->op != OP_MUL)
        return false;
    const struct node *a = operand(profile, node, 0), *b = operand(profile, node, 1);
    return a->value == axis && b->value == axis &&
           ((a->op == OP_CTAID && b->op == OP_NTID) || (a->op == OP_NTID && b->op == OP_CTAID));
}

void sum_join_threads(const struct profile *profile, struct sum *sum)
{
    for (int i = 0; i < sum->count; i++) {
        struct term *thread = &sum->terms[i];
        const struct node *tid = &profile->nodes.at[thread->node];
        for (int k = 0; tid->op == OP_TID && !thread->is_thread && k < sum->count; k++) {
            if (sum->terms[k].times != thread->times ||
                !is_block_start(profile, &profile->nodes.at[sum->terms[k].node], tid->value))
                continue;
            thread->is_thread = true;
            sum_remove(sum, k);
            i -= k < i;
            break;
        }
    }
}
