#include "runtime/daemon/session.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/clock.h"
#include "runtime/channel/channel.h"
#include "runtime/channel/request.h"
#include "runtime/cuda/heap.h"
#include "runtime/daemon/backing.h"
#include "runtime/daemon/faults.h"
#include "runtime/daemon/host.h"
#include "runtime/daemon/launches.h"
#include "runtime/daemon/memory.h"
#include "runtime/daemon/offers.h"
#include "runtime/job/ward.h"
#include "runtime/rank/device.h"

static void welcome(int channel, int board)
{
    struct welcome welcome = {PACKAGE_VERSION,
                              .busy = board < 0,
                              .cpu_device = coordinator.cards->cpu_device,
                              .splits = !coordinator.never_splits,
                              .arch = coordinator.cards->arch,
                              .heap_start = device.heap_start,
                              .chunk_size = chunk_size};
    for (unsigned rank = 0; rank < coordinator.ranks && welcome.splits; rank++)
        welcome.processors += coordinator.settings.all_sms ? coordinator.cards[rank].processors : 0;
    for (unsigned rank = 0; rank < coordinator.ranks && !welcome.cpu_device; rank++)
        welcome.under_mps |= coordinator.cards[rank].concurrent;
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
    coordinator.board->recorded = coordinator.settings.report != NULL;
    coordinator.program = channel;
    ward_serves(channel);
    welcome(channel, board);
    close(board);
}

static void reset(void)
{
    launches_forget();
    kernels_unload();
    memory_reset();
    coordinator_reset_shares();
}

void session_end(void)
{
    if (coordinator.program < 0)
        return;
    close(coordinator.program);
    coordinator.program = -1;
    ward_serves(-1);
    reset();
    faults_forget();
    host_stop_paging();
    kernels_finish();
    munmap(coordinator.board, sizeof *coordinator.board);
    coordinator.board = NULL;
}

static void start_paging(int link)
{
    struct error error;
    struct reply reply = {REPLY_DONE};
    if (host_start_paging(dup(link), coordinator.module, &error) < 0) {
        log_line("%s", error.text);
        reply.type = REPLY_REFUSED;
    } else {
        reply.eager = !pager_serves_faults(host_pager());
    }
    coordinator_reply(reply, NULL, 0, -1);
}

static void allocate(const struct request *request)
{
    bool managed = request->type == REQUEST_ALLOCATE_MANAGED;
    struct allocation *allocation =
        memory_allocate(request->region.length, managed, request->may_roam);
    struct reply reply = {REPLY_DONE};
    struct error error;
    int view = allocation && managed ? host_manage(allocation, &reply.offset, &error) : -1;
    if (allocation && managed && view < 0) {
        log_line("cannot make managed memory: %s", error.text);
        memory_free(allocation->start);
    } else if (allocation) {
        reply.address = allocation->start;
        reply.size = allocation->end - allocation->start;
    }
    coordinator_reply(reply, NULL, 0, view);
    if (view >= 0)
        close(view);
}

/* The old bytes of a target are needed only where they lie between its rows. */
static int prepare_copy(const struct request *request, struct error *lack)
{
    struct demand demand = {0};
    struct region target = request->region;
    if (request->source.length)
        demand_add(&demand, &coordinator.directory,
                   (struct use){request->source, TOUCH_READ, HOME});
    if (target.count > 1)
        demand_add(&demand, &coordinator.directory, (struct use){target, TOUCH_WRITE, HOME});
    int status = memory_fetch(&demand, target.count == 1 ? &target : NULL, lack);
    demand_clear(&demand);
    return status;
}

/* The requests that are answered with REPLY_DONE or REPLY_REFUSED. Returns -1 for any other. */
static int serve_memory(const struct request *request)
{
    const struct kernel *kernel = NULL;
    struct error lack;
    int status = 0;
    switch (request->type) {
    case REQUEST_WAIT:
        coordinator_wait();
        break;
    case REQUEST_COPY:
        status = prepare_copy(request, &lack);
        break;
    case REQUEST_GATHER:
        kernel = kernels_get(request->kernel);
        status = kernel_fetch(kernel, NULL, &lack);
        break;
    case REQUEST_FREE:
        memory_free(request->region.start);
        break;
    case REQUEST_RESET:
        reset();
        break;
    case REQUEST_RESUME:
        faults_set_quiet(false);
        break;
    default:
        return -1;
    }
    if (status < 0)
        coordinator_refuse(kernel ? kernel->symbol : NULL, kernel ? kernel->reason : NULL, &lack);
    else
        coordinator_reply((struct reply){REPLY_DONE}, NULL, 0, -1);
    return 0;
}

static int serve_heap(const struct request *request, int fd)
{
    struct room room;
    switch (request->type) {
    case REQUEST_OVERWRITTEN:
        memory_overwritten(request->region);
        return 0;
    case REQUEST_QUIET:
        faults_set_quiet(true);
        return 0;
    case REQUEST_PREFETCH:
    case REQUEST_PREFER_HOST:
        faults_hint(request->region, request->type == REQUEST_PREFER_HOST);
        return 0;
    case REQUEST_PAGING:
        if (host_pager() || fd < 0)
            return -1;
        start_paging(fd);
        return 0;
    case REQUEST_ALLOCATE:
    case REQUEST_ALLOCATE_MANAGED:
        if (request->type == REQUEST_ALLOCATE_MANAGED && !host_pager())
            return -1;
        allocate(request);
        return 0;
    case REQUEST_ROOM:
        room = backing_room(request->may_roam);
        coordinator_reply((struct reply){REPLY_DONE}, &room, sizeof room, -1);
        return 0;
    default:
        return serve_memory(request);
    }
}

static int serve(struct request *request, const char *payload, size_t size, int fd)
{
    struct kernel *kernel = kernels_get(request->kernel);
    switch (request->type) {
    case REQUEST_KERNEL:
        if (kernels_get(KERNELS_MAX - 1))
            return -1;
        kernels_add(payload);
        return 0;
    case REQUEST_REASON:
        if (!kernel)
            return -1;
        kernel_set_reason(kernel, payload);
        return 0;
    case REQUEST_REPEAT:
        return launches_repeat(request->slot, payload, size);
    case REQUEST_RECHECK:
        launches_recheck(request->slot, payload, size);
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
        kernel_note_time(kernel, request->seconds);
        offers_decide(kernel, request->slot, &request->launch);
        return 0;
    default:
        return serve_heap(request, fd);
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
    double start = clock_seconds();
    if (needed && (!request_is_sound(&request) || serve(&request, payload, size, fd) < 0)) {
        log_line("the program sent a request that makes no sense (type %d)", request.type);
        session_end();
    }
    coordinator_served(start, request.type == REQUEST_LAUNCH || request.type == REQUEST_REPEAT ||
                                  request.type == REQUEST_RECHECK || request.type == REQUEST_WAIT);
    if (fd >= 0)
        close(fd);
}
