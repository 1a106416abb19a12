/*
 * A libnccl.so.2 for the mock driver, whose ranks share a file in the current folder. It is at
 * least as strict as NCCL, and a call that breaks a rule ends the process:
 *
 * - Messages of a pair match in order, and must have one size. A send waits for its receive.
 * - A group runs in its stream, pair after pair, and spins there until it is done or aborted.
 * - Buffers are in device memory. Ranks on one GPU must have different hosts.
 * - A first message to a peer would connect, and block the host: only the first group may have one.
 *
 * Its quirks start with "nccl-". It marks "started", "aborted", and the interfaces that it is
 * given.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "quirks.h"

#define QUOTE(name) #name
#define DRIVER(name) ((__typeof__(name) *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), QUOTE(name)))
#define REQUIRE(rule) \
    ((rule) ? (void)0 : (fputs("mock NCCL: broken rule: " #rule "\n", stderr), abort()))

enum { SUCCESS, CUDA_FAILED, SYSTEM_FAILED, INVALID_USAGE = 5, REMOTE_FAILED };
enum { RANKS = 4, MESSAGE_MAX = 8 << 20, PAUSE_MICROSECONDS = 200 };

struct id {
    char path[128];
};

/* From one rank to another. */
struct wire {
    atomic_size_t size; /* of the message that waits in `sent`, or 0 */
    char sent[MESSAGE_MAX], received[MESSAGE_MAX];
};

struct world {
    struct member {
        atomic_bool has_come, has_left;
        CUuuid gpu;
        char host[128];
    } members[RANKS];
    struct wire wires[RANKS][RANKS];
};

struct comm {
    struct world *world;
    int rank, ranks;
    CUevent last; /* groups run one after another, whatever their streams */
    unsigned groups;
    bool sends_to[RANKS], receives_from[RANKS];
    atomic_bool is_aborted;
    atomic_int failure;
};

/* A size of 0 stands for no message. */
struct group {
    struct comm *comm;
    CUstream stream;
    struct message {
        CUdeviceptr data;
        size_t size;
    } sends[RANKS], receives[RANKS];
};

static _Thread_local struct group open_group;
static _Thread_local int depth;
static const char *_Atomic last_error = "";

int ncclGetVersion(int *version);
int ncclGetUniqueId(struct id *id);
int ncclCommInitRank(struct comm **made, int ranks, struct id id, int rank);
int ncclCommGetAsyncError(struct comm *comm, int *result);
int ncclCommAbort(struct comm *comm);
int ncclGroupStart(void);
int ncclGroupEnd(void);
int ncclSend(const void *data, size_t size, int type, int peer, struct comm *comm, CUstream stream);
int ncclRecv(void *data, size_t size, int type, int peer, struct comm *comm, CUstream stream);
const char *ncclGetErrorString(int result);
const char *ncclGetLastError(struct comm *comm);

static int refuse(int result, const char *why)
{
    last_error = why;
    return result;
}

int ncclGetVersion(int *version)
{
    *version = has("nccl-old") ? 21205 : 22809;
    return SUCCESS;
}

int ncclGetUniqueId(struct id *id)
{
    *id = (struct id){"nccl-world.XXXXXX"};
    int fd = mkstemp(id->path);
    REQUIRE(fd >= 0 && ftruncate(fd, sizeof(struct world)) == 0);
    close(fd);
    return SUCCESS;
}

/* As the CUDA runtime inside NCCL does, it holds the primary context for good. */
static void introduce(struct member *own)
{
    CUcontext context = NULL;
    DRIVER(cuCtxGetCurrent)(&context);
    REQUIRE(context);
    DRIVER(cuDevicePrimaryCtxRetain)(&context, 0);
    DRIVER(cuDeviceGetUuid)(&own->gpu, 0);
    const char *host = getenv("NCCL_HOSTID");
    snprintf(own->host, sizeof own->host, "%s", host ? host : "");
    own->has_come = true;
}

int ncclCommInitRank(struct comm **made, int ranks, struct id id, int rank)
{
    const char *interfaces = getenv("NCCL_SOCKET_IFNAME");
    char name[48];
    snprintf(name, sizeof name, "interfaces%s", interfaces ? interfaces : "");
    mark(name);
    REQUIRE(ranks <= RANKS && rank < ranks);
    if (has("nccl-failing"))
        return refuse(SYSTEM_FAILED, "no network\n");
    while (has("nccl-hanging"))
        pause();
    int fd = open(id.path, O_RDWR | O_CLOEXEC);
    struct world *world = mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    REQUIRE(world != MAP_FAILED);
    close(fd);
    struct member *own = &world->members[rank];
    introduce(own);
    for (struct member *other = world->members; other < world->members + ranks; other++) {
        while (!other->has_come)
            usleep(10000);
        if (other != own && memcmp(&other->gpu, &own->gpu, sizeof own->gpu) == 0 &&
            strcmp(other->host, own->host) == 0)
            return refuse(INVALID_USAGE, "two ranks on one GPU");
    }
    struct comm *comm = *made = calloc(1, sizeof *comm);
    REQUIRE(comm);
    *comm = (struct comm){world, rank, ranks};
    mark("started");
    return DRIVER(cuMemHostRegister)(world, sizeof *world, 0) ||
                   DRIVER(cuEventCreate)(&comm->last, 0)
               ? CUDA_FAILED
               : SUCCESS;
}

int ncclCommGetAsyncError(struct comm *comm, int *result)
{
    REQUIRE(!comm->is_aborted);
    *result = comm->failure;
    return SUCCESS;
}

