/* Lifts, optimises and compiles a kernel. */
#include "cpudev/engine/kernel.h"

#include <gnu/lib-names.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Config/llvm-config.h>

#include "cpudev/engine/lower.h"
#include "cpudev/hardware.h"

#if LLVM_VERSION_MAJOR < 19
#define LOWER_SWITCH "lowerswitch"
#else
#define LOWER_SWITCH "lower-switch"
#endif

/* nvcc has optimised the PTX already, and a test waits longer for the JIT than for its kernels. */
#define PASSES_BEFORE "function(sroa,early-cse,adce," LOWER_SWITCH ",fix-irreducible,loop-simplify)"
#define PASSES_AFTER "always-inline,function(early-cse,simplifycfg,adce)"

static void drop_ir(struct kernel *kernel)
{
    if (kernel->lifted)
        lifted_destroy(kernel->lifted);
    if (kernel->llvm)
        LLVMContextDispose(kernel->llvm);
    kernel->lifted = NULL;
    kernel->llvm = NULL;
}

void kernel_clear(struct kernel *kernel)
{
    drop_ir(kernel);
    if (kernel->jit)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(kernel->jit));
    free(kernel->sites);
    free(kernel->buffers);
    *kernel = (struct kernel){kernel->ptx, kernel->function};
}

static int check_limit(uint64_t bytes, unsigned limit, const char *what, struct error *error)
{
    return bytes <= limit ? 0 : fail(error, "has more than %u bytes of %s", limit, what);
}

int kernel_lift(struct kernel *kernel, struct error *error)
{
    if (kernel->is_lifted)
        return 0;
    kernel->llvm = LLVMContextCreate();
    LLVMContextSetDiscardValueNames(kernel->llvm, true);
    kernel->lifted = lift_kernel(kernel->llvm, kernel->ptx, kernel->function->name, error);
    if (kernel->lifted)
        lower_layout(kernel);
    if (!kernel->lifted ||
        check_limit(kernel->function->parameter_bytes, MAX_PARAMETER_BYTES, "parameters", error) ||
        check_limit(kernel->shared_bytes, MAX_SHARED_BYTES, "shared memory", error) ||
        check_limit(kernel->local_bytes, MAX_LOCAL_BYTES, "local memory", error)) {
        kernel_clear(kernel);
        return -1;
    }
    kernel->uses_reserved_shared = kernel->lifted->uses_reserved_shared;
    kernel->is_lifted = true;
    return 0;
}

static int check(LLVMErrorRef failure, struct error *error)
{
    if (!failure)
        return 0;
    char *message = LLVMGetErrorMessage(failure);
    fail(error, "LLVM: %s", message);
    LLVMDisposeErrorMessage(message);
    return -1;
}

static int fail_with(char *message, struct error *error)
{
    fail(error, "LLVM: %s", message);
    LLVMDisposeMessage(message);
    return -1;
}

/* Makes the module one for this very processor, and gives the code generator for it. */
static LLVMTargetMachineRef target_host(LLVMModuleRef module, struct error *error)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    char *triple = LLVMGetDefaultTargetTriple(), *message;
    char *cpu = LLVMGetHostCPUName(), *features = LLVMGetHostCPUFeatures();
    LLVMTargetRef target;
    LLVMTargetMachineRef host = NULL;
    if (LLVMGetTargetFromTriple(triple, &target, &message)) {
        fail_with(message, error);
    } else {
        host = LLVMCreateTargetMachine(target, triple, cpu, features, LLVMCodeGenLevelLess,
                                       LLVMRelocDefault, LLVMCodeModelJITDefault);
        LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(host);
        LLVMSetModuleDataLayout(module, layout);
        LLVMSetTarget(module, triple);
        LLVMDisposeTargetData(layout);
    }
    LLVMDisposeMessage(triple);
    LLVMDisposeMessage(cpu);
    LLVMDisposeMessage(features);
    return host;
}

static int run_passes(LLVMModuleRef module, const char *passes, LLVMTargetMachineRef host,
                      struct error *error)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    int status = check(LLVMRunPasses(module, passes, host, options), error);
    LLVMDisposePassBuilderOptions(options);
    return status;
}

/* Takes over the object file. */
static int link_object(struct kernel *kernel, LLVMMemoryBufferRef object, struct error *error)
{
    /* LLVM may call libm and, found through it, libc. */
    LLVMOrcDefinitionGeneratorRef libraries;
    if (check(LLVMOrcCreateLLJIT(&kernel->jit, NULL), error) ||
        check(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&libraries, LIBM_SO, 0, NULL, NULL),
              error)) {
        LLVMDisposeMemoryBuffer(object);
        return -1;
    }
    LLVMOrcJITDylibRef symbols = LLVMOrcLLJITGetMainJITDylib(kernel->jit);
    LLVMOrcJITDylibAddGenerator(symbols, libraries);
    LLVMOrcExecutorAddress entry;
    if (check(LLVMOrcLLJITAddObjectFile(kernel->jit, symbols, object), error) ||
        check(LLVMOrcLLJITLookup(kernel->jit, &entry, LIFT_KERNEL), error))
        return -1;
    kernel->entry = (void (*)(void))(uintptr_t)entry;
    return 0;
}

static int generate(struct kernel *kernel, LLVMTargetMachineRef host, struct error *error)
{
    LLVMModuleRef module = kernel->lifted->module;
    if (run_passes(module, PASSES_BEFORE, host, error) < 0 || lower_code(kernel, error) < 0 ||
        run_passes(module, PASSES_AFTER, host, error) < 0)
        return -1;
    char *message;
    LLVMMemoryBufferRef object;
    if (LLVMTargetMachineEmitToMemoryBuffer(host, module, LLVMObjectFile, &message, &object))
        return fail_with(message, error);
    return link_object(kernel, object, error);
}

int kernel_compile(struct kernel *kernel, struct error *error)
{
    if (kernel->entry)
        return 0;
    if (kernel_lift(kernel, error) < 0)
        return -1;
    LLVMTargetMachineRef host = target_host(kernel->lifted->module, error);
    if (!host)
        return -1;
    int status = generate(kernel, host, error);
    LLVMDisposeTargetMachine(host);
    if (status < 0)
        kernel_clear(kernel);
    else
        drop_ir(kernel);
    return status;
}
