/* rhac.conf, and the lists that the plugins get from Slurm. */
#include "plugins/shared/config.h"
#include "fuzz.h"
#include "plugins/shared/lists.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = fmemopen((void *)data, size, "r");
    struct config config;
    struct error error = {0};
    if (config_read(&config, file, "rhac.conf", &error) < 0)
        MUST(strstr(error.text, "rhac.conf"));
    else
        MUST(config.max_gpus > 0 && config.cpus_per_gpu > 0 && config.module <= MODULE_REQUIRED);
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        free(config.defaults[id] ? config_expand(config.defaults[id], "user") : NULL);
    config_clear(&config);
    if (file)
        fclose(file);

    char *list = text_of(data, size), *rest = gres_without(list, "gpu");
    MUST(gres_sum(list, "gpu").count >= 0);
    MUST(!list_holds(rest, "gpu"));
    free(rest);
    free(list);
    return 0;
}
