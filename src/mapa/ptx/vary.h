/*
 * Variants of a rewritten kernel (rewrite.h) that compute the same bits, and may be faster. Whether
 * one is can only be found by timing it.
 */
#pragma once

#include "mapa/ptx/ptx.h"

/*
 * One launched block runs up to `length` blocks of the box, `stride` apart along `axis`. Such a
 * kernel takes the box's count on that axis as a last 32-bit parameter.
 */
struct walk {
    uint32_t axis, stride, length;
};

struct variant {
    struct walk walk; /* none if its length is 0 */
    bool unrolls;

    /*
     * Unless these are NULL, the block's size and the integers among the parameters' bytes that are
     * marked as fixed become constants. Bytes that did not become constants lose their mark.
     */
    const unsigned char *parameters;
    bool *fixed;
    const uint32_t *block;
};

/* What a variant of a kernel may do. One with shared memory may do nothing. */
struct freedom {
    bool walks, unrolls, constants;
};

struct freedom vary_freedom(const struct ptx_module *module, const struct ptx_function *kernel);

/* The variant must keep within the kernel's freedom. The caller frees the text. */
char *vary_print(const struct ptx_module *module, const struct ptx_function *kernel,
                 const struct variant *variant);

/* How many blocks to launch along a walk's axis, for a box of `count`. */
static inline uint32_t walk_blocks(struct walk walk, uint32_t count)
{
    uint32_t group = walk.stride * walk.length, rest = count % group;
    return count / group * walk.stride + (rest < walk.stride ? rest : walk.stride);
}
