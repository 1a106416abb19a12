/* The PTX parser, the linker, the rewriter and the variants. */
#include "fuzz.h"
#include "mapa/ptx/rewrite.h"
#include "mapa/ptx/vary.h"

static void vary(const char *text, const char *name)
{
    struct ptx_module *module = ptx_parse(text, NULL);
    const struct ptx_function *kernel = module ? ptx_find_kernel(module, name, NULL) : NULL;
    if (kernel) {
        const struct ptx_variable *last = kernel->parameters[kernel->parameter_count - 1];
        size_t size = last->offset + last->size;
        struct freedom freedom = vary_freedom(module, kernel);
        unsigned char *parameters = xcalloc(size, 1);
        struct variant variant = {{size % 3, 2, freedom.walks ? 4 : 0},
                                  freedom.unrolls,
                                  freedom.constants ? parameters : NULL,
                                  memset(xcalloc(size, 1), true, size),
                                  (const uint32_t[]){32, 2, 1}};
        free(vary_print(module, kernel, &variant));
        free(variant.fixed);
        free(parameters);
    }
    ptx_module_destroy(module);
}

/* All of a module's rewritten kernels and errors, as one text. */
static char *rewrite_all(const char *text)
{
    struct error error = {0};
    struct ptx_module *module = ptx_parse(text, &error);
    if (!module) {
        MUST(error.text[0]);
        return xstrdup(error.text);
    }
    VEC(const char *) globals = {0};
    for (size_t i = 0; i < module->variable_count; i++)
        if (module->variables[i]->space == PTX_GLOBAL && i % 2 == 0)
            VEC_PUSH(globals, module->variables[i]->name);
    char *all = xstrdup("");
    for (size_t i = 0; i < module->function_count && i < 8; i++) {
        struct rewrite_options options = {globals.at, globals.count, module->version % 2 == i % 2};
        char *before = all,
             *one = ptx_rewrite(module, module->functions[i]->name, &options, &error);
        if (one)
            vary(one, module->functions[i]->name);
        all = xasprintf("%s%s", before, one ? one : error.text);
        free(before);
        free(one);
    }
    VEC_FREE(globals);
    ptx_module_destroy(module);
    return all;
}

static char *as_on_windows(const char *text)
{
    char *copy = xcalloc(2 * strlen(text) + 4, 1), *end = stpcpy(copy, "\xef\xbb\xbf");
    for (; *text; *end++ = *text++)
        if (*text == '\n')
            *end++ = '\r';
    return copy;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = text_of(data, size), *result = rewrite_all(text);
    if (size % 4 == 0 && !strpbrk(text, "\r\xef")) {
        char *other = as_on_windows(text), *same = rewrite_all(other);
        MUST(strcmp(result, same) == 0);
        free(same);
        free(other);
    }
    free(result);
    free(text);
    return 0;
}
