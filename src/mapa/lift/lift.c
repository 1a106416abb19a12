/* Lifts a kernel function by function, and each function block by block. */
#include <string.h>

#include "mapa/lift/lifter.h"

static LLVMMetadataRef describe(struct lifter *l, const char *name)
{
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(l->debug, l->debug_file, NULL, 0, LLVMDIFlagZero);
    return LLVMDIBuilderCreateFunction(l->debug, l->debug_file, name, strlen(name), "", 0,
                                       l->debug_file, 0, type, true, true, 0, LLVMDIFlagZero, true);
}

/* The first use of a function queues it to be lifted. */
LLVMValueRef lift_function_value(struct lifter *l, const struct ptx_function *function)
{
    if (l->functions[function->index])
        return l->functions[function->index];
    size_t count = function->kernel ? 0 : function->result_count + function->parameter_count;
    LLVMTypeRef *pointers = xcalloc(count, sizeof *pointers);
    for (size_t i = 0; i < count; i++)
        pointers[i] = LLVMPointerTypeInContext(l->context, 0);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(l->context), pointers, count, false);
    free(pointers);

    /* The prefix keeps LLVM from taking a callee for the C library's function of that name. */
    char *name = function->kernel ? xstrdup(LIFT_KERNEL) : xasprintf("ptx.%s", function->name);
    LLVMValueRef value = LLVMAddFunction(l->out->module, name, type);
    free(name);
    if (!function->kernel)
        LLVMSetLinkage(value, LLVMInternalLinkage);
    LLVMSetSubprogram(value, describe(l, function->name));
    VEC_PUSH(l->queue, function);
    return l->functions[function->index] = value;
}

static void open_block_at(struct lifter *l, size_t position)
{
    if (!l->blocks[position])
        l->blocks[position] = new_block(l);
}

static void open_target(struct lifter *l, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_LABEL)
        open_block_at(l, operand->label->position);
}

static void open_blocks(struct lifter *l)
{
    const struct ptx_function *function = l->function;
    open_block_at(l, 0);
    for (size_t i = 0; i < function->instruction_count; i++) {
        const struct ptx_instruction *instruction = &function->instructions[i];
        for (size_t j = 0; j < instruction->operand_count; j++) {
            const struct ptx_operand *operand = &instruction->operands[j];
            open_target(l, operand);
            if (operand->kind != PTX_OPERAND_LABEL || !operand->label->targets)
                continue;
            for (size_t k = 0; k < operand->label->targets->count; k++)
                open_target(l, &operand->label->targets->items[k]);
        }
    }
    open_block_at(l, function->instruction_count);
}

/* Falls through into a block, and keeps the blocks in the order of the PTX. */
static void continue_in(struct lifter *l, LLVMBasicBlockRef block)
{
    LLVMBasicBlockRef current = LLVMGetInsertBlock(l->b);
    if (!LLVMGetBasicBlockTerminator(current))
        LLVMBuildBr(l->b, block);
    LLVMMoveBasicBlockAfter(block, current);
    LLVMPositionBuilderAtEnd(l->b, block);
}

static void lift_guarded(struct lifter *l, size_t position)
{
    const struct ptx_instruction *instruction = l->instruction;
    LLVMValueRef guard = read_operand(l, instruction->guard, TYPE_PRED);
    open_block_at(l, position + 1);
    LLVMBasicBlockRef next = l->blocks[position + 1];
    bool plain_branch =
        instruction->operand_count == 1 &&
        (!strcmp(instruction->opcode, "bra") || !strcmp(instruction->opcode, "bra.uni"));
    if (plain_branch) {
        LLVMBuildCondBr(l->b, guard, branch_target(l, instruction->operands), next);
        return;
    }
    LLVMBasicBlockRef taken = new_block(l);
    LLVMBuildCondBr(l->b, guard, taken, next);
    continue_in(l, taken);
    lift_instruction(l);
}

static void set_origin(struct lifter *l, unsigned line)
{
    LLVMSetCurrentDebugLocation2(l->b, LLVMDIBuilderCreateDebugLocation(
                                           l->context, line, 0, LLVMGetSubprogram(l->value), NULL));
}

static void lift_statement(struct lifter *l, size_t position)
{
    if (LLVMGetBasicBlockTerminator(LLVMGetInsertBlock(l->b)))
        open_block_at(l, position);
    if (position && l->blocks[position])
        continue_in(l, l->blocks[position]);
    l->instruction = &l->function->instructions[position];
    VEC_PUSH(l->out->origins, l->instruction);
    set_origin(l, l->out->origins.count);
    if (l->instruction->guard)
        lift_guarded(l, position);
    else
        lift_instruction(l);
}

