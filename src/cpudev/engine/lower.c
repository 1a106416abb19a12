#include "cpudev/engine/lower.h"

#include <llvm-c/DebugInfo.h>
#include <llvm-c/Target.h>
#include <string.h>

#include "common/map.h"
#include "cpudev/engine/machine.h"
#include "cpudev/engine/print.h"

enum { MAX_HOST_ALIGNMENT = 16, MAX_SPILL_BYTES = 16 };

typedef void host_function(void);
#define HOST(function) ((host_function *)(function))

typedef VEC(LLVMValueRef) value_list;

struct lowering {
    struct kernel *kernel;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef i8, i32, i64, pointer, nothing;
    LLVMValueRef translate;
    uint32_t places; /* calls for the active mask so far */
};

/* The calls that are simply bound to a function here. It may ignore their arguments. */
static const struct {
    host_function *function;
    bool needs_fibers;
} bindings[LIFT_CALL_COUNT] = {
    [LIFT_LOCAL] = {HOST(access_local)},
    [LIFT_IN_SPACE] = {HOST(access_in_space)},
    [LIFT_MATH] = {HOST(lift_math)},
    [LIFT_BARRIER] = {HOST(sync_barrier), true},
    [LIFT_SHUFFLE] = {HOST(sync_shuffle), true},
    [LIFT_BALLOT] = {HOST(sync_ballot), true},
    [LIFT_MATCH] = {HOST(sync_match), true},
    [LIFT_REDUCE] = {HOST(sync_reduce), true},
    [LIFT_FENCE] = {HOST(machine_fence)},
    [LIFT_SLEEP] = {HOST(machine_yield), true},
    [LIFT_CLOCK] = {HOST(machine_clock)},
    [LIFT_PRINTF] = {HOST(print_format)},
    [LIFT_ASSERT] = {HOST(print_assertion)},
    [LIFT_TRAP] = {HOST(machine_trap)},
    [LIFT_EXIT] = {HOST(machine_exit), true},
};

static value_list list_instructions(LLVMModuleRef module)
{
    value_list list = {0};
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(f); b; b = LLVMGetNextBasicBlock(b))
            for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i))
                VEC_PUSH(list, i);
    return list;
}

static uint64_t constant_operand(LLVMValueRef instruction, unsigned index)
{
    return LLVMConstIntGetZExtValue(LLVMGetOperand(instruction, index));
}

static uint64_t align_up(uint64_t offset, uint64_t alignment)
{
    return alignment ? (offset + alignment - 1) / alignment * alignment : offset;
}

/* The offset of a static shared variable; for any other, where the dynamic ones start. */
static uint64_t shared_offset(const struct lifted *lifted, const struct ptx_variable *wanted)
{
    uint64_t offset = 0, dynamic_alignment = 1;
    VEC_EACH (each, lifted->variables) {
        const struct ptx_variable *variable = *each;
        if (variable->space != PTX_SHARED)
            continue;
        if (!variable->size) {
            if (variable->align > dynamic_alignment)
                dynamic_alignment = variable->align;
            continue;
        }
        offset = align_up(offset, variable->align);
        if (variable == wanted)
            return offset;
        offset += variable->size;
    }
    return align_up(offset, dynamic_alignment);
}

void lower_layout(struct kernel *kernel)
{
    kernel->shared_bytes = shared_offset(kernel->lifted, NULL);
    kernel->local_bytes = 0;
    /* A variable's address may be taken many times. */
    struct map seen = {0};
    value_list instructions = list_instructions(kernel->lifted->module);
    VEC_EACH (instruction, instructions) {
        if (lift_call_of(*instruction) != LIFT_LOCAL)
            continue;
        LLVMValueRef variable = LLVMGetOperand(*instruction, 0);
        if (!map_put(&seen, &variable, sizeof variable, variable))
            kernel->local_bytes += constant_operand(*instruction, 1);
    }
    map_clear(&seen, NULL);
    VEC_FREE(instructions);
}

