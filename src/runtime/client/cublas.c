/* The routines of cuBLAS. The state of a handle is asked for in each call. */
#include "runtime/client/cublas.h"
#include "runtime/client/client.h"

enum { STATUS_EXECUTION_FAILED = 13, OPERATION_PLAIN = 0, OPERATION_CONJUGATE = 2 };

/* The modes up to TF32 are all that there is to know. Emulation has further settings. */
enum { MATH_MODES = 3, MATH_NO_REDUCED_SUMS = 16 };

enum { VECTOR_BLOCK = 256, GEMV_THREADS_IN_ROW = 16, BLOCK_THREADS_MAX = 1024 };

/* What an argument means. All up to ALPHA are passed on to the ranks as they are. */
enum role {
    END,
    TRANS_A,
    TRANS_B,
    TYPE_A,
    TYPE_B,
    TYPE_C,
    COMPUTE_TYPE,
    ALGORITHM,
    M, /* from here on they have 64 bits in a wide function */
    N,
    K,
    LDA,
    LDB,
    LDC,
    BATCHES,
    STRIDE_A, /* and from here on in all */
    STRIDE_B,
    STRIDE_C,
    ALPHA,
    BETA,
    A,
    B,
    C,
    RESULT,
    ROLES
};

/* The arguments after the handle. A vector's increment has the role of a leading dimension. */
static const unsigned char forms[BLAS_FORMS][ROUTINE_WORDS] = {
    [BLAS_GEMM] = {TRANS_A, TRANS_B, M, N, K, ALPHA, A, LDA, B, LDB, BETA, C, LDC},
    [BLAS_GEMM_BATCHED] = {TRANS_A, TRANS_B, M, N, K, ALPHA, A, LDA, STRIDE_A, B, LDB, STRIDE_B,
                           BETA, C, LDC, STRIDE_C, BATCHES},
    [BLAS_GEMM_TYPED] = {TRANS_A, TRANS_B, M, N, K, ALPHA, A, TYPE_A, LDA, B, TYPE_B, LDB, BETA, C,
                         TYPE_C, LDC},
    [BLAS_GEMM_EX] = {TRANS_A, TRANS_B, M, N, K, ALPHA, A, TYPE_A, LDA, B, TYPE_B, LDB, BETA, C,
                      TYPE_C, LDC, COMPUTE_TYPE, ALGORITHM},
    [BLAS_GEMM_BATCHED_EX] = {TRANS_A,  TRANS_B, M,        N,   K,        ALPHA,   A,
                              TYPE_A,   LDA,     STRIDE_A, B,   TYPE_B,   LDB,     STRIDE_B,
                              BETA,     C,       TYPE_C,   LDC, STRIDE_C, BATCHES, COMPUTE_TYPE,
                              ALGORITHM},
    [BLAS_GEMM_TABLES] = {TRANS_A, TRANS_B, M, N, K, ALPHA, A, LDA, B, LDB, BETA, C, LDC, BATCHES},
    [BLAS_GEMM_TABLES_EX] = {TRANS_A, TRANS_B, M, N, K, ALPHA, A, TYPE_A, LDA, B, TYPE_B, LDB, BETA,
                             C, TYPE_C, LDC, BATCHES, COMPUTE_TYPE, ALGORITHM},
    [BLAS_GEMV] = {TRANS_A, M, N, ALPHA, A, LDA, B, LDB, BETA, C, LDC},
    [BLAS_AXPY] = {N, ALPHA, A, LDA, C, LDC},
    [BLAS_SCAL] = {N, ALPHA, C, LDC},
    [BLAS_SCAL_BY_REAL] = {N, ALPHA, C, LDC},
    [BLAS_COPY] = {N, A, LDA, C, LDC},
    [BLAS_SWAP] = {N, A, LDA, C, LDC},
    [BLAS_DOT] = {N, A, LDA, B, LDB, RESULT},
    [BLAS_ASUM] = {N, A, LDA, RESULT},
    [BLAS_NRM2] = {N, A, LDA, RESULT},
};

static const char *const symbols[] = {"cublasGetStream_v2", "cublasGetPointerMode_v2",
                                      "cublasGetMathMode", "cublasGetAtomicsMode", NULL};

