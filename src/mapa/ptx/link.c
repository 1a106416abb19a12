/* This only finds where top-level statements begin and end. The parser judges what is in them. */
#include "mapa/ptx/link.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "common/map.h"
#include "mapa/ptx/lexer.h"

/* The strongest definition of a public name is the one that stays. */
enum linkage { PRIVATE, DECLARED, WEAK, STRONG };

struct statement {
    unsigned unit;
    enum linkage linkage;
    bool function;
    struct token first, name; /* the name's length is 0 if it declares none */
    const char *value, *end;  /* value: where its body or its "=" begins, or NULL */
};

struct name {
    unsigned unit;  /* the first that has it */
    bool contested; /* another has it too */
    bool declared;  /* in the output so far */
    const struct statement *definition;
};

struct linker {
    VEC(struct statement) statements;
    struct map names;   /* of struct name */
    struct map renamed; /* the names of the current unit that get a suffix */
    FILE *out;
};

static bool is(const struct token *token, const char *text)
{
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

static enum linkage linkage_of(const struct token *first)
{
    if (is(first, ".visible"))
        return STRONG;
    if (is(first, ".weak") || is(first, ".common"))
        return WEAK;
    return is(first, ".extern") ? DECLARED : PRIVATE;
}

/* The directives that end without a semicolon or a brace. */
static bool is_line(const struct token *first)
{
    return is(first, ".version") || is(first, ".target") || is(first, ".address_size") ||
           is(first, ".file");
}

static struct statement scan_line(struct token *token)
{
    struct statement statement = {.first = *token};
    do {
        statement.end = token->text + token->length;
        *token = token_after(token);
    } while (token->kind != TOKEN_END && token->kind != TOKEN_DIRECTIVE);
    return statement;
}

static struct statement scan_definition(struct token *token)
{
    struct statement s = {.first = *token, .linkage = linkage_of(token)};
    bool named = !is(token, ".section") && !is(token, ".alias"), shared = false, done = false;
    bool initialised = false;
    for (int depth = 0; !done && token->kind != TOKEN_END; *token = token_after(token)) {
        s.function |= is(token, ".func") || is(token, ".entry");
        shared |= is(token, ".shared");
        initialised |= !depth && is(token, "=");
        if (!depth && named && !s.name.length && token->kind == TOKEN_WORD)
            s.name = *token;
        if (!depth && !s.value && (is(token, "{") || is(token, "=")))
            s.value = token->text;
        depth += is(token, "(") + is(token, "{") - is(token, ")") - is(token, "}");
        done = depth <= 0 && (is(token, ";") || (is(token, "}") && !initialised));
        s.end = token->text + token->length;
    }
    /* All dynamic shared memory has one address whatever its name, but not one alignment. */
    if (shared && s.linkage == DECLARED && s.name.length &&
        strncmp(s.name.text + s.name.length, "[]", 2) == 0)
        s.linkage = PRIVATE;
    if (s.function && !s.value && s.linkage != PRIVATE)
        s.linkage = DECLARED;
    return s;
}

/* Returns the number of units. */
static unsigned scan(struct linker *linker, const char *text)
{
    unsigned units = 0;
    struct token token = token_after(&(struct token){.text = text, .line = 1});
    while (token.kind != TOKEN_END) {
        units += is(&token, ".version");
        struct statement statement = is_line(&token) ? scan_line(&token) : scan_definition(&token);
        statement.unit = units;
        VEC_PUSH(linker->statements, statement);
    }
    return units;
}

static struct name *name_of(struct linker *linker, const struct statement *statement)
{
    const struct token *token = &statement->name;
    struct name *name = map_get(&linker->names, token->text, token->length);
    if (!name) {
        name = xmemdup(&(struct name){statement->unit}, sizeof *name);
        map_put(&linker->names, token->text, token->length, name);
    }
    return name;
}

static void resolve(struct linker *linker)
{
    VEC_EACH (statement, linker->statements) {
        struct name *name = name_of(linker, statement);
        name->contested |= name->unit != statement->unit;
        if (statement->linkage > (name->definition ? name->definition->linkage : DECLARED))
            name->definition = statement;
    }
}

static void begin_unit(struct linker *linker, const struct statement *first)
{
    map_clear(&linker->renamed, NULL);
    const struct statement *end = linker->statements.at + linker->statements.count;
    for (const struct statement *s = first; s < end && s->unit == first->unit; s++) {
        if (s->name.length && s->linkage == PRIVATE && name_of(linker, s)->contested)
            map_put(&linker->renamed, s->name.text, s->name.length, linker);
    }
}

static void copy(struct linker *linker, const char *from, const char *end, unsigned unit)
{
    struct token token = token_after(&(struct token){.text = from});
    for (; token.kind != TOKEN_END && token.text < end; token = token_after(&token)) {
        const char *dot = memchr(token.text, '.', token.length);
        size_t stem = dot ? (size_t)(dot - token.text) : token.length;
        if (token.kind != TOKEN_WORD || !map_get(&linker->renamed, token.text, stem))
            continue;
        fwrite(from, 1, token.text + stem - from, linker->out);
        fprintf(linker->out, "$unit%u", unit);
        from = token.text + stem;
    }
    fwrite(from, 1, end - from, linker->out);
}

static void copy_newlines(struct linker *linker, const char *from, const char *end)
{
    for (; from < end; from++) {
        if (*from == '\n')
            fputc('\n', linker->out);
    }
}

/* A definition that gives way to a later one still declares the name for its own unit. */
static void print_statement(struct linker *linker, const struct statement *s)
{
    struct name *name = name_of(linker, s);
    if (s->linkage == PRIVATE || s == name->definition) {
        copy(linker, s->first.text, s->end, s->unit);
    } else if (name->declared) {
        copy_newlines(linker, s->first.text, s->end);
    } else {
        const char *cut = s->value ? s->value : s->end;
        fputs(".extern", linker->out);
        copy(linker, s->first.text + s->first.length, cut, s->unit);
        fputs(s->value ? ";" : "", linker->out);
        copy_newlines(linker, cut, s->end);
    }
    name->declared |= s->linkage != PRIVATE;
}

static char *print_units(struct linker *linker, const char *at)
{
    char *text;
    size_t size;
    linker->out = open_memstream(&text, &size);
    if (!linker->out)
        log_fatal("out of host memory");
    VEC_EACH (statement, linker->statements) {
        if (is(&statement->first, ".version"))
            begin_unit(linker, statement);
        fwrite(at, 1, statement->first.text - at, linker->out);
        print_statement(linker, statement);
        at = statement->end;
    }
    if (ferror(linker->out) || fclose(linker->out) != 0)
        log_fatal("out of host memory");
    return text;
}

char *link_units(const char *text)
{
    const char *first = strstr(text, ".version");
    if (!first || !strstr(first + 1, ".version"))
        return NULL;
    struct linker linker = {0};
    char *linked = NULL;
    if (scan(&linker, text) > 1) {
        resolve(&linker);
        linked = print_units(&linker, text);
    }
    VEC_FREE(linker.statements);
    map_clear(&linker.names, free);
    map_clear(&linker.renamed, NULL);
    return linked;
}
