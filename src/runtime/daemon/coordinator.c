#include "runtime/daemon/coordinator.h"

#include <unistd.h>

#include "common/text.h"
#include "runtime/channel/channel.h"
#include "runtime/cuda/heap.h"
#include "runtime/daemon/backing.h"
#include "runtime/daemon/host.h"
#include "runtime/rank/device.h"
#include "runtime/rank/neighbours.h"
#include "runtime/rank/tools.h"

/* Bytes per second between GPUs over PCIe, through host memory, and between nodes. */
static const double LINK_DIRECT = 20e9, LINK_IN_NODE = 4e9, LINK_BETWEEN_NODES = 2e9;

enum { THREADS_TO_FILL_PROCESSOR = 512, PIECE_MAX = 256 << 20 };

struct coordinator coordinator;

static bool shares_gpu(const struct card *cards, unsigned rank)
{
    for (unsigned other = 0; other < rank; other++)
        if (memcmp(cards[other].uuid, cards[rank].uuid, sizeof cards->uuid) == 0)
            return true;
    return false;
}

bool coordinator_shares_gpu(unsigned rank)
{
    return shares_gpu(coordinator.cards, rank);
}

static struct machine survey(const struct card *cards, unsigned ranks)
{
    struct machine machine = {.instructions = cards->instructions,
                              .memory = cards->memory,
                              .threads = (cards->cpu_device ? 1.0 : cards->processors) *
                                         THREADS_TO_FILL_PROCESSOR,
                              .link = LINK_DIRECT};
    for (unsigned rank = 1; rank < ranks; rank++) {
        if (strcmp(cards[rank].node, cards->node) != 0)
            machine.link = LINK_BETWEEN_NODES;
        else if (!rankset_has(neighbours_all(), rank) && machine.link > LINK_IN_NODE)
            machine.link = LINK_IN_NODE;
        machine.takes_turns |= !cards[rank].concurrent && shares_gpu(cards, rank);
    }
    return machine;
}

void coordinator_start(const struct settings *settings, const struct card *cards, unsigned ranks,
                       int module)
{
    coordinator = (struct coordinator){*settings,        ranks,        cards, survey(cards, ranks),
                                       .module = module, .program = -1};
    coordinator.directory =
        (struct directory){device.heap_start, device.heap_start + HEAP_CHUNKS * chunk_size};
    if (ranks == 1)
        coordinator.never_splits = "the job has only one GPU";
    else if (settings->split == SPLIT_NEVER)
        coordinator.never_splits = "splitting is turned off (--split=never)";
    else if (settings->split == SPLIT_AUTO && coordinator.machine.takes_turns)
        coordinator.never_splits = "ranks share a GPU and would only take turns on it";
    for (unsigned rank = 0; rank < ranks; rank++) {
        bool same_node = rank && strcmp(cards[rank].node, cards[rank - 1].node) == 0;
        coordinator.nodes[rank] = same_node ? coordinator.nodes[rank - 1] : rank;
        coordinator.shares_gpus |= shares_gpu(cards, rank);
        coordinator.speeds[rank] = (uint32_t)(cards[rank].instructions / 1e9) + 1;
    }
    coordinator.uses_mpi = coordinator.machine.link < LINK_DIRECT;
    backing_start();
    tools_on_host(host_locate);
    if (settings->report)
        executor_command(&(struct command){COMMAND_TRACE});
}

static void pass_on_output(void)
{
    coordinator.printed = false;
    int output = executor_command(&(struct command){COMMAND_OUTPUT}).output;
    if (output >= 0) {
        coordinator_reply((struct reply){REPLY_PRINT}, NULL, 0, output);
        close(output);
    }
}

void coordinator_wait(void)
{
    if (!coordinator.unfinished)
        return;
    coordinator.unfinished = false;
    struct vote vote = executor_command(&(struct command){COMMAND_WAIT});
    if (vote.result != CUDA_SUCCESS && coordinator.fault == CUDA_SUCCESS) {
        coordinator.fault = vote.result;
        log_line("a split kernel failed on rank %u (%s): %s", vote.rank,
                 coordinator.cards[vote.rank].node, driver_error(vote.result));
    }
    if (coordinator.printed)
        pass_on_output();
}

void coordinator_reply(struct reply reply, const void *payload, size_t size, int fd)
{
    reply.fault = coordinator.fault;
    reply.spread = coordinator.directory.spread != 0 || host_is_eager();
    reply.tight = coordinator.tight;
    reply.piece = coordinator.settings.memory ? coordinator.settings.memory / 4 : PIECE_MAX;
    reply.piece = reply.piece < PIECE_MAX ? reply.piece : PIECE_MAX;
    reply.unfinished = coordinator.unfinished;
    coordinator.era += !reply.spread && reply.type >= REPLY_DONE && reply.type != REPLY_SPLIT;
    /* If the program is gone, the next receive says so. */
    channel_send(coordinator.program, &reply, sizeof reply, payload, size, fd);
}

void coordinator_refuse(const char *symbol, const char *reason, const struct error *lack)
{
    static struct error last;
    struct error now;
    char *name = symbol ? demangle(symbol) : NULL;
    if (name)
        fail(&now, "kernel %.200s cannot be split (%.200s), and on one GPU %s", name,
             reason ? reason : "it has no PTX", lack->text);
    else
        fail(&now, "a CUDA call needs its data on one GPU, and %s", lack->text);
    free(name);
    if (strcmp(now.text, last.text) != 0)
        log_line("out of memory: %s", now.text);
    last = now;
    coordinator_reply((struct reply){REPLY_REFUSED}, NULL, 0, -1);
}

void coordinator_revoke(void)
{
    atomic_fetch_add(&coordinator.board->epoch, 1);
}
