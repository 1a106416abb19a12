/* Every test runs against every pager that this machine and this user can have. */
#include "common/unit.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/paging/link.h"
#include "runtime/paging/testing.h"

#define AT(page) (BASE + (page)*PAGE)
#define OK(call) assert_int_equal(call, 0)

enum { PAGES = 1024, THREADS = 4, COUNTERS = 8, LAUNCHES = 100 };

static struct rig rig;

static void grant(uint64_t page, uint64_t count, enum host_access access)
{
    OK(pager_grant(rig.pager, AT(page), count * PAGE, access, NULL));
}

static void revoke_all(enum host_access keep)
{
    OK(pager_revoke(rig.pager, 0, UINT64_MAX, keep, NULL));
}

static void store(uint64_t address, uint64_t value)
{
    OK(pager_store(rig.pager, address, &value, sizeof value, NULL));
}

static uint64_t daemon_word(uint64_t address)
{
    const uint64_t *word = pager_data(rig.pager, address, sizeof *word, NULL);
    assert_non_null(word);
    return *word;
}

/* What pager_collect() or pager_trespasses() finds, as "FIRST+COUNT ..." in pages. */
static const char *found(__typeof__(pager_collect) *find)
{
    static char text[256];
    host_ranges ranges = {0};
    OK(find(rig.pager, 0, UINT64_MAX, &ranges, NULL));
    size_t used = 0;
    text[0] = '\0';
    VEC_EACH (range, ranges)
        if (used < sizeof text)
            used += snprintf(text + used, sizeof text - used, "%s%lu+%lu", used ? " " : "",
                             (range->address - BASE) / PAGE, range->size / PAGE);
    VEC_FREE(ranges);
    return text;
}

static void the_program_reads_what_was_stored(void)
{
    static const char *const names[] = {"module", "userfaultfd", "eager", "eager"};
    assert_string_equal(pager_name(rig.pager), names[rig.kind]);
    assert_int_equal(pager_serves_faults(rig.pager), rig.kind <= RIG_USERFAULT);
    for (uint64_t round = 1; round < 4; round++) {
        revoke_all(HOST_NONE);
        store(AT(3) + 8, round);
        store(AT(PAGES) - 8, round << 32);
        grant(0, PAGES, HOST_READ);
        assert_int_equal(rig_run(&rig, task_write_from, AT(3) + 8, 0), round);
        assert_int_equal(rig_run(&rig, task_sum, BASE, PAGES * PAGE), round + (round << 32));
    }
    assert_int_equal(rig.reads + rig.writes, 0);
    assert_string_equal(found(pager_collect), "");
}

static void writes_are_collected_once(void)
{
    grant(0, PAGES, HOST_READ);
    for (uint64_t round = 1; round < 3; round++) {
        rig_run(&rig, task_store, AT(5), round);
        rig_run(&rig, task_store, AT(6) + 16, round);
        OK(rig_run(&rig, task_read_into, AT(PAGES - 1), round + 7));
        assert_string_equal(found(pager_collect), "5+2 1023+1");
        assert_string_equal(found(pager_collect), "");
        assert_int_equal(daemon_word(AT(6) + 16), round);
        assert_int_equal(daemon_word(AT(PAGES - 1)), round + 7);
        assert_int_equal(pager_access(rig.pager, AT(5)), HOST_READ);
    }
}

static uint64_t write_odd_pages(uint64_t address, uint64_t pages)
{
    for (uint64_t page = 1; page < pages; page += 2)
        task_store(address + page * PAGE, page);
    return 0;
}

static void scattered_writes_are_all_found(void)
{
    host_ranges dirty = {0};
    grant(0, PAGES, HOST_READ);
    rig_run(&rig, write_odd_pages, BASE, PAGES);
    OK(pager_collect(rig.pager, AT(2), (PAGES - 2) * PAGE, &dirty, NULL));
    assert_int_equal(dirty.count, PAGES / 2 - 1);
    for (size_t i = 0; i < dirty.count; i++)
        assert_true(dirty.at[i].address == AT(2 * i + 3) && dirty.at[i].size == PAGE);
    assert_string_equal(found(pager_collect), "1+1");
    VEC_FREE(dirty);
}

