/*
 * Calls of NVIDIA's libraries that RHAC knows, as channel/routine.h describes. A wrapper for each
 * library turns the arguments into a struct routine_call. That runs on the ranks or, with only its
 * operands fetched, at home. Any other call goes to the library *untouched*: the client then sees
 * only its kernels, which may use anything.
 *
 * None of these functions is called with the client's lock held.
 */
#pragma once

#include <stdatomic.h>

#include "common/map.h"
#include "common/region.h"
#include "runtime/channel/routine.h"
#include "runtime/client/call.h"
#include "runtime/client/wrappers.h"

struct routines {
    atomic_uint threads_inside; /* in a library, for a call that was not left untouched */
    struct image *models;
    struct map kernels;    /* by function and model */
    struct map imports;    /* by library */
    struct map callers;    /* by address */
    struct map accepted;   /* the kinds of calls that have succeeded at home */
    struct map workspaces; /* by cuBLAS's handle */
    struct map plans;      /* of cuFFT */
    uint64_t scratch, scratch_id;
};

enum { PHASES_MAX = 2 };

/* The scratch memory has room for so many partial results, and then for one that is final. */
enum { PARTIALS_MAX = 1024, SCRATCH_RESULT = PARTIALS_MAX * SCALAR_BYTES_MAX };

struct routine_call {
    const struct wrapped_call *wrapped;
    enum library_kind library;
    int failure; /* the library's status for work that has failed on the device */
    CUstream stream;

    /* Most calls are one launch. Either all of them run on the ranks or none does. */
    struct phase {
        struct routine routine;
        const char *model;
        uint32_t block[2];
    } phases[PHASES_MAX];
    size_t phase_count;

    bool keeps_bits;      /* any tiling gives the result of the whole */
    double multiply_adds; /* if it cannot do them faster than a kernel's threads could; or 0 */

    /*
     * Only the library can tell whether it takes these arguments. So the first call of each kind
     * runs at home, and `variant` has what tells kinds apart besides the first phase.
     */
    bool needs_trial;
    uint64_t variant;

    /* The program's, which only a call at home uses. It may be longer than its allocation. */
    struct region workspace;

    /* Where the host wants what the last phase leaves in the scratch memory, or NULL. */
    void *result;
    size_t result_size;
};

/*
 * The first step of every wrapper of a routine. Returns the library's other functions that
 * `symbols` names up to a NULL, in a table that lasts and has `extra` zeroed bytes after it.
 * Returns NULL if the call is to be left untouched, or a function is missing.
 */
void *routines_imports(struct client *client, const struct wrapped_call *call,
                       const char *const *symbols, size_t extra);

/* Starts a call that has one item in one phase, with the model `dense`. Returns that phase. */
struct phase *routines_begin(struct routine_call *call, const struct wrapped_call *wrapped,
                             enum library_kind library, int failure);

/*
 * Enters OP_ALPHA or OP_BETA from its pointer. Returns false if the call is to be left untouched.
 * The second says whether beta is known to be zero, so that the old result is not read.
 */
bool routines_scalar(const struct client *client, struct routine *routine, int scalar,
                     uint64_t pointer, uint32_t size, bool is_on_device);
bool routines_beta_is_zero(const struct routine *routine);

/* The size of a floating-point cudaDataType that routines may have, or 0. */
uint32_t routines_type_size(int type);

/* A matrix that is stored by columns. Its rows and columns each go along an axis, or AXIS_DEPTH. */
struct matrix {
    uint64_t start, leading, batch_stride; /* the last two in elements */
    uint32_t size;
    bool is_transposed;
};
struct routine_operand routines_matrix(struct matrix matrix, int row_axis, int column_axis,
                                       uint64_t depth, enum operand_use use);
enum { AXIS_DEPTH = 3, PRODUCT_BLOCK_ROWS = 32 };

/* The address of the scratch memory, or 0 if it cannot be had now. */
uint64_t routines_scratch(struct client *client);

/* Runs the call, and returns the library's status. */
uint64_t routines_run(struct client *client, struct routine_call *call);

/* Forwards a call that makes a handle or a plan. What it allocates stays outside the heap. */
uint64_t routines_set_up(struct client *client, const struct wrapped_call *call);

/* Serves a driver call that a library makes inside one of those two. Returns false for others. */
bool routines_serve_inner(struct client *client, struct call *call, CUresult *result);

/* The image that has the models. Unlike the others, this is called with the lock held. */
struct image *routines_models(struct client *client);
