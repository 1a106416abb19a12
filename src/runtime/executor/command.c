#include "runtime/executor/command.h"

static size_t padded(size_t size)
{
    return (size + 7) / 8 * 8;
}

static void append(byte_list *message, const void *data, size_t size)
{
    VEC_RESERVE(*message, message->count + padded(size));
    memcpy(message->at + message->count, data, size);
    memset(message->at + message->count + size, 0, padded(size) - size);
    message->count += padded(size);
}

void command_encode(const struct command *command, byte_list *message)
{
    append(message, command, sizeof *command);
    for (int part = 0; part < PARTS; part++)
        if (command->parts[part].size)
            append(message, command->parts[part].data, command->parts[part].size);
}

/* Returns whether the message is whole. */
static bool read_command(const byte_list *message, struct command *command)
{
    size_t at = padded(sizeof *command);
    if (message->count < at)
        return false;
    memcpy(command, message->at, sizeof *command);
    for (int part = 0; part < PARTS; part++) {
        size_t size = command->parts[part].size, left = message->count - at;
        command->parts[part].data = message->at + at;
        if (!size)
            continue;
        bool is_text = part == PART_SYMBOL || part == PART_PTX;
        if (size > left || padded(size) > left || (is_text && message->at[at + size - 1]))
            return false;
        at += padded(size);
    }
    return at == message->count && command->slot < TASK_SLOTS && command->module < MODULES_MAX;
}

bool command_is_whole(const byte_list *message)
{
    struct command command;
    return read_command(message, &command);
}

struct command command_decode(const byte_list *message)
{
    struct command command;
    if (!read_command(message, &command))
        log_fatal("a command from rank 0 arrived damaged");
    return command;
}
