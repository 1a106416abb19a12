/* rhac: the user's command. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cmd/run.h"
#include "common/log.h"
#include "common/paths.h"

static const char usage[] =
    "usage: rhac run -n N [OPTION...] -- COMMAND...  run a CUDA program on N GPUs of this machine\n"
    "       rhac mapa [--json] BINARY_OR_PTX         say which kernels can be split\n"
    "       rhac --help | --version\n"
    "Each command has its own --help. On a Slurm cluster, use srun --rhac=N COMMAND...\n";

/* MAPA is a program of its own, so that only it loads LLVM. */
static int mapa_main(char **argv)
{
    argv[0] = installed_path(RHAC_BINDIR, RHAC_LIBEXECDIR, "rhac-mapa");
    execv(argv[0], argv);
    log_fatal("cannot run %s: %s", argv[0], strerror(errno));
}

int main(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    if (strcmp(word, "run") == 0)
        return run_main(argc - 1, argv + 1);
    if (strcmp(word, "mapa") == 0)
        return mapa_main(argv + 1);
    if (strcmp(word, "--version") == 0)
        return puts(PACKAGE_STRING) == EOF;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        return fputs(usage, stdout) == EOF;
    if (*word)
        log_line("unknown command '%s'", word);
    fputs(usage, stderr);
    return 2;
}
