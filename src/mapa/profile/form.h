/* Affine forms: a constant plus multiples of variables. */
#pragma once

#include "mapa/profile/range.h"

#define FORM_MAX_TERMS 14

struct term {
    int64_t factor; /* never 0 */
    int variable;
};

/* The terms are sorted by variable. The last is the leading one. */
struct form {
    wide constant;
    int count;
    struct term terms[FORM_MAX_TERMS];
};

struct form form_constant(wide constant);
struct form form_variable(int variable);

/*
 * These two set `sum`, which may be an operand, to a * a_times + b * b_times: exactly, or modulo
 * 2^bits. They return false, and leave it alone, if the result does not fit in a form.
 */
bool form_combine(struct form *sum, const struct form *a, int64_t a_times, const struct form *b,
                  int64_t b_times);
bool form_combine_modulo(struct form *sum, const struct form *a, int64_t a_times,
                         const struct form *b, int64_t b_times, int bits);

/* Adds a term whose variable is above all that the form has. False if it does not fit. */
bool form_append(struct form *form, int variable, wide factor);

void form_negate(struct form *form);

/* Divides the factors by their greatest common divisor and returns that. Drops the constant. */
int64_t form_make_primitive(struct form *form);

bool form_same_terms(const struct form *a, const struct form *b);

/* Of two numbers that are not negative. */
int64_t common_divisor(int64_t a, int64_t b);
