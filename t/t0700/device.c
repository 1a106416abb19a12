/* Tests of /dev/rhac itself, for root in a guest. */
#include "common/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <linux/if_xdp.h>

#include "driver/rhac.h"

#define OK(call) assert_int_equal(call, 0)
#define REFUSED(code, call) assert_int_equal((long)(call) == -1 ? errno : 0, code)

enum { PAGE = 4096, PAGES = 1024, ALICE = 1001, BOB = 1002, ADDRESS = 1 << 30 };

/* One process plays both the daemon and the program. */
struct setup {
    int job, pager;
    unsigned view;
    volatile char *program, *daemon;
};

static int open_job(uid_t uid, uint64_t id, uint64_t quota)
{
    int job = open("/dev/rhac", O_RDWR);
    OK(ioctl(job, RHAC_GRANT, &(struct rhac_grant){RHAC_VERSION, uid, id, quota}));
    return job;
}

static int open_pager(int job)
{
    return ioctl(job, RHAC_OPEN_PAGER, &(struct rhac_open_pager){RHAC_VERSION});
}

static int add_view(int pager, uint64_t address, uint64_t size)
{
    return ioctl(pager, RHAC_ADD_VIEW, &(struct rhac_add_view){address, size});
}

static int open_view(const struct setup *s, unsigned flags)
{
    return ioctl(s->pager, RHAC_OPEN_VIEW, &(struct rhac_view_id){s->view, flags});
}

