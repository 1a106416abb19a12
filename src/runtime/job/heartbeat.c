#include "runtime/job/heartbeat.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/alloc.h"
#include "runtime/channel/channel.h"
#include "runtime/job/connect.h"
#include "runtime/plan/rankset.h"

/* Connections that have not shown the secret. A further one takes the place of the oldest. */
enum { STRANGERS = 64 };

/* Beyond the timeout, for ranks that all answer but do not get through wireup. */
enum { WIREUP_SECONDS = 120 };

/* For a guard to connect, once its daemon is wired up. That outlasts three lost attempts. */
enum { CONNECT_SECONDS = 10 };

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

struct heartbeat {
    int events, local_listener, listeners[WATCH_ADDRESSES];
    struct invitation invitation;
    struct ticker ticker;
    struct member members[RANKS_MAX];
    struct line strangers[STRANGERS];
    unsigned ranks, arrivals;
    double age, uptime; /* seconds of start-up, and since its end */
    bool started, failed;
    struct error failure;
    enum note_type greeting;
};

static void listen_to(struct heartbeat *heartbeat, int fd, uint32_t subject, int operation)
{
    if (epoll_ctl(heartbeat->events, operation, fd,
                  &(struct epoll_event){EPOLLIN, {.u32 = subject}}) < 0)
        log_fatal("cannot watch the job's ranks: %s", strerror(errno));
}

struct heartbeat *heartbeat_open(const char *socket_name, int timeout, bool between_nodes,
                                 const char *network)
{
    struct heartbeat *heartbeat = xcalloc(1, sizeof *heartbeat);
    heartbeat->invitation = connect_invitation(socket_name);
    heartbeat->greeting = NOTE_CALL;
    heartbeat->ticker = ticker_start(timeout);
    heartbeat->events = epoll_create1(EPOLL_CLOEXEC);
    heartbeat->local_listener = channel_listen(heartbeat->invitation.socket);
    listen_to(heartbeat, heartbeat->local_listener, LOCAL_LISTENER, EPOLL_CTL_ADD);
    listen_to(heartbeat, heartbeat->ticker.fd, TICKER, EPOLL_CTL_ADD);
    if (between_nodes)
        connect_listen(&heartbeat->invitation, network, heartbeat->listeners);
    for (uint32_t i = 0; i < heartbeat->invitation.address_count; i++)
        listen_to(heartbeat, heartbeat->listeners[i], FIRST_LISTENER + i, EPOLL_CTL_ADD);
    for (int i = 0; i < STRANGERS; i++)
        heartbeat->strangers[i].fd = -1;
    return heartbeat;
}

const struct invitation *heartbeat_invitation(const struct heartbeat *heartbeat)
{
    return &heartbeat->invitation;
}

void heartbeat_disown(struct heartbeat *heartbeat)
{
    close(heartbeat->events);
    close(heartbeat->ticker.fd);
    close(heartbeat->local_listener);
    for (uint32_t i = 0; i < heartbeat->invitation.address_count; i++)
        close(heartbeat->listeners[i]);
}

void heartbeat_expect(struct heartbeat *heartbeat, unsigned rank, const char *node)
{
    if (rank >= RANKS_MAX)
        return;
    snprintf(heartbeat->members[rank].node, NODE_NAME_SIZE, "%s", node);
    heartbeat->ranks = rank < heartbeat->ranks ? heartbeat->ranks : rank + 1;
}

void heartbeat_started(struct heartbeat *heartbeat)
{
    heartbeat->started = true;
}

int heartbeat_descriptor(const struct heartbeat *heartbeat)
{
    return heartbeat->events;
}

static void blame(struct heartbeat *heartbeat, unsigned rank, const char *what)
{
    if (!heartbeat->failed && *what)
        fail(&heartbeat->failure, "rank %u on %s %s", rank, heartbeat->members[rank].node, what);
    heartbeat->failed = true;
}

const char *heartbeat_failure(const struct heartbeat *heartbeat)
{
    return heartbeat->failed ? heartbeat->failure.text : NULL;
}

const char *heartbeat_blame_absent(struct heartbeat *heartbeat)
{
    for (unsigned rank = 0; rank < heartbeat->ranks; rank++)
        if (heartbeat->members[rank].state == ABSENT)
            blame(heartbeat, rank, "ended as it started");
    return heartbeat_failure(heartbeat);
}

