/* A profile's accesses as text for people. */
#pragma once

#include "mapa/profile/model.h"

/* Such as "write 4 bytes at arg1 + 4*threadIdx.x if threadIdx.x < arg2". The caller frees it. */
char *describe_profile_access(const struct profile *profile, const struct access *access);

/* Such as "k0 counts from 0, and the loop repeats while k0 + 1 < arg3". The caller frees it. */
char *describe_profile_loop(const struct profile *profile, int loop);
