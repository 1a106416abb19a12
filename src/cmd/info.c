#include "cmd/info.h"

#include <cuda.h>
#include <llvm/Config/llvm-config.h>
#include <mpi.h>
#include <pmix_version.h>
#include <slurm/slurm_version.h>
#include <string.h>
#include <unistd.h>

#include "cmd/site.h"
#include "cmd/words.h"
#include "common/alloc.h"
#include "common/paths.h"
#include "common/spelling.h"
#include "driver/rhac.h"

static const char usage[] =
    "usage: rhac info\n"
    "Lists what RHAC was built with, where its files are, and every setting with its value.\n";

static void print_build(void)
{
    puts(PACKAGE_STRING "\n\nBuilt with");
    print_line("  CUDA       %d.%d", CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
    print_line("  Slurm      %d.%02d.%d", SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER),
               SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER),
               SLURM_VERSION_MICRO(SLURM_VERSION_NUMBER));
    print_line("  Open MPI   %d.%d.%d", OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION,
               OMPI_RELEASE_VERSION);
    print_line("  PMIx       %d.%d.%d", (int)PMIX_VERSION_MAJOR, (int)PMIX_VERSION_MINOR,
               (int)PMIX_VERSION_RELEASE);
    print_line("  LLVM       %s", LLVM_VERSION_STRING);
    print_line("  rhac.ko    interface %d", RHAC_VERSION);
}

static void print_files(const char *config_path)
{
    static const char *const folders[][2] = {
        {"libraries", RHAC_LIBDIR}, {"programs", RHAC_LIBEXECDIR}, {"plugins", RHAC_PLUGINDIR}};
    puts("\nFiles");
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        char *path = installed_path(RHAC_BINDIR, folders[i][1], "");
        print_line("  %-10s %s", folders[i][0], path);
        free(path);
    }
    print_line("  rhac.conf  %s", config_path ? config_path : "none");
}

static void print_default(const struct setting *setting)
{
    const char *values = setting->values ? setting->values : "0|1";
    if (strchr(values, '|'))
        print_line("  %s=%.*s (default)", setting->variable, (int)strcspn(values, "|"), values);
    else
        print_line("  %s is not set", setting->variable);
}

/* Returns -1 if the variable has a value that a job would refuse. */
static int print_setting(enum setting_id id, const char *site_default)
{
    const struct setting *setting = &setting_table[id];
    const char *value = getenv(setting->variable);
    struct settings scratch = {0};
    struct error error;
    int result = 0;
    if (value && *value) {
        result = settings_set(&scratch, id, value, "the value", &error);
        print_line("  %s=%s (%s)", setting->variable, value, result ? error.text : "environment");
    } else if (site_default) {
        print_line("  %s=%s (rhac.conf, under Slurm only)", setting->variable, site_default);
    } else {
        print_default(setting);
    }
    print_line("      --%s%s%s: %s", setting->name, setting->values ? "=" : "",
               setting->values ? setting->values : "", setting->help);
    return result;
}

static void print_strays(void)
{
    bool first = true;
    for (char **entry = environ; *entry; entry++) {
        if (!spelling_is_stray(*entry))
            continue;
        if (first)
            puts("\nIgnored, since they are not settings");
        first = false;
        const struct setting *meant = spelling_suggest(*entry);
        print_line("  %.*s%s%s%s", (int)strcspn(*entry, "="), *entry,
                   meant ? ": did you mean " : "", meant ? meant->variable : "", meant ? "?" : "");
    }
}

int info_main(int argc, char **argv)
{
    take_no_arguments(argc, argv, "info", usage);
    struct config config;
    struct error error;
    char *path;
    int result = site_load(&config, NULL, RHAC_BINDIR, &path, &error);
    if (result < 0) {
        log_line("%s", error.text);
        config_clear(&config);
    }
    print_build();
    print_files(path);
    puts("\nSettings");
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        result |= print_setting(id, config.defaults[id]);
    print_strays();
    config_clear(&config);
    free(path);
    return finish_output(result < 0);
}
