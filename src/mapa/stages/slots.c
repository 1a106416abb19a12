/*
 * A kernel that takes slots with atomic additions, where no result decides anything about a later
 * addition. Each part of the grid first counts in a copy of the counters, with all its stores left
 * out. A scan over the parts then gives each copy the value that the parts before it would have
 * left, and the kernel itself runs on those copies.
 *
 * That is right only if counting makes exactly the additions that the kernel then does. Here that
 * is proved of the code; stages_count_apart() checks that the memory which it reads stays the same.
 */
#include <string.h>

#include "mapa/ptx/reach.h"
#include "mapa/stages/code.h"
#include "mapa/stages/draft.h"
#include "mapa/stages/edit.h"

#define R STAGE_REGISTER
#define COPY R "copy" /* the address of the part's counters, or of one of them */

struct slots {
    const struct kernel *kernel;
    struct code code;
    unsigned bits;
    bool *takes;     /* by statement: it is an addition whose result is used */
    bool *is_before; /* one may follow it, or it is one */
    bool *counts;    /* counting needs it */
};

static int statement_count(const struct slots *slots)
{
    return (int)slots->code.statements.count;
}

static bool has_live_result(const struct slots *slots, struct liveness liveness, int index)
{
    VEC_EACH (def, slots->code.statements.at[index].defs) {
        if (is_live(liveness, index + 1, *def))
            return true;
    }
    return false;
}

static unsigned width_of_addition(const struct ptx_instruction *ptx)
{
    if (!has_modifier(ptx, "global") || !has_modifier(ptx, "add") || ptx->operand_count != 3 ||
        ptx->operands[1].count != 1 || has_modifier(ptx, "acquire release acq_rel"))
        return 0;
    return has_modifier(ptx, "u32 s32") ? 32 : has_modifier(ptx, "u64") ? 64 : 0;
}

static bool find_additions(struct slots *slots)
{
    struct liveness liveness = liveness_create(&slots->code);
    bool *all = code_flags(&slots->code), *needed = code_flags(&slots->code), are_alike = true;
    for (int i = 0; i < statement_count(slots); i++) {
        all[i] = true;
        needed[i] = slots->code.statements.at[i].effect != EFFECT_NONE;
    }
    liveness_solve(liveness, &slots->code, all, needed);
    for (int i = 0; i < statement_count(slots); i++) {
        const struct statement *statement = &slots->code.statements.at[i];
        if (statement->effect != EFFECT_ATOMIC || has_modifier(statement->ptx, "shared") ||
            !has_live_result(slots, liveness, i))
            continue;
        unsigned bits = width_of_addition(statement->ptx);
        are_alike &= bits && (!slots->bits || bits == slots->bits);
        slots->bits = bits;
        slots->takes[i] = slots->is_before[i] = true;
    }
    free(liveness.bits);
    free(all);
    free(needed);
    code_flag_before(&slots->code, slots->is_before);
    return slots->bits && are_alike;
}

/* What the threads of a block do together is kept as it is. */
static bool is_kept(const struct statement *statement)
{
    return statement->effect == EFFECT_PRIVATE_STORE || statement->effect == EFFECT_COLLECTIVE ||
           statement->effect == EFFECT_EXIT || statement->effect == EFFECT_OTHER ||
           (statement->effect == EFFECT_ATOMIC && has_modifier(statement->ptx, "shared"));
}

/* A branch over nothing that is needed can go, such as the test that a slot is in bounds. */
static bool add_branches(struct slots *slots)
{
    bool has_added = false;
    for (int i = statement_count(slots) - 1; i >= 0; i--) {
        const struct statement *branch = &slots->code.statements.at[i];
        if (!slots->is_before[i] || slots->counts[i] || branch->effect != EFFECT_BRANCH)
            continue;
        bool matters = branch->target <= i;
        for (int over = i + 1; over < branch->target && !matters; over++)
            matters = slots->counts[over] || !slots->is_before[over];
        has_added |= slots->counts[i] = matters;
    }
    return has_added;
}

/* Whether a statement that counting needs gives the same in each run, whatever the timing. */
static bool is_repeatable(const struct slots *slots, struct liveness liveness, int index)
{
    const struct statement *statement = &slots->code.statements.at[index];
    if (statement->effect != EFFECT_ATOMIC)
        return statement->effect != EFFECT_OTHER;
    bool commutes = has_modifier(statement->ptx, "add min max and or xor") &&
                    has_modifier(statement->ptx, "u32 s32 u64 s64 b32 b64");
    return commutes && !has_live_result(slots, liveness, index);
}

