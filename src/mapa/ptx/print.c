/*
 * The output is the original text with a few edits, so that whatever is not understood here stays
 * as it was. The kernel computes the six values at its start, into registers that stand in for
 * %ctaid and %nctaid. Callees get registers of the same names as parameters.
 */
#include "mapa/ptx/print.h"

#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "common/launch.h"
#include "mapa/ptx/check.h"

#define PREFIX REWRITE_PREFIX
#define BOX PREFIX "box"
#define ADDRESS PREFIX "address_%u_" /* by where in the text the variable is named */

/* In the order of struct box_parameter. */
static const char *const stand_ins[] = {"%" PREFIX "ctaid_x",  "%" PREFIX "ctaid_y",
                                        "%" PREFIX "ctaid_z",  "%" PREFIX "nctaid_x",
                                        "%" PREFIX "nctaid_y", "%" PREFIX "nctaid_z"};

struct printer {
    const struct ptx_module *module;
    struct reach reach;
    const bool *indirect;
    bool check;
    unsigned addresses; /* of indirect variables, so far in this instruction */
    bool debug;         /* of the function being printed */
    FILE *out;
    uint32_t at;                           /* how far the original has been copied */
    const struct ptx_span *loc, *locs_end; /* the .loc directives still to be left out */
};

static void print_span(struct printer *p, struct ptx_span span)
{
    fwrite(p->module->text + span.begin, 1, span.end - span.begin, p->out);
}

static void copy_up_to(struct printer *p, uint32_t end)
{
    for (; p->loc != p->locs_end && p->loc->begin < end; p->loc++) {
        print_span(p, (struct ptx_span){p->at, p->loc->begin});
        p->at = p->loc->end;
    }
    print_span(p, (struct ptx_span){p->at, end});
    p->at = end;
}

static void print_stand_ins(struct printer *p, const char *before_each)
{
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++)
        fprintf(p->out, "%s%s%s", i ? ", " : "", before_each, stand_ins[i]);
}

/* Copies up to where one more item goes in a list, which is absent if its span is empty. */
static void extend_list(struct printer *p, struct ptx_span list, size_t count)
{
    bool absent = list.begin == list.end;
    copy_up_to(p, absent ? list.end : list.end - 1);
    p->at = list.end;
    fputs(absent ? "(" : count ? ", " : "", p->out);
}

static void print_head(struct printer *p, const struct ptx_function *function)
{
    p->at = function->span.begin;
    p->loc = p->locs_end = NULL;
    if (function->kernel) {
        fputs(".visible ", p->out);
        extend_list(p, function->parameter_span, function->parameter_count);
        fprintf(p->out, ".param .align 4 .b8 " BOX "[%zu])", sizeof(struct box_parameter));
        if (p->check) {
            check_print_directives(p->out, function);
            p->at = function->body_span.begin;
        }
    } else if (p->reach.reads_grid[function->index]) {
        extend_list(p, function->parameter_span, function->parameter_count);
        print_stand_ins(p, ".reg .u32 ");
        fputs(")", p->out);
    }
    copy_up_to(p, function->body_span.begin);
}

static void print_prologue(struct printer *p)
{
    fputs("\n\t.reg .u32 %" PREFIX "index, ", p->out);
    print_stand_ins(p, "");
    fputs(";\n", p->out);
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++)
        fprintf(p->out, "\tld.param.u32 %s, [" BOX "+%zu];\n", stand_ins[i], i * sizeof(uint32_t));
    for (int axis = 0; axis < 3; axis++) {
        fprintf(p->out, "\tmov.u32 %%" PREFIX "index, %%ctaid.%c;\n", "xyz"[axis]);
        fprintf(p->out, "\tadd.u32 %s, %s, %%" PREFIX "index;\n", stand_ins[axis], stand_ins[axis]);
    }
}

static bool is_indirect(const struct printer *p, const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_VARIABLE && operand->variable->space == PTX_GLOBAL &&
           p->indirect[operand->variable->index];
}

/* A register for each indirect variable among some operands, in a scope that the first opens. */
static void load_addresses(struct printer *p, const struct ptx_operand *operands, size_t count)
{
    for (const struct ptx_operand *operand = operands; count--; operand++) {
        if (operand->count)
            load_addresses(p, operand->items, operand->count);
        if (!is_indirect(p, operand))
            continue;
        unsigned at = operand->span.begin;
        fprintf(p->out, "%s\t.reg .u64 " ADDRESS ";\n", p->addresses++ ? "" : "{\n", at);
        fprintf(p->out, "\tld.const.u64 " ADDRESS ", [%s];\n", at, operand->variable->name);
        fprintf(p->out, "\tadd.s64 " ADDRESS ", " ADDRESS ", %lld;\n", at, at,
                (long long)operand->value);
    }
}

static void print_check(struct printer *p, const struct ptx_instruction *instruction)
{
    struct checked_access access;
    if (check_find_access(instruction, &access) < 0 || !access.address)
        return;
    const struct ptx_operand *item = access.address->items;
    struct ptx_span span = item->span;
    char *base = is_indirect(p, item) ? xasprintf(ADDRESS, span.begin)
                                      : xasprintf("%.*s", (int)(span.end - span.begin),
                                                  p->module->text + span.begin);
    check_print_call(p->out, p->module, instruction, &access, base);
    free(base);
}

