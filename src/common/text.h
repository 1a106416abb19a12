/* Names and other text of the user's, made fit to show. Callers link Jansson or libstdc++. */
#pragma once

#include <jansson.h>
#include <string.h>

#include "common/alloc.h"

/* From the C++ runtime. NOLINTNEXTLINE(bugprone-reserved-identifier) */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

/* A kernel's name as it is in the source. The caller frees it. */
static inline char *demangle(const char *symbol)
{
    /* Without the prefix, a kernel named f would come out as "float". */
    char *name = strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, NULL) : NULL;
    return name ? name : xstrdup(symbol);
}

/* JSON is UTF-8, which a file name need not be. NULL gives null. */
static inline json_t *text_to_json(const char *text)
{
    if (!text)
        return json_null();
    json_t *json = json_string(text);
    if (json)
        return json;
    char *ascii = xstrdup(text);
    for (char *c = ascii; *c; c++) {
        if (*c & 0x80)
            *c = '?';
    }
    json = json_string(ascii);
    free(ascii);
    return json;
}
