/* Sets of device addresses, and what is done to them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * `count` rows of `length` bytes, `stride` apart. Neither count nor length is 0, and the region
 * does not wrap around the address space. With one row the stride is 0; with more it exceeds the
 * length.
 */
struct region {
    uint64_t start, length, stride, count;
};

static inline struct region region_span(uint64_t start, uint64_t length)
{
    return (struct region){start, length, 0, 1};
}

/* Rows that touch or overlap become one. */
static inline struct region region_rows(uint64_t start, uint64_t length, uint64_t stride,
                                        uint64_t count)
{
    if (count == 1 || stride <= length)
        return region_span(start, (count - 1) * stride + length);
    return (struct region){start, length, stride, count};
}

/* The address after the last byte. */
static inline uint64_t region_end(struct region region)
{
    return region.start + (region.count - 1) * region.stride + region.length;
}

static inline uint64_t region_bytes(struct region region)
{
    return region.length * region.count;
}

static inline bool region_has(struct region region, uint64_t address)
{
    return address >= region.start && address < region_end(region) &&
           (region.count == 1 || (address - region.start) % region.stride < region.length);
}

enum touch_kind {
    TOUCH_READ,      /* may read any of the bytes */
    TOUCH_WRITE,     /* may write any of them */
    TOUCH_OVERWRITE, /* writes all of them, and reads none */
};

struct touch {
    struct region region;
    enum touch_kind kind;
    /* The index is not known: any byte of the allocation that holds region.start. */
    bool anywhere;
};
