/* Host allocation that ends the process when memory runs out, and growable arrays. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#include "common/log.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define EXPORT __attribute__((visibility("default")))

__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xmemdup(const void *data, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xasprintf(const char *format, ...) PRINTF_LIKE(1);

/* Returns `items`, moved if need be, with room for `needed` items. */
__attribute__((returns_nonnull)) void *xgrow(void *items, size_t *capacity, size_t needed,
                                             size_t size);

/* An array that starts as all zeros: `VEC(int) v = {0}`. */
#define VEC(type)               \
    struct {                    \
        type *at; /* NOLINT */  \
        size_t count, capacity; \
    }

#define VEC_RESERVE(v, needed) ((v).at = xgrow((v).at, &(v).capacity, (needed), sizeof *(v).at))
#define VEC_PUSH(v, ...) (VEC_RESERVE(v, (v).count + 1), (v).at[(v).count++] = (__VA_ARGS__))
#define VEC_LAST(v) ((v).at[(v).count - 1])
#define VEC_FREE(v) (free((v).at), (v).at = NULL, (v).count = (v).capacity = 0)

/* Declares `item`, a pointer to each element in turn. The array must not grow meanwhile. */
#define VEC_EACH(item, v) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (__typeof__(&*(v).at) item = (v).at; item && item < (v).at + (v).count; item++)
