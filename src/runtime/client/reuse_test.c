/* The pool and the tickets, with a thread in the daemon's place. */
#include "common/unit.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/client/client.h"

enum { BLOCKS_MOST = 4000, SPACING = 1 << 20, GPU_BYTES = 8 << 20 };

#define HEAP ((uint64_t)1 << 40)

static struct client client;

/* Each block gets addresses of its own. */
static struct {
    pthread_t thread;
    int socket;
    atomic_bool stops;
    uint64_t made, frees, discards[BLOCKS_MOST];
    bool is_freed[BLOCKS_MOST];
} server;

static uint64_t number_of(uint64_t start)
{
    return (start - HEAP) / SPACING;
}

static void serve(const struct request *request, const uint64_t *starts, size_t count)
{
    struct reply reply = {REPLY_DONE};
    if (request->type == REQUEST_ALLOCATE) {
        reply.start = HEAP + SPACING * server.made++;
        reply.end = reply.start + request->block.size;
    } else if (request->type == REQUEST_FREE) {
        server.frees++;
        for (size_t i = 0; i < count; i++)
            server.is_freed[number_of(starts[i])] = true;
    } else if (request->type == REQUEST_DISCARD) {
        server.discards[number_of(request->block.start)]++;
    }
    if (request->wants_reply)
        channel_send(server.socket, &reply, sizeof reply, NULL, 0, -1);
}

static void *serve_all(void *unused)
{
    struct ring *ring = &client.control->ring;
    while (!server.stops) {
        struct request request;
        uint64_t starts[POOL_BLOCKS_MAX], position;
        ssize_t size = ring_peek(ring, &request, sizeof request, starts, sizeof starts, &position);
        if (size < 0) {
            usleep(10);
            continue;
        }
        serve(&request, starts, (size_t)size / sizeof *starts);
        ring_release(ring, position);
    }
    return unused;
}

static void await_server(void)
{
    while (!ring_is_empty(&client.control->ring))
        usleep(10);
}

static CUresult no_context(CUcontext *context)
{
    *context = NULL;
    return CUDA_SUCCESS;
}

