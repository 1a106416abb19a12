/* Where the addresses of local and constant memory go, through values and through local memory. */
#pragma once

#include "mapa/analysis/kernel.h"
#include "mapa/profile/range.h"

/* A .local variable, which may hold all that a function has; or a part of the arguments. */
struct frame {
    LLVMValueRef storage; /* the alloca, or NULL for arguments */
    uint64_t size;
    struct profile_variable *constant; /* or NULL for the parameters */
    bool spoiled;                      /* something may write it at an offset that is not known */
    bool exposed;                      /* something may read it so */
    bool *wild; /* for each word: a store with a bounded index may write it. Or NULL */
    LLVMValueRef shadow;
};

/* What a value may be. With no frame and not `foreign`, it is made of zeros and constants. */
struct target {
    struct frame *frame;    /* or NULL */
    int64_t offset, spread; /* it may be up to `spread` further on */
    bool several;           /* frames */
    bool moving;            /* it may have any offset */
    bool foreign;           /* it may be no address in a frame */
};

struct frames {
    const struct kernel *kernel;
    struct map frames, targets, words;
    bool all_spoiled, all_exposed, changed;
};

void frames_find(struct frames *frames, const struct kernel *kernel);
void frames_release(struct frames *frames);

/* The frame that an access always goes to, at one offset and within its bounds; or NULL. */
struct frame *frames_resolve(const struct frames *frames, const struct memory_access *access,
                             int64_t *offset);

/* The constant that a load always reads from, or NULL. */
struct profile_variable *frames_constant(const struct frames *frames,
                                         const struct memory_access *access);

/* bounds.c: the signed numbers that an integer may be where an instruction uses it. */
struct range bounds_of(const struct flow *flow, LLVMValueRef value, LLVMValueRef user);

/* The value in a vector's lane, if the vector was put together from values; or NULL. */
LLVMValueRef lane_of(LLVMValueRef vector, uint64_t lane);
