/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
/*
 * A view's files and its number in the pager keep the view, a view keeps its
 * pager, and a pager keeps its job.
 *
 * Lock order: mmap_lock, view->lock, then a page's lock or pager->lock. User
 * memory is never touched under any of ours, since it may be a view.
 */
#ifndef RHAC_INTERNAL_H
#define RHAC_INTERNAL_H

#include <linux/cred.h>
#include <linux/fs.h>
#include <linux/kref.h>
#include <linux/mm.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "rhac.h"

struct rhac_job {
	struct kref ref;
	struct list_head node;
	kuid_t uid;
	u64 id;
	long quota; /* pages, as are resident and peak */
	atomic_long_t resident, peak, views;
	atomic_long_t faults, waits, mapped, collected;
};

struct rhac_pager {
	struct kref ref;
	struct rhac_job *job;
	struct xarray views;
	spinlock_t lock; /* for the two lists of struct rhac_waiter */
	struct list_head unread, read;
	wait_queue_head_t poll;
};

/* The marks of view->pages. Only a dirty page can have a writable entry. */
#define RHAC_READABLE XA_MARK_0
#define RHAC_WRITABLE XA_MARK_1
#define RHAC_DIRTY XA_MARK_2

struct rhac_view {
	struct kref ref;
	struct rhac_pager *pager;
	u32 id;
	u64 address;
	pgoff_t size;
	struct mutex lock; /* for the pages, their marks, and orphaned */
	struct xarray pages; /* a page stays until the view is freed */
	struct xarray
		upgrades; /* pages whose next fault asks for write access */
	bool orphaned; /* no grant will come */
	struct address_space mapping; /* the program's mappings alone */
};

/* A thread that waits for a grant. It lives on that thread's stack. */
struct rhac_waiter {
	struct list_head node;
	struct rhac_view *view;
	pgoff_t index;
	bool write;
	struct completion done;
};

static inline bool rhac_is_user(const struct rhac_job *job)
{
	return uid_eq(current_euid(), job->uid);
}

#define rhac_copy_in(request, argument)                              \
	(copy_from_user(&(request), (const void __user *)(argument), \
			sizeof(request)) != 0)

/* job.c */
void rhac_job_put(struct rhac_job *job);
bool rhac_job_charge(struct rhac_job *job);
int rhac_job_count_view(struct rhac_job *job);

/* pager.c */
int rhac_pager_open(struct rhac_job *job);
void rhac_pager_put(struct rhac_pager *pager);
void rhac_pager_enqueue(struct rhac_waiter *waiter);
void rhac_pager_dequeue(struct rhac_waiter *waiter);
void rhac_pager_wake(struct rhac_view *view, pgoff_t first, pgoff_t end);

/* view.c */
struct rhac_view *rhac_view_create(struct rhac_pager *pager, u64 address,
				   u64 size);
void rhac_view_put(struct rhac_view *view);
void rhac_view_orphan(struct rhac_view *view);
int rhac_view_back(struct rhac_view *view, pgoff_t index);
int rhac_view_raise(struct rhac_view *view, pgoff_t first, pgoff_t end,
		    u32 access);
void rhac_view_lower(struct rhac_view *view, pgoff_t first, pgoff_t end,
		     u32 keep);
u32 rhac_view_collect(struct rhac_view *view, pgoff_t first, pgoff_t end,
		      struct rhac_run *runs, u32 capacity);
void rhac_view_redirty(struct rhac_view *view, const struct rhac_run *run);
void rhac_view_unmap(struct rhac_view *view, pgoff_t first, pgoff_t end);

/* fault.c */
int rhac_view_open(struct rhac_view *view, bool for_daemon);

#endif
