#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "common/alloc.h"
#include "runtime/libraries/backend.h"

static const struct backend *const backends[LIBRARY_KINDS] = {
    [LIBRARY_BLAS] = &blas_backend,
    [LIBRARY_SPARSE] = &sparse_backend,
    [LIBRARY_FFT] = &fft_backend,
    [LIBRARY_LT] = &lt_backend,
};

struct libraries {
    struct device *device;
    pthread_mutex_t loading;
    struct loaded {
        void *file;
        uint64_t file_size;
        struct library *state; /* NULL while it has no handles */
    } loaded[LIBRARY_KINDS];
};

struct tiler {
    struct libraries *libraries;
    struct routine_source source;
    const struct backend *backend;
    struct library *library;
    void *function;
};

struct libraries *libraries_create(struct device *device)
{
    return xmemdup(&(struct libraries){device, PTHREAD_MUTEX_INITIALIZER},
                   sizeof(struct libraries));
}

void libraries_stop(struct libraries *libraries)
{
    for (int kind = 0; kind < LIBRARY_KINDS; kind++) {
        struct loaded *loaded = &libraries->loaded[kind];
        if (loaded->state)
            backends[kind]->stop(loaded->state);
        free(loaded->state);
        loaded->state = NULL;
    }
}

struct tiler *tiler_create(struct libraries *libraries, const struct routine_source *source)
{
    return xmemdup(&(struct tiler){libraries, *source, backends[source->library]},
                   sizeof(struct tiler));
}

void tiler_destroy(struct tiler *tiler)
{
    free(tiler);
}

/* A second build would get the first one's dependencies, which have the same names. */
static int open_file(struct loaded *loaded, const struct routine_source *source,
                     struct error *error)
{
    struct stat file;
    if (loaded->file)
        return loaded->file_size == source->file_size ? 0 : fail(error, "another build is loaded");
    if (stat(source->path, &file) < 0)
        return fail(error, "%s", strerror(errno));
    if ((uint64_t)file.st_size != source->file_size)
        return fail(error, "it is another build here");
    loaded->file = dlopen(source->path, RTLD_LAZY | RTLD_LOCAL);
    loaded->file_size = source->file_size;
    return loaded->file ? 0 : fail(error, "%s", dlerror());
}

static int start(struct tiler *tiler, struct loaded *loaded, struct error *error)
{
    const struct backend *backend = tiler->backend;
    struct library *state = xcalloc(1, backend->state_size);
    *state = (struct library){tiler->libraries->device, loaded->file};
    for (const struct import *import = backend->imports; import->symbol; import++) {
        void *function = dlsym(loaded->file, import->symbol);
        if (!function) {
            free(state);
            return fail(error, "it has no %s", import->symbol);
        }
        memcpy((char *)state + import->offset, &function, sizeof function);
    }
    int status = backend->start(state);
    if (status) {
        backend->stop(state);
        free(state);
        return fail(error, "it does not start, with status %d", status);
    }
    loaded->state = state;
    return 0;
}

static unsigned rank_of(const struct tiler *tiler)
{
    return tiler->libraries->device->transport->rank;
}

static int load(struct tiler *tiler, struct error *error)
{
    struct loaded *loaded = &tiler->libraries->loaded[tiler->source.library];
    bool is_new = !loaded->state;
    if (open_file(loaded, &tiler->source, error) < 0 || (is_new && start(tiler, loaded, error) < 0))
        return -1;
    tiler->library = loaded->state;
    if (!*tiler->source.function) {
        if (is_new && tiler->backend->warm_up)
            tiler->backend->warm_up(loaded->state);
        log_debug("rank %u has loaded %s ahead of its calls", rank_of(tiler), tiler->source.path);
        return 0;
    }
    tiler->function = dlsym(loaded->file, tiler->source.function);
    return tiler->function ? 0 : fail(error, "it has no %s", tiler->source.function);
}

CUresult tiler_load(struct tiler *tiler)
{
    if (tiler->source.environment != routine_environment())
        return CUDA_ERROR_NOT_PERMITTED;
    if (tiler->libraries->device->arch < tiler->source.least_arch)
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    struct error error;
    pthread_mutex_lock(&tiler->libraries->loading);
    int status = load(tiler, &error);
    pthread_mutex_unlock(&tiler->libraries->loading);
    if (status < 0)
        log_debug("rank %u cannot use %s: %s", rank_of(tiler), tiler->source.path, error.text);
    return status < 0 ? CUDA_ERROR_FILE_NOT_FOUND : CUDA_SUCCESS;
}

static struct routine tile_of(const void *arguments, const struct launch *launch,
                              const struct box *box)
{
    struct routine whole;
    memcpy(&whole, arguments, sizeof whole);
    return routine_tile(&whole, launch, box);
}

/* A rank that has failed takes any tile, and runs none. The program will learn of its fault. */
CUresult tiler_admit(struct tiler *tiler, const void *arguments, const struct launch *launch,
                     const struct box *box)
{
    struct routine tile = tile_of(arguments, launch, box);
    if (!tiler->backend->admit || device_wait(tiler->libraries->device) != CUDA_SUCCESS)
        return CUDA_SUCCESS;
    int status = tiler->backend->admit(tiler->library, &tile);
    if (status)
        log_debug("rank %u cannot prepare its tile of %s: status %d", rank_of(tiler),
                  tiler->source.function, status);
    return status ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult tiler_run(struct tiler *tiler, const void *arguments, const struct launch *launch,
                   const struct box *box)
{
    const struct device *device = tiler->libraries->device;
    struct routine tile = tile_of(arguments, launch, box);
    int status = device->fault ? 0 : tiler->backend->run(tiler->library, tiler->function, &tile);
    if (!status || device->fault)
        return device->fault;
    if (status == STATUS_DEVICE_FAILED)
        log_line("rank %u has no room for the workspace of %s", rank_of(tiler),
                 tiler->source.function);
    else
        log_line("%s has failed on rank %u's tile, with status %d; --split=never avoids tiles",
                 tiler->source.function, rank_of(tiler), status);
    return CUDA_ERROR_LAUNCH_FAILED;
}