static bool find_counting(struct slots *slots)
{
    struct liveness liveness = liveness_create(&slots->code);
    for (int i = 0; i < statement_count(slots); i++)
        slots->counts[i] =
            slots->takes[i] || (slots->is_before[i] && is_kept(&slots->code.statements.at[i]));
    do
        liveness_solve(liveness, &slots->code, slots->is_before, slots->counts);
    while (add_branches(slots));
    bool is_exact = !code_may_fuse(&slots->code, slots->counts);
    for (int i = 0; i < statement_count(slots); i++)
        is_exact &= !slots->counts[i] || is_repeatable(slots, liveness, i);
    free(liveness.bits);
    return is_exact;
}

/* The stages have other grids, which they hide only from the kernel's own instructions. */
static bool callees_read_grid(const struct kernel *kernel)
{
    struct reach reach;
    const struct ptx_function *own = kernel->lifted->kernel;
    bool reads = reach_find(kernel->module, own, true, &reach, NULL) < 0;
    for (size_t i = 0; i < kernel->module->function_count && !reads; i++)
        reads = i != own->index && reach.functions[i] && reach.reads_grid[i];
    reach_release(&reach);
    return reads;
}

static struct edit *begin_stage(const struct slots *slots)
{
    struct edit *edit = edit_create(slots->kernel->module, slots->kernel->lifted->kernel);
    edit_at_start(edit,
                  ".reg .pred " R "p; .reg .b32 " R "a, " R "b, " R "c; "
                  ".reg .b64 " COPY ", " R "wide, " R "counter; "
                  "cvta.to.global.u64 " COPY ", " STAGE_SCRATCH "; mov.u32 " R "a, %%ctaid.z; "
                  "mad.wide.u32 " COPY ", " R "a, " STAGE_PITCH ", " COPY "; "
                  "cvta.to.global.u64 " STAGE_COUNTERS ", " STAGE_COUNTERS ";");
    return edit;
}

/* Leaves none of the kernel, and gives each thread one counter, with its offset in `wide`. */
static struct edit *begin_counter_stage(const struct slots *slots)
{
    struct edit *edit = begin_stage(slots);
    VEC_EACH (statement, slots->code.statements)
        edit_remove(edit, statement->ptx);
    edit_at_start(edit, "mov.u32 " R "a, %%ctaid.x;");
    for (int axis = 2; axis >= 0; axis--)
        edit_at_start(edit,
                      "mov.u32 " R "b, %%ntid.%c; mov.u32 " R "c, %%tid.%c; "
                      "mad.lo.u32 " R "a, " R "a, " R "b, " R "c;",
                      "xyz"[axis], "xyz"[axis]);
    edit_at_start(edit,
                  "mul.lo.u32 " R "a, " R "a, %u; "
                  "setp.ge.u32 " R "p, " R "a, " STAGE_COUNTER_BYTES "; @" R "p ret; "
                  "cvt.u64.u32 " R "wide, " R "a; add.u64 " COPY ", " COPY ", " R "wide;",
                  slots->bits / 8);
    return edit;
}

static char *write_clear(const struct slots *slots)
{
    struct edit *edit = begin_counter_stage(slots);
    edit_at_start(edit, "st.global.b%u [" COPY "], 0;", slots->bits);
    return edit_finish(edit);
}

/* It stores only to counters that have grown, as the kernel would. */
static char *write_scan(const struct slots *slots)
{
    struct edit *edit = begin_counter_stage(slots);
    unsigned bits = slots->bits;
    edit_at_start(edit,
                  ".reg .b%u " R "old, " R "sum, " R "more; "
                  "add.u64 " R "counter, " STAGE_COUNTERS ", " R "wide; "
                  "ld.global.b%u " R "old, [" R "counter]; mov.b%u " R "sum, " R "old; "
                  "cvt.u64.u32 " R "wide, " STAGE_PITCH "; mov.u32 " R "a, 0;",
                  bits, bits, bits);
    edit_at_start(edit,
                  STAGE "scan: ld.global.b%u " R "more, [" COPY "]; "
                        "st.global.b%u [" COPY "], " R "sum; add.u%u " R "sum, " R "sum, " R
                        "more; "
                        "add.u64 " COPY ", " COPY ", " R "wide; add.u32 " R "a, " R "a, 1; "
                        "setp.lt.u32 " R "p, " R "a, " STAGE_PARTS "; @" R "p bra " STAGE "scan;",
                  bits, bits, bits);
    edit_at_start(edit,
                  "setp.ne.u%u " R "p, " R "sum, " R "old; "
                  "@" R "p st.global.b%u [" R "counter], " R "sum;",
                  bits, bits);
    return edit_finish(edit);
}

