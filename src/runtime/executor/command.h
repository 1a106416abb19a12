/* What rank 0 tells all ranks, itself included, to do. They do it in order. */
#pragma once

#include "common/copy.h"
#include "runtime/channel/protocol.h"
#include "runtime/jit/modules.h"
#include "runtime/plan/split.h"

/* A task is one rank's part of an operation with its plan. Ranks keep them in numbered slots. */
enum { TASK_SLOTS = 40961, SLOT_FOR_ONCE = 0 };

/* Each kernel is a module, and so is each of its stages. */
enum { MODULES_MAX = 64 * KERNELS_MAX };

enum command_type {
    COMMAND_RUN,        /* slot, and the parts that define its task: keep that, and run it */
    COMMAND_REPEAT,     /* slot, and perhaps new arguments or interiors: run its task again */
    COMMAND_MAP,        /* transfers: map the peers' memory that they will need */
    COMMAND_FENCE,      /* tell rank 0 when all work so far has ended */
    COMMAND_COMPILE,    /* module, urgency, and if it is new its code */
    COMMAND_FORESEE,    /* code, and a count of those before: compile it, if there is time. Or
                           a module and a routine without a function: load its library. */
    COMMAND_IDLE,       /* there will be no launches for a while */
    COMMAND_OUTPUT,     /* send rank 0 what kernels have printed */
    COMMAND_TRACE,      /* start recording for the report */
    COMMAND_SEND_TRACE, /* entry, which is the last: send rank 0 the record */
    COMMAND_BUSY,       /* share how long each rank's even shares have taken since the last time */
    COMMAND_INSPECT,    /* questions: send rank 0 the values that those arrays hold */
    COMMAND_NOTHING,    /* it only takes those with it that were held back */
    COMMAND_QUIT,
    /* These are for the start of the job. All ranks' streams must be idle, and the heap empty. */
    COMMAND_START_NCCL, /* try to, but send nothing over it yet */
    COMMAND_USE_NCCL,   /* value, with a bit for each link_class that is to */
    COMMAND_STOP_NCCL,  /* end it, and give its memory back */
    /* These end with a vote on the result. */
    COMMAND_STATUS,  /* modules, patience: are they loaded, and what can they be launched with? */
    COMMAND_RESERVE, /* bytes: get ready to merge, with room for twins of that size */
    COMMAND_ADMIT,   /* module, a launch with its boxes: get a library ready for those tiles */
    COMMAND_TEXTURE, /* texture: change the copy of an array, or a texture object */
    COMMAND_BACK,    /* chunks: put memory behind them */
    COMMAND_RELEASE, /* chunks: give their memory back */
    COMMAND_RESET,   /* forget kernels and chunks, and recover from a fault */
};

enum part {
    PART_SYMBOL,
    PART_PTX,
    PART_SIGNATURE,
    PART_ROUTINE,   /* struct routine_source, in the place of PTX */
    PART_MODULES,   /* uint32_t */
    PART_CHUNKS,    /* struct rank_chunk */
    PART_TEXTURE,   /* struct texture_change */
    PART_ARGS,      /* with the slots of variables */
    PART_BOXES,     /* struct box, by rank */
    PART_INTERIORS, /* the same, or nothing */
    PART_COPY,      /* struct copy_part */
    PART_TRANSFERS, /* struct transfer */
    PART_CONFLICTS, /* struct conflict */
    PART_USES,      /* struct use; only in check mode */
    PART_QUESTIONS, /* struct question, in the order of their ranks */
    PARTS
};

struct rank_chunk {
    uint32_t rank, chunk;
};

/* The rank holds the array, which is made of whole, aligned units. */
struct question {
    struct index_array array;
    uint64_t rank;
};

/* What a task does besides its transfers. It launches if it has boxes, and copies if it has parts.
 */
struct task_head {
    struct launch launch; /* without its arguments */
    struct launch_hints hints;
    bool drains;         /* launch only when the stream is empty */
    bool is_even;        /* every rank has a share that follows its speed */
    bool is_whole;       /* it is not split, and is recorded like a launch at home */
    bool near_is_direct; /* its interior counts on that, for the bytes from this node's ranks */
    uint8_t copy_kind, unit;
};

struct command {
    enum command_type type;
    uint32_t slot, module;
    uint32_t entry;          /* the kernel's number in the report */
    uint8_t ends_with_fence; /* a task's run is followed by what COMMAND_FENCE does */
    uint8_t joins;           /* its interior may overtake the margins that are waiting, */
    uint8_t stays_open; /* and the next one's may overtake its own. See operations/overlap.h. */
    uint8_t may_wait;   /* rank 0 may hold it back until ranks_flush, or another command */
    /*
     * What may differ each time that a task runs: the launch's number in its series, the value of a
     * memset, or where an upload or download is staged. For other commands it is their bytes.
     */
    uint64_t value;
    union {
        struct task_head head;
        enum urgency urgency;
        double patience; /* in seconds */
    };
    struct {
        const void *data;
        size_t size;
    } parts[PARTS];
};

/* Sets a part to the contents of a VEC. */
#define COMMAND_PART(command, part, v) \
    ((command).parts[part].data = (v).at, (command).parts[part].size = (v).count * sizeof *(v).at)

/* How many items of a type a part has. */
#define COMMAND_COUNT(command, part, type) ((command)->parts[part].size / sizeof(type))

/* Appends it to the message, whose length stays a multiple of 8. */
void command_encode(const struct command *command, byte_list *message);

/* Whether its parts fill it exactly, its texts end, and its numbers are in range. */
bool command_is_whole(const byte_list *message);

/* The command's parts point into the message. One that is not whole ends the process. */
struct command command_decode(const byte_list *message);
