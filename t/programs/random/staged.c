/*
 * Kernels that may run in stages: loops that stride over an array to reduce it or to store, kernels
 * over a list, and those that take slots from counters. Some are near misses, which give other
 * results if they are staged all the same.
 */
#include <string.h>

#include "generator.h"

enum { WORDS = ARRAY_BYTES / 4, ACCUMULATORS = 3, UNROLL_MOST = 3, CELLS = 50, SLOTS = 256 };

struct fold {
    const char *opcode; /* or for a select its comparison */
    bool is_select, swaps_test, swaps_choice, reads_floats;
};

static struct fold choose_fold(struct generator *g)
{
    static const char *const operations[] = {"add.s32", "sub.s32", "mul.lo.s32", "min.s32",
                                             "max.s32", "min.u32", "max.u32",    "and.b32",
                                             "or.b32",  "xor.b32", "min.f32",    "max.f32"};
    static const char *const tests[] = {"lt", "le", "gt", "ge", "ltu", "leu", "gtu", "geu"};
    if (ONE_IN(8))
        return (struct fold){"add.f32", .reads_floats = true};
    if (ONE_IN(2))
        return (struct fold){ONE_OF(operations)};
    struct fold fold = {ONE_OF(tests), true};
    fold.swaps_test = ONE_IN(2);
    fold.swaps_choice = ONE_IN(2);
    return fold;
}

static void write_fold(struct generator *g, struct fold fold, const char *to, const char *from,
                       const char *x)
{
    if (!fold.is_select) {
        emit(g, "%s %s, %s, %s;", fold.opcode, to, from, x);
        return;
    }
    emit(g, "setp.%s.f32 q, %s, %s; selp.b32 %s, %s, %s, q;", fold.opcode,
         fold.swaps_test ? x : from, fold.swaps_test ? from : x, to, fold.swaps_choice ? x : from,
         fold.swaps_choice ? from : x);
}

/* Updates accumulator `index` in place, through another register, or only for some words. */
static void write_update(struct generator *g, struct fold fold, int index)
{
    char own[16], other[16];
    snprintf(own, sizeof own, "a%d", index);
    snprintf(other, sizeof other, "b%d", index);
    const char *x = fold.reads_floats ? "number" : "word";
    unsigned label = g->names++;
    int form = BETWEEN(0, 3);
    if (form >= 2)
        emit(g, "and.b32 x, word, 3; setp.eq.u32 c, x, 0;");
    if (form == 2)
        emit(g, "@c bra L%u;", label);
    write_fold(g, fold, form % 2 ? other : own, own, x);
    if (form == 1)
        emit(g, "mov.b32 %s, %s;", own, other);
    if (form == 3)
        emit(g, "selp.b32 %s, %s, %s, c;", own, own, other);
    emit(g, "L%u:", label);
}

static void write_near_miss(struct generator *g)
{
    static const char *const misses[] = {
        "and.b32 x, a0, 63; setp.eq.u32 c, x, 0; @c bra END;",
        "and.b32 x, a0, 63; mad.wide.u32 at, x, 4, in; ld.global.b32 x, [at]; add.s32 a1, a1, x;",
        "mad.lo.s32 a0, a0, 3, word;",
        "sub.s32 a0, word, a0;",
        "xor.b32 a1, a1, a0;",
        "setp.gt.s32 c, word, a0; selp.b32 a0, word, a0, c; selp.b32 a1, i, a1, c;",
        "and.b32 x, word, 15; setp.eq.u32 c, x, 0; @c mov.b32 a0, 7;",
    };
    emit(g, "%s", ONE_OF(misses));
}

/* Some words are made zeros of either sign or NaNs, which is where the order of selects shows. */
static void write_loads(struct generator *g, bool by_pointer, int offset)
{
    if (!by_pointer)
        emit(g, "mad.wide.s32 cursor, i, 4, in;");
    emit(g, "ld.global.b32 word, [cursor+%d];", 4 * offset);
    emit(g, "mad.wide.s32 at, i, 4, floats; ld.global.b32 number, [at];");
    if (ONE_IN(3))
        emit(g, "and.b32 word, word, 0x80000000;");
    if (ONE_IN(2))
        emit(g, "and.b32 x, number, 0x7f0000; setp.eq.u32 c, x, 0x700000; "
                "selp.b32 word, 0x7fffffff, word, c;");
}

