/* Branches, calls, and the ways out of a function. */
#include <string.h>

#include "mapa/lift/lifter.h"

static LLVMBasicBlockRef end_of_function(struct lifter *l)
{
    return l->blocks[l->function->instruction_count];
}

LLVMBasicBlockRef branch_target(struct lifter *l, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_LABEL && !operand->label->targets)
        return l->blocks[operand->label->position];
    lift_refuse(l, "branches to something that is not a label");
    return end_of_function(l);
}

static void lift_branch(struct lifter *l, int unused)
{
    (void)unused;
    take_modifier(l, "uni");
    LLVMBuildBr(l->b, branch_target(l, operand_at(l, 0)));
}

static void stop(struct lifter *l, int call)
{
    emit_call(l, call, NULL);
    LLVMBuildUnreachable(l->b);
}

/* An index past the list traps. */
static void lift_indexed_branch(struct lifter *l, int unused)
{
    (void)unused;
    take_modifier(l, "uni");
    const struct ptx_operand *list = operand_at(l, 1);
    lift_require(l, take_modifier(l, "idx") && list->kind == PTX_OPERAND_LABEL &&
                        list->label->targets);
    if (l->failed)
        return;
    const struct ptx_operand *targets = list->label->targets;
    LLVMBasicBlockRef outside = new_block(l);
    LLVMValueRef jump = LLVMBuildSwitch(l->b, source(l, 0, TYPE_U32), outside, targets->count);
    for (unsigned i = 0; i < targets->count; i++)
        LLVMAddCase(jump, int_constant(l, 32, i), branch_target(l, &targets->items[i]));
    LLVMPositionBuilderAtEnd(l->b, outside);
    stop(l, LIFT_TRAP);
}

static void lift_return(struct lifter *l, int ends_thread)
{
    take_modifier(l, "uni");
    if (ends_thread && !l->function->kernel)
        stop(l, LIFT_EXIT);
    else
        LLVMBuildBr(l->b, end_of_function(l));
}

/* The alloca that an argument or a result is passed in. */
static LLVMValueRef pass(struct lifter *l, const struct ptx_operand *actual,
                         const struct ptx_variable *formal, bool is_result)
{
    lift_require(l, formal->vector == 1 && !formal->registers);
    if (actual->kind == PTX_OPERAND_VARIABLE && actual->variable->space == PTX_PARAM) {
        lift_require(l, space_of(l, actual->variable) == PTX_LOCAL && !actual->value &&
                            actual->variable->size == formal->size);
        return storage_of(l, actual->variable);
    }
    lift_require(l, formal->size == (formal->type.bits * formal->type.lanes + 7u) / 8);
    LLVMValueRef slot = LLVMBuildAlloca(l->entry, value_type(l, formal->type), "");
    if (!is_result)
        LLVMBuildStore(l->b, read_operand(l, actual, formal->type), slot);
    return slot;
}

static bool has_sizes(const struct ptx_variable **list, size_t count, const char *sizes)
{
    for (size_t i = 0; i < count; i++) {
        if (!sizes[i] || list[i]->size != (uint64_t)(sizes[i] - '0'))
            return false;
    }
    return !sizes[count];
}

static bool is_builtin(const struct ptx_function *callee, const char *name, const char *results,
                       const char *parameters)
{
    return strcmp(callee->name, name) == 0 &&
           has_sizes(callee->results, callee->result_count, results) &&
           has_sizes(callee->parameters, callee->parameter_count, parameters);
}

static LLVMValueRef load_passed(struct lifter *l, LLVMValueRef slot, unsigned bits)
{
    LLVMValueRef value = LLVMBuildLoad2(l->b, int_type(l, bits), slot, "");
    LLVMSetAlignment(value, 1);
    return value;
}

static void call_external(struct lifter *l, const struct ptx_function *callee, LLVMValueRef *slots)
{
    const char *name = callee->name;
    if (is_builtin(callee, "vprintf", "4", "88")) {
        LLVMValueRef count =
            CALL(l, LIFT_PRINTF, load_passed(l, slots[1], 64), load_passed(l, slots[2], 64));
        LLVMSetAlignment(LLVMBuildStore(l->b, count, slots[0]), 1);
    } else if (is_builtin(callee, "__assertfail", "", "88488")) {
        CALL(l, LIFT_ASSERT, load_passed(l, slots[0], 64), load_passed(l, slots[1], 64),
             load_passed(l, slots[2], 32), load_passed(l, slots[3], 64));
        LLVMBuildUnreachable(l->b);
    } else if (strcmp(name, "malloc") == 0 || strcmp(name, "free") == 0) {
        lift_refuse(l, "uses the device heap (%s)", name);
    } else if (strncmp(name, "cuda", 4) == 0 || strncmp(name, "__cuda", 6) == 0) {
        lift_refuse(l, "uses the device runtime (%s)", name);
    } else {
        lift_refuse(l, "calls %s, a function of another translation unit,", name);
    }
}

static void call(struct lifter *l, const struct ptx_function *callee,
                 const struct ptx_operand *results, const struct ptx_operand *arguments)
{
    size_t count = results->count + arguments->count;
    LLVMValueRef *slots = xcalloc(count, sizeof *slots);
    for (size_t i = 0; i < results->count; i++)
        slots[i] = pass(l, &results->items[i], callee->results[i], true);
    for (size_t i = 0; i < arguments->count; i++)
        slots[results->count + i] = pass(l, &arguments->items[i], callee->parameters[i], false);
    if (callee->defined) {
        LLVMValueRef function = lift_function_value(l, callee);
        LLVMBuildCall2(l->b, LLVMGlobalGetValueType(function), function, slots, count, "");
    } else {
        call_external(l, callee, slots);
    }
    for (size_t i = 0; i < results->count; i++) {
        struct ptx_type type = callee->results[i]->type;
        if (results->items[i].kind != PTX_OPERAND_VARIABLE)
            write_operand(l, &results->items[i], type,
                          LLVMBuildLoad2(l->b, value_type(l, type), slots[i], ""));
    }
    free(slots);
}

static const struct ptx_operand *optional_list(struct lifter *l)
{
    static const struct ptx_operand empty = {.kind = PTX_OPERAND_LIST};
    const struct ptx_instruction *instruction = l->instruction;
    bool present = l->operands_used < instruction->operand_count &&
                   instruction->operands[l->operands_used].kind == PTX_OPERAND_LIST;
    return present ? operand_at(l, l->operands_used) : &empty;
}

static void lift_call(struct lifter *l, int unused)
{
    (void)unused;
    take_modifier(l, "uni");
    const struct ptx_operand *results = optional_list(l), *target = operand_at(l, l->operands_used);
    const struct ptx_operand *arguments = optional_list(l);
    if (target->kind != PTX_OPERAND_FUNCTION) {
        lift_refuse(l, "makes an indirect call (a function pointer or a virtual function)");
        return;
    }
    const struct ptx_function *callee = target->function;
    if (callee->error)
        lift_refuse(l, "calls %s (%s)", callee->name, callee->error);
    lift_require(l, !callee->kernel && results->count == callee->result_count &&
                        arguments->count == callee->parameter_count);
    if (!l->failed)
        call(l, callee, results, arguments);
}

const struct opcode control_opcodes[] = {
    {"bra", lift_branch},
    {"brx", lift_indexed_branch},
    {"call", lift_call},
    {"ret", lift_return, false},
    {"exit", lift_return, true},
    {"trap", stop, LIFT_TRAP},
    {NULL},
};
