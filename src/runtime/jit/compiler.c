#include "runtime/jit/compiler.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "runtime/cuda/version.h"

struct compilation {
    struct compiler *compiler;
    pthread_t thread;
    CUcontext context;
    char *ptx; /* or NULL, for a task */
    CUresult (*task)(void *argument);
    void *argument;
    enum compile_mode mode;
    int claim;
    CUmodule module;
    CUlinkState link; /* it owns the image */
    void *image;
    CUresult result;
    atomic_bool done;
};

static CUresult link_only(struct compilation *c)
{
    size_t size;
    CUresult result = cuda.cuLinkCreate(0, NULL, NULL, &c->link);
    if (result == CUDA_SUCCESS)
        result = cuda.cuLinkAddData(c->link, CU_JIT_INPUT_PTX, c->ptx, strlen(c->ptx) + 1, NULL, 0,
                                    NULL, NULL);
    return result == CUDA_SUCCESS ? cuda.cuLinkComplete(c->link, &c->image, &size) : result;
}

static void *compile(void *argument)
{
    struct compilation *c = argument;
    c->result = cuda.cuCtxSetCurrent(c->context);
    if (c->result == CUDA_SUCCESS && c->task)
        c->result = c->task(c->argument);
    else if (c->result == CUDA_SUCCESS)
        c->result = c->mode == COMPILE_LINK
                        ? link_only(c)
                        : cuda.cuModuleLoadDataEx(&c->module, c->ptx, 0, NULL, NULL);
    if (c->claim != NO_CLAIM)
        close(c->claim);
    c->done = true;
    c->compiler->running[c->mode]--;
    return NULL;
}

static struct compilation *start(struct compiler *compiler, struct compilation made)
{
    struct compilation *c = xmemdup(&made, sizeof made);
    c->compiler = compiler;
    cuda.cuCtxGetCurrent(&c->context);
    compiler->running[c->mode]++;
    int failure = pthread_create(&c->thread, NULL, compile, c);
    if (failure)
        log_fatal("rank %u cannot start a thread: %s", compiler->device->transport->rank,
                  strerror(failure));
    return c;
}

struct compilation *compiler_start(struct compiler *compiler, const char *ptx,
                                   enum compile_mode mode, int claim)
{
    char *text = xstrdup(ptx);
    version_fit_ptx(text, driver_version());
    version_fit_target(text, compiler->device->arch);
    return start(compiler, (struct compilation){.ptx = text, .mode = mode, .claim = claim});
}

struct compilation *compiler_start_task(struct compiler *compiler, CUresult (*task)(void *argument),
                                        void *argument)
{
    return start(compiler,
                 (struct compilation){
                     .task = task, .argument = argument, .mode = COMPILE_LOAD, .claim = NO_CLAIM});
}

bool compiler_await(const struct compilation *compilation, double seconds)
{
    double until = clock_seconds() + seconds;
    for (struct backoff backoff = {0}; !compilation->done && clock_seconds() < until;)
        transport_pause(compilation->compiler->device->transport, &backoff);
    return compilation->done;
}

bool compiler_is_idle(const struct compiler *compiler)
{
    return !compiler->running[COMPILE_LINK];
}

bool compiler_is_loading(const struct compiler *compiler)
{
    return compiler->running[COMPILE_LOAD];
}

void compiler_await_loads(const struct compiler *compiler)
{
    for (struct backoff backoff = {0}; compiler_is_loading(compiler);)
        transport_pause(compiler->device->transport, &backoff);
}

CUresult compiler_finish(struct compilation *c, CUmodule *module)
{
    if (!c)
        return CUDA_SUCCESS;
    compiler_await(c, INFINITY);
    pthread_join(c->thread, NULL);
    CUresult result = c->result;
    device_wait(c->compiler->device);
    if (result == CUDA_SUCCESS && module && c->image)
        result = cuda.cuModuleLoadDataEx(module, c->image, 0, NULL, NULL);
    else if (result == CUDA_SUCCESS && module)
        *module = c->module;
    else if (result == CUDA_SUCCESS && c->module)
        cuda.cuModuleUnload(c->module);
    if (c->link)
        cuda.cuLinkDestroy(c->link);
    free(c->ptx);
    free(c);
    return result;
}
