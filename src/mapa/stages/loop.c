/* Finds the loops that can be cut, and stride far enough to cross the owners of their data. */
#include "mapa/stages/loop.h"

#include <string.h>

/* A constant step below this stays inside one block's tile. */
enum { FAR_STEP = 1 << 15, ACCUMULATORS_MOST = 32 };

static const struct statement *statement_at(const struct striding_loop *loop, int index)
{
    return &loop->code->statements.at[index];
}

int loop_exit(const struct striding_loop *loop, int statement, bool by_branch)
{
    const struct statement *at = statement_at(loop, statement);
    int next = by_branch ? at->target : at->goes_on ? statement + 1 : -1;
    return next >= 0 && !loop_has(loop, next) ? next : -1;
}

/* How many registers hold the accumulator there, and the last of them. */
static int count_results(const struct striding_loop *loop, int accumulator, int statement,
                         int *result)
{
    int count = 0;
    *result = -1;
    for (int number = 0; number < (int)loop->code->registers.count; number++) {
        if (loop->holders[number] == accumulator && is_live(loop->liveness, statement, number)) {
            *result = number;
            count++;
        }
    }
    return count;
}

int loop_result(const struct striding_loop *loop, int accumulator, int statement)
{
    int result;
    count_results(loop, accumulator, statement, &result);
    return result;
}

/* It is entered only at its head and only once, and it only loads, computes and stores. */
static bool is_plain_loop(struct striding_loop *loop)
{
    bool loads = false;
    for (int i = 0; i < (int)loop->code->statements.count; i++) {
        const struct statement *statement = statement_at(loop, i);
        if (!loop_has(loop, i) && loop_has(loop, statement->target) &&
            statement->target != loop->head)
            return false;
        if (!loop_has(loop, i))
            continue;
        if (!statement_is_quiet(statement) && statement->effect != EFFECT_STORE &&
            !is_mirror(statement))
            return false;
        loads |= statement_loads(statement);
        loop->stores |= statement->effect == EFFECT_STORE;
    }
    loop->is_before[loop->head] = true;
    code_flag_before(loop->code, loop->is_before);
    for (int i = loop->head; i <= loop->last; i++) {
        for (int way = 0; way < 2; way++)
            if (loop_exit(loop, i, way) >= 0 && loop->is_before[loop_exit(loop, i, way)])
                return false;
        loop->is_before[i] = false;
    }
    return loads || loop->stores;
}

/* The statements of the loop that a branch within it may skip or repeat: from `first` to `end`. */
static void governed_by(const struct striding_loop *loop, int branch, int *first, int *end)
{
    int target = statement_at(loop, branch)->target;
    bool is_inner = loop_has(loop, target) && target != loop->head;
    *first = is_inner && target <= branch ? target : branch + 1;
    *end = !is_inner ? (target == loop->head ? loop->last + 1 : *first)
                     : (target <= branch ? branch + 1 : target);
}

static void flag_all(const int_list *registers, bool *flags)
{
    VEC_EACH (number, *registers)
        flags[*number] = true;
}

/* Flags the statements and the registers that depend on what the loop loads. */
static void follow_loads(const struct striding_loop *loop, bool *statements, bool *registers)
{
    bool *is_governed = code_flags(loop->code);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int i = loop->head, first, end; i <= loop->last; i++) {
            const struct statement *statement = statement_at(loop, i);
            if (statements[i] || !(is_governed[i] || statement_loads(statement) ||
                                   registers_have_any(&statement->uses, registers) ||
                                   registers_have_any(&statement->defs, registers)))
                continue;
            has_grown = statements[i] = true;
            flag_all(&statement->defs, registers);
            for (governed_by(loop, i, &first, &end); first < end; first++)
                is_governed[first] = true;
        }
    }
    free(is_governed);
}

static bool is_exit(const struct striding_loop *loop, int statement)
{
    return loop_exit(loop, statement, false) >= 0 || loop_exit(loop, statement, true) >= 0;
}