static int set_up(void **unused)
{
    (void)unused;
    int sockets[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
    cuda.cuCtxGetCurrent = no_context;
    client = (struct client)CLIENT_INITIALIZER;
    client.job = (struct welcome){.splits = true, .heap_start = HEAP, .memory = GPU_BYTES};
    client.control = mmap(NULL, sizeof *client.control, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    client.link.socket = sockets[0];
    memset(&server, 0, sizeof server);
    server.socket = sockets[1];
    return pthread_create(&server.thread, NULL, serve_all, NULL);
}

static int tear_down(void **unused)
{
    (void)unused;
    server.stops = true;
    pthread_join(server.thread, NULL);
    memory_forget(&client);
    munmap(client.control, sizeof *client.control);
    close(client.link.socket);
    close(server.socket);
    return 0;
}

static void give_back(struct block *block)
{
    block->is_dead = true;
    pool_put(&client, block);
}

static void the_pool_gives_the_latest_block_of_a_size_and_drops_the_oldest(void **state)
{
    (void)state;
    struct block *live[8] = {0};
    struct {
        uint64_t start, size;
    } kept[BLOCKS_MOST];
    uint64_t seed = 1, count = 0, oldest = 0, bytes = 0, reuses = 0;
    for (int turn = 0; turn < 1000; turn++) {
        struct block **block = &live[unit_random(&seed, COUNT_OF(live))];
        if (*block) {
            kept[count].start = (*block)->start;
            bytes += kept[count++].size = (*block)->size;
            give_back(*block);
            *block = NULL;
            for (; bytes > GPU_BYTES / 8; bytes -= kept[oldest++].size)
                assert_true(!kept[oldest].size || server.is_freed[number_of(kept[oldest].start)]);
            assert_int_equal(client.pool.bytes, bytes);
            continue;
        }
        uint64_t size = 40000 * (1 + unit_random(&seed, 8)), at = count,
                 fresh = HEAP + SPACING * server.made;
        while (at > oldest && kept[at - 1].size != size)
            at--;
        *block = memory_allocate(&client, size);
        assert_int_equal((*block)->start, at > oldest ? kept[at - 1].start : fresh);
        assert_ptr_equal(memory_block_at(&client, (*block)->start), *block);
        assert_false(server.is_freed[number_of((*block)->start)]);
        if (at > oldest) {
            bytes -= size;
            kept[at - 1].size = 0;
            reuses++;
        }
    }
    assert_true(reuses > 100 && oldest > 100);
}

static void many_small_blocks_are_freed_in_few_round_trips(void **state)
{
    (void)state;
    enum { BLOCKS = 4 * POOL_BLOCKS_MAX };
    struct block *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = memory_allocate(&client, 100);
    for (int i = 0; i < BLOCKS; i++)
        give_back(blocks[i]);
    for (int i = 0; i < BLOCKS; i++)
        assert_int_equal(server.is_freed[i], i < BLOCKS - POOL_BLOCKS_MAX);
    assert_true(pool_empty(&client));
    for (int i = 0; i < BLOCKS; i++)
        assert_true(server.is_freed[i]);
    assert_in_range(server.frees, 1, BLOCKS / 16);
}

static void a_block_is_blank_only_if_the_daemon_has_heard_so(void **state)
{
    (void)state;
    struct block *block = memory_allocate(&client, 100);
    uint64_t generation = client.memory.generation, id = block->id;
    for (int rests = 0; rests < 2; rests++) {
        client.control->is_resting = rests;
        client.order.gathered = client.control->ring.written;
        give_back(block);
        assert_null(memory_block_at(&client, block->start));
        assert_ptr_equal(memory_allocate(&client, 100), block);
        await_server();
        assert_int_equal(server.discards[0], 2);
        assert_int_equal(block->blank > client.order.gathered, !rests);
        assert_int_equal(client.memory.blank, block->blank);
    }
    assert_int_equal(client.memory.generation, generation);
    assert_int_not_equal(block->id, id);
}

static void large_and_exposed_blocks_and_those_under_a_cap_are_freed_at_once(void **state)
{
    (void)state;
    for (int way = 0; way < 3; way++) {
        struct block *block = memory_allocate(&client, way == 0 ? SPACING : 100);
        client.job.memory = way == 0 ? GPU_BYTES - 1 : GPU_BYTES;
        block->exposed = way == 1;
        client.job.is_capped = way == 2;
        give_back(block);
        assert_true(server.is_freed[way]);
        assert_false(pool_empty(&client));
    }
}

static struct tickets tickets;
static struct key key;

/* A key is one counter. */
static struct held_ticket *find(uint32_t counter, enum kernel_state kernel_state)
{
    memcpy(key.steering, &counter, sizeof counter);
    return tickets_find(&tickets, &client, kernel_state, &key, sizeof key.head + sizeof counter);
}

static struct held_ticket *add(uint32_t counter, enum kernel_state kernel_state,
                               struct ticket given)
{
    assert_null(find(counter, kernel_state));
    memcpy(client.link.payload, &given, ticket_size(&given));
    return tickets_add(&tickets, &client, &key, sizeof key.head + sizeof counter);
}

static void a_series_ticket_holds_before_and_after_its_own_launch(void **state)
{
    (void)state;
    struct held_ticket *ticket =
        add(50, KERNEL_LOADED,
            (struct ticket){true, true, KERNEL_LOADED, 7, {{{0, 4, 3}}, 1, 10}, .position = 4});
    assert_int_equal(ticket->series_number, 7);
    for (uint32_t counter = 0; counter < 100; counter++)
        assert_ptr_equal(find(counter, KERNEL_LOADED),
                         counter >= 38 && counter <= 65 && counter % 3 == 2 ? ticket : NULL);
    tickets_clear(&tickets);
}

static void tickets_end_with_a_change_of_the_heap_or_of_the_kernel(void **state)
{
    (void)state;
    const struct ticket early = {true, false, KERNEL_ANALYSED},
                        loaded = {true, true, KERNEL_LOADED};
    add(1, KERNEL_ANALYSED, early);
    assert_non_null(find(1, KERNEL_ANALYSED));
    assert_null(find(1, KERNEL_LOADED));

    /* The kernel is loaded while another launch is offered. */
    add(1, KERNEL_ANALYSED, early);
    add(2, KERNEL_ANALYSED, loaded);
    assert_null(find(1, KERNEL_LOADED));
    assert_true(find(2, KERNEL_LOADED)->suits_ranks);

    struct block *block = memory_allocate(&client, 100);
    add(2, KERNEL_LOADED, loaded);
    memory_release(&client, block);
    assert_null(find(2, KERNEL_LOADED));
}

static void only_writes_on_the_ranks_spread_a_block(void **state)
{
    (void)state;
    struct block *in = memory_allocate(&client, 100), *out = memory_allocate(&client, 100),
                 *other = memory_allocate(&client, 100);
    struct held_ticket *ticket =
        add(1, KERNEL_LOADED,
            (struct ticket){.state = KERNEL_LOADED,
                            .use_count = 2,
                            .uses = {{in->start, false}, {out->start, true}}});
    ticket_use(ticket, &client, 1000, false);
    assert_true(memory_is_shared(&client, out) && !memory_is_spread(&client, out));
    ticket_use(ticket, &client, 2000, true);
    assert_true(memory_is_shared(&client, in) && !memory_is_spread(&client, in));
    assert_true(memory_is_spread(&client, out) && !memory_is_shared(&client, other));

    ticket_use(
        add(2, KERNEL_LOADED, (struct ticket){.state = KERNEL_LOADED, .has_more_uses = true}),
        &client, 3000, true);
    assert_true(memory_is_spread(&client, other) && memory_last_use(&client, other) == 3000);
    client.order.gathered = 4000;
    assert_false(memory_is_shared(&client, out));
    tickets_clear(&tickets);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            the_pool_gives_the_latest_block_of_a_size_and_drops_the_oldest, set_up, tear_down),
        cmocka_unit_test_setup_teardown(many_small_blocks_are_freed_in_few_round_trips, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_block_is_blank_only_if_the_daemon_has_heard_so, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            large_and_exposed_blocks_and_those_under_a_cap_are_freed_at_once, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_series_ticket_holds_before_and_after_its_own_launch,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(tickets_end_with_a_change_of_the_heap_or_of_the_kernel,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_writes_on_the_ranks_spread_a_block, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
