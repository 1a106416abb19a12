#include "runtime/executor/batch.h"

/* The ranks start on none before they have all, so these bound the delay. */
enum { COMMANDS_MAX = 32, BYTES_MAX = 32 << 10 };

void batch_add(struct batch *batch, const struct command *command)
{
    byte_list *message = &batch->message;
    size_t start = message->count + sizeof(uint64_t);
    VEC_RESERVE(*message, start);
    message->count = start;
    command_encode(command, message);
    uint64_t size = message->count - start;
    memcpy(message->at + start - sizeof size, &size, sizeof size);
    batch->count++;
}

bool batch_is_full(const struct batch *batch)
{
    return batch->count >= COMMANDS_MAX || batch->message.count >= BYTES_MAX;
}

bool batch_next(const struct batch *batch, size_t *at, struct command *command)
{
    size_t left = batch->message.count - *at;
    uint64_t size = UINT64_MAX;
    if (!left)
        return false;
    if (left >= sizeof size)
        memcpy(&size, batch->message.at + *at, sizeof size);
    if (left < sizeof size || size > left - sizeof size)
        log_fatal("a command from rank 0 arrived damaged");
    *command = command_decode(&(byte_list){batch->message.at + *at + sizeof size, size});
    *at += sizeof size + size;
    return true;
}
