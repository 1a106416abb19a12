/* Slurm's lists of hosts, such as "n[1-4]". */
#pragma once

#include <stdbool.h>

#include "common/alloc.h"

typedef VEC(char *) host_list;

/* The names in a list, in its order. One that is NULL or malformed has none. */
host_list hosts_expand(const char *list);
bool hosts_hold(const host_list *hosts, const char *name);
void hosts_free(host_list *hosts);
