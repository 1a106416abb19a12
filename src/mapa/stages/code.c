#include "mapa/stages/code.h"

#include <string.h>

#include "common/map.h"
#include "mapa/ptx/options.h"

/* Liveness takes the product of the two. */
enum { STATEMENTS_MOST = 20000, REGISTERS_MOST = 20000 };

static bool is_among(const char *word, size_t length, const char *words)
{
    for (const char *at = words; *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && memcmp(at, word, length) == 0)
            return true;
    return false;
}

static bool opcode_is_among(const struct ptx_instruction *instruction, const char *names)
{
    return is_among(instruction->opcode, strcspn(instruction->opcode, "."), names);
}

bool has_modifier(const struct ptx_instruction *instruction, const char *name)
{
    for (const char *dot = strchr(instruction->opcode, '.'); dot; dot = strchr(dot + 1, '.'))
        if (is_among(dot + 1, strcspn(dot + 1, ".:"), name))
            return true;
    return false;
}

/* Other special registers, such as the clock, may differ between two runs of a thread. */
static bool reads_only_place(const struct ptx_operand *operands, size_t count)
{
    for (const struct ptx_operand *operand = operands; count--; operand++) {
        if (operand->kind == PTX_OPERAND_NAME &&
            !is_among(operand->name, strlen(operand->name),
                      "%tid %ntid %ctaid %nctaid %laneid %lanemask_lt %lanemask_le WARP_SZ"))
            return false;
        if (operand->count && !reads_only_place(operand->items, operand->count))
            return false;
    }
    return true;
}

static bool is_kernel_parameter(const struct ptx_function *kernel,
                                const struct ptx_operand *address)
{
    for (size_t i = 0; i < kernel->parameter_count && address->count; i++)
        if (address->items->kind == PTX_OPERAND_VARIABLE &&
            address->items->variable == kernel->parameters[i])
            return true;
    /* The parameters of a call have no address that a register could hold. */
    return address->count && address->items->kind == PTX_OPERAND_REGISTER;
}

static enum effect effect_of_access(const struct ptx_function *kernel,
                                    const struct ptx_instruction *access, bool is_load)
{
    if (has_modifier(access, "shared local"))
        return is_load ? EFFECT_PRIVATE_LOAD : EFFECT_PRIVATE_STORE;
    if (has_modifier(access, "volatile relaxed acquire release mmio cv async") ||
        access->operand_count < 2)
        return EFFECT_OTHER;
    if (has_modifier(access, "global"))
        return is_load ? EFFECT_LOAD : EFFECT_STORE;
    if (!is_load)
        return EFFECT_OTHER;
    if (has_modifier(access, "param"))
        return is_kernel_parameter(kernel, &access->operands[1]) ? EFFECT_NONE : EFFECT_OTHER;
    return has_modifier(access, "const") ? EFFECT_NONE : EFFECT_GENERIC_LOAD;
}

static enum effect effect_of(const struct ptx_function *kernel,
                             const struct ptx_instruction *instruction)
{
    if (!reads_only_place(instruction->operands, instruction->operand_count))
        return EFFECT_OTHER;
    if (opcode_is_among(instruction,
                        "add sub mul mad mul24 mad24 sad div rem abs neg min max popc clz bfind "
                        "brev bfe bfi bmsk dp4a dp2a testp copysign fma rcp sqrt rsqrt sin cos lg2 "
                        "ex2 tanh set setp selp slct and or xor not cnot lop3 shf shl shr mov prmt "
                        "cvt cvta"))
        return has_modifier(instruction, "cc") ? EFFECT_OTHER : EFFECT_NONE;
    if (opcode_is_among(instruction, "ld ldu st"))
        return effect_of_access(kernel, instruction, instruction->opcode[0] == 'l');
    if (opcode_is_among(instruction, "atom red"))
        return EFFECT_ATOMIC;
    if (opcode_is_among(instruction, "bar barrier shfl vote redux match"))
        return EFFECT_COLLECTIVE;
    if (opcode_is_among(instruction, "ret exit"))
        return EFFECT_EXIT;
    return opcode_is_among(instruction, "bra") ? EFFECT_BRANCH : EFFECT_OTHER;
}

