#include <string.h>
#include <unistd.h>

#include "common/paths.h"
#include "runtime/channel/channel.h"
#include "runtime/client/client.h"
#include "runtime/client/cub.h"
#include "runtime/client/embedded.h"
#include "runtime/client/origin.h"

/* So many of a module's kernels are enough to tell which fat binary it came from. */
enum { NAMES_MAX = 64 };

/* What the program loaded as one library or module. */
struct image {
    void *handle;
    bool is_module;
    const void *preserved; /* the program's own bytes, where it promised to keep them */
    struct fatbin_target target;
    struct packed_ptx ptx;
    char *problem;
    void *cubin; /* a copy of a bare one, until rank 0 has it to look for its PTX */
    size_t cubin_size;

    /* For a module whose loading was not seen. */
    bool is_adopted;
    unsigned long long era; /* of embedded_era() */
    VEC(char *) names;      /* the symbols of some of its kernels, which own them */

    bool is_introduced;
    uint32_t number;
    struct map kernels;  /* by symbol */
    VEC(void *) handles; /* all that may lead here */
};

/* Modules and functions belong to a context; libraries and kernels outlive it. */
struct handle {
    struct image *image;
    struct kernel *kernel; /* NULL for a library or module */
    bool in_context;
    unsigned resets;
};

static struct handle *find(struct client *client, void *key)
{
    struct handle *handle = map_get(&client->modules.handles, &key, sizeof key);
    return handle && (!handle->in_context || handle->resets == client->resets) ? handle : NULL;
}

static struct recent_kernel *recent_slot(struct client *client, const void *key)
{
    return &client->modules.recent[(uintptr_t)key * 0x9e3779b97f4a7c15u >> (64 - RECENT_BITS)];
}

/* The driver reuses addresses, so a handle that is not followed must lose its old meaning. */
static void bind_handle(struct client *client, void *key, struct image *image,
                        struct kernel *kernel, bool in_context)
{
    struct handle handle = {image, kernel, in_context, client->resets};
    struct handle *old =
        image ? map_put(&client->modules.handles, &key, sizeof key, xmemdup(&handle, sizeof handle))
              : map_remove(&client->modules.handles, &key, sizeof key);
    recent_slot(client, key)->kernel = NULL;
    if (image && (!old || old->image != image))
        VEC_PUSH(image->handles, key);
    free(old);
}

/* Libraries load hundreds of images that are never launched, so this waits where it can. */
static void find_ptx(struct image *image, const void *bytes, bool is_from_file)
{
    struct error error;
    if (fatbin_find_ptx(bytes, &image->target, &image->ptx, &error) < 0) {
        enum reason origin = is_from_file ? REASON_NONE : origin_reason(bytes, error.text);
        if (origin != REASON_LIBRARY_CODE && !image->target.obstacle)
            image->cubin_size = fatbin_cubin_size(bytes, CUBIN_BYTES_MAX);
        if (image->cubin_size) {
            image->cubin = xmemdup(bytes, image->cubin_size);
            origin = REASON_LOADED_CUBIN;
        }
        image->problem = xstrdup(origin ? reason_text(origin) : error.text);
    }
    image->preserved = NULL;
}

enum source { IN_MEMORY, PRESERVED, IN_FILE };

/* The JIT options of a call that loads code. */
struct jit_options {
    unsigned count;
    const CUjit_option *names;
    void *const *values;
};

static struct jit_options library_options(const struct call *call)
{
    return (struct jit_options){ARG(call, 5, unsigned), ARG(call, 3, const CUjit_option *),
                                ARG(call, 4, void **)};
}

static CUresult load(struct client *client, struct call *call, bool in_context, enum source source,
                     struct jit_options jit)
{
    CUresult result = order_forward_unlocked(client, call);
    if (result != CUDA_SUCCESS || !client->control)
        return result;
    struct image *image = xcalloc(1, sizeof *image);
    image->handle = *ARG(call, 1, void **);
    image->is_module = in_context;
    image->target = fatbin_target_for(client->job.arch, jit.count, jit.names, jit.values);
    const void *given = ARG(call, 2, const void *);
    size_t size = 0;
    char *contents = source == IN_FILE && client->job.splits ? read_file(given, &size) : NULL;
    if (source == PRESERVED)
        image->preserved = given;
    else if (source == IN_FILE && (!contents || fatbin_check_file(contents, size, NULL) < 0))
        image->problem = xstrdup(reason_text(REASON_UNREADABLE_FILE));
    else if (client->job.splits)
        find_ptx(image, contents ? contents : given, contents);
    free(contents);
    bind_handle(client, image->handle, image, NULL, in_context);
    return result;
}