static void a_grant_may_come_before_the_mapping(void)
{
    uint64_t offset;
    int fd = pager_add_view(rig.pager, AT(PAGES), 2 * PAGE - 100, &offset, NULL);
    store(AT(PAGES), 11);
    grant(PAGES, 1, HOST_READ);
    grant(PAGES + 1, 1, HOST_WRITE);
    rig_map(&rig, AT(PAGES), 2 * PAGE - 100, fd, offset);
    assert_int_equal(rig_run(&rig, task_load, AT(PAGES), 0), 11);
    rig_run(&rig, task_store, AT(PAGES + 1), 12);
    assert_int_equal(rig.reads + rig.writes, 0);
    assert_string_equal(found(pager_collect), "1025+1");
}

static void views_are_many_and_huge(void)
{
    const uint64_t count = 1100, huge = 1 << 20, huge_pages = (uint64_t)300 << 18;
    rig_add_view(&rig, AT(huge), huge_pages * PAGE);
    for (uint64_t i = count; i--;)
        rig_add_view(&rig, AT(PAGES + i), 1);
    grant(PAGES, count, HOST_READ);
    grant(huge + huge_pages - 1, 1, HOST_READ);
    rig_run(&rig, task_store, AT(huge + huge_pages - 1), 1);
    rig_run(&rig, task_store, AT(PAGES + 700), 1);
    rig_run(&rig, task_store, AT(PAGES + 701), 1);
    assert_string_equal(found(pager_collect), "1724+1 1725+1 79691775+1");
    assert_string_equal(found(pager_trespasses), "");
    OK(rig_run(&rig, task_unmap, AT(PAGES + 700), 1));
    pager_remove_view(rig.pager, AT(PAGES + 700));
    rig_add_view(&rig, AT(PAGES + 700), 1);
    assert_int_equal(rig_run(&rig, task_load, AT(PAGES + 700), 0), 0);
    assert_int_equal(rig_run(&rig, task_load, AT(PAGES + 701), 0), 1);
}

static void bad_ranges_are_refused(void)
{
    struct error error;
    uint64_t offset;
    assert_int_equal(pager_add_view(rig.pager, BASE - PAGE, PAGE + 1, &offset, &error), -1);
    assert_non_null(strstr(error.text, "overlaps"));
    assert_int_equal(pager_add_view(rig.pager, AT(PAGES) + 1, PAGE, &offset, NULL), -1);
    assert_int_equal(pager_add_view(rig.pager, AT(PAGES), 0, &offset, NULL), -1);
    assert_int_equal(pager_add_view(rig.pager, AT(PAGES), UINT64_MAX, &offset, NULL), -1);
    assert_int_equal(pager_add_view(rig.pager, AT(PAGES), (uint64_t)1 << 60, &offset, NULL), -1);
    assert_null(pager_data(rig.pager, AT(PAGES) - 1, 2, &error));
    assert_non_null(strstr(error.text, "not in one managed allocation"));
}

/* Returns the signal that ends a child which loads from `address`. */
static uint64_t load_in_child(uint64_t address, uint64_t argument)
{
    int status;
    pid_t child = fork();
    if (!child)
        _exit((int)task_load(address, argument));
    return waitpid(child, &status, 0) == child && WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static void a_forked_child_has_no_view(void)
{
    store(BASE, 9);
    grant(0, 1, HOST_READ);
    assert_int_equal(rig_run(&rig, load_in_child, BASE, 0), SIGSEGV);
    assert_int_equal(rig_run(&rig, load_in_child, AT(1), 0), SIGSEGV);
    assert_int_equal(rig_run(&rig, task_load, BASE, 0), 9);
}

static uint64_t leave_child(uint64_t address, uint64_t argument)
{
    (void)address;
    pid_t child = fork();
    if (!child)
        _exit((int)sleep(argument));
    return child;
}

static void the_daemon_outlives_the_program(void)
{
    grant(0, 2, HOST_WRITE);
    pid_t child = (pid_t)rig_run(&rig, leave_child, 0, 100);
    assert_true(child > 0);
    rig_begin(&rig, task_load, AT(8), 0);
    if (pager_serves_faults(rig.pager))
        rig_await_fault(&rig);
    kill(rig.program, SIGKILL);
    assert_int_equal(rig_await_death(&rig), SIGKILL);
    grant(0, 16, HOST_READ);
    found(pager_collect);
    revoke_all(HOST_NONE);
    assert_false(pager_next_fault(rig.pager, &(struct host_fault){0}));
    OK(kill(child, SIGKILL));
}

/*
 * Each thread has a word in each page, and the device has the first. In the page after them, the
 * device says when to stop, and each thread how far it counted.
 */
static void *count_up(void *first)
{
    volatile uint64_t *words = first, *stop = pointer_to(AT(COUNTERS));
    uint64_t rounds = 0;
    do {
        for (uint64_t page = 0; page < COUNTERS; page++)
            words[page * PAGE / 8]++;
    } while (++rounds, !*stop);
    words[COUNTERS * PAGE / 8] = rounds;
    return NULL;
}

static uint64_t count_in_threads(uint64_t address, uint64_t argument)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count_up, pointer_to(address + 8 * (i + 1)));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return argument;
}

