#include "mapa/stages/stages.h"

#include <string.h>

#include "mapa/profile/resolve.h"
#include "mapa/stages/draft.h"
#include "mapa/stages/edit.h"

static drafter *const drafters[SCHEME_KINDS] = {[SCHEME_LOOP_LAST_BLOCK] = draft_loop_last_block,
                                                [SCHEME_LOOP] = draft_loop,
                                                [SCHEME_MAP] = draft_map,
                                                [SCHEME_FILTER] = draft_filter,
                                                [SCHEME_LAST_BLOCK] = draft_last_block,
                                                [SCHEME_SLOTS] = draft_slots};

/* Frees the text. Returns false if the stage has no footprint of its own, or may wait. */
static bool analyse_stage(const struct kernel *original, char *text,
                          struct analysis_options options, struct stage *stage)
{
    struct ptx_module *module = ptx_parse(text, NULL);
    free(text);
    if (!module)
        return false;
    struct kernel kernel;
    stage->profile =
        kernel_open(&kernel, module, original->lifted->kernel->name, options, &stage->ptx);
    kernel_close(&kernel);
    ptx_module_destroy(module);
    return stage->ptx && !profile_always_may_wait(stage->profile) &&
           !profile_loads_pointers(stage->profile);
}

static bool analyse_draft(const struct kernel *original, struct draft *draft, bool check,
                          struct scheme *scheme)
{
    const struct scheme_info *info = &scheme_table[scheme->kind];
    bool is_sound = true;
    for (unsigned i = 0; i < info->stages; i++) {
        struct analysis_options options = {check, scheme->kind == SCHEME_SLOTS && i == SLOTS_TAKE,
                                           true};
        is_sound &= analyse_stage(original, draft->stages[i], options, &scheme->stages[i]);
    }
    if (draft->counters) {
        struct stage counters = {0};
        is_sound &=
            analyse_stage(original, draft->counters, (struct analysis_options){0}, &counters);
        scheme->counters = counters.profile;
        free(counters.ptx);
    }
    return is_sound && profile_may_split(scheme->stages[info->main].profile);
}

static void add_schemes(struct kernel *kernel, struct profile *profile, bool check)
{
    for (enum scheme_kind kind = 0; kind < SCHEME_KINDS; kind++) {
        /* SCHEME_LOOP_LAST_BLOCK does the same, and also splits the rest of the kernel. */
        if (kind == SCHEME_LOOP && profile->schemes.count)
            continue;
        struct draft draft = {0};
        for (int tries = 0; tries < SCHEMES_OF_KIND_MAX && (!tries || draft.resume) &&
                            drafters[kind](kernel, &draft);
             tries++) {
            struct scheme scheme = {kind, draft.regroups, draft.unit, .condition = draft.condition};
            if (analyse_draft(kernel, &draft, check, &scheme))
                VEC_PUSH(profile->schemes, scheme);
            else
                scheme_release(&scheme);
            draft = (struct draft){draft.resume};
        }
    }
}

struct profile *analyse_with_stages(const struct ptx_module *module, const char *name, bool check,
                                    char **rewritten)
{
    struct kernel kernel;
    struct profile *profile =
        kernel_open(&kernel, module, name, (struct analysis_options){check}, rewritten);
    if (*rewritten && !profile_always_may_wait(profile) && !profile_loads_pointers(profile) &&
        !strstr(module->text, STAGE))
        add_schemes(&kernel, profile, check);
    kernel_close(&kernel);
    return profile;
}
