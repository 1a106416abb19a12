/* Which launches take the short way, and what it notes of them. */
#include "common/unit.h"

#include <sys/mman.h>

#include "runtime/client/bypass.h"
#include "runtime/client/client.h"

enum { FULL_GPU = 1000, BLOCK = 10 };

static struct client client;
static char context, module, function;

static CUresult get_context(CUcontext *current)
{
    *current = (CUcontext)&context;
    return CUDA_SUCCESS;
}

static CUresult give_module(void **handle)
{
    *handle = &module;
    return CUDA_SUCCESS;
}

static CUresult give_function(void **handle)
{
    *handle = &function;
    return CUDA_SUCCESS;
}

static CUresult succeed(void)
{
    return CUDA_SUCCESS;
}

static void handle(const char *symbol, void *real, struct call call)
{
    struct entry_point entry = {real};
    entry.rule = rule_for_symbol(symbol, &entry.per_thread);
    call.entry = &entry;
    assert_int_equal(call_handler(&client, &call), CUDA_SUCCESS);
}

/* The kernel has run before, and the daemon rests. */
static int set_up(void **unused)
{
    (void)unused;
    void *made;
    bool is_function;
    cuda.cuCtxGetCurrent = get_context;
    client = (struct client)CLIENT_INITIALIZER;
    client.control = mmap(NULL, sizeof *client.control, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    handle("cuModuleLoadData", (void *)give_module, (struct call){.words = {(uintptr_t)&made}});
    handle("cuModuleGetFunction", (void *)give_function,
           (struct call){.words = {(uintptr_t)&made, (uintptr_t)&module, (uintptr_t) "kernel"}});
    client.job = (struct welcome){.splits = true, .threads = FULL_GPU};
    client.control->is_resting = true;
    modules_kernel(&client, &function, &is_function)->is_introduced = true;
    modules_kernel(&client, &function, &is_function);
    return 0;
}

static int tear_down(void **unused)
{
    (void)unused;
    handle("cuModuleUnload", (void *)succeed, (struct call){.words = {(uintptr_t)&module}});
    map_clear(&client.modules.handles, NULL);
    return munmap(client.control, sizeof *client.control);
}

static bool call_bypasses(const char *symbol, struct call call)
{
    struct entry_point entry = {0};
    struct offer offer;
    entry.rule = rule_for_symbol(symbol, &entry.per_thread);
    call.entry = &entry;
    bool is_taken = bypass_begin(&client, &call, &offer);
    assert_int_equal(client.order.in_driver, is_taken);
    assert_int_equal(pthread_mutex_trylock(&client.lock), 0);
    pthread_mutex_unlock(&client.lock);
    if (is_taken)
        bypass_end(&client, &offer, CUDA_SUCCESS);
    assert_int_equal(client.order.in_driver, 0);
    return is_taken;
}

static bool bypasses(unsigned threads)
{
    struct call call = {.words = {(uintptr_t)&function, threads / BLOCK, 1, 1, BLOCK, 1, 1}};
    return call_bypasses("cuLaunchKernel", call);
}

static void a_launch_is_counted_and_later_work_on_the_ranks_will_wait_for_it(void **state)
{
    (void)state;
    CUlaunchConfig config = {2, 3, 1, BLOCK, 1, 1};
    assert_true(bypasses(FULL_GPU));
    assert_true(call_bypasses("cuLaunchKernelEx",
                              (struct call){.words = {(uintptr_t)&config, (uintptr_t)&function}}));
    assert_false(call_bypasses("cuLaunchKernelEx", (struct call){.words = {0}}));
    assert_int_equal(client.control->kernels[0].launches, 2);
    assert_true(client.control->kernels[0].threads == FULL_GPU + 6 * BLOCK);
    assert_true(client.order.home_pending && client.order.has_unknown_work);
    assert_ptr_equal(client.order.context, &context);
    assert_true(ring_is_empty(&client.control->ring));
}

static void a_large_launch_bypasses_only_if_nothing_is_ever_split(void **state)
{
    (void)state;
    assert_false(bypasses(FULL_GPU + BLOCK));
    client.job.splits = false;
    client.control->is_resting = false;
    assert_true(bypasses(FULL_GPU + BLOCK));
}

static void an_opaque_kernel_still_keeps_allocations_within_one_gpu(void **state)
{
    (void)state;
    assert_true(bypasses(BLOCK) && !client.memory.needs_one_gpu);
    client.control->kernels[0].state = KERNEL_OPAQUE;
    assert_true(bypasses(BLOCK) && client.memory.needs_one_gpu);
}

/* The field alone stops the bypass. */
#define STOPS(field, value, normal)    \
    do {                               \
        (field) = (value);             \
        assert_false(bypasses(BLOCK)); \
        (field) = (normal);            \
        assert_true(bypasses(BLOCK));  \
    } while (0)

static void data_or_work_that_may_be_on_the_ranks_stops_it(void **state)
{
    (void)state;
    STOPS(client.order.is_remote, true, false);
    STOPS(client.order.last, 1, 0);
    STOPS(client.order.has_printed, true, false);
    STOPS(client.memory.blank, 1, 0);
    STOPS(client.memory.is_oversubscribed, true, false);
    STOPS(client.writebacks.last, 1, 0);
    STOPS(client.control->offload, OFFLOAD_READY, OFFLOAD_NONE);
    STOPS(client.fault, CUDA_ERROR_LAUNCH_FAILED, CUDA_SUCCESS);
}

static void so_does_whatever_must_see_each_launch(void **state)
{
    (void)state;
    STOPS(client.control->is_resting, false, true);
    STOPS(client.control->is_recorded, true, false);
    STOPS(client.job.predicts, true, false);
    STOPS(client.order.captures, 1, 0);
    STOPS(client.managed.is_in_use, true, false);
    STOPS(client.routines.threads_inside, 1, 0);
    STOPS(client.graphs.replay_stream, CU_STREAM_LEGACY, NULL);
}

static void a_handle_is_forgotten_with_its_context_or_its_module(void **state)
{
    (void)state;
    STOPS(client.resets, 1, 0);
    handle("cuModuleUnload", (void *)succeed, (struct call){.words = {(uintptr_t)&module}});
    assert_false(bypasses(BLOCK));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_launch_is_counted_and_later_work_on_the_ranks_will_wait_for_it),
        TEST(a_large_launch_bypasses_only_if_nothing_is_ever_split),
        TEST(an_opaque_kernel_still_keeps_allocations_within_one_gpu),
        TEST(data_or_work_that_may_be_on_the_ranks_stops_it),
        TEST(so_does_whatever_must_see_each_launch),
        TEST(a_handle_is_forgotten_with_its_context_or_its_module),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