/* The memory stays, so that a later use can be noticed. */
int ncclCommAbort(struct comm *comm)
{
    REQUIRE(!comm->is_aborted);
    comm->is_aborted = comm->world->members[comm->rank].has_left = true;
    DRIVER(cuEventSynchronize)(comm->last);
    mark("aborted");
    return SUCCESS;
}

/* Waits until a wire has a message, or has none. Returns false after an abort. */
static bool spin(struct comm *comm, const struct wire *wire, bool for_message, int peer)
{
    for (; !comm->is_aborted; usleep(PAUSE_MICROSECONDS)) {
        bool has_left = comm->world->members[peer].has_left;
        if (!comm->failure && (wire->size != 0) == for_message)
            return true;
        if (has_left && !comm->failure)
            comm->failure = refuse(REMOTE_FAILED, "a peer has left");
    }
    return false;
}

/* What NCCL's kernel does. */
static void run_group(void *argument)
{
    struct group *group = argument;
    struct comm *comm = group->comm;
    for (int distance = 1; distance < comm->ranks; distance++) {
        int to = (comm->rank + distance) % comm->ranks;
        int from = (comm->rank + comm->ranks - distance) % comm->ranks;
        struct wire *out = &comm->world->wires[comm->rank][to];
        struct wire *in = &comm->world->wires[from][comm->rank];
        size_t size = group->receives[from].size;
        if (group->sends[to].size && !comm->is_aborted)
            out->size = group->sends[to].size;
        if (size && spin(comm, in, true, from)) {
            REQUIRE(in->size == size);
            memcpy(in->received, in->sent, size);
            if (size > 1000 && has("nccl-corrupting"))
                in->received[size - 1]++;
            in->size = 0;
        }
        if (group->sends[to].size)
            spin(comm, out, false, to);
    }
    if (has("nccl-slow"))
        usleep(200000);
    /* For two ranks. The trial at start-up sends one small message, and each timing four. */
    static unsigned small_messages;
    if (has("nccl-busy-at-first") && group->sends[!comm->rank].size == 64 && small_messages++ < 5)
        usleep(200000);
    free(group);
}

static CUresult copy_all(const struct group *group, bool sends)
{
    struct world *world = group->comm->world;
    int rank = group->comm->rank;
    CUresult result = CUDA_SUCCESS;
    for (int peer = 0; peer < RANKS && result == CUDA_SUCCESS; peer++) {
        struct message m = sends ? group->sends[peer] : group->receives[peer];
        if (m.size && sends)
            result = DRIVER(cuMemcpyAsync)((uintptr_t)world->wires[rank][peer].sent, m.data, m.size,
                                           group->stream);
        else if (m.size)
            result = DRIVER(cuMemcpyHtoDAsync)(m.data, world->wires[peer][rank].received, m.size,
                                               group->stream);
    }
    return result;
}

int ncclGroupStart(void)
{
    if (!depth++)
        open_group = (struct group){0};
    return SUCCESS;
}

int ncclGroupEnd(void)
{
    REQUIRE(depth > 0);
    struct comm *comm = open_group.comm;
    if (--depth || !comm)
        return SUCCESS;
    if (++comm->groups == 5 && has("nccl-breaking"))
        comm->failure = refuse(SYSTEM_FAILED, "the link is down");
    struct group *group = malloc(sizeof *group);
    REQUIRE(group);
    *group = open_group;
    CUstream stream = group->stream;
    if (DRIVER(cuStreamWaitEvent)(stream, comm->last, 0) || copy_all(group, true) ||
        DRIVER(cuLaunchHostFunc)(stream, run_group, group)) {
        free(group);
        return CUDA_FAILED;
    }
    return copy_all(&open_group, false) || DRIVER(cuEventRecord)(comm->last, stream) ? CUDA_FAILED
                                                                                     : SUCCESS;
}

static int add(struct message message, bool sends, int type, int peer, struct comm *comm,
               CUstream stream)
{
    REQUIRE(type == 0 && message.size > 0 && message.size <= MESSAGE_MAX);
    REQUIRE(peer >= 0 && peer < comm->ranks && peer != comm->rank);
    REQUIRE(!comm->is_aborted);
    if (comm->failure)
        return comm->failure;
    for (size_t at = 0; at < message.size; at += message.size - 1 + (message.size == 1)) {
        CUmemorytype kind = CU_MEMORYTYPE_HOST;
        CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
        if (DRIVER(cuPointerGetAttributes)(1, &attribute, &(void *){&kind}, message.data + at))
            return CUDA_FAILED;
        REQUIRE(kind == CU_MEMORYTYPE_DEVICE);
    }
    bool *is_connected = sends ? &comm->sends_to[peer] : &comm->receives_from[peer];
    REQUIRE(*is_connected || comm->groups == 0);
    *is_connected = true;

    ncclGroupStart();
    struct message *place = sends ? &open_group.sends[peer] : &open_group.receives[peer];
    REQUIRE(!place->size && (!open_group.comm || open_group.stream == stream));
    *place = message;
    open_group.comm = comm;
    open_group.stream = stream;
    return ncclGroupEnd();
}

int ncclSend(const void *data, size_t size, int type, int peer, struct comm *comm, CUstream stream)
{
    return add((struct message){(uintptr_t)data, size}, true, type, peer, comm, stream);
}

int ncclRecv(void *data, size_t size, int type, int peer, struct comm *comm, CUstream stream)
{
    return add((struct message){(uintptr_t)data, size}, false, type, peer, comm, stream);
}

const char *ncclGetErrorString(int result)
{
    return result == INVALID_USAGE ? "invalid usage" : "error";
}

const char *ncclGetLastError(struct comm *comm)
{
    (void)comm;
    return last_error;
}