/* Only this thread uses the word of iteration i, or of its next, which the near misses do. */
static void write_store(struct generator *g, bool misses)
{
    static const char *const dependences[] = {
        "ld.global.b32 x, [next]; add.s32 word, word, x;",
        "st.global.b32 [next], word; ld.global.b32 x, [at]; xor.b32 word, word, x;",
        "st.global.b32 [next], i;",
        "mad.wide.u32 next, first, 4, counters; ld.global.b32 x, [next]; add.s32 word, word, x;",
    };
    emit(g, "mad.wide.s32 at, i, 4, counters; add.s32 x, i, step; setp.lt.s32 c, x, end; "
            "selp.b32 x, x, i, c; mad.wide.s32 next, x, 4, counters;");
    if (misses)
        emit(g, "%s", ONE_OF(dependences));
    else if (ONE_IN(2))
        emit(g, "ld.global.b32 x, [at]; mad.lo.s32 word, x, 5, word;");
    bool is_guarded = ONE_IN(3);
    emit(g, "and.b32 x, word, 3; setp.ne.u32 c, x, 0; %s st.global.b32 [at], word;",
         is_guarded ? "@c" : "");
}

/* In the near misses, what the last store leaves is not the accumulator's result. */
static void write_mirror(struct generator *g)
{
    static const char *const misses[] = {
        "st.shared.b32 [own], word;",
        "st.shared.b32 [own], i;",
        "and.b32 x, word, 7; setp.eq.u32 c, x, 0; @c st.shared.b32 [own], a0;",
        "and.b32 x, word, 7; setp.ne.u32 c, x, 0; @c bra PAST; st.shared.b32 [own], a0; PAST:",
        "st.shared.b32 [own], a2; add.s32 a2, a2, word;",
    };
    emit(g, "%s", ONE_IN(3) ? ONE_OF(misses) : "st.shared.b32 [own], a0;");
}

/* Either the whole grid strides over the array, or each block over a run of its own. */
static void write_range(struct generator *g, int unroll)
{
    int start = BETWEEN(0, 1) * BETWEEN(0, WORDS / 3), end = WORDS - BETWEEN(unroll, WORDS / 3);
    const uint32_t *grid = g->kernel->grid, *block = g->kernel->block;
    if (ONE_IN(4)) {
        int threads = (int)(block[0] * block[1]), run = (end - start) / (int)(grid[0] * grid[1]);
        emit(g, "div.u32 y, thread, %d; mad.lo.u32 y, y, %d, %d; add.u32 end, y, %d;", threads, run,
             start, run);
        emit(g, "rem.u32 x, thread, %d; mad.lo.u32 i, x, %d, y;", threads, unroll);
        emit(g, "mov.u32 x, %%ntid.x; mul.lo.u32 step, x, %d;", unroll * (int)block[1]);
    } else {
        emit(g, "mad.lo.u32 i, thread, %d, %d; mov.u32 end, %d;", unroll, start, end);
        emit(g, "mul.lo.u32 step, threads, %d;", unroll);
    }
    emit(g, "mul.wide.u32 stride, step, 4; mad.wide.s32 cursor, i, 4, in; mov.u32 first, i;");
}

/* Each block's first thread takes a ticket, and the last of them folds the results of all those. */
static void write_ticket(struct generator *g, const char *name)
{
    const uint32_t *grid = g->kernel->grid, *block = g->kernel->block;
    int blocks = (int)(grid[0] * grid[1]);
    emit(g, "bar.sync 0; mov.u32 x, %%tid.x; mov.u32 y, %%tid.y; or.b32 x, x, y;");
    emit(g, "setp.ne.u32 c, x, 0; @c ret; membar.gl;");
    emit(g, "atom.global.inc.u32 x, [%s_tickets], %d; setp.ne.u32 c, x, %d; @c ret; membar.gl;",
         name, blocks - 1, blocks - 1);
    emit(g, "mov.u32 y, 0;");
    for (int each = 0; each < blocks; each++)
        emit(g, "ld.volatile.global.b32 x, [out+%d]; mad.lo.u32 y, y, 3, x;",
             16 * each * (int)(block[0] * block[1]));
    emit(g, "st.global.b32 [out+%d], y;", ARRAY_BYTES - 8);
}

