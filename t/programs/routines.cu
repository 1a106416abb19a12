// routines GROUP...: calls of cuBLAS, cuBLASLt, cuSPARSE and cuFFT, against the same on the host.
// Link with those, or with the stand-ins of t/t0397. It has no kernels, so it also compiles as C++.
// Most calls are made twice, since the first of its kind may run at home.
#include <algorithm>
#include <complex>
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cufftXt.h>
#include <cusparse.h>
#include <functional>
#include <numeric>

#include "expect.h"

using Number = std::complex<double>;
#define SUCCEEDS(call) EXPECT_EQ(call, 0)

static bool is_complex(cudaDataType type)
{
    return type == CUDA_C_32F || type == CUDA_C_64F;
}

static size_t part_size(cudaDataType type)
{
    return type == CUDA_R_16F ? 2 : type == CUDA_R_64F || type == CUDA_C_64F ? 8 : 4;
}

static size_t size_of(cudaDataType type)
{
    return part_size(type) * (1 + is_complex(type));
}

// Converts to a pointer of any type.
struct Pointer {
    void *address;
    template <class T> operator T *() const
    {
        return (T *)address;
    }
};

// Small integers on the device and on the host, whose sums are exact in any order.
struct Array {
    cudaDataType type;
    std::vector<Number> want;
    std::vector<char> bytes;
    char *device;

    Array(cudaDataType type, size_t count) : type(type), want(count), bytes(count * size_of(type))
    {
        for (Number &value : want)
            value = {next_random() % 5 - 2.0, is_complex(type) ? next_random() % 3 - 1.0 : 0};
        CUDA(cudaMalloc(&device, bytes.size()));
        send();
    }
    Array(cudaDataType type, Number value) : Array(type, (size_t)1)
    {
        want[0] = value, send();
    }
    Array(const Array &) = delete;
    ~Array()
    {
        cudaFree(device);
    }

    Pointer at(size_t index = 0)
    {
        return {device + index * size_of(type)};
    }
    Pointer scalar(bool is_on_device)
    {
        return is_on_device ? at() : Pointer{bytes.data()};
    }

    void send()
    {
        for (size_t i = 0, parts = 1 + is_complex(type); i < want.size() * parts; i++) {
            double part = i % parts ? want[i / parts].imag() : want[i / parts].real();
            if (part_size(type) == 2)
                ((__half *)bytes.data())[i] = (float)part;
            else if (part_size(type) == 4)
                ((float *)bytes.data())[i] = part;
            else
                ((double *)bytes.data())[i] = part;
        }
        CUDA(cudaMemcpy(device, bytes.data(), bytes.size(), cudaMemcpyHostToDevice));
    }

    // An element that is wanted to be NaN may be anything.
    size_t wrong(double tolerance = 0, bool is_on_device = true)
    {
        if (is_on_device)
            CUDA(cudaMemcpy(bytes.data(), device, bytes.size(), cudaMemcpyDeviceToHost));
        size_t count = 0;
        for (size_t i = 0, parts = 1 + is_complex(type); i < want.size() * parts; i++) {
            double part = i % parts ? want[i / parts].imag() : want[i / parts].real();
            double got = part_size(type) == 2   ? (float)((__half *)bytes.data())[i]
                         : part_size(type) == 4 ? ((float *)bytes.data())[i]
                                                : ((double *)bytes.data())[i];
            count += !std::isnan(part) && !(fabs(got - part) <= tolerance);
        }
        return count;
    }
};

// Some batches of a matrix that is stored by columns, with padding, as the operation leaves it.
struct Matrix : Array {
    cublasOperation_t operation;
    int leading, stride;

    Matrix(cudaDataType type, int rows, int columns, int operation = 0, int batches = 1,
           int pad = 8)
        : Array(type, (size_t)((operation ? columns : rows) + pad) * (operation ? rows : columns) *
                          batches),
          operation((cublasOperation_t)operation), leading((operation ? columns : rows) + pad),
          stride(want.size() / batches)
    {
    }

    Number &stored(int i, int j, int batch = 0)
    {
        return want[batch * stride + (operation ? i * leading + j : j * leading + i)];
    }
    Number get(int i, int j, int batch = 0)
    {
        return operation == CUBLAS_OP_C ? conj(stored(i, j, batch)) : stored(i, j, batch);
    }
};

struct Shape {
    int m, n, k, batches = 1;
};

struct Product {
    Shape s;
    Matrix a, b, c;
    Array alpha, beta;

    Product(Shape s, cudaDataType in, cudaDataType out, int ta, int tb, double beta, int pad = 8,
            int tc = 0)
        : s(s), a(in, s.m, s.k, ta, s.batches, pad), b(in, s.k, s.n, tb, s.batches, pad),
          c(out, s.m, s.n, tc, s.batches, pad),
          alpha(out == CUDA_R_16F ? CUDA_R_32F : out, Number(2, is_complex(out))),
          beta(alpha.type, Number(beta))
    {
    }