/* As a fault is served: the device's page comes, unless the host's is current. */
static void fetch(char *device, uint64_t address, enum host_access access)
{
    if (pager_access(rig.pager, address) == HOST_NONE)
        OK(pager_store(rig.pager, address, device + (address - BASE), PAGE, NULL));
    OK(pager_grant(rig.pager, address, PAGE, access, NULL));
}

/* As a kernel is launched that adds 1 to the first word of each page. */
static void launch(char *device)
{
    host_ranges ranges = {0};
    OK(pager_trespasses(rig.pager, BASE, (COUNTERS + 1) * PAGE, &ranges, NULL));
    VEC_EACH (range, ranges)
        for (uint64_t done = 0; done < range->size; done += PAGE)
            fetch(device, range->address + done, HOST_WRITE);
    ranges.count = 0;
    OK(pager_collect(rig.pager, BASE, (COUNTERS + 1) * PAGE, &ranges, NULL));
    revoke_all(HOST_NONE);
    VEC_EACH (range, ranges)
        memcpy(device + (range->address - BASE),
               pager_data(rig.pager, range->address, range->size, NULL), range->size);
    VEC_FREE(ranges);
    for (uint64_t page = 0; page < COUNTERS; page++)
        ++*(uint64_t *)(device + page * PAGE);
}

static void no_write_is_lost_between_threads_and_launches(void)
{
    uint64_t *words = xcalloc(COUNTERS + 1, PAGE), *last = &words[COUNTERS * PAGE / 8], seed = 5;
    struct host_fault fault;
    rig_begin(&rig, count_in_threads, BASE, 0);
    for (unsigned i = 1; i < LAUNCHES; i++) {
        struct pollfd faults = {pager_descriptor(rig.pager), POLLIN};
        for (uint64_t turns = unit_random(&seed, 40); turns-- && poll(&faults, 1, 2) == 1;)
            if (pager_next_fault(rig.pager, &fault))
                fetch((char *)words, fault.address, fault.write ? HOST_WRITE : HOST_READ);
        launch((char *)words);
    }
    *last = 1;
    fetch((char *)words, AT(COUNTERS), HOST_READ);
    while (rig_await(&rig, &fault))
        fetch((char *)words, fault.address, fault.write ? HOST_WRITE : HOST_READ);
    launch((char *)words);
    for (uint64_t page = 0; page < COUNTERS; page++)
        for (size_t i = 0; i <= THREADS; i++)
            assert_true(last[i] && words[page * PAGE / 8 + i] == (i ? last[i] : LAUNCHES));
    free(words);
}

static void a_fault_waits_for_its_grant(void)
{
    rig_task *const tasks[] = {task_load, task_write_from, task_store, task_read_into};
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        bool write = i >= 2;
        revoke_all(HOST_NONE);
        rig_begin(&rig, tasks[i], AT(7) + 24, 50 + i);
        struct host_fault fault = rig_await_fault(&rig);
        assert_true(fault.address == AT(7) && fault.write == write);
        store(AT(7) + 24, 40 + i);
        if (write) {
            grant(7, 1, HOST_READ);
            assert_true(rig_await_fault(&rig).write);
        }
        grant(7, 1, write ? HOST_WRITE : HOST_READ);
        uint64_t result = rig_finish(&rig);
        assert_int_equal(write ? daemon_word(AT(7) + 24) : result, (write ? 50 : 40) + i);
    }
    assert_int_equal(rig.reads + rig.writes, 0);
}

