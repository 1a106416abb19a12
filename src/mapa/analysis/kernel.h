/* What the steps of the analysis share. */
#pragma once

#include "common/map.h"
#include "mapa/analysis/builder.h"
#include "mapa/analysis/flow.h"
#include "mapa/lift/lift.h"

/* What a 64-bit value may be. A value has a set of these. */
enum source {
    SOURCE_ZERO = 1 << 0,
    SOURCE_NUMBER = 1 << 1,
    SOURCE_ARGUMENT = 1 << 2, /* made from a 64-bit argument, so perhaps a global pointer */
    SOURCE_LOADED = 1 << 3,   /* 64 bits from memory, plus an offset */
    SOURCE_PRIVATE = 1 << 4,  /* an address in memory that every rank has for itself */
    SOURCE_UNCLEAR = 1 << 5,  /* made from such an address in some other way */
    SOURCE_VARIABLE = 1 << 6, /* besides: it depends on where a global or constant variable is */
};

struct kernel {
    const struct ptx_module *module;
    struct lifted *lifted;
    struct error *error;
    struct flow flow;
    struct builder builder;
    struct map sources; /* for each instruction, its set */
    struct map nodes;   /* for each instruction, its node */
    int *reached;       /* for each block: when it runs, given that its immediate dominator does */
};

#define EACH_INSTRUCTION(instruction, block) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;              \
         (instruction) = LLVMGetNextInstruction(instruction))

/* The width of an integer value, or 0. */
static inline int bits_of(LLVMValueRef value)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind ? (int)LLVMGetIntTypeWidth(type) : 0;
}

static inline uint64_t constant_operand(LLVMValueRef instruction, int index)
{
    return LLVMConstIntGetZExtValue(LLVMGetOperand(instruction, index));
}

/* prepare.c: inlines all calls and puts registers into SSA form. No access is added or lost. */
int prepare_module(struct kernel *kernel);

/* Whether an access is volatile in the PTX. */
bool is_volatile(LLVMValueRef access);

/* sources.c */
void find_sources(struct kernel *kernel);
unsigned sources_of(const struct kernel *kernel, LLVMValueRef value);

/* memory.c */

struct memory_access {
    enum ptx_space space;
    LLVMValueRef address; /* an i64, or NULL for a register */
    LLVMValueRef stored;  /* NULL for a load */
    uint32_t bytes;
    bool atomic;
};

/* False if the instruction is no load, store or atomic. */
bool describe_access(LLVMValueRef instruction, struct memory_access *access);

/* Whether it goes to the memory that ranks share. Only for a kernel that check_kernel() passed. */
bool is_global(const struct kernel *kernel, const struct memory_access *access);

/* The size of a type in bytes. */
uint32_t size_of_type(LLVMTypeRef type);

/* refusals.c: fails, with the reason, if the kernel does something that keeps it at home. */
int check_kernel(struct kernel *kernel);

struct ptx_location locate(const struct kernel *kernel, LLVMValueRef instruction);

/* values.c: the node of a value, or NONE if it is no integer of up to 64 bits. */
int node_of(struct kernel *kernel, LLVMValueRef value);
int unknown_at(struct kernel *kernel, LLVMValueRef instruction);

/* paths.c: conditions for control flow, and phis. Blocks are taken in their order. */
int reach_condition(struct kernel *kernel, int block);
int guard_condition(struct kernel *kernel, int block);
int repeat_condition(struct kernel *kernel, int loop);

/* The value that a phi gets from the edges that are not back edges. */
int entry_value(struct kernel *kernel, LLVMValueRef phi);

/* induction.c: the value of a phi in a loop's header. */
int induction_value(struct kernel *kernel, LLVMValueRef phi);