static LLVMValueRef number(const struct lowering *l, uint64_t value)
{
    return LLVMConstInt(l->i64, value, false);
}

static LLVMValueRef host_address(const struct lowering *l, uintptr_t address)
{
    return LLVMConstIntToPtr(number(l, address), l->pointer);
}

static LLVMValueRef load_host(const struct lowering *l, LLVMTypeRef type, const void *address)
{
    return LLVMBuildLoad2(l->builder, type, host_address(l, (uintptr_t)address), "");
}

static LLVMValueRef load_item(const struct lowering *l, LLVMTypeRef type, LLVMValueRef array,
                              uint64_t index)
{
    LLVMValueRef position = number(l, index);
    return LLVMBuildLoad2(l->builder, type,
                          LLVMBuildGEP2(l->builder, l->i64, array, &position, 1, ""), "");
}

static LLVMValueRef call_host(const struct lowering *l, LLVMTypeRef result, host_function *function,
                              LLVMValueRef *arguments, unsigned count)
{
    LLVMTypeRef types[3];
    for (unsigned i = 0; i < count; i++)
        types[i] = LLVMTypeOf(arguments[i]);
    return LLVMBuildCall2(l->builder, LLVMFunctionType(result, types, count, false),
                          host_address(l, (uintptr_t)function), arguments, count, "");
}

static LLVMAttributeRef attribute(const struct lowering *l, const char *name)
{
    return LLVMCreateEnumAttribute(l->kernel->llvm,
                                   LLVMGetEnumAttributeKindForName(name, strlen(name)), 0);
}

/*
 * ptr translate(ptr site, i64 address, i64 log2_size). Rotating the offset by the size turns a
 * misaligned one into a huge one, so one comparison tests both bounds and alignment.
 */
static LLVMValueRef define_translate(const struct lowering *l)
{
    LLVMBuilderRef b = l->builder;
    LLVMTypeRef types[] = {l->pointer, l->i64, l->i64};
    LLVMValueRef function =
        LLVMAddFunction(l->module, "translate", LLVMFunctionType(l->pointer, types, 3, false));
    LLVMSetLinkage(function, LLVMInternalLinkage);
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute(l, "alwaysinline"));
    LLVMValueRef arguments[3];
    LLVMGetParams(function, arguments);
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(l->kernel->llvm, function, "");
    LLVMBasicBlockRef hit = LLVMAppendBasicBlockInContext(l->kernel->llvm, function, "hit");
    LLVMBasicBlockRef miss = LLVMAppendBasicBlockInContext(l->kernel->llvm, function, "miss");

    LLVMPositionBuilderAtEnd(b, entry);
    LLVMValueRef site = arguments[0];
    LLVMValueRef offset = LLVMBuildSub(b, arguments[1], load_item(l, l->i64, site, 0), "");
    LLVMValueRef rotate = LLVMGetIntrinsicDeclaration(
        l->module, LLVMLookupIntrinsicID("llvm.fshr", strlen("llvm.fshr")), &types[1], 1);
    LLVMValueRef item = LLVMBuildCall2(b, LLVMGlobalGetValueType(rotate), rotate,
                                       (LLVMValueRef[]){offset, offset, arguments[2]}, 3, "");
    LLVMBuildCondBr(b, LLVMBuildICmp(b, LLVMIntULT, item, load_item(l, l->i64, site, 1), ""), hit,
                    miss);

    LLVMPositionBuilderAtEnd(b, hit);
    LLVMBuildRet(b, LLVMBuildGEP2(b, l->i8, load_item(l, l->pointer, site, 2), &offset, 1, ""));

    LLVMPositionBuilderAtEnd(b, miss);
    LLVMValueRef host = call_host(l, l->pointer, HOST(access_miss), arguments, 2);
    LLVMAddCallSiteAttribute(host, LLVMAttributeFunctionIndex, attribute(l, "cold"));
    LLVMBuildRet(b, host);
    return function;
}