struct imports {
    int (*get_stream)(void *handle, CUstream *stream);
    int (*get_pointer_mode)(void *handle, int *mode);
    int (*get_math_mode)(void *handle, int *mode);
    int (*get_atomics_mode)(void *handle, int *mode);
};

/* A call that is being taken apart. */
struct blas {
    struct client *client;
    enum blas_form form;
    uint32_t size, real_size; /* of an element, unless the arguments give types */
    int64_t value[ROLES];
    uint8_t place[ROLES]; /* among the words, or 0 */
    int is_on_device;     /* the pointer mode */
    struct routine_call call;
    struct phase *phase;
};

/* Returns false if a size or a stride is negative, or too large to be counted in bytes. */
static bool read_arguments(struct blas *blas, const struct wrapped_call *call, bool is_wide)
{
    enum role first_wide = is_wide ? M : STRIDE_A;
    const unsigned char *roles = forms[blas->form];
    for (int place = 1; *roles; place++, roles++) {
        uint64_t word = call->words[place];
        blas->value[*roles] = *roles >= first_wide ? (int64_t)word : (int32_t)word;
        blas->place[*roles] = place;
        if (*roles < ALPHA)
            blas->phase->routine.blas.words[place] = blas->value[*roles];
    }
    for (enum role role = M; role < ALPHA; role++)
        if (blas->value[role] < 0 || blas->value[role] >= INT64_MAX / SCALAR_BYTES_MAX)
            return false;
    return true;
}

static void set_extent(struct blas *blas, int axis, enum role role)
{
    struct routine *routine = &blas->phase->routine;
    routine->extent[axis] = blas->place[role] ? blas->value[role] : 1;
    routine->blas.extent_at[axis] = blas->place[role];
    routine->blas.words[blas->place[role]] = 0;
}

static void set_operand(struct blas *blas, int index, enum role role,
                        struct routine_operand operand)
{
    blas->phase->routine.operands[index] = operand;
    blas->phase->routine.blas.operand_at[index] = blas->place[role];
}

static bool set_scalars(struct blas *blas, uint32_t size)
{
    struct routine *routine = &blas->phase->routine;
    routine->blas.operand_at[OP_ALPHA] = blas->place[ALPHA];
    routine->blas.operand_at[OP_BETA] = blas->place[BETA];
    return routines_scalar(blas->client, routine, OP_ALPHA, blas->value[ALPHA], size,
                           blas->is_on_device) &&
           (!blas->place[BETA] || routines_scalar(blas->client, routine, OP_BETA, blas->value[BETA],
                                                  size, blas->is_on_device));
}

static enum operand_use use_of_product(const struct blas *blas)
{
    return OPERAND_WRITTEN | (routines_beta_is_zero(&blas->phase->routine) ? 0 : OPERAND_READ);
}

static bool is_operation(int64_t value)
{
    return value >= OPERATION_PLAIN && value <= OPERATION_CONJUGATE;
}

/* For A, B or C. Its size is 0 if it is unusual. */
static struct matrix matrix_of(const struct blas *blas, int which, int64_t rows, int64_t columns)
{
    const int64_t *value = blas->value;
    int64_t operation = which == OP_C ? OPERATION_PLAIN : value[TRANS_A + which],
            leading = value[LDA + which], stride = value[STRIDE_A + which];
    uint32_t size =
        blas->place[TYPE_A] ? routines_type_size((int)value[TYPE_A + which]) : blas->size;
    /* A wide function may refuse a larger matrix, and yet take its tiles. */
    bool is_usual = rows > 0 && columns > 0 && (rows | columns | leading) <= INT32_MAX &&
                    is_operation(operation) && leading >= (operation ? columns : rows);
    return (struct matrix){value[A + which], leading, stride, is_usual ? size : 0, operation};
}

