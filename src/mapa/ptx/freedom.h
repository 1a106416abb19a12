/* What vary.c needs to know of a kernel's instructions. */
#pragma once

#include "mapa/ptx/vary.h"

/* A loop without branches, whose last instruction goes back while `counter` is not at `bound`. */
struct counted_loop {
    const struct ptx_instruction *first, *last;
    const struct ptx_operand *counter, *bound;
    int64_t step;
    unsigned bits;
    const char *order; /* the type in which the counter is below the bound, or NULL if unequal */
};

/* Whether the instruction closes such a loop, and one that is worth unrolling. */
bool freedom_loop(const struct ptx_module *module, const struct ptx_function *kernel,
                  const struct ptx_instruction *last, struct counted_loop *loop);
