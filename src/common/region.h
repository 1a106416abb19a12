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

/* The bytes from `start` up to `end`, which are none unless that is the greater. */
struct extent {
    uint64_t start, end;
};

static inline struct region region_span(uint64_t start, uint64_t length)
{
    return (struct region){start, length, 0, 1};
}

/* Whether it is as described above. */
static inline bool region_is_valid(struct region region)
{
    uint64_t room = UINT64_MAX - region.start;
    if (!region.length || region.length > room || !region.count)
        return false;
    if (region.count == 1)
        return !region.stride;
    return region.stride > region.length &&
           region.count - 1 <= (room - region.length) / region.stride;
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

/* The region and the gaps between its rows. */
static inline struct region region_hull(struct region region)
{
    return region_span(region.start, region_end(region) - region.start);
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

/* False only if they share no byte. It is exact for spans, and looks into rows of equal strides. */
static inline bool regions_may_meet(struct region a, struct region b)
{
    if (a.start >= region_end(b) || b.start >= region_end(a))
        return false;
    struct region rows = a.count > 1 ? a : b, other = a.count > 1 ? b : a;
    if (rows.count == 1 || (other.count > 1 && other.stride != rows.stride))
        return true;
    /* Nothing is added up here, since a region may be as long as the address space. */
    uint64_t own = rows.start % rows.stride, theirs = other.start % rows.stride;
    uint64_t phase = theirs >= own ? theirs - own : rows.stride - (own - theirs);
    return phase < rows.length || other.length > rows.stride - phase;
}

enum touch_kind {
    TOUCH_READ,      /* may read any of the bytes */
    TOUCH_WRITE,     /* may write any of them */
    TOUCH_OVERWRITE, /* writes all of them, and reads none */
};

/* How a write changes its bytes. All but the first are atomics whose result is not used. */
enum write_op {
    WRITE_STORE,
    WRITE_ADD,
    WRITE_XOR,
    WRITE_FLOAT_ADD,
    WRITE_AND,
    WRITE_OR,
    WRITE_SMIN,
    WRITE_SMAX,
    WRITE_UMIN,
    WRITE_UMAX,
    WRITE_FLOAT_MIN, /* in these two, a number beats a NaN */
    WRITE_FLOAT_MAX,
    WRITE_BITS_MIN, /* these two go by IEEE 754's total order */
    WRITE_BITS_MAX,
    WRITE_OPS
};

enum { WRITE_UNIT_MAX = 16 };

/*
 * Each write is one `op` on `unit` aligned bytes: a power of two up to WRITE_UNIT_MAX, and for an
 * atomic 4 or 8. A vector store is one unit. A unit of 0 stands for a wider store or any mixture,
 * which only one rank can be given.
 */
struct write_style {
    uint8_t op, unit;
};

struct touch {
    struct region region;
    enum touch_kind kind;
    /* The index is not known: any byte of the allocation that holds region.start. */
    bool anywhere;
    struct write_style style;
    /* In launch k of a series the region lies k * slide bytes further on. Without a series, 0. */
    int64_t slide;
};