static void write_loop(struct generator *g, const char *name)
{
    struct fold folds[ACCUMULATORS];
    int threads = (int)(g->kernel->block[0] * g->kernel->block[1]);
    bool stores = ONE_IN(2), is_map = stores && ONE_IN(2), has_other_path = is_map && ONE_IN(3);
    int count = is_map ? 0 : BETWEEN(1, ACCUMULATORS), unroll = BETWEEN(1, UNROLL_MOST);
    bool by_pointer = ONE_IN(3), tests_first = ONE_IN(3), misses = !is_map && ONE_IN(6);
    bool has_mirror = !is_map && ONE_IN(3);
    write_range(g, unroll);
    if (has_mirror)
        emit(g,
             ".shared .align 4 .b32 mirrors[%d]; mov.u32 x, mirrors; rem.u32 own, thread, %d; "
             "mad.lo.u32 own, own, 4, x; st.shared.b32 [own], thread;",
             threads, threads);
    if (has_other_path)
        emit(g, "setp.lt.u32 c, thread, %d; @c bra OTHER;", BETWEEN(0, 9));
    for (int i = 0; i < ACCUMULATORS; i++) {
        folds[i] = choose_fold(g);
        folds[i] = misses && folds[i].reads_floats ? (struct fold){"add.s32"} : folds[i];
        emit(g, "mov.b32 a%d, %s;", i,
             folds[i].reads_floats ? "0"
             : ONE_IN(4)           ? "0x7fffffff"
                                   : "thread");
    }
    emit(g, "%s setp.ge.s32 c, i, end; @c bra END; %s", tests_first ? "TOP:" : "",
         tests_first ? "" : "TOP:");
    for (int offset = 0; offset < unroll; offset++) {
        write_loads(g, by_pointer, offset);
        for (int i = 0; i < count; i++)
            write_update(g, folds[i], i);
    }
    if (stores)
        write_store(g, ONE_IN(3));
    if (misses)
        write_near_miss(g);
    if (ONE_IN(4))
        emit(g, "sub.s32 y, %d, i; setp.lt.s32 p, y, step; @p bra END;", BETWEEN(WORDS / 2, WORDS));
    if (has_mirror)
        write_mirror(g);
    if (by_pointer)
        emit(g, "add.s64 cursor, cursor, stride;");
    emit(g, "add.s32 i, i, step;");
    emit(g, tests_first ? "bra TOP;" : "setp.lt.s32 goes_on, i, end; @goes_on bra TOP;");
    emit(g, is_map ? "END: ret; OTHER:" : "END:");
    if (has_mirror)
        emit(g, "ld.shared.b32 a2, [own];");
    if (!is_map || has_other_path)
        emit(g, "mad.wide.u32 at, thread, 16, out; st.global.v4.b32 [at], {a0, a1, a2, %s};",
             ONE_IN(2) ? "i" : "thread");
    if (!is_map && ONE_IN(3))
        write_ticket(g, name);
}

/* What is stored in a slot depends only on where that is, so any order gives the same bytes. */
static void write_slots(struct generator *g)
{
    bool loops = ONE_IN(2);
    emit(g, "mov.u32 i, thread; TOP: mad.wide.u32 at, i, 4, in; ld.global.b32 word, [at];");
    if (ONE_IN(2))
        emit(g, "and.b32 x, word, 0x300; setp.eq.u32 c, x, 0; @c bra NEXT;");
    emit(g, "rem.u32 y, word, %d; mad.wide.u32 at, y, 4, counters;", BETWEEN(1, CELLS));
    emit(g, "atom.global.add.u32 x, [at+%d], %d;", 4 * BETWEEN(0, 3),
         ONE_IN(4) ? -1 : BETWEEN(1, 3));
    emit(g, "and.b32 x, x, %d; setp.ge.u32 c, x, %d; @c bra NEXT;", SLOTS - 1, BETWEEN(200, SLOTS));
    emit(g, "mad.lo.u32 x, y, %d, x; mad.wide.u32 at, x, 4, out; st.global.b32 [at], x;", SLOTS);
    emit(g, "NEXT: add.s32 i, i, threads;");
    if (loops)
        emit(g, "setp.lt.s32 c, i, %d; @c bra TOP;", BETWEEN(1, 2000));
}

/*
 * What is stored to an element depends only on which that is, since indices recur. A thread's own
 * word shows whether it has run once.
 */
