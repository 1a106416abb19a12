/*
 * A kernel whose threads each load an index from a list, and then store to that element. Its blocks
 * may each have elements from all over the arrays. So every part of the stage starts all threads,
 * and a thread goes on only in the part whose range of indices has its own.
 *
 * Threads of one block then run apart, so they must have no way of waiting for each other. And all
 * parts must load the same index: its address depends on no other load, and stages_shape() checks
 * that the launch does not write the list.
 */
#include "mapa/ptx/options.h"
#include "mapa/stages/code.h"
#include "mapa/stages/draft.h"
#include "mapa/stages/edit.h"

#define R STAGE_REGISTER

/* Only so many of a kernel's first loads are looked at. */
enum { CANDIDATES_MOST = 8 };

static bool works_alone(const struct code *code)
{
    VEC_EACH (statement, code->statements) {
        bool is_private =
            statement->effect == EFFECT_PRIVATE_LOAD || statement->effect == EFFECT_PRIVATE_STORE;
        if (!statement_is_quiet(statement) && statement->effect != EFFECT_STORE &&
            statement->effect != EFFECT_EXIT &&
            !(is_private && has_modifier(statement->ptx, "local")))
            return false;
    }
    return true;
}

/* 32 or 64 for a load of one integer into one register, and otherwise 0. */
static unsigned index_bits(const struct statement *load)
{
    const struct ptx_instruction *ptx = load->ptx;
    if (load->effect != EFFECT_LOAD || ptx->guard || ptx->operands->kind != PTX_OPERAND_REGISTER)
        return 0;
    unsigned bits = has_modifier(ptx, "u32 s32") ? 32 : has_modifier(ptx, "u64 s64") ? 64 : 0;
    struct ptx_type type = ptx->operands->variable->type;
    return type.kind != PTX_FLOAT && type.bits >= bits ? bits : 0;
}

/* Whether the loaded value is part of a store's address, with no further load between. */
static bool steers_store(const struct code *code, const struct statement *load)
{
    bool *is_derived = xcalloc(code->registers.count + 1, sizeof(bool)), steers = false;
    is_derived[load->defs.at[0]] = true;
    for (const struct statement *each = load + 1; each <= &VEC_LAST(code->statements); each++) {
        const struct ptx_operand *address = each->ptx->operands;
        if (each->effect == EFFECT_STORE && address->count) {
            int base = code_register(code, address->items);
            steers |= base >= 0 && is_derived[base];
        }
        for (size_t i = 0; each->effect == EFFECT_NONE && i < each->defs.count; i++)
            is_derived[each->defs.at[i]] |= registers_have_any(&each->uses, is_derived);
    }
    free(is_derived);
    return steers;
}

/* Flags what a thread may run without having made the load. */
static bool *find_start(const struct code *code, int load)
{
    bool *is_early = code_flags(code);
    int_list pending = {0};
    VEC_PUSH(pending, 0);
    while (pending.count) {
        int next = pending.at[--pending.count];
        if (next < 0 || next == load || next == (int)code->statements.count || is_early[next])
            continue;
        is_early[next] = true;
        VEC_PUSH(pending, code->statements.at[next].target);
        VEC_PUSH(pending, code->statements.at[next].goes_on ? next + 1 : -1);
    }
    VEC_FREE(pending);
    return is_early;
}

static bool is_in_loop(const struct code *code, int load)
{
    bool *leads_there = code_flags(code);
    leads_there[load] = true;
    code_flag_before(code, leads_there);
    bool repeats = leads_there[load + 1];
    free(leads_there);
    return repeats;
}

