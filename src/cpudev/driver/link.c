/* The linker takes PTX. Its image is that text, since loading a module is what links it here. */
#include <string.h>

#include "cpudev/driver/api.h"

struct CUlinkState_st {
    VEC(char) text;
};

EXPORT CUresult cuLinkCreate(unsigned option_count, CUjit_option *options, void **values,
                             CUlinkState *state)
{
    REQUIRE(state && (!option_count || (options && values)));
    *state = xcalloc(1, sizeof **state);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                              const char *name, unsigned option_count, CUjit_option *options,
                              void **values)
{
    (void)name;
    REQUIRE(state && data && (!option_count || (options && values)));
    if (type != CU_JIT_INPUT_PTX)
        return CUDA_ERROR_NOT_SUPPORTED;
    size = strnlen(data, size);
    VEC_RESERVE(state->text, state->text.count + size + sizeof "\n");
    memcpy(mempcpy(state->text.at + state->text.count, data, size), "\n", sizeof "\n");
    state->text.count += size + 1;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuLinkComplete(CUlinkState state, void **image, size_t *size)
{
    REQUIRE(state && state->text.count && image && size);
    *image = state->text.at;
    *size = state->text.count + 1;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuLinkDestroy(CUlinkState state)
{
    REQUIRE(state);
    VEC_FREE(state->text);
    free(state);
    return CUDA_SUCCESS;
}
