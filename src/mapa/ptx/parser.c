/* The parser's view of the tokens. */
#include "mapa/ptx/parser.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void parser_fail(struct parser *p, const char *format, ...)
{
    if (p->failed)
        return;
    char text[sizeof p->error.text];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    fail(&p->error, "PTX line %u: %s", p->token.line, text);
    p->failed = true;
    p->token.kind = TOKEN_END;
    p->token.length = 0;
}

void parser_expected(struct parser *p, const char *what)
{
    int length = p->token.length < 40 ? (int)p->token.length : 40;
    if (p->token.kind == TOKEN_END)
        parser_fail(p, "expected %s, but the text ends", what);
    else
        parser_fail(p, "expected %s, not '%.*s'", what, length, p->token.text);
}

uint32_t parser_offset(const struct parser *p)
{
    return p->token.text - p->module->public.text;
}

void parser_advance(struct parser *p)
{
    if (p->failed)
        return;
    p->previous_end = parser_offset(p) + p->token.length;
    p->token = token_after(&p->token);
}

bool parser_at(const struct parser *p, const char *text)
{
    return p->token.text[0] == text[0] && p->token.length == strlen(text) &&
           memcmp(p->token.text, text, p->token.length) == 0;
}

bool parser_accept(struct parser *p, const char *text)
{
    if (!parser_at(p, text))
        return false;
    parser_advance(p);
    return true;
}

void parser_expect(struct parser *p, const char *text)
{
    if (parser_accept(p, text))
        return;
    char quoted[32];
    snprintf(quoted, sizeof quoted, "'%s'", text);
    parser_expected(p, quoted);
}

uint64_t parser_integer(struct parser *p, uint64_t limit)
{
    uint64_t value = p->token.value;
    if (p->token.kind != TOKEN_INTEGER)
        parser_expected(p, "an integer");
    else if (value > limit)
        parser_fail(p, "%" PRIu64 " is over the limit of %" PRIu64, value, limit);
    parser_advance(p);
    return p->failed ? 0 : value;
}

const char *parser_take(struct parser *p, enum token_kind kind, const char *what)
{
    if (p->token.kind != kind)
        parser_expected(p, what);
    const char *text = arena_copy(&p->module->arena, p->token.text, p->token.length);
    parser_advance(p);
    return text;
}

/* Skips to just after the next ';' or '}' that is outside all braces. */
void parser_skip_statement(struct parser *p)
{
    size_t depth = 0;
    while (p->token.kind != TOKEN_END) {
        bool closes = depth && parser_at(p, "}"), ends = closes || parser_at(p, ";");
        depth = depth + parser_at(p, "{") - closes;
        parser_advance(p);
        if (ends && !depth)
            return;
    }
    parser_expected(p, depth ? "'}'" : "';'");
}

bool parser_within_nesting(struct parser *p, unsigned depth)
{
    if (depth > PTX_MAX_NESTING)
        parser_fail(p, "nested more than %d deep", PTX_MAX_NESTING);
    return !p->failed;
}
