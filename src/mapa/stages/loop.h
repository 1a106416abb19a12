/*
 * A loop whose iterations can be cut into runs, called *parts*. What it loads does not decide when
 * it ends, and no register takes anything of those loads out of an iteration but its accumulators.
 * The parts' accumulators are combined in their order.
 *
 * It may store. The parts then run side by side only if their footprints show that none uses what
 * another writes, which is for the runtime to see; see runtime/plan/iterations.h.
 *
 * Its *control* is what does not depend on the loads and is needed to go on: the inductions and
 * the tests that end it.
 */
#pragma once

#include "mapa/stages/code.h"
#include "mapa/stages/draft.h"
#include "mapa/stages/edit.h"

enum combination {
    COMBINE_OPERATION, /* accumulator = `opcode`(accumulator, x) */
    COMBINE_SELECT,    /* accumulator = `opcode`(accumulator, x) ? accumulator : x */
    /* The same, where a NaN in x replaces the accumulator and so hides all that came before. */
    COMBINE_SELECT_RESET,
};

struct accumulator {
    int carried; /* the register that holds it from one iteration to the next */
    enum combination combination;
    char opcode[32];
    unsigned bits;
    uint64_t identity;
    bool regroups;
};

/* One statement in the update of an accumulator. */
struct update {
    int sources[2]; /* its operands that are versions of the accumulator, or -1 */
    int operand;    /* for a select, the place of x among its operands; otherwise 0 */
};

/* An induction that grows by the same amount in each iteration. */
struct step {
    int induction;
    const struct ptx_operand *amount;
    unsigned bits;
};

struct striding_loop {
    const struct code *code;
    struct liveness liveness; /* of the whole kernel */
    int head, last;           /* its first statement, and the last branch back to that */
    bool *is_before;          /* by statement: it may run before the loop */
    bool *is_needed;          /* and the loop needs it */
    bool *is_control;
    bool stores;
    VEC(struct accumulator) accumulators;
    int *holders;           /* by register: the accumulator that it holds a version of, or -1 */
    struct update *updates; /* by statement */
    /* All its inductions, if it goes on only while some of them are below a bound. Or none. */
    VEC(struct step) steps;
};

static inline bool loop_has(const struct striding_loop *loop, int statement)
{
    return statement >= loop->head && statement <= loop->last;
}

/*
 * Of a statement in the loop. A compiler that cannot keep an accumulator in a register alone, as
 * that of Kokkos, stores it to its place in shared memory in every iteration. Only the last counts.
 */
static inline bool is_mirror(const struct statement *statement)
{
    return statement->effect == EFFECT_PRIVATE_STORE;
}

/* Where a statement of the loop may leave it for, or -1. `by_branch` picks one of its two ways. */
int loop_exit(const struct striding_loop *loop, int statement, bool by_branch);

/* The one register that holds an accumulator for a statement after the loop, or -1. */
int loop_result(const struct striding_loop *loop, int accumulator, int statement);

/* accumulator.c: adds the accumulator in a carried register, or returns false if it is none. */
bool accumulator_find(struct striding_loop *loop, int carried);

/* steps.c: finds the steps. `is_set` flags the registers that the loop sets. */
void loop_find_steps(struct striding_loop *loop, const bool *is_set);

/* Drafts the stages of a scheme around a loop, or returns false. */
typedef bool loop_drafter(const struct striding_loop *loop, struct kernel *kernel,
                          struct draft *draft);

/* loop.c: offers the kernel's loops to a drafter, from `draft->resume` on, until it takes one. */
bool loop_search(struct kernel *kernel, struct draft *draft, loop_drafter *take);

/* loop_stages.c */

/* Drafts LOOP_PARTS, and sets the draft's `unit` and `regroups`. */
void loop_draft_parts(const struct striding_loop *loop, const struct kernel *kernel,
                      struct draft *draft);

/* Makes the loop give way to combining its parts. It must come before other edits of statements. */
void loop_edit_rest(const struct striding_loop *loop, struct edit *edit);
