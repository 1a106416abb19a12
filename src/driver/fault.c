// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/*
 * The two mappings of a view. Both hold ordinary pages, so direct I/O works
 * on the program's, and the daemon's can be pinned for a device.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/version.h>

#include "internal.h"

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 3, 0)
#define vm_flags_set(vma, flags) ((vma)->vm_flags |= (flags))
#endif

#define MAPPED_PER_FAULT 512
#define INSERTED_AT_ONCE 64

static struct page *page_to_map(struct rhac_view *view, pgoff_t index,
				bool for_daemon)
{
	if (!for_daemon && !xa_get_mark(&view->pages, index, RHAC_READABLE))
		return NULL;
	return xa_load(&view->pages, index);
}

/*
 * Maps the page that faulted and those after it, up to the first that is
 * absent, forbidden or mapped already. The program's entries are read-only.
 */
static vm_fault_t map_run(struct vm_fault *vmf, bool for_daemon)
{
	struct vm_area_struct *vma = vmf->vma;
	struct rhac_view *view = vma->vm_private_data;
	unsigned long address = vmf->address & PAGE_MASK;
	unsigned long most = (vma->vm_end - address) >> PAGE_SHIFT;
	struct page *pages[INSERTED_AT_ONCE];
	unsigned long done = 0, count, left;
	int result;

	most = min_t(unsigned long, most, MAPPED_PER_FAULT);
	do {
		for (count = 0; count < INSERTED_AT_ONCE && done + count < most;
		     count++) {
			pages[count] = page_to_map(
				view, vmf->pgoff + done + count, for_daemon);
			if (!pages[count])
				break;
		}
		if (!count)
			break;
		left = count;
		result = vm_insert_pages(vma, address + (done << PAGE_SHIFT),
					 pages, &left);
		done += count - left;
		if (!done && result != -EBUSY)
			return vmf_error(result);
	} while (!result && count == INSERTED_AT_ONCE);

	if (!for_daemon)
		atomic_long_add(done, &view->pager->job->mapped);
	return VM_FAULT_NOPAGE;
}

/*
 * Called with the view locked, and unlocks it. Where the caller allows, this
 * lets go of mmap_lock, so that the program's other threads can map memory.
 * A file without ->map_pages never faults under a mere VMA lock.
 */
static vm_fault_t await_grant(struct vm_fault *vmf, struct rhac_view *view,
			      bool write)
{
	struct rhac_waiter waiter = {
		.view = view,
		.index = vmf->pgoff,
		.write = write,
	};
	bool retry = vmf->flags & FAULT_FLAG_ALLOW_RETRY;
	struct file *file;
	int result;

	if (retry && (vmf->flags & FAULT_FLAG_RETRY_NOWAIT)) {
		mutex_unlock(&view->lock);
		return VM_FAULT_RETRY;
	}
	init_completion(&waiter.done);
	rhac_pager_enqueue(&waiter);
	mutex_unlock(&view->lock);

	/* Keeps the view and the module, should another thread unmap it. */
	file = get_file(vmf->vma->vm_file);
	if (retry)
		mmap_read_unlock(vmf->vma->vm_mm);
	/* A system call cannot run a signal's handler, and would spin. */
	if (retry && (vmf->flags & FAULT_FLAG_USER))
		result = wait_for_completion_interruptible(&waiter.done);
	else
		result = wait_for_completion_killable(&waiter.done);
	rhac_pager_dequeue(&waiter);
	fput(file);

	if (retry)
		return VM_FAULT_RETRY;
	return result ? VM_FAULT_SIGBUS : VM_FAULT_NOPAGE;
}

