/*
 * Paging by userfaultfd. Both sides map one memory file, and the program faults wherever it has no
 * page table entry. So a grant copies nothing, and the pages outlast a loss of access.
 */
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/paging/backend.h"
#include "runtime/paging/link.h"

enum { PROBE_MILLISECONDS = 50, REPLACED_AT_ONCE = 256 << 10, REMAPPED_AT_ONCE = 512 };

static void wake(const struct pager *pager, struct host_range range)
{
    ioctl(pager->faults, UFFDIO_WAKE, &(struct uffdio_range){range.address, range.size});
}

/* Something that the kernel does only within one of the program's mappings. */
typedef int operation(const struct pager *pager, const struct view *view, struct host_range range,
                      enum host_access access);

/*
 * Does nothing if the program is dead or does not map the view. It may have split the mapping, by
 * madvise() or mprotect(), which halving the range gets around.
 */
static int apply(operation *operate, const struct pager *pager, const struct view *view,
                 struct pages pages, enum host_access access)
{
    if (operate(pager, view, view_range(pager, view, pages), access) == 0 || errno == ESRCH)
        return 0;
    if (errno != ENOENT)
        return -1;
    struct pages one = {pages.first, pages.first + 1};
    if (one.end == pages.end || operate(pager, view, view_range(pager, view, one), access) < 0)
        return errno == ENOENT || errno == ESRCH ? 0 : -1;
    uint64_t middle = (pages.first + pages.end) / 2;
    if (apply(operate, pager, view, (struct pages){pages.first, middle}, access) < 0)
        return -1;
    return apply(operate, pager, view, (struct pages){middle, pages.end}, access);
}

static int protect(const struct pager *pager, const struct view *view, struct host_range range,
                   enum host_access access)
{
    (void)view;
    struct uffdio_writeprotect request = {{range.address, range.size},
                                          access == HOST_READ ? UFFDIO_WRITEPROTECT_MODE_WP
                                                              : UFFDIO_WRITEPROTECT_MODE_DONTWAKE};
    return ioctl(pager->faults, UFFDIO_WRITEPROTECT, &request);
}

/* Gives the errno of a request to map a page that no view holds. */
static int probe(const struct pager *pager, uint64_t mode)
{
    struct uffdio_continue request = {{1 << 20, pager->page_size}, mode};
    return ioctl(pager->faults, UFFDIO_CONTINUE, &request) < 0 ? errno : 0;
}

bool userfault_must_replace_pages(const struct pager *pager)
{
    return probe(pager, UFFDIO_CONTINUE_MODE_WP) == EINVAL;
}

static int open_view(struct pager *pager, struct view *view, uint64_t *offset)
{
    (void)pager, (void)offset;
    int fd = memfd_create("rhac-managed", MFD_CLOEXEC);
    if (fd < 0 || resize_file(fd, view->size) < 0 ||
        !(view->data = map_for_daemon(fd, 0, view->size)))
        return discard_descriptor(fd);
    return fd;
}

static void close_view(struct pager *pager, struct view *view)
{
    madvise(view->data, view->size, MADV_REMOVE);
    wake(pager, (struct host_range){view->address, view->size});
}

static int back(struct pager *pager, struct view *view, struct pages pages)
{
    struct host_range range = view_range(pager, view, pages);
    int result = TEMP_FAILURE_RETRY(
        madvise(view->data + (range.address - view->address), range.size, MADV_POPULATE_WRITE));
    if (result < 0 && errno == EFAULT)
        errno = ENOMEM;
    return result;
}

/* Before Linux 6.4, only a new page can be mapped and write-protected in one step. */
static int replace(const struct pager *pager, const struct view *view, struct host_range range)
{
    static char saved[REPLACED_AT_ONCE];
    for (uint64_t done = 0; done < range.size; done += sizeof saved) {
        uint64_t size = range.size - done < sizeof saved ? range.size - done : sizeof saved;
        char *data = view->data + (range.address + done - view->address);
        memcpy(saved, data, size);
        if (madvise(data, size, MADV_REMOVE) < 0)
            return -1;
        struct uffdio_copy request = {range.address + done, (uintptr_t)saved, size,
                                      UFFDIO_COPY_MODE_WP | UFFDIO_COPY_MODE_DONTWAKE};
        if (ioctl(pager->faults, UFFDIO_COPY, &request) < 0) {
            memcpy(data, saved, size);
            /* What a part-done copy left unmapped is tried again when it faults. */
            return errno == EAGAIN ? 0 : -1;
        }
    }
    return 0;
}

