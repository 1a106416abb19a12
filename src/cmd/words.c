#include "cmd/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void take_no_arguments(int argc, char **argv, const char *command, const char *usage)
{
    if (argc < 2)
        return;
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        fputs(usage, stdout);
        exit(finish_output(0));
    }
    log_line("rhac %s does not take '%s'; see rhac %s --help", command, argv[1], command);
    exit(2);
}

void print_line(const char *format, ...)
{
    char line[8192];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    puts(line);
}

int finish_output(int status)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        log_fatal("cannot write to stdout: %s", strerror(errno));
    return status;
}
