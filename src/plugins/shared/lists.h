/* Numbers and lists as Slurm writes them. */
#pragma once

#include <stdbool.h>

/* The most GPUs or CPUs that can be asked for. Slurm keeps some such counts in 16 bits. */
#define MAX_COUNT 65000

/* The value of a plain decimal number up to MAX_COUNT, or else -1. */
int parse_count(const char *text);

/* Whether a list separated by commas holds `name`. */
bool list_holds(const char *list, const char *name);

/* What a list such as "gres/gpu:a100:2,rhac:4(S:0,1)" says of one resource. */
struct gres_sum {
    int entries;
    int count;     /* at most MAX_COUNT + 1 */
    char type[64]; /* of the last entry; empty if it has none */
};

/* A NULL list is empty. */
struct gres_sum gres_sum(const char *list, const char *name);

/* The list without that resource's entries. The caller frees it. */
char *gres_without(const char *list, const char *name);
