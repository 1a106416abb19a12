/* The parameters of the kernels in tools.cu. */
#pragma once

#include "common/region.h"

/* Rows of the same length and count as the target's. A start of 0 stands for the identity. */
struct operand {
    uint64_t start, stride;
};

/* Applies to the target what changed from `base` to `source`. With no source, it resets it. */
struct merge_task {
    struct region target;
    struct operand source, base;
    struct write_style style;
};

/* Widens the two numbers at `result`. They are unsigned: a signed value has its top bit flipped. */
struct bounds_task {
    struct region region;
    uint32_t unit, is_signed;
    uint64_t result;
};
