/*
 * Rank 0's daemon, with a stand-in for the ranks. Each input is what one program writes into the
 * ring. The daemon may end the session, but must not crash or hang, and must free what it took.
 */
#include <math.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz.h"
#include "mapa/analysis/analysis.h"
#include "mapa/profile/model.h"
#include "runtime/channel/channel.h"
#include "runtime/daemon/requests.h"
#include "runtime/executor/fake.h"

enum { ARRAYS = 4, ARRAY_BYTES = 1 << 20, GPU_BYTES = 1 << 30, REQUESTS_MAX = 96 };

/* Each has i = the thread's number + `shift`, and points %d1 and %d2 to to[i] and from[i]. */
#define KERNEL(name, body)                                                                    \
    ".entry " name "(.param .u64 to, .param .u64 from, .param .u64 list, .param .u32 shift) " \
    "{\n.reg .b32 %r<6>; .reg .b64 %d<6>;\n"                                                  \
    "mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"                     \
    "mad.lo.s32 %r0, %r0, %r1, %r2; ld.param.u32 %r1, [shift]; add.s32 %r0, %r0, %r1;\n"      \
    "mul.wide.s32 %d0, %r0, 4; ld.param.u64 %d3, [to]; ld.param.u64 %d4, [from];\n"           \
    "add.u64 %d1, %d3, %d0; add.u64 %d2, %d4, %d0;\n" body "\nret; }\n"

static const char *const NAMES[] = {"copy", "stencil", "sum", "gather"};
static const char *const SOURCES[] = {
    KERNEL("copy", "ld.global.u32 %r3, [%d2]; st.global.u32 [%d1], %r3;"),
    KERNEL("stencil", "ld.global.u32 %r3, [%d2]; ld.global.u32 %r4, [%d2+8];"
                      "add.s32 %r3, %r3, %r4; st.global.u32 [%d1+4], %r3;"),
    KERNEL("sum", "ld.global.u32 %r3, [%d2]; red.global.add.u32 [%d3], %r3;"),
    KERNEL("gather", "ld.param.u64 %d5, [list]; add.u64 %d5, %d5, %d0; ld.global.u32 %r3, [%d5];"
                     "mul.wide.s32 %d5, %r3, 4; add.u64 %d5, %d4, %d5;"
                     "ld.global.u32 %r3, [%d5]; st.global.u32 [%d1], %r3;")};
enum { KERNELS = COUNT_OF(NAMES) };

struct arguments {
    uint64_t to, from, list;
    uint32_t shift;
} __attribute__((packed));

struct message {
    struct request request;
    struct arguments arguments;
    uint32_t advance; /* of the shift, each time that the message is sent again */
    size_t size;
    bool has_file;
};

/* The program's side. */
struct player {
    const uint8_t *at, *end;
    struct session *session;
    int socket, file;
    bool has_ended;
    uint64_t arrays[ARRAYS], allocated, series_number;
    double clock;
    struct message sent[REQUESTS_MAX];
    size_t count;
};

static unsigned byte(struct player *player)
{
    return player->at < player->end ? *player->at++ : 0;
}

static bool rarely(struct player *player)
{
    return byte(player) >= 248;
}

/* Mostly `usual`, and else an edge. */
static uint64_t number(struct player *player, uint64_t usual)
{
    static const uint64_t edges[] = {0,        1,          255,        256,
                                     4097,     INT32_MAX,  UINT32_MAX, 1ull << 42,
                                     48 << 20, 1ull << 63, -1ull - 16, -1ull};
    unsigned choice = byte(player);
    return choice < 256 - COUNT_OF(edges) ? usual : edges[255 - choice];
}

static double seconds(struct player *player)
{
    static const double edges[] = {NAN, -1, INFINITY, 1e308, 1e-308};
    unsigned choice = byte(player);
    return choice < 256 - COUNT_OF(edges) ? choice * 1e-3 : edges[255 - choice];
}

static uint64_t array(struct player *player)
{
    uint64_t start = player->arrays[byte(player) % ARRAYS];
    return number(player, start);
}

static uint64_t address(struct player *player)
{
    uint64_t start = array(player);
    return start + number(player, byte(player) * 8ull);
}

