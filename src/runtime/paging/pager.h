/*
 * The daemon's side of the host's view of managed memory. One pager serves one program.
 *
 * Addresses are the program's. A range is rounded out to whole pages and, unless a function says
 * otherwise, may cover any number of views and the gaps between them. Once the program is dead,
 * calls succeed and change nothing for it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/alloc.h"

enum host_access { HOST_NONE, HOST_READ, HOST_WRITE };

struct host_fault {
    uint64_t address; /* of the page */
    bool write;
};

struct host_range {
    uint64_t address, size;
};
typedef VEC(struct host_range) host_ranges;

struct pager;

/*
 * Takes over `link`, which the program got from views_open(). `module` is the job's descriptor of
 * the kernel module, which stays the caller's, or -1.
 */
struct pager *pager_create(int link, int module, struct error *error);

/* A fault that the program waits on, or takes later, gives it SIGBUS. */
void pager_destroy(struct pager *pager);

/* "module", "userfaultfd" or "eager". */
const char *pager_name(const struct pager *pager);

/*
 * Whether all faults are served, those inside system calls too. If not, the pager is *eager*: there
 * are no faults, and the program can touch every page at any time. The caller then makes the host
 * current after each wait, with pager_store(), and asks for pager_trespasses().
 */
bool pager_serves_faults(const struct pager *pager);

/* Whether what pager_data() returns may be pinned, until its view is removed. */
bool pager_allows_pinning(const struct pager *pager);

/*
 * Adds a view of zeros, to which the program has no access yet. It takes memory only where it is
 * used. Returns a descriptor, to be closed once it and `offset` are sent for views_map(), or -1.
 */
int pager_add_view(struct pager *pager, uint64_t address, uint64_t size, uint64_t *offset,
                   struct error *error);
void pager_remove_view(struct pager *pager, uint64_t address);

/*
 * The daemon's own mapping of a range within one view, which is contiguous and stays in place.
 * Backs the range with memory, or fails. If the pager is eager, it is for reading only, and holds
 * the program's writes as of the last pager_collect().
 */
void *pager_data(struct pager *pager, uint64_t address, uint64_t size, struct error *error);

/*
 * Copies the device's bytes into one view. An eager pager keeps what the program wrote to bytes
 * that the device left alone; otherwise this is a memcpy() to pager_data().
 */
int pager_store(struct pager *pager, uint64_t address, const void *data, uint64_t size,
                struct error *error);

/* Polls as readable when there may be a fault. It is -1 if the pager is eager. */
int pager_descriptor(const struct pager *pager);

/*
 * Takes the next fault, without waiting. It comes once for each thread, which sleeps until a grant
 * covers its page. A fault that an earlier grant has answered is left out.
 */
bool pager_next_fault(struct pager *pager, struct host_fault *fault);

/* Raises the program's access to at least `access`, and wakes those who wait for these pages. */
int pager_grant(struct pager *pager, uint64_t address, uint64_t size, enum host_access access,
                struct error *error);

/* Lowers it to at most `keep`. The pages keep their contents, and stay dirty until collected. */
int pager_revoke(struct pager *pager, uint64_t address, uint64_t size, enum host_access keep,
                 struct error *error);

enum host_access pager_access(const struct pager *pager, uint64_t address);

/*
 * Takes write access away, and appends the pages written since they were last collected, in
 * ascending order. With userfaultfd these are all that had write access. An eager pager finds
 * those that changed, among all with read access.
 */
int pager_collect(struct pager *pager, uint64_t address, uint64_t size, host_ranges *dirty,
                  struct error *error);

/*
 * Appends the pages that the program changed while it had no access, which only an eager pager
 * lets it do. Serve them as faults (wait, store, grant) before pager_collect(), which then has
 * them.
 */
int pager_trespasses(struct pager *pager, uint64_t address, uint64_t size, host_ranges *changed,
                     struct error *error);
