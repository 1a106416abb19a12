/* What rank 0 tells all ranks, itself included, to do. They do it in order. */
#pragma once

#include "common/launch.h"
#include "runtime/channel/protocol.h"
#include "runtime/plan/contest.h"
#include "runtime/transport/transport.h"

/* Plans that ranks remember: some for each launch slot, and one for transfers without a launch. */
enum { PLANS_PER_SLOT = 4, STEP_MOVE = LAUNCH_SLOTS * PLANS_PER_SLOT, STEPS };

enum command_type {
    COMMAND_STEP,       /* step, kernel, launch, and its parts: remember it, and run it */
    COMMAND_REPEAT,     /* step, and perhaps new arguments: run it again */
    COMMAND_OUTPUT,     /* send rank 0 what kernels have printed */
    COMMAND_TRACE,      /* start recording for the report */
    COMMAND_SEND_TRACE, /* entry, which is the last: send rank 0 the record */
    COMMAND_BUSY,       /* share how long each rank's kernels have taken since the last time */
    COMMAND_QUIT,
    /* These end with a vote on the result. */
    COMMAND_PREPARE, /* kernel, launch, and if new its code: be ready to run it */
    COMMAND_BACK,    /* chunks: put memory behind them */
    COMMAND_RELEASE, /* chunks: give their memory back */
    COMMAND_WAIT,    /* finish all work */
    COMMAND_RESET,   /* forget kernels and chunks, and recover from a fault */
};

enum part {
    PART_SYMBOL,
    PART_PTX,
    PART_SIGNATURE,
    PART_CHUNKS,    /* struct rank_chunk */
    PART_ARGS,      /* with the slots of variables */
    PART_BOXES,     /* struct box, by rank */
    PART_INTERIORS, /* the same, or nothing */
    PART_TRANSFERS, /* struct transfer */
    PART_CONTESTS,  /* struct contest */
    PART_USES,      /* struct use; only in check mode */
    PARTS
};

struct rank_chunk {
    uint32_t rank, chunk;
};

/* What rank 0 expects of a launch. */
struct forecast {
    double seconds; /* for one rank's share */
    uint32_t reuse; /* see variants_reuse() */
};

struct command {
    enum command_type type;
    uint32_t step, kernel;
    struct launch launch; /* without its arguments */
    bool drains;          /* for COMMAND_STEP: launch only when the stream is empty */
    bool merges;          /* this and the sizes are for COMMAND_PREPARE */
    uint64_t twin_bytes, print_buffer;
    uint32_t entry;  /* the kernel's number in the report */
    double patience; /* for COMMAND_PREPARE: how many seconds to wait for the compiler */
    struct forecast forecast;
    struct {
        const void *data;
        size_t size;
    } parts[PARTS];
};

/* Sets a part to the contents of a VEC. */
#define COMMAND_PART(command, part, v) \
    ((command).parts[part].data = (v).at, (command).parts[part].size = (v).count * sizeof *(v).at)

void command_encode(const struct command *command, byte_list *message);

/* Whether its parts fill it exactly, its texts end, and its numbers are in range. */
bool command_is_whole(const byte_list *message);

/* The command's parts point into the message. One that is not whole ends the process. */
struct command command_decode(const byte_list *message);
