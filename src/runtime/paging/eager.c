/*
 * Paging without faults. A userfaultfd that misses the faults of system calls would make read(2)
 * fail on a protected page, so nothing is protected. Writes are found by comparing the program's
 * pages with a twin. From Linux 6.7 the program's page tables tell which pages are worth comparing.
 *
 * All views share one file, which stays open so that its holes can be skipped.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "runtime/paging/backend.h"
#include "runtime/paging/link.h"

enum { MERGED_AT_ONCE = 256 };

static int open_view(struct pager *pager, struct view *view, uint64_t *offset)
{
    if (pager->file < 0 && (pager->file = memfd_create("rhac-managed", MFD_CLOEXEC)) < 0)
        return -1;
    *offset = view->handle = pager->views.count ? pager->file_size : 0;
    int fd = fcntl(pager->file, F_DUPFD_CLOEXEC, 0);
    if (fd < 0 || resize_file(fd, *offset + view->size) < 0 ||
        !(view->shared = map_for_daemon(fd, *offset, view->size)))
        return discard_descriptor(fd);
    if (!(view->data = map_for_daemon(-1, 0, view->size))) {
        munmap(view->shared, view->size);
        return discard_descriptor(fd);
    }
    pager->file_size = *offset + view->size;
    return fd;
}

static void close_view(struct pager *pager, struct view *view)
{
    (void)pager;
    madvise(view->shared, view->size, MADV_REMOVE);
}

/* Adds the pages written since the last scan to view->dirty. */
static bool scan(const struct pager *pager, struct view *view, struct pages pages)
{
    struct host_range range = view_range(pager, view, pages);
    struct page_region found[256] = {0};
    struct pm_scan_arg request = {.size = sizeof request,
                                  .flags = PM_SCAN_WP_MATCHING,
                                  .start = range.address,
                                  .end = range.address + range.size,
                                  .vec = (uintptr_t)found,
                                  .vec_len = COUNT_OF(found),
                                  .category_mask = PAGE_IS_WRITTEN,
                                  .return_mask = PAGE_IS_WRITTEN};
    for (; request.start < request.end; request.start = request.walk_end) {
        int count = ioctl(pager->pagemap, PAGEMAP_SCAN, &request);
        if (count < 0 || request.walk_end <= request.start)
            return false;
        for (int i = 0; i < count; i++)
            pageset_put(&view->dirty,
                        (struct pages){(found[i].start - view->address) / pager->page_size,
                                       (found[i].end - view->address) / pager->page_size},
                        true);
    }
    return true;
}

/* Moves `page` to the next that the file has. Reading a hole through the mapping would fill it. */
static int skip_holes(const struct pager *pager, struct view *view, uint64_t *page)
{
    if (pageset_has(&view->backed, *page))
        return 0;
    uint64_t size = sysconf(_SC_PAGESIZE);
    off_t data = lseek(pager->file, (off_t)(view->handle + *page * size), SEEK_DATA);
    if (data < 0 && errno != ENXIO)
        return -1;
    *page = data < 0 ? UINT64_MAX : (data - view->handle) / size;
    return 0;
}

/* Reports the pages that differ from their twins. Those that do not are no longer dirty. */
static int compare(struct pager *pager, struct view *view, struct pages pages, bool update,
                   host_ranges *changed)
{
    uint64_t size = pager->page_size;
    pageset_put(&view->dirty, pages, false);
    for (uint64_t page = pages.first; page < pages.end; page++) {
        if (skip_holes(pager, view, &page) < 0)
            return -1;
        if (page >= pages.end)
            break;
        struct pages one = {page, page + 1};
        pageset_put(&view->backed, one, true);
        if (memcmp(view->data + page * size, view->shared + page * size, size) == 0)
            continue;
        view_report(pager, view, one, changed);
        if (update)
            memcpy(view->data + page * size, view->shared + page * size, size);
        else
            pageset_put(&view->dirty, one, true);
    }
    return 0;
}

static int find_changes(struct pager *pager, struct view *view, struct pages pages, bool readable,
                        host_ranges *changed)
{
    PAGESET_EACH (held, &view->readable, pages, readable) {
        if (pager->pagemap < 0 || !scan(pager, view, held))
            pageset_put(&view->dirty, held, true);
        PAGESET_EACH (run, &view->dirty, held, true)
            if (compare(pager, view, run, readable, changed) < 0)
                return -1;
    }
    return 0;
}

static int collect(struct pager *pager, struct view *view, struct pages pages, host_ranges *dirty)
{
    return find_changes(pager, view, pages, true, dirty);
}

int eager_trespasses(struct pager *pager, struct view *view, struct pages pages,
                     host_ranges *changed)
{
    return find_changes(pager, view, pages, false, changed);
}

#ifdef __x86_64__
__attribute__((target("avx512bw"))) static void merge_masked(char *shared, const char *twin,
                                                             const char *data)
{
    for (size_t i = 0; i < MERGED_AT_ONCE; i += sizeof(__m512i)) {
        __m512i now = _mm512_loadu_si512(data + i), before = _mm512_loadu_si512(twin + i);
        _mm512_mask_storeu_epi8(shared + i, _mm512_cmpneq_epi8_mask(now, before), now);
    }
}
#endif

/* Another thread may be writing the bytes that the device did not change, so none is stored to. */
static void merge(char *shared, const char *twin, const char *data, size_t size)
{
#ifdef __x86_64__
    if (size == MERGED_AT_ONCE && __builtin_cpu_supports("avx512bw")) {
        merge_masked(shared, twin, data);
        return;
    }
#endif
    char unused[MERGED_AT_ONCE];
    char *const targets[] = {unused, shared};
    for (size_t i = 0; i < size; i++)
        targets[data[i] != twin[i]][i] = data[i];
}

void eager_store(struct view *view, uint64_t offset, const char *data, uint64_t size)
{
    for (uint64_t done = 0, step = MERGED_AT_ONCE; done < size; done += step) {
        char *twin = view->data + offset + done;
        step = size - done < step ? size - done : step;
        if (memcmp(twin, data + done, step) != 0) {
            merge(view->shared + offset + done, twin, data + done, step);
            memcpy(twin, data + done, step);
        }
    }
}

const struct backend eager_backend = {
    .name = "eager",
    .open_view = open_view,
    .close_view = close_view,
    .collect = collect,
};
