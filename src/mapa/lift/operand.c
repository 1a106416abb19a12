/* Reads and writes operands, and keeps the allocas behind them. */
#include "mapa/lift/lifter.h"

LLVMTypeRef value_type(struct lifter *l, struct ptx_type type)
{
    if (is_real(type) && type.bits > 16)
        return real_type(l, type);
    return int_type(l, type.bits * type.lanes);
}

/* One alloca for each register, and one for each other variable. NULL stands for the carry flag. */
static LLVMValueRef storage_at(struct lifter *l, const struct ptx_variable *variable,
                               uint64_t number, int component)
{
    const uint64_t key[] = {(uintptr_t)variable, number, component};
    LLVMValueRef slot = map_get(&l->storage, key, sizeof key);
    if (slot)
        return slot;
    if (!variable || variable->space == PTX_REG) {
        LLVMTypeRef type = value_type(l, variable ? variable->type : TYPE_PRED);
        slot = LLVMBuildAlloca(l->entry, type, "");
        LLVMBuildStore(l->entry, LLVMConstNull(type), slot);
    } else {
        slot = LLVMBuildAlloca(l->entry, LLVMArrayType(int_type(l, 8), variable->size), "");
        LLVMSetAlignment(slot, variable->align);
        if (variable->space == PTX_PARAM)
            LLVMBuildMemSet(l->entry, slot, int_constant(l, 8, 0),
                            int_constant(l, 64, variable->size), variable->align);
    }
    map_put(&l->storage, key, sizeof key, slot);
    return slot;
}

LLVMValueRef storage_of(struct lifter *l, const struct ptx_variable *variable)
{
    return storage_at(l, variable, 0, -1);
}

LLVMValueRef carry_flag(struct lifter *l)
{
    return storage_of(l, NULL);
}

static void check_declaration(struct lifter *l, const struct ptx_variable *variable)
{
    if (variable->error)
        lift_refuse(l, "uses %s (%s)", variable->name, variable->error);
    else if (variable->type.kind == PTX_OPAQUE)
        lift_refuse(l, "uses textures or surfaces (%s)", variable->name);
    else if (variable->external && (variable->space != PTX_SHARED || variable->size))
        lift_refuse(l, "uses %s, a variable of another translation unit,", variable->name);
    else if (variable->space != PTX_GLOBAL && variable->size > INT32_MAX)
        lift_refuse(l, "uses %s, which is too large for its state space,", variable->name);
}

static LLVMValueRef register_slot(struct lifter *l, const struct ptx_operand *operand)
{
    const struct ptx_variable *variable = operand->variable;
    check_declaration(l, variable);
    lift_require(l, variable->vector > 1 ? (unsigned)operand->component < variable->vector
                                         : operand->component < 0);
    return storage_at(l, variable, operand->value, operand->component);
}

/* The space that a variable's address is in. That of a callee's parameter is .local. */
enum ptx_space space_of(const struct lifter *l, const struct ptx_variable *variable)
{
    if (variable->space != PTX_PARAM)
        return variable->space;
    for (size_t i = 0; l->function->kernel && i < l->function->parameter_count; i++) {
        if (l->function->parameters[i] == variable)
            return PTX_PARAM;
    }
    return PTX_LOCAL;
}

static LLVMValueRef address_of(struct lifter *l, const struct ptx_variable *variable)
{
    check_declaration(l, variable);
    enum ptx_space space = space_of(l, variable);
    if (space == PTX_PARAM)
        return int_constant(l, 64, variable->offset);
    if (space == PTX_LOCAL)
        return CALL(l, LIFT_LOCAL, storage_of(l, variable), int_constant(l, 64, variable->size));
    if (!l->variables_seen[variable->index])
        VEC_PUSH(l->out->variables, variable);
    l->variables_seen[variable->index] = true;
    return CALL(l, LIFT_VARIABLE, int_constant(l, 32, variable->index));
}

/* A register may be wider than the instruction's type. */
static LLVMValueRef narrow_to(struct lifter *l, LLVMValueRef value, struct ptx_type type)
{
    unsigned bits = type.bits * type.lanes;
    if (LLVMTypeOf(value) == value_type(l, type))
        return value;
    lift_require(l, width_of(value) >= bits && bits > 1);
    return LLVMBuildBitCast(l->b, resize(l, as_bits(l, value), bits, false), value_type(l, type),
                            "");
}

/* The type of each item of {a, b}, where that stands for one value of `type`. */
static struct ptx_type part_type(struct lifter *l, const struct ptx_operand *vector,
                                 struct ptx_type type)
{
    unsigned bits = type.bits * type.lanes;
    lift_require(l, (vector->count == 1 || vector->count == 2 || vector->count == 4) &&
                        bits >= 8u * vector->count);
    return TYPE_BITS(l->failed ? bits : bits / vector->count);
}

static LLVMValueRef read_packed(struct lifter *l, const struct ptx_operand *vector,
                                struct ptx_type type)
{
    struct ptx_type part = part_type(l, vector, type);
    if (l->failed)
        return LLVMConstNull(value_type(l, type));
    LLVMValueRef value = read_operand(l, &vector->items[0], part);
    for (unsigned i = 1; i < vector->count; i++)
        value = join(l, value, read_operand(l, &vector->items[i], part));
    return value;
}