static void copy_parameters_in(struct lifter *l)
{
    for (size_t i = 0; !l->function->kernel && i < l->function->parameter_count; i++) {
        const struct ptx_variable *own = l->function->parameters[i];
        LLVMValueRef storage = storage_of(l, own);
        LLVMBuildMemCpy(l->entry, storage, 1, LLVMGetParam(l->value, l->function->result_count + i),
                        1, int_constant(l, 64, own->size));
    }
}

static void copy_results_out(struct lifter *l)
{
    for (size_t i = 0; i < l->function->result_count; i++) {
        const struct ptx_variable *own = l->function->results[i];
        LLVMBuildMemCpy(l->b, LLVMGetParam(l->value, i), 1, storage_of(l, own), 1,
                        int_constant(l, 64, own->size));
    }
}

static void lift_function(struct lifter *l, const struct ptx_function *function)
{
    size_t count = function->instruction_count;
    l->function = function;
    l->value = l->functions[function->index];
    l->blocks = xcalloc(count + 1, sizeof *l->blocks);
    LLVMPositionBuilderAtEnd(l->entry, new_block(l));
    copy_parameters_in(l);
    open_blocks(l);
    LLVMPositionBuilderAtEnd(l->b, l->blocks[0]);
    for (size_t i = 0; i < count && !l->failed; i++)
        lift_statement(l, i);

    set_origin(l, 0);
    if (count)
        continue_in(l, l->blocks[count]);
    copy_results_out(l);
    LLVMBuildRetVoid(l->b);
    LLVMBuildBr(l->entry, l->blocks[0]);
    map_clear(&l->storage, NULL);
    free(l->blocks);
}

/* Debug locations only carry origins, so no DWARF is ever made of them. */
static void start_debug_info(struct lifter *l)
{
    static const char flag[] = "Debug Info Version";
    LLVMValueRef version = int_constant(l, 32, LLVMDebugMetadataVersion());
    LLVMAddModuleFlag(l->out->module, LLVMModuleFlagBehaviorWarning, flag, sizeof flag - 1,
                      LLVMValueAsMetadata(version));
    l->debug = LLVMCreateDIBuilder(l->out->module);
    l->debug_file = LLVMDIBuilderCreateFile(l->debug, "ptx", 3, "", 0);
    LLVMDIBuilderCreateCompileUnit(l->debug, LLVMDWARFSourceLanguageC, l->debug_file, "", 0, true,
                                   "", 0, 0, "", 0, LLVMDWARFEmissionNone, 0, false, false, "", 0,
                                   "", 0);
}

struct lifted *lift_kernel(LLVMContextRef context, const struct ptx_module *module,
                           const char *kernel, struct error *error)
{
    const struct ptx_function *function = ptx_find_kernel(module, kernel, error);
    if (!function)
        return NULL;
    struct lifted *out = xcalloc(1, sizeof *out);
    out->module = LLVMModuleCreateWithNameInContext(kernel, context);
    out->kernel = function;
    struct lifter l = {.ptx = module,
                       .out = out,
                       .context = context,
                       .b = LLVMCreateBuilderInContext(context),
                       .entry = LLVMCreateBuilderInContext(context),
                       .functions = xcalloc(module->function_count, sizeof *l.functions),
                       .variables_seen = xcalloc(module->variable_count, sizeof(bool)),
                       .error = error};
    start_debug_info(&l);
    lift_function_value(&l, function);
    for (size_t i = 0; i < l.queue.count && !l.failed; i++)
        lift_function(&l, l.queue.at[i]);
    LLVMDIBuilderFinalize(l.debug);

    LLVMDisposeDIBuilder(l.debug);
    LLVMDisposeBuilder(l.b);
    LLVMDisposeBuilder(l.entry);
    free(l.functions);
    free(l.variables_seen);
    VEC_FREE(l.queue);
    if (!l.failed)
        return out;
    lifted_destroy(out);
    return NULL;
}

void lifted_destroy(struct lifted *lifted)
{
    if (!lifted)
        return;
    if (lifted->module)
        LLVMDisposeModule(lifted->module);
    VEC_FREE(lifted->variables);
    VEC_FREE(lifted->origins);
    free(lifted);
}

const struct ptx_instruction *lift_origin(const struct lifted *lifted, LLVMValueRef instruction)
{
    unsigned line = LLVMIsAInstruction(instruction) ? LLVMGetDebugLocLine(instruction) : 0;
    return line && line <= lifted->origins.count ? lifted->origins.at[line - 1] : NULL;
}