static void replace(LLVMValueRef instruction, LLVMValueRef value)
{
    LLVMReplaceAllUsesWith(instruction, value);
    LLVMInstructionEraseFromParent(instruction);
}

static unsigned pointer_operand(LLVMValueRef access)
{
    return LLVMIsAStoreInst(access) ? 1 : 0;
}

/* PTX_REG for an instruction that is no access, or one to private storage. */
static enum ptx_space space_of(LLVMValueRef instruction)
{
    if (!LLVMIsALoadInst(instruction) && !LLVMIsAStoreInst(instruction) &&
        !LLVMIsAAtomicRMWInst(instruction) && !LLVMIsAAtomicCmpXchgInst(instruction))
        return PTX_REG;
    return LLVMGetPointerAddressSpace(
        LLVMTypeOf(LLVMGetOperand(instruction, pointer_operand(instruction))));
}

static LLVMValueRef generic_base(const struct lowering *l, enum ptx_space space)
{
    return load_host(l, l->i64, &machine.generic_base[space]);
}

static LLVMValueRef translate(const struct lowering *l, LLVMValueRef access, LLVMValueRef address)
{
    struct site site = {.space = space_of(access),
                        .size = LLVMGetAlignment(access),
                        .write = !LLVMIsALoadInst(access),
                        .origin = lift_origin(l->kernel->lifted, access)};
    if (site.space == PTX_PARAM && !site.write && LLVMIsAConstantInt(address)) {
        uint64_t offset = LLVMConstIntGetZExtValue(address);
        if (offset < l->kernel->function->parameter_bytes && offset % site.size == 0)
            return host_address(l, (uintptr_t)&machine.arguments[offset]);
    }
    struct site *kept = &l->kernel->sites[l->kernel->site_count++];
    *kept = site;
    LLVMValueRef arguments[] = {host_address(l, (uintptr_t)kept), address,
                                number(l, __builtin_ctz(site.size))};
    return LLVMBuildCall2(l->builder, LLVMGlobalGetValueType(l->translate), l->translate, arguments,
                          3, "");
}

/*
 * A thread may spin on a volatile or an atomic until another thread of its block changes it. Taking
 * turns at each volatile access also keeps a warp in step, which older code relies on.
 */
static void let_others_run(const struct lowering *l, LLVMValueRef access)
{
    bool atomic = !LLVMIsALoadInst(access) && !LLVMIsAStoreInst(access);
    if (atomic ? !LLVMGetFirstUse(access) : !LLVMGetVolatile(access))
        return;
    call_host(l, l->nothing, atomic ? machine_poll : machine_yield, NULL, 0);
    l->kernel->needs_fibers = true;
}

static bool is_float_add(LLVMValueRef access)
{
    return LLVMIsAAtomicRMWInst(access) &&
           LLVMGetAtomicRMWBinOp(access) == LLVMAtomicRMWBinOpFAdd &&
           LLVMGetTypeKind(LLVMTypeOf(access)) == LLVMFloatTypeKind;
}

static void lower_access(const struct lowering *l, LLVMValueRef access)
{
    let_others_run(l, access);
    LLVMValueRef pointer = LLVMGetOperand(access, pointer_operand(access));
    LLVMValueRef address = LLVMBuildPtrToInt(l->builder, pointer, l->i64, "");
    if (LLVMIsAConstantExpr(pointer) && LLVMGetConstOpcode(pointer) == LLVMIntToPtr)
        address = LLVMGetOperand(pointer, 0);
    LLVMValueRef host = translate(l, access, address);
    if (is_float_add(access)) {
        LLVMValueRef arguments[] = {
            host, LLVMGetOperand(access, 1),
            LLVMBuildAdd(l->builder, address, generic_base(l, space_of(access)), "")};
        replace(access, call_host(l, LLVMTypeOf(access), HOST(access_add_float), arguments, 3));
        return;
    }
    LLVMSetOperand(access, pointer_operand(access), host);
    if (LLVMGetAlignment(access) > MAX_HOST_ALIGNMENT)
        LLVMSetAlignment(access, MAX_HOST_ALIGNMENT);
}

