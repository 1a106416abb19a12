/* Cuts PTX text into tokens. */
#pragma once

#include <stdint.h>

enum token_kind {
    TOKEN_END,
    TOKEN_BAD,
    TOKEN_WORD,      /* a name with whatever dots follow: ld.global.f32, %tid.x */
    TOKEN_DIRECTIVE, /* .reg */
    TOKEN_INTEGER,
    TOKEN_F32,
    TOKEN_F64,
    TOKEN_STRING, /* with its quotes */
    TOKEN_MARK,   /* one character of punctuation */
};

struct token {
    enum token_kind kind;
    const char *text;
    uint32_t length, line;
    uint64_t value; /* of a number: an integer, or the bits of a float */
};

/* The token that follows `previous`. Start with one of length 0 on line 1. */
struct token token_after(const struct token *previous);
