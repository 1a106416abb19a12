/* What a kernel's launches carry, in a form that can be sent to the program and to the ranks. */
#pragma once

#include "common/alloc.h"
#include "mapa/profile/profile.h"

struct signature {
    size_t size; /* of this, and of the lists and symbols that follow it */
    const struct profile_parameter *parameters;
    const struct profile_variable *variables;
    /* The fields of the arguments on which a footprint depends. The others may change freely. */
    const struct profile_parameter *steering;
    size_t parameter_count, variable_count, steering_count;
    const struct profile_parameter *bases; /* see profile_bases() */
    size_t base_count;
    const struct profile_texture *textures;
    size_t texture_count;
    bool prints, is_splittable, has_loops;
    bool may_wait;       /* for another stream, or for the host */
    bool loads_pointers; /* so it either runs on the ranks, or at home after a gather */
};

/* A kernel that is splittable may wait only in some launches, which the daemon keeps at home. */
static inline bool signature_always_may_wait(const struct signature *signature)
{
    return signature->may_wait && !signature->is_splittable;
}

/* Both return one block of memory, which the caller frees. The first copies all of `parts`. */
struct signature *signature_pack(const struct signature *parts);
struct signature *signature_unpack(const void *packed, size_t size);

/* If not, signature_unpack ends the process. */
bool signature_is_whole(const void *packed, size_t size);

/* The bytes of a launch's arguments that are the kernel's parameters, and all of them. */
size_t signature_parameter_bytes(const struct signature *signature);
size_t signature_argument_bytes(const struct signature *signature);

/* A parameter, or -1; and if that is more than a pointer, the offset in it, or else -1. */
struct field {
    int parameter, offset;
};

#define NO_FIELD ((struct field){-1, -1})

/* The first field that has an address from `start` up to `end` in these arguments. */
struct field signature_find_pointer(const struct signature *signature, const void *arguments,
                                    uint64_t start, uint64_t end);
