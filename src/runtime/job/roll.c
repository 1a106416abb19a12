#include "runtime/job/roll.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/alloc.h"
#include "runtime/channel/channel.h"
#include "runtime/job/dial.h"
#include "runtime/plan/rankset.h"

/* Connections that have not shown the secret. A further one takes the place of the oldest. */
enum { STRANGERS = 64 };

/* Beyond the timeout, for ranks that all answer but do not get through wireup. */
enum { WIREUP_SECONDS = 120 };

enum { EVENTS_AT_ONCE = 64 };

/* What an event is about: a rank, or one of these. */
enum {
    FIRST_STRANGER = RANKS_MAX,
    LOCAL_LISTENER = FIRST_STRANGER + STRANGERS,
    FIRST_LISTENER,
    TICKER = FIRST_LISTENER + WATCH_ADDRESSES,
};

struct member {
    enum { ABSENT, PRESENT, GUARDED_HERE, LEFT, LOST } state;
    bool called, running;
    double quiet; /* seconds */
    char node[NODE_NAME_SIZE];
    struct line line;
};

static struct {
    int events, local_listener, listeners[WATCH_ADDRESSES];
    struct invitation invitation;
    struct ticker ticker;
    struct member members[RANKS_MAX];
    struct line strangers[STRANGERS];
    unsigned ranks, arrivals;
    double age; /* seconds of start-up */
    bool started, failed;
    struct error failure;
    enum note_type greeting;
} roll;

static void listen_to(int fd, uint32_t subject, int operation)
{
    if (epoll_ctl(roll.events, operation, fd, &(struct epoll_event){EPOLLIN, {.u32 = subject}}) < 0)
        log_fatal("cannot watch the job's ranks: %s", strerror(errno));
}

struct invitation roll_open(const char *socket_name, int timeout, bool between_nodes,
                            const char *network)
{
    roll.invitation = dial_invitation(socket_name);
    roll.greeting = NOTE_CALL;
    roll.ticker = ticker_start(timeout);
    roll.events = epoll_create1(EPOLL_CLOEXEC);
    roll.local_listener = channel_listen(roll.invitation.socket);
    listen_to(roll.local_listener, LOCAL_LISTENER, EPOLL_CTL_ADD);
    listen_to(roll.ticker.fd, TICKER, EPOLL_CTL_ADD);
    if (between_nodes)
        dial_listen(&roll.invitation, network, roll.listeners);
    for (uint32_t i = 0; i < roll.invitation.address_count; i++)
        listen_to(roll.listeners[i], FIRST_LISTENER + i, EPOLL_CTL_ADD);
    for (int i = 0; i < STRANGERS; i++)
        roll.strangers[i].fd = -1;
    return roll.invitation;
}

void roll_disown(void)
{
    close(roll.events);
    close(roll.ticker.fd);
    close(roll.local_listener);
    for (uint32_t i = 0; i < roll.invitation.address_count; i++)
        close(roll.listeners[i]);
}

void roll_expect(unsigned rank, const char *node)
{
    if (rank >= RANKS_MAX)
        return;
    snprintf(roll.members[rank].node, NODE_NAME_SIZE, "%s", node);
    roll.ranks = rank < roll.ranks ? roll.ranks : rank + 1;
}

void roll_started(void)
{
    roll.started = true;
}

int roll_descriptor(void)
{
    return roll.events;
}

static void blame(unsigned rank, const char *what)
{
    if (!roll.failed && *what)
        fail(&roll.failure, "rank %u on %s %s", rank, roll.members[rank].node, what);
    roll.failed = true;
}

const char *roll_failure(void)
{
    return roll.failed ? roll.failure.text : NULL;
}

const char *roll_blame_absent(void)
{
    for (unsigned rank = 0; rank < roll.ranks; rank++)
        if (roll.members[rank].state == ABSENT)
            blame(rank, "ended as it started");
    return roll_failure();
}

static void hear(unsigned rank, const struct note *note)
{
    struct member *member = &roll.members[rank];
    member->called = false;
    member->running = note->type == NOTE_RUNNING;
    if (note->type == NOTE_FAILED)
        blame(rank, note->text);
    if (note->type == NOTE_LEFT)
        member->state = LEFT;
}

void roll_hear(unsigned rank, struct note note)
{
    roll.members[rank].state = GUARDED_HERE;
    hear(rank, &note);
}

