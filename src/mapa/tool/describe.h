/* A profile's accesses as text for people. The caller frees each text. */
#pragma once

#include "mapa/profile/model.h"

/* Such as "write 4 bytes at arg1[threadIdx.x] if threadIdx.x < arg2". */
char *describe_profile_access(const struct profile *profile, const struct access *access);

/* Such as "k0 counts from 0, and the loop repeats while k0 + 1 < arg3". */
char *describe_profile_loop(const struct profile *profile, int loop);

/*
 * Short names for the texts of one kernel: x, y and z for a thread's place in the grid, v1... for
 * values that are not followed, and t1... for long expressions. All texts are made twice, at first
 * while `counting`, to learn which expressions recur.
 */
struct glossary {
    bool counting;
    struct gloss {
        unsigned uses, name; /* 0 for no name */
        bool is_short;
    } * nodes;
    bool axes[3], *loops; /* whether they are mentioned */
    unsigned unknowns;
    VEC(char *) definitions; /* of t1... */
};

char *describe_value(const struct profile *profile, struct glossary *glossary, int node);

/* Such as "write 4 bytes at arg1[x]". */
char *describe_target(const struct profile *profile, struct glossary *glossary,
                      const struct access *access);

/* The argument or variable that an access is an offset from, or NULL if that is not plain. */
char *describe_array(const struct profile *profile, const struct access *access);