static LLVMValueRef read_constant(struct lifter *l, const struct ptx_operand *operand,
                                  struct ptx_type type)
{
    uint64_t bits = 0;
    lift_require(l, ptx_constant_bits(operand, type, &bits));
    return int_constant(l, type.bits * type.lanes, type.kind == PTX_PRED ? bits != 0 : bits);
}

static LLVMValueRef read_whole(struct lifter *l, const struct ptx_operand *operand,
                               struct ptx_type type)
{
    LLVMValueRef address;
    switch (operand->kind) {
    case PTX_OPERAND_REGISTER:
        return LLVMBuildLoad2(l->b, value_type(l, operand->variable->type),
                              register_slot(l, operand), "");
    case PTX_OPERAND_VARIABLE:
        lift_require(l, operand->component < 0);
        address = address_of(l, operand->variable);
        return operand->value ? binary_with(l, LLVMAdd, address, operand->value) : address;
    case PTX_OPERAND_NAME:
        return read_special(l, operand);
    case PTX_OPERAND_VECTOR:
        return read_packed(l, operand, type);
    case PTX_OPERAND_FUNCTION:
        lift_refuse(l, "uses a pointer to the function %s", operand->function->name);
        return LLVMConstNull(value_type(l, type));
    default:
        return read_constant(l, operand, type);
    }
}

LLVMValueRef read_operand(struct lifter *l, const struct ptx_operand *operand, struct ptx_type type)
{
    LLVMValueRef value = narrow_to(l, read_whole(l, operand, type), type);
    if (!operand->negated)
        return value;
    lift_require(l, type.kind == PTX_PRED);
    return l->failed ? value : invert(l, value);
}

static void write_register(struct lifter *l, const struct ptx_operand *operand,
                           struct ptx_type type, LLVMValueRef value)
{
    struct ptx_type own = operand->variable->type;
    if (LLVMTypeOf(value) != value_type(l, own)) {
        unsigned bits = own.bits * own.lanes;
        lift_require(l, bits >= width_of(value) && width_of(value) > 1);
        value = resize(l, as_bits(l, value), bits, type.kind == PTX_SIGNED);
        value = LLVMBuildBitCast(l->b, value, value_type(l, own), "");
    }
    LLVMBuildStore(l->b, value, register_slot(l, operand));
}

void write_operand(struct lifter *l, const struct ptx_operand *operand, struct ptx_type type,
                   LLVMValueRef value)
{
    lift_require(l, !operand->negated);
    if (operand->kind == PTX_OPERAND_REGISTER) {
        write_register(l, operand, type, value);
    } else if (operand->kind == PTX_OPERAND_VECTOR) {
        struct ptx_type part = part_type(l, operand, type);
        for (unsigned i = 0; i < operand->count && !l->failed; i++)
            write_operand(l, &operand->items[i], part,
                          field(l, as_bits(l, value), i * part.bits, part.bits));
    } else {
        lift_require(l, operand->kind == PTX_OPERAND_SINK);
    }
}

LLVMValueRef source(struct lifter *l, unsigned index, struct ptx_type type)
{
    return read_operand(l, operand_at(l, index), type);
}

void result(struct lifter *l, struct ptx_type type, LLVMValueRef value)
{
    write_operand(l, operand_at(l, 0), type, value);
}

/* For a result that is written `d` or `d|p`. */
void result_pair(struct lifter *l, struct ptx_type type, LLVMValueRef value, LLVMValueRef flag)
{
    const struct ptx_operand *operand = operand_at(l, 0);
    bool pair = operand->kind == PTX_OPERAND_PAIR;
    write_operand(l, pair ? &operand->items[0] : operand, type, value);
    if (pair)
        write_operand(l, &operand->items[1], TYPE_PRED, flag);
}

/* One element of {a, b, ...} or of a vector register. */
static struct ptx_operand element_of(struct lifter *l, const struct ptx_operand *operand,
                                     unsigned index, unsigned count)
{
    if (operand->kind == PTX_OPERAND_VECTOR && operand->count == count)
        return operand->items[index];
    lift_require(l, operand->kind == PTX_OPERAND_REGISTER && operand->component < 0 &&
                        operand->variable->vector == count);
    struct ptx_operand element = *operand;
    element.component = (int16_t)index;
    return element;
}

/* With a count of 1, the value is a scalar. */
LLVMValueRef read_vector(struct lifter *l, const struct ptx_operand *operand, struct ptx_type type,
                         unsigned count)
{
    if (count == 1)
        return read_operand(l, operand, type);
    LLVMValueRef vector = LLVMConstNull(LLVMVectorType(value_type(l, type), count));
    for (unsigned i = 0; i < count; i++) {
        struct ptx_operand element = element_of(l, operand, i, count);
        vector = LLVMBuildInsertElement(l->b, vector, read_operand(l, &element, type),
                                        int_constant(l, 32, i), "");
    }
    return vector;
}

void write_vector(struct lifter *l, const struct ptx_operand *operand, struct ptx_type type,
                  unsigned count, LLVMValueRef value)
{
    if (count == 1) {
        write_operand(l, operand, type, value);
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        struct ptx_operand element = element_of(l, operand, i, count);
        write_operand(l, &element, type,
                      LLVMBuildExtractElement(l->b, value, int_constant(l, 32, i), ""));
    }
}
