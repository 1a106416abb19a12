/* What keeps a kernel at home. Each reason reads on from the kernel's name. */
#include <string.h>

#include "mapa/analysis/kernel.h"

struct ptx_location locate(const struct kernel *kernel, LLVMValueRef instruction)
{
    const struct ptx_instruction *origin = lift_origin(kernel->lifted, instruction);
    return origin ? ptx_locate(kernel->module, origin) : (struct ptx_location){"an unknown line"};
}

static int refuse(struct kernel *kernel, LLVMValueRef instruction, const char *what,
                  const char *advice)
{
    return fail(kernel->error, "%s at %s%s%s", what, locate(kernel, instruction).text,
                advice ? ": " : "", advice ? advice : "");
}

/* Compilers make these for strings, array initialisers and libdevice. The host cannot name them. */
static bool is_compiler_table(const struct ptx_variable *variable)
{
    static const char *const prefixes[] = {"__cudart_", "$str", "__const_$", "__const__Z",
                                           "__unnamed_"};
    if (variable->external || variable->managed || variable->relocation_count ||
        !variable->initial_size)
        return false;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(variable->name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

static int check_variable(struct kernel *kernel, LLVMValueRef call)
{
    const struct ptx_variable *variable = kernel->module->variables[constant_operand(call, 0)];
    if (variable->space == PTX_SHARED || is_compiler_table(variable))
        return 0;
    const char *kind = variable->space == PTX_CONST ? "__constant__" : "__device__";
    return fail(kernel->error, "uses the %s variable %.200s at %s: pass it as an argument",
                variable->managed ? "__managed__" : kind, variable->name,
                locate(kernel, call).text);
}

/* An intrinsic that is given no pointer to memory computes a value, or copies registers. */
static bool is_harmless(LLVMValueRef call)
{
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(call, i));
        if (LLVMGetTypeKind(type) == LLVMPointerTypeKind && LLVMGetPointerAddressSpace(type))
            return false;
    }
    return LLVMIsAIntrinsicInst(call);
}

static int check_call(struct kernel *kernel, LLVMValueRef call)
{
    if (!LLVMIsACallInst(call))
        return 0;
    switch (lift_call_of(call)) {
    case LIFT_SPECIAL:
        if (constant_operand(call, 0) < LIFT_SMID)
            return 0;
        return refuse(kernel, call, "asks which multiprocessor it runs on", "use blockIdx");
    case LIFT_VARIABLE:
        return check_variable(kernel, call);
    case LIFT_FENCE:
        return refuse(kernel, call, "has a memory fence",
                      "let blocks exchange data between launches instead");
    case LIFT_CLOCK:
        return refuse(kernel, call, "reads the GPU's clock", "time it with events instead");
    case LIFT_PRINTF:
        return refuse(kernel, call, "calls printf", "print from the host");
    case LIFT_ASSERT:
        return refuse(kernel, call, "calls assert", "build with -DNDEBUG");
    case LIFT_LOCAL:
    case LIFT_TO_GENERIC:
    case LIFT_FROM_GENERIC:
    case LIFT_IN_SPACE:
    case LIFT_MATH:
    case LIFT_BARRIER:
    case LIFT_SHUFFLE:
    case LIFT_BALLOT:
    case LIFT_MATCH:
    case LIFT_REDUCE:
    case LIFT_ACTIVE_MASK:
    case LIFT_SLEEP:
    case LIFT_TRAP:
    case LIFT_EXIT:
        return 0;
    default:
        return is_harmless(call) ? 0 : refuse(kernel, call, "makes a call of unknown effect", NULL);
    }
}

static int check_global(struct kernel *kernel, LLVMValueRef instruction,
                        const struct memory_access *access, unsigned sources)
{
    if (sources & SOURCE_LOADED)
        return refuse(kernel, instruction, "uses a pointer or 64-bit offset loaded from memory",
                      kernel->module->debug ? "build without -G, or pass the pointer as an argument"
                                            : "pass the pointer as an argument");
    if (!(sources & SOURCE_ARGUMENT))
        return refuse(kernel, instruction, "uses an address that comes from no pointer argument",
                      "pass the pointer as an argument");
    if (access->atomic)
        return refuse(kernel, instruction, "has an atomic operation on global memory",
                      "write one result per block, and combine them in another kernel");
    if (is_volatile(instruction))
        return refuse(kernel, instruction, "has a volatile or ordered access to global memory",
                      "let blocks exchange data between launches instead");
    return 0;
}

static int check_access(struct kernel *kernel, LLVMValueRef instruction)
{
    struct memory_access access;
    if (!describe_access(instruction, &access))
        return 0;
    if (access.stored && (sources_of(kernel, access.stored) & SOURCE_VARIABLE))
        return refuse(kernel, instruction, "stores the address of a string or table",
                      "it differs between GPUs, so store an index");
    if (access.space != PTX_GLOBAL && access.space != PTX_GENERIC)
        return 0;
    if (!access.address || bits_of(access.address) != 64 || !access.bytes)
        return refuse(kernel, instruction, "has a memory access of an unknown form", NULL);

    unsigned sources = sources_of(kernel, access.address) & ~SOURCE_ZERO;
    if (sources == (SOURCE_PRIVATE | SOURCE_VARIABLE) && !access.stored)
        return 0;
    if (sources == SOURCE_PRIVATE && access.space == PTX_GENERIC)
        return 0;
    if (sources & (SOURCE_PRIVATE | SOURCE_UNCLEAR | SOURCE_VARIABLE))
        return refuse(kernel, instruction,
                      "uses a pointer that may be to global memory or to another kind",
                      "give each kind of memory its own pointer");
    return check_global(kernel, instruction, &access, sources);
}

static int check_each(struct kernel *kernel, int (*check)(struct kernel *, LLVMValueRef))
{
    VEC_EACH (block, kernel->flow.blocks) {
        EACH_INSTRUCTION(instruction, block->llvm)
        {
            if (check(kernel, instruction) < 0)
                return -1;
        }
    }
    return 0;
}

int check_kernel(struct kernel *kernel)
{
    /* Calls come first: printf is a better reason than the strings that it stores. */
    return check_each(kernel, check_call) < 0 ? -1 : check_each(kernel, check_access);
}
