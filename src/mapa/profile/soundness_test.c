/*
 * Runs every thread of random profiles and looks for each byte it touches in the footprint.
 * Usage: soundness.test [FIRST_SEED COUNT]
 */
#include <stdio.h>
#include <string.h>

#include "mapa/profile/testing.h"

#define ARGUMENTS 5 /* of 8 bytes each; the first is the pointer */
#define POINTER 0x300000000000
#define MAX_NODES 4096
#define MAX_LOOPS 4

static uint64_t first_seed = 1, seed_count = 4000;

/* The nodes that the code being written can use. */
struct pool {
    int nodes[96], count;
};

/* The program: scopes run in order, and a loop's body is the scopes from its header on. */
struct generator {
    uint64_t random;
    struct profile *p;
    int bits;  /* of most values: narrow ones wrap often */
    bool wild; /* whether extreme numbers are common */
    int loop_end[MAX_LOOPS], loop_header[MAX_LOOPS];
};

static int below(struct generator *g, int limit)
{
    return (int)unit_random(&g->random, limit);
}

static int64_t any_number(struct generator *g, int bits)
{
    if (below(g, g->wild ? 3 : 25))
        return below(g, 6) ? below(g, below(g, 2) ? 9 : 40) : -below(g, 9);
    uint64_t power = (uint64_t)1 << (below(g, 2) ? bits - 1 : below(g, bits));
    if (below(g, 3))
        return (int64_t)((below(g, 4) ? power : -power) + below(g, 41) - 20);
    return (int64_t)(unit_random(&g->random, 1ull << 32) << 32 |
                     unit_random(&g->random, 1ull << 32));
}

static int any_bits(struct generator *g)
{
    return below(g, 5) ? g->bits : 8 << below(g, 4);
}

static int resize(struct generator *g, int node, int bits)
{
    int from = g->p->nodes.at[node].bits;
    if (from == bits)
        return node;
    return cast(g->p, from > bits ? OP_TRUNC : below(g, 2) ? OP_SEXT : OP_ZEXT, bits, node);
}

static int pick(struct generator *g, const struct pool *pool, int bits)
{
    int recent = pool->count < 4 || below(g, 2) ? pool->count : 4;
    return resize(g, pool->nodes[pool->count - 1 - below(g, recent)], bits);
}

static int uniform(struct generator *g, int bits)
{
    if (below(g, 3))
        return constant(g->p, bits, any_number(g, bits));
    return leaf(g->p, OP_ARG, bits, 8 + 8 * below(g, ARGUMENTS - 1));
}

static int pick_or_uniform(struct generator *g, const struct pool *pool, int bits)
{
    return below(g, 3) ? uniform(g, bits) : pick(g, pool, bits);
}

static int comparison(struct generator *g, int a, int b)
{
    static const enum op ops[] = {OP_EQ, OP_ULT, OP_SLT, OP_SLT};
    enum op op = ops[below(g, COUNT_OF(ops))];
    int node = below(g, 2) ? binary(g->p, op, a, b) : binary(g->p, op, b, a);
    return below(g, op == OP_EQ ? 4 : 2) ? by_constant(g->p, OP_XOR, node, 1) : node;
}

static int condition(struct generator *g, const struct pool *pool)
{
    int bits = any_bits(g), a = pick(g, pool, bits);
    if (below(g, 30) == 0)
        return resize(g, a, 1);
    int node = comparison(g, a, pick_or_uniform(g, pool, bits));
    if (below(g, 4))
        return node;
    int other = condition(g, pool);
    if (below(g, 6) == 0)
        return choice(g->p, condition(g, pool), node, other);
    node = binary(g->p, OP_AND + below(g, below(g, 4) ? 2 : 3), node, other);
    return below(g, 2) ? by_constant(g->p, OP_XOR, node, 1) : node;
}

static int expression(struct generator *g, const struct pool *pool, int loop)
{
    int bits = any_bits(g), a = pick(g, pool, bits), kind = below(g, 24);
    if (kind < 6)
        return binary(g->p, OP_ADD + below(g, 2), a,
                      below(g, 2) ? pick(g, pool, bits) : uniform(g, bits));
    if (kind < 9)
        return binary(g->p, OP_MUL, a, uniform(g, bits));
    if (kind < 11) {
        int test = condition(g, pool);
        return choice(g->p, test, a, pick_or_uniform(g, pool, bits));
    }
    if (kind == 11)
        return below(g, 3) ? leaf(g->p, OP_UNKNOWN, bits, loop)
                           : resize(g, condition(g, pool), bits);
    if (kind == 13) {
        /* As compilers divide by a constant. */
        unsigned __int128 power = (unsigned __int128)1 << (bits + below(g, 4));
        return by_constant(g->p, OP_UMULH, a, (int64_t)(power / (3 + below(g, 30)) + below(g, 3)));
    }
    if (kind == 12) {
        uint64_t ones = below(g, 3) ? ((uint64_t)2 << below(g, 6)) - 1 : UINT64_MAX;
        return by_constant(g->p, OP_AND + below(g, 3), a, (int64_t)(ones << below(g, 4)));
    }
    enum op op = OP_MUL + below(g, OP_SMAX - OP_MUL + 1);
    int b = pick_or_uniform(g, pool, bits);
    return below(g, 8) ? binary(g->p, op, a, b) : binary(g->p, op, b, a);
}

