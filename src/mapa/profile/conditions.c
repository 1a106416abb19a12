/* Deciding conditions, and turning them into facts. */
#include "mapa/profile/evaluator.h"

enum truth truth_of(struct evaluator *e, int node)
{
    struct form form = value_of(e, node);
    int64_t constant;
    if (!has_one_value(e, &form, &constant))
        return SOMETIMES;
    return constant & 1 ? ALWAYS : NEVER;
}

int negated_node(const struct evaluator *e, int node)
{
    const struct node *n = node_at(e, node);
    if (n->op != OP_XOR)
        return NONE;
    const struct node *other = node_at(e, n->of[1]);
    return other->op == OP_CONST && other->value != 0 ? n->of[0] : NONE;
}

static enum truth are_equal(struct evaluator *e, const struct form *a, const struct form *b,
                            int bits)
{
    struct form difference;
    if (!form_combine_modulo(&difference, a, 1, b, -1, bits) ||
        !fit_window(e, &difference, bits, false))
        return SOMETIMES;
    struct range range = facts_range(&e->facts, &difference);
    return range.lo > 0 ? NEVER : range.hi == 0 ? ALWAYS : SOMETIMES;
}

static enum truth is_less(struct evaluator *e, struct form *a, struct form *b, int bits,
                          bool is_signed)
{
    struct form difference;
    if (!fit_window(e, a, bits, is_signed) || !fit_window(e, b, bits, is_signed) ||
        !form_combine(&difference, a, 1, b, -1))
        return SOMETIMES;
    struct range range = facts_range(&e->facts, &difference);
    return range.lo >= 0 ? NEVER : range.hi < 0 ? ALWAYS : SOMETIMES;
}

struct form compute_comparison(struct evaluator *e, int node)
{
    const struct node *n = node_at(e, node);
    int bits = node_at(e, n->of[0])->bits;
    struct form a = value_of(e, n->of[0]), b = value_of(e, n->of[1]);
    enum truth truth =
        n->op == OP_EQ ? are_equal(e, &a, &b, bits) : is_less(e, &a, &b, bits, n->op == OP_SLT);
    if (truth == SOMETIMES)
        return variable_for(e, node, (struct range){0, 1}, 0);
    return form_constant(truth == ALWAYS);
}

static void assume_equality(struct evaluator *e, const struct node *node, bool equal)
{
    int bits = node_at(e, node->of[0])->bits;
    struct form a = value_of(e, node->of[0]), b = value_of(e, node->of[1]), difference;
    struct range allowed = equal ? (struct range){0, 0} : (struct range){1, power_of_two(bits) - 1};
    if (form_combine_modulo(&difference, &a, 1, &b, -1, bits))
        constrain_modulo(e, &difference, bits, allowed);
}

/* An index that crosses the edge of its window, as i - 1 does when unsigned, gives two cases. */
static void split_at_edge(struct evaluator *e, struct form form, int bits, bool is_signed)
{
    if (fit_window(e, &form, bits, is_signed) || (facts_flags(&e->facts, &form) & VARIABLE_LOOSE))
        return;
    struct range range = facts_range(&e->facts, &form);
    wide edge = range.hi - ((range.hi - window(bits, is_signed).lo) & (power_of_two(bits) - 1));
    bool upper;
    if (range_is_bounded(range) && range.hi - range.lo < power_of_two(bits) &&
        choose_case(e, &upper))
        facts_constrain(&e->facts, &form,
                        upper ? (struct range){edge, UNBOUNDED}
                              : (struct range){-UNBOUNDED, edge - 1});
}

