#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/backoff.h"
#include "runtime/audit/locate.h"
#include "runtime/channel/channel.h"
#include "runtime/channel/request.h"
#include "runtime/client/builds.h"
#include "runtime/client/client.h"
#include "runtime/cuda/heap.h"

/* About the thousand launches that the driver queues. Work in the ring can no longer go home. */
enum { BACKLOG_BYTES = 160 << 10 };

void link_detach(struct client *client)
{
    if (client->link.socket >= 0)
        close(client->link.socket);
    client->link.socket = -1;
    client->control = NULL;
    client->job = (struct welcome){0};
    client->order = (struct order){0};
    client->memory.is_oversubscribed = false;
    client->managed.is_in_use = false;
}

/* If a rank has failed, the supervisor says which, and kills this process meanwhile. */
static _Noreturn void lost(void)
{
    for (unsigned seconds = 2; seconds;)
        seconds = sleep(seconds);
    log_fatal("%s lost the connection to the job's daemons", program_invocation_short_name);
}

static void send_byte(const struct client *client, int fd)
{
    if (channel_send(client->link.socket, "", 1, NULL, 0, fd) < 0)
        lost();
}

void link_send_descriptor(struct client *client, int fd)
{
    send_byte(client, fd);
}

static void wake_daemon(const struct client *client)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (client->control->is_asleep && atomic_exchange(&client->control->is_asleep, false))
        send_byte(client, -1);
}

/* One turn of a wait for the daemon, which notices its end. */
static void pause_for_daemon(const struct client *client, struct backoff *backoff)
{
    struct timespec pause = backoff_next(backoff, BACKOFF_BUSY);
    struct pollfd daemon = {client->link.socket, POLLRDHUP};
    if (pause.tv_nsec && ppoll(&daemon, 1, &pause, NULL) > 0)
        lost();
}

/* Returns 0 if there is no room. */
static uint64_t try_writing(struct ring *ring, const struct request *request, const void *payload,
                            size_t size)
{
    bool is_work = request->type == REQUEST_LAUNCH || request->type == REQUEST_COPY;
    if (is_work && ring->written - ring->read > BACKLOG_BYTES)
        return 0;
    return ring_write(ring, request, sizeof *request, payload, size);
}

uint64_t link_post(struct client *client, struct request request, const void *payload, size_t size)
{
    struct control *control = client->control;
    uint64_t position;
    pthread_mutex_lock(&client->link.ring_lock);
    for (struct backoff backoff = {0};
         !(position = try_writing(&control->ring, &request, payload, size));) {
        control->awaited = control->ring.written;
        wake_daemon(client);
        pause_for_daemon(client, &backoff);
    }
    if (request.wants_reply || request.type == REQUEST_FENCE)
        control->awaited = position;
    pthread_mutex_unlock(&client->link.ring_lock);
    if (request_is_urgent(&request))
        wake_daemon(client);
    return position;
}

uint64_t link_tell(struct client *client, struct request request, const void *payload, size_t size)
{
    const struct control *control = client->control;
    if (!client->job.splits || control->is_resting ||
        (control->offload == OFFLOAD_NONE && !client->job.predicts &&
         control->ring.written - control->ring.read > RING_BYTES / 2))
        return 0;
    return link_post(client, request, payload, size);
}

static struct heap heap_of(const struct client *client)
{
    return (struct heap){client->job.heap_start, client->job.chunk_size};
}

static void map_chunk(const struct client *client, uint32_t chunk, int fd)
{
    CUresult result =
        fd < 0 ? CUDA_ERROR_OPERATING_SYSTEM : heap_import(0, heap_of(client), chunk, fd);
    if (result != CUDA_SUCCESS)
        log_fatal("cannot map rank 0's device memory: %s", driver_error(result));
    close(fd);
}

static void print(struct link *link, int output)
{
    ssize_t size;
    for (off_t offset = 0; (size = pread(output, link->payload, sizeof link->payload, offset)) > 0;
         offset += size)
        fwrite(link->payload, 1, size, stdout);
    fflush(stdout);
    close(output);
}

