/* An expression as a sum of multiples, for reading: like terms are joined, and widths left out. */
#pragma once

#include "mapa/profile/model.h"

enum { TERMS_MAX = 48 };

struct term {
    int64_t times;
    int node;
    bool is_thread; /* it stands for blockIdx*blockDim + threadIdx, and the node is the last */
};

struct sum {
    int count;
    struct term terms[TERMS_MAX];
    int64_t constant;
    bool partial; /* it was too long, and lacks terms */
};

/* The node under any changes of width. */
int sum_bare(const struct profile *profile, int node);

/* Whether sum_of takes the node apart. */
bool sum_splits(const struct profile *profile, int node);

void sum_of(const struct profile *profile, int node, struct sum *sum);
void sum_remove(struct sum *sum, int index);

/* Finds the terms that make up a thread's index in the grid, and joins them. */
void sum_join_threads(const struct profile *profile, struct sum *sum);
