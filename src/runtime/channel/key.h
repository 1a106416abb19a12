/*
 * A launch's *key* is all that its footprint depends on: the kernel, the grid and the steering
 * bytes of its arguments. Launches with one key share a split and its plans. So do those of a
 * *series*, whose keys differ only in fields that advance by a fixed step.
 */
#pragma once

#include "mapa/profile/footprint.h"
#include "runtime/channel/protocol.h"
#include "runtime/channel/signature.h"

struct key_head {
    uint32_t kernel, grid[3], block[3], shared_bytes;
};

struct key {
    struct key_head head;
    unsigned char steering[ARGUMENTS_MAX];
};

enum { ADVANCES_MAX = 4, TICKET_USES_MAX = 256 };

/* The offsets of its advances are in the steering bytes. Without any, it is no series. */
struct key_series {
    struct advance advances[ADVANCES_MAX];
    uint32_t count;
    uint64_t length;
};

/*
 * The daemon's word on a launch. It holds for all launches with that key, or of that series, until
 * an allocation is made or freed, or the kernel's state changes.
 */
struct ticket {
    bool is_confined; /* they use only the heap, and the variables that the kernel names */
    bool suits_ranks; /* and the ranks can run them */
    uint32_t state;   /* of the kernel, when it was given */

    uint64_t series_number; /* or 0 */
    struct key_series series;
    uint64_t position; /* in the series, of the launch that it was given for */

    /*
     * For a kernel that loads pointers it holds only until the next gather, or until an allocation
     * that has those may be written. If this is set, it holds only for the launch that was offered.
     */
    bool is_for_once;

    bool has_more_uses; /* than fit, so they may use any allocation */
    uint32_t use_count;
    struct ticket_use {
        uint64_t start; /* of an allocation */
        bool writes;
        struct extent written; /* covers those bytes */
        bool has_pointers;
    } uses[TICKET_USES_MAX];
};

static inline size_t ticket_size(const struct ticket *ticket)
{
    return offsetof(struct ticket, uses) + ticket->use_count * sizeof *ticket->uses;
}

/* Fills the head, and from the launch's arguments the steering bytes. Returns the key's size. */
size_t key_make(struct key *key, uint32_t kernel, const struct signature *signature,
                const struct launch *launch);

/* The launch that a key is for, without its arguments. */
struct launch key_launch(const struct key *key);

/* The size of the kernel's keys. */
size_t key_size_for(const struct signature *signature);

/* Puts a key's steering bytes into their places among the arguments. */
void key_spread(const struct key *key, const struct signature *signature, unsigned char *arguments);

/* Whether a key of this size is launch `position` of the series that starts with `first`. */
bool key_in_series(const struct key *first, const struct key_series *series, const struct key *key,
                   size_t size, uint64_t *position);

/* Moves a key so many launches on in its series. */
void key_advance(struct key *key, const struct key_series *series, int64_t launches);

/* Finds the advances that lead from one key to another. Returns false if no few fields do. */
bool key_find_advances(const struct key *from, const struct key *to,
                       const struct signature *signature, struct key_series *series);

/* The same advance, with its offset among the arguments. */
struct advance key_advance_in_arguments(struct advance advance, const struct signature *signature);
