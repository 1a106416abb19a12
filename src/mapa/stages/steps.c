/*
 * Recognises the control of an ordinary counted loop: inductions that step once in each iteration,
 * and tests that they are still below a bound. While no induction wraps around, such a test passes
 * in an iteration only if it has passed in all before.
 */
#include <string.h>

#include "mapa/stages/loop.h"

/* What a register of the control holds. */
enum trend { TREND_NONE, TREND_RISES, TREND_TURNS_FALSE, TREND_TURNS_TRUE };

struct search {
    struct striding_loop *loop;
    const bool *is_set;
    enum trend *trends; /* by register */
};

static bool is_fixed(const struct search *search, const struct ptx_operand *operand)
{
    int number = code_register(search->loop->code, operand);
    return number >= 0 ? !search->is_set[number] : operand->kind == PTX_OPERAND_INTEGER;
}

static enum trend trend_of(const struct search *search, const struct ptx_operand *operand)
{
    int number = code_register(search->loop->code, operand);
    return number >= 0 ? search->trends[number] : TREND_NONE;
}

static bool is_set_once(const struct striding_loop *loop, int number)
{
    int count = 0;
    for (int i = loop->head; i <= loop->last; i++)
        VEC_EACH (def, loop->code->statements.at[i].defs)
            count += *def == number;
    return count == 1;
}

static bool is_one_of(const struct ptx_instruction *ptx, const char *a, const char *b)
{
    return strcmp(ptx->opcode, a) == 0 || strcmp(ptx->opcode, b) == 0;
}

static bool match_step(const struct search *search, const struct statement *statement)
{
    const struct ptx_instruction *ptx = statement->ptx;
    unsigned bits = is_one_of(ptx, "add.s32", "add.u32")   ? 32
                    : is_one_of(ptx, "add.s64", "add.u64") ? 64
                                                           : 0;
    for (int side = 1; side <= 2 && bits && ptx->operand_count == 3; side++) {
        int induction = statement->defs.at[0];
        if (code_register(search->loop->code, &ptx->operands[side]) == induction &&
            is_fixed(search, &ptx->operands[3 - side])) {
            VEC_PUSH(search->loop->steps, (struct step){induction, &ptx->operands[3 - side], bits});
            search->trends[induction] = TREND_RISES;
            return true;
        }
    }
    return false;
}

/* Of a widened induction, or of a comparison of one with a bound. */
static enum trend trend_of_result(const struct search *search, const struct ptx_instruction *ptx)
{
    if (is_one_of(ptx, "cvt.s64.s32", "cvt.u64.u32") && ptx->operand_count == 2)
        return trend_of(search, &ptx->operands[1]);
    if (!ptx_opcode_is(ptx, "setp") || ptx->operand_count != 3 ||
        !has_modifier(ptx, "s32 u32 s64 u64") || !has_modifier(ptx, "lt le gt ge"))
        return TREND_NONE;
    for (int side = 1; side <= 2; side++)
        if (trend_of(search, &ptx->operands[side]) == TREND_RISES &&
            is_fixed(search, &ptx->operands[3 - side]))
            return has_modifier(ptx, "lt le") == (side == 1) ? TREND_TURNS_FALSE : TREND_TURNS_TRUE;
    return TREND_NONE;
}

static bool is_plain_branch(const struct search *search, int index)
{
    const struct striding_loop *loop = search->loop;
    const struct statement *branch = &loop->code->statements.at[index];
    const struct ptx_operand *guard = branch->ptx->guard;
    if (index != loop->last && loop_has(loop, branch->target))
        return false;
    if (!guard)
        return index == loop->last;
    bool goes_on_if_true = (index == loop->last) != guard->negated;
    return trend_of(search, guard) == (goes_on_if_true ? TREND_TURNS_FALSE : TREND_TURNS_TRUE);
}

static bool is_counted(const struct search *search)
{
    const struct striding_loop *loop = search->loop;
    bool *is_step = code_flags(loop->code), is_plain = true;
    for (int i = loop->head; i <= loop->last && is_plain; i++) {
        const struct statement *statement = &loop->code->statements.at[i];
        if (!loop->is_control[i] || statement->effect == EFFECT_BRANCH)
            continue;
        is_plain = !statement->ptx->guard && statement->defs.count == 1 &&
                   is_set_once(loop, statement->defs.at[0]);
        is_step[i] = is_plain && match_step(search, statement);
    }
    for (int i = loop->head; i <= loop->last && is_plain; i++) {
        const struct statement *statement = &loop->code->statements.at[i];
        if (!loop->is_control[i] || is_step[i])
            continue;
        if (statement->effect == EFFECT_BRANCH)
            is_plain = is_plain_branch(search, i);
        else
            is_plain = !is_live(loop->liveness, loop->head, statement->defs.at[0]) &&
                       (search->trends[statement->defs.at[0]] =
                            trend_of_result(search, statement->ptx)) != TREND_NONE;
    }
    free(is_step);
    return is_plain;
}

void loop_find_steps(struct striding_loop *loop, const bool *is_set)
{
    struct search search = {loop, is_set,
                            xcalloc(loop->code->registers.count + 1, sizeof *search.trends)};
    if (!is_counted(&search))
        VEC_FREE(loop->steps);
    free(search.trends);
}
