/* Names, and the nested scopes that they are declared in. */
#include <string.h>

#include "mapa/ptx/parser.h"

struct symbol *scope_find(const struct module *module, enum name_table table, const char *name,
                          size_t length)
{
    return map_get(&module->names[table], name, length);
}

struct scope scope_open(struct parser *p)
{
    p->depth++;
    return (struct scope){p->symbols.count, p->undeclared.count};
}

/* A label may follow its uses, so they are bound when its scope ends. */
static void bind_labels(struct parser *p, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < p->undeclared.count; i++) {
        struct ptx_operand *operand = p->undeclared.at[i];
        const struct symbol *symbol =
            scope_find(p->module, NAMES_LABELS, operand->name, strlen(operand->name));
        if (symbol && symbol->depth == p->depth) {
            operand->kind = PTX_OPERAND_LABEL;
            operand->label = symbol->label;
        } else {
            p->undeclared.at[kept++] = operand;
        }
    }
    p->undeclared.count = p->depth > 1 ? kept : 0;
}

void scope_close(struct parser *p, struct scope scope)
{
    bind_labels(p, scope.undeclared);
    while (p->symbols.count > scope.symbols) {
        const struct symbol *symbol = p->symbols.at[--p->symbols.count];
        struct map *names = &p->module->names[symbol->table];
        if (symbol->shadowed)
            map_put(names, symbol->name, strlen(symbol->name), symbol->shadowed);
        else
            map_remove(names, symbol->name, strlen(symbol->name));
    }
    p->depth--;
}

struct symbol *scope_declare(struct parser *p, enum name_table table, const char *name)
{
    struct symbol *symbol = arena_alloc(&p->module->arena, sizeof *symbol);
    *symbol = (struct symbol){.name = name, .table = table, .depth = p->depth};
    symbol->shadowed = map_put(&p->module->names[table], name, strlen(name), symbol);
    if (symbol->shadowed && symbol->shadowed->depth == p->depth)
        parser_fail(p, "%s is declared twice", name);
    VEC_PUSH(p->symbols, symbol);
    return symbol;
}

/* The innermost declaration of a name. For a register of %r<N>, also its number. */
const struct symbol *scope_resolve(const struct parser *p, const char *name, size_t length,
                                   uint64_t *number)
{
    const struct symbol *plain = scope_find(p->module, NAMES_PLAIN, name, length);
    size_t stem = length;
    while (stem && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    *number = 0;
    if (stem == length)
        return plain;

    uint64_t suffix = strtoull(name + stem, NULL, 10);
    const struct symbol *numbered = scope_find(p->module, NAMES_NUMBERED, name, stem);
    while (numbered && suffix >= numbered->variable->registers)
        numbered = numbered->shadowed;
    if (!numbered || (plain && plain->depth >= numbered->depth))
        return plain;
    *number = suffix;
    return numbered;
}
