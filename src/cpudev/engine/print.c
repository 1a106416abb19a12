#include "cpudev/engine/print.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "cpudev/engine/machine.h"

/* More than this is written out at once, where a GPU would lose the oldest output. */
enum { MAX_HELD_BYTES = 1 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static VEC(char) held;

void print_flush(void)
{
    pthread_mutex_lock(&lock);
    if (held.count) {
        fwrite(held.at, 1, held.count, stdout);
        fflush(stdout);
        held.count = 0;
    }
    pthread_mutex_unlock(&lock);
}

static void hold(const char *text, size_t size)
{
    pthread_mutex_lock(&lock);
    VEC_RESERVE(held, held.count + size);
    memcpy(held.at + held.count, text, size);
    held.count += size;
    bool full = held.count > MAX_HELD_BYTES;
    pthread_mutex_unlock(&lock);
    if (full)
        print_flush();
}

/* The caller frees it. */
static char *read_string(uint64_t address)
{
    if (!address)
        return xstrdup("(null)");
    size_t size = 0;
    for (char byte = 1; byte;)
        access_read(&byte, address + size++, 1);
    char *text = xcalloc(size, 1);
    access_read(text, address, size - 1);
    return text;
}

struct arguments {
    uint64_t next;
    int count;
};

static uint64_t take(struct arguments *arguments, size_t size)
{
    uint64_t value = 0;
    arguments->next = (arguments->next + size - 1) / size * size;
    access_read(&value, arguments->next, size);
    arguments->next += size;
    arguments->count++;
    return value;
}

static int take_number(const char **format, struct arguments *arguments)
{
    if (**format == '*') {
        ++*format;
        return (int)take(arguments, 4);
    }
    size_t digits = strspn(*format, "0123456789");
    int number = digits ? (int)strtol(*format, NULL, 10) : 0;
    *format += digits;
    return number;
}

/* `spec` is made in convert() of known characters, and its arguments here match it. */
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static char *render(const char *spec, char type, bool wide, int width, int precision,
                    struct arguments *arguments)
{
    if (strchr("diouxXc", type) && !wide)
        return xasprintf(spec, width, precision, (int)take(arguments, 4));
    uint64_t bits = take(arguments, 8);
    if (strchr("diouxXp", type))
        return xasprintf(spec, width, precision, bits);
    if (type == 's') {
        char *string = read_string(bits), *text = xasprintf(spec, width, precision, string);
        free(string);
        return text;
    }
    double number;
    memcpy(&number, &bits, sizeof number);
    return xasprintf(spec, width, precision, number);
}

/* Prints the conversion that starts at a '%', and returns what follows it. */
static const char *convert(const char *start, struct arguments *arguments)
{
    const char *at = start + 1;
    int flags = (int)strspn(at, "#0- +");
    at += flags;
    int width = take_number(&at, arguments), precision = -1;
    if (*at == '.') {
        at++;
        precision = take_number(&at, arguments);
    }
    const char *length = at;
    at += strspn(at, "hlzjt");
    if (!*at || !strchr("diouxXcpseEfFgGaA", *at)) {
        hold(start, *at == '%' ? 1 : (size_t)(at - start));
        return at + (*at == '%');
    }
    bool integer = strchr("diouxX", *at), wide = integer && at > length && *length != 'h';
    const char *size = !integer || at == length ? "" : wide ? "l" : length[1] == 'h' ? "hh" : "h";
    char *spec = xasprintf("%%%.*s*.*%s%c", flags, start + 1, size, *at);
    char *text = render(spec, *at, wide, width, precision, arguments);
    hold(text, strlen(text));
    free(text);
    free(spec);
    return at + 1;
}

/* CUDA's printf returns the number of arguments. */
int print_format(uint64_t format, uint64_t arguments)
{
    if (!format)
        return -1;
    struct arguments taken = {arguments};
    char *text = read_string(format);
    for (const char *at = text; *at;) {
        size_t plain = strcspn(at, "%");
        hold(at, plain);
        at = at[plain] ? convert(at + plain, &taken) : at + plain;
    }
    free(text);
    return taken.count;
}

void print_assertion(uint64_t text, uint64_t file, uint32_t line, uint64_t function)
{
    const uint32_t *block = &machine.special[LIFT_CTAID], *first = machine.run->first_block;
    const uint32_t *thread = &machine.special[LIFT_TID];
    char *strings[] = {read_string(file), read_string(function), read_string(text)};
    fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
            strings[0], line, strings[1], first[0] + block[0], first[1] + block[1],
            first[2] + block[2], thread[0], thread[1], thread[2], strings[2]);
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        free(strings[i]);
    machine_stop(CUDA_ERROR_ASSERT);
}
