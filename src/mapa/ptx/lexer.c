#include "mapa/ptx/lexer.h"

#include <errno.h>
#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool in_name(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$';
}

/* Stops at a comment that never ends. */
static const char *skip_blanks(const char *at, uint32_t *line)
{
    for (;;) {
        const char *end;
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            *line += *at++ == '\n';
        } else if (at[0] == '/' && at[1] == '/') {
            at = strchrnul(at, '\n');
        } else if (at[0] == '/' && at[1] == '*' && (end = strstr(at + 2, "*/"))) {
            for (; at < end + 2; at++)
                *line += *at == '\n';
        } else {
            return at;
        }
    }
}

/* Skips one modifier, such as .L2::128B. */
static const char *skip_modifier(const char *at)
{
    for (at++;; at += 2) {
        while (in_name(*at))
            at++;
        if (at[0] != ':' || at[1] != ':')
            return at;
    }
}

static const char *skip_word(const char *at)
{
    for (at++; in_name(*at);)
        at++;
    while (at[0] == '.' && in_name(at[1]))
        at = skip_modifier(at);
    return at;
}

static const char *scan_string(const char *at, struct token *token)
{
    for (at++; *at && *at != '"' && *at != '\n'; at++)
        at += at[0] == '\\' && at[1] && at[1] != '\n';
    token->kind = *at == '"' ? TOKEN_STRING : TOKEN_BAD;
    return at + (*at == '"');
}

static char *scan_decimal_float(const char *at, struct token *token)
{
    char *end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    double value = strtod_l(at, &end, plain);
    freelocale(plain);
    memcpy(&token->value, &value, sizeof value);
    token->kind = TOKEN_F64;
    return end;
}

static char *scan_digits(const char *at, int base, struct token *token)
{
    char *end;
    errno = 0;
    token->value = strtoull(at, &end, base);
    if (errno || !in_name(*at) || end == at)
        token->kind = TOKEN_BAD;
    return end;
}

static const char *scan_number(const char *at, struct token *token)
{
    int prefix = at[0] == '0' ? at[1] | 0x20 : 0;
    const char *end = at + strspn(at, "0123456789");
    if (prefix == 'f' || prefix == 'd') {
        token->kind = prefix == 'f' ? TOKEN_F32 : TOKEN_F64;
        end = scan_digits(at + 2, 16, token);
        if (end - at != (prefix == 'f' ? 10 : 18))
            token->kind = TOKEN_BAD;
    } else if (*end == '.' || (*end | 0x20) == 'e') {
        end = scan_decimal_float(at, token);
    } else {
        token->kind = TOKEN_INTEGER;
        end = prefix == 'b' ? scan_digits(at + 2, 2, token) : scan_digits(at, 0, token);
        end += *end == 'U';
    }
    for (; in_name(*end); end++)
        token->kind = TOKEN_BAD;
    return end;
}

struct token token_after(const struct token *previous)
{
    struct token token = {.line = previous->line};
    const char *at = skip_blanks(previous->text + previous->length, &token.line), *end = at;
    if (!*at) {
        token.kind = TOKEN_END;
    } else if (is_digit(*at)) {
        end = scan_number(at, &token);
    } else if (in_name(*at) || *at == '%') {
        token.kind = TOKEN_WORD;
        end = skip_word(at);
    } else if (*at == '.' && in_name(at[1])) {
        token.kind = TOKEN_DIRECTIVE;
        end = skip_modifier(at);
    } else if (*at == '"') {
        end = scan_string(at, &token);
    } else {
        token.kind = *at > ' ' && *at <= '~' ? TOKEN_MARK : TOKEN_BAD;
        end = at[0] == '/' && at[1] == '*' ? strchr(at, '\0') : at + 1;
    }
    token.text = at;
    token.length = end - at;
    return token;
}
