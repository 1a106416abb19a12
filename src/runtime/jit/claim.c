#include "runtime/jit/claim.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "common/alloc.h"
#include "common/map.h"
#include "runtime/channel/channel.h"

/* Whoever has the claim may be stopped, or be no rank at all. */
static const double PATIENCE_SECONDS = 10;

/* The claim is the name of a socket, which only one process can have. */
static int take(const char *ptx)
{
    char *name = xasprintf("rhac-compiles-%u-%" PRIx64, (unsigned)getuid(),
                           (uint64_t)hash_bytes(ptx, strlen(ptx)));
    int claim = channel_listen(name), failure = errno;
    free(name);
    errno = failure;
    return claim;
}

bool claim_try(struct claimant *claimant, const char *ptx, double now, int *claim)
{
    bool has_waited = claimant->refused_at > 0;
    *claim = take(ptx);
    if (*claim < 0 && errno == EADDRINUSE) {
        claimant->refused_at = has_waited ? claimant->refused_at : now;
        return now - claimant->refused_at > PATIENCE_SECONDS;
    }
    /* It is in the cache by now, where all who have waited can read it at once. */
    if (*claim >= 0 && has_waited) {
        close(*claim);
        *claim = NO_CLAIM;
    }
    return true;
}
