/* Paging by the kernel module. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/rhac.h"
#include "runtime/paging/backend.h"

int module_start(int job, struct error *error)
{
    int fd = ioctl(job, RHAC_OPEN_PAGER, &(struct rhac_open_pager){.version = RHAC_VERSION});
    if (fd >= 0)
        return fd;
    if (errno == EPROTO)
        return fail(error, "the loaded rhac.ko does not have version %d of the interface",
                    RHAC_VERSION);
    return fail(error, "cannot use the kernel module: %s", strerror(errno));
}

static void close_view(struct pager *pager, struct view *view)
{
    ioctl(pager->faults, RHAC_REMOVE_VIEW, &(struct rhac_view_id){.view = view->handle});
}

static int open_view(struct pager *pager, struct view *view, uint64_t *offset)
{
    (void)offset;
    int id = ioctl(pager->faults, RHAC_ADD_VIEW,
                   &(struct rhac_add_view){.address = view->address, .size = view->size});
    if (id < 0)
        return -1;
    view->handle = id;
    int own = ioctl(pager->faults, RHAC_OPEN_VIEW, &(struct rhac_view_id){id, RHAC_VIEW_DAEMON});
    if (own >= 0)
        view->data = map_for_daemon(own, 0, view->size);
    discard_descriptor(own);
    int fd = view->data ? ioctl(pager->faults, RHAC_OPEN_VIEW, &(struct rhac_view_id){id}) : -1;
    if (fd < 0) {
        int saved = errno;
        if (view->data)
            munmap(view->data, view->size);
        close_view(pager, view);
        errno = saved;
    }
    return fd;
}

static int change(struct pager *pager, unsigned long command, const struct view *view,
                  struct pages pages, enum host_access access)
{
    static const uint32_t codes[] = {
        [HOST_NONE] = RHAC_NONE, [HOST_READ] = RHAC_READ, [HOST_WRITE] = RHAC_WRITE};
    struct rhac_access request = {view->handle, codes[access], pages.first, pages.end};
    return ioctl(pager->faults, command, &request);
}

static int back(struct pager *pager, struct view *view, struct pages pages)
{
    return change(pager, RHAC_RAISE, view, pages, HOST_NONE);
}

static int grant(struct pager *pager, struct view *view, struct pages pages,
                 enum host_access access)
{
    if (access == HOST_WRITE)
        pageset_put(&view->dirty, pages, true);
    return change(pager, RHAC_RAISE, view, pages, access);
}

static int take(struct pager *pager, struct view *view, struct pages pages, enum host_access keep)
{
    return change(pager, RHAC_LOWER, view, pages, keep);
}

static int collect(struct pager *pager, struct view *view, struct pages pages, host_ranges *dirty)
{
    if (!view->dirty.members)
        return 0;
    struct rhac_run runs[256] = {0};
    struct rhac_collect request = {view->handle, COUNT_OF(runs), pages.first, pages.end,
                                   (uintptr_t)runs};
    for (int count = COUNT_OF(runs); count == COUNT_OF(runs) && request.first < request.end;) {
        if ((count = ioctl(pager->faults, RHAC_COLLECT, &request)) < 0)
            return -1;
        for (int i = 0; i < count; i++) {
            view_report(pager, view, (struct pages){runs[i].first, runs[i].end}, dirty);
            request.first = runs[i].end;
        }
    }
    pageset_put(&view->dirty, pages, false);
    return 0;
}

static bool next_fault(struct pager *pager, struct host_fault *fault)
{
    struct rhac_fault message;
    if (read(pager->faults, &message, sizeof message) != sizeof message)
        return false;
    *fault = (struct host_fault){message.address, message.access == RHAC_WRITE};
    return true;
}

const struct backend module_backend = {
    .name = "module",
    .open_view = open_view,
    .close_view = close_view,
    .back = back,
    .grant = grant,
    .revoke = take,
    .collect = collect,
    .next_fault = next_fault,
};
