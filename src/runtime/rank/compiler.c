/*
 * The thread only links. Loading a module may wait for the stream while it holds the driver's
 * locks, and the stream may be waiting for a message that the main thread has yet to send.
 */
#include "runtime/rank/compiler.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "runtime/rank/device.h"
#include "runtime/transport/backoff.h"
#include "runtime/transport/transport.h"

struct compilation {
    pthread_t thread;
    CUcontext context;
    char *ptx;
    CUlinkState link; /* it owns the image */
    void *image;
    CUresult result;
    atomic_bool done;
};

static atomic_uint running;

static void *compile(void *argument)
{
    struct compilation *c = argument;
    size_t size;
    c->result = cuda.cuCtxSetCurrent(c->context);
    if (c->result == CUDA_SUCCESS)
        c->result = cuda.cuLinkCreate(0, NULL, NULL, &c->link);
    if (c->result == CUDA_SUCCESS)
        c->result = cuda.cuLinkAddData(c->link, CU_JIT_INPUT_PTX, c->ptx, strlen(c->ptx) + 1, NULL,
                                       0, NULL, NULL);
    if (c->result == CUDA_SUCCESS)
        c->result = cuda.cuLinkComplete(c->link, &c->image, &size);
    running--;
    c->done = true;
    return NULL;
}

struct compilation *compiler_start(const char *ptx)
{
    struct compilation *c = xcalloc(1, sizeof *c);
    c->ptx = xstrdup(ptx);
    cuda.cuCtxGetCurrent(&c->context);
    running++;
    int failure = pthread_create(&c->thread, NULL, compile, c);
    if (failure)
        log_fatal("rank %u cannot start a thread: %s", transport_rank(), strerror(failure));
    return c;
}

bool compiler_await(const struct compilation *compilation, double seconds)
{
    double until = clock_seconds() + seconds;
    for (struct backoff backoff = {0}; !compilation->done && clock_seconds() < until;) {
        transport_progress();
        backoff_wait(&backoff, BACKOFF_BUSY);
    }
    return compilation->done;
}

bool compiler_is_idle(void)
{
    return !running;
}

CUresult compiler_finish(struct compilation *c, CUmodule *module)
{
    if (!c)
        return CUDA_SUCCESS;
    compiler_await(c, INFINITY);
    pthread_join(c->thread, NULL);
    CUresult result = c->result;
    if (module && result == CUDA_SUCCESS) {
        device_wait();
        result = cuda.cuModuleLoadDataEx(module, c->image, 0, NULL, NULL);
    }
    if (c->link)
        cuda.cuLinkDestroy(c->link);
    free(c->ptx);
    free(c);
    return result;
}
