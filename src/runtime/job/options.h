/* The command line that rhac run and rhacd share. */
#pragma once

#include "common/settings.h"

struct options {
    struct settings settings;
    unsigned ranks;                   /* 0 if not given */
    const char *given[SETTING_COUNT]; /* each flag's value, or NULL */
    char **command;                   /* the rest of argv */
};

/* Reads the flags, then the variables of the settings without one. Exits on --help or an error. */
struct options options_parse(int argc, char **argv, const char *usage, bool takes_ranks);