static void edit_operand(struct printer *p, const struct ptx_operand *operand)
{
    if (is_indirect(p, operand)) {
        copy_up_to(p, operand->span.begin);
        fprintf(p->out, ADDRESS, operand->span.begin);
        p->at = operand->span.end;
    }
    if (is_grid_register(operand)) {
        copy_up_to(p, operand->span.begin);
        fputs(stand_ins[(strcmp(operand->name, "%nctaid") == 0) * 3 + operand->component], p->out);
        p->at = operand->span.end;
    }
    for (size_t i = 0; i < operand->count; i++)
        edit_operand(p, &operand->items[i]);
}

bool ptx_may_contract(const struct ptx_instruction *instruction)
{
    const char *opcode = instruction->opcode, *type = strrchr(opcode, '.');
    return (ptx_opcode_is(instruction, "add") || ptx_opcode_is(instruction, "sub") ||
            ptx_opcode_is(instruction, "mul")) &&
           type && strchr(type, 'f') && !strstr(opcode, ".r");
}

static void edit_instruction(struct printer *p, const struct ptx_instruction *instruction)
{
    /* Nothing is fused in a -G build, and the output, which is optimised, must round alike. */
    if (p->debug && ptx_may_contract(instruction)) {
        copy_up_to(p, instruction->opcode_end - strlen(strchr(instruction->opcode, '.')));
        fputs(".rn", p->out);
    }
    for (size_t i = 0; i < instruction->operand_count; i++)
        edit_operand(p, &instruction->operands[i]);

    const struct ptx_operand *target = call_target(instruction);
    if (!target || !p->reach.reads_grid[target->function->index])
        return;
    const struct ptx_operand *last = &instruction->operands[instruction->operand_count - 1];
    if (last->kind == PTX_OPERAND_LIST) {
        extend_list(p, last->span, last->count);
    } else {
        copy_up_to(p, last->span.end);
        fputs(", (", p->out);
    }
    print_stand_ins(p, "");
    fputs(")", p->out);
}

static void print_instruction(struct printer *p, const struct ptx_instruction *instruction)
{
    copy_up_to(p, instruction->span.begin);
    p->addresses = 0;
    load_addresses(p, instruction->operands, instruction->operand_count);
    if (p->check)
        print_check(p, instruction);
    edit_instruction(p, instruction);
    copy_up_to(p, instruction->span.end);
    if (p->addresses)
        fputs(" }", p->out);
}

static void print_definition(struct printer *p, const struct ptx_function *function)
{
    print_head(p, function);
    p->debug = function->debug;
    p->loc = function->locs;
    p->locs_end = function->locs + function->loc_count;
    copy_up_to(p, function->body_span.begin + 1);
    if (function->kernel)
        print_prologue(p);
    for (size_t i = 0; i < function->instruction_count; i++)
        print_instruction(p, &function->instructions[i]);
    copy_up_to(p, function->span.end);
    fputs("\n", p->out);
}

static void print_prototype(struct printer *p, const struct ptx_function *function)
{
    if (function->defined) {
        print_head(p, function);
        fputs(";\n", p->out);
    } else {
        fputs(".extern ", p->out);
        print_span(p, function->span);
        fputs("\n", p->out);
    }
}

/* Variables that the host can reach are made visible, so that none is folded into the code. */
static void print_variable(struct printer *p, const struct ptx_variable *variable)
{
    fputs(variable->external              ? ".extern "
          : variable->space == PTX_SHARED ? ""
                                          : ".visible ",
          p->out);
    print_span(p, variable->specifier_span);
    fputs(" ", p->out);
    print_span(p, variable->declarator_span);
    fputs(";\n", p->out);
}

static void print_checker(struct printer *p)
{
    const struct ptx_module *module = p->module;
    bool *own = xcalloc(module->variable_count, sizeof *own);
    for (size_t i = 0; i < module->variable_count; i++)
        own[i] =
            p->reach.variables[i] && !p->indirect[i] && module->variables[i]->space != PTX_SHARED;
    check_print_function(p->out, module, own);
    free(own);
}

char *print_rewritten(const struct rewriting *rewriting)
{
    const struct ptx_module *module = rewriting->module;
    struct printer printer = {module, rewriting->reach, rewriting->indirect, rewriting->check},
                   *p = &printer;
    char *text;
    size_t size;
    p->out = open_memstream(&text, &size);
    if (!p->out)
        log_fatal("out of host memory");
    fprintf(p->out, ".version %u.%u\n.target %s\n.address_size 64\n", module->version / 10,
            module->version % 10, module->target);
    for (size_t i = 0; i < module->variable_count; i++) {
        if (p->indirect[i])
            fprintf(p->out, ".visible .const .align 8 .u64 %s;\n", module->variables[i]->name);
        else if (p->reach.variables[i] && !module->variables[i]->owner)
            print_variable(p, module->variables[i]);
    }
    if (p->check)
        print_checker(p);
    for (size_t i = 0; i < module->function_count; i++) {
        if (p->reach.functions[i] && !module->functions[i]->kernel)
            print_prototype(p, module->functions[i]);
    }
    for (size_t i = 0; i < module->function_count; i++) {
        if (p->reach.functions[i] && module->functions[i]->defined)
            print_definition(p, module->functions[i]);
    }
    if (ferror(p->out) || fclose(p->out) != 0)
        log_fatal("out of host memory");
    return text;
}
