#include "common/names.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"

static const char ANONYMOUS[] = "(anonymous namespace)::", LAMBDA[] = "::{lambda(";

/* Their kernels are wrappers, which have the user's function among their template arguments. */
static const char *const libraries[] = {
    "Kokkos::", "desul::",  "RAJA::",  "camp::", "thrust::", "cub::",    "cuda::",
    "std::",    "alpaka::", "amrex::", "at::",   "c10::",    "cutlass::"};

static const char *const plain_words[] = {"void",  "bool",     "char",   "short",  "int",
                                          "long",  "float",    "double", "signed", "unsigned",
                                          "const", "volatile", "true",   "false"};

struct piece {
    const char *at;
    int length;
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The end of the brackets that open at `text`, with all those inside, or else of the text. */
static const char *after_brackets(const char *text)
{
    int depth = 0;
    do {
        depth += strchr("<({", *text) ? 1 : strchr(">)}", *text) ? -1 : 0;
    } while (*++text && depth > 0);
    return text;
}

static bool is_in_name(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == ':' || byte == '$' || byte & 0x80;
}

/* A name such as a::b::c, which may be empty. */
static struct piece qualified_name(const char *text)
{
    if (starts_with(text, ANONYMOUS))
        text += strlen(ANONYMOUS);
    const char *end = text;
    while (!starts_with(end, LAMBDA) && (is_in_name(*end) || starts_with(end, ANONYMOUS)))
        end += is_in_name(*end) ? 1 : strlen(ANONYMOUS);
    return (struct piece){text, (int)(end - text)};
}

static struct piece last_part(struct piece name)
{
    const char *colon = memrchr(name.at, ':', name.length);
    return colon ? (struct piece){colon + 1, (int)(name.at + name.length - colon - 1)} : name;
}

static bool is_of_library(struct piece name)
{
    for (size_t i = 0; i < COUNT_OF(libraries); i++)
        if (starts_with(name.at, libraries[i]))
            return true;
    return starts_with(name.at, "__");
}

static bool is_users(struct piece name)
{
    for (size_t i = 0; i < COUNT_OF(plain_words); i++)
        if (starts_with(name.at, plain_words[i]) && (int)strlen(plain_words[i]) == name.length)
            return false;
    return !isdigit((unsigned char)*name.at) && *name.at != ':' && !is_of_library(name);
}

/* If a lambda in the function of that name follows, gives its number as in "#2". */
static struct piece lambda_number(struct piece name)
{
    const char *at = name.at + name.length;
    while (*at == '<' || *at == '(')
        at = after_brackets(at);
    at += starts_with(at, " const") ? strlen(" const") : 0;
    if (!starts_with(at, LAMBDA))
        return (struct piece){at};
    at = after_brackets(at + strlen(LAMBDA) - 1);
    return (struct piece){at, *at == '#' ? 1 + (int)strspn(at + 1, "0123456789") : 0};
}

/* The first name of the user's among template arguments, or an empty one. */
static struct piece find_users_name(struct piece arguments)
{
    for (const char *at = arguments.at; at < arguments.at + arguments.length;) {
        struct piece name = qualified_name(at);
        if (name.length && is_users(name))
            return name;
        at = name.at + (name.length ? name.length : *name.at != '\0');
    }
    return (struct piece){arguments.at};
}

/* Takes the text, and cuts it between characters. */
static struct short_name cut_to(char *text, int most)
{
    struct short_name name;
    int length = (int)strnlen(text, most + 1);
    bool is_long = length > most;
    for (length = is_long ? most - 3 : length; length && (text[length] & 0xc0) == 0x80;)
        length--;
    snprintf(name.text, sizeof name.text, "%.*s%s", length, text, is_long ? "..." : "");
    free(text);
    return name;
}

static struct short_name cut(char *text)
{
    return cut_to(text, SHORT_NAME_MAX);
}

struct short_name short_name(const char *name)
{
    struct piece function = qualified_name(name + (starts_with(name, "void ") ? 5 : 0));
    struct piece arguments = {function.at + function.length};
    if (*arguments.at == '<')
        arguments.length = (int)(after_brackets(arguments.at) - arguments.at);
    if (!function.length || (*arguments.at != '<' && *arguments.at != '('))
        return cut(xstrdup(name));

