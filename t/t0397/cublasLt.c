/* A stand-in for cuBLASLt. Of the epilogues it has the bias, ReLU, and GELU with its gradient. */
#include <cublasLt.h>

#include "stand-in.h"

enum { ATTRIBUTES = 32 };

/* Every kind of descriptor. An attribute that it does not have has the size 0. */
struct table {
    size_t sizes[ATTRIBUTES];
    int64_t values[ATTRIBUTES];
};

#define OPERATION(name) [CUBLASLT_MATMUL_DESC_##name]
#define LAYOUT(name) [CUBLASLT_MATRIX_LAYOUT_##name]
#define PREFERENCE(name) [CUBLASLT_MATMUL_PREF_##name]
#define VALUES(descriptor) ((const struct table *)(descriptor))->values

static cublasStatus_t create(void *descriptor, struct table table)
{
    *(void **)descriptor = memcpy(malloc(sizeof table), &table, sizeof table);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *descriptor)
{
    free(descriptor);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(void *descriptor, unsigned attribute, const void *value, size_t size)
{
    struct table *table = descriptor;
    if (attribute >= ATTRIBUTES || size != table->sizes[attribute])
        return CUBLAS_STATUS_INVALID_VALUE;
    table->values[attribute] = size == 4 ? *(const int32_t *)value : *(const int64_t *)value;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t get(const void *descriptor, unsigned attribute, void *value, size_t size,
                          size_t *written)
{
    const struct table *table = descriptor;
    if (attribute >= ATTRIBUTES || !table->sizes[attribute] ||
        (size && size != table->sizes[attribute]))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (size)
        memcpy(value, &table->values[attribute], size);
    *written = table->sizes[attribute];
    return CUBLAS_STATUS_SUCCESS;
}

#define IS(head, ...)       \
    cublasStatus_t head     \
    {                       \
        return __VA_ARGS__; \
    }

/* clang-format off */
IS(cublasLtCreate(cublasLtHandle_t *handle), create(handle, (struct table){0}))
IS(cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *operation, cublasComputeType_t compute,
                            cudaDataType scale),
   create(operation, (struct table){
       {OPERATION(COMPUTE_TYPE) = 4, OPERATION(SCALE_TYPE) = 4, OPERATION(POINTER_MODE) = 4,
        OPERATION(TRANSA) = 4, OPERATION(TRANSB) = 4, OPERATION(TRANSC) = 4, OPERATION(EPILOGUE) = 4,
        OPERATION(BIAS_POINTER) = 8, OPERATION(BIAS_DATA_TYPE) = 4,
        OPERATION(EPILOGUE_AUX_POINTER) = 8, OPERATION(EPILOGUE_AUX_LD) = 8,
        OPERATION(EPILOGUE_AUX_BATCH_STRIDE) = 8, OPERATION(BIAS_BATCH_STRIDE) = 8},
       {OPERATION(COMPUTE_TYPE) = compute, OPERATION(SCALE_TYPE) = scale,
        OPERATION(EPILOGUE) = CUBLASLT_EPILOGUE_DEFAULT, OPERATION(BIAS_DATA_TYPE) = -1}}))
IS(cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *layout, cudaDataType type, uint64_t rows,
                              uint64_t columns, int64_t leading),
   create(layout, (struct table){
       {LAYOUT(TYPE) = 4, LAYOUT(ORDER) = 4, LAYOUT(ROWS) = 8, LAYOUT(COLS) = 8, LAYOUT(LD) = 8,
        LAYOUT(BATCH_COUNT) = 4, LAYOUT(STRIDED_BATCH_OFFSET) = 8},
       {LAYOUT(TYPE) = type, LAYOUT(ROWS) = rows, LAYOUT(COLS) = columns, LAYOUT(LD) = leading,
        LAYOUT(BATCH_COUNT) = 1}}))
IS(cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *preference),
   create(preference, (struct table){
       {PREFERENCE(MAX_WORKSPACE_BYTES) = 8, PREFERENCE(REDUCTION_SCHEME_MASK) = 4,
        PREFERENCE(MIN_ALIGNMENT_A_BYTES) = 4, PREFERENCE(MIN_ALIGNMENT_B_BYTES) = 4,
        PREFERENCE(MIN_ALIGNMENT_C_BYTES) = 4, PREFERENCE(MIN_ALIGNMENT_D_BYTES) = 4}}))

IS(cublasLtDestroy(cublasLtHandle_t handle), destroy(handle))
IS(cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation), destroy(operation))
IS(cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout), destroy(layout))
IS(cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference), destroy(preference))

IS(cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t of, cublasLtMatmulDescAttributes_t attribute,
                                  const void *value, size_t size),
   set(of, attribute, value, size))
