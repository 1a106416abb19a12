// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* The daemon's descriptor: its requests, and the faults that wait for it. */
#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "internal.h"

static void free_pager(struct kref *ref)
{
	struct rhac_pager *pager = container_of(ref, struct rhac_pager, ref);

	rhac_job_put(pager->job);
	kfree(pager);
}

void rhac_pager_put(struct rhac_pager *pager)
{
	kref_put(&pager->ref, free_pager);
}

/* Called under the view's lock, as is rhac_pager_wake(), so none is missed. */
void rhac_pager_enqueue(struct rhac_waiter *waiter)
{
	struct rhac_pager *pager = waiter->view->pager;

	spin_lock(&pager->lock);
	list_add_tail(&waiter->node, &pager->unread);
	spin_unlock(&pager->lock);
	atomic_long_inc(&pager->job->waits);
	wake_up_interruptible_poll(&pager->poll, EPOLLIN | EPOLLRDNORM);
}

void rhac_pager_dequeue(struct rhac_waiter *waiter)
{
	struct rhac_pager *pager = waiter->view->pager;

	spin_lock(&pager->lock);
	list_del(&waiter->node);
	spin_unlock(&pager->lock);
}

static void wake_list(struct list_head *list, struct rhac_view *view,
		      pgoff_t first, pgoff_t end)
{
	struct rhac_waiter *waiter, *next;

	list_for_each_entry_safe(waiter, next, list, node) {
		if (waiter->view == view && waiter->index >= first &&
		    waiter->index < end) {
			list_del_init(&waiter->node);
			complete(&waiter->done);
		}
	}
}

/* Those who still lack access fault again. */
void rhac_pager_wake(struct rhac_view *view, pgoff_t first, pgoff_t end)
{
	struct rhac_pager *pager = view->pager;

	spin_lock(&pager->lock);
	wake_list(&pager->unread, view, first, end);
	wake_list(&pager->read, view, first, end);
	spin_unlock(&pager->lock);
}

static struct rhac_view *get_view(struct rhac_pager *pager, u32 id)
{
	struct rhac_view *view;

	xa_lock(&pager->views);
	view = xa_load(&pager->views, id);
	if (view)
		kref_get(&view->ref);
	xa_unlock(&pager->views);
	return view ?: ERR_PTR(-ENOENT);
}

static struct rhac_view *get_pages(struct rhac_pager *pager, u32 id, u64 first,
				   u64 end)
{
	struct rhac_view *view = get_view(pager, id);

	if (IS_ERR(view) || (first < end && end <= view->size))
		return view;
	rhac_view_put(view);
	return ERR_PTR(-EINVAL);
}

static ssize_t pager_read(struct file *file, char __user *buffer, size_t size,
			  loff_t *position)
{
	struct rhac_pager *pager = file->private_data;
	struct rhac_waiter *waiter;
	struct rhac_fault fault = {};

	if (!rhac_is_user(pager->job))
		return -EACCES;
	if (size < sizeof(fault))
		return -EINVAL;

	spin_lock(&pager->lock);
	waiter = list_first_entry_or_null(&pager->unread, struct rhac_waiter,
					  node);
	if (waiter) {
		list_move(&waiter->node, &pager->read);
		fault.address = waiter->view->address +
				((u64)waiter->index << PAGE_SHIFT);
		fault.view = waiter->view->id;
		fault.access = waiter->write ? RHAC_WRITE : RHAC_READ;
	}
	spin_unlock(&pager->lock);
	if (!waiter)
		return -EAGAIN;
	if (!copy_to_user(buffer, &fault, sizeof(fault)))
		return sizeof(fault);

	/* The fault must not be lost. To hear of one twice does no harm. */
	spin_lock(&pager->lock);
	list_splice_init(&pager->read, &pager->unread);
	spin_unlock(&pager->lock);
	return -EFAULT;
}

static __poll_t pager_poll(struct file *file, poll_table *table)
{
	struct rhac_pager *pager = file->private_data;
	bool empty;

	poll_wait(file, &pager->poll, table);
	spin_lock(&pager->lock);
	empty = list_empty(&pager->unread);
	spin_unlock(&pager->lock);
	return empty ? 0 : EPOLLIN | EPOLLRDNORM;
}

static long add_view(struct rhac_pager *pager, unsigned long argument)
{
	struct rhac_add_view request;
	struct rhac_view *view;
	long result;

	if (rhac_copy_in(request, argument))
		return -EFAULT;
	if (!request.size || !PAGE_ALIGNED(request.address | request.size) ||
	    request.size > TASK_SIZE ||
	    request.address > U64_MAX - request.size)
		return -EINVAL;
	view = rhac_view_create(pager, request.address, request.size);
	if (IS_ERR(view))
		return PTR_ERR(view);

	/* Another thread may remove it as soon as it has a number. */
	kref_get(&view->ref);
	result = xa_alloc(&pager->views, &view->id, view, xa_limit_31b,
			  GFP_KERNEL_ACCOUNT);
	if (result)
		rhac_view_put(view);
	else
		result = view->id;
	rhac_view_put(view);
	return result;
}

