// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* A view's pages, and what the program may do with each. */
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "internal.h"

/* Charged to the caller's cgroup, which gets an error, not the OOM killer. */
#define RHAC_GFP                                                           \
	(GFP_HIGHUSER | __GFP_ZERO | __GFP_ACCOUNT | __GFP_RETRY_MAYFAIL | \
	 __GFP_NOWARN)

/* How many pages a grant covers before it lets the program at them. */
#define RAISED_AT_ONCE 512

#define for_each_marked_page(view, index, page, first, end, mark)  \
	for (index = (first),                                      \
	    page = xa_find(&(view)->pages, &index, (end)-1, mark); \
	     page; cond_resched(),                                 \
	    page = xa_find_after(&(view)->pages, &index, (end)-1, mark))

struct rhac_view *rhac_view_create(struct rhac_pager *pager, u64 address,
				   u64 size)
{
	struct rhac_view *view = kzalloc(sizeof(*view), GFP_KERNEL_ACCOUNT);
	int result = view ? rhac_job_count_view(pager->job) : -ENOMEM;

	if (result) {
		kfree(view);
		return ERR_PTR(result);
	}
	kref_init(&view->ref);
	kref_get(&pager->ref);
	view->pager = pager;
	view->address = address;
	view->size = size >> PAGE_SHIFT;
	mutex_init(&view->lock);
	xa_init_flags(&view->pages, XA_FLAGS_ACCOUNT);
	xa_init_flags(&view->upgrades, XA_FLAGS_ACCOUNT);
	address_space_init_once(&view->mapping);
	view->mapping.a_ops = &empty_aops;
	return view;
}

static void free_view(struct kref *ref)
{
	struct rhac_view *view = container_of(ref, struct rhac_view, ref);
	struct rhac_job *job = view->pager->job;
	unsigned long index;
	struct page *page;

	xa_for_each(&view->pages, index, page) {
		put_page(page);
		atomic_long_dec(&job->resident);
		cond_resched();
	}
	xa_destroy(&view->pages);
	xa_destroy(&view->upgrades);
	atomic_long_dec(&job->views);
	rhac_pager_put(view->pager);
	kfree(view);
}

void rhac_view_put(struct rhac_view *view)
{
	kref_put(&view->ref, free_view);
}

void rhac_view_orphan(struct rhac_view *view)
{
	mutex_lock(&view->lock);
	view->orphaned = true;
	rhac_pager_wake(view, 0, view->size);
	mutex_unlock(&view->lock);
}

int rhac_view_back(struct rhac_view *view, pgoff_t index)
{
	struct rhac_job *job = view->pager->job;
	struct page *page;

	lockdep_assert_held(&view->lock);
	if (xa_load(&view->pages, index))
		return 0;
	if (!rhac_job_charge(job))
		return -EDQUOT;
	page = alloc_page(RHAC_GFP);
	if (page && !xa_insert(&view->pages, index, page, GFP_KERNEL_ACCOUNT))
		return 0;
	if (page)
		put_page(page);
	atomic_long_dec(&job->resident);
	return -ENOMEM;
}

static int raise_batch(struct rhac_view *view, pgoff_t first, pgoff_t end,
		       u32 access)
{
	int result = view->orphaned ? -ENOENT : 0;
	pgoff_t index;

	for (index = first; index < end && !result; index++)
		result = rhac_view_back(view, index);
	if (result || access == RHAC_NONE)
		return result;

	xa_lock(&view->pages);
	for (index = first; index < end; index++) {
		__xa_set_mark(&view->pages, index, RHAC_READABLE);
		if (access == RHAC_WRITE)
			__xa_set_mark(&view->pages, index, RHAC_WRITABLE);
	}
	xa_unlock(&view->pages);
	return 0;
}

