#include "plugins/cli_filter/options.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void options_open(struct options *options, slurm_opt_t *slurm)
{
    char *short_options = NULL;
    *options = (struct options){slurm, slurm_option_table_create(slurm, &short_options)};
    slurm_xfree(&short_options);
}

void options_close(struct options *options)
{
    VEC_EACH (value, options->values)
        slurm_xfree(value);
    VEC_FREE(options->values);
    slurm_option_table_destroy(options->table);
}

/* Slurm's code for an option differs between versions. It is 0 if this command has none. */
static int code_of(const struct options *options, const char *name)
{
    for (const struct option *option = options->table; option->name; option++)
        if (strcmp(option->name, name) == 0)
            return option->val;
    return 0;
}

const char *option_value(struct options *options, const char *name)
{
    if (!code_of(options, name) || !slurm_option_isset(options->slurm, name))
        return NULL;
    char *value = slurm_option_get(options->slurm, name);
    VEC_PUSH(options->values, value);
    return value;
}

const char *option_typed(struct options *options, const char *name)
{
    const char *value = option_value(options, name);
    return value && slurm_option_set_by_cli(options->slurm, code_of(options, name)) ? value : NULL;
}

void option_set(struct options *options, const char *name, const char *format, ...)
{
    char *value;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&value, format, args);
    va_end(args);
    if (length < 0)
        log_fatal("out of memory");
    if (slurm_process_option(options->slurm, code_of(options, name), value, false, false) != 0)
        log_fatal("Slurm refused --%s=%s, which --rhac needs", name, value);
    free(value);
}

void option_reset(struct options *options, const char *name)
{
    if (option_value(options, name))
        slurm_option_reset(options->slurm, name);
}

void option_forget(struct options *options, const char *name)
{
    if (!option_typed(options, name))
        option_reset(options, name);
}