static char *map_view(const struct setup *s, unsigned flags)
{
    int fd = open_view(s, flags);
    char *data = mmap(NULL, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_ptr_not_equal(data, MAP_FAILED);
    close(fd);
    return data;
}

static struct setup set_up(int job)
{
    struct setup s = {job, open_pager(job)};
    s.view = add_view(s.pager, ADDRESS, PAGES * PAGE);
    s.program = map_view(&s, 0);
    s.daemon = map_view(&s, RHAC_VIEW_DAEMON);
    return s;
}

static void tear_down(const struct setup *s)
{
    munmap((void *)s->program, PAGES * PAGE);
    munmap((void *)s->daemon, PAGES * PAGE);
    close(s->pager);
    close(s->job);
}

static int raise_to(const struct setup *s, unsigned access, uint64_t first, uint64_t end)
{
    return ioctl(s->pager, RHAC_RAISE, &(struct rhac_access){s->view, access, first, end});
}

static int collect(const struct setup *s, struct rhac_run *runs, unsigned capacity)
{
    return ioctl(s->pager, RHAC_COLLECT,
                 &(struct rhac_collect){s->view, capacity, 0, PAGES, (uintptr_t)runs});
}

static struct rhac_counters counters(int job)
{
    struct rhac_counters now = {0};
    OK(ioctl(job, RHAC_COUNTERS, &now));
    return now;
}

static void await_fault(const struct setup *s)
{
    assert_int_equal(poll(&(struct pollfd){s->pager, POLLIN}, 1, 60000), 1);
}

static void one_fault_maps_many_pages(void **state)
{
    (void)state;
    struct setup s = set_up(open_job(0, 1, 0));
    OK(raise_to(&s, RHAC_READ, 0, PAGES));
    s.daemon[700 * PAGE] = 7;
    for (size_t page = 0; page < PAGES; page++)
        assert_int_equal(s.program[page * PAGE], page == 700 ? 7 : 0);
    struct rhac_counters now = counters(s.job);
    assert_true(now.faults == 2 && now.mapped == PAGES && now.waits == 0);

    char path[64], text[1024] = "";
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", s.job);
    int info = open(path, O_RDONLY);
    assert_true(read(info, text, sizeof text - 1) > 0 && close(info) == 0);
    assert_non_null(strstr(text, "rhac-resident:\t4194304\n"));
    tear_down(&s);
}

static void only_written_pages_are_dirty(void **state)
{
    (void)state;
    struct setup s = set_up(open_job(0, 1, 0));
    struct rhac_run runs[2] = {0};
    OK(raise_to(&s, RHAC_WRITE, 0, PAGES));
    for (int round = 0; round < 2; round++) {
        s.daemon[0] = s.program[PAGE];
        s.program[3 * PAGE] = s.program[4 * PAGE] = s.program[9 * PAGE] = 1;
        OK(mprotect((void *)s.program, PAGES * PAGE, PROT_READ));
        OK(mprotect((void *)s.program, PAGES * PAGE, PROT_READ | PROT_WRITE));
        REFUSED(EFAULT, collect(&s, NULL, 2));
        assert_true(collect(&s, runs, 1) == 1 && runs[0].first == 3 && runs[0].end == 5);
        assert_true(collect(&s, runs, 2) == 1 && runs[0].first == 9 && runs[0].end == 10);
        OK(collect(&s, runs, 2));
    }
    assert_int_equal(counters(s.job).collected, 6);
    tear_down(&s);
}

/* An XDP socket, never bound, takes the same long-term pins as a GPU's driver. */
static void the_daemons_pages_can_be_pinned(void **state)
{
    (void)state;
    struct setup s = set_up(open_job(0, 1, 0));
    int pinner = socket(AF_XDP, SOCK_RAW, 0);
    struct xdp_umem_reg whole;
    memset(&whole, 0, sizeof whole);
    whole.addr = (uintptr_t)s.daemon, whole.len = PAGES * PAGE, whole.chunk_size = PAGE;
    OK(setsockopt(pinner, SOL_XDP, XDP_UMEM_REG, &whole, sizeof whole));
    assert_int_equal(counters(s.job).resident, PAGES * PAGE);
    tear_down(&s);
    close(pinner);
}

static void *write_through_pin(void *address)
{
    struct iovec from = {"x", 1}, to = {address, 1};
    return process_vm_writev(getpid(), &from, 1, &to, 1, 0) == 1 ? address : NULL;
}

static void a_waiting_pin_does_not_stop_mmap(void **state)
{
    (void)state;
    struct setup s = set_up(open_job(0, 1, 0));
    struct rhac_fault fault = {0};
    struct rhac_run run = {0};
    pthread_t thread;
    void *result;
    OK(pthread_create(&thread, NULL, write_through_pin, (char *)s.program + 5 * PAGE));
    await_fault(&s);
    REFUSED(EFAULT, syscall(SYS_read, s.pager, NULL, sizeof fault));
    assert_int_equal(read(s.pager, &fault, sizeof fault), sizeof fault);
    assert_true(fault.address == ADDRESS + 5 * PAGE && fault.access == RHAC_WRITE);
    OK(munmap(map_view(&s, 0), PAGES * PAGE));
    OK(raise_to(&s, RHAC_WRITE, 5, 6));
    OK(pthread_join(thread, &result));
    assert_true(result && s.daemon[5 * PAGE] == 'x');
    assert_true(collect(&s, &run, 1) == 1 && run.first == 5 && run.end == 6);
    tear_down(&s);
}

static void a_waiting_fault_can_be_killed(void **state)
{
    (void)state;
    struct setup s = set_up(open_job(0, 1, 0));
    int zero = open("/dev/zero", O_RDONLY), memory, status;
    for (int way = 0; way < 3; way++) {
        pid_t child = fork();
        if (!child) {
            char *data = map_view(&s, 0), byte;
            memory = open("/proc/self/mem", O_RDONLY);
            _exit(way == 0   ? *data
                  : way == 1 ? (int)read(zero, data, 1)
                             : (int)pread(memory, &byte, 1, (off_t)data));
        }
        await_fault(&s);
        OK(kill(child, SIGTERM));
        assert_true(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGTERM);
        REFUSED(EAGAIN, read(s.pager, &(struct rhac_fault){0}, sizeof(struct rhac_fault)));
    }
    close(zero);
    tear_down(&s);
}

static void a_job_stays_within_its_quota(void **state)
{
    (void)state;
    struct setup first = set_up(open_job(0, 5, 10 * PAGE)), step = set_up(open_job(0, 5, 0));
    struct setup other = set_up(open_job(0, 2, 10 * PAGE));
    OK(raise_to(&first, RHAC_READ, 0, 6));
    OK(raise_to(&first, RHAC_WRITE, 0, 6));
    OK(raise_to(&step, RHAC_NONE, 0, 4));
    REFUSED(EDQUOT, raise_to(&step, RHAC_READ, 0, 5));
    REFUSED(EFAULT, getcwd((char *)step.daemon + 4 * PAGE, PAGE) ? 0 : -1);
    OK(raise_to(&other, RHAC_READ, 0, 10));
    tear_down(&first);
    OK(raise_to(&step, RHAC_READ, 0, 5));
    struct rhac_counters now = counters(step.job);
    assert_true(now.quota == 10 * PAGE && now.resident == 5 * PAGE && now.peak == 10 * PAGE);
    tear_down(&step);
    tear_down(&other);
}

static void set_parameter(const char *name, const char *value)
{
    char path[96];
    snprintf(path, sizeof path, "/sys/module/rhac/parameters/%s", name);
    int fd = open(path, O_WRONLY);
    assert_true(write(fd, value, strlen(value)) > 0 && close(fd) == 0);
}

static void the_parameters_are_limits(void **state)
{
    (void)state;
    set_parameter("quota_mb", "2");
    set_parameter("max_views", "1");
    struct setup s = set_up(open_job(0, 3, UINT64_MAX));
    assert_int_equal(counters(s.job).quota, 2 << 20);
    REFUSED(EDQUOT, add_view(s.pager, 0, PAGE));
    set_parameter("quota_mb", "0");
    set_parameter("max_views", "65536");
    tear_down(&s);
}

static void all_is_freed_with_the_last_holder(void **state)
{
    (void)state;
    int watcher = open_job(0, 4, 0);
    struct setup s = set_up(open_job(0, 4, 0));
    OK(raise_to(&s, RHAC_WRITE, 0, PAGES));
    s.program[0] = 3;
    OK(close(s.pager) | close(s.job) | munmap((void *)s.daemon, PAGES * PAGE));
    assert_true(s.program[0] == 3 && counters(watcher).resident == PAGES * PAGE);
    OK(munmap((void *)s.program, PAGES * PAGE));
    assert_true(counters(watcher).resident == 0 && counters(watcher).views == 0);
    close(watcher);
}

static void two_users_are_kept_apart(void **state)
{
    (void)state;
    int alices = open_job(ALICE, 1, 0), bobs = open_job(BOB, 1, 0);
    int ungranted = open("/dev/rhac", O_RDWR);
    OK(seteuid(ALICE));
    struct setup alice = set_up(alices);
    int view = open_view(&alice, 0);
    alice.daemon[0] = 'a';

    OK(seteuid(0) | seteuid(BOB));
    REFUSED(EACCES, open("/dev/rhac", O_RDWR));
    REFUSED(EPERM, ioctl(ungranted, RHAC_GRANT, &(struct rhac_grant){RHAC_VERSION, BOB}));
    REFUSED(EACCES, open_pager(ungranted));
    REFUSED(EACCES, open_pager(alices));
    REFUSED(EACCES, ioctl(alices, RHAC_COUNTERS, &(struct rhac_counters){0}));
    REFUSED(EACCES, open_view(&alice, RHAC_VIEW_DAEMON));
    REFUSED(EACCES, raise_to(&alice, RHAC_READ, 0, 1));
    REFUSED(EACCES, read(alice.pager, &(struct rhac_fault){0}, sizeof(struct rhac_fault)));
    REFUSED(EACCES, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, view, 0));
    struct setup bob = set_up(bobs);
    assert_true(bob.view == alice.view && counters(bobs).resident == 0 && bob.daemon[0] == 0);
    OK(seteuid(0));
    OK(close(view) | close(ungranted));
    tear_down(&alice);
    tear_down(&bob);
}

