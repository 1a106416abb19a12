/* Moves, loads, stores and addresses. */
#include "mapa/lift/lifter.h"

static enum ptx_space take_space(struct lifter *l)
{
    static const enum ptx_space spaces[] = {PTX_GENERIC, PTX_GLOBAL, PTX_SHARED,
                                            PTX_SHARED,  PTX_CONST,  PTX_LOCAL,
                                            PTX_PARAM,   PTX_PARAM,  PTX_PARAM};
    return spaces[1 + take_choice(l, "global shared shared::cta const local "
                                     "param param::entry param::func")];
}

static unsigned take_vector(struct lifter *l)
{
    return 1u << (1 + take_choice(l, "v2 v4 v8"));
}

/* .cv and .wt are how programs poll without `volatile`. */
struct access take_access(struct lifter *l)
{
    static const LLVMAtomicOrdering orderings[] = {
        LLVMAtomicOrderingNotAtomic, LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingAcquire,
        LLVMAtomicOrderingRelease, LLVMAtomicOrderingAcquireRelease};
    struct access access = {.space = take_space(l)};
    access.ordering = orderings[1 + take_choice(l, "relaxed acquire release acq_rel")];
    take_choice(l, "cta gpu sys");
    access.is_volatile = take_choice(l, "volatile mmio cv wt") >= 0 ||
                         access.ordering != LLVMAtomicOrderingNotAtomic;
    return access;
}

void skip_cache_hints(struct lifter *l, unsigned policy_index)
{
    while (take_choice(l, "weak nc ca cg cs lu wb L1::evict_normal L1::evict_unchanged "
                          "L1::evict_first L1::evict_last L1::no_allocate L2::evict_normal "
                          "L2::evict_first L2::evict_last L2::64B L2::128B L2::256B") >= 0)
        continue;
    if (take_modifier(l, "L2::cache_hint"))
        operand_at(l, policy_index);
}

static LLVMValueRef cast_address(struct lifter *l, enum lift_call call, enum ptx_space space,
                                 LLVMValueRef address)
{
    return CALL(l, call, int_constant(l, 32, space), resize(l, address, 64, false));
}

/* A parameter of a call or of a callee is private storage. */
static LLVMValueRef parameter_pointer(struct lifter *l, const struct ptx_variable *parameter,
                                      uint64_t offset, unsigned size)
{
    lift_require(l, !parameter->error && parameter->size <= PTX_MAX_PARAMETER_BYTES);
    if (offset > parameter->size || size > parameter->size - offset)
        lift_refuse(l, "reaches outside the parameter %s", parameter->name);
    LLVMValueRef index = int_constant(l, 64, offset);
    return LLVMBuildGEP2(l->b, int_type(l, 8), storage_of(l, parameter), &index, 1, "");
}

/* An offset wraps around at the width of the register that it is added to. */
static LLVMValueRef address_in(struct lifter *l, const struct ptx_operand *address,
                               enum ptx_space space)
{
    const struct ptx_operand *base = address->items;
    bool narrow = base->kind == PTX_OPERAND_REGISTER && base->variable->type.bits == 32;
    LLVMValueRef value = read_operand(l, base, TYPE_BITS(narrow ? 32 : 64));
    if (address->value)
        value = binary(l, LLVMAdd, value, int_constant(l, width_of(value), address->value));
    if (base->kind != PTX_OPERAND_VARIABLE) {
        lift_require(l, space != PTX_PARAM || l->function->kernel);
        return resize(l, value, 64, false);
    }
    enum ptx_space own = space_of(l, base->variable);
    lift_require(l, space == own || space == PTX_GENERIC);
    return space == PTX_GENERIC ? cast_address(l, LIFT_TO_GENERIC, own, value) : value;
}

LLVMValueRef access_pointer(struct lifter *l, unsigned index, enum ptx_space space, unsigned size)
{
    const struct ptx_operand *address = operand_at(l, index);
    LLVMTypeRef type = LLVMPointerTypeInContext(l->context, space);
    lift_require(l, address->kind == PTX_OPERAND_ADDRESS && address->count == 1 && size);
    if (l->failed)
        return LLVMConstNull(type);
    const struct ptx_operand *base = address->items;
    if (space == PTX_PARAM && base->kind == PTX_OPERAND_VARIABLE &&
        base->variable->space == PTX_PARAM && space_of(l, base->variable) == PTX_LOCAL)
        return parameter_pointer(l, base->variable, base->value + address->value, size);
    return LLVMBuildIntToPtr(l->b, address_in(l, address, space), type, "");
}