    struct piece inner = find_users_name(arguments), number = lambda_number(inner);
    struct piece own = last_part(function), other = last_part(inner);
    if (inner.length && number.length)
        return cut(xasprintf("%.*s lambda%.*s", other.length, other.at, number.length, number.at));
    if (inner.length && is_of_library(function))
        return cut(xasprintf("%.*s", inner.length, inner.at));
    if (function.length + arguments.length <= SHORT_NAME_MAX && !is_of_library(function))
        return cut(xasprintf("%.*s", function.length + arguments.length, function.at));
    /* Kokkos has one kernel, so its own work is told by the functor: Wrapper<Loop<Functor. */
    if (starts_with(function.at, "Kokkos::") && arguments.length) {
        struct piece loop = qualified_name(arguments.at + 1);
        if (loop.at[loop.length] == '<')
            own = last_part(qualified_name(loop.at + loop.length + 1));
    }
    if (is_of_library(function))
        return cut(xasprintf("%.*s::%.*s", (int)strcspn(function.at, ":<("), function.at,
                             own.length, own.at));
    own = function.length + 5 <= SHORT_NAME_MAX ? function : own;
    return cut(xasprintf("%.*s%s", own.length, own.at, arguments.length ? "<...>" : ""));
}

struct candidate {
    const char *full;
    struct short_name plain;
    size_t index;
};

static int compare_names(const void *a, const void *b)
{
    const struct candidate *x = a, *y = b;
    int order = strcmp(x->plain.text, y->plain.text);
    return order ? order : strcmp(x->full, y->full);
}

/* Where the full names of two neighbours begin to differ, or -1 if nothing must tell them apart. */
static int first_difference(const struct candidate *a, const struct candidate *b)
{
    int at = 0;
    while (a->full[at] && a->full[at] == b->full[at])
        at++;
    return strcmp(a->plain.text, b->plain.text) == 0 && a->full[at] != b->full[at] ? at : -1;
}

static bool is_in_word(char byte)
{
    return byte != ':' && is_in_name(byte);
}

/* The word at that place. At the end of a list it is the last word, and otherwise the next. */
static struct piece word_at(const char *name, int at)
{
    int step = strchr(">)}", name[at]) ? -1 : 1;
    while (at > 0 && !is_in_word(name[at]) && (step < 0 || name[at]))
        at += step;
    while (at > 0 && is_in_word(name[at - 1]))
        at--;
    struct piece word = {name + at};
    while (is_in_word(word.at[word.length]))
        word.length++;
    return word;
}

static struct short_name with_word(struct short_name name, struct piece word)
{
    enum { WORD_MAX = 18 };
    for (; word.length > 1 && *word.at == '_'; word.length--)
        word.at++;
    struct short_name own = cut_to(xasprintf("%.*s", word.length, word.at), WORD_MAX);
    name = cut_to(xstrdup(name.text), SHORT_NAME_MAX - (int)strlen(own.text) - (int)strlen(" ()"));
    return cut(xasprintf("%s (%s)", name.text, own.text));
}

struct short_name *short_names(const char *const *names, size_t count)
{
    struct candidate *sorted = xcalloc(count + 1, sizeof *sorted);
    struct short_name *result = xcalloc(count + 1, sizeof *result);
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct candidate){names[i], short_name(names[i]), i};
    qsort(sorted, count, sizeof *sorted, compare_names);
    for (size_t i = 0; i < count; i++) {
        const struct candidate *own = &sorted[i];
        int before = i ? first_difference(own, own - 1) : -1;
        int after = i + 1 < count ? first_difference(own, own + 1) : -1;
        int at = before > after ? before : after;
        result[own->index] = at < 0 ? own->plain : with_word(own->plain, word_at(own->full, at));
    }
    free(sorted);
    return result;
}
