/*
 * The two stages of a loop that is cut into parts.
 *
 * In the first, each part runs what the loop needs of the code before it. It passes over the
 * iterations of earlier parts by running only their control, does its own from the identities, and
 * stores the accumulators in its thread's record. The second is the original kernel, but the loop
 * gives way to combining those records.
 */
#include <inttypes.h>

#include "mapa/stages/loop.h"

#define R STAGE_REGISTER
#define RECORD R "record"
#define POSITION R "position"
#define RESET R "reset%d" /* by register: a NaN has replaced this version of the accumulator */

enum { RESET_BYTES = 4 };

struct writer {
    const struct striding_loop *loop;
    struct edit *edit;
};

static const struct ptx_instruction *instruction_at(const struct writer *writer, int statement)
{
    return writer->loop->code->statements.at[statement].ptx;
}

static const char *name_of(const struct writer *writer, int number)
{
    return edit_operand(writer->edit, writer->loop->code->registers.at[number]);
}

static bool has_reset(const struct striding_loop *loop, int accumulator)
{
    return accumulator >= 0 &&
           loop->accumulators.at[accumulator].combination == COMBINE_SELECT_RESET;
}

/* The offset of an accumulator in a record, which its flag follows; or with none, the size. */
static unsigned offset_of(const struct striding_loop *loop, size_t accumulator)
{
    unsigned offset = 0, widest = 0;
    for (size_t i = 0; i < loop->accumulators.count; i++) {
        unsigned bytes = loop->accumulators.at[i].bits / 8;
        offset = (offset + bytes - 1) / bytes * bytes;
        if (i == accumulator)
            return offset;
        offset += bytes + (has_reset(loop, (int)i) ? RESET_BYTES : 0);
        widest = bytes > widest ? bytes : widest;
    }
    return widest ? (offset + widest - 1) / widest * widest : 0;
}

/* Sets POSITION to the block's number, and RECORD to the thread's record in the first part. */
static void find_record(const struct writer *writer)
{
    edit_at_start(writer->edit, ".reg .pred " R "p; .reg .b32 " R "a, " R "b, " R "c, " R "word32; "
                                ".reg .b64 " RECORD ", " POSITION ", " R "wide, " R "word64;");
    edit_at_start(writer->edit,
                  "mov.u32 " R "a, %s; mov.u32 " R "b, %s; "
                  "mad.lo.u32 " R "a, " R "a, " STAGE_GRID_X ", " R "b; "
                  "cvt.u64.u32 " POSITION ", " R "a;",
                  edit_ctaid(writer->edit, 1), edit_ctaid(writer->edit, 0));
    for (int axis = 2; axis >= 0; axis--)
        edit_at_start(writer->edit,
                      "mov.u32 " R "b, %%ntid.%c; mov.u32 " R "c, %%tid.%c; "
                      "mad.lo.u32 " R "a, " R "a, " R "b, " R "c;",
                      "xyz"[axis], "xyz"[axis]);
    edit_at_start(writer->edit,
                  "cvta.to.global.u64 " RECORD ", " STAGE_SCRATCH "; "
                  "mad.wide.u32 " RECORD ", " R "a, %u, " RECORD ";",
                  offset_of(writer->loop, SIZE_MAX));
}

/* The part has the positions from `low` up to `high`. */
static void find_part(const struct writer *writer)
{
    edit_at_start(writer->edit,
                  ".reg .b64 " R "low, " R "high, " R "blocks; "
                  "mul.wide.u32 " R "blocks, " STAGE_GRID_X ", " STAGE_GRID_Y "; "
                  "mov.u32 " R "a, %%ctaid.z; "
                  "mad.wide.u32 " RECORD ", " R "a, " STAGE_PITCH ", " RECORD "; "
                  "cvt.u64.u32 " R "high, " STAGE_FIRST "; "
                  "mad.wide.u32 " R "high, " R "a, " STAGE_LENGTH ", " R "high; "
                  "cvt.u64.u32 " R "wide, " STAGE_LENGTH "; "
                  "sub.u64 " R "low, " R "high, " R "wide; "
                  "setp.eq.u32 " R "p, " R "a, 0; selp.b64 " R "low, 0, " R "low, " R "p; "
                  "add.u32 " R "a, " R "a, 1; setp.eq.u32 " R "p, " R "a, " STAGE_PARTS "; "
                  "selp.b64 " R "high, 0x4000000000000000, " R "high, " R "p;");
}