bool registers_have_any(const int_list *registers, const bool *flags)
{
    VEC_EACH (number, *registers) {
        if (flags[*number])
            return true;
    }
    return false;
}

struct register_key {
    const struct ptx_variable *variable;
    uint64_t index;
};

int code_register(const struct code *code, const struct ptx_operand *operand)
{
    if (operand->kind != PTX_OPERAND_REGISTER)
        return -1;
    struct register_key key = {operand->variable, operand->value};
    const int *number = map_get(code->numbers, &key, sizeof key);
    return number ? *number : -1;
}

static bool list_registers(struct code *code, const struct ptx_operand *operand, int_list *list)
{
    bool are_plain = true;
    for (size_t i = 0; i < operand->count; i++)
        are_plain &= list_registers(code, &operand->items[i], list);
    if (operand->kind != PTX_OPERAND_REGISTER)
        return are_plain;
    if (code_register(code, operand) < 0) {
        struct register_key key = {operand->variable, operand->value};
        int number = (int)code->registers.count;
        map_put(code->numbers, &key, sizeof key, xmemdup(&number, sizeof number));
        VEC_PUSH(code->registers, operand);
    }
    VEC_PUSH(*list, code_register(code, operand));
    return operand->variable->vector == 1;
}

/* An instruction that is not understood may both read and set its first operand. */
static bool read_statement(struct code *code, const struct ptx_function *kernel,
                           struct statement *statement)
{
    const struct ptx_instruction *ptx = statement->ptx;
    enum effect effect = statement->effect = effect_of(kernel, ptx);
    bool is_plain = !ptx_opcode_is(ptx, "brx");
    bool is_barrier = opcode_is_among(ptx, "bar barrier") && !has_modifier(ptx, "red");
    for (size_t i = 0; i < ptx->operand_count; i++) {
        bool sets = i == 0 && ptx->operands->kind != PTX_OPERAND_ADDRESS && !is_barrier;
        if (sets)
            is_plain &= list_registers(code, ptx->operands, &statement->defs);
        if (!sets || effect == EFFECT_OTHER)
            is_plain &= list_registers(code, &ptx->operands[i], &statement->uses);
    }
    if (ptx->guard)
        is_plain &= list_registers(code, ptx->guard, &statement->uses);
    statement->goes_on = ptx->guard || (effect != EFFECT_BRANCH && effect != EFFECT_EXIT);
    if (effect != EFFECT_BRANCH)
        return is_plain && !ptx_opcode_is(ptx, "bra");
    if (ptx->operand_count != 1 || ptx->operands->kind != PTX_OPERAND_LABEL)
        return false;
    statement->target = (int)ptx->operands->label->position;
    return is_plain;
}

bool code_read(struct code *code, const struct ptx_function *kernel)
{
    *code = (struct code){kernel, .numbers = xcalloc(1, sizeof *code->numbers)};
    if (kernel->instruction_count > STATEMENTS_MOST)
        return false;
    for (size_t i = 0; i < kernel->instruction_count; i++) {
        VEC_PUSH(code->statements, (struct statement){&kernel->instructions[i], .target = -1});
        if (!read_statement(code, kernel, &VEC_LAST(code->statements)))
            return false;
    }
    VEC_EACH (statement, code->statements) {
        if (statement->target >= 0 && statement->target < (int)code->statements.count)
            code->statements.at[statement->target].is_target = true;
    }
    return code->registers.count <= REGISTERS_MOST;
}

void code_release(struct code *code)
{
    VEC_EACH (statement, code->statements) {
        VEC_FREE(statement->defs);
        VEC_FREE(statement->uses);
    }
    VEC_FREE(code->statements);
    VEC_FREE(code->registers);
    map_clear(code->numbers, free);
    free(code->numbers);
}

