#include "runtime/daemon/session.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/daemon/launches.h"
#include "runtime/daemon/memory.h"
#include "runtime/rank/device.h"

static void welcome(int channel, int board)
{
    struct welcome welcome = {PACKAGE_VERSION,
                              .busy = board < 0,
                              .cpu_device = coordinator.cards->cpu_device,
                              .splits = !coordinator.never_splits,
                              .arch = coordinator.cards->arch,
                              .heap_start = device.heap_start};
    memcpy(welcome.uuid.bytes, coordinator.cards->uuid, sizeof welcome.uuid.bytes);
    channel_send(channel, &welcome, sizeof welcome, device.driver_path,
                 strlen(device.driver_path) + 1, board);
}

void session_greet_supervisor(int channel)
{
    welcome(channel, -1);
}

void session_greet(int channel)
{
    if (coordinator.program >= 0) {
        welcome(channel, -1);
        close(channel);
        return;
    }
    int board = channel_file(NULL, 0);
    if (board < 0 || ftruncate(board, sizeof(struct board)) < 0 ||
        (coordinator.board = mmap(NULL, sizeof(struct board), PROT_READ | PROT_WRITE, MAP_SHARED,
                                  board, 0)) == MAP_FAILED)
        log_fatal("cannot share memory with the program: %s", strerror(errno));
    coordinator.program = channel;
    welcome(channel, board);
    close(board);
}

static void reset(void)
{
    launches_forget();
    memory_reset();
    kernels_unloaded();
}

void session_end(void)
{
    if (coordinator.program < 0)
        return;
    close(coordinator.program);
    coordinator.program = -1;
    reset();
    kernels_finish();
    munmap(coordinator.board, sizeof *coordinator.board);
    coordinator.board = NULL;
}

/* The requests that are answered with REPLY_DONE. Returns -1 for any other. */
static int serve_memory(const struct request *request)
{
    struct reply reply = {REPLY_DONE};
    switch (request->type) {
    case REQUEST_WAIT:
        coordinator_wait();
        break;
    case REQUEST_READ:
        memory_use_at_home(request->region, TOUCH_READ);
        break;
    case REQUEST_WRITE:
        memory_use_at_home(request->region, TOUCH_WRITE);
        break;
    case REQUEST_GATHER:
        memory_move(memory_plan_home(NULL));
        break;
    case REQUEST_FREE:
        launches_forget();
        memory_free(request->region.start);
        break;
    case REQUEST_RESET:
        reset();
        break;
    case REQUEST_ALLOCATE:
        launches_forget();
        reply.address = memory_allocate(request->region.length);
        break;
    default:
        return -1;
    }
    coordinator_reply(reply, NULL, 0, -1);
    return 0;
}

static int serve(struct request *request, const char *payload, size_t size, int fd)
{
    struct kernel *kernel = kernels_get(request->kernel);
    switch (request->type) {
    case REQUEST_KERNEL:
        kernels_add(payload);
        return 0;
    case REQUEST_REASON:
        if (!kernel)
            return -1;
        kernel_set_reason(kernel, payload);
        return 0;
    case REQUEST_REPEAT:
        return launches_repeat(request->slot);
    case REQUEST_RECHECK:
        launches_recheck(request->slot);
        return 0;
    case REQUEST_OVERWRITTEN:
        memory_use_at_home(request->region, TOUCH_OVERWRITE);
        return 0;
    case REQUEST_DESCRIBE:
        if (!kernel)
            return -1;
        kernel_describe(kernel, request, fd);
        return 0;
    case REQUEST_LAUNCH:
        if (!kernel || !kernel->profile || request->slot >= LAUNCH_SLOTS)
            return -1;
        request->launch.args = payload;
        request->launch.args_size = size;
        launches_offer(kernel, request->slot, &request->launch);
        return 0;
    default:
        return serve_memory(request);
    }
}

void session_serve(bool ended)
{
    static _Alignas(16) char payload[PAYLOAD_MAX + 1];
    struct request request;
    int fd;
    ssize_t size =
        channel_receive(coordinator.program, &request, sizeof request, payload, PAYLOAD_MAX, &fd);
    if (size < 0) {
        session_end();
        return;
    }
    payload[size] = '\0';
    bool needed = !ended || request.type == REQUEST_KERNEL || request.type == REQUEST_REASON;
    if (needed && serve(&request, payload, size, fd) < 0) {
        log_line("the program sent a request that makes no sense (type %d)", request.type);
        session_end();
    }
    if (fd >= 0)
        close(fd);
}