static void hear(struct heartbeat *heartbeat, unsigned rank, const struct note *note)
{
    struct member *member = &heartbeat->members[rank];
    member->called = false;
    member->running = note->type == NOTE_RUNNING;
    if (note->type == NOTE_FAILED)
        blame(heartbeat, rank, note->text);
    if (note->type == NOTE_LEFT)
        member->state = LEFT;
}

void heartbeat_hear(struct heartbeat *heartbeat, unsigned rank, struct note note)
{
    heartbeat->members[rank].state = GUARDED_HERE;
    hear(heartbeat, rank, &note);
}

static void serve_member(struct heartbeat *heartbeat, unsigned rank)
{
    struct member *member = &heartbeat->members[rank];
    for (const struct note *note; (note = line_receive(&member->line));)
        hear(heartbeat, rank, note);
    if (member->line.fd >= 0 || member->state != PRESENT)
        return;
    member->state = LOST;
    /* mpirun kills the others a while after a rank has ended that nobody ever saw. */
    if (!heartbeat->invitation.address_count && heartbeat->age >= 1)
        heartbeat_blame_absent(heartbeat);
    blame(heartbeat, rank, "was lost");
}

static bool knows_secret(const struct heartbeat *heartbeat, const struct invitation *shown)
{
    return secrets_match(shown->secret, heartbeat->invitation.secret, sizeof shown->secret);
}

static void serve_stranger(struct heartbeat *heartbeat, struct line *line)
{
    const struct note *note = line_receive(line);
    if (!note)
        return;
    if (note->type != NOTE_HELLO || !knows_secret(heartbeat, &note->invitation) ||
        note->rank >= RANKS_MAX || heartbeat->members[note->rank].state != ABSENT) {
        line_close(line);
        return;
    }
    struct member *member = &heartbeat->members[note->rank];
    member->state = PRESENT;
    member->called = member->running = true;
    member->line.fd = line->fd;
    line->fd = -1;
    listen_to(heartbeat, member->line.fd, note->rank, EPOLL_CTL_MOD);
    line_send(&member->line, (struct note){heartbeat->greeting});
}

static void admit(struct heartbeat *heartbeat, int fd)
{
    if (fd < 0 && (errno == EMFILE || errno == ENFILE))
        blame(heartbeat, 0, "needs an open file for each rank: raise 'ulimit -Hn'");
    if (fd < 0)
        return;
    unsigned place = heartbeat->arrivals++ % STRANGERS;
    line_close(&heartbeat->strangers[place]);
    heartbeat->strangers[place].fd = fd;
    listen_to(heartbeat, fd, FIRST_STRANGER + place, EPOLL_CTL_ADD);
}

static void judge_start(struct heartbeat *heartbeat)
{
    char what[160];
    double timeout = heartbeat->ticker.timeout;
    bool has_heard_of_others = heartbeat->ranks > 1 || heartbeat->members->state != GUARDED_HERE;
    heartbeat->age += heartbeat->ticker.step;
    snprintf(what, sizeof what,
             "has waited %.0f s for the other ranks to start: check the network between the "
             "nodes, or raise the timeout",
             heartbeat->age);
    if (heartbeat->age >= timeout + (has_heard_of_others ? WIREUP_SECONDS : SUPERVISOR_DELAY))
        blame(heartbeat, 0, what);
}

/* Whether a guard may still have to come by TCP. Without a timeout, the job can do without it. */
static bool is_awaited(const struct heartbeat *heartbeat, const struct member *member)
{
    return member->state == ABSENT && heartbeat->invitation.address_count &&
           isfinite(heartbeat->ticker.timeout);
}

static void judge(struct heartbeat *heartbeat, unsigned rank)
{
    char what[256];
    struct member *member = &heartbeat->members[rank];
    double timeout = heartbeat->ticker.timeout;
    member->quiet =
        member->running || member->state == LEFT ? 0 : member->quiet + heartbeat->ticker.step;
    bool is_shut_out = is_awaited(heartbeat, member) && heartbeat->uptime >= CONNECT_SECONDS;
    if (member->quiet < timeout && !is_shut_out)
        return;
    int length = snprintf(what, sizeof what, "has not answered for %.0f s",
                          member->quiet < timeout ? member->quiet : timeout);
    if (is_awaited(heartbeat, member))
        snprintf(what + length, sizeof what - length,
                 ": it cannot reach TCP port %u of %s; if a firewall is in the way, set Ports in "
                 "rhac.conf to a range that is open",
                 ntohs(heartbeat->invitation.addresses->sin_port), heartbeat->invitation.node);
    blame(heartbeat, rank, what);
}

