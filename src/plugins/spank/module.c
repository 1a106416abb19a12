#include "plugins/spank/module.h"

#include <errno.h>
#include <fcntl.h>
#include <libkmod.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "driver/rhac.h"

#define MODULE_NAME "rhac"
#define MODULE_DEVICE "/dev/rhac"

/* Does what modprobe does, with the options and the blacklist in modprobe.d. */
static int insert(struct kmod_ctx *kmod, struct error *error)
{
    struct kmod_module *module;
    int result = kmod_module_new_from_name(kmod, MODULE_NAME, &module);
    if (result == 0) {
        result = kmod_module_probe_insert_module(module, KMOD_PROBE_APPLY_BLACKLIST, NULL, NULL,
                                                 NULL, NULL);
        kmod_module_unref(module);
    }
    if (result > 0)
        return fail(error, MODULE_NAME ".ko is blacklisted");
    if (result == -ENOENT)
        return fail(error, MODULE_NAME ".ko is not installed for this kernel");
    return result < 0 ? fail(error, "cannot load " MODULE_NAME ".ko: %s", strerror(-result)) : 0;
}

static int load(struct error *error)
{
    struct kmod_ctx *kmod = kmod_new(NULL, NULL);
    if (!kmod)
        return fail(error, "cannot read the configuration of kernel modules");
    kmod_set_log_priority(kmod, 0);
    int result = insert(kmod, error);
    kmod_unref(kmod);
    return result;
}

static int open_device(void)
{
    return open(MODULE_DEVICE, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NOCTTY);
}

static int grant(int fd, uint32_t job, uid_t user, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISCHR(status.st_mode))
        return fail(error, MODULE_DEVICE " is not a character device");
    if (ioctl(fd, RHAC_GRANT, &(struct rhac_grant){RHAC_VERSION, user, job}) == 0)
        return 0;
    if (errno == EPROTO)
        return fail(error,
                    "the loaded " MODULE_NAME ".ko does not have version %d of the interface",
                    RHAC_VERSION);
    return fail(error, "cannot grant " MODULE_DEVICE " to the job: %s", strerror(errno));
}

int module_open(uint32_t job, uid_t user, struct error *error)
{
    int fd = open_device();
    if (fd < 0 && (errno == ENOENT || errno == ENODEV || errno == ENXIO)) {
        if (load(error) < 0)
            return -1;
        fd = open_device();
    }
    if (fd < 0)
        return fail(error, "cannot open " MODULE_DEVICE ": %s", strerror(errno));
    if (grant(fd, job, user, error) == 0)
        return fd;
    close(fd);
    return -1;
}
