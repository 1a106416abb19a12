// SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
/* /dev/rhac: who may use the module, and how much. */
#include <linux/capability.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "internal.h"

static unsigned int quota_mb;
module_param(quota_mb, uint, 0644);
MODULE_PARM_DESC(quota_mb, "MiB that a job may hold (0: 3/4 of RAM)");

static unsigned int max_views = 65536;
module_param(max_views, uint, 0644);
MODULE_PARM_DESC(max_views, "Views that a job may have at once");

/* For the list, and for giving a file its job. */
static DEFINE_MUTEX(jobs_lock);
static LIST_HEAD(jobs);

static void free_job(struct kref *ref)
{
	struct rhac_job *job = container_of(ref, struct rhac_job, ref);

	list_del(&job->node);
	mutex_unlock(&jobs_lock);
	WARN_ON(atomic_long_read(&job->resident) ||
		atomic_long_read(&job->views));
	kfree(job);
}

void rhac_job_put(struct rhac_job *job)
{
	kref_put_mutex(&job->ref, free_job, &jobs_lock);
}

/* Adds one unless that passes the limit. Returns the sum, or 0. */
static long count_within(atomic_long_t *counter, long limit)
{
	long old = atomic_long_read(counter);

	do {
		if (old >= limit)
			return 0;
	} while (!atomic_long_try_cmpxchg(counter, &old, old + 1));
	return old + 1;
}

bool rhac_job_charge(struct rhac_job *job)
{
	long resident = count_within(&job->resident, job->quota);
	long peak = atomic_long_read(&job->peak);

	while (peak < resident &&
	       !atomic_long_try_cmpxchg(&job->peak, &peak, resident))
		;
	return resident;
}

int rhac_job_count_view(struct rhac_job *job)
{
	return count_within(&job->views, READ_ONCE(max_views)) ? 0 : -EDQUOT;
}

static struct rhac_job *get_job(kuid_t uid, u64 id, u64 quota)
{
	u64 limit = (u64)READ_ONCE(quota_mb) << (20 - PAGE_SHIFT);
	struct rhac_job *job;

	list_for_each_entry(job, &jobs, node) {
		if (uid_eq(job->uid, uid) && job->id == id) {
			kref_get(&job->ref);
			return job;
		}
	}
	job = kzalloc(sizeof(*job), GFP_KERNEL);
	if (!job)
		return NULL;
	if (!limit)
		limit = totalram_pages() / 4 * 3;
	kref_init(&job->ref);
	job->uid = uid;
	job->id = id;
	job->quota = quota ? min(limit, quota >> PAGE_SHIFT) : limit;
	list_add(&job->node, &jobs);
	return job;
}

static long grant(struct file *file, unsigned long argument)
{
	struct rhac_grant request;
	struct rhac_job *job;
	long result = -EBUSY;
	kuid_t uid;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	if (rhac_copy_in(request, argument))
		return -EFAULT;
	if (request.version != RHAC_VERSION)
		return -EPROTO;
	uid = make_kuid(current_user_ns(), request.uid);
	if (!uid_valid(uid))
		return -EINVAL;

	mutex_lock(&jobs_lock);
	if (!file->private_data) {
		job = get_job(uid, request.job, request.quota);
		/* Pairs with job_of(). */
		smp_store_release(&file->private_data, job);
		result = job ? 0 : -ENOMEM;
	}
	mutex_unlock(&jobs_lock);
	return result;
}

static struct rhac_job *job_of(struct file *file)
{
	/* Pairs with grant(). */
	return smp_load_acquire(&file->private_data);
}

static struct rhac_counters read_counters(struct rhac_job *job)
{
	return (struct rhac_counters){
		.quota = (u64)job->quota << PAGE_SHIFT,
		.resident = (u64)atomic_long_read(&job->resident) << PAGE_SHIFT,
		.peak = (u64)atomic_long_read(&job->peak) << PAGE_SHIFT,
		.views = atomic_long_read(&job->views),
		.faults = atomic_long_read(&job->faults),
		.waits = atomic_long_read(&job->waits),
		.mapped = atomic_long_read(&job->mapped),
		.collected = atomic_long_read(&job->collected),
	};
}

static long give_counters(struct rhac_job *job, unsigned long argument)
{
	struct rhac_counters counters;

	if (!job || !(rhac_is_user(job) || capable(CAP_SYS_ADMIN)))
		return -EACCES;
	counters = read_counters(job);
	if (copy_to_user((void __user *)argument, &counters, sizeof(counters)))
		return -EFAULT;
	return 0;
}

static long open_pager(struct rhac_job *job, unsigned long argument)
{
	struct rhac_open_pager request;

	if (!job || !rhac_is_user(job))
		return -EACCES;
	if (rhac_copy_in(request, argument))
		return -EFAULT;
	if (request.version != RHAC_VERSION)
		return -EPROTO;
	return request.flags ? -EINVAL : rhac_pager_open(job);
}

static long job_ioctl(struct file *file, unsigned int command,
		      unsigned long argument)
{
	switch (command) {
	case RHAC_GRANT:
		return grant(file, argument);
	case RHAC_COUNTERS:
		return give_counters(job_of(file), argument);
	case RHAC_OPEN_PAGER:
		return open_pager(job_of(file), argument);
	default:
		return -ENOTTY;
	}
}

static void job_show_fdinfo(struct seq_file *out, struct file *file)
{
	struct rhac_job *job = job_of(file);
	struct rhac_counters now;

	if (!job)
		return;
	now = read_counters(job);
	seq_printf(out, "rhac-job:\t%llu\nrhac-uid:\t%u\n", job->id,
		   from_kuid_munged(seq_user_ns(out), job->uid));
	seq_printf(out, "rhac-quota:\t%llu\nrhac-resident:\t%llu\n", now.quota,
		   now.resident);
	seq_printf(out, "rhac-peak:\t%llu\nrhac-views:\t%llu\n", now.peak,
		   now.views);
	seq_printf(out, "rhac-faults:\t%llu\nrhac-waits:\t%llu\n", now.faults,
		   now.waits);
	seq_printf(out, "rhac-mapped:\t%llu\nrhac-collected:\t%llu\n",
		   now.mapped, now.collected);
}

static int job_open(struct inode *inode, struct file *file)
{
	file->private_data = NULL;
	return nonseekable_open(inode, file);
}

static int job_release(struct inode *inode, struct file *file)
{
	if (file->private_data)
		rhac_job_put(file->private_data);
	return 0;
}

static const struct file_operations job_fops = {
	.owner = THIS_MODULE,
	.open = job_open,
	.release = job_release,
	.unlocked_ioctl = job_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.show_fdinfo = job_show_fdinfo,
};

static struct miscdevice rhac_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "rhac",
	.fops = &job_fops,
	.mode = 0600,
};
module_misc_device(rhac_device);

MODULE_DESCRIPTION("Host paging for RHAC's managed memory");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_VERSION(__stringify(RHAC_VERSION));