static struct region region(struct player *player)
{
    struct region region = {address(player)};
    region.length = number(player, 1 + byte(player));
    region.count = number(player, 1 + byte(player) % 4);
    region.stride = number(player, region.count > 1 ? 512 : 0);
    return byte(player) >= 224 ? (struct region){0} : region;
}

static struct copy_side copy_side(struct player *player, const struct copy *copy)
{
    struct copy_side side = {address(player)};
    side.pitch = number(player, copy->width + byte(player));
    side.slice = number(player, side.pitch * (copy->height + byte(player) % 2));
    return side;
}

static struct copy copy(struct player *player)
{
    struct copy copy = {byte(player) % (COPY_KINDS + 1)};
    copy.unit = number(player, 1u << byte(player) % 3);
    copy.width = number(player, 4 + 16ull * byte(player));
    copy.height = number(player, 1 + byte(player) % 8);
    copy.depth = number(player, 1 + byte(player) % 3);
    copy.to = copy_side(player, &copy);
    copy.from = copy_side(player, &copy);
    if (copy.kind == COPY_UPLOAD || copy.kind == COPY_DOWNLOAD)
        *(copy.kind == COPY_UPLOAD ? &copy.from : &copy.to) = copy_packed(&copy, number(player, 0));
    if (copy_is_valid(&copy) && !rarely(player))
        copy_simplify(&copy);
    return copy;
}

static void make_launch(struct player *player, struct message *message)
{
    struct launch *launch = &message->request.launch;
    *launch = (struct launch){{1 + 4 * byte(player), 1, 1}, {128, 1, 1}};
    unsigned axis = byte(player) % 3;
    launch->grid[axis] = number(player, launch->grid[axis]);
    launch->block[axis] = number(player, launch->block[axis]);
    launch->shared_bytes = number(player, 0);
    message->request.seconds = seconds(player);
    message->request.series_number = number(player, player->series_number);
    message->arguments.to = address(player);
    message->arguments.from = address(player);
    message->arguments.list = address(player);
    message->arguments.shift = number(player, 0);
    message->advance = number(player, byte(player) / 64 * 32ull);
    message->size = sizeof message->arguments;
}

static bool is_question(unsigned type)
{
    return type >= REQUEST_OFFER || type == REQUEST_DESCRIBE || type == REQUEST_RESUME ||
           (type >= REQUEST_ALLOCATE && type <= REQUEST_PAGING && type != REQUEST_DISCARD);
}

static struct message make_message(struct player *player)
{
    struct message message = {0};
    struct request *request = &message.request;
    unsigned choice = byte(player), flags = byte(player);
    request->type = choice < 192 ? choice % (REQUEST_TYPES + 1) : REQUEST_OFFER;
    request->wants_reply = is_question(request->type) != rarely(player);
    request->stays_home = flags >= 224;
    request->insists = flags & 1;
    request->reason = number(player, REASON_TOO_SHORT);
    request->kernel = number(player, byte(player) / 2 % KERNELS + rarely(player));
    switch (request->type) {
    case REQUEST_IMAGE:
    case REQUEST_CUBIN:
    case REQUEST_SOURCE:
        request->ptx = (struct packed_ptx){NULL, number(player, strlen(SOURCES[0]))};
        request->ptx.plain_size = number(player, request->ptx.size);
        request->ptx.packing = number(player, 0);
        message.has_file = true;
        break;
    case REQUEST_KERNEL:
        request->naming.image = number(player, flags & 2 ? NO_IMAGE : 0);
        break;
    case REQUEST_DESCRIBE:
    case REQUEST_SAW_LAUNCH:
    case REQUEST_LAUNCH:
    case REQUEST_NEED:
    case REQUEST_OFFER:
    case REQUEST_CONSIDER:
        make_launch(player, &message);
        break;
    case REQUEST_SAW_COPY:
    case REQUEST_COPY:
        request->copy = copy(player);
        break;
    case REQUEST_TIME:
        request->time.position = number(player, 0);
        request->time.seconds = seconds(player);
        break;
    case REQUEST_FETCH:
    case REQUEST_WROTE:
    case REQUEST_PREFETCH:
    case REQUEST_PREFER_HOST:
        request->ranges.source = region(player);
        request->ranges.target = region(player);
        request->ranges.overwrites = flags & 2;
        break;
    case REQUEST_FREE:
        message.arguments.to = array(player);
        message.arguments.from = array(player);
        message.size = (flags & 2 ? 2 : 1) * sizeof(uint64_t);
        break;
    default:
        request->block.start = array(player);
        request->block.size = number(player, (uint64_t)ARRAY_BYTES * byte(player) / 4);
        request->block.is_managed = rarely(player);
        request->block.may_spill = flags & 2;
    }
    message.has_file ^= rarely(player);
    message.size = number(player, message.size) % (sizeof message.arguments + 1);
    while (rarely(player)) {
        unsigned char *stray = (unsigned char *)request + byte(player) % sizeof *request;
        *stray = byte(player);
    }
    return message;
}

