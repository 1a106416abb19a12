/*
 * The host as a holder of bytes. Any allocation may have bytes in the daemon's memory, when no GPU
 * has room for them. For managed memory those are the pages that the program sees.
 *
 * The program has access only to pages that the host holds. The directory learns of its writes when
 * they are collected, which must happen before any plan that uses their bytes.
 */
#pragma once

#include <sys/queue.h>

#include "runtime/daemon/coordinator.h"
#include "runtime/paging/pager.h"
#include "runtime/paging/predictor.h"

struct host_copy {
    char *store;                 /* unless the pager's mapping serves as that */
    struct predictor *predictor; /* only for managed memory */
    bool has_all;                /* eager: the program has access to every page */
    struct region wanted;        /* by a hint: to come as a whole at its first fault */
    bool always_wanted;
    struct allocation *allocation; /* this and the link are for managed memory */
    LIST_ENTRY(host_copy) link;
};

/* Takes over the program's link. `module` is the job's descriptor of the kernel module, or -1. */
int host_start_paging(int link, int module, struct error *error);
void host_stop_paging(void);

/* NULL until the program has asked for managed memory. */
struct pager *host_pager(void);
bool host_is_eager(void);

/* Returns a descriptor for the program's view, or -1. */
int host_manage(struct allocation *allocation, uint64_t *offset, struct error *error);
void host_forget(struct allocation *allocation);

/* Where the host keeps the bytes of a region within one allocation. NULL if it has no memory. */
char *host_locate(struct region region);

/* Collects the host's writes to what is demanded, and takes its access to what may be written. */
void host_yield(const struct demand *demand);
void host_yield_region(struct region written);
void host_collect_all(void);

/* Whether bringing a range to the host would move bytes from a GPU. */
bool host_needs_devices(struct region range);

/* Brings whole pages of one view, and gives access. Work that may write them must have ended. */
void host_bring(struct region range, enum host_access access);

/* For an eager pager: brings every page that the program has no access to. */
void host_bring_all(void);