static void offer(struct pool *pool, int node)
{
    pool->count -= pool->count == COUNT_OF(pool->nodes);
    pool->nodes[pool->count++] = node;
}

static void generate_access(struct generator *g, const struct pool *pool, int scope)
{
    int address = leaf(g->p, OP_ARG, 64, 0), bytes = 1 << below(g, 4);
    for (int terms = 1 + below(g, 3), scale = bytes; terms > 0; terms--) {
        int index = resize(g, pick(g, pool, any_bits(g)), 64);
        address = binary(g->p, below(g, 6) ? OP_ADD : OP_SUB, address,
                         by_constant(g->p, OP_MUL, index, scale));
        scale *= 1 + below(g, 100);
    }
    VEC_PUSH(g->p->accesses, (struct access){below(g, 2), bytes, address, scope});
}

static void generate_code(struct generator *g, struct pool *pool, int scope, int loop, int depth);

/* Most loops step a value towards a bound. Returns the scope of the code after the loop. */
static int generate_loop(struct generator *g, struct pool *pool, int scope, int parent, int depth)
{
    struct profile *p = g->p;
    int loop = (int)p->loops.count, bits = any_bits(g),
        bound_bits = below(g, 6) ? bits : any_bits(g);
    VEC_PUSH(p->loops, (struct loop){parent});
    int start = pick_or_uniform(g, pool, bits), bound = pick_or_uniform(g, pool, bound_bits);
    int step =
        below(g, 2) ? constant(p, bits, below(g, 2) ? 1 : -1) : pick_or_uniform(g, pool, bits);
    int value = binary(p, OP_ADD, start, binary(p, OP_MUL, leaf(p, OP_COUNTER, bits, loop), step));
    offer(pool, value);

    g->loop_header[loop] = scope = add_scope(p, scope, NONE, loop);
    generate_code(g, pool, scope, loop, depth + 1);
    g->loop_end[loop] = (int)p->scopes.count;
    int next = below(g, 3) ? binary(p, OP_ADD, value, step) : value;
    int repeat = comparison(g, resize(g, next, bound_bits), bound);
    if (below(g, 4) == 0)
        repeat = binary(p, below(g, 4) ? OP_AND : OP_OR, repeat, condition(g, pool));
    p->loops.at[loop].repeat = below(g, 10) ? repeat : condition(g, pool);
    return add_scope(p, scope, by_constant(p, OP_XOR, p->loops.at[loop].repeat, 1), parent);
}

static void generate_code(struct generator *g, struct pool *pool, int scope, int loop, int depth)
{
    for (int count = below(g, 5); count > 0; count--)
        offer(pool, expression(g, pool, loop));
    if (depth > 0 && below(g, 3))
        generate_access(g, pool, scope);
    for (int count = depth > 2 ? 0 : (depth == 0) + below(g, 3 - (depth > 0)); count > 0; count--) {
        struct pool inner = *pool;
        int guarded = add_scope(g->p, scope, below(g, 4) ? condition(g, pool) : NONE, loop);
        if (g->p->loops.count < MAX_LOOPS && below(g, 2)) {
            guarded = generate_loop(g, &inner, guarded, loop, depth);
            /* What the loop left behind, for the threads that entered it. */
            int entered =
                g->p->scopes.at[g->p->scopes.at[g->p->scopes.at[guarded].parent].parent].condition;
            if (entered != NONE && below(g, 2)) {
                int last = pick(g, &inner, g->bits);
                offer(pool, choice(g->p, entered, last, pick(g, pool, g->bits)));
            }
        }
        generate_code(g, &inner, guarded, loop, depth + 1);
    }
}

