/*
 * The stages of a kernel whose last block finishes the job (ticket.h). First all other blocks run
 * as losers. Then the grid's last block runs, and each of its tickets stands for those of all.
 *
 * The last block runs alone, which takes long if it has much to do. So a loop that accumulates may
 * first be taken out of all blocks, into a stage of its own (loop.h).
 */
#include <string.h>

#include "mapa/ptx/reach.h"
#include "mapa/stages/loop.h"
#include "mapa/stages/ticket.h"

#define MAX_CANDIDATES 4

/* An opcode without some modifiers, which are listed with a dot before and after each. */
static char *without_modifiers(const char *opcode, const char *unwanted)
{
    char *kept = xcalloc(strlen(opcode) + 1, 1);
    for (const char *part = opcode, *end; *part; part = end) {
        end = part + 1 + strcspn(part + 1, ".");
        char *dotted = xasprintf("%.*s.", (int)(end - part), part);
        if (part == opcode || !strstr(unwanted, dotted))
            strncat(kept, part, end - part);
        free(dotted);
    }
    return kept;
}

static void make_plain(struct edit *edit, const struct kernel *kernel,
                       const struct ptx_instruction *store)
{
    char *opcode = without_modifiers(store->opcode, ".volatile.relaxed.release.cta.gpu.sys.wt.");
    edit_remove(edit, store);
    edit_before(edit, store, "%s%s%.*s", edit_guard(edit, store), opcode,
                (int)(store->span.end - store->opcode_end),
                kernel->module->text + store->opcode_end);
    free(opcode);
}

/* Fences and volatile stores serve only the winner, which now starts when the losers have ended. */
static void drop_ordering(struct edit *edit, const struct ticket *ticket)
{
    const struct kernel *kernel = ticket->kernel;
    VEC_EACH (obstacle, kernel->obstacles) {
        const struct ptx_instruction *origin = own_origin(kernel, obstacle->instruction);
        if (!origin || obstacle->kind != OBSTACLE_COOPERATES)
            continue;
        if (lift_call_of(obstacle->instruction) == LIFT_FENCE) {
            edit_remove(edit, origin);
            edit_before(edit, origin, "%smembar.cta;", edit_guard(edit, origin));
        } else if (ptx_opcode_is(origin, "st")) {
            make_plain(edit, kernel, origin);
        }
    }
}

static char *draft_losers(const struct ticket *ticket, const struct striding_loop *loop)
{
    struct edit *edit = edit_create(ticket->kernel->module, ticket->kernel->lifted->kernel);
    edit_at_start(edit, ".reg .pred stage$last; .reg .b32 stage$next; mov.pred stage$last, 1;");
    for (const char *axis = "xyz"; *axis; axis++)
        edit_at_start(edit,
                      "mov.u32 stage$next, %%ctaid.%c; "
                      "add.u32 stage$next, stage$next, 1; "
                      "setp.ge.and.u32 stage$last, stage$next, %%stage$grid_%c, stage$last;",
                      *axis, *axis);
    edit_at_start(edit, "@stage$last ret;");
    if (loop)
        loop_edit_rest(loop, edit);

    const struct ptx_instruction *atomic = ticket->instruction;
    edit_remove(edit, atomic);
    edit_before(edit, atomic, "%smov.b%d %s, 0;", edit_guard(edit, atomic), bits_of(ticket->value),
                edit_operand(edit, atomic->operands));
    VEC_EACH (verdict, ticket->verdicts)
        edit_after(edit, verdict->instruction, "mov.pred %s, %d;",
                   edit_operand(edit, verdict->instruction->operands), verdict->holds);
    drop_ordering(edit, ticket);
    return edit_finish(edit);
}

