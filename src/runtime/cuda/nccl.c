#include "runtime/cuda/nccl.h"

#include <dlfcn.h>
#include <string.h>

static void *find(void *library, const char *name, const char **missing)
{
    void *call = dlsym(library, name);
    *missing = call ? *missing : name;
    return call;
}

int nccl_load(struct nccl *nccl, struct error *error)
{
    void *library = dlopen(NCCL_LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return fail(error, "%s", dlerror());
    const char *missing = NULL;
#define LOAD(name) *(void **)&nccl->name = find(library, #name, &missing)
    LOAD(ncclGetVersion);
    LOAD(ncclGetUniqueId);
    LOAD(ncclCommInitRank);
    LOAD(ncclCommGetAsyncError);
    LOAD(ncclCommAbort);
    LOAD(ncclGroupStart);
    LOAD(ncclGroupEnd);
    LOAD(ncclSend);
    LOAD(ncclRecv);
    LOAD(ncclGetErrorString);
    LOAD(ncclGetLastError);
#undef LOAD
    if (missing || nccl->ncclGetVersion(&nccl->version) != NCCL_SUCCESS ||
        nccl->version < NCCL_LEAST_VERSION)
        return fail(error, NCCL_LIBRARY " is too old: RHAC needs NCCL %d.%d or later",
                    NCCL_LEAST_VERSION / 10000, NCCL_LEAST_VERSION / 100 % 100);
    return 0;
}

int nccl_check(const struct nccl *nccl, int result, struct error *error)
{
    if (result == NCCL_SUCCESS)
        return 0;
    const char *detail = nccl->ncclGetLastError(NULL);
    int length = (int)strcspn(detail, "\n");
    return fail(error, "%s%s%.*s", nccl->ncclGetErrorString(result), length ? ": " : "", length,
                detail);
}
