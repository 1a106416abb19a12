/* rhac: the user's command. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cmd/info.h"
#include "cmd/report/report.h"
#include "cmd/run.h"
#include "cmd/words.h"
#include "common/alloc.h"
#include "common/paths.h"

/* A program of its own loads libraries that the other commands can do without, such as LLVM. */
static int helper_main(int argc, char **argv)
{
    (void)argc;
    argv[0] = installed_path(RHAC_BINDIR, RHAC_LIBEXECDIR, xasprintf("rhac-%s", argv[0]));
    execv(argv[0], argv);
    log_fatal("cannot run %s: %s", argv[0], strerror(errno));
}

static const struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *help;
} commands[] = {
    {"run", run_main, "run a CUDA program on several GPUs of this machine"},
    {"mapa", helper_main, "say which kernels of a program can be split"},
    {"report", report_main, "explain a job's report: what was split, and where the time went"},
    {"doctor", helper_main, "check this machine and its Slurm configuration"},
    {"info", info_main, "list the build and every setting"},
};

static void print_usage(FILE *stream)
{
    fputs("usage: rhac COMMAND [ARGUMENT...]\n\n", stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-8s%s\n", commands[i].name, commands[i].help);
    fputs("\nrhac and each command take --help and --version.\n"
          "On a Slurm cluster, run a program with: srun --rhac=N COMMAND...\n",
          stream);
}

static int print_version(void)
{
    puts(PACKAGE_STRING);
    return finish_output(0);
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return argc > 2 && strcmp(argv[2], "--version") == 0
                       ? print_version()
                       : commands[i].main(argc - 1, argv + 1);
    if (strcmp(word, "--version") == 0)
        return print_version();
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_usage(stdout);
        return finish_output(0);
    }
    if (*word)
        log_line("unknown command '%s'", word);
    print_usage(stderr);
    return 2;
}
