/* Visits the accesses that a box may make, each with the bounds of its address. */
#pragma once

#include "mapa/profile/evaluator.h"

struct walk {
    /* Called once for each case of an access. `address` is NULL if it has no useful bounds. */
    int (*visit)(struct walk *walk, const struct access *access, const struct form *address,
                 struct range span);
    void *context;
    const bool *scopes, *accesses; /* which to visit, or NULL for all */
    struct error *error;

    struct evaluator e;
    /* As in struct footprint. */
    double work, iterations;
    bool is_guess;
    uint64_t steps;
};

int walk_box(struct walk *walk, const struct subject *subject, const struct inspection *inspection);
