#include "common/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifdef RHAC_ASAN
/*
 * Jobs may clear the environment, and RHAC's libraries load into programs that were built without
 * the sanitizer, whose leaks are not RHAC's. Fibers would each get a fake stack.
 */
#include <sanitizer/asan_interface.h>

EXPORT const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0:detect_leaks=0:detect_stack_use_after_return=0:"
           "allocator_may_return_null=1";
}
#endif

static void *checked(void *memory)
{
    if (!memory)
        log_fatal("out of host memory");
    return memory;
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = checked(malloc(size ? size : 1));
    return size ? memcpy(copy, data, size) : copy;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return checked(length < 0 ? NULL : text);
}

void *xgrow(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (items && needed <= *capacity)
        return items;
    size_t doubled = *capacity < 4 ? 8 : *capacity * 2;
    *capacity = needed > doubled ? needed : doubled;
    return checked(reallocarray(items, *capacity, size));
}
