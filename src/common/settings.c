#include "common/settings.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

const struct setting setting_table[SETTING_COUNT] = {
    [SETTING_DEVICE] = {"device", "RHAC_DEVICE", "auto|cuda|cpu",
                        "run on GPUs or on the CPU device (auto: on GPUs if there is a driver)"},
    [SETTING_SPLIT] = {"split", "RHAC_SPLIT", "auto|always|never",
                       "split kernels when it pays, whenever it is safe, or never"},
    [SETTING_REPORT] = {"report", "RHAC_REPORT", "FILE", "write a JSON report to FILE"},
    [SETTING_CHECK] = {"check", "RHAC_CHECK", NULL,
                       "verify each access of a split kernel against its prediction"},
    [SETTING_CACHE] = {"cache", "RHAC_CACHE", "DIR", "keep analyses and compiled kernels in DIR"},
    [SETTING_NETWORK] = {"network", "RHAC_NETWORK", "LIST",
                         "interfaces or subnets for TCP between nodes, separated by commas"},
    [SETTING_EXACT_SUMS] = {"exact-sums", "RHAC_EXACT_SUMS", NULL,
                            "never regroup floating-point sums by GPU"},
    [SETTING_DATA_PATH] = {"data-path", "RHAC_DATA_PATH", "auto|nccl|direct|mpi",
                           "how data moves between GPUs (auto: the fastest way for each link)"},
    [SETTING_STAGED] = {"staged", "RHAC_STAGED", NULL,
                        "move data through host memory and MPI, also within a node"},
    [SETTING_CUDA_MPI] = {"cuda-mpi", "RHAC_CUDA_MPI", NULL,
                          "give MPI buffers in GPU memory; it must be CUDA-aware"},
    [SETTING_TUNE] = {"tune", "RHAC_TUNE", "auto|always|never",
                      "run a variant of a split kernel if it is faster, untimed, or never"},
    [SETTING_MEMORY] = {"memory", "RHAC_MEMORY", "SIZE",
                        "use at most SIZE (as in 512M or 8G) of each GPU's memory for data"},
    [SETTING_ALL_SMS] = {"all-sms", "RHAC_ALL_SMS", NULL,
                         "tell the program that its GPU has the multiprocessors of all"},
    [SETTING_TIMEOUT] = {"timeout", "RHAC_TIMEOUT", "SECONDS",
                         "end the job when a rank has not answered for so long (120; or never)"},
    [SETTING_DEBUG] = {"debug", "RHAC_DEBUG", NULL, "log each of the runtime's decisions"},
    [SETTING_PREDICT] = {"predict", "RHAC_PREDICT", NULL,
                         "run on one GPU, and predict how much faster more would be"},
    [SETTING_PREDICT_GPUS] = {"predict-gpus", "RHAC_PREDICT_GPUS", "N",
                              "predict for up to N GPUs (64)"},
    [SETTING_PREDICT_NODE] = {"predict-node", "RHAC_PREDICT_NODE", "N",
                              "predict for nodes of N GPUs (4)"},
    [SETTING_PREDICT_LINK] = {"predict-link", "RHAC_PREDICT_LINK", "SPEED",
                              "predict for this speed between the GPUs of a node (20 GB/s)"},
    [SETTING_PREDICT_NETWORK] = {"predict-network", "RHAC_PREDICT_NETWORK", "SPEED",
                                 "predict for this speed between nodes (10 GB/s)"},
};

/* The position of `value` in a list such as "a|b|c", or -1. */
static int choose(const char *list, const char *value)
{
    for (int position = 0; *list; position++) {
        size_t length = strcspn(list, "|");
        if (strlen(value) == length && strncasecmp(list, value, length) == 0)
            return position;
        list += length + (list[length] == '|');
    }
    return -1;
}

/* As in Slurm, a number alone counts mebibytes. */
static int parse_size(const char *text, uint64_t *bytes, const char *origin, struct error *error)
{
    enum { LEAST_MIB = 16, MOST_MIB = 4 << 20 };
    char *end;
    double number = strtod(text, &end);
    int unit = choose("|B|M|MB|MiB|G|GB|GiB|T|TB|TiB", end + strspn(end, " "));
    double mib = number * (unit >= 8 ? 1 << 20 : unit >= 5 ? 1 << 10 : unit == 1 ? 0x1p-20 : 1);
    if (unit < 0 || !(mib >= LEAST_MIB && mib <= MOST_MIB))
        return fail(error, "%s is '%s', but must be a size from %dM to %dT", origin, text,
                    LEAST_MIB, MOST_MIB >> 20);
    *bytes = (uint64_t)mib << 20;
    return 0;
}

