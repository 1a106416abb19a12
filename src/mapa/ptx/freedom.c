#include "mapa/ptx/freedom.h"

#include <string.h>

#include "mapa/ptx/options.h"

/* Larger kernels take long to compile and to search, and longer loops gain nothing. */
enum { INSTRUCTIONS_MAX = 4096, LOOP_MAX = 128, STEP_MAX = 1 << 20 };

/* These neither wait for another thread nor take a value from one. */
static const char *const solitary[] = {
    "abs",  "add",   "addc",  "and",      "atom", "bfe",  "bfi",   "bfind", "bmsk", "brev",
    "clz",  "cnot",  "cos",   "copysign", "cvt",  "cvta", "div",   "dp2a",  "dp4a", "ex2",
    "fma",  "ld",    "ldu",   "lg2",      "lop3", "mad",  "mad24", "madc",  "max",  "min",
    "mov",  "mul",   "mul24", "neg",      "not",  "or",   "popc",  "prmt",  "rcp",  "red",
    "rem",  "rsqrt", "sad",   "selp",     "set",  "setp", "shf",   "shl",   "shr",  "sin",
    "slct", "sqrt",  "st",    "sub",      "subc", "tanh", "testp", "xor",   NULL};
static const char *const control[] = {"bra", "brx", "call", "ret", "trap", NULL};
static const char *const sums[] = {"add", "sub", NULL};

/* What these write is never just another register's value, or its negative. */
static const char *const computing[] = {"add",   "sub", "fma", "div.rn", "sqrt",
                                        "rsqrt", "rcp", "ex2", "lg2",    "sin",
                                        "cos",   "min", "max", "shfl",   NULL};

static bool is_any(const struct ptx_instruction *instruction, const char *const *names)
{
    while (*names && !ptx_opcode_is(instruction, *names))
        names++;
    return *names;
}

static bool has_register(const struct ptx_operand *operand, const struct ptx_operand *wanted)
{
    for (size_t i = 0; i < operand->count; i++)
        if (has_register(&operand->items[i], wanted))
            return true;
    return operand->kind == PTX_OPERAND_REGISTER && wanted->kind == PTX_OPERAND_REGISTER &&
           operand->variable == wanted->variable && operand->value == wanted->value;
}

/* The first operand is where any result goes. */
static bool writes(const struct ptx_instruction *instruction, const struct ptx_operand *wanted)
{
    return instruction->operand_count && instruction->operands->kind != PTX_OPERAND_ADDRESS &&
           has_register(instruction->operands, wanted);
}

static bool is_memory_load(const struct ptx_instruction *instruction)
{
    return ptx_opcode_is(instruction, "ld.global") || ptx_opcode_is(instruction, "ld.const");
}

static bool may_be_product(const struct ptx_function *function, const struct ptx_operand *value)
{
    for (size_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *source = &function->instructions[i];
        if (!writes(source, value))
            continue;
        bool is_number = ptx_opcode_is(source, "mov") && source->operand_count == 2 &&
                         source->operands[1].kind <= PTX_OPERAND_F64;
        if (!is_number && !is_any(source, computing) && !is_memory_load(source))
            return true;
    }
    return value->kind == PTX_OPERAND_REGISTER && !function->kernel;
}

static bool is_loose_product(const struct ptx_instruction *instruction)
{
    return (ptx_opcode_is(instruction, "mul") && ptx_may_contract(instruction)) ||
           ptx_opcode_is(instruction, "div.approx") || ptx_opcode_is(instruction, "div.full");
}

static bool has_loose_product(const struct ptx_module *module)
{
    for (size_t f = 0; f < module->function_count; f++) {
        const struct ptx_function *function = module->functions[f];
        for (size_t i = 0; i < function->instruction_count; i++)
            if (is_loose_product(&function->instructions[i]))
                return true;
    }
    return false;
}

/* The assembler fuses a product with a sum where it sees fit, so moving either could round anew. */
static bool may_fuse(const struct ptx_function *function, const struct ptx_instruction *sum)
{
    if (!is_any(sum, sums) || !ptx_may_contract(sum))
        return false;
    for (size_t i = 1; i < sum->operand_count; i++)
        if (may_be_product(function, &sum->operands[i]))
            return true;
    return false;
}

/* No label, scope or declaration lies between two instructions. */
static bool are_adjacent(const struct ptx_module *module, const struct ptx_instruction *first)
{
    return first->span.end + strspn(module->text + first->span.end, " \t\r\n") >=
           first[1].span.begin;
}

