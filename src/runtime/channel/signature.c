#include "runtime/channel/signature.h"

#include <string.h>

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

static char *symbols_of(struct signature *signature)
{
    return (char *)(steering_of(signature) + signature->steering_count);
}

static struct signature *relocate(struct signature *signature)
{
    signature->parameters = parameters_of(signature);
    signature->steering = steering_of(signature);
    signature->variables = variables_of(signature);
    char *symbol = symbols_of(signature);
    for (size_t i = 0; i < signature->variable_count; i++, symbol += strlen(symbol) + 1)
        variables_of(signature)[i].symbol = symbol;
    return signature;
}

struct signature *signature_pack(const struct signature *parts)
{
    size_t size = sizeof *parts +
                  (parts->parameter_count + parts->steering_count) * sizeof *parts->parameters;
    for (size_t i = 0; i < parts->variable_count; i++)
        size += sizeof *parts->variables + strlen(parts->variables[i].symbol) + 1;
    struct signature *signature = xcalloc(1, size);
    *signature = *parts;
    signature->size = size;
    for (size_t i = 0; i < parts->parameter_count; i++)
        parameters_of(signature)[i] = parts->parameters[i];
    for (size_t i = 0; i < parts->steering_count; i++)
        steering_of(signature)[i] = parts->steering[i];
    char *symbol = symbols_of(signature);
    for (size_t i = 0; i < parts->variable_count; i++) {
        variables_of(signature)[i] = parts->variables[i];
        symbol = stpcpy(symbol, parts->variables[i].symbol) + 1;
    }
    return relocate(signature);
}

struct signature *signature_unpack(const void *packed, size_t size)
{
    return relocate(xmemdup(packed, size));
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
    size_t count = signature->variable_count;
    return count ? end_of(signature->variables[count - 1].slot)
                 : signature_parameter_bytes(signature);
}
