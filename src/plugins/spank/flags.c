#include "plugins/spank/flags.h"

#include <stdio.h>

#include "common/alloc.h"
#include "plugins/shared/lists.h"
#include "plugins/shared/slurm_private.h"

struct flags flags;

static int take_rhac(int id UNUSED, const char *value, int remote)
{
    if (!remote && value && parse_count(value) < 1) {
        log_line("--rhac is '%s', but must be a number of GPUs from 1 to %d", value, MAX_COUNT);
        return -1;
    }
    flags.rhac = true;
    return 0;
}

static int take_setting(int id, const char *value, int remote)
{
    struct settings scratch = {0};
    struct error error;
    char origin[64];
    snprintf(origin, sizeof origin, "--rhac-%s", setting_table[id].name);
    /* An inherited switch arrives with a made-up value. */
    if (!setting_table[id].values)
        value = "1";
    if (settings_set(&scratch, id, value, origin, &error) < 0) {
        if (!remote)
            log_line("%s", error.text);
        return -1;
    }
    free(flags.values[id]);
    flags.values[id] = xstrdup(value);
    return 0;
}

/* Slurm copies the strings, but declares them writable. */
static int add(spank_t spank, const char *name, const char *values, const char *help, int has_value,
               int id, spank_opt_cb_f take)
{
    struct spank_option option = {(char *)name, (char *)values, (char *)help, has_value, id, take};
    return spank_option_register(spank, &option) == ESPANK_SUCCESS ? 0 : -1;
}

int flags_register(spank_t spank)
{
    int result = add(spank, "rhac", "[N]",
                     "run a single-GPU CUDA program on N GPUs (without =N: on those asked for in "
                     "other ways, or those of the job)",
                     optional_argument, 0, take_rhac);
    for (enum setting_id id = 0; id < SETTING_COUNT && result == 0; id++) {
        const struct setting *setting = &setting_table[id];
        char name[64];
        snprintf(name, sizeof name, "rhac-%s", setting->name);
        result = add(spank, name, setting->values, setting->help,
                     setting->values ? required_argument : no_argument, id, take_setting);
    }
    return result;
}

void flags_clear(void)
{
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        free(flags.values[id]);
    flags = (struct flags){0};
}