/* The one instruction of the loop that writes a register: NULL for none, the last for several. */
static const struct ptx_instruction *writer_of(const struct counted_loop *loop,
                                               const struct ptx_operand *wanted)
{
    const struct ptx_instruction *found = NULL;
    for (const struct ptx_instruction *each = loop->first; each < loop->last; each++) {
        if (writes(each, wanted))
            found = found || each->guard || each->operand_count != 3 ? loop->last : each;
    }
    return found;
}

static bool find_counter(struct counted_loop *loop)
{
    const struct ptx_instruction *test = writer_of(loop, loop->last->guard);
    if (!test || test == loop->last || test->operands->kind != PTX_OPERAND_REGISTER)
        return false;
    bool unequal = ptx_opcode_is(test, "setp.ne");
    const char *name = test->opcode + strlen("setp.ne.");
    struct ptx_type type;
    if (!(unequal || ptx_opcode_is(test, "setp.lt")) ||
        !ptx_type_from_name(name, strlen(name), &type) || type.kind > PTX_SIGNED || type.bits < 32)
        return false;
    loop->counter = &test->operands[1];
    loop->bound = &test->operands[2];
    loop->bits = type.bits;
    loop->order = unequal ? NULL : name;

    const struct ptx_instruction *add = writer_of(loop, loop->counter);
    if (!add || add >= test || !ptx_opcode_is(add, type.bits == 32 ? "add.s32" : "add.s64") ||
        loop->counter->component >= 0 || !has_register(&add->operands[1], loop->counter) ||
        add->operands[2].kind != PTX_OPERAND_INTEGER)
        return false;
    loop->step = (int64_t)add->operands[2].value;
    return loop->step > (unequal ? -STEP_MAX : 0) && loop->step && loop->step < STEP_MAX &&
           (loop->bound->kind == PTX_OPERAND_INTEGER ||
            (loop->bound->kind == PTX_OPERAND_REGISTER && !writer_of(loop, loop->bound)));
}

bool freedom_loop(const struct ptx_module *module, const struct ptx_function *kernel,
                  const struct ptx_instruction *last, struct counted_loop *loop)
{
    if (!ptx_opcode_is(last, "bra") || !last->guard || last->guard->negated ||
        last->operand_count != 1 || last->operands->kind != PTX_OPERAND_LABEL)
        return false;
    *loop = (struct counted_loop){kernel->instructions + last->operands->label->position, last};
    if (loop->first == kernel->instructions || loop->first >= last || last - loop->first > LOOP_MAX)
        return false;
    for (const struct ptx_instruction *each = loop->first; each < last; each++)
        if (!is_any(each, solitary) || !are_adjacent(module, each))
            return false;
    uint32_t before = loop->first[-1].span.end;
    if (memmem(module->text + before, loop->first->span.begin - before, "nounroll", 8) ||
        !find_counter(loop))
        return false;
    /* The last round still runs in the original, so sums outside the loop see what they saw. */
    for (const struct ptx_instruction *each = loop->first; each < last; each++)
        if (may_fuse(kernel, each) && has_loose_product(module))
            return false;
    return true;
}

struct freedom vary_freedom(const struct ptx_module *module, const struct ptx_function *kernel)
{
    struct freedom freedom = {.walks = true, .constants = true};
    size_t size = 0;
    for (size_t i = 0; i < module->function_count; i++)
        size += module->functions[i]->instruction_count;
    if (size > INSTRUCTIONS_MAX)
        return (struct freedom){0};
    for (size_t i = 0; i < module->variable_count; i++)
        if (module->variables[i]->space == PTX_SHARED)
            return (struct freedom){0};

    bool has_products = has_loose_product(module);
    for (size_t f = 0; f < module->function_count; f++) {
        const struct ptx_function *function = module->functions[f];
        for (size_t i = 0; i < function->instruction_count; i++) {
            const struct ptx_instruction *each = &function->instructions[i];
            struct counted_loop loop;
            bool fuses = has_products && may_fuse(function, each);
            if (fuses && module->function_count > 1)
                return (struct freedom){0};
            if (fuses)
                freedom.walks = freedom.constants = false;
            freedom.walks &= !strstr(each->opcode, ".shared") &&
                             (is_any(each, solitary) || is_any(each, control) ||
                              (function == kernel && ptx_opcode_is(each, "exit")));
            freedom.constants &= !ptx_is_approximate(each);
            freedom.unrolls |= function == kernel && freedom_loop(module, kernel, each, &loop);
        }
    }
    return freedom;
}
