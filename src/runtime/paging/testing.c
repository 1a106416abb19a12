#include "runtime/paging/testing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver/rhac.h"
#include "runtime/channel/channel.h"
#include "runtime/paging/link.h"

#define MUST(condition) \
    ((condition) ? (void)0 : log_fatal("line %d: %s: %s", __LINE__, #condition, strerror(errno)))

enum { PATIENCE_MILLISECONDS = 60000 };

struct request {
    rig_task *task; /* NULL to map a view */
    uint64_t address, argument, offset;
};

static bool has_full_userfault(void)
{
    int fd = (int)syscall(SYS_userfaultfd, 0);
    uint64_t features = UFFD_FEATURE_MINOR_SHMEM | UFFD_FEATURE_WP_HUGETLBFS_SHMEM;
    bool works = fd >= 0 && ioctl(fd, UFFDIO_API, &(struct uffdio_api){UFFD_API, features}) == 0;
    if (fd >= 0)
        close(fd);
    return works;
}

const char *rig_obstacle(enum rig_kind kind)
{
    if (sysconf(_SC_PAGESIZE) != PAGE)
        return "pages are not of 4 KiB";
    if (kind == RIG_MODULE && (geteuid() != 0 || access("/dev/rhac", W_OK) < 0))
        return "it needs root and a loaded rhac.ko";
    if (kind == RIG_USERFAULT && !has_full_userfault())
        return "userfaultfd does not give this user the faults of system calls";
    if (kind != RIG_ORDINARY_USER)
        return NULL;
    char setting = '0';
    int fd = open("/proc/sys/vm/unprivileged_userfaultfd", O_RDONLY);
    MUST(fd < 0 || (read(fd, &setting, 1) == 1 && close(fd) == 0));
    bool has_device = geteuid() != 0 && access("/dev/userfaultfd", W_OK) == 0;
    return setting != '0' || has_device ? "ordinary users have all of userfaultfd" : NULL;
}

static void forbid_userfault(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    MUST(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    MUST(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
               &(struct sock_fprog){COUNT_OF(filter), filter}) == 0);
}

static _Noreturn void be_program(int channel, enum rig_kind kind)
{
    signal(SIGBUS, SIG_DFL);
    signal(SIGSEGV, SIG_DFL);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    if (kind == RIG_ORDINARY_USER && geteuid() == 0)
        MUST(setuid(NOBODY) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0);
    if (kind == RIG_NO_USERFAULT)
        forbid_userfault();
    struct error error;
    struct request request = {0};
    int fd;
    struct views *views = views_open(&fd, &error);
    MUST(views && channel_send(channel, &request, sizeof request, NULL, 0, fd) == 0);
    close(fd);
    while (channel_receive(channel, &request, sizeof request, NULL, 0, &fd) == 0) {
        uint64_t result = 0;
        if (request.task)
            result = request.task(request.address, request.argument);
        else if (views_map(views, request.address, request.argument, fd, request.offset, &error))
            log_fatal("%s", error.text);
        if (fd >= 0)
            close(fd);
        channel_send(channel, &result, sizeof result, NULL, 0, -1);
    }
    views_close(views);
    _exit(0);
}

void rig_start(struct rig *rig, enum rig_kind kind)
{
    int ends[2], link;
    *rig = (struct rig){.kind = kind, .job = -1, .window = PAGE};
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0);
    pid_t child = fork();
    MUST(child >= 0);
    close(ends[child ? 1 : 0]);
    if (!child)
        be_program(ends[1], kind);
    rig->program = child;
    rig->channel = ends[0];
    if (kind == RIG_MODULE) {
        rig->job = open("/dev/rhac", O_RDWR);
        MUST(ioctl(rig->job, RHAC_GRANT, &(struct rhac_grant){RHAC_VERSION, 0, rig->program}) == 0);
    }
    struct request request;
    struct error error;
    MUST(channel_receive(rig->channel, &request, sizeof request, NULL, 0, &link) == 0);
    if (!(rig->pager = pager_create(link, rig->job, &error)))
        log_fatal("%s", error.text);
}

void rig_stop(struct rig *rig)
{
    if (rig->program) {
        kill(rig->program, SIGKILL);
        rig_await_death(rig);
    }
    pager_destroy(rig->pager);
    close(rig->channel);
    if (rig->job >= 0)
        close(rig->job);
}

void rig_map(struct rig *rig, uint64_t address, uint64_t size, int fd, uint64_t offset)
{
    struct request request = {NULL, address, size, offset};
    MUST(channel_send(rig->channel, &request, sizeof request, NULL, 0, fd) == 0);
    close(fd);
    rig_finish(rig);
}

void rig_add_view(struct rig *rig, uint64_t address, uint64_t size)
{
    struct error error;
    uint64_t offset;
    int fd = pager_add_view(rig->pager, address, size, &offset, &error);
    if (fd < 0)
        log_fatal("%s", error.text);
    rig_map(rig, address, size, fd, offset);
}

void rig_begin(struct rig *rig, rig_task *task, uint64_t address, uint64_t argument)
{
    struct request request = {task, address, argument};
    MUST(channel_send(rig->channel, &request, sizeof request, NULL, 0, -1) == 0);
}

bool rig_await(struct rig *rig, struct host_fault *fault)
{
    int faults = rig->pager ? pager_descriptor(rig->pager) : -1;
    while (faults < 0 || !pager_next_fault(rig->pager, fault)) {
        struct pollfd fds[] = {{rig->channel, POLLIN}, {faults, POLLIN}};
        MUST(poll(fds, 2, PATIENCE_MILLISECONDS) > 0);
        if (fds[0].revents)
            return false;
    }
    return true;
}

struct host_fault rig_await_fault(struct rig *rig)
{
    struct host_fault fault;
    MUST(rig_await(rig, &fault));
    return fault;
}

uint64_t rig_finish(struct rig *rig)
{
    struct host_fault fault;
    struct error error;
    while (rig_await(rig, &fault)) {
        ++*(fault.write ? &rig->writes : &rig->reads);
        if (pager_grant(rig->pager, fault.address, rig->window,
                        fault.write ? HOST_WRITE : HOST_READ, &error))
            log_fatal("%s", error.text);
    }
    uint64_t result;
    MUST(channel_receive(rig->channel, &result, sizeof result, NULL, 0, NULL) == 0);
    return result;
}

uint64_t rig_run(struct rig *rig, rig_task *task, uint64_t address, uint64_t argument)
{
    rig_begin(rig, task, address, argument);
    return rig_finish(rig);
}

int rig_await_death(struct rig *rig)
{
    int status;
    alarm(PATIENCE_MILLISECONDS / 1000);
    MUST(waitpid(rig->program, &status, 0) == rig->program);
    alarm(0);
    rig->program = 0;
    return WIFSIGNALED(status) ? WTERMSIG(status) : -WEXITSTATUS(status);
}

uint64_t task_load(uint64_t address, uint64_t argument)
{
    (void)argument;
    return *(volatile uint64_t *)pointer_to(address);
}

uint64_t task_store(uint64_t address, uint64_t argument)
{
    return *(volatile uint64_t *)pointer_to(address) = argument;
}

uint64_t task_sum(uint64_t address, uint64_t argument)
{
    const uint64_t *words = pointer_to(address);
    uint64_t sum = 0;
    for (uint64_t i = 0; i < argument / sizeof *words; i++)
        sum += words[i];
    return sum;
}

uint64_t task_unmap(uint64_t address, uint64_t argument)
{
    return views_unmap(address, argument, NULL);
}

static uint64_t through_pipe(const void *from, void *to)
{
    int ends[2];
    MUST(pipe(ends) == 0);
    uint64_t result = write(ends[1], from, 8) == 8 && read(ends[0], to, 8) == 8 ? 0 : -errno;
    close(ends[0]);
    close(ends[1]);
    return result;
}

uint64_t task_read_into(uint64_t address, uint64_t argument)
{
    return through_pipe(&argument, pointer_to(address));
}

uint64_t task_write_from(uint64_t address, uint64_t argument)
{
    uint64_t result = through_pipe(pointer_to(address), &argument);
    return result ? result : argument;
}
