/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause */
/*
 * The interface of rhac.ko. There are three kinds of descriptor:
 *
 * job    An open /dev/rhac. Root grants it to one user, once.
 * pager  Held by the daemon alone. It has the views of one program, and their
 *        faults. When it closes, what is not granted gives SIGBUS.
 * view   For mmap(MAP_SHARED), by the program or by the daemon.
 *
 * Only the job's user can use them, whoever else holds one. Unknown flags and
 * reserved fields that are not zero give EINVAL.
 */
#ifndef RHAC_H
#define RHAC_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Any other version gives EPROTO. It is the first field in every version. */
#define RHAC_VERSION 1

#define RHAC_NONE 0
#define RHAC_READ 1
#define RHAC_WRITE 2

struct rhac_grant {
	__u32 version;
	__u32 uid;
	__u64 job; /* grants with one uid and job share the first one's quota */
	__u64 quota; /* bytes, at most quota_mb; 0 for quota_mb */
};

struct rhac_counters {
	__u64 quota; /* bytes */
	__u64 resident; /* bytes */
	__u64 peak; /* bytes */
	__u64 views;
	__u64 faults; /* of the program, on pages that were not mapped */
	__u64 waits; /* those that went to the daemon */
	__u64 mapped; /* pages that the program's faults mapped */
	__u64 collected; /* dirty pages */
};

struct rhac_open_pager {
	__u32 version;
	__u32 flags;
};

struct rhac_add_view {
	__u64 address; /* only used to report faults */
	__u64 size; /* both are multiples of the page size */
};

/* The daemon's mapping, which is always accessible. */
#define RHAC_VIEW_DAEMON 1

struct rhac_view_id {
	__u32 view;
	__u32 flags;
};

/* Here and below, pages count from the view's start, and exclude the end. */
struct rhac_access {
	__u32 view;
	__u32 access;
	__u64 first;
	__u64 end;
};

struct rhac_run {
	__u64 first;
	__u64 end;
};

#define RHAC_MAX_RUNS 4096

struct rhac_collect {
	__u32 view;
	__u32 capacity; /* of runs, 1 to RHAC_MAX_RUNS */
	__u64 first;
	__u64 end;
	__u64 runs; /* struct rhac_run * */
};

/* read(2) on a pager gives one, or EAGAIN. poll(2) waits for it. */
struct rhac_fault {
	__u64 address;
	__u32 view;
	__u32 access;
};

#define RHAC_IOCTL 0xb9

/* On a job. */
#define RHAC_GRANT _IOW(RHAC_IOCTL, 0x60, struct rhac_grant)
#define RHAC_COUNTERS _IOR(RHAC_IOCTL, 0x61, struct rhac_counters)
/* Returns the pager's descriptor. */
#define RHAC_OPEN_PAGER _IOW(RHAC_IOCTL, 0x62, struct rhac_open_pager)

/* On a pager. Returns the number of a view of zeros, with no access. */
#define RHAC_ADD_VIEW _IOW(RHAC_IOCTL, 0x68, struct rhac_add_view)
/* Returns a descriptor of the view. */
#define RHAC_OPEN_VIEW _IOW(RHAC_IOCTL, 0x69, struct rhac_view_id)
/* Ends the program's access. The memory goes with the last mapping. */
#define RHAC_REMOVE_VIEW _IOW(RHAC_IOCTL, 0x6a, struct rhac_view_id)
/* Backs pages (or EDQUOT), raises access to at least this, and wakes waiters. */
#define RHAC_RAISE _IOW(RHAC_IOCTL, 0x6b, struct rhac_access)
/* Lowers access to at most this. */
#define RHAC_LOWER _IOW(RHAC_IOCTL, 0x6c, struct rhac_access)
/* Returns how many runs of written pages it stored. These are clean again. */
#define RHAC_COLLECT _IOW(RHAC_IOCTL, 0x6d, struct rhac_collect)

#endif
