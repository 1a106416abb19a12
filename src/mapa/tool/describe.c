#include "mapa/tool/describe.h"

#include <string.h>

#include "mapa/tool/expression.h"

char *describe_value(const struct profile *profile, struct glossary *glossary, int node)
{
    struct printer printer;
    printer_start(&printer, profile, glossary);
    print_node(&printer, node, ANY, false);
    return printer_finish(&printer);
}

/* The one term of an address that can be its pointer, or NONE. */
static int find_array(const struct profile *profile, const struct sum *sum)
{
    int found = NONE, count = 0;
    for (int i = 0; i < sum->count; i++) {
        const struct node *node = &profile->nodes.at[sum->terms[i].node];
        if (node->op == OP_ARG && node->bits == 64 && sum->terms[i].times == 1 && !count++)
            found = i;
    }
    return count == 1 && !sum->partial ? found : NONE;
}

char *describe_array(const struct profile *profile, const struct access *access)
{
    struct sum sum;
    sum_of(profile, access->address, &sum);
    int array = find_array(profile, &sum);
    if (array == NONE)
        return NULL;
    char *name = describe_value(profile, NULL, sum.terms[array].node);
    if (*name == '&')
        memmove(name, name + 1, strlen(name));
    return name;
}

/* Turns an address into an index in elements of `size` bytes, if it is one. */
static bool make_index(const struct profile *profile, struct sum *sum, int64_t size)
{
    int array = find_array(profile, sum);
    bool whole = array != NONE && size > 0 && sum->constant % size == 0;
    for (int i = 0; i < sum->count && whole; i++)
        whole = i == array || sum->terms[i].times % size == 0;
    if (!whole)
        return false;
    sum_remove(sum, array);
    sum->constant /= size;
    for (int i = 0; i < sum->count; i++)
        sum->terms[i].times /= size;
    return true;
}

static void print_target(struct printer *printer, const struct access *access)
{
    const struct profile *profile = printer->profile;
    if (access->write && access->style.op != WRITE_STORE)
        fprintf(printer->out, "atomic %s of ", write_names[access->style.op]);
    else
        fputs(access->write ? "write " : "read ", printer->out);
    fprintf(printer->out, "%u byte%s at ", access->bytes, access->bytes == 1 ? "" : "s");
    struct sum sum;
    sum_of(profile, access->address, &sum);
    bool indexed = (sum.count > 1 || sum.constant) && make_index(profile, &sum, access->bytes);
    char *array = indexed ? describe_array(profile, access) : NULL;
    if (array)
        fprintf(printer->out, "%s[", array);
    print_sum(printer, &sum, ANY);
    fputs(array ? "]" : "", printer->out);
    free(array);
}

char *describe_target(const struct profile *profile, struct glossary *glossary,
                      const struct access *access)
{
    struct printer printer;
    printer_start(&printer, profile, glossary);
    print_target(&printer, access);
    return printer_finish(&printer);
}

/* Returns whether there was any. */
static bool print_guards(struct printer *printer, int index)
{
    const struct scope *scope = &printer->profile->scopes.at[index];
    bool any = scope->parent != NONE && print_guards(printer, scope->parent);
    if (scope->condition == NONE || printer->shown > MAX_NODES_SHOWN)
        return any;
    fputs(any ? " && " : " if ", printer->out);
    print_node(printer, scope->condition, BOTH, false);
    return true;
}

char *describe_profile_access(const struct profile *profile, const struct access *access)
{
    struct printer printer;
    printer_start(&printer, profile, NULL);
    print_target(&printer, access);
    const char *separator = " for each ";
    for (int loop = profile->scopes.at[access->scope].loop; loop != NONE;
         loop = profile->loops.at[loop].parent) {
        fprintf(printer.out, "%sk%d", separator, loop);
        separator = ", ";
    }
    printer.shown = 0;
    print_guards(&printer, access->scope);
    return printer_finish(&printer);
}

char *describe_profile_loop(const struct profile *profile, int loop)
{
    struct printer printer;
    printer_start(&printer, profile, NULL);
    fprintf(printer.out, "k%d counts from 0, and the loop repeats while ", loop);
    print_node(&printer, profile->loops.at[loop].repeat, ANY, false);
    return printer_finish(&printer);
}
