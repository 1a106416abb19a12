/* Atomics and reductions. */
#include "mapa/lift/lifter.h"

enum operation { ADD, AND, OR, XOR, EXCHANGE, MIN, MAX, INCREMENT, DECREMENT, COMPARE_AND_SWAP };

struct atomic {
    enum operation operation;
    struct ptx_type type;
    LLVMAtomicOrdering ordering;
    LLVMValueRef pointer, value;
};

static LLVMValueRef read_modify_write(struct lifter *l, const struct atomic *atomic)
{
    static const LLVMAtomicRMWBinOp operations[] = {LLVMAtomicRMWBinOpAdd,  LLVMAtomicRMWBinOpAnd,
                                                    LLVMAtomicRMWBinOpOr,   LLVMAtomicRMWBinOpXor,
                                                    LLVMAtomicRMWBinOpXchg, LLVMAtomicRMWBinOpUMin,
                                                    LLVMAtomicRMWBinOpUMax};
    LLVMAtomicRMWBinOp operation = operations[atomic->operation];
    if (is_real(atomic->type))
        operation = LLVMAtomicRMWBinOpFAdd;
    else if (atomic->type.kind == PTX_SIGNED && atomic->operation >= MIN)
        operation = atomic->operation == MIN ? LLVMAtomicRMWBinOpMin : LLVMAtomicRMWBinOpMax;
    LLVMValueRef old = LLVMBuildAtomicRMW(l->b, operation, atomic->pointer, atomic->value,
                                          atomic->ordering, false);
    LLVMSetAlignment(old, width_of(old) / 8);
    return old;
}

static LLVMValueRef compare_and_swap(struct lifter *l, const struct atomic *atomic,
                                     LLVMValueRef expected, LLVMValueRef wanted)
{
    LLVMValueRef pair =
        LLVMBuildAtomicCmpXchg(l->b, atomic->pointer, expected, wanted, atomic->ordering,
                               LLVMAtomicOrderingMonotonic, false);
    if (atomic->ordering == LLVMAtomicOrderingAcquire ||
        atomic->ordering == LLVMAtomicOrderingAcquireRelease)
        LLVMSetCmpXchgFailureOrdering(pair, LLVMAtomicOrderingAcquire);
    LLVMSetAlignment(pair, width_of(wanted) / 8);
    return LLVMBuildExtractValue(l->b, pair, 0, "");
}

static LLVMValueRef add_halves(struct lifter *l, struct ptx_type type, LLVMValueRef a,
                               LLVMValueRef b)
{
    struct real_mode mode = {.type = type};
    LLVMValueRef lanes[2] = {0};
    for (unsigned lane = 0; lane < type.lanes; lane++) {
        LLVMValueRef terms[] = {real_unpack(l, &mode, a, lane), real_unpack(l, &mode, b, lane)};
        lanes[lane] = real_math(l, &mode, MATH_ADD, terms, 2);
    }
    return real_pack(l, &mode, lanes);
}

static LLVMValueRef next_value(struct lifter *l, const struct atomic *atomic, LLVMValueRef old)
{
    if (atomic->operation == ADD)
        return add_halves(l, atomic->type, old, atomic->value);
    bool up = atomic->operation == INCREMENT;
    LLVMValueRef stepped = binary_with(l, LLVMAdd, old, up ? 1 : -1);
    LLVMValueRef wraps = compare(l, LLVMIntUGE, up ? old : stepped, atomic->value);
    return choose(l, wraps, up ? like(old, 0) : atomic->value, stepped);
}

/* Guesses that the memory holds 0; each failed swap tells what to expect next. */
static LLVMValueRef swap_until_done(struct lifter *l, const struct atomic *atomic)
{
    LLVMBasicBlockRef before = LLVMGetInsertBlock(l->b), loop = new_block(l), done = new_block(l);
    LLVMBuildBr(l->b, loop);
    LLVMPositionBuilderAtEnd(l->b, loop);
    LLVMValueRef expected = LLVMBuildPhi(l->b, LLVMTypeOf(atomic->value), "");
    LLVMValueRef found = compare_and_swap(l, atomic, expected, next_value(l, atomic, expected));
    LLVMBuildCondBr(l->b, compare(l, LLVMIntEQ, found, expected), done, loop);
    LLVMAddIncoming(expected, (LLVMValueRef[]){like(found, 0), found},
                    (LLVMBasicBlockRef[]){before, loop}, 2);
    LLVMPositionBuilderAtEnd(l->b, done);
    return found;
}

/* `first` is the index of the address: 1 after a result, and 0 without. */
static void lift_atomic(struct lifter *l, int first)
{
    struct access access = take_access(l);
    int operation = take_choice(l, "add and or xor exch min max inc dec cas");
    struct ptx_type type = take_type(l);
    bool halves = is_real(type) && type.bits == 16;
    lift_require(l, operation >= 0 && (operation == ADD || !is_real(type)));
    lift_require(l, type.bits >= 16 && type.bits <= 64 && halves == take_modifier(l, "noftz"));
    lift_require(l, access.space <= PTX_SHARED && (halves || type.lanes == 1));
    skip_cache_hints(l, first + 2);
    if (l->failed)
        return;
    struct atomic atomic = {operation, type, access.ordering};
    if (access.ordering == LLVMAtomicOrderingNotAtomic)
        atomic.ordering = LLVMAtomicOrderingMonotonic;
    atomic.pointer = access_pointer(l, first, access.space, type.bits * type.lanes / 8);
    atomic.value = source(l, first + 1, type);

    LLVMValueRef old;
    if (operation == COMPARE_AND_SWAP)
        old = compare_and_swap(l, &atomic, atomic.value, source(l, first + 2, type));
    else if (operation >= INCREMENT || halves)
        old = swap_until_done(l, &atomic);
    else
        old = read_modify_write(l, &atomic);
    if (first)
        result(l, type, old);
}

const struct opcode atomic_opcodes[] = {{"atom", lift_atomic, 1}, {"red", lift_atomic, 0}, {NULL}};
