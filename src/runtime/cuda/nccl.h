/*
 * The few calls of NCCL that RHAC makes. They are declared here, since not every toolkit has
 * nccl.h, and loaded at run time, since not every node has the library.
 */
#pragma once

#include <stddef.h>

#include "common/log.h"
#include "runtime/cuda/toolkit.h"

#define NCCL_LIBRARY "libnccl.so.2"

/* ncclSuccess, and the data type ncclInt8. */
enum { NCCL_SUCCESS = 0, NCCL_BYTES = 0 };

/* A version is 10000 * major + 100 * minor + patch. This one came with CUDA 12.2. */
enum { NCCL_LEAST_VERSION = 21800 };

struct nccl_id {
    char bytes[128];
};

struct ncclComm;

struct nccl {
    int version;
    int (*ncclGetVersion)(int *version);
    int (*ncclGetUniqueId)(struct nccl_id *id);
    int (*ncclCommInitRank)(struct ncclComm **comm, int ranks, struct nccl_id id, int rank);
    int (*ncclCommGetAsyncError)(struct ncclComm *comm, int *result);
    int (*ncclCommAbort)(struct ncclComm *comm);
    int (*ncclGroupStart)(void);
    int (*ncclGroupEnd)(void);
    int (*ncclSend)(const void *data, size_t count, int type, int peer, struct ncclComm *comm,
                    CUstream stream);
    int (*ncclRecv)(void *data, size_t count, int type, int peer, struct ncclComm *comm,
                    CUstream stream);
    const char *(*ncclGetErrorString)(int result);
    const char *(*ncclGetLastError)(struct ncclComm *comm);
};

/* Fails if the library is missing or too old. It is never unloaded, and touches no GPU yet. */
int nccl_load(struct nccl *nccl, struct error *error);

/* Returns 0 for NCCL_SUCCESS, and otherwise fails with NCCL's own words. */
int nccl_check(const struct nccl *nccl, int result, struct error *error);