/* Releases before CUDA 11 took a cudaDataType here, and are left untouched like integers. */
static uint32_t scalar_size_of_ex(const struct blas *blas)
{
    enum {
        HALF = 64,
        SINGLE = 68,
        DOUBLE = 70,
        FAST_16F = 74,
        FAST_TF32 = 77,
        C_32F = 4,
        C_64F = 5
    };
    int64_t compute = blas->value[COMPUTE_TYPE], unpedantic = compute & ~1;
    uint32_t parts = blas->value[TYPE_C] == C_32F || blas->value[TYPE_C] == C_64F ? 2 : 1;
    if (unpedantic == SINGLE || (compute >= FAST_16F && compute <= FAST_TF32))
        return 4 * parts;
    return unpedantic == HALF ? 2 * parts : unpedantic == DOUBLE ? 8 * parts : 0;
}

static void set_table(struct blas *blas, int which, struct matrix matrix, uint64_t rows,
                      uint64_t columns, enum operand_use use)
{
    uint32_t size = sizeof(void *);
    set_operand(blas, which, A + which,
                (struct routine_operand){matrix.start, {size}, 1, 0, size, OPERAND_READ});
    blas->phase->routine.blas.pointed[which] = (struct pointed_matrix){
        matrix.is_transposed ? columns : rows, matrix.is_transposed ? rows : columns,
        matrix.leading * matrix.size, matrix.size, use};
}

/*
 * An item is a whole product, since a tile of one would need tables of its own. Its block has as
 * many threads as the model `dense` would give it, if they fit.
 */
static void take_tables(struct blas *blas, struct matrix a, struct matrix b, struct matrix c)
{
    struct phase *phase = blas->phase;
    uint64_t m = blas->value[M], n = blas->value[N], k = blas->value[K];
    set_extent(blas, 0, BATCHES);
    set_table(blas, OP_A, a, m, k, OPERAND_READ);
    set_table(blas, OP_B, b, k, n, OPERAND_READ);
    set_table(blas, OP_C, c, m, n, use_of_product(blas));
    phase->model = "tables";
    phase->routine.grain = 1;
    struct launch one = routine_launch(&(struct routine){{m, n, 1}}, PRODUCT_BLOCK_ROWS, 1);
    uint64_t blocks = (uint64_t)one.grid[0] * one.grid[1],
             most = BLOCK_THREADS_MAX / PRODUCT_BLOCK_ROWS;
    phase->block[1] = blocks < most ? blocks : most;
}

static void take_strided(struct blas *blas, struct matrix a, struct matrix b, struct matrix c)
{
    uint64_t k = blas->value[K];
    set_extent(blas, 0, M);
    set_extent(blas, 1, N);
    set_extent(blas, 2, BATCHES);
    set_operand(blas, OP_A, A, routines_matrix(a, 0, AXIS_DEPTH, k, OPERAND_READ));
    set_operand(blas, OP_B, B, routines_matrix(b, AXIS_DEPTH, 1, k, OPERAND_READ));
    set_operand(blas, OP_C, C, routines_matrix(c, 0, 1, 1, use_of_product(blas)));
}

/* At a lower one, tensor cores make a product many times as fast. */
static bool has_full_precision(const struct blas *blas)
{
    return !blas->place[TYPE_A] && blas->real_size >= sizeof(float) &&
           !(blas->phase->routine.blas.math_mode & ~MATH_NO_REDUCED_SUMS);
}

static bool take_gemm(struct blas *blas)
{
    int64_t m = blas->value[M], n = blas->value[N], k = blas->value[K];
    struct matrix a = matrix_of(blas, OP_A, m, k), b = matrix_of(blas, OP_B, k, n),
                  c = matrix_of(blas, OP_C, m, n);
    if (!a.size || !b.size || !c.size || (blas->place[BATCHES] && blas->value[BATCHES] <= 0) ||
        !set_scalars(blas, blas->place[COMPUTE_TYPE] ? scalar_size_of_ex(blas) : blas->size))
        return false;
    if (blas->form == BLAS_GEMM_TABLES || blas->form == BLAS_GEMM_TABLES_EX)
        take_tables(blas, a, b, c);
    else
        take_strided(blas, a, b, c);
    blas->phase->block[0] = PRODUCT_BLOCK_ROWS;
    blas->call.needs_trial = blas->place[TYPE_A];
    if (has_full_precision(blas))
        blas->call.multiply_adds = (double)m * (double)n * (double)k *
                                   (double)(blas->place[BATCHES] ? blas->value[BATCHES] : 1);
    /* One of the numbered algorithms may not exist for a tile. These two are the defaults. */
    return !blas->place[ALGORITHM] || blas->value[ALGORITHM] == -1 || blas->value[ALGORITHM] == 99;
}

