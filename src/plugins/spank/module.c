#include "plugins/spank/module.h"

#include <errno.h>
#include <fcntl.h>
#include <libkmod.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

int module_open(struct error *error)
{
    int fd = open_device();
    if (fd < 0 && (errno == ENOENT || errno == ENODEV || errno == ENXIO)) {
        if (load(error) < 0)
            return -1;
        fd = open_device();
    }
    if (fd < 0)
        return fail(error, "cannot open " MODULE_DEVICE ": %s", strerror(errno));
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISCHR(status.st_mode))
        return fd;
    close(fd);
    return fail(error, MODULE_DEVICE " is not a character device");
}
