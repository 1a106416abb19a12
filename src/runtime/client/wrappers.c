#include "runtime/client/wrappers.h"

#include <dlfcn.h>
#include <stddef.h>

#include "runtime/client/compilers.h"
#include "runtime/client/cublas.h"
#include "runtime/client/cufft.h"

static const struct {
    const char *symbol;
    wrapper_fn *wrapper;
    int detail;
} wrappers[] = {
#define WRAP(soname, symbol, wrapper, detail) {#symbol, wrapper, detail},
#include "runtime/audit/wrapped.def"
    {NULL, NULL, 0},
};

uint64_t wrappers_call(struct client *client, struct wrapped_call *call)
{
    unsigned index = call->function->index;
    return wrappers[index].wrapper(client, call, wrappers[index].detail);
}

const char *wrappers_name(const struct wrapped_function *function)
{
    return wrappers[function->index].symbol;
}

void *wrappers_sibling(const struct wrapped_function *function, const char *symbol)
{
    void *library = dlopen(function->library, RTLD_LAZY | RTLD_NOLOAD);
    void *sibling = library ? dlsym(library, symbol) : NULL;
    if (!sibling)
        dlerror(); /* the program must not find this error */
    /* The program's own reference keeps it loaded. */
    if (library)
        dlclose(library);
    return sibling;
}