/* These two take G tickets at once. `old` gets the first, and `wins` whether `winning` is one. */
static void take_by_addition(struct edit *edit, const struct ticket *ticket)
{
    const struct ptx_instruction *atomic = ticket->instruction;
    int bits = bits_of(ticket->value);
    char *opcode = without_modifiers(atomic->opcode, ".add.inc.u32.s32.u64.s64.");
    edit_before(edit, atomic, "mul.lo.s%d stage$new, stage$blocks, %d;", bits, ticket->step);
    edit_before(edit, atomic, "%s.add.u%d stage$old, %s, stage$new;", opcode, bits,
                edit_operand(edit, &atomic->operands[1]));
    edit_before(edit, atomic, "sub.s%d stage$place, stage$winning, stage$old;", bits);
    edit_before(edit, atomic, "mul.lo.s%d stage$place, stage$place, %d;", bits, ticket->step);
    edit_before(edit, atomic, "setp.lt.u%d stage$wins, stage$place, stage$blocks;", bits);
    free(opcode);
}

/* A counter above the bound goes on as if it were at the bound. G is at most the bound plus 1. */
static void take_by_increment(struct edit *edit, const struct ticket *ticket)
{
    const struct ptx_instruction *atomic = ticket->instruction;
    char *opcode = without_modifiers(atomic->opcode, ".inc.u32.");
    edit_before(edit, atomic,
                ".reg .b32 stage$bound, stage$guess, stage$start, stage$room; "
                ".reg .pred stage$wraps, stage$failed; "
                "mov.u32 stage$bound, %s; "
                "mov.u32 stage$old, 0; "
                "stage$again: "
                "mov.u32 stage$guess, stage$old; "
                "min.u32 stage$start, stage$guess, stage$bound; "
                "sub.u32 stage$room, stage$bound, stage$start; "
                "setp.gt.u32 stage$wraps, stage$blocks, stage$room; "
                "not.b32 stage$room, stage$room; "
                "selp.b32 stage$new, stage$room, stage$start, stage$wraps; "
                "add.u32 stage$new, stage$new, stage$blocks; "
                "%s.cas.b32 stage$old, %s, stage$guess, stage$new; "
                "setp.ne.u32 stage$failed, stage$old, stage$guess; "
                "@stage$failed bra stage$again;",
                edit_operand(edit, &atomic->operands[2]), opcode,
                edit_operand(edit, &atomic->operands[1]));
    /* `place` counts the tickets before the winning one. If that is the first, `old` is right. */
    edit_before(edit, atomic,
                "sub.u32 stage$place, stage$winning, stage$start; "
                "setp.lt.u32 stage$wraps, stage$winning, stage$start; "
                "@stage$wraps sub.u32 stage$place, stage$winning, stage$room; "
                "setp.ne.u32 stage$wins, stage$place, 0; "
                "setp.lt.and.u32 stage$wins, stage$place, stage$blocks, stage$wins; "
                "setp.le.and.u32 stage$wins, stage$winning, stage$bound, stage$wins;");
    free(opcode);
}

static char *draft_winner(const struct ticket *ticket, const struct striding_loop *loop,
                          const char *winning)
{
    const struct ptx_instruction *atomic = ticket->instruction;
    int bits = bits_of(ticket->value);
    struct edit *edit = edit_create(ticket->kernel->module, ticket->kernel->lifted->kernel);
    edit_grid(edit, 0, STAGE_REGISTER "last_x", STAGE_GRID_X);
    edit_grid(edit, 1, STAGE_REGISTER "last_y", STAGE_GRID_Y);
    edit_grid(edit, 2, STAGE_REGISTER "last_z", STAGE_GRID_Z);
    for (const char *axis = "xyz"; *axis; axis++)
        edit_at_start(edit,
                      ".reg .b32 %%stage$last_%c; sub.u32 %%stage$last_%c, %%stage$grid_%c, 1;",
                      *axis, *axis, *axis);
    if (loop)
        loop_edit_rest(loop, edit);

    edit_remove(edit, atomic);
    if (atomic->guard)
        edit_before(edit, atomic,
                    "%sbra stage$take; bra stage$taken; stage$take:", edit_guard(edit, atomic));
    edit_before(edit, atomic,
                "{ .reg .b%d stage$old, stage$new, stage$winning, stage$place, stage$blocks; "
                ".reg .b32 stage$count; .reg .pred stage$wins; %s "
                "mul.lo.u32 stage$count, %%stage$grid_x, %%stage$grid_y; "
                "mul.lo.u32 stage$count, stage$count, %%stage$grid_z; "
                "cvt.u%d.u32 stage$blocks, stage$count;",
                bits, winning, bits);
    (ticket->bound ? take_by_increment : take_by_addition)(edit, ticket);
    edit_before(edit, atomic,
                "selp.b%d %s, stage$winning, stage$old, stage$wins; } stage$taken:", bits,
                edit_operand(edit, atomic->operands));
    return edit_finish(edit);
}

