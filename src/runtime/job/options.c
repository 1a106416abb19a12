#include "runtime/job/options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "common/alloc.h"
#include "runtime/plan/rankset.h"

enum { FIRST_SETTING = 256, USAGE_STATUS = 2 };

static _Noreturn void help(const char *usage, bool takes_ranks)
{
    printf("%s\n", usage);
    if (takes_ranks)
        printf("  -n, --ranks=N\n      the number of ranks, one for each GPU\n");
    for (const struct setting *s = setting_table; s < setting_table + SETTING_COUNT; s++)
        printf("  --%s%s%s  (%s)\n      %s\n", s->name, s->values ? "=" : "",
               s->values ? s->values : "", s->variable, s->help);
    exit(0);
}

static int parse_ranks(const char *text, unsigned *ranks, struct error *error)
{
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > RANKS_MAX)
        return fail(error, "-n is '%s', but must be a number from 1 to %d", text, RANKS_MAX);
    *ranks = number;
    return 0;
}

static int apply(struct options *options, int code, const char *word, struct error *error)
{
    if (code == 'n')
        return parse_ranks(optarg, &options->ranks, error);
    if (code < FIRST_SETTING)
        return fail(error, code == ':' ? "%s needs a value" : "unknown option %s; see --help",
                    word);
    enum setting_id id = code - FIRST_SETTING;
    char flag[32];
    snprintf(flag, sizeof flag, "--%s", setting_table[id].name);
    options->given[id] = optarg ? optarg : "1";
    return settings_set(&options->settings, id, optarg, flag, error);
}

struct options options_parse(int argc, char **argv, const char *usage, bool takes_ranks)
{
    struct option table[SETTING_COUNT + 3] = {[SETTING_COUNT] = {"help", no_argument, NULL, 'h'}};
    for (int id = 0; id < SETTING_COUNT; id++)
        table[id] =
            (struct option){setting_table[id].name,
                            setting_table[id].values ? required_argument : optional_argument, NULL,
                            FIRST_SETTING + id};
    if (takes_ranks)
        table[SETTING_COUNT + 1] = (struct option){"ranks", required_argument, NULL, 'n'};

    struct options options = {0};
    struct error error;
    int status = 0;
    while (status == 0) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, takes_ranks ? "+:hn:" : "+:h", table, NULL);
        if (code == -1)
            break;
        if (code == 'h')
            help(usage, takes_ranks);
        if (code == '?' && strcmp(word, "--version") == 0)
            exit(puts(PACKAGE_STRING) == EOF);
        status = apply(&options, code, word, &error);
    }
    unsigned given = 0;
    for (int id = 0; id < SETTING_COUNT; id++)
        given |= (unsigned)(options.given[id] != NULL) << id;
    if (status < 0 || settings_from_environment(&options.settings, given, &error) < 0) {
        log_line("%s", error.text);
        exit(USAGE_STATUS);
    }
    options.command = argv + optind;
    return options;
}
