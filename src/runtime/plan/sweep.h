/*
 * Cuts an allocation into cells: bytes that all have the same holders and the same uses. Where
 * strides are in force it visits one period only, whatever the number of rows.
 */
#pragma once

#include "runtime/plan/layout.h"
#include "runtime/plan/use.h"

/* The addresses between two cuts. `period` is end - start where nothing repeats. */
struct stretch {
    uint64_t start, end, period;
};

/* [start, end) in the stretch's first period, and its repeats. */
struct cell {
    struct stretch stretch;
    uint64_t start, end;
    const struct rankset *holders;
};

struct sweeper {
    /* A use comes into force (+1), or leaves it (-1). */
    void (*count)(struct sweeper *self, const struct use *use, int change);
    /* Cells come in the order of their starts. A failure ends the sweep. */
    int (*visit)(struct sweeper *self, const struct cell *cell, struct error *error);
    /* If there is one, it gets each band that no use touches, in the place of that band's cells. */
    void (*pass)(struct sweeper *self, const struct layout *layout, const struct band *band);
};

/* It also fails if strides combine to a pattern that is too fine to track. */
int sweep(const struct layout *layout, const use_list *uses, struct sweeper *sweeper,
          struct error *error);

/* The cell's whole rows and, if the stretch ends inside one, the rest. Returns how many. */
int cell_regions(const struct cell *cell, struct region regions[2]);

/* Ranks with at least one use in force, and how many each has. Starts as all zeros. */
struct tally {
    struct rankset ranks;
    unsigned members;
    unsigned uses[HOLDERS];
};

void tally_change(struct tally *tally, unsigned rank, int change);