static void a_loss_of_access_keeps_contents_and_dirt(void)
{
    rig_run(&rig, task_store, AT(2), 21);
    revoke_all(HOST_READ);
    assert_int_equal(rig_run(&rig, task_load, AT(2), 0), 21);
    assert_true(rig.reads == 0 && rig.writes == 1);
    rig_run(&rig, task_store, AT(2), 22);
    revoke_all(HOST_NONE);
    assert_int_equal(rig_run(&rig, task_load, AT(2), 0), 22);
    assert_true(rig.reads == 1 && rig.writes == 2);
    assert_string_equal(found(pager_collect), "2+1");
}

static uint64_t count_mappings(uint64_t address, uint64_t size)
{
    char line[512];
    uint64_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof line, maps))
        count += strtoull(line, NULL, 16) - address < size;
    return maps && fclose(maps) == 0 ? count : 0;
}

static void grants_are_batched_and_split_no_mapping(void)
{
    rig.window = 256 * PAGE;
    rig_run(&rig, task_sum, BASE, PAGES * PAGE);
    assert_int_equal(rig.reads, PAGES / 256);
    for (uint64_t page = 0; page < 90; page += 3) {
        grant(page, 1, HOST_WRITE);
        OK(pager_revoke(rig.pager, AT(page + 1), PAGE, HOST_NONE, NULL));
    }
    assert_int_equal(rig_run(&rig, count_mappings, BASE, PAGES * PAGE), 1);
}

static uint64_t advise(uint64_t address, uint64_t size)
{
    return madvise(pointer_to(address), size, MADV_RANDOM);
}

static void the_program_may_split_its_mapping(void)
{
    OK(rig_run(&rig, advise, AT(3), 2 * PAGE));
    store(AT(4), 1);
    store(AT(900), 2);
    grant(0, PAGES, HOST_READ);
    assert_int_equal(rig_run(&rig, task_sum, BASE, PAGES * PAGE), 3);
    for (uint64_t round = 1; round < 3; round++) {
        rig.window = 4 * PAGE;
        for (uint64_t page = 2; page < 6; page++)
            rig_run(&rig, task_store, AT(page), round + 1);
        assert_string_equal(found(pager_collect), "2+4");
    }
}

static void the_program_can_close_its_side(void)
{
    rig_run(&rig, task_store, BASE, 1);
    OK(shutdown(rig.channel, SHUT_WR));
    assert_int_equal(rig_await_death(&rig), 0);
}

static void a_removed_view_gives_sigbus(void)
{
    rig_run(&rig, task_load, BASE, 0);
    pager_remove_view(rig.pager, BASE);
    rig_begin(&rig, task_load, BASE, 0);
    assert_false(rig_await(&rig, &(struct host_fault){0}));
    assert_int_equal(rig_await_death(&rig), SIGBUS);
}

static void only_a_fault_notices_that_the_daemon_is_gone(void)
{
    store(BASE, 4);
    rig_run(&rig, task_load, BASE, 0);
    pager_destroy(rig.pager);
    rig.pager = NULL;
    assert_int_equal(rig_run(&rig, task_load, BASE, 0), 4);
    rig_begin(&rig, task_load, AT(1), 0);
    assert_int_equal(rig_await_death(&rig), SIGBUS);
}

static uint64_t read_or_raise(uint64_t address, uint64_t argument)
{
    return task_read_into(address, argument) == (uint64_t)-EFAULT ? raise(SIGBUS) : 0;
}

