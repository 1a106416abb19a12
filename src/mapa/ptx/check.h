/* The PTX that check mode adds to a rewritten kernel; see common/check_table.h. */
#pragma once

#include <stdio.h>

#include "mapa/ptx/ptx.h"

/* Every name that the rewriter makes up has this in it. */
#define REWRITE_PREFIX "__rhac_"

/* An instruction's access to what may be global memory. */
struct checked_access {
    const struct ptx_operand *address; /* NULL if it makes none */
    const struct ptx_operand *limit;   /* of a cp.async: its bytes, or a predicate for none */
    unsigned size;
    bool write, generic;
};

/* Fails for an instruction that may touch global memory in a way that is not known here. */
int check_find_access(const struct ptx_instruction *instruction, struct checked_access *access);

/* The function that tests an access. It lets the kernel read the `own` variables, by index. */
void check_print_function(FILE *out, const struct ptx_module *module, const bool *own);

/* Tests an access, in a scope of its own. `base` stands for the first item of its address. */
void check_print_call(FILE *out, const struct ptx_module *module,
                      const struct ptx_instruction *instruction,
                      const struct checked_access *access, const char *base);

/* A kernel's directives, such that the tests cannot make its blocks too large to launch. */
void check_print_directives(FILE *out, const struct ptx_function *kernel);
