/* Like print.c, this copies the text and edits a few instructions. */
#include "mapa/ptx/vary.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "mapa/ptx/check.h"
#include "mapa/ptx/freedom.h"

#define PREFIX REWRITE_PREFIX
#define BLOCK "%%" PREFIX "block"
#define LIMIT "%%" PREFIX "limit"
#define MORE "%%" PREFIX "more"
#define LEFT "%%" PREFIX "left"

enum { UNROLLED = 4 };

/* A larger value is probably an address, which gains nothing as a constant. */
static const uint64_t CONSTANT_MAX = (uint64_t)1 << 40;

struct printer {
    const struct ptx_module *module;
    const struct ptx_function *kernel;
    const struct variant *variant;
    bool *used; /* by byte of the parameters */
    FILE *out;
    uint32_t at; /* how far the original has been copied */
};

static void print_span(struct printer *p, struct ptx_span span)
{
    fwrite(p->module->text + span.begin, 1, span.end - span.begin, p->out);
}

static void copy_up_to(struct printer *p, uint32_t end)
{
    print_span(p, (struct ptx_span){p->at, end});
    p->at = end;
}

/* Where the bytes that a load reads lie among the kernel's parameters, or -1. */
static int64_t parameter_offset(const struct printer *p, const struct ptx_operand *address,
                                size_t size)
{
    const struct ptx_operand *base = address->items;
    if (address->kind != PTX_OPERAND_ADDRESS || base->kind != PTX_OPERAND_VARIABLE)
        return -1;
    uint64_t within = base->value + address->value;
    for (size_t i = 0; i < p->kernel->parameter_count; i++) {
        const struct ptx_variable *parameter = p->kernel->parameters[i];
        if (parameter == base->variable && within < parameter->size &&
            within + size <= parameter->size)
            return (int64_t)(parameter->offset + within);
    }
    return -1;
}

/* The load stays, and the assembler drops it if all that it loads is replaced. */
static void print_constants(struct printer *p, const struct ptx_instruction *load)
{
    const char *name = strrchr(load->opcode, '.') + 1;
    struct ptx_type type;
    if (load->guard || load->operand_count != 2 || !ptx_type_from_name(name, strlen(name), &type) ||
        type.kind > PTX_SIGNED || (type.bits != 32 && type.bits != 64))
        return;
    const struct ptx_operand *target = load->operands;
    size_t size = type.bits / 8, count = target->count ? target->count : 1;
    int64_t offset = parameter_offset(p, &load->operands[1], count * size);
    target = target->count ? target->items : target;
    for (; offset >= 0 && count--; target++, offset += (int64_t)size) {
        uint64_t value = 0;
        memcpy(&value, p->variant->parameters + offset, size);
        if (target->kind != PTX_OPERAND_REGISTER || target->variable->type.bits != type.bits ||
            target->variable->type.kind > PTX_SIGNED || target->variable->vector != 1 ||
            memchr(p->variant->fixed + offset, false, size) || value > CONSTANT_MAX)
            continue;
        memset(p->used + offset, true, size);
        fprintf(p->out, " mov.b%u ", type.bits);
        print_span(p, target->span);
        fprintf(p->out, ", %#" PRIx64 ";", value);
    }
}

static bool moves_special(const struct ptx_instruction *instruction, const char *name)
{
    if (!ptx_opcode_is(instruction, "mov.u32") || instruction->operand_count != 2)
        return false;
    const struct ptx_operand *source = &instruction->operands[1];
    return source->kind == PTX_OPERAND_NAME && strcmp(source->name, name) == 0 &&
           source->component >= 0 && source->component < 3;
}

static void print_instruction(struct printer *p, const struct ptx_instruction *instruction)
{
    const struct variant *variant = p->variant;
    const struct ptx_operand *operands = instruction->operands;
    if (variant->walk.length &&
        (ptx_opcode_is(instruction, "ret") || ptx_opcode_is(instruction, "exit"))) {
        copy_up_to(p, instruction->guard ? instruction->guard->span.end : instruction->span.begin);
        fputs(" bra " PREFIX "next;", p->out);
        p->at = instruction->span.end;
    } else if (variant->walk.length && moves_special(instruction, "%ctaid") &&
               operands[1].component == (int)variant->walk.axis) {
        copy_up_to(p, operands[1].span.begin);
        fprintf(p->out, BLOCK);
        p->at = operands[1].span.end;
    } else if (variant->parameters && moves_special(instruction, "%ntid")) {
        copy_up_to(p, operands[1].span.begin);
        fprintf(p->out, "%u", variant->block[operands[1].component]);
        p->at = operands[1].span.end;
    }
    copy_up_to(p, instruction->span.end);
    if (variant->parameters && ptx_opcode_is(instruction, "ld.param"))
        print_constants(p, instruction);
}