/* Assumes that low + gap <= high. */
static void assume_order(struct evaluator *e, int low, int high, int gap, bool is_signed)
{
    int bits = node_at(e, low)->bits;
    struct range all = window(bits, is_signed);
    struct form a = value_of(e, low), b = value_of(e, high), difference;
    bool a_fits = fit_window(e, &a, bits, is_signed), b_fits = fit_window(e, &b, bits, is_signed);
    /* The comparison itself may rule out the part that wraps, as in (unsigned)(i - 1) < n. */
    if (!a_fits) {
        wide most = b_fits ? wide_min(facts_range(&e->facts, &b).hi, all.hi) : all.hi;
        constrain_modulo(e, &a, bits, (struct range){all.lo, most - gap});
        split_at_edge(e, a, bits, is_signed);
        a = number_of(e, low, is_signed);
    }
    if (!b_fits) {
        wide least = wide_max(facts_range(&e->facts, &a).lo, all.lo);
        constrain_modulo(e, &b, bits, (struct range){least + gap, all.hi});
        split_at_edge(e, b, bits, is_signed);
        b = number_of(e, high, is_signed);
    }
    if (form_combine(&difference, &b, 1, &a, -1))
        facts_constrain(&e->facts, &difference, (struct range){gap, UNBOUNDED});
}

/* Assumes that at least one of two conditions has the value `holds`. */
static void assume_either(struct evaluator *e, int first, int second, bool holds)
{
    enum truth wanted = holds ? ALWAYS : NEVER;
    enum truth a = truth_of(e, first), b = truth_of(e, second);
    bool other;
    if (a == wanted || b == wanted)
        return;
    if (a != SOMETIMES) {
        assume_that(e, second, holds);
    } else if (b != SOMETIMES) {
        assume_that(e, first, holds);
    } else if (choose_case(e, &other)) {
        assume_that(e, first, holds != other);
        if (other)
            assume_that(e, second, holds);
    }
}

static void assume_selection(struct evaluator *e, const int *of, bool holds)
{
    enum truth unwanted = holds ? NEVER : ALWAYS, condition = truth_of(e, of[0]);
    bool first;
    if (condition != SOMETIMES)
        first = condition == ALWAYS;
    else if (truth_of(e, of[1]) == unwanted)
        first = false;
    else if (truth_of(e, of[2]) == unwanted)
        first = true;
    else if (!choose_case(e, &first))
        return;
    assume_that(e, of[0], first);
    assume_that(e, of[first ? 1 : 2], holds);
}

static void assume_operands(struct evaluator *e, int node, bool holds)
{
    const struct node *n = node_at(e, node);
    if (negated_node(e, node) != NONE) {
        assume_that(e, n->of[0], !holds);
    } else if (n->op == (holds ? OP_AND : OP_OR)) {
        assume_that(e, n->of[0], holds);
        assume_that(e, n->of[1], holds);
    } else if (n->op == OP_AND || n->op == OP_OR) {
        assume_either(e, n->of[0], n->of[1], holds);
    } else if (n->op == OP_SELECT) {
        assume_selection(e, n->of, holds);
    } else if (n->op == OP_EQ) {
        assume_equality(e, n, holds);
    } else if (n->op == OP_ULT || n->op == OP_SLT) {
        assume_order(e, n->of[!holds], n->of[holds], holds, n->op == OP_SLT);
    } else {
        struct form form = value_of(e, node);
        constrain_modulo(e, &form, 1, (struct range){holds, holds});
    }
}

void assume_that(struct evaluator *e, int node, bool holds)
{
    const struct node_state *state = &e->states[node];
    if (e->facts.impossible || e->depth > EVALUATOR_MAX_DEPTH)
        return;
    if (state->form && e->forms.at[state->form - 1].count == 0) {
        e->facts.impossible = (e->forms.at[state->form - 1].constant & 1) != holds;
        return;
    }
    e->depth++;
    assume_operands(e, node, holds);
    e->depth--;

    if (state->variable) {
        struct form own = form_variable(state->variable);
        constrain_modulo(e, &own, 1, (struct range){holds, holds});
    }
    struct form constant = form_constant(holds);
    remember_value(e, node, &constant);
    new_epoch(e);
}
