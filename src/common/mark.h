/* The byte order mark, which some editors put before UTF-8 text. */
#pragma once

#include <string.h>

static inline const char *text_after_mark(const char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}
