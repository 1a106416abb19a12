/* Finds the divisions and remainders that compilers write in other ways. */
#pragma once

#include "mapa/profile/model.h"

struct division {
    int dividend, divisor; /* nodes; the divisor is NONE where it is `constant` */
    int64_t constant;
    bool remainder;
};

bool division_of(const struct profile *profile, int node, struct division *division);