bool code_is_unique(const struct code *code, int number)
{
    const struct ptx_variable *own = code->registers.at[number]->variable;
    /* %r<9> declares %r1, and so does %r1 in an inner scope. */
    size_t stem = strcspn(own->name, "0123456789");
    VEC_EACH (other, code->registers) {
        const struct ptx_variable *variable = (*other)->variable;
        if (variable != own && strcspn(variable->name, "0123456789") == stem &&
            memcmp(variable->name, own->name, stem) == 0)
            return false;
    }
    return true;
}

bool *code_flags(const struct code *code)
{
    return xcalloc(code->statements.count + 1, sizeof(bool));
}

void code_flag_before(const struct code *code, bool *flags)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int i = (int)code->statements.count - 1; i >= 0; i--) {
            const struct statement *statement = &code->statements.at[i];
            bool leads = (statement->goes_on && flags[i + 1]) ||
                         (statement->target >= 0 && flags[statement->target]);
            has_grown |= leads && !flags[i];
            flags[i] |= leads;
        }
    }
}

bool code_may_fuse(const struct code *code, const bool *flags)
{
    bool *is_product = xcalloc(code->registers.count + 1, sizeof(bool)), may_fuse = false;
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = 0; i < code->statements.count; i++) {
            const struct statement *statement = &code->statements.at[i];
            const struct ptx_instruction *ptx = statement->ptx;
            bool takes_product = registers_have_any(&statement->uses, is_product);
            if (!flags[i] || statement->defs.count != 1)
                continue;
            bool is_mul = ptx_opcode_is(ptx, "mul");
            may_fuse |= takes_product && !is_mul && ptx_may_contract(ptx);
            bool gives_product =
                is_mul ? ptx_may_contract(ptx)
                       : takes_product && (ptx_opcode_is(ptx, "mov") || ptx_opcode_is(ptx, "neg"));
            has_grown |= gives_product && !is_product[statement->defs.at[0]];
            is_product[statement->defs.at[0]] |= gives_product;
        }
    }
    free(is_product);
    return may_fuse && !ptx_options_never_fuse(code->kernel->options);
}

struct liveness liveness_create(const struct code *code)
{
    size_t words = code->registers.count / 64 + 1;
    return (struct liveness){words, xcalloc(code->statements.count + 1, words * sizeof(uint64_t))};
}

static uint64_t *live_before(struct liveness liveness, int statement)
{
    return liveness.bits + (size_t)statement * liveness.words;
}

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << number % 64;
}

bool is_live(struct liveness liveness, int statement, int number)
{
    return live_before(liveness, statement)[number / 64] & bit_of(number);
}

void set_live(struct liveness liveness, int statement, int number)
{
    live_before(liveness, statement)[number / 64] |= bit_of(number);
}

static void find_live(struct liveness liveness, const struct statement *statement, int index,
                      bool *needed, uint64_t *live)
{
    for (size_t i = 0; i < liveness.words; i++)
        live[i] = (statement->goes_on ? live_before(liveness, index + 1)[i] : 0) |
                  (statement->target >= 0 ? live_before(liveness, statement->target)[i] : 0);
    VEC_EACH (def, statement->defs)
        *needed |= (live[*def / 64] & bit_of(*def)) != 0;
    for (size_t i = 0; i < statement->defs.count && !statement->ptx->guard; i++)
        live[statement->defs.at[i] / 64] &= ~bit_of(statement->defs.at[i]);
    for (size_t i = 0; i < statement->uses.count && *needed; i++)
        live[statement->uses.at[i] / 64] |= bit_of(statement->uses.at[i]);
}

void liveness_solve(struct liveness liveness, const struct code *code, const bool *active,
                    bool *needed)
{
    size_t size = liveness.words * sizeof(uint64_t);
    uint64_t *live = xcalloc(1, size);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int i = (int)code->statements.count - 1; i >= 0; i--) {
            if (!active[i])
                continue;
            find_live(liveness, &code->statements.at[i], i, &needed[i], live);
            has_grown |= memcmp(live, live_before(liveness, i), size) != 0;
            memcpy(live_before(liveness, i), live, size);
        }
    }
    free(live);
}