static LLVMValueRef variable_address(const struct lowering *l, uint64_t index)
{
    const struct ptx_variable *variable = l->kernel->ptx->variables[index];
    if (variable->space == PTX_SHARED)
        return number(l, SHARED_START + shared_offset(l->kernel->lifted, variable));
    return load_item(l, l->i64, load_host(l, l->pointer, &machine.variables), index);
}

static void lower_call(struct lowering *l, LLVMValueRef call, enum lift_call which)
{
    LLVMValueRef place;
    switch (which) {
    case LIFT_SPECIAL:
        replace(call, load_host(l, l->i32, &machine.special[constant_operand(call, 0)]));
        break;
    case LIFT_VARIABLE:
        replace(call, variable_address(l, constant_operand(call, 0)));
        break;
    case LIFT_TO_GENERIC:
    case LIFT_FROM_GENERIC:
        replace(call, LLVMBuildBinOp(l->builder, which == LIFT_TO_GENERIC ? LLVMAdd : LLVMSub,
                                     LLVMGetOperand(call, 1),
                                     generic_base(l, constant_operand(call, 0)), ""));
        break;
    case LIFT_ACTIVE_MASK:
        place = LLVMConstInt(l->i32, l->places++, false);
        replace(call, call_host(l, l->i32, HOST(sync_active_mask), &place, 1));
        l->kernel->needs_fibers = true;
        break;
    default:
        /* The callee is the last operand. The declaration's attributes go away with it. */
        LLVMSetOperand(call, LLVMGetNumOperands(call) - 1,
                       host_address(l, (uintptr_t)bindings[which].function));
        l->kernel->needs_fibers |= bindings[which].needs_fibers;
    }
}

static uint64_t stack_bytes(const struct lowering *l, LLVMValueRef instruction)
{
    if (!LLVMIsAAllocaInst(instruction))
        return MAX_SPILL_BYTES;
    LLVMTypeRef type = LLVMGetAllocatedType(instruction);
    return LLVMABISizeOfType(LLVMGetModuleDataLayout(l->module), type) *
               constant_operand(instruction, 0) +
           LLVMGetAlignment(instruction);
}

static void lower_instruction(struct lowering *l, LLVMValueRef instruction)
{
    LLVMPositionBuilderBefore(l->builder, instruction);
    l->kernel->frame_bytes += stack_bytes(l, instruction);
    enum lift_call call = lift_call_of(instruction);
    if (call != LIFT_CALL_COUNT)
        lower_call(l, instruction, call);
    else if (space_of(instruction) != PTX_REG)
        lower_access(l, instruction);
    else if (LLVMIsACallInst(instruction) && !LLVMIsDeclaration(LLVMGetCalledValue(instruction)))
        call_host(l, l->nothing, machine_check_stack, NULL, 0);
}

void lower_code(struct kernel *kernel)
{
    struct lowering l = {
        .kernel = kernel,
        .module = kernel->lifted->module,
        .builder = LLVMCreateBuilderInContext(kernel->llvm),
        .i8 = LLVMInt8TypeInContext(kernel->llvm),
        .i32 = LLVMInt32TypeInContext(kernel->llvm),
        .i64 = LLVMInt64TypeInContext(kernel->llvm),
        .pointer = LLVMPointerTypeInContext(kernel->llvm, 0),
        .nothing = LLVMVoidTypeInContext(kernel->llvm),
    };
    value_list instructions = list_instructions(l.module);
    size_t accesses = 0;
    VEC_EACH (instruction, instructions)
        accesses += space_of(*instruction) != PTX_REG;
    kernel->sites = xcalloc(accesses, sizeof *kernel->sites);

    l.translate = define_translate(&l);
    VEC_EACH (instruction, instructions)
        lower_instruction(&l, *instruction);
    LLVMStripModuleDebugInfo(l.module);
    VEC_FREE(instructions);
    LLVMDisposeBuilder(l.builder);
}
