/* cuBLAS. A tile is the program's own call, with other sizes and pointers. */
#include <dlfcn.h>

#include "runtime/libraries/backend.h"

struct blas {
    struct library library;
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, CUstream stream);
    int (*set_pointer_mode)(void *handle, int mode);
    int (*set_math_mode)(void *handle, int mode);
    int (*set_atomics_mode)(void *handle, int mode);
    void *handle;
};

static const struct import imports[] = {
    {"cublasCreate_v2", offsetof(struct blas, create)},
    {"cublasDestroy_v2", offsetof(struct blas, destroy)},
    {"cublasSetStream_v2", offsetof(struct blas, set_stream)},
    {"cublasSetPointerMode_v2", offsetof(struct blas, set_pointer_mode)},
    {"cublasSetMathMode", offsetof(struct blas, set_math_mode)},
    {"cublasSetAtomicsMode", offsetof(struct blas, set_atomics_mode)},
    {NULL},
};

static int start(struct library *library)
{
    struct blas *blas = (struct blas *)library;
    void *handle;
    int status = blas->create(&handle);
    return status ? status : blas->set_stream(blas->handle = handle, library->device->stream);
}

static void stop(struct library *library)
{
    struct blas *blas = (struct blas *)library;
    if (blas->handle)
        blas->destroy(blas->handle);
}

#define SIX uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t

/* The functions take only integers and pointers, and ignore the words that they do not have. */
static int call(void *function, const uint64_t *w)
{
    return ((int (*)(SIX, SIX, SIX, SIX))function)(
        w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13],
        w[14], w[15], w[16], w[17], w[18], w[19], w[20], w[21], w[22], w[23]);
}

static int run(struct library *library, void *function, const struct routine *tile)
{
    struct blas *blas = (struct blas *)library;
    struct blas_details own = tile->blas;
    for (int i = 0; i < OPERANDS; i++)
        own.words[own.operand_at[i] % ROUTINE_WORDS] =
            i >= OP_ALPHA ? (uintptr_t)scalar_of(tile, i) : tile->operands[i].start;
    for (int axis = 0; axis < 3; axis++)
        own.words[own.extent_at[axis] % ROUTINE_WORDS] = tile->extent[axis];
    own.words[0] = (uintptr_t)blas->handle;

    /* The tile's one result stands for all its blocks. */
    const struct routine_operand *result = &tile->operands[OP_D];
    if (result->use & OPERAND_BY_BLOCK)
        device_note(library->device,
                    cuda.cuMemsetD8Async(result->start, 0, result->count * result->size,
                                         library->device->stream));
    int status = blas->set_pointer_mode(blas->handle, has_device_scalars(tile));
    status = status ? status : blas->set_math_mode(blas->handle, own.math_mode);
    status = status ? status : blas->set_atomics_mode(blas->handle, own.atomics_mode);
    return status ? status : call(function, own.words);
}

/* At its first product, cuBLAS loads its tables for choosing kernels, and their code. */
static void warm_up(struct library *library)
{
    enum { SIDE = 1024, BYTES = SIDE * SIDE * sizeof(float) };
    const struct blas *blas = (struct blas *)library;
    void *product = dlsym(library->file, "cublasSgemm_v2");
    const float zero = 0, one = 1;
    CUdeviceptr in;
    if (!product || library->device->is_cpu || cuda.cuMemAlloc(&in, 2 * BYTES) != CUDA_SUCCESS)
        return;
    call(product,
         (uint64_t[ROUTINE_WORDS]){(uintptr_t)blas->handle, 0, 0, SIDE, SIDE, SIDE, (uintptr_t)&one,
                                   in, SIDE, in, SIDE, (uintptr_t)&zero, in + BYTES, SIDE});
    cuda.cuStreamSynchronize(library->device->stream);
    cuda.cuMemFree(in);
}

const struct backend blas_backend = {sizeof(struct blas), imports, start, stop, NULL, run, warm_up};