/* Stores the accumulators as they are when the loop goes to a statement, and ends the thread. */
static void write_store(const struct writer *writer, int statement)
{
    const struct striding_loop *loop = writer->loop;
    for (size_t i = 0; i < loop->accumulators.count; i++) {
        const struct accumulator *accumulator = &loop->accumulators.at[i];
        int result = loop_result(loop, (int)i, statement);
        result = result < 0 ? accumulator->carried : result;
        edit_at_end(writer->edit, "st.global.b%u [" RECORD "+%u], %s;", accumulator->bits,
                    offset_of(loop, i), name_of(writer, result));
        if (has_reset(loop, (int)i))
            edit_at_end(writer->edit,
                        "selp.b32 " R "a, 1, 0, " RESET "; st.global.b32 [" RECORD "+%u], " R "a;",
                        result, offset_of(loop, i) + accumulator->bits / 8);
    }
    edit_at_end(writer->edit, "ret;");
}

/*
 * Moves the inductions on to the last iteration that is surely before the part, unless they might
 * wrap around on the way. If the loop would have ended by then, that iteration ends it too.
 */
static void write_leap(const struct writer *writer)
{
    const struct striding_loop *loop = writer->loop;
    struct edit *edit = writer->edit;
    const struct ptx_instruction *head = instruction_at(writer, loop->head);
    edit_at_start(edit, ".reg .b64 " R "leap, " R "step;");
    edit_before(edit, head,
                "div.u64 " R "leap, " R "low, " R "blocks; max.u64 " R "leap, " R "leap, 1; "
                "sub.u64 " R "leap, " R "leap, 1; setp.lt.u64 " R "p, " R "leap, 0x40000000;");
    VEC_EACH (step, loop->steps) {
        const char *widen = step->bits == 32 ? "cvt.u64.u32" : "mov.b64";
        edit_before(edit, head,
                    "%s " R "step, %s; %s " R "wide, %s; "
                    "setp.lt.and.u64 " R "p, " R "step, 0x80000000, " R "p; "
                    "setp.lt.and.u64 " R "p, " R "wide, 0x4000000000000000, " R "p; "
                    "add.u64 " R "wide, " R "wide, " R "step; "
                    "mad.lo.u64 " R "wide, " R "leap, " R "step, " R "wide; "
                    "setp.lt.and.u64 " R "p, " R "wide, 0x%" PRIx64 ", " R "p;",
                    widen, edit_operand(edit, step->amount), widen,
                    name_of(writer, step->induction), UINT64_C(1) << (step->bits - 1));
    }
    edit_before(edit, head,
                "selp.b64 " R "leap, " R "leap, 0, " R "p; cvt.u32.u64 " R "a, " R "leap; "
                "mad.lo.u64 " POSITION ", " R "leap, " R "blocks, " POSITION ";");
    VEC_EACH (step, loop->steps) {
        const char *own = name_of(writer, step->induction);
        edit_before(edit, head, "mad.lo.u%u %s, " R "%s, %s, %s;", step->bits, own,
                    step->bits == 32 ? "a" : "leap", edit_operand(edit, step->amount), own);
    }
}

static bool is_control_target(const struct striding_loop *loop, int statement)
{
    for (int i = loop->head; i <= loop->last; i++)
        if (loop->is_control[i] && loop->code->statements.at[i].target == statement)
            return true;
    return false;
}

/* Before the part, an iteration jumps over each run of statements that are not its control. */
static void write_jump(const struct writer *writer, int statement)
{
    const struct striding_loop *loop = writer->loop;
    if (loop->is_control[statement] ||
        (statement != loop->head && !loop->is_control[statement - 1] &&
         !is_control_target(loop, statement)))
        return;
    int end = statement;
    while (!loop->is_control[end])
        end++;
    edit_before(writer->edit, instruction_at(writer, statement), "@" R "early bra " STAGE "over%d;",
                statement);
    edit_before(writer->edit, instruction_at(writer, end), STAGE "over%d:", statement);
}

/* A version's flag goes wherever the version does. */
static void follow_reset(const struct writer *writer, int statement)
{
    const struct striding_loop *loop = writer->loop;
    const struct statement *at = &loop->code->statements.at[statement];
    const struct update *update = &loop->updates[statement];
    if (!at->defs.count || !has_reset(loop, loop->holders[at->defs.at[0]]))
        return;
    int result = at->defs.at[0];
    const char *x = edit_operand(writer->edit, &at->ptx->operands[update->operand]);
    if (update->operand)
        edit_before(writer->edit, at->ptx, "setp.nan.or.f%u " RESET ", %s, %s, " RESET ";",
                    loop->accumulators.at[loop->holders[result]].bits, result, x, x,
                    update->sources[0]);
    else if (update->sources[1] < 0)
        edit_before(writer->edit, at->ptx, "%smov.pred " RESET ", " RESET ";",
                    edit_guard(writer->edit, at->ptx), result, update->sources[0]);
    else
        edit_before(writer->edit, at->ptx,
                    "mov.pred " R "p, " RESET "; @%s mov.pred " R "p, " RESET "; "
                    "mov.pred " RESET ", " R "p;",
                    update->sources[1], edit_operand(writer->edit, &at->ptx->operands[3]),
                    update->sources[0], result);
}

