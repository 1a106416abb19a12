/* A kernel's name as its author would say it. C++ templates make names of thousands of letters. */
#pragma once

#include <stddef.h>

enum { SHORT_NAME_MAX = 44 }; /* bytes */

struct short_name {
    char text[SHORT_NAME_MAX + 1];
};

/* `name` is demangled, and UTF-8. Text that is no function's name is only cut to the length. */
struct short_name short_name(const char *name);

/*
 * The short names of several kernels, which the caller frees. Those that would be alike also get
 * the first word in which their full names differ, as in "fill (double)".
 */
struct short_name *short_names(const char *const *names, size_t count);
