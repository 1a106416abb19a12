/*
 * The daemons, from the outside. This is the command of a job, and each input is one program's
 * requests. The daemons may end the session, but must then greet the next program.
 */
#include <fcntl.h>
#include <math.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz.h"
#include "runtime/channel/channel.h"
#include "runtime/channel/protocol.h"

enum { ARRAYS = 3, ARRAY_BYTES = 4096, REQUESTS_MAX = 24 };

/* to[i] = from[i] */
static const char PTX[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                          ".entry copy(.param .u64 to, .param .u64 from) {\n"
                          ".reg .b32 %r<4>; .reg .b64 %d<3>;\n"
                          "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"
                          "mad.lo.u32 %r0, %r0, %r1, %r2; mul.wide.u32 %d0, %r0, 4;\n"
                          "ld.param.u64 %d1, [to]; ld.param.u64 %d2, [from];\n"
                          "add.u64 %d1, %d1, %d0; add.u64 %d2, %d2, %d0;\n"
                          "ld.global.u32 %r3, [%d2]; st.global.u32 [%d1], %r3; ret; }\n";

static struct {
    const uint8_t *at, *end;
} input;

static int channel = -1, ptx_file;
static uint64_t arrays[ARRAYS];
static char payload[PAYLOAD_MAX];

static unsigned byte(void)
{
    return input.at < input.end ? *input.at++ : 0;
}

/* Mostly `usual`, and else an edge. */
static uint64_t number(uint64_t usual)
{
    static const uint64_t edges[] = {0,          1,          255,        256,  4097,
                                     UINT32_MAX, 1ull << 42, 1ull << 63, -1ull};
    unsigned choice = byte();
    return choice < 224 ? usual : edges[choice % COUNT_OF(edges)];
}

static uint64_t address(void)
{
    uint64_t array = arrays[byte() % ARRAYS];
    return number(array + number(byte() * 8ull));
}

static struct region region(void)
{
    struct region region = {address()};
    region.length = number(1 + byte());
    region.count = number(1 + byte() % 4);
    region.stride = number(region.count > 1 ? 512 : 0);
    return byte() < 32 ? (struct region){0} : region;
}

/* Returns false at the end of the session. */
static bool receive(struct reply *reply)
{
    int fd = -1;
    ssize_t size = channel_receive(channel, reply, sizeof *reply, payload, sizeof payload, &fd);
    if (fd >= 0)
        close(fd);
    return size >= 0;
}

static struct reply ask(struct request request, int fd)
{
    struct reply reply;
    MUST(channel_send(channel, &request, sizeof request, NULL, 0, fd) == 0);
    do
        MUST(receive(&reply));
    while (reply.type < REPLY_DONE);
    return reply;
}

static void begin_session(void)
{
    struct welcome welcome;
    int board;
    MUST(getenv(JOB_SOCKET) && (channel = channel_connect(getenv(JOB_SOCKET))) >= 0);
    MUST(channel_receive(channel, &welcome, sizeof welcome, payload, sizeof payload, &board) >= 0);
    MUST(!welcome.busy && welcome.splits);
    close(board);
    for (int i = 0; i < ARRAYS; i++)
        arrays[i] =
            ask((struct request){REQUEST_ALLOCATE, .region.length = ARRAY_BYTES}, -1).address;
    channel_send(channel, &(struct request){REQUEST_KERNEL}, sizeof(struct request), "copy", 4, -1);
    struct request request = {REQUEST_DESCRIBE, .launch = {{2, 1, 1}, {1, 1, 1}},
                              .ptx = {NULL, sizeof PTX, sizeof PTX}};
    MUST(ask(request, ptx_file).type == REPLY_DESCRIBED);
}

/* Most requests do little unless data is spread and a launch is remembered. */
static void split_a_launch(void)
{
    struct request request = {REQUEST_LAUNCH, .launch = {{6, 1, 1}, {128, 1, 1}}};
    channel_send(channel, &request, sizeof request, arrays, 2 * sizeof *arrays, -1);
}

static void send_one(void)
{
    struct request request = {byte() % 4 ? byte() % (REQUEST_RECHECK + 2) : REQUEST_LAUNCH};
    request.kernel = number(byte() / 250);
    request.slot = number(byte() / 240);
    request.may_roam = byte() % 2;
    request.seconds = byte() < 224 ? 0 : byte() % 2 ? NAN : -INFINITY;
    if (request.type == REQUEST_LAUNCH || request.type == REQUEST_DESCRIBE) {
        request.launch = (struct launch){{2 + byte() % 7, 1, 1}, {32, 1, 1}};
        unsigned axis = byte() % 3;
        request.launch.grid[axis] = number(request.launch.grid[axis]);
        request.launch.block[axis] = number(request.launch.block[axis]);
        request.launch.shared_bytes = number(0);
    } else {
        request.region = region();
        request.source = region();
    }
    if (request.type == REQUEST_DESCRIBE)
        request.ptx = (struct packed_ptx){NULL, number(sizeof PTX), number(sizeof PTX), number(0)};
    uint64_t args[4] = {address()};
    args[1] = address();
    size_t size = number(2 * sizeof *args) % sizeof args;
    channel_send(channel, &request, sizeof request, args, size, byte() < 64 ? ptx_file : -1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (channel < 0) {
        ptx_file = channel_file(PTX, sizeof PTX);
        begin_session();
    }
    /* The job ends with its daemons, perhaps before libFuzzer can save the input. */
    int last = creat("last-input", 0644);
    MUST(write(last, data, size) == (ssize_t)size);
    close(last);

    input.at = data;
    input.end = data + size;
    if (size % 4)
        split_a_launch();
    for (int i = 0; i < REQUESTS_MAX && input.at < input.end; i++)
        send_one();
    shutdown(channel, SHUT_WR);
    for (struct reply reply; receive(&reply);)
        continue;
    close(channel);
    begin_session();
    return 0;
}
