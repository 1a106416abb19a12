#include "runtime/client/copiers.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "common/alloc.h"
#include "common/unit.h"

enum { ROOM = 8 << 20 };

static struct copiers copiers;

static struct copy_side random_side(uint64_t *seed, const struct copy *shape, const char *bytes)
{
    uint64_t pitch = shape->width + unit_random(seed, 2) * unit_random(seed, 9);
    return (struct copy_side){(uintptr_t)bytes + unit_random(seed, 64), pitch,
                              pitch * (shape->height + unit_random(seed, 2))};
}

static void copy_plainly(const struct copy *copy, ptrdiff_t shift)
{
    for (uint64_t z = 0; z < copy->depth; z++)
        for (uint64_t y = 0; y < copy->height; y++)
            memcpy((char *)copy->to.start + shift + z * copy->to.slice + y * copy->to.pitch,
                   (char *)copy->from.start + z * copy->from.slice + y * copy->from.pitch,
                   copy->width);
}

static void rows_of_any_shape_arrive_and_their_gaps_stay(void **state)
{
    (void)state;
    uint64_t seed = 1;
    char *from = xcalloc(ROOM, 1), *to = xcalloc(2, ROOM);
    for (size_t i = 0; i < ROOM; i++)
        from[i] = (char)unit_random(&seed, 256);
    for (int round = 0; round < 100; round++) {
        struct copy copy = {.height = 1 + unit_random(&seed, 2) * unit_random(&seed, 300),
                            .depth = 1 + unit_random(&seed, 4)};
        copy.width = 1 + unit_random(&seed, ROOM / 4 / copy.height / copy.depth);
        copy.from = random_side(&seed, &copy, from);
        copy.to = random_side(&seed, &copy, to);
        if (round % 3 == 0)
            copiers_wake(&copiers);
        copiers_copy(&copiers, &copy);
        copy_plainly(&copy, ROOM);
        assert_int_equal(memcmp(to, to + ROOM, ROOM), 0);
    }
    free(from);
    free(to);
}

static void open_page(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)context;
    mprotect((void *)((uintptr_t)info->si_addr / 4096 * 4096), 4096, PROT_READ | PROT_WRITE);
}

static void the_programs_handler_opens_its_protected_pages(void **state)
{
    (void)state;
    char *from = memset(xcalloc(ROOM, 1), 7, ROOM);
    char *to = mmap(NULL, ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO},
              &before);
    copiers_copy(&copiers, &(struct copy){.width = ROOM, 1, 1, {(uintptr_t)to}, {(uintptr_t)from}});
    sigaction(SIGSEGV, &before, NULL);
    assert_int_equal(memcmp(to, from, ROOM), 0);
    munmap(to, ROOM);
    free(from);
}

static void few_processors_get_no_thread(void **state)
{
    (void)state;
    assert_int_equal(copiers_wanted(1), 0);
    assert_int_equal(copiers_wanted(7), 0);
    assert_int_equal(copiers_wanted(8), 1);
    assert_int_equal(copiers_wanted(16), 3);
    assert_int_equal(copiers_wanted(256), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_of_any_shape_arrive_and_their_gaps_stay),
        cmocka_unit_test(the_programs_handler_opens_its_protected_pages),
        cmocka_unit_test(few_processors_get_no_thread),
    };
    copiers_start(&copiers, 3);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
