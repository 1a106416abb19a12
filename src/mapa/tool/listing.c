#include "mapa/tool/listing.h"

#include <stdarg.h>

#include "common/advice.h"
#include "common/names.h"
#include "common/text.h"
#include "mapa/tool/describe.h"
#include "mapa/tool/spread.h"

enum { DEPTH_SHOWN = 16, SOURCE_WIDTH_MAX = 32, WIDE_ARRAYS_SHOWN = 4 };

static const char WITHOUT_LINEINFO[] = "PTX line ";

static struct {
    unsigned kernels, splittable, scaling;
    bool lacks_lines; /* some kernel has none */
} totals;

/* One pass over a kernel's accesses, which stand under their guards and loops as in a program. */
struct listing {
    const struct profile *profile;
    struct glossary glossary;
    int source_width;
    VEC(int) path, next; /* the scopes around the last access and the next, innermost first */
    bool *headed;        /* by loop */
};

/* Names come from the binary, and must not steer the terminal. */
PRINTF_LIKE(1) static void line(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        log_fatal("out of host memory");
    va_end(args);
    json_t *utf8 = text_to_json(text);
    char *plain = text_for_terminal(json_string_value(utf8));
    puts(plain);
    free(plain);
    json_decref(utf8);
    free(text);
}

static void extend(char **text, const char *joint, const char *word)
{
    char *longer = xasprintf("%s%s%s", *text, joint, word);
    free(*text);
    *text = longer;
}

/* Takes the text. */
static void row(const struct listing *listing, const char *source, int depth, char *text)
{
    if (!listing->glossary.counting)
        line("  %-*s  %*s%s", listing->source_width, source,
             2 * (depth < DEPTH_SHOWN ? depth : DEPTH_SHOWN), "", text);
    free(text);
}

/* Returns the depth inside the scope. */
static int enter(struct listing *listing, int index, int depth, bool is_new)
{
    const struct profile *profile = listing->profile;
    const struct scope *scope = &profile->scopes.at[index];
    int outer = scope->parent == NONE ? NONE : profile->scopes.at[scope->parent].loop;
    bool repeats = scope->loop != NONE && scope->loop != outer;
    if (repeats && is_new) {
        char *text =
            describe_value(profile, &listing->glossary, profile->loops.at[scope->loop].repeat);
        row(listing, "", depth,
            xasprintf("for k%d = 0, 1, ..., going on if %s:", scope->loop, text));
        listing->headed[scope->loop] = true;
        free(text);
    }
    if (scope->condition != NONE && is_new) {
        char *text = describe_value(profile, &listing->glossary, scope->condition);
        row(listing, "", depth + repeats, xasprintf("if %s:", text));
        free(text);
    }
    return depth + repeats + (scope->condition != NONE);
}

static int enter_scopes(struct listing *listing, int innermost)
{
    listing->next.count = 0;
    for (int i = innermost; i != NONE; i = listing->profile->scopes.at[i].parent)
        VEC_PUSH(listing->next, i);
    int depth = 0;
    for (size_t level = 1; level <= listing->next.count; level++) {
        int scope = listing->next.at[listing->next.count - level];
        bool is_new =
            level > listing->path.count || listing->path.at[listing->path.count - level] != scope;
        depth = enter(listing, scope, depth, is_new);
    }
    listing->path.count = 0;
    VEC_EACH (scope, listing->next)
        VEC_PUSH(listing->path, *scope);
    return depth;
}

static void list_access(struct listing *listing, const struct access *access)
{
    const struct profile *profile = listing->profile;
    int depth = enter_scopes(listing, access->scope);
    char *text = describe_target(profile, &listing->glossary, access);
    const char *joint = " as v";
    VEC_EACH (index, profile->indices) {
        unsigned name = listing->glossary.nodes[index->node].name;
        if (&profile->accesses.at[index->access] != access || !name)
            continue;
        char number[16];
        snprintf(number, sizeof number, "%u", name);
        extend(&text, joint, number);
        joint = ", v";
    }
    row(listing, access->source ? access->source : "", depth, text);
}

static void list_accesses(struct listing *listing)
{
    const struct profile *profile = listing->profile;
    listing->path.count = 0;
    VEC_EACH (access, profile->accesses)
        list_access(listing, access);
    /* A loop's condition mentions no later loop. */
    for (int loop = (int)profile->loops.count - 1; loop >= 0; loop--) {
        if (!listing->glossary.loops[loop] || listing->headed[loop])
            continue;
        char *text = describe_value(profile, &listing->glossary, profile->loops.at[loop].repeat);
        if (!listing->glossary.counting)
            line("  k%d counts from 0 in a loop that goes on if %s", loop, text);
        free(text);
    }
}

static void list_names(const struct glossary *glossary)
{
    for (int axis = 0; axis < 3; axis++)
        if (glossary->axes[axis])
            line("  %c = blockIdx.%c*blockDim.%c + threadIdx.%c", 'x' + axis, 'x' + axis,
                 'x' + axis, 'x' + axis);
    for (size_t i = 0; i < glossary->definitions.count; i++)
        line("  t%zu = %s", i + 1, glossary->definitions.at[i]);
    if (glossary->unknowns == 1)
        line("  v1 is a value that only the run gives");
    else if (glossary->unknowns)
        line("  v1 %s v%u are values that only the run gives",
             glossary->unknowns == 2 ? "and" : "to", glossary->unknowns);
}

