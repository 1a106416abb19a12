/* What MAPA knows of one kernel. Nothing here calls LLVM or does I/O. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#include "common/log.h"

struct profile;

struct profile_parameter {
    uint32_t offset, size;
};

/* Reads and validates a kernel's profile as rhac-mapa writes it. */
struct profile *profile_from_json(const json_t *json, struct error *error);
void profile_destroy(struct profile *profile);

/* Why the kernel must run whole on one GPU, or NULL if it can be split. */
const char *profile_reason(const struct profile *profile);

/* The kernel's parameters, in order. Only for a profile without a reason. */
const struct profile_parameter *profile_parameters(const struct profile *profile, size_t *count);