static void bad_requests_to_a_job_are_refused(void **state)
{
    (void)state;
    int job = open("/dev/rhac", O_RDWR);
    REFUSED(EACCES, ioctl(job, RHAC_COUNTERS, &(struct rhac_counters){0}));
    REFUSED(EFAULT, ioctl(job, RHAC_GRANT, NULL));
    REFUSED(EPROTO, ioctl(job, RHAC_GRANT, &(struct rhac_grant){RHAC_VERSION + 1}));
    REFUSED(EINVAL, ioctl(job, RHAC_GRANT, &(struct rhac_grant){RHAC_VERSION, UINT32_MAX}));
    OK(ioctl(job, RHAC_GRANT, &(struct rhac_grant){RHAC_VERSION}));
    REFUSED(EBUSY, ioctl(job, RHAC_GRANT, &(struct rhac_grant){RHAC_VERSION, BOB}));
    REFUSED(EFAULT, ioctl(job, RHAC_COUNTERS, NULL));
    REFUSED(EFAULT, ioctl(job, RHAC_OPEN_PAGER, NULL));
    REFUSED(EPROTO, ioctl(job, RHAC_OPEN_PAGER, &(struct rhac_open_pager){0}));
    REFUSED(EINVAL, ioctl(job, RHAC_OPEN_PAGER, &(struct rhac_open_pager){RHAC_VERSION, 1}));
    REFUSED(ENOTTY, add_view(job, 0, PAGE));
    REFUSED(ENODEV, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, job, 0));
    close(job);
}