static int parse_timeout(const char *text, int *seconds, const char *origin, struct error *error)
{
    enum { MOST_SECONDS = 1000000 };
    char *end;
    long number = strtol(text, &end, 10);
    if (strcasecmp(text, "never") == 0)
        number = TIMEOUT_NEVER;
    else if (choose("|s", end + strspn(end, " ")) < 0 || number < 1 || number > MOST_SECONDS)
        return fail(error, "%s is '%s', but must be whole seconds from 1 to %d, or never", origin,
                    text, MOST_SECONDS);
    *seconds = (int)number;
    return 0;
}

static int parse_gpus(const char *text, unsigned least, unsigned *count, const char *origin,
                      struct error *error)
{
    enum { MOST_GPUS = 1024 };
    char *end;
    long number = strtol(text, &end, 10);
    if (*end || number < least || number > MOST_GPUS)
        return fail(error, "%s is '%s', but must be a number from %u to %d", origin, text, least,
                    MOST_GPUS);
    *count = (unsigned)number;
    return 0;
}

/* Networks are sold in bits and GPU links in bytes, so the case of the B matters. */
static int parse_speed(const char *text, double *speed, const char *origin, struct error *error)
{
    char *unit;
    double number = strtod(text, &unit);
    unit += strspn(unit, " ");
    bool is_bytes = !*unit || strcmp(unit, "GB/s") == 0;
    bool is_bits = strcmp(unit, "Gb/s") == 0 || choose("Gbit/s|Gbps", unit) >= 0;
    if ((!is_bytes && !is_bits) || strcmp(unit, "GBps") == 0 || !(number >= 1e-3 && number <= 1e6))
        return fail(error, "%s is '%s', but must be a speed such as 25GB/s or 200Gb/s", origin,
                    text);
    *speed = number * (is_bits ? 1e9 / 8 : 1e9);
    return 0;
}

int settings_set(struct settings *settings, enum setting_id id, const char *value,
                 const char *origin, struct error *error)
{
    const char *values = setting_table[id].values;
    if (!values) {
        values = "0|1|no|yes|off|on|false|true";
        value = value ? value : "1";
    }
    if (!value || !*value)
        return fail(error, "%s needs a value: %s", origin, values);
    int choice = choose(values, value);
    if (choice < 0 && strchr(values, '|'))
        return fail(error, "%s is '%s', but must be one of %s", origin, value, values);

    switch (id) {
    case SETTING_DEVICE:
        settings->device = (enum device_choice)choice;
        break;
    case SETTING_SPLIT:
        settings->split = (enum split_choice)choice;
        break;
    case SETTING_REPORT:
        settings->report = value;
        break;
    case SETTING_CHECK:
        settings->check = choice % 2;
        break;
    case SETTING_CACHE:
        settings->cache = value;
        break;
    case SETTING_NETWORK:
        settings->network = value;
        break;
    case SETTING_EXACT_SUMS:
        settings->exact_sums = choice % 2;
        break;
    case SETTING_DATA_PATH:
        settings->data_path = (enum data_path_choice)choice;
        break;
    case SETTING_STAGED:
        settings->staged = choice % 2;
        break;
    case SETTING_CUDA_MPI:
        settings->cuda_mpi = choice % 2;
        break;
    case SETTING_TUNE:
        settings->tune = (enum tune_choice)choice;
        break;
    case SETTING_MEMORY:
        return parse_size(value, &settings->memory, origin, error);
    case SETTING_ALL_SMS:
        settings->all_sms = choice % 2;
        break;
    case SETTING_TIMEOUT:
        return parse_timeout(value, &settings->timeout, origin, error);
    case SETTING_DEBUG:
        settings->debug = choice % 2;
        break;
    case SETTING_PREDICT:
        settings->predict = choice % 2;
        break;
    case SETTING_PREDICT_GPUS:
        return parse_gpus(value, 2, &settings->predict_gpus, origin, error);
    case SETTING_PREDICT_NODE:
        return parse_gpus(value, 1, &settings->predict_node, origin, error);
    case SETTING_PREDICT_LINK:
        return parse_speed(value, &settings->predict_link, origin, error);
    case SETTING_PREDICT_NETWORK:
        return parse_speed(value, &settings->predict_network, origin, error);
    case SETTING_COUNT:
        break;
    }
    return 0;
}

int settings_from_environment(struct settings *settings, unsigned skip, struct error *error)
{
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        const char *variable = setting_table[id].variable, *value = getenv(variable);
        if (!(skip >> id & 1) && value && *value &&
            settings_set(settings, id, value, variable, error) < 0)
            return -1;
    }
    return 0;
}
