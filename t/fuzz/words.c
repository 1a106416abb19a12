/* A mutator for PTX and JSON. Changing whole words and lines keeps most inputs well-formed. */
#include <ctype.h>
#include <stdbool.h>

#include "fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
EXPORT size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

struct span {
    size_t begin, end;
};

static bool in_word(int c)
{
    return isalnum(c) || c == '_' || c == '$' || c == '%';
}

static bool in_operand(int c)
{
    return in_word(c) || c == '.';
}

static bool in_line(int c)
{
    return c != '\n';
}

static struct span pick(const uint8_t *data, size_t size, bool (*inside)(int), unsigned *seed)
{
    size_t begin = rand_r(seed) % size;
    while (begin < size && !inside(data[begin]))
        begin++;
    size_t end = begin;
    while (begin && inside(data[begin - 1]))
        begin--;
    while (end < size && inside(data[end]))
        end++;
    return (struct span){begin, end};
}

static size_t replace(uint8_t *data, size_t size, size_t room, struct span old, const void *text,
                      size_t length)
{
    size_t result = size - (old.end - old.begin) + length;
    if (result > room)
        return size;
    void *copy = xmemdup(text, length);
    memmove(data + old.begin + length, data + old.end, size - old.end);
    memcpy(data + old.begin, copy, length);
    free(copy);
    return result;
}

static size_t change_number(uint8_t *data, size_t size, size_t room, unsigned *seed)
{
    struct span old = pick(data, size, in_word, seed);
    for (int tries = 0; tries < 30 && (old.begin == size || !isdigit(data[old.begin])); tries++)
        old = pick(data, size, in_word, seed);
    uint64_t value = rand_r(seed) % 2 ? (uint64_t)1 << rand_r(seed) % 64 : rand_r(seed) % 40u;
    value += rand_r(seed) % 3 - 1;
    char text[24];
    int length =
        snprintf(text, sizeof text, "%lld", (long long)(rand_r(seed) % 8 ? value : -value));
    return replace(data, size, room, old, text, length);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    int kind = rand_r(&seed) % 8;
    if (!size || kind < 2)
        return LLVMFuzzerMutate(data, size, room);
    if (kind == 2)
        return change_number(data, size, room, &seed);
    bool (*inside)(int) = kind < 5 ? in_word : kind == 5 ? in_operand : in_line;
    struct span old = pick(data, size, inside, &seed), new = pick(data, size, inside, &seed);
    for (int tries = 0; tries < 10 && kind < 6 && old.begin < size &&
                        (new.begin == size || data[new.begin] != data[old.begin]) && seed % 4;
         tries++)
        new = pick(data, size, inside, &seed);
    if (kind == 6) { /* repeat a line elsewhere */
        old.end = old.begin;
        new.end += new.end < size;
    } else if (kind == 7) { /* drop one */
        new.end = new.begin;
    }
    return replace(data, size, room, old, data + new.begin, new.end - new.begin);
}