CUresult on_library_load(struct client *client, struct call *call)
{
    bool preserved = false;
    const CUlibraryOption *options = ARG(call, 6, const CUlibraryOption *);
    void **values = ARG(call, 7, void **);
    for (unsigned i = 0; options && values && i < ARG(call, 8, unsigned); i++)
        preserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED && values[i];
    return load(client, call, false, preserved ? PRESERVED : IN_MEMORY, library_options(call));
}

CUresult on_module_load(struct client *client, struct call *call)
{
    return load(client, call, true, IN_MEMORY, (struct jit_options){0});
}

CUresult on_module_load_ex(struct client *client, struct call *call)
{
    struct jit_options jit = {ARG(call, 3, unsigned), ARG(call, 4, const CUjit_option *),
                              ARG(call, 5, void **)};
    return load(client, call, true, IN_MEMORY, jit);
}

CUresult on_library_file(struct client *client, struct call *call)
{
    return load(client, call, false, IN_FILE, library_options(call));
}

CUresult on_module_file(struct client *client, struct call *call)
{
    return load(client, call, true, IN_FILE, (struct jit_options){0});
}

static void destroy_kernel(void *item)
{
    struct kernel *kernel = item;
    free(kernel->symbol);
    free(kernel->signature);
    free(kernel->variables);
    tickets_clear(&kernel->tickets);
    free(kernel);
}

CUresult on_unload(struct client *client, struct call *call)
{
    const struct handle *unloaded = find(client, ARG(call, 1, void *));
    if (unloaded && !unloaded->kernel) {
        struct image *image = unloaded->image;
        VEC_EACH (key, image->handles) {
            const struct handle *handle = map_get(&client->modules.handles, key, sizeof *key);
            if (handle && handle->image == image)
                bind_handle(client, *key, NULL, NULL, false);
        }
        variables_drop(client, image);
        graphs_drop_image(client, image);
        map_clear(&image->kernels, destroy_kernel);
        VEC_FREE(image->handles);
        VEC_FREE(image->names);
        free(image->problem);
        free(image->cubin);
        free((void *)image->ptx.data);
        free(image);
    }
    return order_forward_unlocked(client, call);
}

static struct kernel *kernel_named(struct map *kernels, struct image *image, const char *symbol)
{
    struct kernel *kernel = map_get(kernels, symbol, strlen(symbol));
    if (!kernel) {
        kernel = xcalloc(1, sizeof *kernel);
        *kernel = (struct kernel){image, xstrdup(symbol)};
        map_put(kernels, symbol, strlen(symbol), kernel);
        if (image && image->is_adopted && image->names.count < NAMES_MAX)
            VEC_PUSH(image->names, kernel->symbol);
    }
    return kernel;
}

/* For calls that make a handle (argument 1) from another (2) and perhaps a symbol (3). */
static CUresult derive(struct client *client, struct call *call, bool named, bool in_context)
{
    CUresult result = order_forward_unlocked(client, call);
    if (result != CUDA_SUCCESS)
        return result;
    const struct handle *parent = find(client, ARG(call, 2, void *));
    struct image *image = parent ? parent->image : NULL;
    struct kernel *kernel = parent ? parent->kernel : NULL;
    if (image && named)
        kernel = kernel_named(&image->kernels, image, ARG(call, 3, const char *));
    bind_handle(client, *ARG(call, 1, void **), image, kernel, in_context);
    return result;
}

CUresult on_library_module(struct client *client, struct call *call)
{
    return derive(client, call, false, true);
}

CUresult on_library_kernel(struct client *client, struct call *call)
{
    return derive(client, call, true, false);
}

/*
 * Each public way to a module is followed, so any other was loaded privately. Outside NVIDIA's
 * libraries only the runtime of CUDA 11 does that, with the fat binaries of the loaded files. It
 * may drop a module as privately when its file is unloaded, and the handle may then come back.
 */