static void print_operands(struct printer *p, const struct ptx_operand *a,
                           const struct ptx_operand *b)
{
    print_span(p, a->span);
    fputs(", ", p->out);
    print_span(p, b->span);
    fputs(";\n", p->out);
}

/* Goes before the loop's own body, which runs the rounds that are left. */
static void print_unrolled(struct printer *p, const struct counted_loop *loop)
{
    unsigned name = loop->first->span.begin, bits = loop->bits;
    bool rises = loop->step > 0;
    copy_up_to(p, name);
    fprintf(p->out, PREFIX "fast%u:\n\tsub.s%u " LEFT "%u, ", name, bits, bits);
    print_operands(p, rises ? loop->bound : loop->counter, rises ? loop->counter : loop->bound);
    fprintf(p->out, "\tsetp.le.u%u " MORE ", " LEFT "%u, %lld;\n", bits, bits,
            UNROLLED * llabs(loop->step));
    fprintf(p->out, "\t@" MORE " bra " PREFIX "rest%u;\n", name);
    if (loop->order) {
        fprintf(p->out, "\tsetp.ge.%s " MORE ", ", loop->order);
        print_operands(p, loop->counter, loop->bound);
        fprintf(p->out, "\t@" MORE " bra " PREFIX "rest%u;\n", name);
    }
    for (int round = 0; round < UNROLLED; round++, p->at = name) {
        fputs("\t", p->out);
        for (const struct ptx_instruction *each = loop->first; each < loop->last; each++)
            print_instruction(p, each);
        fputs("\n", p->out);
    }
    fprintf(p->out, "\tbra " PREFIX "fast%u;\n" PREFIX "rest%u:\n\t", name, name);
}

static void begin_walk(struct printer *p, struct walk walk)
{
    fprintf(p->out,
            "\t.reg .u32 " BLOCK ", " LIMIT ";\n"
            "\tmov.u32 " BLOCK ", %%ctaid.%c;\n"
            "\tdiv.u32 " LEFT "32, " BLOCK ", %u;\n"
            "\tmad.lo.u32 " BLOCK ", " LEFT "32, %u, " BLOCK ";\n"
            "\tadd.u32 " LIMIT ", " BLOCK ", %u;\n"
            "\tld.param.u32 " LEFT "32, [" PREFIX "count];\n"
            "\tmin.u32 " LIMIT ", " LIMIT ", " LEFT "32;\n" PREFIX "again:\n"
            "\t.pragma \"nounroll\";\n",
            "xyz"[walk.axis], walk.stride, walk.stride * (walk.length - 1),
            walk.stride * walk.length);
}

static void end_walk(struct printer *p, struct walk walk)
{
    fprintf(p->out,
            PREFIX "next:\n"
                   "\tadd.u32 " BLOCK ", " BLOCK ", %u;\n"
                   "\tsetp.lt.u32 " MORE ", " BLOCK ", " LIMIT ";\n"
                   "\t@" MORE " bra " PREFIX "again;\n"
                   "\tret;\n",
            walk.stride);
}

static void print_body(struct printer *p)
{
    const struct ptx_instruction *done = p->kernel->instructions;
    const struct ptx_instruction *end = done + p->kernel->instruction_count;
    for (const struct ptx_instruction *each = done; each < end && p->variant->unrolls; each++) {
        struct counted_loop loop;
        if (!freedom_loop(p->module, p->kernel, each, &loop))
            continue;
        while (done < loop.first)
            print_instruction(p, done++);
        print_unrolled(p, &loop);
    }
    while (done < end)
        print_instruction(p, done++);
}

char *vary_print(const struct ptx_module *module, const struct ptx_function *kernel,
                 const struct variant *variant)
{
    char *text;
    size_t size;
    struct printer printer = {module, kernel, variant, xcalloc(kernel->parameter_bytes, 1),
                              open_memstream(&text, &size)},
                   *p = &printer;
    if (!p->out)
        log_fatal("out of host memory");
    copy_up_to(p, kernel->parameter_span.end - 1);
    if (variant->walk.length)
        fputs(", .param .u32 " PREFIX "count", p->out);
    copy_up_to(p, kernel->body_span.begin + 1);
    fprintf(p->out, "\n\t.reg .pred " MORE ";\n\t.reg .b32 " LEFT "32;\n\t.reg .b64 " LEFT "64;\n");
    if (variant->walk.length)
        begin_walk(p, variant->walk);
    print_body(p);
    copy_up_to(p, kernel->body_span.end - 1);
    if (variant->walk.length)
        end_walk(p, variant->walk);
    fputs(module->text + p->at, p->out);
    if (ferror(p->out) || fclose(p->out) != 0)
        log_fatal("out of host memory");
    if (variant->parameters)
        memcpy(variant->fixed, p->used, kernel->parameter_bytes);
    free(p->used);
    return text;
}