static struct profile *generate(struct generator *g)
{
    struct pool pool = {.count = 0};
    g->p = new_profile(8 * ARGUMENTS);
    g->bits = below(g, 2) ? 32 : 8 << below(g, 4);
    g->wild = below(g, 3) == 0;
    for (int count = 1 + below(g, 4); count > 0; count--)
        offer(&pool, below(g, 2) ? global_index(g->p, below(g, 2))
                                 : leaf(g->p, OP_TID + below(g, 4), 32, below(g, 3)));
    offer(&pool, global_index(g->p, 0));
    generate_code(g, &pool, 0, NONE, 0);
    assert_in_range(g->p->nodes.count, 1, MAX_NODES);
    return reloaded(g->p);
}

/* One thread, run with plain machine arithmetic. */
struct thread {
    const struct generator *g;
    const struct launch *launch;
    const struct footprint *footprint;
    uint64_t seed, checked;
    uint32_t block[3], index[3];
    uint64_t counters[MAX_LOOPS], visits[MAX_LOOPS];
    int iterations_left;
    uint64_t values[MAX_NODES], stamps[MAX_NODES], stamp;
};

static uint64_t value(struct thread *t, int node);

static uint64_t arbitrary(const struct thread *t, int node, int loop)
{
    struct generator g = {.random = node, .wild = true};
    g.random = g.random * 1000003 + t->block[0] * 7919 + t->index[0] * 104729 + t->index[1];
    g.random += loop == NONE ? 0 : t->visits[loop] * 15485863;
    return any_number(&g, t->g->p->nodes.at[node].bits);
}

static uint64_t leaf_value(const struct thread *t, int node, const struct node *n)
{
    uint64_t argument = 0;
    switch (n->op) {
    case OP_CONST:
        return n->value;
    case OP_ARG:
        memcpy(&argument, (const char *)t->launch->args + n->value, n->bits / 8);
        return argument;
    case OP_TID:
        return t->index[n->value];
    case OP_NTID:
        return t->launch->block[n->value];
    case OP_CTAID:
        return t->block[n->value];
    case OP_NCTAID:
        return t->launch->grid[n->value];
    case OP_COUNTER:
        return t->counters[n->value];
    default:
        return arbitrary(t, node, (int)n->value);
    }
}

static uint64_t operation(enum op op, uint64_t a, uint64_t b, int bits)
{
    __int128 x = sign_extend(a, bits), y = sign_extend(b, bits);
    int shift = b < (uint64_t)bits ? (int)b : bits;
    if (op >= OP_UDIV && op <= OP_SREM && b == 0)
        return ~a;
    const uint64_t results[OP_COUNT] = {
        [OP_ZEXT] = a,
        [OP_SEXT] = x,
        [OP_TRUNC] = a,
        [OP_ADD] = a + b,
        [OP_SUB] = a - b,
        [OP_MUL] = a * b,
        [OP_UMULH] = (unsigned __int128)a * b >> bits,
        [OP_UDIV] = op == OP_UDIV ? a / b : 0,
        [OP_SDIV] = op == OP_SDIV ? x / y : 0,
        [OP_UREM] = op == OP_UREM ? a % b : 0,
        [OP_SREM] = op == OP_SREM ? x % y : 0,
        [OP_SHL] = (unsigned __int128)a << shift,
        [OP_LSHR] = (unsigned __int128)a >> shift,
        [OP_ASHR] = x >> shift,
        [OP_AND] = a & b,
        [OP_OR] = a | b,
        [OP_XOR] = a ^ b,
        [OP_UMIN] = a < b ? a : b,
        [OP_SMIN] = x < y ? a : b,
        [OP_UMAX] = a > b ? a : b,
        [OP_SMAX] = x > y ? a : b,
        [OP_EQ] = a == b,
        [OP_ULT] = (a < b),
        [OP_SLT] = (x < y),
    };
    return results[op];
}

static uint64_t value(struct thread *t, int node)
{
    const struct node *nodes = t->g->p->nodes.at, *n = &nodes[node];
    if (t->stamps[node] == t->stamp)
        return t->values[node];
    uint64_t result;
    if (op_table[n->op].arity == 0)
        result = leaf_value(t, node, n);
    else if (n->op == OP_SELECT)
        result = value(t, n->of[value(t, n->of[0]) ? 1 : 2]);
    else
        result =
            operation(n->op, value(t, n->of[0]),
                      op_table[n->op].arity == 2 ? value(t, n->of[1]) : 0, nodes[n->of[0]].bits);
    t->stamps[node] = t->stamp;
    return t->values[node] = result & UINT64_MAX >> (64 - n->bits);
}