static void write_list(struct generator *g)
{
    static const char *const misses[] = {
        "mad.lo.u32 x, i, 7, 3; rem.u32 x, x, limit; st.global.b32 [cursor], x;",
        "bar.sync 0;",
    };
    bool stores_first = ONE_IN(8);
    emit(g, ".reg .b32 limit; mov.u32 limit, %d; ld.param.u64 next, [arg4];", INDEX_LIMIT);
    emit(g, "mul.lo.u32 x, thread, %d; rem.u32 x, x, %d; mad.wide.u32 cursor, x, 4, next;",
         ONE_OF(((const int[]){37, 101, 1009})), WORDS);
    emit(g, "mad.wide.u32 next, thread, 4, out; ld.global.b32 a0, [next];");
    if (stores_first)
        emit(g, "add.s32 a0, a0, 1; st.global.b32 [next], a0;");
    emit(g, "ld.global.u32 i, [cursor];");
    emit(g, "mad.wide.%s at, i, 36, in; ld.global.b32 word, [at+%d];", ONE_IN(2) ? "s32" : "u32",
         4 * BETWEEN(0, 9));
    emit(g, "mad.wide.s32 at, i, 36, counters; st.global.b32 [at+%d], word;", 4 * BETWEEN(0, 9));
    emit(g, "mad.lo.s32 a0, a0, 3, word; st.global.b32 [next], a0;");
    if (ONE_IN(4))
        emit(g, "%s", ONE_OF(misses));
}

/* It gives all arrays owners, each of which has one run of them. */
static void write_spreading(struct generator *g)
{
    static const char *const arrays[] = {"in", "out", "counters"};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        emit(g,
             "mad.wide.u32 at, thread, 4, %s; ld.global.b32 x, [at]; mad.lo.u32 x, x, 69069, "
             "thread; "
             "st.global.b32 [at], x;",
             arrays[i]);
    emit(g, "mad.wide.u32 at, thread, 4, floats; ld.global.b32 x, [at]; st.global.b32 [at], x;");
}

void write_staged_kernel(FILE *out, const char *name, uint64_t *state, struct kernel *kernel,
                         bool spreads)
{
    struct generator generator = {.out = out, .kernel = kernel}, *g = &generator;
    g->state = state;
    *kernel = (struct kernel){{WORDS / 100, 1, 1}, {100, 1, 1}, .argument_count = 5};
    for (enum array array = 0; array <= FLOATS; array++)
        kernel->arguments[array] = (struct argument){true, array};
    kernel->arguments[4] = (struct argument){true, INDICES};
    for (int axis = 0; axis < 2 && !spreads; axis++) {
        kernel->grid[axis] = axis ? 1 + ONE_IN(4) : BETWEEN(2, 7);
        kernel->block[axis] = axis ? 1 + ONE_IN(4) : BETWEEN(4, 20);
    }
    emit(g, "\n.visible .global .u32 %s_tickets;", name);
    emit(g,
         ".visible .entry %s(.param .u64 arg0, .param .u64 arg1, .param .u64 arg2, .param .u64 "
         "arg3, .param .u64 arg4)\n{",
         name);
    emit(g, ".reg .b32 a<3>, b<3>, x, y, i, first, own, step, end, word, number, thread, threads;\n"
            ".reg .b64 in, out, counters, floats, at, next, cursor, stride;\n.reg .pred c, p, q, "
            "goes_on;\n"
            "ld.param.u64 in, [arg0]; ld.param.u64 out, [arg1];\n"
            "ld.param.u64 counters, [arg2]; ld.param.u64 floats, [arg3];\n"
            "mov.u32 thread, 0; mov.u32 threads, 1;");
    static const char *const digits[][2] = {
        {"ctaid.y", "nctaid.y"}, {"ctaid.x", "nctaid.x"}, {"tid.y", "ntid.y"}, {"tid.x", "ntid.x"}};
    for (size_t i = 0; i < sizeof digits / sizeof *digits; i++)
        emit(g,
             "mov.u32 x, %%%s; mov.u32 y, %%%s; mad.lo.u32 thread, thread, y, x; "
             "mul.lo.u32 threads, threads, y;",
             digits[i][0], digits[i][1]);
    if (spreads)
        write_spreading(g);
    else if (ONE_IN(4))
        write_slots(g);
    else if (ONE_IN(4))
        write_list(g);
    else
        write_loop(g, name);
    emit(g, "ret;\n}");
}