static void a_daemon_killed_during_a_fault_gives_sigbus(void)
{
    rig_task *const tasks[] = {task_load, read_or_raise};
    OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
    for (size_t i = 0; i < COUNT_OF(tasks); i++) {
        struct rig *other =
            mmap(NULL, sizeof *other, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        pid_t daemon = fork();
        if (!daemon) {
            rig_start(other, rig.kind);
            rig_add_view(other, BASE, PAGE);
            rig_begin(other, tasks[i], BASE, 0);
            rig_await_fault(other);
            raise(SIGKILL);
        }
        assert_int_equal(rig_await_death(&(struct rig){.program = daemon}), SIGKILL);
        assert_int_equal(rig_await_death(other), SIGBUS);
        munmap(other, sizeof *other);
    }
}

static void writes_without_access_are_merged(void)
{
    uint64_t page[PAGE / 8] = {0x1100, 0x22};
    grant(0, PAGES, HOST_READ);
    revoke_all(HOST_NONE);
    OK(rig_run(&rig, task_read_into, AT(9), 0x33));
    assert_string_equal(found(pager_collect), "");
    assert_string_equal(found(pager_trespasses), "9+1");
    OK(pager_store(rig.pager, AT(9), page, PAGE, NULL));
    grant(9, 1, HOST_READ);
    assert_string_equal(found(pager_trespasses), "");
    assert_string_equal(found(pager_collect), "9+1");
    assert_true(daemon_word(AT(9)) == 0x1133 && daemon_word(AT(9) + 8) == 0x22);
}

#define NAMED(function) #function, function
#define FOR_ALL(function) NAMED(function), RIG_MODULE, RIG_NO_USERFAULT
#define WITH_FAULTS(function) NAMED(function), RIG_MODULE, RIG_USERFAULT
#define EAGER(function) NAMED(function), RIG_ORDINARY_USER, RIG_NO_USERFAULT

static const struct test_case {
    const char *name;
    void (*run)(void);
    enum rig_kind first, last;
} cases[] = {
    {FOR_ALL(the_program_reads_what_was_stored)},
    {FOR_ALL(writes_are_collected_once)},
    {FOR_ALL(scattered_writes_are_all_found)},
    {FOR_ALL(a_grant_may_come_before_the_mapping)},
    {FOR_ALL(views_are_many_and_huge)},
    {FOR_ALL(bad_ranges_are_refused)},
    {FOR_ALL(a_forked_child_has_no_view)},
    {FOR_ALL(the_program_may_split_its_mapping)},
    {FOR_ALL(the_program_can_close_its_side)},
    {FOR_ALL(the_daemon_outlives_the_program)},
    {FOR_ALL(no_write_is_lost_between_threads_and_launches)},
    {WITH_FAULTS(a_fault_waits_for_its_grant)},
    {WITH_FAULTS(a_loss_of_access_keeps_contents_and_dirt)},
    {WITH_FAULTS(grants_are_batched_and_split_no_mapping)},
    {WITH_FAULTS(a_removed_view_gives_sigbus)},
    {WITH_FAULTS(only_a_fault_notices_that_the_daemon_is_gone)},
    {WITH_FAULTS(a_daemon_killed_during_a_fault_gives_sigbus)},
    {EAGER(writes_without_access_are_merged)},
};

struct instance {
    const struct test_case *test;
    enum rig_kind kind;
    char name[96];
};

static void run_instance(void **state)
{
    const struct instance *instance = *state;
    rig_start(&rig, instance->kind);
    rig_add_view(&rig, BASE, PAGES * PAGE);
    instance->test->run();
}

static int stop_rig(void **state)
{
    (void)state;
    if (rig.channel)
        rig_stop(&rig);
    rig = (struct rig){0};
    return 0;
}

/* The argument, if any, is a pattern for the names of the tests to run. */
int main(int argc, char **argv)
{
    static const char *const kinds[] = {"module", "userfaultfd", "ordinary_user", "no_userfaultfd"};
    static struct instance instances[COUNT_OF(cases) * COUNT_OF(kinds)];
    static struct CMUnitTest tests[COUNT_OF(instances)];
    size_t count = 0;
    /* cmocka's own skips are "not ok" in TAP. */
    for (enum rig_kind kind = 0; kind < COUNT_OF(kinds); kind++)
        if (rig_obstacle(kind))
            printf("# SKIP %s: %s\n", kinds[kind], rig_obstacle(kind));
    fflush(stdout);
    for (const struct test_case *test = cases; test < cases + COUNT_OF(cases); test++)
        for (enum rig_kind kind = test->first; kind <= test->last; kind++) {
            if (rig_obstacle(kind))
                continue;
            struct instance *instance = &instances[count];
            *instance = (struct instance){test, kind};
            snprintf(instance->name, sizeof instance->name, "%s:%s", kinds[kind], test->name);
            tests[count++] =
                (struct CMUnitTest){instance->name, run_instance, NULL, stop_rig, instance};
        }
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return _cmocka_run_group_tests("pager", tests, count, NULL, NULL);
}
