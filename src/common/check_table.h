/* How a kernel that was rewritten for check mode learns what it may touch, and tells of a miss. */
#pragma once

#include "common/region.h"

/* Two .const variables of the rewritten module. They hold the addresses of the structs below. */
#define CHECK_TABLE_SYMBOL "rhac_check_table"
#define CHECK_MISS_SYMBOL "rhac_check_miss"

/*
 * In device memory, and ended by an entry of length 0. Each byte of an access to global memory
 * must lie in some entry, and that of a write in one that is writable.
 */
struct check_entry {
    struct region region;
    uint64_t writable;
};

/* In host memory, and all zeros at first. One thread that misses fills it in, and then traps. */
struct check_miss {
    uint32_t claimed, size, write;
    uint32_t block[3]; /* in the whole grid */
    uint64_t address;
};
