/* rhac-mapa: says which kernels can be split, and prepares one for the runtime. */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/paths.h"
#include "common/text.h"
#include "mapa/analysis/analysis.h"
#include "mapa/fatbin/binary.h"
#include "mapa/tool/describe.h"
#include "mapa/tool/listing.h"

#define OUTPUT_FORMAT 1

static const char usage[] =
    "Usage: rhac mapa [--json] BINARY_OR_PTX\n"
    "\n"
    "Says for each kernel in a CUDA program, library, object, fat binary or PTX file whether\n"
    "RHAC can split it over GPUs, or why not, and shows its accesses to global memory.\n"
    "\n"
    "  --json            print JSON, with each kernel's profile\n"
    "  --prepare=SYMBOL  read PTX from stdin, and print that kernel's profile and rewritten\n"
    "                    PTX as JSON; the runtime uses this\n"
    "  --check           with --prepare: make the PTX test each access to global memory\n"
    "  -h, --help        print this help\n";

static json_t *take_text(char *text)
{
    json_t *json = text_to_json(text);
    free(text);
    return json;
}

static void print_json(json_t *json)
{
    json_dumpf(json, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(json);
}

static json_t *report_kernel(const struct ptx_module *module, const char *symbol)
{
    char *rewritten;
    struct profile *profile = analyse_kernel(module, symbol, false, &rewritten);
    json_t *accesses = json_array(), *loops = json_array();
    VEC_EACH (access, profile->accesses)
        json_array_append_new(accesses,
                              json_pack("{so so}", "source", text_to_json(access->source), "text",
                                        take_text(describe_profile_access(profile, access))));
    for (size_t loop = 0; loop < profile->loops.count; loop++)
        json_array_append_new(loops, take_text(describe_profile_loop(profile, (int)loop)));
    json_t *json =
        json_pack("{so so so so so so}", "name", take_text(demangle(symbol)), "symbol",
                  text_to_json(symbol), "reason", text_to_json(profile->reason), "accesses",
                  accesses, "loops", loops, "profile", profile_to_json(profile));
    profile_destroy(profile);
    free(rewritten);
    return json;
}

static void list_kernel(const struct ptx_module *module, const char *symbol)
{
    char *rewritten;
    struct profile *profile = analyse_kernel(module, symbol, false, &rewritten);
    listing_add(symbol, profile);
    profile_destroy(profile);
    free(rewritten);
}

/* Without `kernels` to add them to, it prints them. */
static void report_module(const char *path, const struct packed_ptx *packed, json_t *kernels)
{
    struct error error;
    char *text = fatbin_unpack(packed, &error);
    struct ptx_module *module = text ? ptx_parse(text, &error) : NULL;
    free(text);
    if (!module)
        log_fatal("%s: %s", path, error.text);
    for (size_t i = 0; i < module->function_count; i++) {
        const struct ptx_function *function = module->functions[i];
        if (!function->kernel || !(function->defined || function->error))
            continue;
        if (kernels)
            json_array_append_new(kernels, report_kernel(module, function->name));
        else
            list_kernel(module, function->name);
    }
    ptx_module_destroy(module);
}

static void report(const char *path, bool as_json)
{
    struct error error;
    struct binary binary = {0};
    if (binary_read(path, 0, &binary, &error) < 0)
        log_fatal("%s", error.text);
    json_t *kernels = as_json ? json_array() : NULL;
    VEC_EACH (module, binary.modules)
        report_module(path, module, kernels);
    binary_release(&binary);

    if (as_json)
        print_json(json_pack("{si so}", "format", OUTPUT_FORMAT, "kernels", kernels));
    else if (!listing_finish())
        log_line("%s: its PTX has no kernels", path);
}

static void prepare(const char *symbol, bool check)
{
    struct error error;
    char *text = read_all(STDIN_FILENO, PTX_MAX_TEXT, NULL), *rewritten = NULL;
    if (!text)
        log_fatal("cannot read PTX from stdin: %s", strerror(errno));
    struct ptx_module *module = ptx_parse(text, &error);
    struct profile *profile = module ? analyse_kernel(module, symbol, check, &rewritten)
                                     : profile_with_reason(error.text);
    print_json(json_pack("{si so so}", "format", OUTPUT_FORMAT, "profile", profile_to_json(profile),
                         "ptx", take_text(rewritten)));
    profile_destroy(profile);
    ptx_module_destroy(module);
    free(text);
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"json", no_argument, NULL, 'j'},
                                            {"prepare", required_argument, NULL, 'p'},
                                            {"check", no_argument, NULL, 'c'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    const char *symbol = NULL;
    bool as_json = false, check = false, help = false;
    for (int option; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (option == 'j')
            as_json = true;
        else if (option == 'p')
            symbol = optarg;
        else if (option == 'c')
            check = true;
        else if (option == 'h')
            help = true;
        else if (option == ':')
            log_fatal("%s needs a value; see rhac mapa --help", argv[optind - 1]);
        else if (optopt && strncmp(argv[optind - 1], "--", 2) != 0)
            log_fatal("bad option -%c; see rhac mapa --help", optopt);
        else
            log_fatal("bad option %s; see rhac mapa --help", argv[optind - 1]);
    }

    if (help)
        fputs(usage, stdout);
    else if (symbol && optind < argc)
        log_fatal("--prepare reads stdin and takes no file; see rhac mapa --help");
    else if (check && !symbol)
        log_fatal("--check needs --prepare; see rhac mapa --help");
    else if (symbol)
        prepare(symbol, check);
    else if (optind + 1 == argc)
        report(argv[optind], as_json);
    else
        log_fatal("give one binary or PTX file; see rhac mapa --help");
    if (fflush(stdout) != 0 || ferror(stdout))
        log_fatal("cannot write to stdout: %s", strerror(errno));
    return 0;
}
