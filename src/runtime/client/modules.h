/* Which kernel, in which PTX, a handle of the driver's stands for, and what the daemon knows of it.
 */
#pragma once

#include "common/alloc.h"
#include "runtime/client/tickets.h"
#include "runtime/cuda/driver.h"

struct image;

struct kernel {
    struct image *image; /* NULL if it was loaded in a way that is not followed */
    char *symbol;
    const struct routine_source *routine; /* if it is the model of a library's routine, or NULL */

    bool is_introduced; /* to the daemon, which knows it by its number */
    uint32_t number;
    bool is_opaque;              /* since the daemon has no PTX for it */
    bool is_modelled;            /* it has only a model of its accesses, so it stays home */
    struct signature *signature; /* NULL until the daemon has published it */
    struct tickets tickets;
    enum reason told; /* the last obstacle that the daemon has heard of */

    /* These are single.c's. */
    double considered_threads;
    unsigned skips, skipped;      /* launches not to ask about after a refusal, */
    enum kernel_state refused_in; /* unless the kernel has left this state */

    /* And these are variables.c's. */
    struct variable **variables;
    unsigned variables_era;
};

enum { RECENT_BITS = 6 };

struct modules {
    struct map handles, strangers;
    /* A direct-mapped cache of `handles`, for kernels that have been launched. */
    struct recent_kernel {
        void *handle;
        struct kernel *kernel; /* NULL in a free slot */
        unsigned resets;
    } recent[1 << RECENT_BITS];
    uint32_t images, kernels; /* that were introduced */
    bool has_stray;           /* cuFuncGetModule has given out a module that is not followed */
};

/* The kernel that a CUfunction or a CUkernel stands for. `is_function` says which it is. */
struct kernel *modules_kernel(struct client *client, void *handle, bool *is_function);

/* The same but faster, if it has lately returned that kernel and it is introduced; or else NULL. */
struct kernel *modules_recent(struct client *client, void *handle);

/* For a handle out of a graph: the driver may give a CUfunction for the program's CUkernel. */
void modules_recognise(struct client *client, void *handle);

/* An image of RHAC's own PTX, which the driver never gets. The text must last. */
struct image *modules_own_image(const char *ptx);

/* Sends the daemon such an image, if need be. Returns its number, or NO_IMAGE. */
uint32_t modules_introduce_own(struct client *client, struct image *image);

/* Gives it a number, and sends the daemon its PTX, if need be. Returns false if there are too many.
 */
bool modules_introduce(struct client *client, struct kernel *kernel);

enum kernel_state modules_state(const struct client *client, const struct kernel *kernel);

/* Has the daemon analyse the kernel, if need be. If it `insists`, it waits for the result. */
void modules_describe(struct client *client, const struct kernel *kernel, bool insists);

/* For the report. The obstacle is why a launch stays home, or REASON_NONE. */
void modules_count_launch(struct client *client, const struct kernel *kernel,
                          const struct launch *launch);
void modules_tell_obstacle(struct client *client, struct kernel *kernel, enum reason obstacle);

/* NULL unless the kernel has a footprint. */
const struct signature *modules_signature(const struct client *client, struct kernel *kernel);

CUresult modules_variable(const struct kernel *kernel, const char *symbol, CUdeviceptr *address,
                          size_t *size);

handler_fn on_library_load, on_module_load, on_module_load_ex, on_library_file, on_module_file,
    on_unload, on_library_module, on_library_kernel, on_module_function, on_kernel_function,
    on_function_module;
