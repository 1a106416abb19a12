#include "runtime/client/variables.h"

#include <string.h>

/* A variable that has been copied for split work. */
struct copy {
    const struct image *image;
    CUcontext context;
    CUdeviceptr real, stand_in;
    uint64_t size;
    void *contents; /* of a constant */
    enum { STALE, SAME, NEWER } state;
};

static VEC(struct copy *) copies;
static size_t current; /* how many are not STALE */

static void set_state(struct copy *copy, int state)
{
    current += (state != STALE) - (copy->state != STALE);
    copy->state = state;
}

static struct copy *copy_for(const struct kernel *kernel, const struct profile_variable *variable)
{
    struct copy wanted = {kernel->image};
    size_t size;
    if (modules_variable(kernel, variable->symbol, &wanted.real, &size) != CUDA_SUCCESS ||
        size != variable->size)
        return NULL;
    VEC_EACH (copy, copies) {
        if ((*copy)->real == wanted.real)
            return *copy;
    }
    wanted.size = size;
    cuda.cuCtxGetCurrent(&wanted.context);
    if (variable->constant)
        wanted.contents = xcalloc(size, 1);
    else if (!(wanted.stand_in = memory_allocate_own(size)))
        return NULL;
    VEC_PUSH(copies, xmemdup(&wanted, sizeof wanted));
    return VEC_LAST(copies);
}

/* Either side may be a constant's contents, or a stand-in. */
static CUresult transfer(CUdeviceptr to, CUdeviceptr from, uint64_t size)
{
    CUresult result = cuda.cuMemcpyAsync(to, from, size, NULL);
    return result == CUDA_SUCCESS ? cuda.cuStreamSynchronize(NULL) : result;
}

static CUresult refresh(struct copy *copy)
{
    struct region target =
        region_span(copy->contents ? (uintptr_t)copy->contents : copy->stand_in, copy->size);
    CUresult result = copy->contents ? CUDA_SUCCESS : copies_prepare(target, (struct region){0});
    if (result == CUDA_SUCCESS)
        result = transfer(target.start, copy->real, copy->size);
    if (result == CUDA_SUCCESS) {
        copies_done(target);
        set_state(copy, SAME);
    }
    return result;
}

/* A kernel's list of copies is good for one context. */
static struct copy **copies_of(const struct kernel *kernel)
{
    return kernel->copies_era == client.resets + 1 ? kernel->copies : NULL;
}

const char *variables_fill(struct kernel *kernel, unsigned char *arguments)
{
    const struct signature *signature = kernel->signature;
    if (signature->variable_count && !copies_of(kernel)) {
        free(kernel->copies);
        kernel->copies = xcalloc(signature->variable_count, sizeof(struct copy *));
        kernel->copies_era = client.resets + 1;
    }
    for (size_t i = 0; i < signature->variable_count; i++) {
        const struct profile_variable *variable = &signature->variables[i];
        struct copy **copy = &copies_of(kernel)[i];
        if (!*copy && !(*copy = copy_for(kernel, variable)))
            return "a variable that it uses could not be found, or there is no room to copy it";
        if ((*copy)->state == STALE && refresh(*copy) != CUDA_SUCCESS)
            return "earlier work had failed";
        memcpy(arguments + variable->slot.offset,
               variable->constant ? (*copy)->contents : &(*copy)->stand_in, variable->slot.size);
    }
    return NULL;
}

void variables_used(const struct kernel *kernel)
{
    for (size_t i = 0; i < kernel->signature->variable_count; i++)
        if (kernel->signature->variables[i].written)
            set_state(copies_of(kernel)[i], NEWER);
}

static void write_back(const struct copy *copy)
{
    CUcontext popped;
    if (cuda.cuCtxPushCurrent(copy->context) != CUDA_SUCCESS)
        return;
    CUresult result = copies_prepare((struct region){0}, region_span(copy->stand_in, copy->size));
    if (result == CUDA_SUCCESS)
        result = transfer(copy->real, copy->stand_in, copy->size);
    cuda.cuCtxPopCurrent(&popped);
    if (result != CUDA_SUCCESS)
        client.fault = result;
}

static void recall(struct copy *copy, bool written)
{
    if (copy->state == NEWER)
        write_back(copy);
    if (copy->state != STALE)
        set_state(copy, written ? STALE : SAME);
}

void variables_recall_all(void)
{
    for (size_t i = 0; i < copies.count && current; i++)
        recall(copies.at[i], true);
}

void variables_recall_of(const struct kernel *kernel, bool runs)
{
    for (size_t i = 0; i < kernel->signature->variable_count; i++)
        recall(copies_of(kernel)[i], runs && kernel->signature->variables[i].written);
}

void variables_recall_at(struct region region, bool written)
{
    for (size_t i = 0; i < copies.count && current; i++)
        if (regions_may_meet(region, region_span(copies.at[i]->real, copies.at[i]->size)))
            recall(copies.at[i], written);
}

static void destroy(struct copy *copy)
{
    set_state(copy, STALE);
    free(copy->contents);
    free(copy);
}

void variables_drop(const struct image *image)
{
    size_t kept = 0;
    for (size_t i = 0; i < copies.count; i++) {
        struct copy *copy = copies.at[i];
        if (copy->image != image) {
            copies.at[kept++] = copy;
            continue;
        }
        if (copy->stand_in && client.splits)
            link_ask((struct request){REQUEST_FREE, .region = {copy->stand_in}}, NULL, 0, -1);
        destroy(copy);
    }
    copies.count = kept;
}

void variables_forget(void)
{
    VEC_EACH (copy, copies)
        destroy(*copy);
    VEC_FREE(copies);
}