static void check_accesses(struct thread *t, const struct scope *scope)
{
    const struct profile *p = t->g->p;
    for (int at = scope->first_access; at != NONE; at = p->accesses.at[at].next_in_scope) {
        const struct access *access = &p->accesses.at[at];
        uint64_t address = value(t, access->address);
        for (uint32_t byte = 0; byte < access->bytes; byte++) {
            if (!covers_byte(t->footprint, address + byte, access->write, POINTER))
                fail_msg("seed %lu: access %d of block %u,%u,%u thread %u,%u,%u misses %+ld\n",
                         t->seed, at, t->block[0], t->block[1], t->block[2], t->index[0],
                         t->index[1], t->index[2], address + byte - POINTER);
        }
        t->checked += !covers_byte(t->footprint, 0, false, POINTER);
    }
}

static void run_scope(struct thread *t, int index);

/* Runs the children whose numbers are in [first, end), in order. */
static void run_children(struct thread *t, int parent, int first, int end)
{
    for (int child = first; child < end && t->iterations_left > 0; child++) {
        if (t->g->p->scopes.at[child].parent == parent)
            run_scope(t, child);
    }
}

static void run_scope(struct thread *t, int index)
{
    const struct profile *p = t->g->p;
    const struct scope *scope = &p->scopes.at[index];
    int loop = scope->loop, after = index + 1;
    if (scope->condition != NONE && !value(t, scope->condition))
        return;
    if (loop == NONE || t->g->loop_header[loop] != index) {
        check_accesses(t, scope);
    } else {
        after = t->g->loop_end[loop];
        for (t->counters[loop] = 0; --t->iterations_left > 0; t->counters[loop]++) {
            t->visits[loop]++;
            t->stamp++;
            check_accesses(t, scope);
            run_children(t, index, index + 1, after);
            if (!value(t, p->loops.at[loop].repeat))
                break;
        }
    }
    run_children(t, index, after, (int)p->scopes.count);
}

static void run_box(struct thread *t, const struct box *box)
{
    const uint32_t *size = t->launch->block;
    uint32_t threads = size[0] * size[1] * size[2];
    for (uint32_t i = 0; i < threads * box->count[0] * box->count[1] * box->count[2]; i++) {
        locate_thread(t->launch, box, i, t->block, t->index);
        /* A few threads run long enough for a counter of 8 bits to wrap. */
        t->iterations_left = i % 16 == 0 ? 600 : 40;
        t->stamp++;
        run_scope(t, 0);
    }
}

static void generate_launch(struct generator *g, struct launch *launch, struct box *box,
                            int64_t *arguments)
{
    arguments[0] = POINTER;
    /* Were they huge, they might pass for the pointer. */
    for (int i = 1; i < ARGUMENTS; i++)
        arguments[i] = sign_extend(any_number(g, g->bits), 33);
    *launch = (struct launch){.args = arguments, .args_size = 8 * ARGUMENTS};
    for (int axis = 0; axis < 3; axis++) {
        launch->block[axis] = 1 + below(g, 8 >> (axis + (axis > 0)) | (axis == 2));
        box->count[axis] = 1 + below(g, 3 - axis);
        box->first[axis] = below(g, 2) ? 0 : below(g, 6);
        if (axis == 0 && g->wild && below(g, 2))
            box->first[0] = (uint32_t)((1ull << (7 + 8 * below(g, 4))) / launch->block[0] - 3);
        launch->grid[axis] = box->first[axis] + box->count[axis] + below(g, 2);
    }
}

static void footprints_cover_every_thread(void **state)
{
    (void)state;
    struct footprint footprint = {0};
    struct thread *thread = xcalloc(1, sizeof *thread);
    uint64_t refused = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
        struct generator g = {.random = seed * 0x9e3779b97f4a7c15u};
        struct launch launch;
        struct box box;
        int64_t arguments[ARGUMENTS];
        g.p = generate(&g);
        generate_launch(&g, &launch, &box, arguments);
        *thread = (struct thread){&g, &launch, &footprint, seed, thread->checked};
        if (footprint_evaluate(g.p, &launch, &box, &footprint, NULL) < 0)
            refused++;
        else if (!covers_byte(&footprint, 0, true, POINTER))
            run_box(thread, &box);
        VEC_EACH (touch, footprint.touches) {
            struct region region = touch->region;
            assert_true(region.length > 0 && region.count > 0 && region_end(region) > region.start);
            assert_true(region.count == 1 ? region.stride == 0 : region.stride > region.length);
        }
        profile_destroy(g.p);
    }
    printf("# %lu profiles, %lu refused; %lu accesses checked against bounded footprints\n",
           seed_count, refused, thread->checked);
    /* To give up would pass the rest. */
    assert_true(refused <= seed_count / 20 && thread->checked >= seed_count * 20);
    VEC_FREE(footprint.touches);
    free(thread);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        first_seed = strtoull(argv[1], NULL, 10);
        seed_count = strtoull(argv[2], NULL, 10);
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(footprints_cover_every_thread)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