/* For A, B or C, with an element for each item. */
static struct routine_operand vector_of(const struct blas *blas, int which, enum operand_use use)
{
    return (struct routine_operand){
        blas->value[A + which], {blas->value[LDA + which] * blas->size}, 1, 0, blas->size, use};
}

static bool take_gemv(struct blas *blas)
{
    const int64_t *value = blas->value;
    enum role rows = value[TRANS_A] ? N : M, depth = value[TRANS_A] ? M : N;
    struct matrix a = matrix_of(blas, OP_A, value[rows], value[depth]);
    if (!a.size || value[LDB] <= 0 || value[LDC] <= 0 || !set_scalars(blas, blas->size))
        return false;
    set_extent(blas, 0, rows);
    set_operand(blas, OP_A, A, routines_matrix(a, 0, AXIS_DEPTH, value[depth], OPERAND_READ));
    set_operand(blas, OP_B, B,
                (struct routine_operand){value[B], .count = value[depth], value[LDB] * blas->size,
                                         blas->size, OPERAND_READ});
    set_operand(blas, OP_C, C, vector_of(blas, OP_C, use_of_product(blas)));
    blas->phase->block[0] = PRODUCT_BLOCK_ROWS;
    blas->phase->block[1] = GEMV_THREADS_IN_ROW;
    return true;
}

static bool take_elementwise(struct blas *blas)
{
    enum blas_form form = blas->form;
    enum operand_use update = OPERAND_READ | OPERAND_WRITTEN;
    if (form == BLAS_SWAP)
        set_operand(blas, OP_D, A, vector_of(blas, OP_A, update));
    else if (blas->place[A])
        set_operand(blas, OP_A, A, vector_of(blas, OP_A, OPERAND_READ));
    set_operand(blas, OP_C, C, vector_of(blas, OP_C, form == BLAS_COPY ? OPERAND_WRITTEN : update));
    /* A sum of products may be fused in one of the library's kernels and not in another. */
    uint32_t scalar_size = form == BLAS_SCAL_BY_REAL ? blas->real_size : blas->size;
    blas->call.keeps_bits =
        !blas->place[ALPHA] || (form != BLAS_AXPY && scalar_size == blas->real_size);
    return !blas->place[ALPHA] || set_scalars(blas, scalar_size);
}

/* Tiles leave their norms in the scratch memory, and a second phase takes the norm of those. */
static void add_second_norm(struct blas *blas, uint64_t scratch)
{
    struct phase *first = blas->phase, *second = first + 1;
    struct routine *routine = &first->routine;
    uint64_t round = (uint64_t)PARTIALS_MAX * VECTOR_BLOCK;
    routine->grain = (routine->extent[0] + round - 1) / round * VECTOR_BLOCK;
    uint64_t partials = routine_launch(routine, VECTOR_BLOCK, 1).grid[0];
    *second = *first;
    second->routine.extent[0] = second->routine.grain = partials;
    second->routine.operands[OP_A].start = scratch;
    second->routine.operands[OP_A].step[0] = blas->size;
    second->routine.blas.words[blas->place[LDA]] = 1;
    routine->operands[OP_D] = (struct routine_operand){scratch, .count = partials, blas->size,
                                                       blas->size, OPERAND_BY_BLOCK};
    blas->call.phase_count = 2;
}

