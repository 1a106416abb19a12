/* A job's settings. One table gives each its flag, variable, values and help. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/log.h"

enum device_choice { DEVICE_AUTO, DEVICE_CUDA, DEVICE_CPU };
enum split_choice { SPLIT_AUTO, SPLIT_ALWAYS, SPLIT_NEVER };
enum tune_choice { TUNE_AUTO, TUNE_ALWAYS, TUNE_NEVER };
enum data_path_choice { DATA_PATH_AUTO, DATA_PATH_NCCL, DATA_PATH_DIRECT, DATA_PATH_MPI };
enum { TIMEOUT_DEFAULT = 120, TIMEOUT_NEVER = -1 };

/* All zeros is the default. The strings belong to whoever gave them. */
struct settings {
    enum device_choice device;
    enum split_choice split;
    enum tune_choice tune;
    enum data_path_choice data_path;
    const char *report;
    bool check;
    const char *cache;
    const char *network;
    bool exact_sums, staged, cuda_mpi, all_sms;
    uint64_t memory; /* a cap on each rank's heap, in bytes */
    int timeout;     /* seconds of silence that end the job */
    bool debug;

    bool predict;
    /* The cluster to predict for. Speeds are in bytes per second. */
    unsigned predict_gpus, predict_node;
    double predict_link, predict_network;
};

enum setting_id {
    SETTING_DEVICE,
    SETTING_SPLIT,
    SETTING_REPORT,
    SETTING_CHECK,
    SETTING_CACHE,
    SETTING_NETWORK,
    SETTING_EXACT_SUMS,
    SETTING_DATA_PATH,
    SETTING_STAGED,
    SETTING_CUDA_MPI,
    SETTING_TUNE,
    SETTING_MEMORY,
    SETTING_ALL_SMS,
    SETTING_TIMEOUT,
    SETTING_DEBUG,
    SETTING_PREDICT,
    SETTING_PREDICT_GPUS,
    SETTING_PREDICT_NODE,
    SETTING_PREDICT_LINK,
    SETTING_PREDICT_NETWORK,
    SETTING_COUNT
};

struct setting {
    const char *name;     /* --NAME for rhac run and rhacd, --rhac-NAME for Slurm */
    const char *variable; /* its twin in the environment */
    const char *values;   /* NULL for a switch */
    const char *help;
};

extern const struct setting setting_table[SETTING_COUNT];

/* A NULL value turns a switch on. `origin` names the flag or variable in the error. */
int settings_set(struct settings *settings, enum setting_id id, const char *value,
                 const char *origin, struct error *error);

/* Applies the variables that are set and not empty, but for those whose bit is in `skip`. */
int settings_from_environment(struct settings *settings, unsigned skip, struct error *error);
