/* A set of ranks, and of the three other holders of bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    HOME = 0,
    RANKS_MAX = 1024,
    HOST = RANKS_MAX, /* the memory of rank 0's daemon */
    ZEROS,            /* holds what has never been written, which each rank can make for itself */
    BLANK,            /* holds fresh bytes, whose values are undefined and so never shipped */
    HOLDERS,
    RANKSET_WORDS = (HOLDERS + 63) / 64,
};

/* The rank through which a holder is reached. */
static inline unsigned rank_of(unsigned holder)
{
    return holder == HOST ? HOME : holder;
}

struct rankset {
    uint64_t words[RANKSET_WORDS];
};

static inline void rankset_add(struct rankset *set, unsigned rank)
{
    set->words[rank / 64] |= (uint64_t)1 << rank % 64;
}

static inline void rankset_remove(struct rankset *set, unsigned rank)
{
    set->words[rank / 64] &= ~((uint64_t)1 << rank % 64);
}

static inline struct rankset rankset_of(unsigned rank)
{
    struct rankset set = {0};
    rankset_add(&set, rank);
    return set;
}

static inline bool rankset_has(const struct rankset *set, unsigned rank)
{
    return set->words[rank / 64] >> rank % 64 & 1;
}

static inline bool rankset_equal(const struct rankset *a, const struct rankset *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static inline bool rankset_includes(const struct rankset *set, const struct rankset *other)
{
    uint64_t missing = 0;
    for (int i = 0; i < RANKSET_WORDS; i++)
        missing |= other->words[i] & ~set->words[i];
    return !missing;
}

static inline struct rankset rankset_without(const struct rankset *set, const struct rankset *other)
{
    struct rankset rest;
    for (int i = 0; i < RANKSET_WORDS; i++)
        rest.words[i] = set->words[i] & ~other->words[i];
    return rest;
}

static inline struct rankset rankset_with(const struct rankset *set, const struct rankset *other)
{
    struct rankset either;
    for (int i = 0; i < RANKSET_WORDS; i++)
        either.words[i] = set->words[i] | other->words[i];
    return either;
}

static inline struct rankset rankset_common(const struct rankset *set, const struct rankset *other)
{
    struct rankset both;
    for (int i = 0; i < RANKSET_WORDS; i++)
        both.words[i] = set->words[i] & other->words[i];
    return both;
}

/* The members that are less than `end`. */
static inline struct rankset rankset_below(const struct rankset *set, unsigned end)
{
    struct rankset part = {0};
    memcpy(part.words, set->words, end / 64 * sizeof *part.words);
    part.words[end / 64] = set->words[end / 64] & (((uint64_t)1 << end % 64) - 1);
    return part;
}

/* The first member of each run of members, and the first one after it that is none. */
static inline struct rankset rankset_edges(const struct rankset *set)
{
    struct rankset edges;
    for (int i = 0; i < RANKSET_WORDS; i++)
        edges.words[i] = set->words[i] ^ (set->words[i] << 1 | (i ? set->words[i - 1] >> 63 : 0));
    return edges;
}

static inline unsigned rankset_count(const struct rankset *set)
{
    unsigned count = 0;
    for (int i = 0; i < RANKSET_WORDS; i++)
        count += set->words[i] ? __builtin_popcountll(set->words[i]) : 0;
    return count;
}

/* The first member that is `rank` or above, or -1. */
static inline int rankset_next(const struct rankset *set, int rank)
{
    for (; rank < HOLDERS; rank = (rank | 63) + 1) {
        uint64_t rest = set->words[rank / 64] >> rank % 64;
        if (rest)
            return rank + __builtin_ctzll(rest);
    }
    return -1;
}

/* The last member that is `rank` or below, or -1. */
static inline int rankset_previous(const struct rankset *set, int rank)
{
    for (; rank >= 0; rank = (rank & ~63) - 1) {
        uint64_t rest = set->words[rank / 64] << (63 - rank % 64);
        if (rest)
            return rank - __builtin_clzll(rest);
    }
    return -1;
}

#define RANKSET_EACH(rank, set) /* NOLINTNEXTLINE(bugprone-macro-parentheses) */ \
    for (int rank = rankset_next(set, 0); rank >= 0; rank = rankset_next(set, rank + 1))
