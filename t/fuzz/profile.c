/* Profiles: the reader, and all that relies on what it has checked. */
#include "common/map.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *json = json_loadb((const char *)data, size, 0, NULL);
    struct profile *profile = profile_from_json(json, NULL);
    if (profile)
        use_profile(profile, hash_bytes(data, size));
    profile_destroy(profile);
    json_decref(json);
    return 0;
}
