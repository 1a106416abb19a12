/*
 * Integer expressions and their bounds. No call has two arguments that draw random numbers, since
 * compilers differ in which comes first.
 */
#include <stdarg.h>

#include "generator.h"

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

void emit(struct generator *g, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(g->out, format, arguments);
    va_end(arguments);
    fputc('\n', g->out);
}

struct value new_value(struct generator *g, int64_t low, int64_t high)
{
    bool wraps = low < INT32_MIN || high > INT32_MAX;
    return (struct value){g->names++, wraps ? INT32_MIN : low, wraps ? INT32_MAX : high};
}

struct value remember(struct generator *g, struct value value)
{
    if (g->value_count < MAX_VALUES)
        g->values[g->value_count++] = value;
    return value;
}

/* Recent values are preferred, so that expressions grow deep. */
struct value any_value(struct generator *g)
{
    int64_t first = ONE_IN(2) ? greatest(0, (int64_t)g->value_count - 3) : 0;
    return g->values[BETWEEN(first, g->value_count - 1)];
}

/* Half of the arguments are left for pointers. */
struct value constant(struct generator *g, int32_t number)
{
    struct kernel *kernel = g->kernel;
    struct value result = new_value(g, number, number);
    if (kernel->argument_count < MAX_ARGUMENTS / 2 && ONE_IN(3)) {
        emit(g, "ld.param.u32 r%u, [arg%u];", result.reg, kernel->argument_count);
        kernel->arguments[kernel->argument_count++] = (struct argument){.value = number};
    } else {
        emit(g, "mov.u32 r%u, %d;", result.reg, number);
    }
    return result;
}

struct value special(struct generator *g, const char *name, int axis, int32_t low, int32_t high)
{
    struct value result = new_value(g, low, high);
    emit(g, "mov.u32 r%u, %%%s.%c;", result.reg, name, "xyz"[axis]);
    return result;
}

static struct value binary(struct generator *g, const char *opcode, struct value a, struct value b,
                           int64_t low, int64_t high)
{
    struct value result = new_value(g, low, high);
    emit(g, "%s r%u, r%u, r%u;", opcode, result.reg, a.reg, b.reg);
    return result;
}

struct value add(struct generator *g, struct value a, struct value b)
{
    return binary(g, "add.s32", a, b, a.low + b.low, a.high + b.high);
}

struct value subtract(struct generator *g, struct value a, struct value b)
{
    return binary(g, "sub.s32", a, b, a.low - b.high, a.high - b.low);
}

struct value multiply(struct generator *g, struct value a, struct value b)
{
    int64_t w = a.low * b.low, x = a.low * b.high, y = a.high * b.low, z = a.high * b.high;
    return binary(g, "mul.lo.s32", a, b, least(least(w, x), least(y, z)),
                  greatest(greatest(w, x), greatest(y, z)));
}

struct value remainder_of(struct generator *g, struct value a, int32_t divisor)
{
    return binary(g, "rem.u32", a, constant(g, divisor), 0, divisor - 1);
}

static struct value minimum(struct generator *g, struct value a, struct value b)
{
    return binary(g, "min.s32", a, b, least(a.low, b.low), least(a.high, b.high));
}

static struct value maximum(struct generator *g, struct value a, struct value b)
{
    return binary(g, "max.s32", a, b, greatest(a.low, b.low), greatest(a.high, b.high));
}

static struct value choose(struct generator *g, unsigned condition, struct value a, struct value b)
{
    struct value result = new_value(g, least(a.low, b.low), greatest(a.high, b.high));
    emit(g, "selp.b32 r%u, r%u, r%u, p%u;", result.reg, a.reg, b.reg, condition);
    return result;
}

static unsigned compare(struct generator *g, const char *how, struct value a, struct value b)
{
    emit(g, "setp.%s p%u, r%u, r%u;", how, g->names, a.reg, b.reg);
    return g->names++;
}

static struct value divide(struct generator *g, struct value a)
{
    int32_t shift = BETWEEN(1, ONE_IN(4) ? 31 : 5), divisor = BETWEEN(1, ONE_IN(2) ? 9 : 200);
    int64_t low = a.low < 0 ? 0 : a.low, high = a.low < 0 ? UINT32_MAX : a.high;
    switch (BETWEEN(0, 5)) {
    case 0:
        return binary(g, "shr.s32", a, constant(g, shift), a.low >> shift, a.high >> shift);
    case 1:
        return binary(g, "shr.u32", a, constant(g, shift), low >> shift, high >> shift);
    case 2:
        return binary(g, "div.s32", a, constant(g, divisor), a.low / divisor, a.high / divisor);
    case 3:
        return binary(g, "div.u32", a, constant(g, divisor), low / divisor, high / divisor);
    case 4:
        return binary(g, "rem.s32", a, constant(g, divisor), a.low < 0 ? 1 - divisor : 0,
                      divisor - 1);
    default: /* as compilers divide by a constant */
        return binary(g, "mul.hi.u32", a, constant(g, (int32_t)(UINT32_MAX / (divisor + 2) + 1)), 0,
                      high / (divisor + 2) + 1);
    }
}