int rhac_view_raise(struct rhac_view *view, pgoff_t first, pgoff_t end,
		    u32 access)
{
	pgoff_t index, next;
	int result = 0;

	for (index = first; index < end && !result; index = next) {
		next = min(end, index + RAISED_AT_ONCE);
		if (fatal_signal_pending(current) ||
		    mutex_lock_killable(&view->lock))
			return -EINTR;
		result = raise_batch(view, index, next, access);
		/* Not sooner, or they would fault again on the next batch. */
		if (access != RHAC_NONE && (result || next == end))
			rhac_pager_wake(view, first, next);
		mutex_unlock(&view->lock);
		cond_resched();
	}
	return result;
}

void rhac_view_unmap(struct rhac_view *view, pgoff_t first, pgoff_t end)
{
	unmap_mapping_range(&view->mapping, (loff_t)first << PAGE_SHIFT,
			    (loff_t)(end - first) << PAGE_SHIFT, 0);
}

/* A write fault holds the page's lock until it has set the entry. */
static void await_write_fault(struct page *page)
{
	lock_page(page);
	unlock_page(page);
}

/* Unmaps `run` and starts another, unless the page continues it. */
static void unmap_later(struct rhac_view *view, struct rhac_run *run,
			pgoff_t index)
{
	if (run->end != index) {
		if (run->first < run->end)
			rhac_view_unmap(view, run->first, run->end);
		run->first = index;
	}
	run->end = index + 1;
}

/*
 * A module cannot write-protect an entry, so it drops it. The next read maps
 * the page again, with its neighbours.
 */
void rhac_view_lower(struct rhac_view *view, pgoff_t first, pgoff_t end,
		     u32 keep)
{
	struct rhac_run run = {};
	unsigned long index;
	struct page *page;

	mutex_lock(&view->lock);
	for_each_marked_page(view, index, page, first, end, RHAC_WRITABLE) {
		xa_clear_mark(&view->pages, index, RHAC_WRITABLE);
		if (!xa_get_mark(&view->pages, index, RHAC_DIRTY))
			continue;
		await_write_fault(page);
		if (keep == RHAC_READ)
			unmap_later(view, &run, index);
	}
	if (keep == RHAC_NONE) {
		for_each_marked_page(view, index, page, first, end,
				     RHAC_READABLE)
			xa_clear_mark(&view->pages, index, RHAC_READABLE);
		run = (struct rhac_run){ first, end };
	}
	if (run.first < run.end)
		rhac_view_unmap(view, run.first, run.end);
	mutex_unlock(&view->lock);
}

u32 rhac_view_collect(struct rhac_view *view, pgoff_t first, pgoff_t end,
		      struct rhac_run *runs, u32 capacity)
{
	struct rhac_run writable = {};
	unsigned long index, pages = 0;
	struct page *page;
	u32 count = 0;

	mutex_lock(&view->lock);
	for_each_marked_page(view, index, page, first, end, RHAC_DIRTY) {
		if (!count || runs[count - 1].end != index) {
			if (count == capacity)
				break;
			runs[count++].first = index;
		}
		runs[count - 1].end = index + 1;
		pages++;
		xa_clear_mark(&view->pages, index, RHAC_DIRTY);
		if (xa_get_mark(&view->pages, index, RHAC_WRITABLE)) {
			await_write_fault(page);
			unmap_later(view, &writable, index);
		}
	}
	if (writable.first < writable.end)
		rhac_view_unmap(view, writable.first, writable.end);
	mutex_unlock(&view->lock);
	atomic_long_add(pages, &view->pager->job->collected);
	return count;
}

/* Undoes the collection of a run that did not reach the daemon. */
void rhac_view_redirty(struct rhac_view *view, const struct rhac_run *run)
{
	pgoff_t index;

	mutex_lock(&view->lock);
	for (index = run->first; index < run->end; index++) {
		xa_set_mark(&view->pages, index, RHAC_DIRTY);
		cond_resched();
	}
	mutex_unlock(&view->lock);
	atomic_long_sub(run->end - run->first, &view->pager->job->collected);
}