static bool take_reduction(struct blas *blas)
{
    uint64_t result = blas->value[RESULT];
    uint32_t parts = blas->form == BLAS_DOT ? blas->size / blas->real_size : 1;
    bool is_norm = blas->form == BLAS_NRM2;
    if (!result || (!blas->is_on_device && memory_in_heap(blas->client, result)))
        return false;
    uint64_t scratch = is_norm || !blas->is_on_device ? routines_scratch(blas->client) : 1;
    if (!blas->is_on_device) {
        blas->call.result = (void *)(uintptr_t)result;
        blas->call.result_size = (size_t)parts * blas->real_size;
        result = scratch + SCRATCH_RESULT;
    }
    set_operand(blas, OP_A, A, vector_of(blas, OP_A, OPERAND_READ));
    if (blas->place[B])
        set_operand(blas, OP_B, B, vector_of(blas, OP_B, OPERAND_READ));
    set_operand(blas, OP_D, RESULT,
                (struct routine_operand){result, .count = parts, blas->real_size, blas->real_size,
                                         is_norm ? OPERAND_BY_BLOCK : OPERAND_SUM});
    blas->phase->model = is_norm ? "norms" : "sum";
    if (is_norm)
        add_second_norm(blas, scratch);
    return scratch;
}

static bool take_level_1(struct blas *blas)
{
    for (enum role increment = LDA; increment <= LDC; increment++)
        if (blas->place[increment] && blas->value[increment] <= 0)
            return false;
    set_extent(blas, 0, N);
    return blas->value[N] > 0 &&
           (blas->place[RESULT] ? take_reduction(blas) : take_elementwise(blas));
}

static bool read_handle(struct blas *blas, const struct imports *imports, void *handle)
{
    struct blas_details *details = &blas->phase->routine.blas;
    struct client *client = blas->client;
    if (!handle || imports->get_stream(handle, &blas->call.stream) ||
        imports->get_pointer_mode(handle, &blas->is_on_device) ||
        imports->get_math_mode(handle, &details->math_mode) ||
        imports->get_atomics_mode(handle, &details->atomics_mode))
        return false;
    pthread_mutex_lock(&client->lock);
    const struct region *workspace = map_get(&client->routines.workspaces, &handle, sizeof handle);
    blas->call.workspace = workspace ? *workspace : (struct region){0};
    pthread_mutex_unlock(&client->lock);
    return (unsigned)blas->is_on_device <= 1 &&
           (unsigned)(details->math_mode & ~MATH_NO_REDUCED_SUMS) <= MATH_MODES;
}

uint64_t wrap_blas(struct client *client, struct wrapped_call *call, int detail)
{
    const struct imports *imports = routines_imports(client, call, symbols, 0);
    if (!imports)
        return wrapped_forward(call);
    struct blas blas = {client, detail & BLAS_FORM_BITS};
    blas.real_size = detail & BLAS_H ? 2 : detail & BLAS_D ? 8 : 4;
    blas.size = blas.real_size * (detail & BLAS_C ? 2 : 1);
    blas.phase = routines_begin(&blas.call, call, LIBRARY_BLAS, STATUS_EXECUTION_FAILED);
    blas.phase->block[0] = VECTOR_BLOCK;
    bool is_taken = read_arguments(&blas, call, detail & BLAS_WIDE) &&
                    read_handle(&blas, imports, WRAPPED_ARG(call, 1, void *)) &&
                    (blas.place[K]            ? take_gemm(&blas)
                     : blas.form == BLAS_GEMV ? take_gemv(&blas)
                                              : take_level_1(&blas));
    return is_taken ? routines_run(client, &blas.call) : wrapped_forward(call);
}

static void set_workspace(struct client *client, void *handle, struct region workspace)
{
    struct map *workspaces = &client->routines.workspaces;
    pthread_mutex_lock(&client->lock);
    free(workspace.length
             ? map_put(workspaces, &handle, sizeof handle, xmemdup(&workspace, sizeof workspace))
             : map_remove(workspaces, &handle, sizeof handle));
    pthread_mutex_unlock(&client->lock);
}

/* A workspace that the handle has dropped in another way costs only a needless fetch. */
uint64_t wrap_blas_workspace(struct client *client, struct wrapped_call *call, int destroys)
{
    int status = (int)wrapped_forward(call);
    if (!status && client->job.splits)
        set_workspace(client, WRAPPED_ARG(call, 1, void *),
                      region_span(WRAPPED_ARG(call, 2, uint64_t),
                                  destroys ? 0 : WRAPPED_ARG(call, 3, size_t)));
    return status;
}