static void serve_member(unsigned rank)
{
    struct member *member = &roll.members[rank];
    for (const struct note *note; (note = line_receive(&member->line));)
        hear(rank, note);
    if (member->line.fd >= 0 || member->state != PRESENT)
        return;
    member->state = LOST;
    /* mpirun kills the others a while after a rank has ended that nobody ever saw. */
    if (!roll.invitation.address_count && roll.age >= 1)
        roll_blame_absent();
    blame(rank, "was lost");
}

static bool knows_secret(const struct invitation *shown)
{
    return secrets_match(shown->secret, roll.invitation.secret, sizeof shown->secret);
}

static void serve_stranger(struct line *line)
{
    const struct note *note = line_receive(line);
    if (!note)
        return;
    if (note->type != NOTE_HELLO || !knows_secret(&note->invitation) || note->rank >= RANKS_MAX ||
        roll.members[note->rank].state != ABSENT) {
        line_close(line);
        return;
    }
    struct member *member = &roll.members[note->rank];
    member->state = PRESENT;
    member->called = member->running = true;
    member->line.fd = line->fd;
    line->fd = -1;
    listen_to(member->line.fd, note->rank, EPOLL_CTL_MOD);
    line_send(&member->line, (struct note){roll.greeting});
}

static void admit(int fd)
{
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        blame(0, "needs an open file for each rank: raise 'ulimit -Hn'");
    if (fd < 0)
        return;
    unsigned place = roll.arrivals++ % STRANGERS;
    line_close(&roll.strangers[place]);
    roll.strangers[place].fd = fd;
    listen_to(fd, FIRST_STRANGER + place, EPOLL_CTL_ADD);
}

static void judge_start(void)
{
    char what[160];
    double timeout = roll.ticker.timeout;
    bool has_heard_of_others = roll.ranks > 1 || roll.members->state != GUARDED_HERE;
    roll.age += roll.ticker.step;
    snprintf(what, sizeof what,
             "has waited %.0f s for the other ranks to start: check the network between the "
             "nodes, or raise the timeout",
             roll.age);
    if (roll.age >= timeout + (has_heard_of_others ? WIREUP_SECONDS : SUPERVISOR_DELAY))
        blame(0, what);
}

static void judge(unsigned rank)
{
    char what[64];
    struct member *member = &roll.members[rank];
    member->quiet = member->running || member->state == LEFT ? 0 : member->quiet + roll.ticker.step;
    if (member->quiet < roll.ticker.timeout)
        return;
    snprintf(what, sizeof what, "has not answered for %.0f s", roll.ticker.timeout);
    blame(rank, what);
}

/* While no daemon runs, the job is suspended, and no rank is to blame. */
static bool is_suspended(void)
{
    bool any_stopped = false;
    for (struct member *member = roll.members; member < roll.members + roll.ranks; member++) {
        if (member->running)
            return false;
        any_stopped |= member->state == PRESENT || member->state == GUARDED_HERE;
    }
    return any_stopped && roll.members->state != LEFT;
}

static void call_roll(void)
{
    bool suspended = is_suspended();
    for (unsigned rank = 0; rank < roll.ranks; rank++) {
        struct member *member = &roll.members[rank];
        if (!suspended)
            judge(rank);
        if (member->state != PRESENT)
            continue;
        if (!member->called)
            line_send(&member->line, (struct note){NOTE_CALL});
        member->called = true;
        member->running = false;
    }
    if (!roll.started && !suspended)
        judge_start();
}

void roll_serve(void)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(roll.events, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        uint32_t subject = events[i].data.u32;
        if (subject < FIRST_STRANGER)
            serve_member(subject);
        else if (subject < LOCAL_LISTENER)
            serve_stranger(&roll.strangers[subject - FIRST_STRANGER]);
        else if (subject == LOCAL_LISTENER)
            admit(channel_accept(roll.local_listener));
        else if (subject < TICKER)
            admit(accept4(roll.listeners[subject - FIRST_LISTENER], NULL, NULL, SOCK_CLOEXEC));
        else if (ticker_fired(&roll.ticker) && roll.greeting == NOTE_CALL)
            call_roll();
    }
}

void roll_dismiss(enum note_type how)
{
    roll.greeting = how;
    for (unsigned rank = 0; rank < roll.ranks; rank++)
        if (roll.members[rank].state == PRESENT)
            line_send(&roll.members[rank].line, (struct note){how});
}

static bool any_is(unsigned state)
{
    for (unsigned rank = 0; rank < roll.ranks; rank++)
        if (roll.members[rank].state == state)
            return true;
    return false;
}

bool roll_is_attended(void)
{
    return any_is(PRESENT);
}

bool roll_has_missing(void)
{
    return roll.ranks == 1 ? !roll.started : any_is(PRESENT) || any_is(LOST) || any_is(ABSENT);
}
