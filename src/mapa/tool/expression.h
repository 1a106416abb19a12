/* A profile's nodes as text. It leaves out widths and signs: it is for reading, the JSON is exact.
 */
#pragma once

#include <stdio.h>

#include "mapa/tool/describe.h"
#include "mapa/tool/sum.h"

/* Without a glossary, shared nodes are written out at each use, so a text could be of any length.
 */
enum { MAX_NODES_SHOWN = 150 };

enum precedence { ANY, CHOICE, EITHER, BOTH, RELATION, BITWISE, SUM, PRODUCT, ATOM };

struct printer {
    const struct profile *profile;
    struct glossary *glossary; /* or NULL */
    FILE *out;
    char *text;
    size_t size;
    int shown, depth;
};

void printer_start(struct printer *printer, const struct profile *profile,
                   struct glossary *glossary);

/* Returns the text, which the caller frees. */
char *printer_finish(struct printer *printer);

/* These add brackets where the context binds more tightly. */
void print_node(struct printer *printer, int node, enum precedence context, bool negate);
void print_sum(struct printer *printer, struct sum *sum, enum precedence context);