/* Part z has `length` of the original grid's blocks, in the order of their numbers. */
static void divide_grid(struct edit *edit)
{
    edit_at_start(edit, ".reg .b32 " R "x, " R "y, " R "z; mov.u32 " R "b, %%ctaid.x; "
                        "mad.lo.u32 " R "a, " R "a, " STAGE_LENGTH ", " R "b; "
                        "mul.lo.u32 " R "b, " STAGE_GRID_X ", " STAGE_GRID_Y "; "
                        "mul.lo.u32 " R "b, " R "b, " STAGE_GRID_Z "; "
                        "setp.ge.u32 " R "p, " R "a, " R "b; @" R "p ret; "
                        "rem.u32 " R "x, " R "a, " STAGE_GRID_X "; "
                        "div.u32 " R "a, " R "a, " STAGE_GRID_X "; "
                        "rem.u32 " R "y, " R "a, " STAGE_GRID_Y "; "
                        "div.u32 " R "z, " R "a, " STAGE_GRID_Y ";");
    edit_grid(edit, 0, R "x", STAGE_GRID_X);
    edit_grid(edit, 1, R "y", STAGE_GRID_Y);
    edit_grid(edit, 2, R "z", STAGE_GRID_Z);
}

/* Replaces an addition by one on the part's copy, or on the counter itself. */
static void write_addition(const struct slots *slots, struct edit *edit,
                           const struct ptx_instruction *ptx, bool on_copy, bool has_result)
{
    const struct ptx_operand *address = &ptx->operands[1];
    edit_remove(edit, ptx);
    edit_before(edit, ptx, "mov.u64 " R "counter, %s; add.s64 " R "counter, " R "counter, %lld;",
                edit_operand(edit, address->items), (long long)address->value);
    /* The footprint has shown that the offset is in range. The minimum shows it to the analysis. */
    if (on_copy)
        edit_before(edit, ptx,
                    "cvt.u32.u64 " R "a, " R "counter; cvt.u32.u64 " R "b, " STAGE_COUNTERS "; "
                    "sub.u32 " R "a, " R "a, " R "b; sub.u32 " R "b, " STAGE_COUNTER_BYTES ", %u; "
                    "min.u32 " R "a, " R "a, " R "b; cvt.u64.u32 " R "wide, " R "a; "
                    "add.u64 " R "counter, " COPY ", " R "wide;",
                    slots->bits / 8);
    edit_before(edit, ptx, "%s%s.global.add.u%u %s%s[" R "counter], %s;", edit_guard(edit, ptx),
                has_result ? "atom" : "red", slots->bits,
                has_result ? edit_operand(edit, ptx->operands) : "", has_result ? ", " : "",
                edit_operand(edit, &ptx->operands[2]));
}

static char *write_count(const struct slots *slots, bool on_copy)
{
    struct edit *edit = begin_stage(slots);
    if (on_copy)
        divide_grid(edit);
    for (int i = 0; i < statement_count(slots); i++) {
        const struct statement *statement = &slots->code.statements.at[i];
        if (!slots->is_before[i] && (statement->is_target || (i && slots->is_before[i - 1])))
            edit_before(edit, statement->ptx, "ret;");
        if (slots->takes[i])
            write_addition(slots, edit, statement->ptx, on_copy, false);
        else if (!slots->counts[i])
            edit_remove(edit, statement->ptx);
    }
    return edit_finish(edit);
}

static char *write_take(const struct slots *slots)
{
    struct edit *edit = begin_stage(slots);
    divide_grid(edit);
    for (int i = 0; i < statement_count(slots); i++)
        if (slots->takes[i])
            write_addition(slots, edit, slots->code.statements.at[i].ptx, true, true);
    return edit_finish(edit);
}

bool draft_slots(struct kernel *kernel, struct draft *draft)
{
    if (!profile_reason(kernel->builder.profile))
        return false;
    struct slots slots = {kernel};
    bool is_read = code_read(&slots.code, kernel->lifted->kernel);
    slots.takes = code_flags(&slots.code);
    slots.is_before = code_flags(&slots.code);
    slots.counts = code_flags(&slots.code);
    bool is_proved =
        is_read && find_additions(&slots) && find_counting(&slots) && !callees_read_grid(kernel);
    if (is_proved)
        *draft = (struct draft){.unit = slots.bits / 8,
                                .stages = {[SLOTS_CLEAR] = write_clear(&slots),
                                           [SLOTS_COUNT] = write_count(&slots, true),
                                           [SLOTS_SCAN] = write_scan(&slots),
                                           [SLOTS_TAKE] = write_take(&slots)},
                                .counters = write_count(&slots, false)};
    free(slots.takes);
    free(slots.is_before);
    free(slots.counts);
    code_release(&slots.code);
    return is_proved;
}