    void model(Matrix &d, std::function<Number(Number, int, int, int)> finish = nullptr)
    {
        for (int batch = 0; batch < s.batches; batch++)
            for (int j = 0; j < s.n; j++)
                for (int i = 0; i < s.m; i++) {
                    Number sum = 0;
                    for (int k = 0; k < s.k; k++)
                        sum += a.get(i, k, batch) * b.get(k, j, batch);
                    sum = alpha.want[0] * sum + beta.want[0] * c.get(i, j, batch);
                    d.stored(i, j, batch) = finish ? finish(sum, i, j, batch) : sum;
                }
    }
};

static cublasHandle_t blas;
static cudaStream_t stream;
static bool on_device; // the pointer mode

static void set_pointer_mode(bool is_on_device)
{
    on_device = is_on_device;
    SUCCEEDS(cublasSetPointerMode(blas, (cublasPointerMode_t)is_on_device));
}

#define HEAD(p) blas, p.a.operation, p.b.operation, p.s.m, p.s.n, p.s.k, p.alpha.scalar(on_device)
#define PLAIN(x) x.at(), x.leading
#define BATCHED(x) x.at(), x.leading, x.stride
#define TYPED(x) x.at(), x.type, x.leading
#define ALL(p, form) HEAD(p), form(p.a), form(p.b), p.beta.scalar(on_device), form(p.c)
#define TYPED_BATCHED(x) TYPED(x), x.stride

#define CHECK_PRODUCT(call, ...)      \
    {                                 \
        Product p(__VA_ARGS__);       \
        for (int i = 0; i < 2; i++) { \
            SUCCEEDS(call);           \
            p.model(p.c);             \
        }                             \
        EXPECT_EQ(p.c.wrong(), 0);    \
    }

static const cudaDataType H = CUDA_R_16F, S = CUDA_R_32F, D = CUDA_R_64F, C = CUDA_C_32F,
                          Z = CUDA_C_64F;

static void gemm()
{
    for (int ta = 0; ta < 2; ta++)
        for (int tb = 0; tb < 2; tb++) {
            CHECK_PRODUCT(cublasSgemm(ALL(p, PLAIN)), {100, 7, 5}, S, S, ta, tb, ta);
            CHECK_PRODUCT(cublasDgemm(ALL(p, PLAIN)), {7, 100, 5}, D, D, ta, tb, tb);
        }
    CHECK_PRODUCT(cublasCgemm(ALL(p, PLAIN)), {40, 70, 3}, C, C, 2, 0, 0, 0);
    CHECK_PRODUCT(cublasSgemmStridedBatched(ALL(p, BATCHED), 7), {9, 5, 4, 7}, S, S, 0, 1, 0);
    CHECK_PRODUCT(cublasSgemmEx(ALL(p, TYPED)), {8, 100, 8}, H, H, 0, 0, 1);
    CHECK_PRODUCT(cublasGemmEx(ALL(p, TYPED), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT), {100, 8, 8},
                  H, S, 1, 0, 0);
    set_pointer_mode(true);
    SUCCEEDS(cublasSetMathMode(blas, CUBLAS_TF32_TENSOR_OP_MATH));
    SUCCEEDS(cublasSetAtomicsMode(blas, CUBLAS_ATOMICS_ALLOWED));
    CHECK_PRODUCT(cublasZgemm(ALL(p, PLAIN)), {96, 5, 3}, Z, Z, 0, 2, -1);
    CHECK_PRODUCT(cublasGemmStridedBatchedEx(ALL(p, TYPED_BATCHED), 2, CUBLAS_COMPUTE_32F,
                                             CUBLAS_GEMM_DEFAULT_TENSOR_OP),
                  {5, 100, 4, 2}, C, C, 0, 0, 1);
    SUCCEEDS(cublasSetMathMode(blas, CUBLAS_DEFAULT_MATH));
    SUCCEEDS(cublasSetAtomicsMode(blas, CUBLAS_ATOMICS_NOT_ALLOWED));
    set_pointer_mode(false);
}

// A pointer to each batch of a matrix, in the order that `step` gives.
static Pointer table_of(Matrix &x, int batches, int step = 1, void *table = nullptr)
{
    std::vector<void *> pointers;
    for (int i = 0; i < batches; i++)
        pointers.push_back(x.at(i * step % batches * x.stride));
    if (!table)
        CUDA(cudaMalloc(&table, batches * sizeof table));
    CUDA(cudaMemcpy(table, pointers.data(), batches * sizeof table, cudaMemcpyDefault));
    return {table};
}

#define TABLE(x) table_of(x, p.s.batches), x.leading
#define TYPED_TABLE(x) table_of(x, p.s.batches), x.type, x.leading

// The tables are rewritten between the calls. In the last, one matrix is in pinned memory.
static void changing_tables()
{
    const int batches = 7;
    Product p({5, 4, 3, batches}, D, D, 0, 1, 1);
    Pointer a = {}, b = {}, c = {};
    for (int step = 1; step <= 3; step++) {
        a = table_of(p.a, batches, step, a), b = table_of(p.b, batches, step, b);
        c = table_of(p.c, batches, step, c);
        if (step == 3) {
            void *pinned;
            CUDA(cudaMallocHost(&pinned, p.a.bytes.size()));
            memcpy(pinned, p.a.bytes.data(), p.a.bytes.size());
            CUDA(cudaMemcpy(a, &pinned, sizeof pinned, cudaMemcpyHostToDevice));
        }
        SUCCEEDS(cublasDgemmBatched(HEAD(p), a, p.a.leading, b, p.b.leading, p.beta.scalar(false),
                                    c, p.c.leading, batches));
        p.model(p.c);
    }
    EXPECT_EQ(p.c.wrong(), 0);
}