static void read_replies(struct player *player)
{
    for (struct pollfd waiting = {player->socket, POLLIN}; poll(&waiting, 1, 0) > 0;) {
        static union {
            char bytes[PAYLOAD_MAX];
            struct ticket ticket;
        } payload;
        struct reply reply;
        int fd = -1;
        ssize_t size =
            channel_receive(player->socket, &reply, sizeof reply, &payload, sizeof payload, &fd);
        MUST(size >= 0);
        if (fd >= 0)
            close(fd);
        if (reply.start)
            player->arrays[player->allocated++ % ARRAYS] = reply.start;
        if (reply.type == REPLY_ON_RANKS && size)
            player->series_number = payload.ticket.series_number;
    }
}

/* As the daemon's loop does, but the policy need not wait for its next look. */
static void serve(struct player *player)
{
    struct session *session = player->session;
    player->has_ended = requests_serve_next(session) == SERVED_NONSENSE;
    session->policy.next_look = 0;
    if (!player->has_ended && !session->program.is_gone)
        session_tend(session, false);
    read_replies(player);
}

/* A launch at home is told of with its key. A time is for the request before it. */
static void send_message(struct player *player, struct message message)
{
    static struct key key;
    struct request *request = &message.request;
    struct ring *ring = &player->session->program.control->ring;
    player->sent[player->count++] = message;
    const void *payload = &message.arguments;
    if (request->type == REQUEST_SAW_LAUNCH && message.size && request->kernel < KERNELS) {
        struct launch launch = request->launch;
        launch.args = payload;
        const struct kernel *kernel = kernels_get(&player->session->kernels, request->kernel);
        message.size +=
            key_make(&key, kernel->number, kernel->signature, &launch) - sizeof message.arguments;
        payload = &key;
    } else if (request->type == REQUEST_TIME) {
        request->time.position += ring->written;
        request->time.clock += player->clock += request->time.seconds;
    }
    if (message.has_file)
        channel_send(player->socket, "", 1, NULL, 0, player->file);
    ring_write(ring, request, sizeof *request, payload, message.size);
    serve(player);
}

static bool goes_on(const struct player *player)
{
    return !player->has_ended && player->count < REQUESTS_MAX;
}

/* Steps, series and kept plans come only from repeats. */
static void repeat(struct player *player)
{
    size_t period = 1 + byte(player) % 6;
    for (unsigned left = byte(player) % 48; left && period <= player->count && goes_on(player);
         left--) {
        struct message message = player->sent[player->count - period];
        message.arguments.shift += message.advance;
        send_message(player, message);
    }
}

static void damage_ring(struct player *player)
{
    struct ring *ring = &player->session->program.control->ring;
    for (unsigned left = byte(player), at = ring->written; left; left--)
        ring->bytes[at++ % RING_BYTES] = (char)byte(player);
    ring->written += number(player, byte(player));
    ring->read += number(player, 0);
    serve(player);
}

static void play(struct player *player)
{
    struct program *program = &player->session->program;
    for (int i = 0; i < ARRAYS; i++)
        send_message(player, (struct message){{REQUEST_ALLOCATE, true, .block.size = ARRAY_BYTES}});
    MUST(player->allocated == ARRAYS);
    send_message(player, (struct message){{REQUEST_GATHER, .kernel = NO_KERNEL}});
    while (goes_on(player) && player->at < player->end) {
        unsigned choice = byte(player);
        if (choice == 255)
            damage_ring(player);
        else if (choice == 254)
            program->is_gone = true;
        else if (choice == 253)
            program->control->awaited = number(player, 0);
        else if (choice >= 192)
            repeat(player);
        else
            send_message(player, make_message(player));
    }
}