/* `wanted` flags the registers that must be kept up. Returns false if that takes a load. */
static bool find_control(struct striding_loop *loop, bool *wanted, const bool *depends)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (int i = loop->last, first, end; i >= loop->head; i--) {
            const struct statement *statement = statement_at(loop, i);
            bool is_control =
                i == loop->last || is_exit(loop, i) || registers_have_any(&statement->defs, wanted);
            for (governed_by(loop, i, &first, &end); first < end; first++)
                is_control |= loop->is_control[first];
            if (loop->is_control[i] || !is_control)
                continue;
            if (depends[i])
                return false;
            has_grown = loop->is_control[i] = true;
            flag_all(&statement->uses, wanted);
        }
    }
    return true;
}

static bool is_live_after(const struct striding_loop *loop, int number)
{
    for (int i = loop->head; i <= loop->last; i++)
        for (int way = 0; way < 2; way++)
            if (loop_exit(loop, i, way) >= 0 &&
                is_live(loop->liveness, loop_exit(loop, i, way), number))
                return true;
    return false;
}

static bool has_single_results(const struct striding_loop *loop)
{
    for (int i = loop->head; i <= loop->last; i++)
        for (int way = 0, result; way < 2; way++)
            for (int each = 0; loop_exit(loop, i, way) >= 0 && each < (int)loop->accumulators.count;
                 each++)
                if (count_results(loop, each, loop_exit(loop, i, way), &result) > 1)
                    return false;
    return true;
}

static bool *register_flags(const struct striding_loop *loop)
{
    return xcalloc(loop->code->registers.count + 1, sizeof(bool));
}

/* Each register that outlasts an iteration is an accumulator, or belongs to the control. */
static bool sort_registers(struct striding_loop *loop, const bool *is_set)
{
    int count = (int)loop->code->registers.count;
    bool *depends = code_flags(loop->code), *is_data = register_flags(loop);
    bool *wanted = register_flags(loop), is_sorted = true;
    follow_loads(loop, depends, is_data);
    for (int number = 0; number < count && is_sorted; number++)
        if (is_data[number] && is_live(loop->liveness, loop->head, number))
            is_sorted =
                loop->accumulators.count < ACCUMULATORS_MOST && accumulator_find(loop, number);
    for (int number = 0; number < count && is_sorted; number++)
        wanted[number] =
            is_set[number] && loop->holders[number] < 0 &&
            (is_live(loop->liveness, loop->head, number) || is_live_after(loop, number));
    is_sorted = is_sorted && (loop->accumulators.count || loop->stores) &&
                find_control(loop, wanted, depends) && has_single_results(loop);
    /* Predicates are named only where they stand, and __syncthreads_or declares a second %p1. */
    for (int number = 0; number < count && is_sorted; number++)
        if ((wanted[number] && loop->code->registers.at[number]->variable->type.bits > 1) ||
            loop->holders[number] >= 0)
            is_sorted = code_is_unique(loop->code, number);
    free(depends);
    free(is_data);
    free(wanted);
    return is_sorted;
}

/* Other loops are those of one row or tile. Cutting them gains nothing. */
static bool strides_far(const struct striding_loop *loop, const bool *is_set)
{
    for (int i = loop->head; i <= loop->last; i++) {
        const struct ptx_instruction *ptx = statement_at(loop, i)->ptx;
        if (!loop->is_control[i] || !ptx_opcode_is(ptx, "add"))
            continue;
        for (size_t at = 1; at < ptx->operand_count; at++) {
            const struct ptx_operand *step = &ptx->operands[at];
            int number = code_register(loop->code, step);
            if (number >= 0 ? !is_set[number]
                            : step->kind == PTX_OPERAND_INTEGER && (int64_t)step->value >= FAR_STEP)
                return true;
        }
    }
    return false;
}

static bool has_generic_load(const struct striding_loop *loop)
{
    for (int i = 0; i < (int)loop->code->statements.count; i++)
        if (loop->is_needed[i] && statement_at(loop, i)->effect == EFFECT_GENERIC_LOAD)
            return true;
    return false;
}

