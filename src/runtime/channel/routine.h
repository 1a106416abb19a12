/*
 * A call of a library's *routine*, such as a matrix product, in the form in which RHAC can split
 * it.
 *
 * The client offers the call as a launch of a *model*: a kernel in client/models.cu that never
 * runs, and whose accesses are the routine's operands. So it is analysed, placed and planned like
 * any launch. A rank that is given a box of its blocks calls the library on that *tile*.
 */
#pragma once

#include <limits.h>
#include <stdalign.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/launch.h"

enum library_kind { LIBRARY_BLAS, LIBRARY_SPARSE, LIBRARY_FFT, LIBRARY_LT, LIBRARY_KINDS };

/* Which function of which library a kernel stands for. */
struct routine_source {
    uint32_t library;   /* enum library_kind */
    uint32_t regroups;  /* its tiles may give other bits than the whole */
    uint64_t file_size; /* by which a rank knows the same build */
    uint64_t environment;
    uint64_t least_arch; /* an older GPU may refuse what home has accepted */
    char model[16], function[64], path[PATH_MAX];
};

enum operand_use {
    OPERAND_READ = 1 << 0,
    OPERAND_WRITTEN = 1 << 1,
    OPERAND_INDEXED = 1 << 2, /* it is read where a sparse matrix's indices lead */
    OPERAND_SUM = 1 << 3,     /* each tile stores its own sum there, and merging adds them up */
    OPERAND_BY_BLOCK = 1 << 4 /* each block along axis 0 has one element */
};

/*
 * A routine works on *items*, along up to three axes: rows, columns and batches, say. Item (i, j,
 * k) uses `count` elements of an operand, `stride` bytes apart, from
 * start + i * step[0] + j * step[1] + k * step[2] on.
 */
struct routine_operand {
    uint64_t start, step[3], count, stride;
    uint32_t size; /* of an element: 2, 4, 8 or 16 */
    uint32_t use;  /* enum operand_use, or 0 if there is no such operand */
};

/* A sparse matrix has its row offsets as A. The scalars are operands if they are on the device. */
enum { OP_A, OP_B, OP_C, OP_D, OP_BIAS, OP_AUX, OP_ALPHA, OP_BETA, OPERANDS };
enum { OP_COLUMNS = OP_D, OP_VALUES = OP_BIAS };

/* A block has as many items along axis 0 as it has threads along x, or else `grain`. */
enum { ROUTINE_BLOCK_COLUMNS = 32, ROUTINE_WORDS = 24, SCALAR_BYTES_MAX = 16 };

/* A function of cuBLAS takes the program's own arguments, but for those that the tile decides. */
struct blas_details {
    uint64_t words[ROUTINE_WORDS];
    uint8_t operand_at[OPERANDS], extent_at[8]; /* places among them, or 0 */
    int32_t math_mode, atomics_mode;

    /* If A, B and C are tables of pointers, what each pointer leads to. It is stored by columns. */
    struct pointed_matrix {
        uint64_t rows, columns, column_bytes;
        uint32_t size, use; /* as in an operand */
    } pointed[3];
};

/* The enumerations are cuSPARSE's. */
struct sparse_details {
    int64_t columns, entries, base;
    int32_t is_matrix, type, algorithm, b_operation;
    int32_t b_order, c_order;
    int64_t b_leading, c_leading;
};

/* The arguments of cufftMakePlanMany64, but for the batch. Side 0 is the input. */
struct fft_shape {
    int32_t rank, type;
    long long n[3];
    struct fft_side {
        long long embed[3], stride, distance;
    } sides[2];
};

struct fft_details {
    struct fft_shape shape;
    int64_t direction;
};

/* The enumerations are cuBLASLt's. The matrices are A to D. */
struct lt_details {
    int32_t compute_type, scale_type, operations[2], epilogue, bias_type;
    int32_t types[4], orders[4];
    int64_t depth, leading[4];
};

/* The one argument of every model. Up to the date it is the launch's key. */
struct routine {
    uint64_t extent[3], grain;
    struct routine_operand operands[OPERANDS];
    union {
        struct blas_details blas;
        struct sparse_details sparse;
        struct fft_details fft;
        struct lt_details lt;
    };
    uint64_t offsets_date; /* of a sparse matrix, from rank 0; see evidence_date() */
    /* If on the host. A library loads a complex double in one instruction that needs alignment. */
    alignas(SCALAR_BYTES_MAX) uint64_t alpha[SCALAR_BYTES_MAX / 8], beta[SCALAR_BYTES_MAX / 8];
};

enum { ROUTINE_KEY_BYTES = offsetof(struct routine, offsets_date) };

#ifndef __CUDACC__
/* The launch of a model that covers all items, with so many threads along x and y in a block. */
struct launch routine_launch(const struct routine *routine, uint32_t x, uint32_t y);

/* The same call for only the items of a box. */
struct routine routine_tile(const struct routine *whole, const struct launch *launch,
                            const struct box *box);

/* The bytes from an operand's start to its end, or UINT64_MAX if they are too many to count. */
uint64_t routine_span(const struct routine *routine, const struct routine_operand *operand);

/* A hash of this process's variables that change what the libraries compute. */
uint64_t routine_environment(void);

/* Whether its texts end, and its library is known. */
bool routine_source_is_sound(const struct routine_source *source);
#endif
