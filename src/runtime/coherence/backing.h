/*
 * Which rank has memory behind which chunk of the heap. A rank that holds bytes backs their chunk.
 * One that runs short gives up chunks that it does not need now: first those whose bytes are held
 * elsewhere too, and then others, whose bytes go to the host.
 */
#pragma once

#include "runtime/coherence/internal.h"

/* The caller frees it. */
struct backing *backing_create(struct coherence *coherence, uint64_t cap, bool splits);

/* Backs all of a new allocation at home, or none of it. */
bool backing_at_home(struct backing *backing, const struct allocation *allocation);

/*
 * Backs what the uses touch at home, or changes nothing. What its GPU has no room for *overflows*
 * into the host's memory, and stays there until it is freed.
 */
bool backing_overflow(struct backing *backing, const use_list *uses);
uint64_t backing_overflow_bytes(const struct backing *backing);

/* The bytes that are free, less those that allocations lack at home. `remote` counts all GPUs. */
int64_t backing_balance(const struct backing *backing, bool remote);
struct room backing_room(const struct backing *backing, bool remote);

/* Backs what the uses touch, and may evict other chunks for that. The error gives the sizes. */
int backing_provide(struct backing *backing, const use_list *uses, struct error *error);

/* The same if that takes nothing from any rank. It says whether it did. */
bool backing_extend(struct backing *backing, const use_list *uses);

/* Releases the chunks of an address range that hold no allocation. */
void backing_release(struct backing *backing, uint64_t start, uint64_t end);
void backing_release_all(struct backing *backing);
