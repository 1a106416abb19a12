/*
 * The watch over a job's ranks. Each daemon has a guard, its parent, which answers the supervisor's
 * heartbeat. None of this runs in a daemon or goes through MPI, so it works whatever a daemon is
 * busy with. These are the notes that they pass, and the lines that carry them.
 */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#include "common/log.h"

enum { NODE_NAME_SIZE = 64, WATCH_ADDRESSES = 8 };

/* Where the supervisor listens. `version` stays first in every release. */
struct invitation {
    char version[32];
    char node[NODE_NAME_SIZE];
    char socket[48];
    unsigned char secret[16];
    uint32_t address_count;
    struct sockaddr_in addresses[WATCH_ADDRESSES];
};

enum note_type {
    /* From a daemon to its guard. */
    NOTE_INVITATION,
    NOTE_NODE,       /* rank, text: from rank 0, for each rank of the job */
    NOTE_LAST_WORDS, /* text */
    /* From a guard to the supervisor. */
    NOTE_HELLO, /* rank, and the invitation's secret */
    NOTE_RUNNING,
    NOTE_STOPPED,
    NOTE_LEFT,   /* the daemon has ended well */
    NOTE_FAILED, /* text: what to say after the rank's name; empty if the daemon has said it */
    /* From the supervisor to a guard. */
    NOTE_CALL,
    NOTE_DONE,   /* the daemon will end by itself */
    NOTE_ABORT,  /* end it, and say nothing */
    NOTE_STATUS, /* rank: an exit status, which the guard is to repeat after the supervisor */
    NOTE_TOLD,   /* the user has been told why the job fails, which may now end the supervisor */
};

struct note {
    uint32_t type, rank;
    union {
        char text[sizeof(struct error)];
        struct invitation invitation;
    };
};

struct line {
    int fd;        /* -1 once it is closed */
    size_t filled; /* of the note that is arriving */
    struct note note;
};

/* A line holds only a few notes at a time, so this never waits. The reader learns of a failure. */
void line_send(const struct line *line, struct note note);

/* The next note, or NULL if none has come yet. It closes a line whose other end is gone. */
const struct note *line_receive(struct line *line);

void line_close(struct line *line);

/*
 * Silence is counted in ticks of a timer, and not read from a clock. A job that was suspended thus
 * finds that only one tick has passed.
 */
struct ticker {
    int fd;
    double step, timeout; /* seconds; the timeout may be infinite */
};

/* `timeout` is the setting. */
struct ticker ticker_start(int timeout);
bool ticker_fired(const struct ticker *ticker);

/*
 * Several processes may notice one silence. Each waits this much longer than the timeout, and says
 * nothing if the launcher ends the job meanwhile.
 */
enum { SUPERVISOR_DELAY = 2, BACKUP_MONITOR_DELAY = 5, BYSTANDER_DELAY = 8 };

/* The version that this rank shows to the others. */
extern const char watch_version[];

/* This node's name. */
const char *watch_node(void);
