/* The text leaves out widths and signs. It is for reading; the JSON is exact. */
#include "mapa/tool/describe.h"

#include <inttypes.h>
#include <stdio.h>

/* Shared nodes are written out at each use, so an expression could be of any length. */
#define MAX_NODES_SHOWN 150

enum precedence { ANY, CHOICE, EITHER, BOTH, RELATION, BITWISE, SUM, PRODUCT, ATOM };

struct printer {
    const struct profile *profile;
    FILE *out;
    char *text;
    size_t size;
    int shown;
};

static const struct {
    const char *text, *negated;
    enum precedence precedence;
} infixes[OP_COUNT] = {
    [OP_ADD] = {" + ", NULL, SUM},        [OP_SUB] = {" - ", NULL, SUM},
    [OP_MUL] = {"*", NULL, PRODUCT},      [OP_UDIV] = {" / ", NULL, PRODUCT},
    [OP_SDIV] = {" / ", NULL, PRODUCT},   [OP_UREM] = {" % ", NULL, PRODUCT},
    [OP_SREM] = {" % ", NULL, PRODUCT},   [OP_SHL] = {" << ", NULL, BITWISE},
    [OP_LSHR] = {" >> ", NULL, BITWISE},  [OP_ASHR] = {" >> ", NULL, BITWISE},
    [OP_AND] = {" & ", NULL, BITWISE},    [OP_OR] = {" | ", NULL, BITWISE},
    [OP_XOR] = {" ^ ", NULL, BITWISE},    [OP_EQ] = {" == ", " != ", RELATION},
    [OP_ULT] = {" < ", " >= ", RELATION}, [OP_SLT] = {" < ", " >= ", RELATION},
};

static void print(struct printer *printer, int node, enum precedence context, bool negate);

static const struct node *node_at(const struct printer *printer, int node)
{
    return &printer->profile->nodes.at[node];
}

static void print_argument(struct printer *printer, const struct node *node)
{
    VEC_EACH (variable, printer->profile->variables) {
        int64_t offset = node->value - variable->slot.offset;
        if (offset < 0 || offset >= variable->slot.size)
            continue;
        fprintf(printer->out, "%s%s", variable->constant ? "" : "&", variable->symbol);
        if (variable->slot.size != (uint32_t)node->bits / 8)
            fprintf(printer->out, ".at%" PRId64, offset);
        return;
    }
    size_t index = 0;
    const struct profile_parameter *parameters = printer->profile->parameters.at;
    while (index + 1 < printer->profile->parameters.count &&
           parameters[index + 1].offset <= node->value)
        index++;
    fprintf(printer->out, "arg%zu", index);
    if (parameters[index].size != (uint32_t)node->bits / 8)
        fprintf(printer->out, ".at%" PRId64, node->value - parameters[index].offset);
}

static void print_leaf(struct printer *printer, const struct node *node)
{
    static const char *const names[OP_COUNT] = {[OP_TID] = "threadIdx",
                                                [OP_NTID] = "blockDim",
                                                [OP_CTAID] = "blockIdx",
                                                [OP_NCTAID] = "gridDim"};
    if (node->op == OP_CONST && node->bits == 1)
        fputs(node->value ? "true" : "false", printer->out);
    else if (node->op == OP_CONST)
        fprintf(printer->out, "%" PRId64, node->value);
    else if (node->op == OP_ARG)
        print_argument(printer, node);
    else if (node->op == OP_COUNTER)
        fprintf(printer->out, "k%" PRId64, node->value);
    else if (node->op == OP_UNKNOWN)
        fprintf(printer->out, "unknown%td", node - printer->profile->nodes.at);
    else
        fprintf(printer->out, "%s.%c", names[node->op], "xyz"[node->value]);
}

static void open_bracket(struct printer *printer, bool needed)
{
    fputs(needed ? "(" : "", printer->out);
}

static void close_bracket(struct printer *printer, bool needed)
{
    fputs(needed ? ")" : "", printer->out);
}

static void print_logic(struct printer *printer, const struct node *node, enum precedence context,
                        bool negate)
{
    enum precedence own = (node->op == OP_AND) != negate ? BOTH : EITHER;
    open_bracket(printer, own < context);
    print(printer, node->of[0], own, negate);
    fputs(own == BOTH ? " && " : " || ", printer->out);
    print(printer, node->of[1], own, negate);
    close_bracket(printer, own < context);
}

static void print_multiple(struct printer *printer, int node, int64_t times,
                           enum precedence context)
{
    if (times == 1) {
        print(printer, node, context, false);
        return;
    }
    open_bracket(printer, PRODUCT < context);
    fprintf(printer->out, "%" PRId64 "*", times);
    print(printer, node, ATOM, false);
    close_bracket(printer, PRODUCT < context);
}

static bool times_negative(const struct printer *printer, const struct node *node)
{
    const struct node *factor = node->op == OP_MUL ? node_at(printer, node->of[1]) : NULL;
    return factor && factor->op == OP_CONST && factor->value < 0 && factor->value != INT64_MIN;
}

