/* What the fuzzers share. contrib/fuzz.sh runs them. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "mapa/profile/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A property that must hold for every input. */
#define MUST(condition)    \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* A copy up to the first NUL, with no slack after it. The caller frees it. */
static inline char *text_of(const uint8_t *data, size_t size)
{
    return xasprintf("%.*s", (int)size, size ? (const char *)data : "");
}

/* use.c: does with a profile all that the daemon does, for a launch that follows from `seed`. */
void use_profile(const struct profile *profile, uint64_t seed);
