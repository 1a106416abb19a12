#include "runtime/channel/signature.h"

#include <string.h>

#include "runtime/channel/protocol.h"

static struct profile_variable *variables_of(struct signature *signature)
{
    return (struct profile_variable *)(signature + 1);
}

static struct profile_parameter *parameters_of(struct signature *signature)
{
    return (struct profile_parameter *)(variables_of(signature) + signature->variable_count);
}

static struct profile_parameter *steering_of(struct signature *signature)
{
    return parameters_of(signature) + signature->parameter_count;
}

static struct profile_parameter *bases_of(struct signature *signature)
{
    return steering_of(signature) + signature->steering_count;
}

static struct profile_texture *textures_of(struct signature *signature)
{
    return (struct profile_texture *)(bases_of(signature) + signature->base_count);
}

static char *symbols_of(struct signature *signature)
{
    return (char *)(textures_of(signature) + signature->texture_count);
}

static struct signature *relocate(struct signature *signature)
{
    signature->parameters = parameters_of(signature);
    signature->steering = steering_of(signature);
    signature->bases = bases_of(signature);
    signature->variables = variables_of(signature);
    signature->textures = textures_of(signature);
    char *symbol = symbols_of(signature);
    for (size_t i = 0; i < signature->variable_count; i++, symbol += strlen(symbol) + 1)
        variables_of(signature)[i].symbol = symbol;
    return signature;
}

struct signature *signature_pack(const struct signature *parts)
{
    size_t size = sizeof *parts +
                  (parts->parameter_count + parts->steering_count) * sizeof *parts->parameters;
    size += parts->base_count * sizeof *parts->bases;
    size += parts->texture_count * sizeof *parts->textures;
    for (size_t i = 0; i < parts->variable_count; i++)
        size += sizeof *parts->variables + strlen(parts->variables[i].symbol) + 1;
    struct signature *signature = xcalloc(1, size);
    *signature = *parts;
    signature->size = size;
    for (size_t i = 0; i < parts->parameter_count; i++)
        parameters_of(signature)[i] = parts->parameters[i];
    for (size_t i = 0; i < parts->steering_count; i++)
        steering_of(signature)[i] = parts->steering[i];
    for (size_t i = 0; i < parts->base_count; i++)
        bases_of(signature)[i] = parts->bases[i];
    for (size_t i = 0; i < parts->texture_count; i++)
        textures_of(signature)[i] = parts->textures[i];
    char *symbol = symbols_of(signature);
    for (size_t i = 0; i < parts->variable_count; i++) {
        variables_of(signature)[i] = parts->variables[i];
        symbol = stpcpy(symbol, parts->variables[i].symbol) + 1;
    }
    return relocate(signature);
}

static size_t end_of(struct profile_parameter parameter)
{
    return (size_t)parameter.offset + parameter.size;
}

size_t signature_parameter_bytes(const struct signature *signature)
{
    size_t count = signature->parameter_count;
    return count ? end_of(signature->parameters[count - 1]) : 0;
}

size_t signature_argument_bytes(const struct signature *signature)
{
    if (signature->texture_count)
        return signature->textures[signature->texture_count - 1].slot + sizeof(struct texture_slot);
    size_t count = signature->variable_count;
    return count ? end_of(signature->variables[count - 1].slot)
                 : signature_parameter_bytes(signature);
}

/* Moves `end` past a run of argument bytes, which must not begin before it. */
static bool follows(size_t *end, struct profile_parameter run)
{
    bool in_order = run.offset >= *end;
    *end = end_of(run);
    return in_order && *end <= PAYLOAD_MAX;
}

static bool lists_fit(struct signature *signature, size_t size)
{
    if (size < sizeof *signature || signature->size != size || signature->variable_count > size ||
        signature->parameter_count > size || signature->steering_count > size ||
        signature->base_count > size || signature->texture_count > size)
        return false;
    size_t used =
        sizeof *signature + signature->variable_count * sizeof *signature->variables +
        (signature->parameter_count + signature->steering_count) * sizeof *signature->parameters;
    used += signature->base_count * sizeof *signature->bases;
    used += signature->texture_count * sizeof *signature->textures;
    for (size_t i = 0; i < signature->variable_count && used <= size; i++)
        used += strnlen((char *)signature + used, size - used) + 1;
    return used == size;
}

static bool runs_are_in_order(struct signature *signature)
{
    size_t end = 0, steering_end = 0;
    bool ordered = true;
    for (size_t i = 0; i < signature->parameter_count; i++)
        ordered &= follows(&end, parameters_of(signature)[i]);
    for (size_t i = 0; i < signature->variable_count; i++)
        ordered &= follows(&end, variables_of(signature)[i].slot);
    for (size_t i = 0; i < signature->texture_count; i++) {
        struct profile_texture texture = textures_of(signature)[i];
        ordered &= texture.handle + sizeof(uint64_t) <= end;
        ordered &=
            follows(&end, (struct profile_parameter){texture.slot, sizeof(struct texture_slot)});
    }
    for (size_t i = 0; i < signature->steering_count; i++)
        ordered &= follows(&steering_end, steering_of(signature)[i]);
    for (size_t i = 0; i < signature->base_count; i++)
        ordered &= bases_of(signature)[i].size == 8 && end_of(bases_of(signature)[i]) <= end;
    return ordered && steering_end <= end;
}

bool signature_is_whole(const void *packed, size_t size)
{
    struct signature *signature = xmemdup(packed, size);
    bool whole = lists_fit(signature, size) && runs_are_in_order(signature);
    free(signature);
    return whole;
}

struct signature *signature_unpack(const void *packed, size_t size)
{
    if (!signature_is_whole(packed, size))
        log_fatal("a kernel's signature arrived damaged");
    return relocate(xmemdup(packed, size));
}

struct field signature_find_pointer(const struct signature *signature, const void *arguments,
                                    uint64_t start, uint64_t end)
{
    for (size_t i = 0; i < signature->parameter_count; i++) {
        struct profile_parameter parameter = signature->parameters[i];
        uint64_t word;
        for (uint32_t at = 0; at + sizeof word <= parameter.size; at += sizeof word) {
            memcpy(&word, (const char *)arguments + parameter.offset + at, sizeof word);
            if (word >= start && word < end)
                return (struct field){(int)i, parameter.size > sizeof word ? (int)at : -1};
        }
    }
    return NO_FIELD;
}
