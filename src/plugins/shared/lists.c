#include "plugins/shared/lists.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"

#define DIGITS "0123456789"

int parse_count(const char *text)
{
    if (!*text || text[strspn(text, DIGITS)])
        return -1;
    long value = strtol(text, NULL, 10);
    return value <= MAX_COUNT ? (int)value : -1;
}

/* Moves `list` past its first entry and returns that entry's length. Brackets may hold commas. */
static size_t next_entry(const char **list)
{
    const char *start = *list;
    size_t length = 0;
    for (int depth = 0; start[length] && (depth > 0 || start[length] != ','); length++)
        depth += (start[length] == '(') - (start[length] == ')');
    *list += length + (start[length] == ',');
    return length;
}

bool list_holds(const char *list, const char *name)
{
    for (const char *entry = list; *list; entry = list)
        if (next_entry(&list) == strlen(name) && strncmp(entry, name, strlen(name)) == 0)
            return true;
    return false;
}

/* What follows the name in an entry, or NULL if the entry is for another resource. */
static const char *after_name(const char *entry, const char *name)
{
    if (strncmp(entry, "gres:", 5) == 0 || strncmp(entry, "gres/", 5) == 0)
        entry += 5;
    size_t length = strcspn(entry, ":=(,");
    return length == strlen(name) && strncmp(entry, name, length) == 0 ? entry + length : NULL;
}

/* A field is a count, such as 2 or 1K, or else a type, which may start with digits as well. */
static long field_count(const char *field, size_t length)
{
    size_t digits = strspn(field, DIGITS);
    if (digits == 0 || digits + 1 < length)
        return -1;
    long count = strtol(field, NULL, 10);
    if (count > MAX_COUNT || digits == length)
        return count;
    int suffix = toupper((unsigned char)field[digits]);
    return suffix == 'K' ? count * 1024 : strchr("MGTP", suffix) ? MAX_COUNT + 1 : -1;
}

static void add_entry(struct gres_sum *sum, const char *fields)
{
    long count = 1;
    sum->type[0] = '\0';
    while (*fields == ':' || *fields == '=') {
        size_t length = strcspn(++fields, ":=(,");
        bool last = fields[length] != ':' && fields[length] != '=';
        if (last && field_count(fields, length) >= 0)
            count = field_count(fields, length);
        else
            snprintf(sum->type, sizeof sum->type, "%.*s", (int)length, fields);
        fields += length;
    }
    sum->entries++;
    sum->count = count > MAX_COUNT - sum->count ? MAX_COUNT + 1 : sum->count + (int)count;
}

struct gres_sum gres_sum(const char *list, const char *name)
{
    struct gres_sum sum = {0};
    for (; list && *list; next_entry(&list)) {
        const char *fields = after_name(list, name);
        if (fields)
            add_entry(&sum, fields);
    }
    return sum;
}

char *gres_without(const char *list, const char *name)
{
    char *rest = xcalloc(strlen(list) + 1, 1), *end = rest;
    for (const char *entry = list; *list; entry = list) {
        size_t length = next_entry(&list);
        if (after_name(entry, name))
            continue;
        if (end > rest)
            *end++ = ',';
        end = mempcpy(end, entry, length);
    }
    return rest;
}