/* Whether the register holds the same at a statement as when that iteration ends the loop. */
static bool is_final(const struct striding_loop *loop, int number, int statement,
                     const bool *is_set)
{
    int holder = loop->holders[number];
    for (int i = statement + 1; i <= loop->last; i++)
        VEC_EACH (def, statement_at(loop, i)->defs)
            holder = *def == number ? -1 : holder;
    return !is_set[number] || (holder >= 0 && loop->accumulators.at[holder].carried == number);
}

/* One store after the loop must do for each mirror, and nothing may read it before. */
static bool can_delay_mirrors(const struct striding_loop *loop, const bool *is_set)
{
    bool has_mirror = false, can = true;
    for (int i = loop->head; i <= loop->last; i++) {
        const struct statement *statement = statement_at(loop, i);
        /* From the first one on, no statement is skipped or repeated. */
        can &= !has_mirror ||
               (!statement->is_target && (i == loop->last || statement->effect != EFFECT_BRANCH));
        can &= i == loop->last || (!is_exit(loop, i) && statement->target != loop->head);
        if (!is_mirror(statement))
            continue;
        has_mirror = true;
        can &= !statement->ptx->guard;
        VEC_EACH (use, statement->uses)
            can &= is_final(loop, *use, i, is_set);
        const struct ptx_operand *address = statement->ptx->operands;
        int base = address->count ? code_register(loop->code, address->items) : -1;
        can &= base < 0 || !is_set[base];
    }
    return !has_mirror || (can && !has_generic_load(loop));
}

/* Flags what the loop needs of the code before it. The accumulators start anew in each part. */
static void find_needs(struct striding_loop *loop)
{
    const struct code *code = loop->code;
    struct liveness own = liveness_create(code), before = liveness_create(code);
    for (int i = loop->head; i <= loop->last; i++)
        loop->is_needed[i] = true;
    liveness_solve(own, code, loop->is_needed, loop->is_needed);
    for (int number = 0; number < (int)code->registers.count; number++)
        if (is_live(own, loop->head, number) && loop->holders[number] < 0)
            set_live(before, loop->head, number);
    for (int i = 0; i < (int)code->statements.count; i++)
        loop->is_needed[i] |=
            loop->is_before[i] && (statement_at(loop, i)->effect == EFFECT_BRANCH ||
                                   statement_at(loop, i)->effect == EFFECT_EXIT);
    liveness_solve(before, code, loop->is_before, loop->is_needed);
    free(own.bits);
    free(before.bits);
}

/* Each part runs the code before the loop too, so that must leave no trace, and need none. */
static bool can_repeat_start(struct striding_loop *loop)
{
    find_needs(loop);
    for (int i = 0; i < (int)loop->code->statements.count; i++) {
        switch (loop->is_before[i] ? statement_at(loop, i)->effect : EFFECT_NONE) {
        case EFFECT_PRIVATE_LOAD:
            if (loop->is_needed[i])
                return false;
            break;
        case EFFECT_PRIVATE_STORE:
            if (has_generic_load(loop))
                return false;
            break;
        case EFFECT_STORE:
        case EFFECT_ATOMIC:
        case EFFECT_COLLECTIVE:
        case EFFECT_OTHER:
            return false;
        default:
            break;
        }
    }
    return true;
}

static bool prove(struct striding_loop *loop)
{
    const struct code *code = loop->code;
    if (!is_plain_loop(loop))
        return false;
    bool *is_set = register_flags(loop);
    for (int i = loop->head; i <= loop->last; i++)
        flag_all(&statement_at(loop, i)->defs, is_set);
    memset(loop->holders, -1, code->registers.count * sizeof *loop->holders);
    bool is_proved = sort_registers(loop, is_set) && strides_far(loop, is_set) &&
                     can_repeat_start(loop) && can_delay_mirrors(loop, is_set) &&
                     !(loop->stores && code_may_fuse(code, loop->is_needed));
    if (is_proved)
        loop_find_steps(loop, is_set);
    free(is_set);
    return is_proved;
}

/* The last branch back to a statement, or -1. */
static int last_branch_to(const struct code *code, int head)
{
    int last = (int)code->statements.count - 1;
    while (last >= head && code->statements.at[last].target != head)
        last--;
    return last >= head ? last : -1;
}

