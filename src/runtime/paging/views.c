#include "runtime/paging/views.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/alloc.h"
#include "runtime/channel/channel.h"
#include "runtime/paging/link.h"

#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

struct views {
    enum link_offer offer;
    int link;
    /* While this is open, the daemon's death cannot lay the file's stale pages bare. */
    int faults;
    pid_t thread_owner; /* 0 until the thread runs */
    pthread_t thread;
    int stop;                   /* tells it to end */
    _Atomic uint64_t low, high; /* around all that was ever mapped */
};

static int with_features(int fd, uint64_t features)
{
    if (fd < 0 || ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API, features}) == 0)
        return fd;
    close(fd);
    return -1;
}

static int open_userfault(void)
{
    int flags = O_CLOEXEC | O_NONBLOCK, fd = (int)syscall(SYS_userfaultfd, flags);
    /* An administrator may give the device to those whom the system call refuses. */
    int device = fd < 0 && errno == EPERM ? open("/dev/userfaultfd", O_RDWR | O_CLOEXEC) : -1;
    if (device >= 0) {
        fd = ioctl(device, USERFAULTFD_IOC_NEW, flags);
        close(device);
    }
    return with_features(fd, UFFD_FEATURE_MISSING_SHMEM | UFFD_FEATURE_MINOR_SHMEM |
                                 UFFD_FEATURE_WP_HUGETLBFS_SHMEM);
}

/* Returns the descriptor that goes with the offer. */
static int choose_offer(struct views *views)
{
    views->offer = OFFER_FAULTS;
    if ((views->faults = open_userfault()) >= 0)
        return views->faults;
    views->faults = with_features((int)syscall(SYS_userfaultfd, O_CLOEXEC | UFFD_USER_MODE_ONLY),
                                  UFFD_FEATURE_WP_ASYNC | UFFD_FEATURE_WP_HUGETLBFS_SHMEM);
    int pagemap = views->faults < 0 ? -1 : open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    views->offer = pagemap < 0 ? OFFER_NOTHING : OFFER_PAGEMAP;
    return pagemap;
}

struct views *views_open(int *link, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        fail(error, "cannot make a socket for managed memory: %s", strerror(errno));
        return NULL;
    }
    struct views *views = xcalloc(1, sizeof *views);
    views->link = ends[0];
    views->low = UINT64_MAX;
    int fd = choose_offer(views);
    int result = channel_send(views->link, &views->offer, sizeof views->offer, NULL, 0, fd);
    if (result < 0)
        fail(error, "cannot offer the daemon managed memory: %s", strerror(errno));
    if (views->offer == OFFER_PAGEMAP)
        close(fd);
    if (result < 0) {
        close(ends[1]);
        views_close(views);
        return NULL;
    }
    *link = ends[1];
    return views;
}

void views_close(struct views *views)
{
    if (!views)
        return;
    if (views->thread_owner == getpid()) {
        eventfd_write(views->stop, 1);
        shutdown(views->link, SHUT_RDWR);
        pthread_join(views->thread, NULL);
    }
    if (views->thread_owner)
        close(views->stop);
    close(views->link);
    if (views->faults >= 0)
        close(views->faults);
    free(views);
}

/* It takes no lock, since the thread that faulted may hold any. */
static _Noreturn void end_program(const char *message)
{
    sigset_t bus;
    (void)!write(STDERR_FILENO, message, strlen(message));
    sigemptyset(&bus);
    sigaddset(&bus, SIGBUS);
    signal(SIGBUS, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &bus, NULL);
    raise(SIGBUS);
    _exit(128 + SIGBUS);
}

static void *obey(void *argument)
{
    struct views *views = argument;
    struct link_order order;
    while (channel_receive(views->link, &order, sizeof order, NULL, 0, NULL) == 0) {
        if (order.kind == ORDER_END)
            end_program("rhac: the program touched managed memory that rhacd cannot give it\n");
        int result = madvise(pointer_to(order.address), order.size, MADV_DONTNEED_LOCKED);
        result = result < 0 && errno != ENOMEM ? errno : 0;
        channel_send(views->link, &result, sizeof result, NULL, 0, -1);
    }
    /* Faults that the daemon had read show up again once they are woken. */
    uint64_t low = views->low;
    ioctl(views->faults, UFFDIO_WAKE, &(struct uffdio_range){low, views->high - low});
    struct pollfd fds[] = {{views->stop, POLLIN}, {views->faults, POLLIN}};
    TEMP_FAILURE_RETRY(poll(fds, COUNT_OF(fds), -1));
    if (fds[0].revents == POLLIN)
        return NULL;
    sleep(1); /* the supervisor says which rank has failed, and ends the program meanwhile */
    end_program("rhac: the program touched managed memory, but rhacd is gone\n");
}

static int start_thread(struct views *views)
{
    if ((views->stop = eventfd(0, EFD_CLOEXEC)) < 0)
        return -1;
    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int result = pthread_create(&views->thread, NULL, obey, views);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (result) {
        close(views->stop);
        errno = result;
        return -1;
    }
    pthread_setname_np(views->thread, "rhac-views");
    views->thread_owner = getpid();
    return 0;
}

static int watch(struct views *views, uint64_t address, uint64_t size)
{
    struct uffdio_register request = {{address, size}, UFFDIO_REGISTER_MODE_WP};
    if (views->offer == OFFER_NOTHING)
        return 0;
    if (views->offer == OFFER_FAULTS) {
        request.mode |= UFFDIO_REGISTER_MODE_MISSING | UFFDIO_REGISTER_MODE_MINOR;
        views->low = address < views->low ? address : views->low;
        views->high = address + size > views->high ? address + size : views->high;
        if (!views->thread_owner && start_thread(views) < 0)
            return -1;
    }
    return ioctl(views->faults, UFFDIO_REGISTER, &request);
}

int views_map(struct views *views, uint64_t address, uint64_t size, int fd, uint64_t offset,
              struct error *error)
{
    uint64_t page_size = sysconf(_SC_PAGESIZE);
    size = (size + page_size - 1) & ~(page_size - 1);
    void *start = pointer_to(address);
    bool is_module = fcntl(fd, F_GET_SEALS) < 0;
    /* It starts inaccessible, or mlockall() would fill it before it is watched. */
    if (mmap(start, size, PROT_NONE, MAP_SHARED | MAP_FIXED, fd, (off_t)offset) != MAP_FAILED &&
        madvise(start, size, MADV_DONTFORK) == 0 && madvise(start, size, MADV_DONTDUMP) == 0 &&
        (is_module || watch(views, address, size) == 0) &&
        mprotect(start, size, PROT_READ | PROT_WRITE) == 0)
        return 0;
    fail(error, "cannot map %" PRIu64 " bytes of managed memory at %#" PRIx64 ": %s", size, address,
         strerror(errno));
    views_unmap(address, size, NULL);
    return -1;
}

int views_unmap(uint64_t address, uint64_t size, struct error *error)
{
    if (mmap(pointer_to(address), size, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == MAP_FAILED)
        return fail(error, "cannot unmap managed memory at %#" PRIx64 ": %s", address,
                    strerror(errno));
    return 0;
}