struct reply link_ask(struct client *client, struct request request, const void *payload,
                      size_t size)
{
    struct link *link = &client->link;
    struct reply reply;
    request.wants_reply = true;
    link->position = link_post(client, request, payload, size);
    do {
        ssize_t got = channel_receive(link->socket, &reply, sizeof reply, link->payload,
                                      sizeof link->payload, &link->descriptor);
        if (got < 0)
            lost();
        link->payload_size = got;
        if (reply.type == REPLY_MAP)
            map_chunk(client, reply.chunk, link->descriptor);
        else if (reply.type == REPLY_UNMAP)
            heap_unback(heap_of(client), reply.chunk);
        else if (reply.type == REPLY_PRINT)
            print(link, link->descriptor);
    } while (reply.type < REPLY_DONE);
    client->memory.is_oversubscribed = reply.is_oversubscribed;
    client->memory.piece = reply.piece;
    /* Otherwise the client knows better: blank bytes are not at home, but need no fetch. */
    client->order.is_remote |=
        reply.is_oversubscribed || (reply.is_remote && client->managed.is_in_use);
    return reply;
}

CUresult link_request(struct client *client, struct request request, uint64_t *position)
{
    if (!client->memory.is_oversubscribed && !client->managed.is_in_use) {
        *position = link_post(client, request, NULL, 0);
        return CUDA_SUCCESS;
    }
    struct reply reply = link_ask(client, request, NULL, 0);
    *position = client->link.position;
    return reply.type == REPLY_REFUSED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

uint64_t link_finished(struct client *client)
{
    uint64_t finished = client->control->finished;
    writebacks_apply(client, finished);
    return finished;
}

bool link_has_finished(struct client *client, uint64_t position)
{
    if (!position || link_finished(client) >= position)
        return true;
    if (client->link.fenced < position)
        client->link.fenced = link_post(client, (struct request){REQUEST_FENCE}, NULL, 0);
    return false;
}

void link_await(struct client *client, uint64_t position, bool unlocks)
{
    if (link_has_finished(client, position))
        return;
    if (unlocks)
        pthread_mutex_unlock(&client->lock);
    for (struct backoff backoff = {0}; link_finished(client) < position;)
        pause_for_daemon(client, &backoff);
    if (unlocks)
        pthread_mutex_lock(&client->lock);
}

void link_await_until(struct client *client, uint64_t position, double deadline)
{
    for (struct backoff backoff = {0};
         !link_has_finished(client, position) && clock_seconds() < deadline;)
        pause_for_daemon(client, &backoff);
}

static bool sees_only_home(const struct welcome *welcome)
{
    int count;
    CUuuid uuid;
    return welcome->cpu_device || (cuda.cuDeviceGetCount(&count) == CUDA_SUCCESS && count == 1 &&
                                   cuda.cuDeviceGetUuid(&uuid, 0) == CUDA_SUCCESS &&
                                   memcmp(&uuid, &welcome->uuid, sizeof uuid) == 0);
}

static int accept_welcome(struct client *client, const struct welcome *welcome, int control,
                          struct error *error)
{
    if (strncmp(welcome->version, PACKAGE_VERSION, sizeof welcome->version) != 0)
        return fail(error, "the job's daemons are of another version of RHAC");
    if (!locate_auditor())
        return fail(error, "LD_AUDIT or " JOB_DRIVER " was changed");
    if (welcome->busy)
        return fail(error, "another CUDA program is using the job's GPUs");
    if (!sees_only_home(welcome))
        return fail(error, "CUDA_VISIBLE_DEVICES was changed");
    if (!heap_reserve(welcome->heap_start))
        return fail(error, "the heap's address range is not free in it");
    void *shared =
        mmap(NULL, sizeof *client->control, PROT_READ | PROT_WRITE, MAP_SHARED, control, 0);
    if (shared == MAP_FAILED)
        return fail(error, "it cannot share memory with the daemon: %s", strerror(errno));
    client->control = shared;
    client->job = *welcome;
    client->single.attached_at = clock_seconds();
    return 0;
}

static int attach(struct client *client, struct error *error)
{
    struct link *link = &client->link;
    const char *name = getenv(JOB_SOCKET);
    struct welcome welcome;
    int control;
    if (!name || (link->socket = channel_connect(name)) < 0 ||
        channel_receive(link->socket, &welcome, sizeof welcome, link->payload, sizeof link->payload,
                        &control) < 0)
        return fail(error, "it cannot reach the job's daemons");
    int status = accept_welcome(client, &welcome, control, error);
    if (control >= 0)
        close(control);
    return status;
}

CUresult on_init(struct client *client, struct call *call)
{
    CUresult result = call_forward(call);
    if (result != CUDA_SUCCESS || client->link.has_tried)
        return result;
    client->link.has_tried = true;
    struct error error;
    if (attach(client, &error) < 0) {
        link_detach(client);
        log_line("%s runs on one GPU: %s", program_invocation_short_name, error.text);
    }
    compilers_send_early(client);
    builds_announce(client);
    return result;
}