static vm_fault_t program_fault(struct vm_fault *vmf)
{
	struct rhac_view *view = vmf->vma->vm_private_data;
	bool write = vmf->flags & FAULT_FLAG_WRITE;
	vm_fault_t result = 0;
	bool will_write;

	atomic_long_inc(&view->pager->job->faults);
	mutex_lock(&view->lock);
	will_write = xa_erase(&view->upgrades, vmf->pgoff) || write;
	if (!xa_get_mark(&view->pages, vmf->pgoff,
			 will_write ? RHAC_WRITABLE : RHAC_READABLE)) {
		if (!view->orphaned)
			return await_grant(vmf, view, will_write);
		result = VM_FAULT_SIGBUS;
	} else if (write) {
		/* program_mkwrite() comes next, and has the last word. */
		vmf->page = xa_load(&view->pages, vmf->pgoff);
		get_page(vmf->page);
		atomic_long_inc(&view->pager->job->mapped);
	} else {
		result = map_run(vmf, false);
	}
	mutex_unlock(&view->lock);
	return result;
}

static vm_fault_t program_mkwrite(struct vm_fault *vmf)
{
	struct rhac_view *view = vmf->vma->vm_private_data;
	vm_fault_t result = VM_FAULT_LOCKED;

	mutex_lock(&view->lock);
	if (xa_get_mark(&view->pages, vmf->pgoff, RHAC_WRITABLE)) {
		xa_set_mark(&view->pages, vmf->pgoff, RHAC_DIRTY);
		lock_page(vmf->page);
	} else {
		/*
		 * Only ->fault may let go of mmap_lock, so wait there. An
		 * instruction that also reads the page may get there as a read.
		 */
		rhac_view_unmap(view, vmf->pgoff, vmf->pgoff + 1);
		result = VM_FAULT_NOPAGE;
		if (xa_is_err(xa_store(&view->upgrades, vmf->pgoff,
				       xa_mk_value(0), GFP_KERNEL_ACCOUNT)))
			result = VM_FAULT_OOM;
	}
	mutex_unlock(&view->lock);
	return result;
}

static vm_fault_t daemon_fault(struct vm_fault *vmf)
{
	struct rhac_view *view = vmf->vma->vm_private_data;
	vm_fault_t result = VM_FAULT_SIGBUS;

	mutex_lock(&view->lock);
	if (vmf->pgoff < view->size && !rhac_view_back(view, vmf->pgoff))
		result = map_run(vmf, true);
	mutex_unlock(&view->lock);
	return result;
}

static const struct vm_operations_struct program_vm_ops = {
	.fault = program_fault,
	.page_mkwrite = program_mkwrite,
};

static const struct vm_operations_struct daemon_vm_ops = {
	.fault = daemon_fault,
};

static int view_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct rhac_view *view = file->private_data;
	bool for_program = file->f_mapping == &view->mapping;

	if (!rhac_is_user(view->pager->job))
		return -EACCES;
	if (!(vma->vm_flags & VM_SHARED) || vma->vm_pgoff >= view->size ||
	    vma_pages(vma) > view->size - vma->vm_pgoff)
		return -EINVAL;
	vm_flags_set(vma,
		     VM_MIXEDMAP | VM_DONTEXPAND | VM_DONTCOPY | VM_DONTDUMP);
	vma->vm_ops = for_program ? &program_vm_ops : &daemon_vm_ops;
	vma->vm_private_data = view;
	return 0;
}

static int view_release(struct inode *inode, struct file *file)
{
	rhac_view_put(file->private_data);
	return 0;
}

static const struct file_operations view_fops = {
	.owner = THIS_MODULE,
	.mmap = view_mmap,
	.release = view_release,
};

int rhac_view_open(struct rhac_view *view, bool for_daemon)
{
	int fd = get_unused_fd_flags(O_CLOEXEC);
	struct file *file;

	if (fd < 0)
		return fd;
	file = anon_inode_getfile("[rhac-view]", &view_fops, view, O_RDWR);
	if (IS_ERR(file)) {
		put_unused_fd(fd);
		return PTR_ERR(file);
	}
	kref_get(&view->ref);
	if (!for_daemon) {
		/* All anonymous files share one inode, and its mapping. */
		WRITE_ONCE(view->mapping.host, file_inode(file));
		file->f_mapping = &view->mapping;
	}
	fd_install(fd, file);
	return fd;
}