static void tables()
{
    CHECK_PRODUCT(cublasSgemmBatched(ALL(p, TABLE), 6), {40, 3, 2, 6}, S, S, 1, 0, 0);
    CHECK_PRODUCT(cublasCgemmBatched(ALL(p, TABLE), 120), {2, 2, 2, 120}, C, C, 0, 2, 1, 1);
    set_pointer_mode(true);
    CHECK_PRODUCT(
        cublasGemmBatchedEx(ALL(p, TYPED_TABLE), 3, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
        {8, 8, 8, 3}, H, S, 0, 0, 1);
    set_pointer_mode(false);
    changing_tables();
}

// One function for each of S, D, C and Z, with the arguments that follow.
#define BY_TYPE(s, d, c, z, ...)                        \
    SUCCEEDS(type == S   ? cublas##s(blas, __VA_ARGS__) \
             : type == D ? cublas##d(blas, __VA_ARGS__) \
             : type == C ? cublas##c(blas, __VA_ARGS__) \
                         : cublas##z(blas, __VA_ARGS__))
#define TYPICAL(name, ...) BY_TYPE(S##name, D##name, C##name, Z##name, __VA_ARGS__)

static void gemv(cudaDataType type, int operation, int incx, int incy)
{
    const int rows = 100, depth = 9;
    Matrix a(type, rows, depth, operation);
    Array x(type, (size_t)depth * incx), y(type, (size_t)rows * incy), alpha(type, Number(2)),
        beta(type, Number(incy - 1));
    TYPICAL(gemv, a.operation, operation ? depth : rows, operation ? rows : depth,
            alpha.scalar(on_device), PLAIN(a), x.at(), incx, beta.scalar(on_device), y.at(), incy);
    for (int i = 0; i < rows; i++) {
        y.want[i * incy] *= beta.want[0];
        for (int k = 0; k < depth; k++)
            y.want[i * incy] += alpha.want[0] * a.get(i, k) * x.want[k * incx];
    }
    EXPECT_EQ(y.wrong(), 0);
}

static void level_1(cudaDataType type, int incx, int incy)
{
    const int n = 1500;
    cudaDataType real = part_size(type) == 4 ? S : D;
    Array x(type, (size_t)n * incx), y(type, (size_t)n * incy), z(type, (size_t)n),
        alpha(type, Number(2, is_complex(type))), three(real, Number(3)), dot(type, Number()),
        sum(real, Number()), norm(real, Number());
    TYPICAL(axpy, n, alpha.scalar(on_device), x.at(), incx, y.at(), incy);
    TYPICAL(scal, n, alpha.scalar(on_device), x.at(), incx);
    TYPICAL(copy, n, y.at(), incy, z.at(), 1);
    BY_TYPE(Sscal, Dscal, Csscal, Zdscal, n, three.scalar(on_device), z.at(), 1);
    TYPICAL(swap, n, x.at(), incx, y.at(), incy);
    BY_TYPE(Sdot, Ddot, Cdotc, Zdotc, n, x.at(), incx, y.at(), incy, dot.scalar(on_device));
    BY_TYPE(Sasum, Dasum, Scasum, Dzasum, n, z.at(), 1, sum.scalar(on_device));
    BY_TYPE(Snrm2, Dnrm2, Scnrm2, Dznrm2, n, y.at(), incy, norm.scalar(on_device));
    for (int i = 0; i < n; i++) {
        Number &a = x.want[i * incx], &b = y.want[i * incy];
        b += alpha.want[0] * a;
        a *= alpha.want[0];
        z.want[i] = 3.0 * b;
        std::swap(a, b);
        dot.want[0] += conj(a) * b;
        sum.want[0] += fabs(z.want[i].real()) + fabs(z.want[i].imag());
        norm.want[0] += std::norm(b);
    }
    norm.want[0] = sqrt(norm.want[0]);
    EXPECT_EQ(dot.wrong(0, on_device), 0);
    EXPECT_EQ(sum.wrong(0, on_device), 0);
    EXPECT_EQ(norm.wrong(1e-3, on_device), 0);
    EXPECT_EQ(x.wrong() + y.wrong() + z.wrong(), 0);
}

static void vectors()
{
    gemv(S, 0, 1, 1), gemv(Z, 2, 2, 3), level_1(D, 1, 1), level_1(C, 3, 1);
    set_pointer_mode(true);
    gemv(D, 1, 1, 2), level_1(S, 1, 20), level_1(Z, 2, 2);
    set_pointer_mode(false);
}

// The functions whose sizes have 64 bits.
static void wide()
{
    CHECK_PRODUCT(cublasSgemm_64(ALL(p, PLAIN)), {100, 3, 2}, S, S, 1, 0, 1);
    CHECK_PRODUCT(cublasDgemmBatched_64(ALL(p, TABLE), 3), {3, 2, 2, 3}, D, D, 0, 0, 0);
    CHECK_PRODUCT(cublasGemmStridedBatchedEx_64(ALL(p, TYPED_BATCHED), 3, CUBLAS_COMPUTE_32F,
                                                CUBLAS_GEMM_DEFAULT),
                  {4, 4, 4, 3}, S, S, 0, 1, 0);
    const int n = 768;
    Array x(D, (size_t)2 * n), two(D, Number(2)), dot(D, Number());
    SUCCEEDS(cublasDscal_64(blas, n, two.scalar(false), x.at(), 2));
    // This count is negative, though its lower half is not.
    SUCCEEDS(cublasDscal_64(blas, n - (1ll << 32), two.scalar(false), x.at(), 2));
    SUCCEEDS(cublasDdot_64(blas, n, x.at(), 2, x.at(1), 2, dot.scalar(false)));
    for (int i = 0; i < n; i++)
        dot.want[0] += (x.want[2 * i] *= 2) * x.want[2 * i + 1];
    EXPECT_EQ(x.wrong() + dot.wrong(0, false), 0);
}

template <class Index> static void *upload_indices(const std::vector<int> &indices, int base)
{
    std::vector<Index> shifted(indices.begin(), indices.end());
    for (Index &index : shifted)
        index += base;
    return upload(shifted);
}

// Without columns it is SpMV. Rows from `filled` on have no entries. Operations mean by rows.
static void csr(cudaDataType type, bool is_wide, int base, int filled, int columns = 0,
                bool b_is_by_rows = false, bool transposes_b = false, bool c_is_by_rows = false)
{
    const int rows = 768, depth = 800, n = std::max(columns, 1);
    std::vector<int> offsets{0}, indices;
    for (int i = 0; i < rows; offsets.push_back(indices.size()), i++)
        for (int k = i + next_random() % 8; i < filled && k < i + 20; k += 3 + next_random() % 9)
            indices.push_back(k);
    Array values(type, indices.size()), alpha(type, Number(2)), beta(type, Number(base));
    Matrix b(type, depth, n, b_is_by_rows != transposes_b), c(type, rows, n, c_is_by_rows);
    auto send = is_wide ? upload_indices<int64_t> : upload_indices<int>;
    cusparseIndexType_t index = is_wide ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
    cusparseOperation_t plain = CUSPARSE_OPERATION_NON_TRANSPOSE,
                        op = (cusparseOperation_t)transposes_b;
    cusparseHandle_t handle;
    cusparseSpMatDescr_t a;
    cusparseDnVecDescr_t x, y;
    cusparseDnMatDescr_t from, to;
    SUCCEEDS(cusparseCreate(&handle));
    SUCCEEDS(cusparseSetStream(handle, stream));
    SUCCEEDS(cusparseSetPointerMode(handle, (cusparsePointerMode_t)on_device));
    SUCCEEDS(cusparseCreateCsr(&a, rows, depth, indices.size(), send(offsets, base),
                               send(indices, base), values.at(), index, index,
                               (cusparseIndexBase_t)base, type));
    SUCCEEDS(cusparseCreateDnVec(&x, depth, b.at(), type) |
             cusparseCreateDnVec(&y, rows, c.at(), type));
    SUCCEEDS(cusparseCreateDnMat(&from, op ? n : depth, op ? depth : n, b.leading, b.at(), type,
                                 b_is_by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
    SUCCEEDS(cusparseCreateDnMat(&to, rows, n, c.leading, c.at(), type,
                                 c_is_by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL));
#define MV                                                                         \
    handle, plain, alpha.scalar(on_device), a, x, beta.scalar(on_device), y, type, \
        CUSPARSE_SPMV_ALG_DEFAULT
#define MM                                                                                 \
    handle, plain, op, alpha.scalar(on_device), a, from, beta.scalar(on_device), to, type, \
        CUSPARSE_SPMM_ALG_DEFAULT
    size_t size;
    SUCCEEDS(columns ? cusparseSpMM_bufferSize(MM, &size) : cusparseSpMV_bufferSize(MV, &size));
    Array buffer(S, size / 4 + 1);
    for (int round = 0; round < 2; round++) {
        SUCCEEDS(columns ? cusparseSpMM(MM, buffer.at()) : cusparseSpMV(MV, buffer.at()));
        for (int i = 0; i < rows; i++)
            for (int j = 0; j < n; j++) {
                c.stored(i, j) *= beta.want[0];
                for (int k = offsets[i]; k < offsets[i + 1]; k++)
                    c.stored(i, j) += alpha.want[0] * values.want[k] * b.get(indices[k], j);
            }
        EXPECT_EQ(c.wrong(), 0);
        for (Number &value : c.want)
            value = next_random() % 3;
        c.send();
    }
    SUCCEEDS(cusparseDestroy(handle));
}

static void sparse()
{
    csr(D, false, 0, 768), csr(C, true, 1, 300);
    csr(S, false, 0, 500, 3), csr(D, false, 1, 300, 2, true, false, true);
    set_pointer_mode(true);
    csr(S, false, 1, 768), csr(Z, true, 0, 400, 2, false, true);
    set_pointer_mode(false);
}

// The entries move to ever earlier rows. The result lies behind the offsets.
static void changing_offsets(bool is_managed)
{
    const int n = 512;
    std::vector<int> want(n + 1);
    std::iota(want.begin(), want.end(), 0);
    Array values(S, (size_t)n), x(S, (size_t)n), y(S, (size_t)n), buffer(S, (size_t)n);
    int *offsets;
    CUDA(is_managed ? cudaMallocManaged(&offsets, 3 * n * 4) : cudaMalloc(&offsets, 3 * n * 4));
    float one = 1, zero = 0, *result = (float *)offsets + 2 * n;
    cusparseHandle_t handle;
    cusparseSpMatDescr_t a;
    cusparseDnVecDescr_t from, to;
    SUCCEEDS(cusparseCreate(&handle));
    SUCCEEDS(cusparseCreateCsr(&a, n, n, n, offsets, upload(want), values.at(), CUSPARSE_INDEX_32I,
                               CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, S));
    SUCCEEDS(cusparseCreateDnVec(&from, n, x.at(), S) | cusparseCreateDnVec(&to, n, result, S));
    for (int length = 1; length <= 3; length++) {
        for (int i = 0; i <= n; i++)
            want[i] = std::min(n, i * length / 2 + i / n * n);
        // RHAC leaves this call untouched, and so does not hear of the write that follows.
        if (length == 3)
            SUCCEEDS(cublasScopy(blas, n, x.at(), -1, y.at(), 1));
        if (is_managed)
            std::copy(want.begin(), want.end(), offsets);
        else
            CUDA(cudaMemcpy(offsets, want.data(), (n + 1) * 4, cudaMemcpyHostToDevice));
        for (int round = 0; round < 3; round++)
            SUCCEEDS(cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, from, &zero,
                                  to, S, CUSPARSE_SPMV_ALG_DEFAULT, buffer.at()));
        CUDA(cudaMemcpy(y.bytes.data(), result, n * 4, cudaMemcpyDeviceToHost));
        for (int i = 0; i < n; i++) {
            y.want[i] = 0;
            for (int k = want[i]; k < want[i + 1]; k++)
                y.want[i] += values.want[k] * x.want[k];
        }
        EXPECT_EQ(y.wrong(0, false), 0);
    }
    SUCCEEDS(cusparseDestroy(handle));
}

static void offsets()
{
    changing_offsets(false), changing_offsets(true);
}

struct Layout {
    int embed[3], stride, distance;
};

// A layout without a stride is the default one. `n` ends with zeros.
struct Transform {
    cufftType type;
    int n[3], batch;
    bool is_in_place;
    Layout in, out;
    bool is_typed; // through cufftXt, with the program's own work area
};

// The transform of dense elements along each axis in turn.
static void model_transform(std::vector<Number> &data, const int *n, int rank, int direction)
{
    for (int axis = rank - 1, stride = 1; axis >= 0; stride *= n[axis--]) {
        std::vector<Number> old = data, roots;
        for (int k = 0; k < n[axis]; k++)
            roots.push_back(std::polar(1.0, 2 * M_PI * direction * k / n[axis]));
        for (size_t at = 0; at < data.size(); at++) {
            int own = at / stride % n[axis];
            data[at] = 0;
            for (int k = 0; k < n[axis]; k++)
                data[at] += old[at + (k - own) * stride] * roots[own * k % n[axis]];
        }
    }
}

static cufftHandle make_plan(Transform t, int rank, cudaDataType in, cudaDataType out)
{
    cufftHandle plan;
    if (t.is_typed) {
        long long n[3] = {t.n[0], t.n[1], t.n[2]};
        size_t size;
        void *area;
        SUCCEEDS(cufftCreate(&plan));
        SUCCEEDS(cufftSetAutoAllocation(plan, false));
        SUCCEEDS(cufftXtMakePlanMany(plan, rank, n, nullptr, 1, 1, in, nullptr, 1, 1, out, t.batch,
                                     &size, is_complex(in) ? in : out));
        CUDA(cudaMalloc(&area, size + 1));
        SUCCEEDS(cufftSetWorkArea(plan, area));
    } else if (t.in.stride || (rank > 1 && t.batch > 1)) {
        SUCCEEDS(cufftPlanMany(&plan, rank, t.n, t.in.stride ? t.in.embed : nullptr, t.in.stride,
                               t.in.distance, t.in.stride ? t.out.embed : nullptr, t.out.stride,
                               t.out.distance, t.type, t.batch));
    } else {
        SUCCEEDS(rank == 1   ? cufftPlan1d(&plan, t.n[0], t.type, t.batch)
                 : rank == 2 ? cufftPlan2d(&plan, t.n[0], t.n[1], t.type)
                             : cufftPlan3d(&plan, t.n[0], t.n[1], t.n[2], t.type));
    }
    SUCCEEDS(cufftSetStream(plan, stream));
    return plan;
}

static cufftResult execute(cufftHandle plan, Transform t, Pointer in, Pointer out, int direction)
{
    return t.is_typed            ? cufftXtExec(plan, in, out, direction)
           : t.type == CUFFT_C2C ? cufftExecC2C(plan, in, out, direction)
           : t.type == CUFFT_Z2Z ? cufftExecZ2Z(plan, in, out, direction)
           : t.type == CUFFT_R2C ? cufftExecR2C(plan, in, out)
           : t.type == CUFFT_D2Z ? cufftExecD2Z(plan, in, out)
           : t.type == CUFFT_C2R ? cufftExecC2R(plan, in, out)
                                 : cufftExecZ2D(plan, in, out);
}

static void transform(Transform t)
{
    int rank = std::find(t.n, t.n + 3, 0) - t.n, last = t.n[rank - 1], count = 1;
    bool is_double = t.type >= CUFFT_Z2Z, from_real = t.type == CUFFT_R2C || t.type == CUFFT_D2Z,
         to_real = t.type == CUFFT_C2R || t.type == CUFFT_Z2D;
    cudaDataType real = is_double ? D : S, complex = is_double ? Z : C;
    cufftHandle plan = make_plan(t, rank, from_real ? real : complex, to_real ? real : complex);
    for (int axis = 0; axis < rank; axis++)
        count *= t.n[axis];
    for (Layout *side : {&t.in, &t.out}) {
        bool is_real = side == &t.in ? from_real : to_real;
        if (side->stride)
            continue;
        *side = {{t.n[0], t.n[1], t.n[2]}, 1};
        if (is_real ? t.is_in_place : from_real || to_real)
            side->embed[rank - 1] = (last / 2 + 1) * (1 + is_real);
        side->distance = count / last * side->embed[rank - 1];
    }
    auto place = [&](const Layout &side, int batch, int at) {
        int element = 0;
        for (int axis = 0, rest = count; axis < rank; axis++)
            rest /= t.n[axis], element = element * side.embed[axis] + at / rest % t.n[axis];
        return (size_t)batch * side.distance + element * side.stride;
    };
    Array in(from_real ? real : complex, place(t.in, t.batch - 1, count - 1) + 3),
        out(to_real ? real : complex, place(t.out, t.batch - 1, count - 1) + 3);
    size_t shared = std::min(in.bytes.size(), out.bytes.size());
    for (int round = 0; round < 3; round++) {
        int direction = to_real || (!from_real && t.batch % 2) ? CUFFT_INVERSE : CUFFT_FORWARD;
        if (t.is_in_place)
            std::fill(out.want.begin(), out.want.end(), Number(NAN, NAN));
        for (int batch = 0; batch < t.batch; batch++) {
            std::vector<Number> signal(count);
            for (Number &value : signal)
                value = {next_random() % 5 - 2.0,
                         from_real || to_real ? 0 : next_random() % 3 - 1.0};
            std::vector<Number> spectrum = signal;
            model_transform(spectrum, t.n, rank, to_real ? CUFFT_FORWARD : direction);
            for (int at = 0; at < count; at++) {
                if (!to_real || at % last <= last / 2)
                    in.want[place(t.in, batch, at)] = to_real ? spectrum[at] : signal[at];
                if (!from_real || at % last <= last / 2)
                    out.want[place(t.out, batch, at)] =
                        to_real ? signal[at] * (double)count : spectrum[at];
            }
        }
        in.send();
        if (t.is_in_place)
            CUDA(cudaMemcpy(out.at(), in.at(), shared, cudaMemcpyDeviceToDevice));
        SUCCEEDS(execute(plan, t, (t.is_in_place ? out : in).at(), out.at(), direction));
        EXPECT_EQ(out.wrong(is_double ? 1e-8 : 1e-2), 0);
    }
    SUCCEEDS(cufftDestroy(plan));
}

static void fft()
{
    transform({CUFFT_C2C, {8}, 11});
    transform({CUFFT_R2C, {7}, 12});
    transform({CUFFT_Z2D, {6}, 9, true});
    transform({CUFFT_Z2Z, {4}, 100, false, {{4}, 100, 1}, {{5}, 2, 12}});
    transform({CUFFT_D2Z, {3, 4}, 8, false, {{3, 6}, 1, 20}, {{3, 5}, 1, 16}});
    transform({CUFFT_C2C, {4, 3}, 7, true});
    transform({CUFFT_Z2Z, {6, 10, 10}, 1, true});
    transform({CUFFT_C2C, {7, 70}, 1, false, {}, {}, true});
    transform({CUFFT_R2C, {6, 14, 9}, 1});
    transform({CUFFT_D2Z, {6, 14, 8}, 1, true});
    transform({CUFFT_C2R, {6, 14, 8}, 1, false, {}, {}, true});
    transform({CUFFT_Z2D, {6, 14, 9}, 1, true});
}

// A matrix that is stored transposed is described by rows, unless the operation transposes it.
static cublasLtMatrixLayout_t layout_of(Matrix &x, int rows, int columns, int batches,
                                        int operation = 0)
{
    cublasLtMatrixLayout_t layout;
    int64_t stride = x.stride;
    int order = x.operation != operation;
    SUCCEEDS(cublasLtMatrixLayoutCreate(&layout, x.type, operation ? columns : rows,
                                        operation ? rows : columns, x.leading));
#define SET_LAYOUT(name, value)                                                              \
    SUCCEEDS(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_##name, &value, \
                                              sizeof value))
    SET_LAYOUT(BATCH_COUNT, batches), SET_LAYOUT(STRIDED_BATCH_OFFSET, stride);
    SET_LAYOUT(ORDER, order);
    return layout;
}

static double gelu(double x)
{
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

// A and B have the order of C. With `is_unusual` an attribute that RHAC does not know is changed.
static void matmul(Product &&p, int epilogue, bool is_in_place, bool is_unusual = false)
{
    Shape s = p.s;
    int is_by_rows = p.c.operation, ta = p.a.operation != is_by_rows,
        tb = p.b.operation != is_by_rows;
    Matrix other(p.c.type, s.m, s.n, is_by_rows, s.batches, 16),
        &d = is_in_place ? p.c : other, aux(p.c.type, s.m, s.n, 0, s.batches, 24);
    Array bias(p.c.type, (size_t)s.m), workspace(S, (size_t)1024);
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t how;
    int mode = on_device;
    int64_t aux_leading = aux.leading, aux_stride = aux.stride;
    bool is_gradient = epilogue == CUBLASLT_EPILOGUE_DGELU,
         is_gelu = epilogue & CUBLASLT_EPILOGUE_GELU;
    SUCCEEDS(cublasLtCreate(&handle));
    SUCCEEDS(cublasLtMatmulDescCreate(
        &how, p.alpha.type == D ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, p.alpha.type));
#define SET(name, value) \
    SUCCEEDS(cublasLtMatmulDescSetAttribute(how, CUBLASLT_MATMUL_DESC_##name, &value, sizeof value))
    SET(TRANSA, ta), SET(TRANSB, tb), SET(POINTER_MODE, mode);
    SET(EPILOGUE, epilogue);
    if (epilogue & CUBLASLT_EPILOGUE_BIAS)
        SET(BIAS_POINTER, bias.device);
    if (is_gelu || is_gradient) {
        SET(EPILOGUE_AUX_POINTER, aux.device), SET(EPILOGUE_AUX_LD, aux_leading);
        SET(EPILOGUE_AUX_BATCH_STRIDE, aux_stride);
    }
    if (is_unusual)
        SET(BIAS_BATCH_STRIDE, aux_stride);
    auto a = layout_of(p.a, s.m, s.k, s.batches, ta), b = layout_of(p.b, s.k, s.n, s.batches, tb),
         c = layout_of(p.c, s.m, s.n, s.batches),
         to = is_in_place ? c : layout_of(d, s.m, s.n, s.batches);
    for (int round = 0; round < 2; round++) {
        SUCCEEDS(cublasLtMatmul(handle, how, p.alpha.scalar(on_device), p.a.at(), a, p.b.at(), b,
                                p.beta.scalar(on_device), p.c.at(), c, d.at(), to, nullptr,
                                workspace.at(), workspace.bytes.size(), stream));
        p.model(d, [&](Number sum, int i, int j, int batch) -> Number {
            sum += epilogue & CUBLASLT_EPILOGUE_BIAS ? bias.want[i] : 0;
            Number &input = aux.stored(i, j, batch);
            if (is_gelu)
                return gelu((input = sum).real());
            if (is_gradient)
                return sum * (gelu(input.real() + 1e-6) - gelu(input.real() - 1e-6)) / 2e-6;
            return epilogue & CUBLASLT_EPILOGUE_RELU && sum.real() < 0 ? 0 : sum;
        });
        EXPECT_EQ(d.wrong(is_gelu || is_gradient ? 0.05 : 0) + aux.wrong(), 0);
        std::reverse(p.b.want.begin(), p.b.want.end());
        p.b.send();
    }
    SUCCEEDS(cublasLtDestroy(handle));
}

static void lt()
{
    matmul({{104, 8, 8}, H, H, 1, 0, 0}, CUBLASLT_EPILOGUE_RELU_BIAS, true);
    matmul({{8, 100, 8}, S, S, 0, 1, 1}, CUBLASLT_EPILOGUE_BIAS, false);
    set_pointer_mode(true);
    matmul({{8, 8, 4, 6}, D, D, 0, 0, 1}, CUBLASLT_EPILOGUE_DEFAULT, true);
    set_pointer_mode(false);
}

static void lt_by_rows()
{
    matmul({{96, 3, 2}, S, S, 1, 0, 1, 8, 1}, CUBLASLT_EPILOGUE_DEFAULT, false);
    matmul({{3, 96, 2}, S, S, 0, 1, 0, 8, 1}, CUBLASLT_EPILOGUE_DEFAULT, true);
}

static void lt_gelu()
{
    matmul({{96, 4, 4}, S, S, 1, 0, 0}, CUBLASLT_EPILOGUE_GELU_AUX_BIAS, true);
    matmul({{8, 4, 4, 3}, S, S, 0, 0, 0}, CUBLASLT_EPILOGUE_GELU_AUX, true);
    matmul({{8, 96, 4}, S, S, 0, 0, 0}, CUBLASLT_EPILOGUE_DGELU, true);
}

// Each follows a call that has spread its data.
static void unusual()
{
    Product p({7, 100, 5}, S, S, 0, 0, 0);
    SUCCEEDS(cublasSgemm(ALL(p, PLAIN)));
    p.model(p.c);
    EXPECT_EQ(cublasGemmEx(HEAD(p), TYPED(p.a), p.b.at(), H, p.b.leading, p.beta.scalar(false),
                           TYPED(p.c), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
              CUBLAS_STATUS_NOT_SUPPORTED);
    EXPECT_EQ(cublasSgemm(HEAD(p), p.a.at(), 6, PLAIN(p.b), p.beta.scalar(false), PLAIN(p.c)),
              CUBLAS_STATUS_INVALID_VALUE);
    EXPECT_EQ(p.c.wrong(), 0);

    const int n = 1000;
    Array x(D, (size_t)n), y(D, (size_t)n), two(D, Number(2));
    SUCCEEDS(cublasDscal(blas, n, two.scalar(false), x.at(), 1));
    SUCCEEDS(cublasDcopy(blas, n, x.at(), -1, y.at(), 1));
    SUCCEEDS(cublasDscal(blas, 0, two.scalar(false), nullptr, 1));
    for (int i = 0; i < n; i++)
        y.want[i] = 2.0 * x.want[n - 1 - i];
    EXPECT_EQ(y.wrong(), 0);

    double *pinned, sum = 0, want = 0;
    CUDA(cudaMallocHost(&pinned, n * sizeof *pinned));
    SUCCEEDS(cublasDscal(blas, n, two.scalar(false), y.at(), 1));
    for (int i = 0; i < n; i++)
        want += 2 * y.want[i].real() * (pinned[i] = i % 3);
    SUCCEEDS(cublasDdot(blas, n, y.at(), 1, pinned, 1, &sum));
    EXPECT(sum == want);
    matmul({{72, 8, 4}, S, S, 0, 0, 0}, CUBLASLT_EPILOGUE_BIAS, false, true);
}

// Under --exact-sums the dot product runs at home, in a workspace that a split call has written.
static void beside()
{
    const int n = 1000, large = 1 << 16;
    Array other(D, (size_t)large), x(D, (size_t)n), dot(D, Number()), minus(D, Number(-1)),
        workspace(D, (size_t)n);
    SUCCEEDS(cublasDcopy(blas, n, x.at(), 1, workspace.at(), 1));
    SUCCEEDS(cublasSetWorkspace(blas, workspace.at(768), 1024));
    for (Number value : x.want)
        dot.want[0] += value * value;
    for (int round = 0; round < 4; round++) {
        SUCCEEDS(cublasDscal(blas, large, minus.scalar(false), other.at(), 1));
        SUCCEEDS(cublasDscal(blas, n, minus.scalar(false), x.at(), 1));
        SUCCEEDS(cublasDdot(blas, n, x.at(), 1, x.at(), 1, dot.scalar(false)));
        EXPECT_EQ(dot.wrong(0, false), 0);
    }
    SUCCEEDS(cublasSetStream(blas, stream));
    SUCCEEDS(cublasSetWorkspace(blas, nullptr, 0));
    EXPECT_EQ(other.wrong(), 0);
}

static void managed()
{
    const int n = 3000;
    double *x, two = 2, sum;
    CUDA(cudaMallocManaged(&x, (n + 1) * sizeof *x));
    for (int round = 1; round < 3; round++) {
        std::fill(x, x + n + 1, round);
        SUCCEEDS(cublasDscal(blas, n, &two, x, 1));
        SUCCEEDS(cublasDasum(blas, n, x, 1, &sum));
        EXPECT(sum == 2.0 * round * n && x[n - 1] == 2 * round);
        SUCCEEDS(cublasDasum(blas, n, x, 1, x + n));
        EXPECT(x[n] == sum);
    }
}

// The handle and the scratch memory end with the context.
static void reset()
{
    level_1(D, 1, 1);
    SUCCEEDS(cublasDestroy(blas));
    CUDA(cudaDeviceReset());
    CUDA(cudaStreamCreate(&stream));
    SUCCEEDS(cublasCreate(&blas));
    level_1(D, 1, 1);
}

int main(int argc, char **argv)
{
    const struct {
        const char *name;
        void (*run)();
    } groups[] = {{"gemm", gemm},
                  {"vectors", vectors},
                  {"sparse", sparse},
                  {"fft", fft},
                  {"lt", lt},
                  {"unusual", unusual},
                  {"beside", beside},
                  {"managed", managed},
                  {"reset", reset},
                  {"tables", tables},
                  {"wide", wide},
                  {"offsets", offsets},
                  {"by-rows", lt_by_rows},
                  {"gelu", lt_gelu}};
    CUDA(cudaStreamCreate(&stream));
    SUCCEEDS(cublasCreate(&blas));
    SUCCEEDS(cublasSetStream(blas, stream));
    int found = 0;
    for (int i = 1; i < argc; i++)
        for (auto group : groups)
            if (strcmp(argv[i], group.name) == 0)
                group.run(), found++;
    return found && found == argc - 1 ? conclude("routines") : 2;
}