static void write_loop(const struct writer *writer)
{
    const struct striding_loop *loop = writer->loop;
    struct edit *edit = writer->edit;
    const struct ptx_instruction *head = instruction_at(writer, loop->head);
    /* The loop may end before the part, with any of an accumulator's registers for its result. */
    for (int number = 0; number < (int)loop->code->registers.count; number++) {
        if (loop->holders[number] < 0)
            continue;
        const struct accumulator *accumulator = &loop->accumulators.at[loop->holders[number]];
        edit_before(edit, head, "mov.b%u %s, 0x%" PRIx64 ";", accumulator->bits,
                    name_of(writer, number), accumulator->identity);
        if (has_reset(loop, loop->holders[number]))
            edit_at_start(edit, ".reg .pred " RESET "; mov.pred " RESET ", 0;", number, number);
    }
    if (loop->steps.count)
        write_leap(writer);
    edit_at_start(edit, ".reg .pred " R "early;");
    edit_before(edit, head,
                STAGE "head: setp.ge.u64 " R "p, " POSITION ", " R "high; "
                      "@" R "p bra " STAGE "store; setp.lt.u64 " R "early, " POSITION ", " R
                      "low;");
    edit_at_end(edit, STAGE "store:");
    write_store(writer, loop->head);
    edit_at_end(edit, STAGE "next: add.u64 " POSITION ", " POSITION ", " R "blocks; "
                            "bra " STAGE "head;");
    for (int i = loop->head; i <= loop->last; i++) {
        const struct statement *statement = &loop->code->statements.at[i];
        const char *guard = edit_guard(edit, statement->ptx);
        write_jump(writer, i);
        follow_reset(writer, i);
        if (statement->target == loop->head)
            edit_before(edit, statement->ptx, "%sbra " STAGE "next;", guard);
        if (statement->target == loop->head || loop_exit(loop, i, true) >= 0)
            edit_remove(edit, statement->ptx);
        for (int by_branch = 1; by_branch >= 0; by_branch--) {
            int next = loop_exit(loop, i, by_branch);
            if (next < 0)
                continue;
            edit_after(edit, statement->ptx, "%sbra " STAGE "store%d_%d;", by_branch ? guard : "",
                       i, by_branch);
            edit_at_end(edit, STAGE "store%d_%d:", i, by_branch);
            write_store(writer, next);
        }
    }
}

/* A thread of a map that does not come to the loop does all its work in the first part. */
static void keep_other_paths(const struct writer *writer)
{
    const struct striding_loop *loop = writer->loop;
    edit_at_start(writer->edit, ".reg .pred " R "is_later; mov.u32 " R "a, %%ctaid.z; "
                                "setp.ne.u32 " R "is_later, " R "a, 0;");
    for (int i = 0; i < (int)loop->code->statements.count; i++)
        if (!loop_has(loop, i) && loop->code->statements.at[i].effect == EFFECT_STORE)
            edit_before(writer->edit, instruction_at(writer, i), "@" R "is_later ret;");
}

static void drop_other_paths(const struct writer *writer)
{
    const struct striding_loop *loop = writer->loop;
    for (int i = 0; i < (int)loop->code->statements.count; i++) {
        if (loop->is_needed[i])
            continue;
        edit_remove(writer->edit, instruction_at(writer, i));
        if (!loop->is_before[i] &&
            (i == 0 || loop->is_before[i - 1] || loop->code->statements.at[i].is_target))
            edit_before(writer->edit, instruction_at(writer, i), "ret;");
    }
}

static void write_parts(const struct writer *writer)
{
    edit_grid(writer->edit, 2, "0", "1");
    find_record(writer);
    find_part(writer);
    (writer->loop->accumulators.count ? drop_other_paths : keep_other_paths)(writer);
    write_loop(writer);
}