/* The ranks trust rank 0, so nothing that the program says may lead them out of the heap. */
static void check_command(void *context, const struct command *command)
{
    const struct ranks *ranks = context;
    const struct transfer *transfers = command->parts[PART_TRANSFERS].data;
    for (size_t i = 0; i < COMMAND_COUNT(command, PART_TRANSFERS, struct transfer); i++) {
        struct region region = transfers[i].region;
        MUST(region_is_valid(region) && region.start >= ranks->heap.start &&
             region_end(region) <= heap_end(ranks->heap));
    }
    const struct box *boxes = command->parts[PART_BOXES].data;
    const uint32_t *grid = command->head.launch.grid;
    size_t count = COMMAND_COUNT(command, PART_BOXES, struct box);
    uint64_t blocks = 0;
    for (size_t i = 0; i < count; i++)
        blocks += (uint64_t)boxes[i].count[0] * boxes[i].count[1] * boxes[i].count[2];
    MUST(count <= ranks->count && (!count || blocks == (uint64_t)grid[0] * grid[1] * grid[2]));
}

static struct profile *profile_of(unsigned kernel)
{
    static json_t *known[KERNELS];
    struct error error;
    if (!known[kernel]) {
        char *text =
            xasprintf(".version 8.0\n.target sm_75\n.address_size 64\n%s", SOURCES[kernel]);
        struct ptx_module *module = ptx_parse(text, &error);
        MUST(module);
        char *rewritten = NULL;
        struct profile *profile = analyse_kernel(module, NAMES[kernel], false, &rewritten);
        MUST(!profile_reason(profile));
        known[kernel] = profile_to_json(profile);
        profile_destroy(profile);
        free(rewritten);
        ptx_module_destroy(module);
        free(text);
    }
    return profile_from_json(known[kernel], &error);
}

static void run_session(struct player *player, struct leader *leader)
{
    int ends[2], control;
    struct welcome welcome;
    char driver[1];
    MUST(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends) == 0);
    player->socket = ends[0];
    player->file = channel_file(SOURCES[0], strlen(SOURCES[0]));
    player->session = session_open(leader, ends[1]);
    MUST(channel_receive(ends[0], &welcome, sizeof welcome, driver, sizeof driver, &control) >= 0);
    close(control);
    struct kernels *kernels = &player->session->kernels;
    for (unsigned i = 0; i < KERNELS; i++) {
        struct kernel *kernel = kernels_add(kernels, NAMES[i], NULL, "");
        kernels_set_analysis(kernels, kernel, (struct result){profile_of(i), xstrdup("")});
        kernels_load(kernels, kernel, 1);
    }
    play(player);
    session_close(player->session);
    close(player->file);
    close(player->socket);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct player *player = xcalloc(1, sizeof *player);
    player->at = data;
    player->end = data + size;
    unsigned flags = byte(player);
    struct settings settings = {.split = flags & 1 ? SPLIT_AUTO : SPLIT_ALWAYS,
                                .memory = flags & 2 ? 64 << 20 : 0};
    struct fake_ranks *fake = fake_ranks_create(flags & 4 ? 5 : 2, 2, GPU_BYTES);
    fake->ranks.heap.chunk_size = heap_chunk_size(settings.memory, GPU_BYTES);
    fake->observe = check_command;
    fake->context = &fake->ranks;
    fake->holds_fences = flags & 8;
    fake->results[COMMAND_RESERVE] = rarely(player) ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
    fake->high = (int64_t)number(player, 4096);
    for (unsigned rank = 0; rank < fake->ranks.count; rank++)
        fake->infos[rank].processors = 1;

    struct leader leader = {&fake->ranks, &settings, report_create(NULL, NULL), "", -1};
    leader_start(&leader);
    leader.policy_seed = flags & 1 ? flags / 16 : 0;
    run_session(player, &leader);
    leader_stop(&leader);
    report_destroy(leader.report);
    fake_ranks_destroy(fake);
    free(player);
    return 0;
}