/*
 * A loop that strides over an array needs the grid's size, unless it is given its stride. That is
 * worth looking for only in a reduction, which ends by combining its threads' results.
 */
static bool may_stride(const struct kernel *kernel, const struct code *code)
{
    VEC_EACH (statement, code->statements) {
        if (statement->effect == EFFECT_COLLECTIVE || statement->effect == EFFECT_ATOMIC)
            return true;
    }
    return profile_reads_grid_size(kernel->builder.profile);
}

static struct liveness find_liveness(const struct code *code)
{
    struct liveness liveness = liveness_create(code);
    bool *all = code_flags(code);
    memset(all, true, code->statements.count);
    liveness_solve(liveness, code, all, all);
    free(all);
    return liveness;
}

static bool offer_loop(struct kernel *kernel, const struct code *code, struct liveness liveness,
                       struct draft *draft, loop_drafter *take)
{
    int head = (int)draft->resume;
    struct striding_loop loop = {code,
                                 liveness,
                                 head,
                                 last_branch_to(code, head),
                                 code_flags(code),
                                 code_flags(code),
                                 code_flags(code),
                                 .holders =
                                     xcalloc(code->registers.count + 1, sizeof *loop.holders),
                                 .updates = xcalloc(code->statements.count, sizeof *loop.updates)};
    bool is_taken = loop.last >= 0 && prove(&loop) && take(&loop, kernel, draft);
    free(loop.is_before);
    free(loop.is_needed);
    free(loop.is_control);
    free(loop.holders);
    free(loop.updates);
    VEC_FREE(loop.accumulators);
    VEC_FREE(loop.steps);
    return is_taken;
}

bool loop_search(struct kernel *kernel, struct draft *draft, loop_drafter *take)
{
    if (!profile_has_loops(kernel->builder.profile))
        return false;
    struct code code;
    bool is_drafted = false;
    if (code_read(&code, kernel->lifted->kernel) && may_stride(kernel, &code)) {
        struct liveness liveness = find_liveness(&code);
        for (; !is_drafted && draft->resume < code.statements.count; draft->resume++)
            is_drafted = code.statements.at[draft->resume].is_target &&
                         offer_loop(kernel, &code, liveness, draft, take);
        free(liveness.bits);
    }
    code_release(&code);
    return is_drafted;
}

static bool take_accumulating(const struct striding_loop *loop, struct kernel *kernel,
                              struct draft *draft)
{
    if (!loop->accumulators.count)
        return false;
    loop_draft_parts(loop, kernel, draft);
    struct edit *edit = edit_create(kernel->module, kernel->lifted->kernel);
    loop_edit_rest(loop, edit);
    draft->stages[LOOP_REST] = edit_finish(edit);
    return true;
}

bool draft_loop(struct kernel *kernel, struct draft *draft)
{
    return loop_search(kernel, draft, take_accumulating);
}

/*
 * With nothing to be done after the loop, there is no need for a second stage. There may be stores
 * on other paths, as when the compiler has made a loop for each value of a flag.
 */
static bool take_map(const struct striding_loop *loop, struct kernel *kernel, struct draft *draft)
{
    bool *leads_to_store = code_flags(loop->code);
    bool is_map = loop->stores && !loop->accumulators.count;
    for (int i = 0; i < (int)loop->code->statements.count; i++) {
        const struct statement *statement = statement_at(loop, i);
        leads_to_store[i] = !loop_has(loop, i) && statement->effect == EFFECT_STORE;
        is_map &= statement_is_quiet(statement) || statement->effect == EFFECT_STORE ||
                  statement->effect == EFFECT_EXIT;
    }
    code_flag_before(loop->code, leads_to_store);
    is_map &= !leads_to_store[loop->head];
    free(leads_to_store);
    if (is_map)
        loop_draft_parts(loop, kernel, draft);
    return is_map;
}

bool draft_map(struct kernel *kernel, struct draft *draft)
{
    return profile_reads_grid_size(kernel->builder.profile) && loop_search(kernel, draft, take_map);
}
