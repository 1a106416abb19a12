#include "mapa/profile/scheme.h"

#include <string.h>

#include "common/text.h"
#include "mapa/profile/model.h"

enum { UNIT_MAX = 4096 };

const struct scheme_info scheme_table[SCHEME_KINDS] = {
    [SCHEME_LOOP_LAST_BLOCK] = {"loop_last_block", 3, LOOP_PARTS, .has_loop = true,
                                .has_last_block = true, .has_scratch = true},
    [SCHEME_LOOP] = {"loop", 2, LOOP_PARTS, .has_loop = true, .has_scratch = true},
    [SCHEME_MAP] = {"map", 1, LOOP_PARTS, .has_loop = true, .is_seldom_used = true},
    [SCHEME_LAST_BLOCK] = {"last_block", 2, LAST_BLOCK_OTHERS, .has_last_block = true},
    [SCHEME_SLOTS] = {"slots", 4, SLOTS_TAKE, .has_scratch = true, .has_counters = true},
    [SCHEME_FILTER] = {"filter", 1, FILTER_PARTS, .has_counters = true},
};

const struct scheme *profile_schemes(const struct profile *profile, size_t *count)
{
    *count = profile->schemes.count;
    return profile->schemes.at;
}

bool profile_splits_in_stages(const struct profile *profile)
{
    VEC_EACH (scheme, profile->schemes) {
        if (!scheme->stages[scheme_table[scheme->kind].main].profile->reason)
            return true;
    }
    return false;
}

static const struct profile_variable *find_variable(const struct profile *profile,
                                                    const char *symbol)
{
    VEC_EACH (variable, profile->variables) {
        if (strcmp(variable->symbol, symbol) == 0)
            return variable;
    }
    return NULL;
}

static uint32_t parameter_bytes(const struct profile *profile)
{
    struct profile_parameter last = {0};
    if (profile->parameters.count)
        last = VEC_LAST(profile->parameters);
    return last.offset + last.size;
}

/* For a byte in the slot of a variable. */
static int64_t translate_variable(const struct profile *from, const struct profile *to,
                                  uint32_t offset)
{
    VEC_EACH (variable, from->variables) {
        if (offset - variable->slot.offset >= variable->slot.size)
            continue;
        const struct profile_variable *same = find_variable(to, variable->symbol);
        return same ? (int64_t)same->slot.offset + (offset - variable->slot.offset) : -1;
    }
    return -1;
}

/* The texture of another profile whose handle is the same field, or NULL. */
static const struct profile_texture *find_texture(const struct profile *from,
                                                  const struct profile *to, uint32_t handle)
{
    int64_t wanted = handle < parameter_bytes(from) ? handle : translate_variable(from, to, handle);
    VEC_EACH (texture, to->textures) {
        if (texture->handle == wanted)
            return texture;
    }
    return NULL;
}

/* For a byte in any slot. */
static int64_t translate(const struct profile *from, const struct profile *to, uint32_t offset)
{
    VEC_EACH (texture, from->textures) {
        if (offset - texture->slot >= sizeof(struct texture_slot))
            continue;
        const struct profile_texture *same = find_texture(from, to, texture->handle);
        return same ? (int64_t)same->slot + (offset - texture->slot) : -1;
    }
    return translate_variable(from, to, offset);
}

int64_t stage_offset(const struct profile *original, const struct profile *stage, uint32_t offset)
{
    return offset < parameter_bytes(original) ? offset : translate(original, stage, offset);
}

int64_t stage_original_offset(const struct profile *original, const struct profile *stage,
                              uint32_t offset)
{
    return offset < parameter_bytes(original) ? offset : translate(stage, original, offset);
}

void stage_take_arguments(const struct profile *original, const struct profile *stage,
                          const void *from, void *to)
{
    memcpy(to, from, parameter_bytes(original));
    VEC_EACH (variable, stage->variables)
        memcpy((char *)to + variable->slot.offset,
               (const char *)from + find_variable(original, variable->symbol)->slot.offset,
               variable->slot.size);
    VEC_EACH (texture, stage->textures)
        memcpy((char *)to + texture->slot,
               (const char *)from + find_texture(stage, original, texture->handle)->slot,
               sizeof(struct texture_slot));
}