static void adopt(struct client *client, void *module, const void *caller)
{
    /* A module that was seen may have outlived a reset, if it is of another context. */
    const struct handle *known = map_get(&client->modules.handles, &module, sizeof module);
    if (known && (!known->image->is_adopted ||
                  (find(client, module) && known->image->era == embedded_era())))
        return;
    struct image *image = NULL;
    if (client->job.splits && !client->modules.has_stray && !origin_is_nvidias(caller))
        image =
            xmemdup(&(struct image){module, true,
                                    .target = fatbin_target_for(client->job.arch, 0, NULL, NULL),
                                    .is_adopted = true, .era = embedded_era()},
                    sizeof *image);
    bind_handle(client, module, image, NULL, true);
}

CUresult on_function_module(struct client *client, struct call *call)
{
    CUresult result = order_forward_unlocked(client, call);
    if (result == CUDA_SUCCESS && !find(client, *ARG(call, 1, void **)))
        client->modules.has_stray = true;
    return result;
}

CUresult on_module_function(struct client *client, struct call *call)
{
    adopt(client, ARG(call, 2, void *), call->caller);
    return derive(client, call, true, true);
}

CUresult on_kernel_function(struct client *client, struct call *call)
{
    return derive(client, call, false, true);
}

struct kernel *modules_kernel(struct client *client, void *key, bool *is_function)
{
    const struct handle *handle = find(client, key);
    *is_function = handle && handle->in_context;
    struct kernel *kernel =
        handle && handle->kernel
            ? handle->kernel
            : kernel_named(&client->modules.strangers, NULL, "(kernels loaded in other ways)");
    if (kernel->is_introduced)
        *recent_slot(client, key) = (struct recent_kernel){key, kernel, client->resets};
    return kernel;
}

struct kernel *modules_recent(struct client *client, void *key)
{
    const struct recent_kernel *recent = recent_slot(client, key);
    return recent->handle == key && recent->resets == client->resets ? recent->kernel : NULL;
}

struct sought_function {
    CUfunction function;
    const char *symbol;
};

static bool has_function(const void *key, void *value, void *context)
{
    const struct handle *handle = value;
    const struct sought_function *sought = context;
    CUkernel kernel;
    CUfunction function;
    memcpy(&kernel, key, sizeof(CUkernel));
    return handle->kernel && !handle->in_context &&
           strcmp(handle->kernel->symbol, sought->symbol) == 0 &&
           cuda.cuKernelGetFunction(&function, kernel) == CUDA_SUCCESS &&
           function == sought->function;
}

void modules_recognise(struct client *client, void *key)
{
    struct sought_function sought = {key};
    if (find(client, key) || !cuda.cuFuncGetName ||
        cuda.cuFuncGetName(&sought.symbol, key) != CUDA_SUCCESS)
        return;
    const struct handle *found = map_find(&client->modules.handles, has_function, &sought);
    if (found)
        bind_handle(client, key, found->image, found->kernel, true);
}

struct image *modules_own_image(const char *ptx)
{
    size_t size = strlen(ptx);
    return xmemdup(&(struct image){.ptx = {ptx, size, size, PTX_PLAIN}}, sizeof(struct image));
}

/* Returns why the daemon cannot have the image, or NULL. */
static const char *introduce_image(struct client *client, struct image *image)
{
    if (!image)
        return reason_text(REASON_PRIVATE_LOAD);
    if (image->is_adopted && !image->ptx.data && !image->problem) {
        /* The names of further kernels may tell fat binaries apart, but cannot bring a new one. */
        enum reason doubt = embedded_find(image->names.at, image->names.count, &image->preserved);
        if (doubt == REASON_PRIVATE_LOAD)
            image->problem = xstrdup(reason_text(doubt));
        else if (doubt)
            return reason_text(doubt);
    }
    if (image->preserved)
        find_ptx(image, image->preserved, false);
    if (image->is_introduced)
        return NULL;
    if (image->problem && !image->cubin)
        return image->problem;
    int fd = image->cubin ? channel_file(image->cubin, image->cubin_size)
                          : channel_file(image->ptx.data, image->ptx.size);
    if (fd < 0)
        return reason_text(REASON_NO_DESCRIPTOR);
    link_send_descriptor(client, fd);
    close(fd);
    link_post(client,
              (struct request){image->cubin ? REQUEST_CUBIN : REQUEST_IMAGE, .ptx = image->ptx},
              NULL, 0);
    free(image->cubin);
    image->cubin = NULL;
    image->is_introduced = true;
    image->number = client->modules.images++;
    return NULL;
}