static void print_infix(struct printer *printer, const struct node *node, enum precedence context,
                        bool negate)
{
    const struct node *right = node_at(printer, node->of[1]);
    bool constant = right->op == OP_CONST;
    if (constant && node->op == OP_MUL) {
        print_multiple(printer, node->of[0], right->value, context);
        return;
    }
    if (constant && node->op == OP_SHL && right->value >= 0 && right->value < 31) {
        print_multiple(printer, node->of[0], 1 << right->value, context);
        return;
    }
    enum precedence own = infixes[node->op].precedence;
    bool bracket = own < context || (own == BITWISE && context > BOTH);
    open_bracket(printer, bracket);
    print(printer, node->of[0], own == BITWISE ? PRODUCT : own, false);
    if (constant && node->op == OP_ADD && right->value < 0) {
        fprintf(printer->out, " - %" PRIu64, -(uint64_t)right->value);
    } else if (node->op == OP_ADD && times_negative(printer, right)) {
        fputs(" - ", printer->out);
        print_multiple(printer, right->of[0], -node_at(printer, right->of[1])->value, PRODUCT);
    } else {
        fputs(negate ? infixes[node->op].negated : infixes[node->op].text, printer->out);
        print(printer, node->of[1],
              node->op == OP_ADD ? own
              : own == BITWISE   ? PRODUCT
                                 : own + 1,
              false);
    }
    close_bracket(printer, bracket);
}

static void print_select(struct printer *printer, const struct node *node, enum precedence context)
{
    open_bracket(printer, CHOICE < context);
    print(printer, node->of[0], EITHER, false);
    fputs(" ? ", printer->out);
    print(printer, node->of[1], EITHER, false);
    fputs(" : ", printer->out);
    print(printer, node->of[2], CHOICE, false);
    close_bracket(printer, CHOICE < context);
}

static void print_call(struct printer *printer, const struct node *node)
{
    /* The name without the letter for its sign. */
    fprintf(printer->out, "%s(", op_table[node->op].name + 1);
    print(printer, node->of[0], ANY, false);
    fputs(", ", printer->out);
    print(printer, node->of[1], ANY, false);
    fputs(")", printer->out);
}

static void print(struct printer *printer, int node, enum precedence context, bool negate)
{
    const struct node *n = node_at(printer, node);
    bool logic = n->bits == 1;
    if (++printer->shown > MAX_NODES_SHOWN) {
        fputs("...", printer->out);
    } else if (logic && n->op == OP_XOR && node_at(printer, n->of[1])->op == OP_CONST) {
        print(printer, n->of[0], context, negate != (node_at(printer, n->of[1])->value != 0));
    } else if (logic && (n->op == OP_AND || n->op == OP_OR)) {
        print_logic(printer, n, context, negate);
    } else if (negate && !infixes[n->op].negated) {
        fputs("!", printer->out);
        print(printer, node, ATOM, false);
    } else if (infixes[n->op].text) {
        print_infix(printer, n, context, negate);
    } else if (op_table[n->op].arity == 0) {
        print_leaf(printer, n);
    } else if (op_table[n->op].arity == 1) {
        print(printer, n->of[0], context, false);
    } else if (n->op == OP_SELECT) {
        print_select(printer, n, context);
    } else {
        print_call(printer, n);
    }
}

static void start(struct printer *printer, const struct profile *profile)
{
    *printer = (struct printer){.profile = profile};
    printer->out = open_memstream(&printer->text, &printer->size);
    if (!printer->out)
        log_fatal("out of host memory");
}

static char *finish(struct printer *printer)
{
    if (fclose(printer->out) != 0)
        log_fatal("out of host memory");
    return printer->text;
}

/* Returns whether there was any. */
static bool print_guards(struct printer *printer, int index)
{
    const struct scope *scope = &printer->profile->scopes.at[index];
    bool any = scope->parent != NONE && print_guards(printer, scope->parent);
    if (scope->condition == NONE || printer->shown > MAX_NODES_SHOWN)
        return any;
    fputs(any ? " && " : " if ", printer->out);
    print(printer, scope->condition, BOTH, false);
    return true;
}

char *describe_profile_access(const struct profile *profile, const struct access *access)
{
    struct printer printer;
    start(&printer, profile);
    if (access->write && access->style.op != WRITE_STORE)
        fprintf(printer.out, "atomic %s of ", write_names[access->style.op]);
    else
        fputs(access->write ? "write " : "read ", printer.out);
    fprintf(printer.out, "%u byte%s at ", access->bytes, access->bytes == 1 ? "" : "s");
    print(&printer, access->address, ANY, false);
    const char *separator = " for each ";
    for (int loop = profile->scopes.at[access->scope].loop; loop != NONE;
         loop = profile->loops.at[loop].parent) {
        fprintf(printer.out, "%sk%d", separator, loop);
        separator = ", ";
    }
    printer.shown = 0;
    print_guards(&printer, access->scope);
    return finish(&printer);
}

char *describe_profile_loop(const struct profile *profile, int loop)
{
    struct printer printer;
    start(&printer, profile);
    fprintf(printer.out, "k%d counts from 0, and the loop repeats while ", loop);
    print(&printer, profile->loops.at[loop].repeat, ANY, false);
    return finish(&printer);
}