static long open_view(struct rhac_pager *pager, unsigned long argument)
{
	struct rhac_view_id request;
	struct rhac_view *view;
	long result;

	if (rhac_copy_in(request, argument))
		return -EFAULT;
	if (request.flags & ~RHAC_VIEW_DAEMON)
		return -EINVAL;
	view = get_view(pager, request.view);
	if (IS_ERR(view))
		return PTR_ERR(view);
	result = rhac_view_open(view, request.flags & RHAC_VIEW_DAEMON);
	rhac_view_put(view);
	return result;
}

static long remove_view(struct rhac_pager *pager, unsigned long argument)
{
	struct rhac_view_id request;
	struct rhac_view *view;

	if (rhac_copy_in(request, argument))
		return -EFAULT;
	if (request.flags)
		return -EINVAL;
	view = xa_erase(&pager->views, request.view);
	if (!view)
		return -ENOENT;
	rhac_view_orphan(view);
	rhac_view_lower(view, 0, view->size, RHAC_NONE);
	rhac_view_put(view);
	return 0;
}

static long change_access(struct rhac_pager *pager, unsigned long argument,
			  bool raise)
{
	struct rhac_access request;
	struct rhac_view *view;
	long result = 0;

	if (rhac_copy_in(request, argument))
		return -EFAULT;
	if (request.access > (raise ? RHAC_WRITE : RHAC_READ))
		return -EINVAL;
	view = get_pages(pager, request.view, request.first, request.end);
	if (IS_ERR(view))
		return PTR_ERR(view);
	if (raise)
		result = rhac_view_raise(view, request.first, request.end,
					 request.access);
	else
		rhac_view_lower(view, request.first, request.end,
				request.access);
	rhac_view_put(view);
	return result;
}

static long collect_into(struct rhac_view *view,
			 const struct rhac_collect *request)
{
	struct rhac_run *runs;
	long count;

	runs = kvmalloc_array(request->capacity, sizeof(*runs),
			      GFP_KERNEL_ACCOUNT);
	if (!runs)
		return -ENOMEM;
	count = rhac_view_collect(view, request->first, request->end, runs,
				  request->capacity);
	if (copy_to_user(u64_to_user_ptr(request->runs), runs,
			 count * sizeof(*runs))) {
		while (count--)
			rhac_view_redirty(view, &runs[count]);
		count = -EFAULT;
	}
	kvfree(runs);
	return count;
}

static long collect(struct rhac_pager *pager, unsigned long argument)
{
	struct rhac_collect request;
	struct rhac_view *view;
	long result;

	if (rhac_copy_in(request, argument))
		return -EFAULT;
	if (!request.capacity || request.capacity > RHAC_MAX_RUNS)
		return -EINVAL;
	view = get_pages(pager, request.view, request.first, request.end);
	if (IS_ERR(view))
		return PTR_ERR(view);
	result = collect_into(view, &request);
	rhac_view_put(view);
	return result;
}

static long pager_ioctl(struct file *file, unsigned int command,
			unsigned long argument)
{
	struct rhac_pager *pager = file->private_data;

	if (!rhac_is_user(pager->job))
		return -EACCES;
	switch (command) {
	case RHAC_ADD_VIEW:
		return add_view(pager, argument);
	case RHAC_OPEN_VIEW:
		return open_view(pager, argument);
	case RHAC_REMOVE_VIEW:
		return remove_view(pager, argument);
	case RHAC_RAISE:
	case RHAC_LOWER:
		return change_access(pager, argument, command == RHAC_RAISE);
	case RHAC_COLLECT:
		return collect(pager, argument);
	default:
		return -ENOTTY;
	}
}

static int pager_release(struct inode *inode, struct file *file)
{
	struct rhac_pager *pager = file->private_data;
	struct rhac_view *view;
	unsigned long id;

	xa_for_each(&pager->views, id, view) {
		rhac_view_orphan(view);
		rhac_view_put(view);
		cond_resched();
	}
	xa_destroy(&pager->views);
	rhac_pager_put(pager);
	return 0;
}

static const struct file_operations pager_fops = {
	.owner = THIS_MODULE,
	.read = pager_read,
	.poll = pager_poll,
	.release = pager_release,
	.unlocked_ioctl = pager_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

int rhac_pager_open(struct rhac_job *job)
{
	struct rhac_pager *pager = kzalloc(sizeof(*pager), GFP_KERNEL_ACCOUNT);
	int fd;

	if (!pager)
		return -ENOMEM;
	kref_init(&pager->ref);
	kref_get(&job->ref);
	pager->job = job;
	xa_init_flags(&pager->views, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	spin_lock_init(&pager->lock);
	INIT_LIST_HEAD(&pager->unread);
	INIT_LIST_HEAD(&pager->read);
	init_waitqueue_head(&pager->poll);
	fd = anon_inode_getfd("[rhac-pager]", &pager_fops, pager,
			      O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		rhac_pager_put(pager);
	return fd;
}