/* The last block runs in a grid of its own, and callees would see that. */
static bool only_kernel_reads_grid(const struct kernel *kernel)
{
    struct reach reach = {0};
    const struct ptx_function *own = kernel->lifted->kernel;
    bool is_so = reach_find(kernel->module, own, true, &reach, NULL) == 0;
    for (size_t i = 0; i < kernel->module->function_count && is_so; i++)
        is_so = i == own->index || !reach.functions[i] || !reach.reads_grid[i];
    reach_release(&reach);
    return is_so;
}

static bool draft_stages(const struct ticket *ticket, const struct striding_loop *loop,
                         struct builder *original, struct draft *draft)
{
    struct builder *b = &ticket->kernel->builder;
    char *winning = formula_in_ptx(ticket->kernel, ticket->winning, STAGE "winning");
    if (!winning)
        return false;
    char **stages = draft->stages + (loop ? LOOP_REST : 0);
    if (loop)
        loop_draft_parts(loop, ticket->kernel, draft);
    stages[LAST_BLOCK_OTHERS] = draft_losers(ticket, loop);
    stages[LAST_BLOCK_ALONE] = draft_winner(ticket, loop, winning);
    free(winning);
    int all = build_constant(b, 1, true);
    VEC_EACH (condition, ticket->conditions)
        all = build_binary(b, OP_AND, all, *condition);
    draft->condition = 1 + copy_for_first_thread(b, original, all);
    return true;
}

/* The proof has nodes of its own, since they hold only for losers. */
static bool try_atomic(struct kernel *kernel, LLVMValueRef atomic, const struct striding_loop *loop,
                       struct draft *draft)
{
    struct builder original = kernel->builder;
    struct map nodes = kernel->nodes;
    int *reached = kernel->reached;
    struct profile losers = *original.profile;
    memset(&losers.nodes, 0, sizeof losers.nodes);
    kernel->builder = (struct builder){&losers};
    kernel->nodes = (struct map){0};
    kernel->reached = xcalloc(kernel->flow.blocks.count, sizeof *reached);

    struct ticket ticket;
    bool suits =
        ticket_prove(&ticket, kernel, atomic) && draft_stages(&ticket, loop, &original, draft);
    ticket_release(&ticket);

    VEC_FREE(losers.nodes);
    map_clear(&kernel->builder.known, free);
    map_clear(&kernel->nodes, free);
    free(kernel->reached);
    kernel->builder = original;
    kernel->nodes = nodes;
    kernel->reached = reached;
    return suits;
}

/* The loop may be NULL. */
static bool find_ticket(const struct striding_loop *loop, struct kernel *kernel,
                        struct draft *draft)
{
    if (loop && !loop->accumulators.count)
        return false;
    int candidates = 0;
    VEC_EACH (obstacle, kernel->obstacles) {
        struct memory_access access;
        if (obstacle->kind == OBSTACLE_COOPERATES &&
            describe_access(obstacle->instruction, &access) && access.atomic &&
            candidates++ < MAX_CANDIDATES && only_kernel_reads_grid(kernel) &&
            try_atomic(kernel, obstacle->instruction, loop, draft))
            return true;
    }
    return false;
}

bool draft_last_block(struct kernel *kernel, struct draft *draft)
{
    return find_ticket(NULL, kernel, draft);
}

bool draft_loop_last_block(struct kernel *kernel, struct draft *draft)
{
    return kernel->obstacles.count && loop_search(kernel, draft, find_ticket);
}
