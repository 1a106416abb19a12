/* No edit adds a line, so a stage's messages name the same PTX lines as the original's. */
#include "mapa/stages/edit.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "mapa/profile/scheme.h"
#include "mapa/ptx/reach.h"

#define PARAMETER STAGE "parameter"

struct change {
    char *before, *after;
    bool is_removed;
};

struct edit {
    const struct ptx_module *module;
    const struct ptx_function *kernel;
    char *start, *end;
    struct change *changes; /* by instruction */
    char *grid[2][3];       /* what stands for %ctaid and %nctaid, or NULL */
    VEC(char *) texts;
};

__attribute__((format(printf, 2, 0))) static void append(char **text, const char *format,
                                                         va_list arguments)
{
    char *more;
    if (vasprintf(&more, format, arguments) < 0)
        log_fatal("out of host memory");
    char *all = xasprintf("%s %s", *text ? *text : "", more);
    free(*text);
    free(more);
    *text = all;
}

#define APPEND(text, format)             \
    do {                                 \
        va_list arguments;               \
        va_start(arguments, format);     \
        append(text, format, arguments); \
        va_end(arguments);               \
    } while (0)

static struct change *change_of(struct edit *edit, const struct ptx_instruction *instruction)
{
    return &edit->changes[instruction - edit->kernel->instructions];
}

void edit_at_start(struct edit *edit, const char *format, ...)
{
    APPEND(&edit->start, format);
}

void edit_at_end(struct edit *edit, const char *format, ...)
{
    APPEND(&edit->end, format);
}

void edit_before(struct edit *edit, const struct ptx_instruction *instruction, const char *format,
                 ...)
{
    APPEND(&change_of(edit, instruction)->before, format);
}

void edit_after(struct edit *edit, const struct ptx_instruction *instruction, const char *format,
                ...)
{
    APPEND(&change_of(edit, instruction)->after, format);
}

void edit_remove(struct edit *edit, const struct ptx_instruction *instruction)
{
    change_of(edit, instruction)->is_removed = true;
}

struct edit *edit_create(const struct ptx_module *module, const struct ptx_function *kernel)
{
#define FIELD(name, field) \
    name, sizeof((struct stage_parameter *)0)->field * 8, offsetof(struct stage_parameter, field)
    static const struct {
        const char *name;
        size_t bits, offset;
    } fields[] = {{FIELD("scratch", scratch)},
                  {FIELD("counters", counters)},
                  {FIELD("counter_bytes", counter_bytes)},
                  {FIELD("pitch", pitch)},
                  {FIELD("grid_x", grid[0])},
                  {FIELD("grid_y", grid[1])},
                  {FIELD("grid_z", grid[2])},
                  {FIELD("parts", parts)},
                  {FIELD("first", first)},
                  {FIELD("length", length)}};
#undef FIELD
    struct edit *edit = xmemdup(&(struct edit){module, kernel}, sizeof *edit);
    edit->changes = xcalloc(kernel->instruction_count + 1, sizeof *edit->changes);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        edit_at_start(edit,
                      ".reg .b%zu " STAGE_REGISTER "%s; ld.param.u%zu " STAGE_REGISTER
                      "%s, [" PARAMETER "+%zu];",
                      fields[i].bits, fields[i].name, fields[i].bits, fields[i].name,
                      fields[i].offset);
    return edit;
}

void edit_grid(struct edit *edit, int axis, const char *ctaid, const char *nctaid)
{
    edit->grid[0][axis] = xstrdup(ctaid + (*ctaid == '%'));
    edit->grid[1][axis] = xstrdup(nctaid + (*nctaid == '%'));
}

const char *edit_ctaid(const struct edit *edit, int axis)
{
    static const char *const real[] = {"%ctaid.x", "%ctaid.y", "%ctaid.z"};
    return edit->grid[0][axis] ? edit->grid[0][axis] : real[axis];
}

/* Copies the module's text, and knows how far it has come. */
struct copier {
    const struct edit *edit;
    FILE *out;
    char *text;
    size_t size;
    uint32_t at;
};

