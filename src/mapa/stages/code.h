/*
 * A kernel's own PTX as statements, with their effects, their registers and their successors.
 * Stages are made by editing PTX, so what they rely on is proved on the registers that it names.
 */
#pragma once

#include "common/alloc.h"
#include "mapa/ptx/ptx.h"

enum effect {
    EFFECT_NONE,          /* its results depend only on its operands, the launch and the thread */
    EFFECT_LOAD,          /* a plain load from global memory */
    EFFECT_GENERIC_LOAD,  /* or from any memory */
    EFFECT_PRIVATE_LOAD,  /* from shared or local memory */
    EFFECT_STORE,         /* a plain store to global memory */
    EFFECT_PRIVATE_STORE, /* to shared or local memory */
    EFFECT_ATOMIC,        /* on any memory */
    EFFECT_COLLECTIVE,    /* a barrier, or a warp operation with a mask */
    EFFECT_BRANCH,
    EFFECT_EXIT,
    EFFECT_OTHER,
};

typedef VEC(int) int_list;

struct statement {
    const struct ptx_instruction *ptx;
    enum effect effect;
    int_list defs, uses; /* registers, by their numbers here. The uses include the guard. */
    int target;          /* of a branch, or -1. It may be the number of statements. */
    bool goes_on;        /* the next statement may follow it */
    bool is_target;
};

static inline bool statement_loads(const struct statement *statement)
{
    return statement->effect == EFFECT_LOAD || statement->effect == EFFECT_GENERIC_LOAD;
}

/* Whether it only loads, computes or branches. */
static inline bool statement_is_quiet(const struct statement *statement)
{
    return statement_loads(statement) || statement->effect == EFFECT_NONE ||
           statement->effect == EFFECT_BRANCH;
}

/* `flags` are by register. */
bool registers_have_any(const int_list *registers, const bool *flags);

struct code {
    const struct ptx_function *kernel;
    VEC(struct statement) statements;
    VEC(const struct ptx_operand *) registers; /* an operand that names each */
    struct map *numbers;
};

/* Returns false if the kernel is too large, or has indirect branches or vector registers. */
bool code_read(struct code *code, const struct ptx_function *kernel);
void code_release(struct code *code);

/* The number of an operand that is a register, or -1. */
int code_register(const struct code *code, const struct ptx_operand *operand);

/* Whether no other register of the kernel has its name, so that it can be named elsewhere. */
bool code_is_unique(const struct code *code, int number);

/* A flag for each statement and for the kernel's end, which the caller frees. */
bool *code_flags(const struct code *code);

/* Flags the statements from which a flagged one can be reached. */
void code_flag_before(const struct code *code, bool *flags);

/*
 * Whether the assembler may fuse a product with a sum among the flagged statements. It might then
 * do so in a stage and not in the original, which would round differently.
 */
bool code_may_fuse(const struct code *code, const bool *flags);

/* The registers that are live before each statement. */
struct liveness {
    size_t words;
    uint64_t *bits;
};

struct liveness liveness_create(const struct code *code);
bool is_live(struct liveness liveness, int statement, int number);
void set_live(struct liveness liveness, int statement, int number);

/*
 * Works out the `active` statements; what is live before the others stays as it is. A statement's
 * uses count only if it is `needed`, and it gets that flag if it sets a live register.
 */
void liveness_solve(struct liveness liveness, const struct code *code, const bool *active,
                    bool *needed);

/* Whether an instruction's opcode has a modifier, such as "global". */
bool has_modifier(const struct ptx_instruction *instruction, const char *name);
