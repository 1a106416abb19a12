/* Checks of what serves faults on managed memory. */
#include <grp.h>
#include <libkmod.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/doctor/doctor.h"
#include "common/alloc.h"
#include "common/paths.h"
#include "driver/rhac.h"
#include "runtime/channel/channel.h"
#include "runtime/paging/link.h"
#include "runtime/paging/views.h"

enum { ABSENT = -1, NOBODY = 65534 };

static int loaded_version(void)
{
    char *text = read_file("/sys/module/rhac/version", NULL);
    int version = text ? (int)strtol(text, NULL, 10) : ABSENT;
    free(text);
    return version;
}

/* That of the file which the SPANK plugin would load. */
static int installed_version(void)
{
    struct kmod_ctx *kmod = kmod_new(NULL, NULL);
    struct kmod_module *module = NULL;
    struct kmod_list *info = NULL, *entry;
    int version = ABSENT;
    if (!kmod)
        return version;
    kmod_set_log_priority(kmod, 0);
    if (kmod_module_new_from_name(kmod, "rhac", &module) == 0 && kmod_module_get_path(module))
        kmod_module_get_info(module, &info);
    for (entry = info; entry; entry = kmod_list_next(info, entry))
        if (strcmp(kmod_module_info_get_key(entry), "version") == 0)
            version = (int)strtol(kmod_module_info_get_value(entry), NULL, 10);
    kmod_module_info_free_list(info);
    kmod_module_unref(module);
    kmod_unref(kmod);
    return version;
}

void check_module(struct host *host)
{
    if (host->login_only || host->config.module == MODULE_OFF) {
        found(SKIPPED, "module", host->login_only ? "this is not a compute node" : "Module is off");
        return;
    }
    int loaded = loaded_version(), version = loaded == ABSENT ? installed_version() : loaded;
    const char *state = loaded == ABSENT ? "installed" : "loaded";
    if (version == RHAC_VERSION) {
        found(PASSED, "module", "rhac.ko is %s", state);
        host->module_works = host->has_slurm;
        return;
    }
    enum verdict verdict = host->config.module == MODULE_REQUIRED ? FAILURE : WARNING;
    struct utsname system;
    uname(&system);
    if (version == ABSENT)
        found(verdict, "module", "rhac.ko is not installed for Linux %s, and is %s", system.release,
              verdict == FAILURE ? "required" : "optional");
    else
        found(verdict, "module", "the %s rhac.ko has interface %d, but this RHAC needs %d", state,
              version, RHAC_VERSION);
    char *source = installed_path(RHAC_LIBEXECDIR, RHAC_DKMSDIR, "");
    fix("%sinstall this kernel's headers and the package rhac-dkms, or run: dkms add %s && dkms "
        "install "
        "rhac/" PACKAGE_VERSION,
        loaded == ABSENT ? "" : "run rmmod rhac, and ", source);
    free(source);
}

/* Does what a program does at its first managed allocation. Root asks on behalf of other users. */
static _Noreturn void probe_offer(void)
{
    if (geteuid() == 0 && setgroups(0, NULL) == 0 && (setgid(NOBODY) < 0 || setuid(NOBODY) < 0))
        _exit(OFFER_NOTHING);
    int link, fd;
    enum link_offer offer = OFFER_NOTHING;
    if (views_open(&link, NULL))
        channel_receive(link, &offer, sizeof offer, NULL, 0, &fd);
    _exit(offer);
}

void check_userfaultfd(const struct host *host)
{
    if (host->login_only || host->module_works) {
        found(SKIPPED, "userfaultfd",
              host->login_only ? "this is not a compute node" : "the module does its work");
        return;
    }
    const char *who = geteuid() == 0 ? "ordinary users" : "you";
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        probe_offer();
    if (child > 0)
        waitpid(child, &status, 0);
    if (status == W_EXITCODE(OFFER_FAULTS, 0)) {
        found(PASSED, "userfaultfd", "%s can use it", who);
        return;
    }
    found(WARNING, "userfaultfd", "%s cannot use it, so large managed arrays will be slow", who);
    fix("install rhac.ko or, from Linux 5.19, set vm.unprivileged_userfaultfd=1 or give access to "
        "/dev/userfaultfd");
}
