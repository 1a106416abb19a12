#include "runtime/paging/backend.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct host_range view_range(const struct pager *pager, const struct view *view, struct pages pages)
{
    return (struct host_range){view->address + pages.first * pager->page_size,
                               (pages.end - pages.first) * pager->page_size};
}

void view_report(const struct pager *pager, const struct view *view, struct pages pages,
                 host_ranges *ranges)
{
    struct host_range range = view_range(pager, view, pages);
    if (pages.first && ranges->count &&
        VEC_LAST(*ranges).address + VEC_LAST(*ranges).size == range.address)
        VEC_LAST(*ranges).size += range.size;
    else
        VEC_PUSH(*ranges, range);
}

char *map_for_daemon(int fd, uint64_t offset, uint64_t size)
{
    int flags = MAP_NORESERVE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
    char *data = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, (off_t)offset);
    if (data == MAP_FAILED)
        return NULL;
    madvise(data, size, MADV_DONTFORK);
    madvise(data, size, MADV_DONTDUMP);
    return data;
}

int resize_file(int fd, uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    return ftruncate(fd, (off_t)size);
}

int discard_descriptor(int fd)
{
    int saved = errno;
    if (fd >= 0)
        close(fd);
    errno = saved;
    return -1;
}