IS(cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t of,
                                    cublasLtMatrixLayoutAttribute_t attribute, const void *value,
                                    size_t size),
   set(of, attribute, value, size))
IS(cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t of,
                                        cublasLtMatmulPreferenceAttributes_t attribute,
                                        const void *value, size_t size),
   set(of, attribute, value, size))
IS(cublasLtMatmulDescGetAttribute(cublasLtMatmulDesc_t of, cublasLtMatmulDescAttributes_t attribute,
                                  void *value, size_t size, size_t *written),
   get(of, attribute, value, size, written))
IS(cublasLtMatrixLayoutGetAttribute(cublasLtMatrixLayout_t of,
                                    cublasLtMatrixLayoutAttribute_t attribute, void *value,
                                    size_t size, size_t *written),
   get(of, attribute, value, size, written))
/* clang-format on */

/* An algorithm is the alignment that it needs of each matrix: the most that is allowed. */
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *count)
{
    (void)handle, (void)operation, (void)a, (void)b, (void)c, (void)d, (void)wanted;
    *results = (cublasLtMatmulHeuristicResult_t){0};
    for (int i = 0; i < 4; i++)
        results->algo.data[i] = VALUES(preference)[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i];
    *count = !fails(__func__);
    return CUBLAS_STATUS_SUCCESS;
}

static struct array array_of(const void *start, cublasLtMatrixLayout_t layout, int64_t operation)
{
    const int64_t *values = VALUES(layout);
    return by_columns(start, (int)values LAYOUT(TYPE),
                      values LAYOUT(ORDER) ? !operation : (int)operation, values LAYOUT(LD),
                      values LAYOUT(STRIDED_BATCH_OFFSET));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t size,
                              cudaStream_t stream)
{
    const int64_t *how = VALUES(operation), *shape = VALUES(d_layout);
    const void *matrices[] = {a, b, c, d};
    int type = (int)how OPERATION(SCALE_TYPE), epilogue = (int)how OPERATION(EPILOGUE);
    (void)handle;
    for (int i = 0; i < 4 && algorithm; i++)
        if (algorithm->data[i] && (uintptr_t)matrices[i] % algorithm->data[i])
            return CUBLAS_STATUS_NOT_SUPPORTED;
    struct product product = {shape LAYOUT(ROWS),
                              shape LAYOUT(COLS),
                              how OPERATION(TRANSA) ? VALUES(a_layout) LAYOUT(ROWS)
                                                    : VALUES(a_layout) LAYOUT(COLS),
                              shape LAYOUT(BATCH_COUNT),
                              scalar_at(alpha, type, how OPERATION(POINTER_MODE)),
                              scalar_at(beta, type, how OPERATION(POINTER_MODE)),
                              array_of(a, a_layout, how OPERATION(TRANSA)),
                              array_of(b, b_layout, how OPERATION(TRANSB)),
                              array_of(c, c_layout, 0),
                              array_of(d, d_layout, 0),
                              .finish = epilogue & CUBLASLT_EPILOGUE_RELU     ? RELU
                                        : epilogue & CUBLASLT_EPILOGUE_GELU   ? GELU
                                        : epilogue == CUBLASLT_EPILOGUE_DGELU ? DGELU
                                                                              : PLAIN};
    if (epilogue & CUBLASLT_EPILOGUE_GELU_AUX & CUBLASLT_EPILOGUE_DGELU)
        product.aux =
            by_columns((void *)(uintptr_t)how OPERATION(EPILOGUE_AUX_POINTER), product.d.type, 0,
                       how OPERATION(EPILOGUE_AUX_LD), how OPERATION(EPILOGUE_AUX_BATCH_STRIDE));
    if (epilogue & CUBLASLT_EPILOGUE_BIAS)
        product.bias = (struct array){(void *)(uintptr_t)how OPERATION(BIAS_POINTER),
                                      product.d.type, .row = 1};
    int64_t b_rows = VALUES(b_layout) LAYOUT(ROWS), b_columns = VALUES(b_layout) LAYOUT(COLS);
    if ((c == d && c_layout != d_layout) ||
        (how OPERATION(BIAS_POINTER) && !(epilogue & CUBLASLT_EPILOGUE_BIAS)) ||
        product.k != (how OPERATION(TRANSB) ? b_columns : b_rows) ||
        product.n != (how OPERATION(TRANSB) ? b_rows : b_columns))
        return CUBLAS_STATUS_INVALID_VALUE;
    note("%s %jdx%jdx%jdx%jd\n", __func__, (intmax_t)product.m, (intmax_t)product.n,
         (intmax_t)product.k, (intmax_t)product.batches);
    scribble(workspace, size < 256 ? size : 256, stream);
    return multiply(product, stream) ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