static void list_body(const struct profile *profile)
{
    struct listing listing = {profile, .headed = xcalloc(profile->loops.count + 1, sizeof(bool))};
    listing.glossary =
        (struct glossary){true, xcalloc(profile->nodes.count + 1, sizeof *listing.glossary.nodes),
                          .loops = xcalloc(profile->loops.count + 1, sizeof(bool))};
    bool has_lines = !profile->accesses.count;
    VEC_EACH (access, profile->accesses) {
        int width = access->source ? (int)strnlen(access->source, SOURCE_WIDTH_MAX) : 0;
        listing.source_width = width > listing.source_width ? width : listing.source_width;
        has_lines |= !access->source || !strstr(access->source, WITHOUT_LINEINFO);
    }
    totals.lacks_lines |= !has_lines;
    list_accesses(&listing);
    listing.glossary.counting = false;
    list_accesses(&listing);
    list_names(&listing.glossary);

    VEC_EACH (text, listing.glossary.definitions)
        free(*text);
    VEC_FREE(listing.glossary.definitions);
    VEC_FREE(listing.path);
    VEC_FREE(listing.next);
    free(listing.glossary.nodes);
    free(listing.glossary.loops);
    free(listing.headed);
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static void list_arrays(const struct profile *profile, bool written)
{
    VEC(char *) names = {0};
    VEC_EACH (access, profile->accesses) {
        if (access->write != written)
            continue;
        char *array = describe_array(profile, access);
        VEC_PUSH(names, array ? array : xstrdup("computed addresses"));
    }
    if (!names.count)
        return;
    qsort(names.at, names.count, sizeof *names.at, compare_names);
    char *list = xstrdup(names.at[0]);
    for (size_t i = 1; i < names.count; i++)
        if (strcmp(names.at[i], names.at[i - 1]) != 0)
            extend(&list, ", ", names.at[i]);
    line("  %s %s", written ? "writes" : "reads", list);
    free(list);
    VEC_EACH (name, names)
        free(*name);
    VEC_FREE(names);
}

static void list_wide_access(const struct access *access, const char *array, enum spread spread)
{
    static const char *const causes[] = {
        [SPREAD_UNBOUNDED] = "has an index that cannot be bounded",
        [SPREAD_SHARED] = "is to the same elements on all GPUs",
        [SPREAD_LISTED] = "has a loaded index, so it scales only if near blocks load near ones"};
    line("  but may move the whole array%s%s: the %s at %s %s", *array ? " " : "", array,
         access->write ? "write" : "read", access->source ? access->source : "an unknown line",
         causes[spread]);
}

/* Names the worst access to each of the worst arrays. Returns whether there is none. */
static bool list_scaling(const struct profile *profile)
{
    enum spread *spreads = spread_of_accesses(profile);
    char *arrays[WIDE_ARRAYS_SHOWN];
    size_t shown = 0;
    for (enum spread spread = 0; spread < SPREAD_NONE; spread++) {
        for (size_t i = 0; i < profile->accesses.count && shown < WIDE_ARRAYS_SHOWN; i++) {
            if (spreads[i] != spread)
                continue;
            char *array = describe_array(profile, &profile->accesses.at[i]);
            arrays[shown] = array = array ? array : xstrdup("");
            size_t first = 0;
            while (strcmp(arrays[first], array) != 0)
                first++;
            if (first == shown)
                list_wide_access(&profile->accesses.at[i], arrays[shown++], spread);
            else
                free(array);
        }
    }
    if (!shown)
        line("  and scales: each GPU uses its own part of every array");
    for (size_t i = 0; i < shown; i++)
        free(arrays[i]);
    free(spreads);
    return !shown;
}

/* The caller frees it. */
static char *readable_name(const char *symbol)
{
    enum { NAME_MOST = 120 };
    char *name = demangle(symbol);
    if (strlen(name) <= NAME_MOST)
        return name;
    size_t length = strcspn(name, "<(");
    char *shortened = length && name[length] == '(' ? xasprintf("%.*s(...)", (int)length, name)
                                                    : xstrdup(short_name(name).text);
    free(name);
    return shortened;
}

void listing_add(const char *symbol, const struct profile *profile)
{
    char *name = readable_name(symbol);
    totals.kernels++;
    if (profile->reason && !profile_splits_in_stages(profile)) {
        struct advice advice = advice_for(profile->reason);
        line("%s: stays on one GPU%s", name,
             profile_may_split(profile) ? ", unless a launch's arguments rule out this code" : "");
        line("  why: %.*s", (int)advice.cause_length, profile->reason);
        if (advice.text)
            line("  change: %s", advice.text);
        totals.lacks_lines |= strstr(profile->reason, WITHOUT_LINEINFO) != NULL;
    } else {
        totals.splittable++;
        line("%s: can be split%s", name, profile->reason ? " in stages" : "");
        /* The accesses are those of the kernel as it is, which its stages do not all make. */
        if (!profile->reason)
            totals.scaling += list_scaling(profile);
        list_arrays(profile, false);
        list_arrays(profile, true);
        list_body(profile);
    }
    putchar('\n');
    free(name);
}

bool listing_finish(bool may_have_lines)
{
    if (!totals.kernels)
        return false;
    line("%u of %u kernel%s can be split.", totals.splittable, totals.kernels,
         totals.kernels == 1 ? "" : "s");
    if (totals.splittable)
        line("%u of those scale%s as far as the code shows. A run with --predict tells the gain.",
             totals.scaling, totals.scaling == 1 ? "s" : "");
    if (totals.lacks_lines && may_have_lines)
        line("Build with -lineinfo to see source lines in the place of PTX lines.");
    return true;
}