static void bad_requests_to_a_pager_are_refused(void **state)
{
    (void)state;
    static const unsigned long commands[] = {RHAC_ADD_VIEW, RHAC_OPEN_VIEW, RHAC_REMOVE_VIEW,
                                             RHAC_RAISE,    RHAC_LOWER,     RHAC_COLLECT};
    static const uint64_t views[][2] = {
        {0, 0}, {1, PAGE}, {0, PAGE + 1}, {0, 1ULL << 62}, {0ULL - PAGE, 2 * PAGE}};
    static const struct rhac_run ranges[] = {{0, 0}, {2, 1}, {0, PAGES + 1}, {1, UINT64_MAX}};
    struct setup s = set_up(open_job(0, 1, 0)), absent = s;
    struct rhac_run run;
    absent.view++;
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
        REFUSED(EFAULT, ioctl(s.pager, commands[i], NULL));
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        REFUSED(EINVAL, add_view(s.pager, views[i][0], views[i][1]));
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        uint64_t first = ranges[i].first, end = ranges[i].end;
        REFUSED(EINVAL, raise_to(&s, RHAC_READ, first, end));
        REFUSED(EINVAL, ioctl(s.pager, RHAC_LOWER, &(struct rhac_access){s.view, 0, first, end}));
        REFUSED(EINVAL,
                ioctl(s.pager, RHAC_COLLECT, &(struct rhac_collect){s.view, 1, first, end}));
    }
    REFUSED(ENOTTY, open_pager(s.pager));
    REFUSED(EINVAL, read(s.pager, &run, 1));
    REFUSED(EINVAL, raise_to(&s, RHAC_WRITE + 1, 0, 1));
    REFUSED(EINVAL, ioctl(s.pager, RHAC_LOWER, &(struct rhac_access){s.view, RHAC_WRITE, 0, 1}));
    REFUSED(EINVAL, collect(&s, &run, 0));
    REFUSED(EINVAL, collect(&s, &run, RHAC_MAX_RUNS + 1));
    REFUSED(EINVAL, open_view(&s, 2));
    REFUSED(EINVAL, ioctl(s.pager, RHAC_REMOVE_VIEW, &(struct rhac_view_id){s.view, 1}));
    REFUSED(ENOENT, ioctl(s.pager, RHAC_REMOVE_VIEW, &(struct rhac_view_id){absent.view}));
    REFUSED(ENOENT, open_view(&absent, 0));
    REFUSED(ENOENT, raise_to(&absent, RHAC_READ, 0, 1));
    REFUSED(ENOENT, collect(&absent, &run, 1));

    int view = open_view(&s, 0);
    REFUSED(EINVAL, mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, view, 0));
    REFUSED(EINVAL, mmap(NULL, PAGES * PAGE, PROT_READ, MAP_SHARED, view, PAGE));
    REFUSED(EINVAL, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, view, 2 * PAGES * PAGE));
    REFUSED(EFAULT, mremap((void *)s.program, PAGES * PAGE, 2 * PAGES * PAGE, MREMAP_MAYMOVE));
    close(view);
    tear_down(&s);
}

/* Loads the module, uses it and unloads it, again and again. */
static int cycle(const char *path, long times)
{
    for (int file = open(path, O_RDONLY); times > 0; times--) {
        OK(lseek(file, 0, SEEK_SET) | syscall(SYS_finit_module, file, "", 0));
        struct setup s = set_up(open_job(0, 1, 0));
        OK(raise_to(&s, RHAC_WRITE, 0, 4));
        s.program[PAGE] = 5;
        assert_int_equal(s.daemon[PAGE], 5);
        tear_down(&s);
        OK(syscall(SYS_delete_module, "rhac", O_NONBLOCK));
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "--cycle") == 0)
        return cycle(argv[2], strtol(argv[3], NULL, 10));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_fault_maps_many_pages),
        cmocka_unit_test(only_written_pages_are_dirty),
        cmocka_unit_test(the_daemons_pages_can_be_pinned),
        cmocka_unit_test(a_waiting_pin_does_not_stop_mmap),
        cmocka_unit_test(a_waiting_fault_can_be_killed),
        cmocka_unit_test(a_job_stays_within_its_quota),
        cmocka_unit_test(the_parameters_are_limits),
        cmocka_unit_test(all_is_freed_with_the_last_holder),
        cmocka_unit_test(two_users_are_kept_apart),
        cmocka_unit_test(bad_requests_to_a_job_are_refused),
        cmocka_unit_test(bad_requests_to_a_pager_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
