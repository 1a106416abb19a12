#include "runtime/executor/batch.h"

/* The ranks start on none before they have all, so these bound the delay. */
enum { COMMANDS_MAX = 32, BYTES_MAX = 32 << 10 };

void batch_add(struct batch *batch, const struct command *command)
{
    byte_list *message = &batch->message;
    command_encode(command, &batch->encoded);
    uint64_t size = batch->encoded.count;
    VEC_RESERVE(*message, message->count + sizeof size + size);
    memcpy(message->at + message->count, &size, sizeof size);
    memcpy(message->at + message->count + sizeof size, batch->encoded.at, size);
    message->count += sizeof size + size;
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