static struct value mix_bits(struct generator *g, struct value a)
{
    int32_t mask = ONE_IN(2) ? (1 << BETWEEN(1, 12)) - 1 : BETWEEN(0, 4095), shift = BETWEEN(1, 31);
    switch (BETWEEN(0, 4)) {
    case 0:
        return binary(g, "and.b32", a, constant(g, mask), 0, mask);
    case 1:
        return binary(g, "and.b32", a, constant(g, ~mask), a.low - mask, a.high);
    case 2:
        return binary(g, "or.b32", a, constant(g, mask), a.low, a.high + mask);
    case 3:
        return binary(g, "xor.b32", a, constant(g, mask), a.low - mask, a.high + mask);
    default:
        shift = ONE_IN(4) ? shift : shift % 4;
        return binary(g, "shl.b32", a, constant(g, shift), a.low * (1l << shift),
                      a.high * (1l << shift));
    }
}

/* Overflows in the middle of the value's range, and then comes back to small numbers or not. */
static struct value wrap(struct generator *g, struct value a)
{
    static const int64_t edges[] = {1l << 31, 1l << 32, 1 << 16, 1 << 15, 1 << 8};
    int64_t edge = ONE_OF(edges);
    struct value shift = constant(g, (int32_t)(edge - BETWEEN(a.low, a.high)));
    struct value moved = add(g, a, shift);
    if (edge <= 1 << 16) {
        int bits = edge == 1 << 8 ? 8 : 16, is_signed = ONE_IN(2);
        struct value narrow = is_signed ? new_value(g, -(1 << (bits - 1)), (1 << (bits - 1)) - 1)
                                        : new_value(g, 0, (1 << bits) - 1);
        emit(g, "cvt.%c32.%c%d r%u, r%u;", "us"[is_signed], "us"[is_signed], bits, narrow.reg,
             moved.reg);
        return narrow;
    }
    return ONE_IN(2) ? moved : binary(g, "sub.s32", moved, shift, a.low, a.high);
}

struct value random_value(struct generator *g)
{
    struct value a = any_value(g), b = any_value(g);
    switch (BETWEEN(0, 15)) {
    case 0:
    case 1:
        return add(g, a, constant(g, BETWEEN(-40, 200)));
    case 2:
    case 3:
        return add(g, multiply(g, a, constant(g, BETWEEN(-3, 9))), b);
    case 4:
        return subtract(g, a, b);
    case 5:
        return multiply(g, a, ONE_IN(2) ? b : constant(g, BETWEEN(INT32_MIN, INT32_MAX)));
    case 6:
    case 7:
        return divide(g, a);
    case 8:
        return remainder_of(g, a, BETWEEN(1, 300));
    case 9:
    case 10:
        return mix_bits(g, a);
    case 11:
        return ONE_IN(2) ? minimum(g, a, b) : maximum(g, a, b);
    case 12:
        return choose(g, random_condition(g), a, b);
    case 13:
        return wrap(g, a);
    default:
        return add(g, a, b);
    }
}

unsigned random_condition(struct generator *g)
{
    static const char *const comparisons[] = {"lt.s32", "le.s32", "gt.s32", "ge.s32",
                                              "lt.u32", "ge.u32", "eq.s32", "ne.s32"};
    static const char *const connectives[] = {"and", "or", "xor"};
    struct value a = any_value(g);
    struct value b = ONE_IN(3) ? any_value(g) : constant(g, BETWEEN(a.low, a.high));
    unsigned first = compare(g, ONE_OF(comparisons), a, b);
    if (!ONE_IN(4))
        return first;
    unsigned second = random_condition(g);
    emit(g, "%s.pred p%u, p%u, p%u;", ONE_OF(connectives), g->names, first, second);
    return g->names++;
}

/* As at a periodic boundary, for a value from -n to 2n - 1. */
static struct value fold(struct generator *g, struct value a, int32_t n)
{
    struct value size = constant(g, n);
    unsigned below = compare(g, "lt.s32", a, constant(g, 0));
    a = choose(g, below, add(g, a, size), a);
    unsigned above = compare(g, "ge.s32", a, size);
    a = choose(g, above, subtract(g, a, size), a);
    return (struct value){a.reg, 0, n - 1};
}

struct value confine(struct generator *g, struct value a, int32_t n)
{
    int32_t mask = (1 << (31 - __builtin_clz(n))) - 1;
    if (a.low >= -n && a.high < 2l * n && ONE_IN(2))
        return fold(g, a, n);
    switch (BETWEEN(0, 3)) {
    case 0:
        return remainder_of(g, a, n);
    case 1:
        return binary(g, "and.b32", a, constant(g, mask), 0, mask);
    case 2:
        return binary(g, "min.u32", a, constant(g, n - 1), 0, n - 1);
    default:
        a = maximum(g, a, constant(g, 0));
        return minimum(g, a, constant(g, n - 1));
    }
}