static void write_combination(const struct writer *writer, size_t index)
{
    const struct accumulator *accumulator = &writer->loop->accumulators.at[index];
    const struct ptx_instruction *head = instruction_at(writer, writer->loop->head);
    const char *own = name_of(writer, accumulator->carried), *opcode = accumulator->opcode;
    unsigned bits = accumulator->bits, offset = offset_of(writer->loop, index);
    edit_before(writer->edit, head, "ld.global.b%u " R "word%u, [" RECORD "+%u];", bits, bits,
                offset);
    if (accumulator->combination == COMBINE_OPERATION) {
        edit_before(writer->edit, head, "%s %s, %s, " R "word%u;", opcode, own, own, bits);
        return;
    }
    edit_before(writer->edit, head, "%s " R "p, %s, " R "word%u;", opcode, own, bits);
    /* A part that is NaN without a reset has had no iteration. */
    if (accumulator->combination == COMBINE_SELECT_RESET)
        edit_before(writer->edit, head,
                    "setp.nan.or.f%u " R "p, " R "word%u, " R "word%u, " R "p; "
                    "ld.global.b32 " R "b, [" RECORD "+%u]; "
                    "setp.eq.and.u32 " R "p, " R "b, 0, " R "p;",
                    bits, bits, bits, offset + bits / 8);
    edit_before(writer->edit, head, "selp.b%u %s, %s, " R "word%u, " R "p;", bits, own, own, bits);
}

/* Where all ways out of the loop lead, if the code there needs nothing of its control; or -1. */
static int only_sequel(const struct striding_loop *loop)
{
    int sequel = -1;
    for (int i = loop->head; i <= loop->last; i++) {
        for (int way = 0; way < 2; way++) {
            int next = loop_exit(loop, i, way);
            if (next >= 0 && sequel >= 0 && next != sequel)
                return -1;
            sequel = next >= 0 ? next : sequel;
        }
    }
    for (int i = loop->head; i <= loop->last && sequel >= 0; i++) {
        VEC_EACH (def, loop->code->statements.at[i].defs) {
            if (loop->is_control[i] && is_live(loop->liveness, sequel, *def))
                return -1;
        }
    }
    return sequel < (int)loop->code->statements.count ? sequel : -1;
}

void loop_edit_rest(const struct striding_loop *loop, struct edit *edit)
{
    const struct writer *writer = &(struct writer){loop, edit};
    const struct ptx_instruction *head = instruction_at(writer, loop->head);
    find_record(writer);
    edit_before(edit, head, "mov.u32 " R "a, 0; " STAGE "combine:");
    for (size_t i = 0; i < loop->accumulators.count; i++)
        write_combination(writer, i);
    edit_before(edit, head,
                "cvt.u64.u32 " R "wide, " STAGE_PITCH "; add.u64 " RECORD ", " RECORD ", " R
                "wide; "
                "add.u32 " R "a, " R "a, 1; setp.lt.u32 " R "p, " R "a, " STAGE_PARTS "; "
                "@" R "p bra " STAGE "combine;");
    for (int number = 0; number < (int)loop->code->registers.count; number++) {
        if (loop->holders[number] < 0)
            continue;
        const struct accumulator *accumulator = &loop->accumulators.at[loop->holders[number]];
        edit_before(edit, head, "mov.b%u %s, %s;", accumulator->bits, name_of(writer, number),
                    name_of(writer, accumulator->carried));
    }
    for (int i = loop->head; i <= loop->last; i++)
        if (is_mirror(&loop->code->statements.at[i]))
            edit_before(edit, head, "%s", edit_instruction(edit, instruction_at(writer, i)));
    int sequel = only_sequel(loop);
    if (sequel >= 0) {
        edit_before(edit, head, "bra " STAGE "sequel;");
        edit_before(edit, instruction_at(writer, sequel), STAGE "sequel:");
    }
    edit_before(edit, head, STAGE "head:");
    for (int i = loop->head; i <= loop->last; i++) {
        const struct statement *statement = &loop->code->statements.at[i];
        if (!loop->is_control[i] || statement->target == loop->head)
            edit_remove(edit, statement->ptx);
        if (loop->is_control[i] && statement->target == loop->head)
            edit_after(edit, statement->ptx, "%sbra " STAGE "head;",
                       edit_guard(edit, statement->ptx));
    }
}

void loop_draft_parts(const struct striding_loop *loop, const struct kernel *kernel,
                      struct draft *draft)
{
    struct writer writer = {loop, edit_create(kernel->module, kernel->lifted->kernel)};
    write_parts(&writer);
    draft->stages[LOOP_PARTS] = edit_finish(writer.edit);
    draft->unit = offset_of(loop, SIZE_MAX);
    VEC_EACH (accumulator, loop->accumulators)
        draft->regroups |= accumulator->regroups;
}