static unsigned space_of_pointer(LLVMValueRef pointer)
{
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

/* LLVM orders only scalars. Nothing checks the alignment of private storage, so none is claimed. */
static void qualify(LLVMValueRef instruction, LLVMValueRef pointer, const struct access *access,
                    unsigned size, unsigned count)
{
    bool is_private = space_of_pointer(pointer) == PTX_REG;
    LLVMSetAlignment(instruction, is_private || !size ? 1 : size);
    LLVMSetVolatile(instruction, access->is_volatile);
    if (count == 1 && size <= 8 && !is_private)
        LLVMSetOrdering(instruction, access->ordering);
}

static void lift_load(struct lifter *l, int unused)
{
    (void)unused;
    struct access access = take_access(l);
    struct ptx_type type = take_type(l);
    unsigned count = take_vector(l), size = type.bits * type.lanes / 8 * count;
    skip_cache_hints(l, 2);
    lift_require(l, access.ordering <= LLVMAtomicOrderingAcquire);
    LLVMValueRef pointer = access_pointer(l, 1, access.space, size);
    LLVMTypeRef element = value_type(l, type);
    LLVMValueRef load =
        LLVMBuildLoad2(l->b, count > 1 ? LLVMVectorType(element, count) : element, pointer, "");
    qualify(load, pointer, &access, size, count);
    write_vector(l, operand_at(l, 0), type, count, load);
}

static void lift_store(struct lifter *l, int unused)
{
    (void)unused;
    struct access access = take_access(l);
    struct ptx_type type = take_type(l);
    unsigned count = take_vector(l), size = type.bits * type.lanes / 8 * count;
    skip_cache_hints(l, 2);
    LLVMValueRef pointer = access_pointer(l, 0, access.space, size);
    lift_require(l, access.space != PTX_CONST && space_of_pointer(pointer) != PTX_PARAM &&
                        access.ordering != LLVMAtomicOrderingAcquire &&
                        access.ordering != LLVMAtomicOrderingAcquireRelease);
    LLVMValueRef value = read_vector(l, operand_at(l, 1), type, count);
    qualify(LLVMBuildStore(l->b, value, pointer), pointer, &access, size, count);
}

static void lift_move(struct lifter *l, int unused)
{
    (void)unused;
    struct ptx_type type = take_type(l);
    unsigned count = take_vector(l);
    write_vector(l, operand_at(l, 0), type, count, read_vector(l, operand_at(l, 1), type, count));
}

static void lift_convert_address(struct lifter *l, int unused)
{
    (void)unused;
    enum lift_call call = take_modifier(l, "to") ? LIFT_FROM_GENERIC : LIFT_TO_GENERIC;
    enum ptx_space space = take_space(l);
    const struct ptx_operand *from = operand_at(l, 1);
    lift_require(l, take_modifier(l, "u64") && space != PTX_GENERIC);
    lift_require(l, space != PTX_PARAM || l->function->kernel);
    lift_require(l, from->kind != PTX_OPERAND_VARIABLE || space_of(l, from->variable) == space);
    result(l, TYPE_BITS(64), cast_address(l, call, space, source(l, 1, TYPE_BITS(64))));
}

static void lift_in_space(struct lifter *l, int unused)
{
    (void)unused;
    enum ptx_space space = take_space(l);
    lift_require(l, space != PTX_GENERIC);
    result(l, TYPE_PRED, cast_address(l, LIFT_IN_SPACE, space, source(l, 1, TYPE_BITS(64))));
}

static void lift_prefetch(struct lifter *l, int unused)
{
    (void)unused;
    take_space(l);
    take_choice(l, "L1 L2 L2::evict_last L2::evict_normal");
    operand_at(l, 0);
}

/* `filled` is the size again, or a predicate that asks for zeros instead of the source. */
static void copy_to_shared(struct lifter *l, unsigned size, const struct ptx_operand *filled)
{
    static const struct access plain = {0};
    LLVMTypeRef type = LLVMVectorType(int_type(l, 32), size / 4);
    LLVMValueRef to = access_pointer(l, 0, PTX_SHARED, size);
    LLVMBasicBlockRef done = NULL;
    if (filled->kind == PTX_OPERAND_REGISTER) {
        LLVMBasicBlockRef copy = new_block(l);
        done = new_block(l);
        qualify(LLVMBuildStore(l->b, LLVMConstNull(type), to), to, &plain, size, size / 4);
        LLVMBuildCondBr(l->b, read_operand(l, filled, TYPE_PRED), done, copy);
        LLVMPositionBuilderAtEnd(l->b, copy);
    } else {
        lift_require(l, filled->kind == PTX_OPERAND_INTEGER && filled->value == size);
    }
    LLVMValueRef from = access_pointer(l, 1, PTX_GLOBAL, size);
    LLVMValueRef value = LLVMBuildLoad2(l->b, type, from, "");
    qualify(value, from, &plain, size, size / 4);
    qualify(LLVMBuildStore(l->b, value, to), to, &plain, size, size / 4);
    if (done) {
        LLVMBuildBr(l->b, done);
        LLVMPositionBuilderAtEnd(l->b, done);
    }
}

/* The copy is made at once, so there is never anything to wait for. */
static void lift_copy(struct lifter *l, int unused)
{
    (void)unused;
    lift_require(l, take_modifier(l, "async"));
    if (take_choice(l, "commit_group wait_all") >= 0)
        return;
    if (take_modifier(l, "wait_group")) {
        operand_at(l, 0);
        return;
    }
    lift_require(l, take_choice(l, "shared shared::cta") >= 0 && take_modifier(l, "global"));
    unsigned count = l->instruction->operand_count - take_modifier(l, "L2::cache_hint");
    skip_cache_hints(l, 0);
    const struct ptx_operand *size = operand_at(l, 2);
    lift_require(l, (count == 3 || count == 4) && size->kind == PTX_OPERAND_INTEGER &&
                        (size->value == 4 || size->value == 8 || size->value == 16));
    if (l->failed)
        return;
    operand_at(l, l->instruction->operand_count - 1);
    copy_to_shared(l, size->value, operand_at(l, count - 1));
}

const struct opcode memory_opcodes[] = {
    {"mov", lift_move},
    {"ld", lift_load},
    {"ldu", lift_load},
    {"st", lift_store},
    {"cvta", lift_convert_address},
    {"isspacep", lift_in_space},
    {"prefetch", lift_prefetch},
    {"prefetchu", lift_prefetch},
    {"cp", lift_copy},
    {NULL},
};
