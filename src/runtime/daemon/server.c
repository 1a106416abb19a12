#include "runtime/daemon/server.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "runtime/channel/channel.h"
#include "runtime/channel/guest.h"
#include "runtime/coherence/managed.h"
#include "runtime/daemon/guests.h"
#include "runtime/daemon/requests.h"
#include "runtime/job/child.h"

/* The supervisor connects as soon as it can, unless it was killed. */
enum { SUPERVISOR_MILLISECONDS = 60000 };

/* While requests keep coming, the descriptors are looked at only so often. */
static const double POLL_SECONDS = 50e-6;

/* Commands that are held back wait so long for the program's next request. */
static const double LINGER_SECONDS = 5e-6;

enum { PROGRAM, LISTENER, GUESTS, SUPERVISOR, FAULTS, WATCHED };

struct server {
    struct leader *leader;
    struct executor *executor;
    struct transport *transport;
    int listener, guest_listener, supervisor;
    struct session *session; /* or NULL */
    struct backoff backoff;  /* since the program last waited for anything */
    double next_poll;
};

static int accept_supervisor(int listener)
{
    struct pollfd waiting = {listener, POLLIN};
    int channel = -1;
    while (channel < 0 && poll(&waiting, 1, SUPERVISOR_MILLISECONDS) != 0)
        channel = channel_accept(listener);
    return channel;
}

static void turn_away(const struct leader *leader, int channel)
{
    struct welcome welcome = leader_welcome(leader, true);
    channel_send(channel, &welcome, sizeof welcome, leader->driver_path,
                 strlen(leader->driver_path) + 1, -1);
}

static void greet(struct server *server)
{
    int channel = channel_accept(server->listener);
    if (channel >= 0 && server->session) {
        turn_away(server->leader, channel);
        close(channel);
    } else if (channel >= 0) {
        child_serves(channel);
        server->session = session_open(server->leader, channel);
    }
}

static void end_session(struct server *server)
{
    if (!server->session)
        return;
    child_serves(-1);
    session_close(server->session);
    server->session = NULL;
}

static bool is_more_coming(const struct session *session)
{
    const struct ring *ring = &session->program.control->ring;
    if (session->leader->ranks->holds_commands) {
        double until = clock_seconds() + LINGER_SECONDS;
        while (ring_is_empty(ring) && clock_seconds() < until)
            continue;
    }
    return !ring_is_empty(ring);
}

/* Serves a request if there is one, and does the other work. Returns whether there was one. */
static bool work(struct server *server)
{
    struct session *session = server->session;
    enum served served = requests_serve_next(session);
    if (served == SERVED_NONSENSE || (served == SERVED_NOTHING && session->program.is_gone)) {
        end_session(server);
        return false;
    }
    if (session->program.is_gone)
        return true;
    bool has_more = is_more_coming(session);
    if (served == SERVED_WORK ||
        (served == SERVED_NOTHING && transport_progress(server->transport)))
        server->backoff = (struct backoff){0};
    if (!has_more)
        ranks_flush(session->leader->ranks);
    session_tend(session, has_more);
    if (!has_more)
        ranks_flush(session->leader->ranks); /* for a checkpoint of the trial's */
    return served != SERVED_NOTHING;
}

/* MPI sends queued messages only while it is called, so this sleeps for good only between programs.
 */
static void await(struct server *server, struct pollfd *watched, bool is_busy)
{
    struct session *session = server->session;
    if (!session) {
        poll(watched, WATCHED, -1);
        return;
    }
    struct control *control = session->program.control;
    bool expects = executor_tend(server->executor) || session->has_background_work;
    struct timespec pause = {0};
    if (!is_busy)
        pause = backoff_next(&server->backoff, expects ? BACKOFF_BUSY : BACKOFF_IDLE);
    if (!pause.tv_nsec && clock_seconds() < server->next_poll)
        return;
    if (pause.tv_nsec) {
        control->is_asleep = true;
        pause.tv_nsec *= ring_is_empty(&control->ring);
    }
    ppoll(watched, WATCHED, &pause, NULL);
    if (control->is_asleep)
        control->is_asleep = false;
    server->next_poll = clock_seconds() + POLL_SECONDS;
}

static void serve(struct server *server)
{
    for (;;) {
        bool is_busy = server->session && work(server);
        struct session *session = server->session;
        /* The last words of a program that has ended come before the next program or the end. */
        if (session && session->program.is_gone)
            continue;
        struct pollfd watched[WATCHED] = {
            [PROGRAM] = {session ? session->program.socket : -1, POLLIN},
            [LISTENER] = {server->listener, POLLIN},
            [GUESTS] = {server->guest_listener, POLLIN},
            [SUPERVISOR] = {server->supervisor, POLLIN},
            [FAULTS] = {session ? faults_descriptor(session->coherence) : -1, POLLIN}};
        await(server, watched, is_busy);
        if (session && watched[PROGRAM].revents)
            program_drain(&session->program);
        if (session && session->program.is_gone)
            continue;
        if (watched[SUPERVISOR].revents & POLLHUP)
            child_kill_program();
        if (watched[SUPERVISOR].revents)
            return;
        if (watched[LISTENER].revents)
            greet(server);
        if (watched[GUESTS].revents)
            guests_serve(server->leader, session, server->guest_listener);
        if (session && watched[FAULTS].revents) {
            faults_serve(session->coherence);
            server->backoff = (struct backoff){0};
        }
    }
}

int server_run(struct leader *leader, struct executor *executor, struct transport *transport,
               const char *socket_name, struct error *error)
{
    char *guest_name = guest_socket_name(socket_name);
    struct server server = {leader, executor, transport, channel_listen(socket_name),
                            channel_listen(guest_name)};
    free(guest_name);
    if (server.listener < 0 || server.guest_listener < 0)
        return fail(error, "cannot listen for the program: %s", strerror(errno));
    server.supervisor = accept_supervisor(server.listener);
    if (server.supervisor >= 0) {
        turn_away(leader, server.supervisor);
        serve(&server);
        end_session(&server);
        close(server.supervisor);
    }
    close(server.listener);
    close(server.guest_listener);
    return server.supervisor < 0 ? fail(error, "the command was never started") : 0;
}