static int map(const struct pager *pager, const struct view *view, struct host_range range,
               enum host_access access)
{
    if (access == HOST_READ && pager->replaces_pages)
        return replace(pager, view, range);
    uint64_t mode = access == HOST_READ ? UFFDIO_CONTINUE_MODE_WP : 0;
    for (uint64_t done = 0; done < range.size;) {
        struct uffdio_continue request = {{range.address + done, range.size - done},
                                          mode | UFFDIO_CONTINUE_MODE_DONTWAKE};
        if (ioctl(pager->faults, UFFDIO_CONTINUE, &request) == 0)
            break;
        if (request.mapped > 0)
            done += request.mapped;
        else if (errno == EEXIST)
            done += pager->page_size;
        else if (errno != EAGAIN)
            return -1;
    }
    return 0;
}

static int grant(struct pager *pager, struct view *view, struct pages pages,
                 enum host_access access)
{
    if (access == HOST_WRITE) {
        pageset_put(&view->dirty, pages, true);
        PAGESET_EACH (run, &view->readable, pages, true)
            if (apply(protect, pager, view, run, access) < 0)
                return -1;
    }
    PAGESET_EACH (run, &view->readable, pages, false)
        if (apply(map, pager, view, run, access) < 0)
            return -1;
    wake(pager, view_range(pager, view, pages));
    return 0;
}

/* Only the program can drop its entries and leave the pages in the file. */
static int drop(const struct pager *pager, struct host_range range)
{
    struct link_order order = {ORDER_DROP, range.address, range.size};
    if (channel_send(pager->link, &order, sizeof order, NULL, 0, -1) < 0)
        return errno == EPIPE || errno == ECONNRESET ? 0 : -1;
    /* A forked child may hold the link open after the program's death. */
    while (poll(&(struct pollfd){pager->link, POLLIN}, 1, PROBE_MILLISECONDS) != 1)
        if (probe(pager, 0) == ESRCH)
            return 0;
    int result;
    if (channel_receive(pager->link, &result, sizeof result, NULL, 0, NULL) < 0 || !result)
        return 0;
    errno = result;
    return -1;
}

static int take(struct pager *pager, struct view *view, struct pages pages, enum host_access keep)
{
    if (keep == HOST_NONE)
        return drop(pager, view_range(pager, view, pages));
    PAGESET_EACH (run, &view->writable, pages, true)
        if (apply(protect, pager, view, run, keep) < 0)
            return -1;
    return 0;
}

static int collect(struct pager *pager, struct view *view, struct pages pages, host_ranges *dirty)
{
    PAGESET_EACH (run, &view->dirty, pages, true) {
        view_report(pager, view, run, dirty);
        pageset_put(&view->dirty, run, false);
    }
    return 0;
}

/* Maps granted pages that have no entry: the grant came before the mapping, or they were swapped.
 */
static int remap(struct pager *pager, struct view *view, uint64_t page, enum host_access access)
{
    uint64_t end = view->size / pager->page_size;
    end = end - page > REMAPPED_AT_ONCE ? page + REMAPPED_AT_ONCE : end;
    end = pageset_run(&view->readable, page, end, true).end;
    struct pages pages = pageset_run(&view->writable, page, end, access == HOST_WRITE);
    if (apply(map, pager, view, pages, access) < 0)
        return -1;
    if (access == HOST_WRITE && apply(protect, pager, view, pages, access) < 0)
        return -1;
    wake(pager, view_range(pager, view, pages));
    return 0;
}

static bool next_fault(struct pager *pager, struct host_fault *fault)
{
    struct uffd_msg message;
    while (read(pager->faults, &message, sizeof message) == sizeof message) {
        uint64_t address = message.arg.pagefault.address & ~(pager->page_size - 1);
        *fault =
            (struct host_fault){address, message.arg.pagefault.flags & UFFD_PAGEFAULT_FLAG_WRITE};
        struct view *view = pager_find(pager, address);
        enum host_access access = pager_access(pager, address);
        if (view && access < (fault->write ? HOST_WRITE : HOST_READ))
            return true;
        if (!view || remap(pager, view, (address - view->address) / pager->page_size, access) < 0)
            channel_send(pager->link, &(struct link_order){ORDER_END, address},
                         sizeof(struct link_order), NULL, 0, -1);
    }
    return false;
}

const struct backend userfault_backend = {
    .name = "userfaultfd",
    .open_view = open_view,
    .close_view = close_view,
    .back = back,
    .grant = grant,
    .revoke = take,
    .collect = collect,
    .next_fault = next_fault,
};
