/* The limits of the GPU that the CPU device stands in for: compute capability 9.0. */
#pragma once

enum {
    ARCHITECTURE = 90,
    WARP_SIZE = 32,
    MAX_BLOCK_THREADS = 1024,
    MAX_BLOCK_Z = 64,
    MAX_GRID_X = 0x7fffffff,
    MAX_GRID_YZ = 65535,
    BARRIER_COUNT = 16,
    MAX_PARAMETER_BYTES = 32764,
    MAX_CONSTANT_BYTES = 64 << 10,
    MAX_LOCAL_BYTES = 512 << 10,
    DEFAULT_SHARED_BYTES = 48 << 10,
    MAX_SHARED_BYTES = 227 << 10,
    RESERVED_SHARED_BYTES = 1 << 10,
    SM_COUNT = 8,
    SM_THREADS = 2048,
    SM_BLOCKS = 32,
    SM_REGISTERS = 65536,
    SM_SHARED_BYTES = MAX_SHARED_BYTES + RESERVED_SHARED_BYTES,
};
