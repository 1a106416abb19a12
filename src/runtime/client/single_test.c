/* How often the client asks about a long launch that has been refused. */
#include "common/unit.h"

#include <sys/mman.h>

#include "runtime/client/client.h"

static struct client client;
static struct kernel kernel;
static struct signature unsplittable;

static int set_up(void **unused)
{
    (void)unused;
    client = (struct client)CLIENT_INITIALIZER;
    client.control = mmap(NULL, sizeof *client.control, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    client.job = (struct welcome){.splits = true, .threads = 1000};
    client.control->kernels[0].state = KERNEL_ANALYSED;
    kernel = (struct kernel){.signature = &unsplittable};
    return 0;
}

static int tear_down(void **unused)
{
    (void)unused;
    return munmap(client.control, sizeof *client.control);
}

/* How many of so many launches, of a second each, are considered. All are refused. */
static int count_considered(int launches)
{
    const struct offer offer = {
        .kernel = &kernel, .launch = {{1000, 1, 1}, {100, 1, 1}}, .least_seconds = 1};
    int count = 0;
    for (int i = 0; i < launches; i++) {
        kernel.considered_threads = 0;
        assert_false(single_is_taken(&client, &offer));
        count += kernel.considered_threads > 0;
    }
    return count;
}

static void each_refusal_makes_the_pause_longer(void **unused)
{
    (void)unused;
    assert_int_equal(count_considered(10), 4);
    assert_int_equal(count_considered(10), 1);
}

static void the_pause_ends_once_the_ranks_have_loaded_the_kernel(void **unused)
{
    (void)unused;
    count_considered(10);
    client.control->kernels[0].state = KERNEL_LOADED;
    assert_int_equal(count_considered(1), 1);
    assert_int_equal(count_considered(1), 0);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(each_refusal_makes_the_pause_longer),
        TEST(the_pause_ends_once_the_ranks_have_loaded_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
