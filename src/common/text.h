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

/* The length of the UTF-8 character at `text` if it could steer a terminal, or 0. */
static inline int control_length(const unsigned char *text)
{
    if (text[0] < ' ' || text[0] == 0x7f)
        return 1;
    if (text[0] == 0xc2 && text[1] >= 0x80 && text[1] < 0xa0)
        return 2;
    /* U+2028 to U+202E and U+2066 to U+2069 break lines, or reverse the text. */
    return text[0] == 0xe2 && ((text[1] == 0x80 && text[2] >= 0xa8 && text[2] <= 0xae) ||
                               (text[1] == 0x81 && text[2] >= 0xa6 && text[2] <= 0xa9))
               ? 3
               : 0;
}

/* A copy of UTF-8 text with '?' for each such character. The caller frees it. */
static inline char *text_for_terminal(const char *text)
{
    char *plain = xstrdup(text), *to = plain;
    while (*text) {
        int length = control_length((const unsigned char *)text);
        *to++ = length ? '?' : *text;
        text += length ? length : 1;
    }
    *to = '\0';
    return plain;
}
