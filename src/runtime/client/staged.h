/*
 * Copies and memsets that run on the ranks. Uploads and downloads pass through the staging memory
 * in pieces, several of which are under way at once.
 */
#pragma once

#include "runtime/channel/protocol.h"
#include "runtime/client/copiers.h"
#include "runtime/client/memory.h"

enum { STAGING_AREAS = 4 };

struct staged {
    char *bytes; /* NULL until the first use */
    uint64_t cursor;
    uint64_t last_use[STAGING_AREAS]; /* positions */
    struct copiers copiers;
    double last_wait; /* for a large download, in seconds */
};

/*
 * The copy must be simplified, and a side outside the heap must be host memory. All work at home
 * must be over. The lock stays held. It returns when an upload has been staged, or a download has
 * arrived.
 */
CUresult staged_copy(struct client *client, const struct copy *copy, CUstream stream);

/*
 * Starts a download of one row to pinned memory, of at most PINNED_STAGED_MAX bytes, and leaves the
 * rest to client/writeback.h.
 */
CUresult staged_write_back(struct client *client, const struct copy *copy, unsigned char *twin,
                           CUstream stream);
