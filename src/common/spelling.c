#include "common/spelling.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define PREFIX "RHAC_"

enum { PREFIX_LENGTH = sizeof PREFIX - 1, NAME_MAX_LENGTH = 40, SHORTEST_STEM = 3 };

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool spelling_is_stray(const char *entry)
{
    if (strncasecmp(entry, PREFIX, PREFIX_LENGTH) != 0 || starts_with(entry, PREFIX "JOB_") ||
        starts_with(entry, PREFIX "TEST_"))
        return false;
    for (const struct setting *s = setting_table; s < setting_table + SETTING_COUNT; s++)
        if (starts_with(entry, s->variable) && strcspn(entry, "=") == strlen(s->variable))
            return false;
    return true;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The fewest letters to add, drop, change, or swap with a neighbour. */
static size_t distance(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b), d[NAME_MAX_LENGTH + 1][NAME_MAX_LENGTH + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            d[i][j] = i && j ? least(d[i - 1][j - 1] + (a[i - 1] != b[j - 1]),
                                     least(d[i - 1][j], d[i][j - 1]) + 1)
                             : i + j;
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                d[i][j] = least(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[rows][columns];
}

/* What follows the prefix, in capitals, and cut where it is too long to be near a setting. */
static void take_stem(char *stem, const char *entry)
{
    size_t length = least(strcspn(entry, "=") - PREFIX_LENGTH, NAME_MAX_LENGTH);
    for (size_t i = 0; i < length; i++)
        stem[i] = (char)toupper((unsigned char)entry[PREFIX_LENGTH + i]);
    stem[length] = '\0';
}

const struct setting *spelling_suggest(const char *entry)
{
    if (!spelling_is_stray(entry))
        return NULL;
    char typed[NAME_MAX_LENGTH + 1], known[NAME_MAX_LENGTH + 1];
    take_stem(typed, entry);
    if (strlen(typed) < SHORTEST_STEM)
        return NULL;
    const struct setting *best = NULL;
    size_t allowed = strlen(typed) > 4 ? 2 : 1, best_distance = SIZE_MAX;
    for (const struct setting *s = setting_table; s < setting_table + SETTING_COUNT; s++) {
        take_stem(known, s->variable);
        size_t edits = distance(typed, known);
        /* As in RHAC_MEM and RHAC_CACHE_DIR. */
        bool alike = edits <= allowed || starts_with(known, typed) || starts_with(typed, known);
        if (alike && edits < best_distance) {
            best = s;
            best_distance = edits;
        }
    }
    return best;
}

void spelling_warn(void)
{
    for (char **entry = environ; *entry; entry++) {
        const struct setting *meant = spelling_suggest(*entry);
        if (meant)
            log_line("%.*s is not a setting, and is ignored: did you mean %s?",
                     (int)strcspn(*entry, "="), *entry, meant->variable);
    }
}