/* All parts run the code up to the load, so that must leave no trace and go the same way. */
static bool can_repeat_start(const struct code *code, int load)
{
    bool *is_early = find_start(code, load), *is_needed = code_flags(code), can = true;
    struct liveness liveness = liveness_create(code);
    VEC_EACH (use, code->statements.at[load].uses)
        set_live(liveness, load, *use);
    for (size_t i = 0; i < code->statements.count; i++)
        is_needed[i] = code->statements.at[i].effect == EFFECT_BRANCH ||
                       code->statements.at[i].effect == EFFECT_EXIT;
    liveness_solve(liveness, code, is_early, is_needed);
    for (size_t i = 0; i < code->statements.count; i++) {
        const struct statement *statement = &code->statements.at[i];
        bool is_pure = statement->effect == EFFECT_NONE || statement->effect == EFFECT_BRANCH ||
                       statement->effect == EFFECT_EXIT;
        /* The test would come between a product and a sum that the assembler may have fused. */
        bool may_fuse = ptx_opcode_is(statement->ptx, "mul") && ptx_may_contract(statement->ptx);
        can &= !is_early[i] ||
               (!may_fuse && statement->effect != EFFECT_STORE && (is_pure || !is_needed[i]));
    }
    free(liveness.bits);
    free(is_needed);
    free(is_early);
    return can;
}

/* The first part has the indices below `first`, the last all that are left; negative ones too. */
static char *write_filter(const struct kernel *kernel, const struct statement *load)
{
    struct edit *edit = edit_create(kernel->module, kernel->lifted->kernel);
    edit_grid(edit, 2, "0", "1");
    unsigned bits = index_bits(load);
    edit_at_start(edit,
                  ".reg .pred " R "p, " R "is_inner; .reg .b32 " R "a, " R "b; "
                  ".reg .b%u " R "low, " R "high, " R "index;",
                  bits);
    edit_at_start(edit,
                  "mov.u32 " R "a, %%ctaid.z; "
                  "mad.lo.u32 " R "b, " R "a, " STAGE_LENGTH ", " STAGE_FIRST "; "
                  "cvt.u%u.u32 " R "high, " R "b; sub.u32 " R "b, " R "b, " STAGE_LENGTH "; "
                  "setp.eq.u32 " R "p, " R "a, 0; selp.b32 " R "b, 0, " R "b, " R "p; "
                  "cvt.u%u.u32 " R "low, " R "b; add.u32 " R "a, " R "a, 1; "
                  "setp.lt.u32 " R "is_inner, " R "a, " STAGE_PARTS ";",
                  bits, bits);
    edit_after(edit, load->ptx,
               "cvt.u%u.u%u " R "index, %s; setp.lt.u%u " R "p, " R "index, " R "low; @" R "p ret; "
               "setp.ge.and.u%u " R "p, " R "index, " R "high, " R "is_inner; @" R "p ret;",
               bits, load->ptx->operands->variable->type.bits,
               edit_operand(edit, load->ptx->operands), bits, bits);
    return edit_finish(edit);
}

/* A kernel that writes the list, and nothing else. It is never run. */
static char *write_marker(const struct kernel *kernel, const struct statement *load)
{
    struct edit *edit = edit_create(kernel->module, kernel->lifted->kernel);
    edit_before(edit, load->ptx, "st.global.u%u %s, 0; ret;", index_bits(load),
                edit_operand(edit, &load->ptx->operands[1]));
    return edit_finish(edit);
}

static const struct statement *find_index(const struct code *code)
{
    for (int i = 0, candidates = 0; i < (int)code->statements.count && candidates < CANDIDATES_MOST;
         i++) {
        const struct statement *load = &code->statements.at[i];
        if (!index_bits(load))
            continue;
        candidates++;
        if (steers_store(code, load) && !is_in_loop(code, i) && can_repeat_start(code, i))
            return load;
    }
    return NULL;
}

bool draft_filter(struct kernel *kernel, struct draft *draft)
{
    if (!kernel->builder.profile->indices.count || kernel->obstacles.count)
        return false;
    struct code code;
    const struct statement *load =
        code_read(&code, kernel->lifted->kernel) && works_alone(&code) ? find_index(&code) : NULL;
    if (load) {
        draft->stages[FILTER_PARTS] = write_filter(kernel, load);
        draft->counters = write_marker(kernel, load);
    }
    code_release(&code);
    return load;
}