static void start_copy(struct copier *copier, const struct edit *edit, uint32_t at)
{
    *copier = (struct copier){edit, .at = at};
    copier->out = open_memstream(&copier->text, &copier->size);
    if (!copier->out)
        log_fatal("out of host memory");
}

static void copy_up_to(struct copier *copier, uint32_t end)
{
    fwrite(copier->edit->module->text + copier->at, 1, end - copier->at, copier->out);
    copier->at = end;
}

static char *finish_copy(struct copier *copier, uint32_t end)
{
    copy_up_to(copier, end);
    if (ferror(copier->out) || fclose(copier->out) != 0)
        log_fatal("out of host memory");
    return copier->text;
}

static void substitute(struct copier *copier, const struct ptx_operand *operands, size_t count)
{
    for (const struct ptx_operand *operand = operands; count--; operand++) {
        const char *other =
            is_grid_register(operand)
                ? copier->edit->grid[strcmp(operand->name, "%nctaid") == 0][operand->component]
                : NULL;
        if (other) {
            copy_up_to(copier, operand->span.begin);
            fputs(other, copier->out);
            copier->at = operand->span.end;
        }
        if (operand->count)
            substitute(copier, operand->items, operand->count);
    }
}

static const char *keep(struct edit *edit, char *text)
{
    VEC_PUSH(edit->texts, text);
    return text;
}

static const char *text_of(struct edit *edit, struct ptx_span span,
                           const struct ptx_operand *operands, size_t count)
{
    struct copier copier;
    start_copy(&copier, edit, span.begin);
    substitute(&copier, operands, count);
    return keep(edit, finish_copy(&copier, span.end));
}

const char *edit_instruction(struct edit *edit, const struct ptx_instruction *instruction)
{
    return text_of(edit, instruction->span, instruction->operands, instruction->operand_count);
}

const char *edit_operand(struct edit *edit, const struct ptx_operand *operand)
{
    return text_of(edit, operand->span, operand, 1);
}

const char *edit_guard(struct edit *edit, const struct ptx_instruction *instruction)
{
    return instruction->guard
               ? keep(edit, xasprintf("@%s ", edit_operand(edit, instruction->guard)))
               : "";
}

static void add_parameter(struct copier *copier, const struct ptx_function *kernel)
{
    struct ptx_span list = kernel->parameter_span;
    bool is_absent = list.begin == list.end;
    copy_up_to(copier, is_absent ? list.end : list.end - 1);
    copier->at = list.end;
    fprintf(copier->out, "%s.param .align 8 .b8 " PARAMETER "[%zu])",
            is_absent                 ? "("
            : kernel->parameter_count ? ", "
                                      : "",
            sizeof(struct stage_parameter));
}

/* Frees the text, which may be NULL. */
static void put(struct copier *copier, char *text)
{
    if (text)
        fprintf(copier->out, "%s ", text);
    free(text);
}

char *edit_finish(struct edit *edit)
{
    const struct ptx_function *kernel = edit->kernel;
    struct copier copier;
    start_copy(&copier, edit, 0);
    add_parameter(&copier, kernel);
    copy_up_to(&copier, kernel->body_span.begin + 1);
    put(&copier, edit->start);
    for (size_t i = 0; i < kernel->instruction_count; i++) {
        const struct ptx_instruction *instruction = &kernel->instructions[i];
        copy_up_to(&copier, instruction->span.begin);
        put(&copier, edit->changes[i].before);
        if (edit->changes[i].is_removed)
            copier.at = instruction->span.end;
        else
            substitute(&copier, instruction->operands, instruction->operand_count);
        copy_up_to(&copier, instruction->span.end);
        put(&copier, edit->changes[i].after);
    }
    copy_up_to(&copier, kernel->body_span.end - 1);
    fputs("ret;", copier.out);
    put(&copier, edit->end);
    char *text = finish_copy(&copier, strlen(edit->module->text));

    for (int i = 0; i < 6; i++)
        free(edit->grid[i / 3][i % 3]);
    VEC_EACH (each, edit->texts)
        free(*each);
    VEC_FREE(edit->texts);
    free(edit->changes);
    free(edit);
    return text;
}