json_t *scheme_to_json(const struct scheme *scheme)
{
    json_t *stages = json_array();
    for (unsigned i = 0; i < scheme_table[scheme->kind].stages; i++)
        json_array_append_new(stages, json_pack("{so so}", "profile",
                                                profile_to_json(scheme->stages[i].profile), "ptx",
                                                text_to_json(scheme->stages[i].ptx)));
    return json_pack("{ss sb si so so* so*}", "kind", scheme_table[scheme->kind].name, "regroups",
                     scheme->regroups, "unit", (int)scheme->unit, "stages", stages, "counters",
                     scheme->counters ? profile_to_json(scheme->counters) : NULL, "if",
                     scheme->condition ? json_integer(scheme->condition - 1) : NULL);
}

static bool takes_arguments_of(const struct profile *stage, const struct profile *original)
{
    size_t count = original->parameters.count;
    if (stage->parameters.count != count + 1 ||
        VEC_LAST(stage->parameters).size != sizeof(struct stage_parameter) ||
        (count && memcmp(stage->parameters.at, original->parameters.at,
                         count * sizeof(struct profile_parameter)) != 0))
        return false;
    VEC_EACH (variable, stage->variables) {
        const struct profile_variable *same = find_variable(original, variable->symbol);
        if (!same || same->slot.size != variable->slot.size)
            return false;
    }
    VEC_EACH (texture, stage->textures) {
        if (!find_texture(stage, original, texture->handle))
            return false;
    }
    return true;
}

/* NULL unless it is that of a stage of the original. */
static struct profile *read_stage_profile(const struct profile *original, const json_t *json)
{
    struct profile *stage = json_object_get(json, "schemes") ? NULL : profile_from_json(json, NULL);
    if (stage && profile_has_footprint(stage) && takes_arguments_of(stage, original))
        return stage;
    profile_destroy(stage);
    return NULL;
}

static bool read_condition(const struct profile *original, const json_t *json,
                           struct scheme *scheme)
{
    uint64_t node = json_integer_value(json);
    scheme->condition = json ? (uint32_t)node + 1 : 0;
    return !json || (json_is_integer(json) && node < original->nodes.count &&
                     original->nodes.at[node].bits == 1);
}

static bool read_scheme(const struct profile *original, const json_t *json, struct scheme *scheme)
{
    const json_t *stages = json_object_get(json, "stages");
    json_int_t unit = json_integer_value(json_object_get(json, "unit"));
    scheme->regroups = !json_is_false(json_object_get(json, "regroups"));
    scheme->unit = (uint32_t)unit;
    if (json_array_size(stages) != scheme_table[scheme->kind].stages ||
        unit < scheme_table[scheme->kind].has_scratch || unit > UNIT_MAX ||
        !read_condition(original, json_object_get(json, "if"), scheme))
        return false;
    for (size_t i = 0; i < json_array_size(stages); i++) {
        const json_t *stage = json_array_get(stages, i);
        const char *ptx = json_string_value(json_object_get(stage, "ptx"));
        scheme->stages[i].profile = read_stage_profile(original, json_object_get(stage, "profile"));
        if (!ptx || !scheme->stages[i].profile)
            return false;
        scheme->stages[i].ptx = xstrdup(ptx);
    }
    return !scheme_table[scheme->kind].has_counters ||
           (scheme->counters = read_stage_profile(original, json_object_get(json, "counters")));
}

int schemes_from_json(struct profile *profile, const json_t *list, struct error *error)
{
    for (size_t i = 0; i < json_array_size(list) && i < (size_t)SCHEME_KINDS * SCHEMES_OF_KIND_MAX;
         i++) {
        const json_t *json = json_array_get(list, i);
        const char *name = json_string_value(json_object_get(json, "kind"));
        enum scheme_kind kind = 0;
        while (name && kind < SCHEME_KINDS && strcmp(scheme_table[kind].name, name) != 0)
            kind++;
        /* A scheme is only an offer, so one of a later release can be passed over. */
        if (!name || kind == SCHEME_KINDS)
            continue;
        VEC_PUSH(profile->schemes, (struct scheme){kind});
        if (!read_scheme(profile, json, &VEC_LAST(profile->schemes)))
            return fail(error, "bad profile: schemes[%zu] is not valid", i);
    }
    return 0;
}

void scheme_release(struct scheme *scheme)
{
    for (int i = 0; i < STAGES_MAX; i++) {
        profile_destroy(scheme->stages[i].profile);
        free(scheme->stages[i].ptx);
    }
    profile_destroy(scheme->counters);
    *scheme = (struct scheme){0};
}