bool heartbeat_awaits_guard(const struct heartbeat *heartbeat)
{
    for (unsigned rank = 0; rank < heartbeat->ranks; rank++)
        if (is_awaited(heartbeat, &heartbeat->members[rank]))
            return true;
    return false;
}

/* While no daemon runs, the job is suspended, and no rank is to blame. */
static bool is_suspended(struct heartbeat *heartbeat)
{
    bool any_stopped = false;
    for (struct member *member = heartbeat->members; member < heartbeat->members + heartbeat->ranks;
         member++) {
        if (member->running)
            return false;
        any_stopped |= member->state == PRESENT || member->state == GUARDED_HERE;
    }
    return any_stopped && heartbeat->members->state != LEFT;
}

static void call_guards(struct heartbeat *heartbeat)
{
    bool suspended = is_suspended(heartbeat);
    if (heartbeat->started && !suspended)
        heartbeat->uptime += heartbeat->ticker.step;
    for (unsigned rank = 0; rank < heartbeat->ranks; rank++) {
        struct member *member = &heartbeat->members[rank];
        if (!suspended)
            judge(heartbeat, rank);
        if (member->state != PRESENT)
            continue;
        if (!member->called)
            line_send(&member->line, (struct note){NOTE_CALL});
        member->called = true;
        member->running = false;
    }
    if (!heartbeat->started && !suspended)
        judge_start(heartbeat);
}

void heartbeat_serve(struct heartbeat *heartbeat)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    int count = epoll_wait(heartbeat->events, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < count; i++) {
        uint32_t subject = events[i].data.u32;
        if (subject < FIRST_STRANGER)
            serve_member(heartbeat, subject);
        else if (subject < LOCAL_LISTENER)
            serve_stranger(heartbeat, &heartbeat->strangers[subject - FIRST_STRANGER]);
        else if (subject == LOCAL_LISTENER)
            admit(heartbeat, channel_accept(heartbeat->local_listener));
        else if (subject < TICKER)
            admit(heartbeat, accept4(heartbeat->listeners[subject - FIRST_LISTENER], NULL, NULL,
                                     SOCK_CLOEXEC));
        else if (ticker_fired(&heartbeat->ticker) && heartbeat->greeting == NOTE_CALL)
            call_guards(heartbeat);
    }
}

void heartbeat_share_status(struct heartbeat *heartbeat, int status)
{
    struct member *last = heartbeat->members;
    for (unsigned rank = 1; rank < heartbeat->ranks; rank++)
        if (strcmp(heartbeat->members[rank].node, heartbeat->members->node) == 0)
            last = &heartbeat->members[rank];
    if (last->state == PRESENT)
        line_send(&last->line, (struct note){NOTE_STATUS, status});
}

void heartbeat_announce(struct heartbeat *heartbeat, enum note_type type)
{
    for (unsigned rank = 0; rank < heartbeat->ranks; rank++)
        if (heartbeat->members[rank].state == PRESENT)
            line_send(&heartbeat->members[rank].line, (struct note){type});
}

void heartbeat_dismiss(struct heartbeat *heartbeat, enum note_type how)
{
    heartbeat->greeting = how;
    heartbeat_announce(heartbeat, how);
}

static bool any_is(const struct heartbeat *heartbeat, unsigned state)
{
    for (unsigned rank = 0; rank < heartbeat->ranks; rank++)
        if (heartbeat->members[rank].state == state)
            return true;
    return false;
}

bool heartbeat_is_attended(const struct heartbeat *heartbeat)
{
    return any_is(heartbeat, PRESENT);
}

bool heartbeat_has_missing(const struct heartbeat *heartbeat)
{
    return heartbeat->ranks == 1
               ? !heartbeat->started
               : any_is(heartbeat, PRESENT) || any_is(heartbeat, LOST) || any_is(heartbeat, ABSENT);
}