uint32_t modules_introduce_own(struct client *client, struct image *image)
{
    return introduce_image(client, image) ? NO_IMAGE : image->number;
}

/* For a kernel without PTX: the number of an image with its model, or NO_IMAGE. */
static uint32_t introduce_model(struct client *client, const struct kernel *kernel)
{
    char *ptx = client->job.splits ? cub_model(kernel->symbol) : NULL;
    struct image *model = ptx ? modules_own_image(ptx) : NULL;
    uint32_t number = model ? modules_introduce_own(client, model) : NO_IMAGE;
    free(model);
    free(ptx);
    return number;
}

bool modules_introduce(struct client *client, struct kernel *kernel)
{
    if (kernel->is_introduced)
        return true;
    if (client->modules.kernels == KERNELS_MAX ||
        strlen(kernel->symbol) + sizeof(struct error) >= PAYLOAD_MAX)
        return false;
    const char *problem = client->job.splits ? introduce_image(client, kernel->image) : "";
    if (problem && *problem && origin_is_linked_in(kernel->symbol))
        problem = reason_text(REASON_STATIC_LIBRARY);
    uint32_t image = problem ? introduce_model(client, kernel) : kernel->image->number;
    kernel->is_modelled = problem && image != NO_IMAGE;
    struct request request = {REQUEST_KERNEL, .naming = {image, kernel->is_modelled}};
    if (!problem)
        cuda.cuCtxGetLimit(&request.naming.print_buffer, CU_LIMIT_PRINTF_FIFO_SIZE);
    /* Only the daemon knows whether a cubin's PTX was kept. */
    if (!problem)
        problem = kernel->image->problem ? kernel->image->problem : "";
    bool has_source = kernel->routine && !*problem;
    size_t length = strlen(kernel->symbol) + 1,
           rest = has_source ? sizeof *kernel->routine : strlen(problem);
    char *payload = xcalloc(length + rest, 1);
    memcpy(mempcpy(payload, kernel->symbol, length),
           has_source ? (const void *)kernel->routine : problem, rest);
    link_post(client, request, payload, length + rest);
    free(payload);
    kernel->is_introduced = true;
    kernel->number = client->modules.kernels++;
    kernel->is_opaque = image == NO_IMAGE;
    return true;
}

enum kernel_state modules_state(const struct client *client, const struct kernel *kernel)
{
    return kernel->is_opaque ? KERNEL_OPAQUE : client->control->kernels[kernel->number].state;
}

void modules_describe(struct client *client, const struct kernel *kernel, bool insists)
{
    if (modules_state(client, kernel) == KERNEL_UNKNOWN)
        link_ask(client,
                 (struct request){REQUEST_DESCRIBE, .insists = insists, .kernel = kernel->number},
                 NULL, 0);
}

void modules_count_launch(struct client *client, const struct kernel *kernel,
                          const struct launch *launch)
{
    struct kernel_status *status = &client->control->kernels[kernel->number];
    status->launches++;
    status->threads += launch_threads(launch);
}

void modules_tell_obstacle(struct client *client, struct kernel *kernel, enum reason obstacle)
{
    if (obstacle && kernel->told != obstacle)
        link_post(client,
                  (struct request){REQUEST_REASON, .reason = obstacle, .kernel = kernel->number},
                  NULL, 0);
    kernel->told = obstacle;
}

const struct signature *modules_signature(const struct client *client, struct kernel *kernel)
{
    if (!kernel->signature && modules_state(client, kernel) >= KERNEL_ANALYSED) {
        const void *packed =
            client->control->signatures + client->control->kernels[kernel->number].signature;
        kernel->signature = signature_unpack(packed, ((const struct signature *)packed)->size);
    }
    return kernel->signature;
}

CUresult modules_variable(const struct kernel *kernel, const char *symbol, CUdeviceptr *address,
                          size_t *size)
{
    const struct image *image = kernel->image;
    return image->is_module ? cuda.cuModuleGetGlobal(address, size, image->handle, symbol)
                            : cuda.cuLibraryGetGlobal(address, size, image->handle, symbol);
}
